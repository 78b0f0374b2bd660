"""`ilmap dump` beside the same job on TraceEvent, for each shape of trace."""

import os
from collections.abc import Iterator

from harness import Row, ilmap, peer
from recordings import shape

SPEEDUPS = {"everyday": 20, "compiler": 10, "flood": 25, "dynamic": 8}


def rows() -> Iterator[Row]:
    for name, speedup in SPEEDUPS.items():
        trace = shape(name)
        yield Row(f"{name}, {trace.stat().st_size / 1e6:.1f} MB", ilmap("dump", trace),
                  peer("dump", trace, os.devnull), "TraceEvent", min_speedup=speedup, max_memory=0.5)
