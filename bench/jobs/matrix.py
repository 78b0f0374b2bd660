"""Every command on every format, through each way in. A cell has milliseconds, then MiB, each for a usual run
of the program and for a large one. The growth is the worst of the row's cells."""

import functools
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from conversions import write_etl, write_netperf, write_v6
from harness import Cost, Effort, cached, measure, program
from recordings import random_addresses
from support.project import DATA, ILMAP, need, run
from workloads import LARGE, USUAL, Workload, msbuild, powershell, recorded, service, service_under_lttng

SCALES = USUAL, LARGE
WAYS = "file", "pipe", "tar.zst", "C API"
# There are hundreds of cells, and they are to show growth, not small differences.
EFFORT = Effort(0.03, 1, long_run=0.1)
QUERIES, LOG_BYTES = 20_000, 2_000_000
# Large inputs miss the processor's caches more.
TOLERANCE = 1.25
# The trace comes on descriptor 3, which leaves standard input for the queries.
THROUGH_PIPE = 'exec 4<&0; cat "$0" | "$@" 3<&0 <&4'


@dataclass(frozen=True)
class Input:
    trace: Path
    scale: int
    perf_data: Path | None = None

    @functools.cached_property
    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in [self.trace, *self.trace.rglob("*")]) / 1e6

    def packed(self, suffix: str) -> Path:
        command = [need("tar"), "--auto-compress", "-C", str(self.trace.parent), self.trace.name, "-cf"]
        name = f"{self.trace.parent.name if self.trace.name == 'trace' else self.trace.name}.{suffix}"
        return cached(name, lambda path: subprocess.run([*command, path], check=True))


@dataclass(frozen=True)
class Growth:
    headings: ClassVar = ("input", "command", *WAYS, "time", "memory")

    name: str
    command: str
    costs: dict[str, list[Cost]]  # For each way, at each scale.
    input_growth: float

    def worst(self) -> tuple[float, float]:
        return (
            max(large.seconds / usual.seconds for usual, large in self.costs.values()),
            max((large.peak_kib or 0) / (usual.peak_kib or 1) for usual, large in self.costs.values()),
        )

    def goals(self) -> dict[str, bool]:
        limit = self.input_growth * TOLERANCE
        return {f"{limit:.0f}x": max(self.worst()) <= limit}

    def cells(self) -> list[str]:
        def cell(costs: list[Cost]) -> str:
            return (
                "/".join(f"{cost.seconds * 1000:.0f}" for cost in costs)
                + " "
                + "/".join(f"{(cost.peak_kib or 0) / 1024:.0f}" for cost in costs)
            )

        return [
            self.name,
            self.command,
            *(cell(self.costs.get(way, [])) for way in WAYS),
            *(f"{growth:.1f}x" for growth in self.worst()),
        ]


def as_recorded(workload: Workload, scale: int) -> Input:
    folder = recorded(workload, scale)
    return Input(folder / "trace", scale, folder / "perf.data")


def converted(workload: Workload, suffix: str, write: Callable[[Path, Path], object], scale: int) -> Input:
    original = as_recorded(workload, scale)
    trace = cached(f"{workload.__name__}-{scale}.{suffix}", lambda path: write(path, original.trace))
    return Input(trace, scale, original.perf_data)


def write_dump(path: Path, original: Path) -> None:
    run("dump", original, "-o", path)


# Each input, and the commands that it cannot serve. Only EventPipe streams, and a dump has no stacks. The ETW
# log is not on perf's clock, and LTTng was recorded without perf and has no samples.
INPUTS: dict[str, tuple[Callable[[int], Input], set[str]]] = {
    "PowerShell, nettrace": (functools.partial(as_recorded, powershell), set()),
    "MSBuild, nettrace": (functools.partial(as_recorded, msbuild), set()),
    "ASP.NET, nettrace": (functools.partial(as_recorded, service), set()),
    "ASP.NET, nettrace 6": (functools.partial(converted, service, "v6", write_v6), set()),
    "MSBuild, netperf": (functools.partial(converted, msbuild, "netperf", write_netperf), set()),
    "MSBuild, ETL": (functools.partial(converted, msbuild, "etl", write_etl), {"stream", "perf"}),
    "PowerShell, dump": (functools.partial(converted, powershell, "json", write_dump), {"stream", "profile"}),
    "ASP.NET, LTTng": (lambda scale: Input(service_under_lttng(scale), scale), {"stream", "perf", "profile"}),
}
# Each command's words before and after the trace, and its job in programs/commands.c.
COMMANDS: dict[str, tuple[str | None, list[str], str | None]] = {
    "dump": ("dump", [], "dump"),
    "dump --source": ("dump", ["--source"], "source"),
    "info": ("info", [], None),
    "lookup": ("lookup", ["--json"], "lookup"),
    "show": ("show", ["*.MoveNext"], None),
    "export": ("export", [], "export"),
    "perf": ("perf", [], "perf"),
    "profile": ("profile", [], "profile"),
    "stream": (None, [], "stream"),
}


def costs_by_way(command: str, source: Input, scratch: Path) -> Iterator[tuple[str, Cost]]:
    subcommand, options, job = COMMANDS[command]
    queries = random_addresses(source.trace, QUERIES * source.scale) if command == "lookup" else None
    perf_data = [source.perf_data] if command == "perf" else []
    more: list[object] = (
        ["-i", *perf_data, "-o", os.devnull, "--elf", scratch / "symbols.elf"] if perf_data else [*options]
    )
    lines: dict[str, list[object]] = {}
    if subcommand:
        piped = source.packed("tar") if source.trace.is_dir() else source.trace
        lines["file"] = [ILMAP, subcommand, source.trace, *more]
        lines["pipe"] = ["sh", "-c", THROUGH_PIPE, piped, ILMAP, subcommand, "/dev/fd/3", *more]
        lines["tar.zst"] = [ILMAP, subcommand, source.packed("tar.zst"), *more]
    if job:
        lines["C API"] = [program("commands"), job, source.trace, *perf_data]
    for way, line in lines.items():
        yield way, measure(*line, stdin=queries, effort=EFFORT)


def input_rows(name: str, usual: Input, large: Input, lacks: set[str], scratch: Path) -> Iterator[Growth]:
    # This warms the cache too.
    versions = [
        run("dump", each.trace, "--format=jsonl", text=False).stdout.count(b"\n") for each in (usual, large)
    ]
    label = f"{name}: {usual.megabytes:.0f}/{large.megabytes:.0f} MB, {versions[0]:,}/{versions[1]:,} versions"
    growth = max(large.megabytes / usual.megabytes, versions[1] / versions[0])
    for command in COMMANDS:
        if command not in lacks:
            first, second = (dict(costs_by_way(command, each, scratch)) for each in (usual, large))
            costs = {way: [first[way], second[way]] for way in first}
            yield Growth(label, command, costs, max(growth, LARGE) if command == "lookup" else growth)
            label = ""


def symbolicate_row() -> Growth:
    frames, costs = (DATA / "precompiled" / "ledger.log").read_bytes(), {}
    logs = [
        cached(
            f"frames-{scale}.log", lambda path: path.write_bytes(frames * (LOG_BYTES * scale // len(frames)))
        )
        for scale in SCALES
    ]
    command = ILMAP, "symbolicate", "--symbols", DATA / "precompiled"
    costs["file"] = [measure(*command, log, effort=EFFORT) for log in logs]
    costs["pipe"] = [measure("sh", "-c", 'cat "$0" | "$@"', log, *command, effort=EFFORT) for log in logs]
    return Growth(f"a log: {LOG_BYTES / 1e6:.0f}/{LOG_BYTES * LARGE / 1e6:.0f} MB", "symbolicate", costs, LARGE)


def rows() -> Iterator[Growth]:
    yield symbolicate_row()
    with tempfile.TemporaryDirectory() as scratch:
        for name, (make, lacks) in INPUTS.items():
            yield from input_rows(name, make(USUAL), make(LARGE), lacks, Path(scratch))
