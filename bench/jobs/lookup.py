"""Addresses to answers: through the command, through the C API, and at an address that is reused."""

import json
import random
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import MIN_RUNS, Cost, Row, cached, ilmap, peer, program
from recordings import shape
from support import nettrace
from support.project import run

COMMAND_QUERIES = 1_000_000
API_QUERIES = 5_000_000


def random_addresses(trace: Path) -> Path:
    """Random bytes of random code versions, so that every query has an answer to write."""

    def make(path: Path) -> None:
        versions = [json.loads(line) for line in run("dump", trace, "--format", "jsonl").stdout.splitlines()]
        ranges = [(int(version["start"], 16), version["size"] or 1) for version in versions]
        chance = random.Random(1)
        chosen = chance.choices(ranges, k=COMMAND_QUERIES)
        path.write_text("".join(f"{start + chance.randrange(size):#x}\n" for start, size in chosen))

    return cached(f"{trace.stem}-{trace.stat().st_mtime_ns:x}.addresses", make)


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
    command = [str(program("api")), "lookups", str(trace), str(API_QUERIES)]
    return Cost(statistics.median(float(subprocess.check_output(command)) for _ in range(MIN_RUNS)))


def rows() -> Iterator[Row]:
    trace = shape("compiler")
    yield Row("compiler: open, and a million answers as JSON",
              ilmap("lookup", trace, "--json", stdin=random_addresses(trace)),
              peer("tracelog", trace), "TraceEvent building a TraceLog", min_speedup=1.5)
    yield Row("compiler: 5 million lookups, C API, one thread", api_lookups(trace), max_seconds=1)
    # A logarithm grows 2.5-fold and then misses the cache, where a scan would grow 1,000-fold.
    yield Row("an address reused 100,000 times: the same", api_lookups(reused(100_000)),
              api_lookups(reused(100)), "reused 100 times", min_speedup=0.1)
