"""Runs the commands of the page on many traces, and holds its join against the runtime's own answers."""

import csv
import os
import re
import subprocess

import pytest

from support.precompiled import TOOLS
from support.project import DATA, ILMAP, ROOT, companion, dump, read_tsv

DUCKDB = TOOLS / "duckdb" / "bin" / "duckdb"
# A command may go on after a backslash, or have a here-document. All up to the next one is its output.
STEP = re.compile(r"(?ms)^\$ ([^\n]*<<'(\w+)'\n.*?^\2\n|.*?[^\\]\n)(.*?)(?=^\$ |^```)")


def shell(command, folder):
    environment = {**os.environ, "PATH": f"{ILMAP.parent}:{DUCKDB.parent}:{os.environ['PATH']}", "HOME": folder}
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, ""), command
    return done.stdout


def test_the_page_runs_and_its_join_agrees_with_the_runtime(tmp_path):
    if not DUCKDB.exists():
        pytest.skip("DuckDB is not installed: run tests/setup/duckdb.sh")
    (tmp_path / "test-data").symlink_to(DATA)
    for command, _, shown in STEP.findall((ROOT / "docs" / "many-traces.md").read_text()):
        assert shell(command, tmp_path) == shown, command

    expected = {}
    with open(tmp_path / "samples.csv", "w") as samples:
        print("trace,pid,address,time_ns", file=samples)
        for trace in (DATA / "truth").glob("*.zst"):
            pid = dump(trace)["processes"][0]["pid"]
            for row in read_tsv(companion(trace, ".truth.tsv")):
                if row["note"].endswith(",before,mapped"):
                    key = trace.name, str(int(row["address"], 16) - 1), row["time_ns"]
                    if key not in expected:
                        print(trace.name, pid, *key[1:], sep=",", file=samples)
                    expected[key] = row
    query = "SELECT trace, address, time_ns, name, native_offset, entry.il FROM hits"
    hits = list(csv.reader(shell(f"duckdb -csv -noheader fleet.db '{query}'", tmp_path).splitlines()))
    assert len(hits) > 1000 and sorted(tuple(hit[:3]) for hit in hits) == sorted(expected)
    for *key, name, native_offset, il in hits:
        row = expected[tuple(key)]
        assert row["method"].endswith(name) and int(native_offset) == int(row["native_offset"]) - 1
        # StackFrame makes up an offset for a prolog, an epilog or unmapped code.
        assert il == row["il_offset"] or int(il) < 0
