"""Compiles the ledger program ahead of time, and finds the runtimes that tests/setup/r2r.sh installs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from . import dotnet

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
TOOLS = Path(os.environ.get("ILMAP_TOOLS", CACHE / "ilmap-tools"))
ASSEMBLIES = ("ledger.dll", "ledger_rules.dll")


def tool(name):
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is not installed: run tests/setup/r2r.sh")
    return TOOLS / name


def runtime(version):
    """The folder of one runtime's dlls, or a skip."""
    if version == dotnet.framework().name:
        return dotnet.framework()
    return tool(f"runtimes/{version}") / "shared" / "Microsoft.NETCore.App" / version


def ledger(folder, *options):
    """Puts the program, as IL, and its library in a folder, and gives its dll."""
    rules = dotnet.build("ledger_rules", "-target:library")
    dotnet.install(rules, folder)
    return dotnet.install(dotnet.build("ledger", f"-r:{rules}", *options), folder)


def crossgen(folder, *options, arch="x64", csc=()):
    """Like ledger, with native code."""
    il = ledger(folder.with_name(folder.name + "-il"), *csc).parent
    shutil.copytree(il, folder, ignore=shutil.ignore_patterns("*.dll"))
    command = [tool("crossgen2") / "crossgen2", "--targetos", "linux", "--targetarch", arch,
               "--reference", dotnet.framework() / "*.dll", "--reference", il / "*.dll", *options]
    if "--Od" not in options:
        command += ["--optimize"]
    if "--inputbubble" in options:
        command += ["--inputbubbleref", il / "*.dll"]
    jobs = {"ledger.r2r.dll": ASSEMBLIES} if "--composite" in options else {name: [name] for name in ASSEMBLIES}
    for output, inputs in jobs.items():
        subprocess.run([*command, "--out", folder / output, *(il / name for name in inputs)], check=True,
                       stdout=subprocess.DEVNULL)
    shutil.rmtree(il)
    return folder / "ledger.dll"


def bundle(dll, folder, compress=False):
    """Packs a program's folder into one executable, with the PDBs beside it."""
    model = dotnet.newest("sdk/*/Microsoft.NET.HostModel.dll")
    template = dotnet.newest("packs/Microsoft.NETCore.App.Host.*/*/runtimes/*/native/apphost")
    work = folder.with_name(folder.name + "-work")
    bundler = dotnet.install(dotnet.build("bundler", f"-r:{model}"), work)
    shutil.copy(model, work)
    packed = dotnet.install(dll, work / "app")
    subprocess.run(dotnet.command(bundler, template, packed, folder, "compress" if compress else "store"),
                   check=True)
    for pdb in dll.parent.glob("*.pdb"):
        shutil.copy(pdb, folder)
    shutil.rmtree(work)
    return folder / dll.stem
