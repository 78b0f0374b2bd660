"""`ilmap export` beside `dump --source`, gdb on its result, and `ilmap perf` beside `perf inject --jit`."""

import itertools
import mmap
import shutil
import struct
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import CACHE, Row, cached, ilmap, measure
from recordings import BUFFER_MB, LOADS_AND_MAPS
from support import dotnet
from support.native_tools import perf_record
from support.nettrace import Method, Trace
from support.project import DATA, dump, need, run

METHODS, ROWS, ROW_SIZE = 100_000, 20, 12
FIRST_ADDRESS, STRIDE = 0x7F0000000000, 256
# perf opens a jitdump only if the process mapped it.
MAP_JITDUMP_AND_RUN = f"""
import mmap, os, sys
with open(f"jit-{{os.getpid()}}.dump", "w+b") as file:
    file.truncate(1)
    mmap.mmap(file.fileno(), 1, {mmap.MAP_PRIVATE}, {mmap.PROT_READ | mmap.PROT_EXEC})
os.execv(sys.argv[1], sys.argv[1:])
"""
JIT_CODE_LOAD, JIT_CODE_DEBUG_INFO = 0, 2


def wide(path: Path) -> None:
    """Bodies of the shop's methods, whose rows take turns among IL offsets that have lines in its PDB."""
    shop = dump(DATA / "shop" / "shop.nettrace")
    index, module = next(each for each in enumerate(shop["modules"]) if each[1]["path"].endswith("shop.dll"))
    models = [
        (version, offsets)
        for version in shop["code_versions"]
        if version["module"] == index
        if len(offsets := sorted({row["il"] for row in version["map"] if row["il"] >= 0})) > 2
    ]
    trace = Trace()
    trace.module(path=module["path"], guid=uuid.UUID(module["pdb_id"]).bytes_le)
    for number, (model, offsets) in zip(range(METHODS), itertools.cycle(models)):
        method = Method(
            FIRST_ADDRESS + number * STRIDE,
            ROWS * ROW_SIZE,
            number + 1,
            token=int(model["token"], 16),
            type=f"Shop.Generated.Type{number // 10}",
            name=f"{model['name']}{number}",
        )
        trace.load(method, [(offsets[row % len(offsets)], row * ROW_SIZE) for row in range(ROWS)])
    path.write_bytes(trace.bytes(events_per_block=400))


def jitdump(pid: int, start_ns: int, versions: list[dict[str, Any]]) -> Iterator[bytes]:
    """The same methods and lines in perf's own format (tools/perf/Documentation/jitdump-specification.txt)."""

    def record(kind: int, time_ns: int, body: bytes) -> bytes:
        return struct.pack("<IIQ", kind, 16 + len(body), time_ns) + body

    yield struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, pid, start_ns, 0)
    for index, version in enumerate(versions):
        start, size, time_ns = int(version["start"], 16), version["size"], start_ns + (version["load_ns"] or 0)
        lines = [
            struct.pack("<QII", start + row["start"], row["il"] + 1, 0) + b"IL\0"
            for row in version["map"]
            if row["il"] >= 0
        ]
        if lines:
            yield record(JIT_CODE_DEBUG_INFO, time_ns, struct.pack("<QQ", start, len(lines)) + b"".join(lines))
        yield record(
            JIT_CODE_LOAD,
            time_ns,
            struct.pack("<IIQQQQ", pid, pid, start, start, size, index)
            + f"{version['type']}.{version['name']}\0".encode()
            + bytes(size),
        )


def profiled_compiler(folder: Path) -> None:
    """The C# compiler with none of its code precompiled, which makes about 25,000 methods."""
    folder.mkdir()
    arguments = dotnet.compiler_arguments(
        DATA / "truth" / "src", folder / "out.dll", ["-target:library", *sorted(DATA.glob("shop/*.cs"))]
    )
    environment = dotnet.environment(
        folder / "trace", LOADS_AND_MAPS, ReadyToRun=0, EventPipeCircularMB=BUFFER_MB
    )
    command = [sys.executable, "-c", MAP_JITDUMP_AND_RUN, *dotnet.command(dotnet.compiler(), *arguments)]
    # perf.data keeps the jitdump's path, which must outlast the move into the cache.
    work = CACHE / "jitdump"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    perf_record(folder / "perf.data", command, "-k", "mono", "-g", env=environment, cwd=work)
    tables = dump(folder / "trace")
    pid = tables["processes"][0]["pid"]
    records = jitdump(pid, int(tables["trace"]["start_ticks"]), tables["code_versions"])
    (work / f"jit-{pid}.dump").write_bytes(b"".join(records))


def export_rows(scratch: Path) -> Iterator[Row]:
    trace, elf, symbols = cached("wide.nettrace", wide), scratch / "wide.elf", ("--symbols", DATA / "shop")
    assert f"{METHODS} with source lines" in run("export", trace, *symbols, "-o", elf).stderr
    yield Row(
        f"export, {METHODS:,} methods of {ROWS} rows",
        ilmap("export", trace, *symbols),
        ilmap("dump", trace, "--source", *symbols),
        "dump --source",
        min_speedup=0.5,
    )
    question = f"info line *{FIRST_ADDRESS + METHODS // 2 * STRIDE + ROW_SIZE:#x}"
    yield Row(
        "gdb, a line from that file", measure(need("gdb"), "-nx", "-batch", elf, "-ex", question), max_seconds=2
    )


def perf_rows(scratch: Path) -> Iterator[Row]:
    folder = cached("profiled-compiler", profiled_compiler)
    trace, data = folder / "trace", folder / "perf.data"
    methods = len(dump(trace)["code_versions"])
    inject = measure(
        need("perf"),
        "--buildid-dir",
        scratch / "cache",
        "inject",
        "--jit",
        "-i",
        data,
        "-o",
        scratch / "injected.data",
    )
    yield Row(
        f"perf, {methods:,} methods, {data.stat().st_size / 1e6:.0f} MB",
        ilmap("perf", trace, "-i", data, "-o", scratch / "managed.data"),
        inject,
        "perf inject --jit",
        min_speedup=10,
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from export_rows(Path(scratch))
        yield from perf_rows(Path(scratch))
