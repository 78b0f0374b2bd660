"""`ilmap collect` beside dotnet-trace on the flood, and how long a rundown stalls its target."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Cost, Row
from recordings import FLOOD_EVENTS, LOADS_AND_MAPS, SAMPLES, shape_program
from support import dotnet
from support.project import ILMAP, ROOT, dump
from support.recording import build_for, dotnet_trace

STALLED_METHODS = (25_000, 200_000)
OLD_RUNTIME = "8.0.15"


def run_collector(*command: object) -> Cost:
    """The peak is the collector's alone: what wait() reports would count the target too."""
    start, peak_kib = time.perf_counter(), 0
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as collector:
        while collector.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{collector.pid}/status").read_text())
            peak_kib = int(found[1]) if found else peak_kib
            time.sleep(0.01)
    if collector.returncode:
        raise RuntimeError(f"{command} failed")
    return Cost(time.perf_counter() - start, peak_kib)


def flood() -> Row:
    target = ["--", *dotnet.command(shape_program("flood"), FLOOD_EVENTS)]
    collectors = [
        [ILMAP, "collect", "--cpu", "--providers", "Flood:0:5"],
        dotnet_trace("collect", "--providers", f"{LOADS_AND_MAPS},{SAMPLES},Flood:0:5"),
    ]
    costs, lost = [], []
    for collector in collectors:
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "flood.nettrace")
            costs.append(run_collector(*collector, "-o", trace, *target))
            lost.append(dump(trace, "--quiet")["trace"]["lost_events"])
    return Row(
        f"flood: lost {lost[0]:,} events, the peer {lost[1]:,}", costs[0], costs[1], "dotnet-trace", max_mib=10
    )


def stalls(name: str, command: list[str]) -> Iterator[Row]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as target:

        def longest_pauses() -> list[Cost]:
            assert target.stdin and target.stdout
            print(file=target.stdin, flush=True)
            return [Cost(float(seconds)) for seconds in target.stdout.readline().split()]

        def pauses_under(*options: str) -> list[Cost]:
            longest_pauses()
            run_collector(
                ILMAP, "collect", "--pid", target.pid, "--duration", "200ms", "-o", os.devnull, *options
            )
            return longest_pauses()

        without = pauses_under("--no-rundown")
        for thread, ours, baseline in zip(("compiling", "running"), pauses_under(), without):
            case = f"{name}: longest pause of a {thread} thread"
            yield Row(case, ours, baseline, "--no-rundown", as_multiple=True)


def rows() -> Iterator[Row]:
    yield flood()
    for version in (dotnet.framework().name, OLD_RUNTIME):
        with tempfile.TemporaryDirectory() as folder:
            command = build_for(version, ROOT / "bench" / "shapes" / "stalled", Path(folder))
            for methods in STALLED_METHODS:
                yield from stalls(f".NET {version}, {methods:,} methods", [*map(str, command), str(methods)])
