"""The four shapes of trace that the benchmark runs on, recorded with the installed .NET."""

import json
import random
from pathlib import Path

from harness import CACHE, cached
from support import dotnet
from support.project import DATA, ROOT, run

LOADS_AND_MAPS = f"{dotnet.RUNTIME}:0x20018:5"
SAMPLES = "Microsoft-DotNETCore-SampleProfiler:0:5"
FLOOD_EVENTS = 16_000_000
DYNAMIC_METHODS = 300_000
# Room for all that a program may write before the runtime flushes it, so that no event is lost.
BUFFER_MB = 4000


def record(
    dll: Path, trace: Path, *arguments: object, providers: str = LOADS_AND_MAPS, **settings: int
) -> None:
    dotnet.record(
        dll,
        trace,
        *arguments,
        providers=providers,
        timeout=1200,
        EventPipeCircularMB=BUFFER_MB,
        EventPipeOutputStreaming=1,
        **settings,
    )


def shape_program(name: str) -> Path:
    """Built into the cache, where the recording will find its dll and PDB."""
    return Path(dotnet.install(dotnet.build(ROOT / "bench" / "shapes" / name), CACHE / "programs" / name))


def everyday(trace: Path) -> None:
    record(shape_program("everyday"), trace)


def compiler(trace: Path) -> None:
    """The C# compiler, with none of its code precompiled."""
    more = ["-target:library", *sorted(DATA.glob("shop/*.cs"))]
    arguments = dotnet.compiler_arguments(DATA / "truth" / "src", trace.with_name("out.dll"), more)
    record(dotnet.compiler(), trace, *arguments, ReadyToRun=0)


def flood(trace: Path) -> None:
    record(shape_program("flood"), trace, FLOOD_EVENTS, providers=f"{LOADS_AND_MAPS},{SAMPLES},Flood:0:5")


def dynamic(trace: Path) -> None:
    record(shape_program("dynamic"), trace, DYNAMIC_METHODS)


SHAPES = {make.__name__: make for make in (everyday, compiler, flood, dynamic)}


def shape(name: str) -> Path:
    return cached(f"{name}.nettrace", SHAPES[name])


def random_addresses(trace: Path, count: int) -> Path:
    """Random bytes of random code versions, so that every query has an answer to write."""

    def make(path: Path) -> None:
        versions = [json.loads(line) for line in run("dump", trace, "--format", "jsonl").stdout.splitlines()]
        ranges = [(int(version["start"], 16), version["size"] or 1) for version in versions]
        chance = random.Random(1)
        chosen = chance.choices(ranges, k=count)
        path.write_text("".join(f"{start + chance.randrange(size):#x}\n" for start, size in chosen))

    return cached(f"{trace.stem}-{trace.stat().st_mtime_ns:x}-{count}.addresses", make)
