"""`ilmap dump` of LTTng traces with 150,000 methods, beside `babeltrace2 -o dummy`, which only reads them."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import Row, cached, ilmap, measure
from support.lttng import EVENTS, Tracer
from support.project import need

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
