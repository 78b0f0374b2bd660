"""`ilmap dump` of LTTng traces with 150,000 methods, beside `babeltrace2 -o dummy`, which only reads them."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Cost, Row, cached, ilmap, measure
from support.lttng import EVENTS, Tracer
from support.project import ILMAP, need

METHODS = 150_000
MAX_MIB = 200


def record_coreclr(path: Path) -> None:
    with Tracer() as tracer:
        with tracer.session(
            events=f"{EVENTS},DotNETRuntime:MethodJittingStarted*,DotNETRuntime:MethodDetails"
        ) as output:
            tracer.coreclr("emit", METHODS, 0)
        shutil.copytree(output, path)


def record_mono(path: Path) -> None:
    """On one CPU, so that all events lie in one stream."""
    with Tracer() as tracer:
        with tracer.session() as output:
            tracer.mono(
                tracer.compile_for_mono("emit"), METHODS, 0, prefix=[need("taskset"), "--cpu-list", "0"]
            )
        shutil.copytree(output, path)


def resident_kib(pid: int | str, parent: str = "") -> int:
    """Of a process and its descendants. A child that has yet to run its own program shares its parent's."""
    folder = Path(f"/proc/{pid}")
    with contextlib.suppress(OSError):
        program = (folder / "exe").readlink().name
        if program != parent or program != ILMAP.name:
            pages = int((folder / "statm").read_text().split()[1])
            children = (folder / f"task/{pid}/children").read_text().split()
            own = pages * os.sysconf("SC_PAGE_SIZE") // 1024
            return own + sum(resident_kib(child, program) for child in children)
    return 0


def with_all_workers(trace: Path) -> Cost:
    """The peak is sampled, and is the sum over the command and as many workers as it ever starts."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([ILMAP, "dump", "--threads=16", trace], stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            peak = max(peak, resident_kib(command.pid))
            time.sleep(0.005)
    if command.returncode:
        raise RuntimeError(f"ilmap dump {trace} failed")
    return Cost(time.perf_counter() - start, peak)


def rows() -> Iterator[Row]:
    for name, record in {"CoreCLR": record_coreclr, "Mono, one stream": record_mono}.items():
        trace = cached(record.__name__.replace("record", "lttng"), record)
        size = sum(file.stat().st_size for file in trace.rglob("*") if file.is_file())
        yield Row(
            f"{name}, {size / 1e6:.0f} MB",
            ilmap("dump", trace),
            measure(need("babeltrace2"), "-o", "dummy", trace),
            "babeltrace2",
            min_speedup=2,
            max_mib=MAX_MIB,
        )
        yield Row(f"{name}, summed over all processes", with_all_workers(trace), max_mib=MAX_MIB)
