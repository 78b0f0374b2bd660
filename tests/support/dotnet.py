"""Builds C# programs with the installed .NET SDK, and records traces of them."""

import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .project import BUILD, ROOT, need

PROGRAMS = ROOT / "tests" / "programs"
RUNTIME = "Microsoft-Windows-DotNETRuntime"
# Loader, JIT, unloads and IL maps, at the level that has live loads.
TABLES = f"{RUNTIME}:0x20098:5"


def newest(pattern):
    """The match of the highest version under the folder of the `dotnet` on PATH, or a skip."""
    found = list(Path(need("dotnet")).resolve().parent.glob(pattern))
    if not found:
        pytest.skip(f"the .NET SDK is not installed: no {pattern}")
    return max(found, key=lambda path: [int(number) for number in re.findall(r"\d+", str(path))])


@functools.cache
def compiler():
    return newest("sdk/*/Roslyn/bincore/csc.dll")


@functools.cache
def framework():
    """The folder of the runtime's own dlls."""
    return newest("shared/Microsoft.NETCore.App/*")


def compiler_arguments(source, dll, options=()):
    """What makes csc build the folder `source` into `dll`. Its PDB calls that folder /src/<the dll's name>."""
    references = sorted(newest("packs/Microsoft.NETCore.App.Ref/*/ref/net*").glob("*.dll"))
    return [
        "-nologo", "-noconfig", "-nostdlib", "-deterministic", "-optimize+", "-debug:portable", "-unsafe",
        f"-pathmap:{source}=/src/{dll.stem},{dll.parent}=/build/{dll.stem}", f"-out:{dll}",
        *(f"-r:{reference}" for reference in references), *options, *sorted(source.rglob("*.cs")),
    ]


def build(program, *options, name=None):
    """Gives the dll of tests/programs/PROGRAM, or of any folder, with its PDB beside it.

    `options` go to csc and override the defaults, such as "-debug:embedded", "-optimize-" or "-target:library".
    The result is shared by all who ask for the same, so copy it before changing it.
    """
    source = PROGRAMS / program
    name = name or source.name
    inputs = [(str(path.relative_to(source)), path.read_bytes()) for path in sorted(source.rglob("*.cs"))]
    recipe = [str(compiler()), name, options, inputs, Path(__file__).read_bytes()]
    dll = BUILD / "programs" / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16] / f"{name}.dll"
    config = dll.with_suffix(".runtimeconfig.json")
    dll.parent.mkdir(parents=True, exist_ok=True)
    with open(dll.parent.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not config.exists():  # Written last, so it marks a finished build.
            command = [need("dotnet"), compiler(), *compiler_arguments(source, dll, options)]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            assert done.returncode == 0, done.stdout
            config.write_text(json.dumps({"runtimeOptions": {
                "framework": {"name": "Microsoft.NETCore.App", "version": framework().name},
                "configProperties": {"System.Globalization.Invariant": True},
            }}))
    return dll


def install(dll, folder):
    """Copies a built program to a folder, and gives the dll there."""
    shutil.copytree(dll.parent, folder, dirs_exist_ok=True)
    return Path(folder) / dll.name


def command(dll, *arguments):
    return [need("dotnet"), str(dll), *map(str, arguments)]


def environment(trace, providers=TABLES, **settings):
    """The environment in which a program records itself. Each setting becomes a DOTNET_ variable."""
    settings = {"EnableEventPipe": 1, "EventPipeOutputPath": trace, "EventPipeConfig": providers, **settings}
    return {**os.environ, **{f"DOTNET_{name}": str(value) for name, value in settings.items()}}


def record(dll, trace, *arguments, providers=TABLES, status=0, timeout=120, **settings):
    """Runs a program, leaves its trace at `trace`, and gives its standard output."""
    done = subprocess.run(command(dll, *arguments), env=environment(trace, providers, **settings),
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout
