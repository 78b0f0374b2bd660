"""What inline frames add to a million lookups in fully optimised code."""

import random
from collections.abc import Iterator
from pathlib import Path

from harness import Cost, Row, cached, ilmap
from recordings import record, shape_program
from support import dotnet
from support.project import dump
from support.symbols import INLINE_PROVIDERS

LOOKUPS = 1_000_000


def lookups(name: str, providers: str) -> Cost:
    def write_trace(path: Path) -> None:
        record(shape_program("everyday"), path, providers=providers, ReadyToRun=0, TieredCompilation=0,
               RichDebugInfo=1)

    def write_queries(path: Path) -> None:
        rng = random.Random(1)
        versions = [version for version in dump(trace)["code_versions"] if version["kind"] == "jit"]
        path.write_text("".join(f"{int(version['start'], 16) + rng.randrange(version['size']):#x}\n"
                                for version in rng.choices(versions, k=LOOKUPS)))

    trace = cached(f"{name}.nettrace", write_trace)
    return ilmap("lookup", trace, "--json", stdin=cached(f"{name}-queries.txt", write_queries))


def rows() -> Iterator[Row]:
    yield Row("a million lookups with inline frames", lookups("inlined", INLINE_PROVIDERS),
              lookups("not-inlined", dotnet.TABLES), "no inline data", min_speedup=0.5)
