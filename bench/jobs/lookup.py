"""Addresses to answers: through the command, through the C API, and at an address that is reused."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

import harness
from harness import Cost, Row, cached, ilmap, peer, program
from recordings import random_addresses, shape
from support import nettrace

COMMAND_QUERIES = 1_000_000
API_QUERIES = 5_000_000


def reused(times: int) -> Path:
    def make(path: Path) -> None:
        trace = nettrace.Trace()
        for number in range(times):
            method = nettrace.Method(0x7F0000000000, flags=nettrace.DYNAMIC, name=f"M{number}")
            trace.load(method)
            trace.unload(method)
        path.write_bytes(trace.bytes())

    return cached(f"reused-{times}.nettrace", make)


def api_lookups(trace: Path) -> Cost:
    command = [str(program("lookups")), str(trace), str(API_QUERIES)]
    runs = range(harness.default_effort.min_runs)
    return Cost(statistics.median(float(subprocess.check_output(command)) for _ in runs))


def rows() -> Iterator[Row]:
    trace = shape("compiler")
    yield Row(
        "compiler: open, and a million answers as JSON",
        ilmap("lookup", trace, "--json", stdin=random_addresses(trace, COMMAND_QUERIES)),
        peer("tracelog", trace),
        "TraceEvent building a TraceLog",
        min_speedup=1.5,
    )
    yield Row("compiler: 5 million lookups, C API, one thread", api_lookups(trace), max_seconds=1)
    # A logarithm grows 2.5-fold and then misses the cache, where a scan would grow 1,000-fold.
    yield Row(
        "an address reused 100,000 times: the same",
        api_lookups(reused(100_000)),
        api_lookups(reused(100)),
        "reused 100 times",
        min_speedup=0.1,
    )
