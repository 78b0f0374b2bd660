"""`ilmap profile` beside TraceEvent's TraceLog, which its tools build before any profile, and dotnet-trace."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import recordings
from harness import Row, cached, ilmap, measure, peer
from support import dotnet
from support.project import DATA
from support.recording import dotnet_trace

FORMATS = ("top", "folded", "pprof", "speedscope", "flamegraph")


def sampled_compiler(trace: Path) -> None:
    """The compiler shape, with samples."""
    more = ["-target:library", *sorted(DATA.glob("shop/*.cs"))]
    arguments = dotnet.compiler_arguments(DATA / "truth" / "src", trace.with_name("out.dll"), more)
    recordings.record(
        dotnet.compiler(),
        trace,
        *arguments,
        ReadyToRun=0,
        providers=f"{recordings.LOADS_AND_MAPS},{recordings.SAMPLES}",
    )


def rows() -> Iterator[Row]:
    traces = {
        "compiler": cached("compiler-sampled.nettrace", sampled_compiler),
        "flood": recordings.shape("flood"),
    }
    for name, trace in traces.items():
        ours = {kind: ilmap("profile", trace, "--format", kind, "-o", os.devnull) for kind in FORMATS}
        for kind, cost in ours.items():
            yield Row(
                f"{name}, {kind}", cost, peer("tracelog", trace), "TraceLog", min_speedup=10, max_memory=0.5
            )
        if name == "flood":  # One run of dotnet-trace report on it takes minutes.
            continue
        with tempfile.TemporaryDirectory() as folder:
            convert = dotnet_trace("convert", trace, "--format", "speedscope", "-o", Path(folder, "out"))
            yield Row(f"{name}, speedscope", ours["speedscope"], measure(*convert), "dotnet-trace convert")
        yield Row(
            f"{name}, top", ours["top"], measure(*dotnet_trace("report", trace, "topN")), "dotnet-trace report"
        )
