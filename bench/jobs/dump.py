"""`ilmap dump` for each shape of trace, beside the same job on TraceEvent and a bare walk of the events."""

import os
from collections.abc import Iterator

from harness import Row, ilmap, measure, peer, program
from recordings import shape

SPEEDUPS = {"everyday": 20, "compiler": 10, "flood": 25, "dynamic": 8}


def rows() -> Iterator[Row]:
    for name, speedup in SPEEDUPS.items():
        trace = shape(name)
        ours = ilmap("dump", trace)
        yield Row(
            f"{name}, {trace.stat().st_size / 1e6:.1f} MB",
            ours,
            peer("dump", trace, os.devnull),
            "TraceEvent",
            min_speedup=speedup,
            max_memory=0.5,
        )
        yield Row(name, ours, measure(program("walk"), trace, 0), "bare walk", as_multiple=True)
        yield Row(
            f"{name}, one thread",
            ilmap("dump", trace, "--threads", 1),
            measure(program("walk"), trace, 1),
            "bare walk",
            as_multiple=True,
        )
