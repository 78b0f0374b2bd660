"""Programs that ilmap was not tuned on, each recorded with samples and under perf, at two sizes."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness import cached, dotnet_project
from recordings import BUFFER_MB, LOADS_AND_MAPS, SAMPLES
from support import dotnet
from support.lttng import Tracer
from support.native_tools import perf_record
from support.project import ROOT, need

SHAPES = ROOT / "bench" / "shapes"
USUAL, LARGE = 1, 10
# The programs' own events, which grow with their work.
SOURCES = (
    "Microsoft-Build",
    "Microsoft.AspNetCore.Hosting",
    "Microsoft-AspNetCore-Server-Kestrel",
    "System.Net.Http",
)
PROVIDERS = ",".join([LOADS_AND_MAPS, SAMPLES, *(f"{source}:0xffffffff:4" for source in SOURCES)])
POWERSHELL_VERSION = "7.6.10"
# Much of a usual trace comes from starting up, so ten times its size takes more than ten times the work.
POWERSHELL_ROUNDS = {USUAL: 10, LARGE: 1500}
PROJECTS = {USUAL: 1, LARGE: 130}
SERVICE_ROUNDS = {USUAL: 200, LARGE: 6500}
LIBRARY = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net10.0</TargetFramework><NuGetAudit>false</NuGetAudit></PropertyGroup>
</Project>"""

# Takes the scale and a folder to work in, and gives the command.
Workload = Callable[[int, Path], list[str]]


def powershell(scale: int, _: Path) -> list[str]:
    def install(folder: Path) -> None:
        command = ["tool", "install", "PowerShell", "--version", POWERSHELL_VERSION, "--tool-path", str(folder)]
        subprocess.run([need("dotnet"), *command], stdout=sys.stderr, check=True)

    pwsh = next(cached(f"powershell-{POWERSHELL_VERSION}", install).rglob("unix/pwsh.dll"))
    script = SHAPES / "powershell" / "report.ps1"
    return list(dotnet.command(pwsh, "-NoProfile", "-NonInteractive", script, POWERSHELL_ROUNDS[scale]))


def msbuild(scale: int, folder: Path) -> list[str]:
    """Restores a solution and resolves its references. It stops short of the compiler, another process."""
    projects = [folder / f"part{number}" / f"part{number}.csproj" for number in range(PROJECTS[scale])]
    for project in projects:
        project.parent.mkdir()
        project.write_text(LIBRARY)
    solution = folder / "all.slnx"
    entries = "".join(f'<Project Path="{project}" />' for project in projects)
    solution.write_text(f"<Solution>{entries}</Solution>")
    options = "-restore", "-target:ResolveReferences", "-maxCpuCount:1", "-nodeReuse:false"
    return list(dotnet.command(dotnet.newest("sdk/*/MSBuild.dll"), solution, *options))


def service(scale: int, _: Path) -> list[str]:
    return list(dotnet.command(dotnet_project(SHAPES / "service"), SERVICE_ROUNDS[scale]))


def ready_to_run(scale: int) -> int:
    """More work alone would add few methods. Without precompiled code, a large run has more methods too."""
    return int(scale == USUAL)


def recorded(workload: Workload, scale: int) -> Path:
    """A folder with `trace` and `perf.data`."""

    def make(folder: Path) -> None:
        folder.mkdir()
        environment = dotnet.environment(
            folder / "trace",
            PROVIDERS,
            ReadyToRun=ready_to_run(scale),
            EventPipeCircularMB=BUFFER_MB,
            EventPipeOutputStreaming=1,
        )
        environment.update(POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
        perf_record(
            folder / "perf.data",
            workload(scale, folder.parent),
            "-k",
            "mono",
            "-g",
            "-F",
            999,
            env=environment,
            cwd=folder.parent,
        )

    return cached(f"{workload.__name__}-{scale}", make)


def service_under_lttng(scale: int) -> Path:
    def make(path: Path) -> None:
        with Tracer() as tracer:
            # The tracer's user may be unable to read the cache.
            dll = dotnet.install(dotnet_project(SHAPES / "service"), tracer.home / "service")
            with tracer.session() as output:
                tracer.run(
                    *dotnet.command(dll, SERVICE_ROUNDS[scale]),
                    DOTNET_EnableEventLog="1",
                    DOTNET_ReadyToRun=str(ready_to_run(scale)),
                    LD_LIBRARY_PATH=tracer.install_old_ust(),
                )
            shutil.copytree(output, path)

    return cached(f"service-{scale}.lttng", make)
