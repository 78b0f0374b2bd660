"""What ReadyToRun images add to a lookup, and how fast logs are symbolicated."""

import random
from collections.abc import Iterator
from pathlib import Path

from harness import Cost, Row, cached, ilmap
from support import dotnet
from support.project import DATA, dump

LOOKUPS = 1_000_000
LOG_BYTES = 100_000_000
MAX_ADDED_SECONDS = 0.005
RECORDED = DATA / "precompiled"


def traces() -> tuple[Path, Path]:
    """One run, and a copy whose recorded paths lead nowhere, so that no image is found."""
    def record(trace: Path) -> None:
        dotnet.record(dotnet.compiler(), trace, "-version")

    def hide(trace: Path) -> None:
        name = "Microsoft.NETCore.App"
        trace.write_bytes(found.read_bytes().replace(name.encode("utf-16le"), name.upper().encode("utf-16le")))

    found = cached("young.nettrace", record)
    return found, cached("young-hidden.nettrace", hide)


def rows() -> Iterator[Row]:
    found, hidden = traces()
    content = dump(found)
    core = [(int(version["start"], 16), version["size"]) for version in content["code_versions"]
            if version["kind"] == "precompiled"
            and content["modules"][version["module"]]["path"].endswith("System.Private.CoreLib.dll")]

    def both(*arguments: object, stdin: Path | None = None) -> list[Cost]:
        return [ilmap("lookup", trace, "--json", *arguments, stdin=stdin) for trace in (found, hidden)]

    start, size = core[len(core) // 2]
    ours, without = both(hex(start + size // 2))
    yield Row("one lookup in CoreLib", ours, without, "no image",
              max_seconds=round(without.seconds + MAX_ADDED_SECONDS, 4))

    def write_queries(path: Path) -> None:
        rng = random.Random(1)
        path.write_text("".join(f"{first + rng.randrange(length):#x}\n"
                                for first, length in rng.choices(core, k=LOOKUPS)))

    ours, without = both(stdin=cached("young-queries.txt", write_queries))
    yield Row("a million lookups in CoreLib", ours, without, "no image", min_speedup=0.5)

    def write_sweep(path: Path) -> None:
        rng = random.Random(1)
        path.write_text("".join(f"{rng.randrange(core[0][0], core[-1][0]):#x}\n" for _ in range(LOOKUPS)))

    # Without the image, most of these have no answer, so there is nothing to compare with.
    yield Row("a million lookups all over CoreLib, most in code that no event lists",
              ilmap("lookup", found, "--json", stdin=cached("young-sweep.txt", write_sweep)))

    frames = (RECORDED / "ledger.log").read_bytes()
    log = cached("frames.log", lambda path: path.write_bytes(frames * (LOG_BYTES // len(frames))))
    yield Row("symbolicate 100 MB of frames", ilmap("symbolicate", "--symbols", RECORDED, log))
