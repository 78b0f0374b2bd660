"""What a job needs: cached inputs, timed commands, and the row that reports them."""

import functools
import math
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
from typing import ClassVar

from support.project import BUILD, ILMAP, ROOT, need

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("ILMAP_BENCH_CACHE") or USER_CACHE / "ilmap-bench").resolve()
MAX_RUNS = 50


@dataclass(frozen=True)
class Effort:
    """How often a command runs after its first run, which warms the cache and gives its peak."""

    seconds: float  # Until it has had this long,
    min_runs: int  # and this often.
    long_run: float = math.inf  # A first run that takes this long is the only one.


THOROUGH, QUICK = Effort(1.0, 3), Effort(0.3, 1, long_run=2.0)
default_effort = THOROUGH


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_kib: int | None = None

    def cells(self) -> list[str]:
        duration = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1000:.1f} ms"
        return [duration, f"{self.peak_kib / 1024:.1f} MiB" if self.peak_kib else ""]


@dataclass(frozen=True)
class Row:
    headings: ClassVar = ("case", "ilmap", "peak", "beside", "time", "peak", "ratio")

    name: str
    ours: Cost
    peer: Cost | None = None
    peer_name: str = ""
    min_speedup: float | None = None  # The peer's time over ours.
    max_memory: float | None = None  # Our peak over the peer's.
    max_seconds: float | None = None
    max_mib: float | None = None
    as_multiple: bool = False  # The peer does less, so the ratio is our time over its time.

    def goals(self) -> dict[str, bool]:
        """Each goal in words, and whether it is met."""
        found = {}
        if self.max_seconds:
            found[f"{self.max_seconds:g} s"] = self.ours.seconds <= self.max_seconds
        if self.max_mib and self.ours.peak_kib:
            found[f"{self.max_mib:g} MiB"] = self.ours.peak_kib <= self.max_mib * 1024
        if self.peer and self.min_speedup:
            found[f"{self.min_speedup:g}x"] = self.peer.seconds >= self.ours.seconds * self.min_speedup
        if self.peer and self.peer.peak_kib and self.ours.peak_kib and self.max_memory:
            met = self.ours.peak_kib <= self.peer.peak_kib * self.max_memory
            found[f"{self.max_memory:.0%} of the memory"] = met
        return found

    def cells(self) -> list[str]:
        if not self.peer:
            return [self.name, *self.ours.cells(), "", "", "", ""]
        speedup = self.peer.seconds / self.ours.seconds
        ratio = f"{1 / speedup:.2f}x the time" if self.as_multiple else f"{speedup:.2f}x the speed"
        return [self.name, *self.ours.cells(), self.peer_name, *self.peer.cells(), ratio]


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


def measure(
    *command: object,
    stdin: Path | None = None,
    env: Mapping[str, str] | None = None,
    effort: Effort | None = None,
) -> Cost:
    """Median wall time and peak memory of a whole process, with a warm cache and output to /dev/null."""
    effort = effort or default_effort

    def run(*prefix: str) -> float:
        with open(stdin or os.devnull, "rb") as source:
            start = time.perf_counter()
            done = subprocess.run(
                [*prefix, *map(str, command)],
                stdin=source,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={**os.environ, **env} if env else None,
            )
            seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr.decode(errors='replace')}")
        return seconds

    # A child's peak counts its parent's memory too, so a small parent takes it.
    with tempfile.NamedTemporaryFile("r") as peak:
        first = run(need("time"), "--format=%M", f"--output={peak.name}")
        peak_kib = int(peak.read())
    if first >= effort.long_run:
        return Cost(first, peak_kib)
    times: list[float] = []
    while len(times) < effort.min_runs or (len(times) < MAX_RUNS and sum(times) < effort.seconds):
        times.append(run())
    return Cost(statistics.median(times), peak_kib)


def ilmap(*arguments: object, stdin: Path | None = None) -> Cost:
    return measure(ILMAP, *arguments, stdin=stdin)


def build(target: str) -> None:
    subprocess.run(["cmake", "--build", BUILD, "--target", target], stdout=subprocess.DEVNULL, check=True)


@functools.cache
def program(name: str) -> Path:
    """Builds bench/programs/NAME.c, which links the library."""
    build(f"bench_{name}")
    return Path(BUILD, "bench", name)


@functools.cache
def dotnet_project(folder: Path) -> Path:
    """Builds a project that needs NuGet packages, and gives its dll."""

    def make(output: Path) -> None:
        subprocess.run(
            [
                need("dotnet"),
                "build",
                folder,
                "-c",
                "Release",
                "--disable-build-servers",
                "-v",
                "q",
                "--artifacts-path",
                output.with_name("artifacts"),
                "-o",
                output,
            ],
            stdout=sys.stderr,
            check=True,
        )

    sources = zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.cs*"))))
    return cached(f"{folder.name}-{sources:08x}", make) / f"{folder.name}.dll"


def measure_dotnet(dll: Path, *arguments: object, stdin: Path | None = None) -> Cost:
    """The cost of a .NET program with tiered compilation on or off, whichever is faster."""
    costs = [
        measure(need("dotnet"), dll, *arguments, stdin=stdin, env={"DOTNET_TieredCompilation": tiered})
        for tiered in "01"
    ]
    return min(costs, key=lambda cost: cost.seconds)


@functools.cache
def peer(*arguments: object) -> Cost:
    """The cost of bench/peer, the same job done with TraceEvent."""
    return measure_dotnet(dotnet_project(ROOT / "bench" / "peer"), *arguments)
