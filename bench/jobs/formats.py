"""`ilmap dump` of ETW logs, netperf and nettrace 6. The real ETW log comes from ILMAP_CORPUS."""

import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path

from conversions import write_v6
from harness import Row, cached, ilmap, measure, peer, program
from recordings import LOADS_AND_MAPS, record, shape, shape_program
from support import containers, etl, nettrace
from support.project import CORPUS, DATA, ILMAP, unzstd

ETL_METHODS = 20_000
FLOOD_EVENTS = 3_000_000


def write_samples_etl(path: Path, size: int) -> None:
    """Eight CPUs fill buffers with samples and stacks, and one buffer in four repeats part of a rundown."""
    trace = nettrace.Trace()
    for number in range(ETL_METHODS):
        trace.rundown(containers.numbered(number), [(il, 4 * il) for il in range(12)], time=0)
    listed = [etl.clr(0, event.id, event.payload, provider=etl.RUNDOWN) for event in trace.events]
    rundown = [listed[first : first + 320] for first in range(0, len(listed), 320)]
    samples = [etl.sample(0, 1, 0x10008), etl.stack(0, 0, 100, 1, range(0x10008, 0x12008, 0x100))] * 190
    count = size // etl.BUFFER_SIZE
    with open(path, "wb") as file:
        file.write(etl.header(count))
        # The CPUs flush in turn, a thousand buffers at a time, so the file is far from time order.
        for place in sorted(range(count), key=lambda place: (place // 8000, place % 8)):
            records = samples if place % 4 else rundown[place // 4 % len(rundown)]
            ticks = [struct.pack("<Q", etl.START_TICKS + time) for time in (0, 1000 * place)]
            file.write(etl.buffer(records, place % 8, place + 1).replace(*ticks))


def etl_rows() -> Iterator[Row]:
    if CORPUS:
        archive = zipfile.ZipFile(CORPUS / "public" / "net.4.5.2.x64.etl.zip")
        log = cached("net.4.5.2.x64.etl", lambda path: path.write_bytes(archive.read(path.name)))
        yield Row(log.name, ilmap("dump", log), measure(program("etl_walk"), log), "bare walk", min_speedup=0.5)
    small = cached("64-MiB.etl", lambda path: write_samples_etl(path, 64 << 20))
    large = cached("1-GiB.etl", lambda path: write_samples_etl(path, 1 << 30))
    yield Row(
        "ETL of 1 GiB", ilmap("dump", large), ilmap("dump", small), "same code in 64 MiB", max_memory=1.25
    )
    large_pipe, small_pipe = (
        measure("sh", "-c", 'cat "$1" | "$0" dump -', ILMAP, log) for log in (large, small)
    )
    yield Row("ETL of 1 GiB from a pipe", large_pipe, small_pipe, "same code in 64 MiB", max_memory=1.25)


def rows() -> Iterator[Row]:
    yield from etl_rows()
    packed = DATA / "truth" / "orchard-net2.1.netperf.zst"
    netperf = cached(packed.stem, lambda path: path.write_bytes(unzstd(packed)))
    yield Row(
        "netperf 3", ilmap("dump", netperf), peer("dump", netperf, os.devnull), "TraceEvent", min_speedup=10
    )

    providers = f"{LOADS_AND_MAPS},Flood:0:5"
    flood = cached(
        "short-flood.nettrace",
        lambda path: record(shape_program("flood"), path, FLOOD_EVENTS, providers=providers),
    )
    for original in shape("compiler"), flood:
        v6 = cached(f"{original.stem}-v6.nettrace", lambda path: write_v6(path, original))
        name, ours = f"nettrace 6, {original.stem}", ilmap("dump", v6)
        yield Row(name, ours, peer("dump", v6, os.devnull), "TraceEvent", min_speedup=10)
        yield Row(name, ours, ilmap("dump", original), "version 4", min_speedup=0.95)
