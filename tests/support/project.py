"""Runs the built command, and finds recordings and the programs that tests need."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ILMAP_BUILD", ROOT / "build")).resolve()
ILMAP = BUILD / "ilmap"
DATA = ROOT / "test-data"
# A larger set of recordings, laid out like test-data, that may hold other people's files.
CORPUS = Path(os.environ["ILMAP_CORPUS"]).resolve() if os.environ.get("ILMAP_CORPUS") else None


def run(*arguments, status=0, timeout=120, **options):
    """Runs ilmap and checks its exit status, unless that is None. Output is text unless text=False."""
    options.setdefault("text", not isinstance(options.get("input"), bytes))
    options.setdefault("stdout", subprocess.PIPE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([ILMAP, *map(str, arguments)], stderr=subprocess.PIPE, timeout=timeout, **options)
    assert status is None or done.returncode == status, done.stderr
    return done


def dump(trace, *arguments):
    """The dump of a path, or of bytes sent through a pipe."""
    if isinstance(trace, bytes):
        return json.loads(run("dump", "-", *arguments, input=trace).stdout)
    return json.loads(run("dump", trace, *arguments).stdout)


def lookup(trace, queries, *arguments):
    """One answer for each query."""
    text = "".join(f"{query}\n" for query in queries)
    answers = run("lookup", trace, "--json", *arguments, input=text).stdout
    return [json.loads(line) for line in answers.splitlines()]


def recordings(pattern):
    """Parameters for every file that matches in test-data or the corpus; one skip if there is none."""
    found = {path.name: path for folder in (CORPUS, DATA) if folder for path in folder.glob(pattern)}
    skip = pytest.mark.skip(reason=f"no {pattern}: set ILMAP_CORPUS")
    return [pytest.param(found[name], id=name) for name in sorted(found)] or [pytest.param(None, marks=skip)]


def recording(name):
    """One file of test-data or the corpus, or a skip."""
    for folder in (DATA, CORPUS):
        if folder and (folder / name).exists():
            return folder / name
    pytest.skip(f"no {name}: set ILMAP_CORPUS")


def companion(trace, suffix):
    """The file of the runtime's own answers that belongs to a recording."""
    return trace.with_name(trace.name.split(".nettrace")[0].split(".netperf")[0] + suffix)


def unzstd(path):
    return subprocess.run([need("zstd"), "-dcq", path], stdout=subprocess.PIPE, check=True).stdout


def read_tsv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def need(program):
    """The path of a program, or a skip."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")
