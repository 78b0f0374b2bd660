"""What a job needs: cached inputs, timed commands, and the row that reports them."""

import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from support.project import BUILD, ILMAP, ROOT, need

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("ILMAP_BENCH_CACHE") or USER_CACHE / "ilmap-bench").resolve()
# A command runs again until it has had this long, within these counts.
SECONDS_PER_COMMAND = 1.0
MIN_RUNS, MAX_RUNS = 3, 50


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_kib: int | None = None


@dataclass(frozen=True)
class Row:
    name: str
    ours: Cost
    peer: Cost | None = None
    peer_name: str = ""
    min_speedup: float | None = None  # The peer's time over ours.
    max_memory: float | None = None  # Our peak over the peer's.
    max_seconds: float | None = None
    max_mib: float | None = None


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """A file or folder of the cache. If it is missing, `make` writes it at the path that it is given."""
    path = CACHE / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            make(Path(folder) / name)
            shutil.move(Path(folder) / name, path)
    return path


def measure(*command: object, stdin: Path | None = None, env: Mapping[str, str] | None = None) -> Cost:
    """Median wall time and peak memory of a whole process, with a warm cache and output to /dev/null."""
    def run(*prefix: str) -> float:
        with open(stdin or os.devnull, "rb") as source:
            start = time.perf_counter()
            done = subprocess.run([*prefix, *map(str, command)], stdin=source, stdout=subprocess.DEVNULL,
                                  stderr=subprocess.PIPE, env={**os.environ, **env} if env else None)
            seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr.decode(errors='replace')}")
        return seconds

    # A child's peak counts its parent's memory too, so a small parent takes it. This run also warms the cache.
    with tempfile.NamedTemporaryFile("r") as peak:
        run(need("time"), "--format=%M", f"--output={peak.name}")
        peak_kib = int(peak.read())
    times: list[float] = []
    while len(times) < MIN_RUNS or (len(times) < MAX_RUNS and sum(times) < SECONDS_PER_COMMAND):
        times.append(run())
    return Cost(statistics.median(times), peak_kib)


def ilmap(*arguments: object, stdin: Path | None = None) -> Cost:
    return measure(ILMAP, *arguments, stdin=stdin)


def build(target: str) -> None:
    subprocess.run(["cmake", "--build", BUILD, "--target", target], stdout=subprocess.DEVNULL, check=True)


@functools.cache
def program(name: str) -> Path:
    """Builds bench/programs/NAME.c, which links the static library."""
    build(f"bench_{name}")
    return Path(BUILD, "bench", name)


@functools.cache
def dotnet_project(folder: Path) -> Path:
    """Builds a project that needs NuGet packages, and gives its dll."""
    def make(output: Path) -> None:
        subprocess.run([need("dotnet"), "build", folder, "-c", "Release", "--disable-build-servers", "-v", "q",
                        "--artifacts-path", output.with_name("artifacts"), "-o", output],
                       stdout=sys.stderr, check=True)

    sources = zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.cs*"))))
    return cached(f"{folder.name}-{sources:08x}", make) / f"{folder.name}.dll"


def measure_dotnet(dll: Path, *arguments: object, stdin: Path | None = None) -> Cost:
    """The cost of a .NET program with tiered compilation on or off, whichever is faster."""
    costs = [measure(need("dotnet"), dll, *arguments, stdin=stdin, env={"DOTNET_TieredCompilation": tiered})
             for tiered in "01"]
    return min(costs, key=lambda cost: cost.seconds)


@functools.cache
def peer(*arguments: object) -> Cost:
    """The cost of bench/peer, the same job done with TraceEvent."""
    return measure_dotnet(dotnet_project(ROOT / "bench" / "peer"), *arguments)
