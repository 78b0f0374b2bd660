"""`ilmap dump` of ETW logs, netperf and nettrace 6. The real ETW log comes from ILMAP_CORPUS."""

import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path

from harness import Row, cached, ilmap, measure, peer, program
from recordings import LOADS_AND_MAPS, record, shape, shape_program
from support import containers, etl, eventpipe, nettrace
from support.project import CORPUS, DATA, unzstd

ETL_METHODS = 20_000
FLOOD_EVENTS = 3_000_000
V6_KINDS = {"EventBlock": 2, "StackBlock": 5}


def write_etl(path: Path, size: int) -> None:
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


def write_v6(path: Path, original: Path) -> None:
    """Compressed events without activity ids are the same in both versions, if a thread's id is its index."""
    data, writer, known = original.read_bytes(), eventpipe.Nettrace6(), set()
    clock = len(nettrace.MAGIC + nettrace.begin_object(b"Trace", 4))
    (pid,) = struct.unpack_from("<I", data, clock + 36)
    with open(path, "wb") as file:
        file.write(writer.data.replace(eventpipe.CLOCK, data[clock : clock + len(eventpipe.CLOCK)]))
        for name, _, body, size in nettrace.read_blocks(data):
            writer.data = b""
            rows = name in ("MetadataBlock", "EventBlock")
            for _, event in nettrace.read_headers(data, body, size) if rows else ():
                if name == "MetadataBlock":
                    writer.define(*nettrace_metadata(event.payload))
                elif event.thread not in known:
                    known.add(event.thread)
                    index = nettrace.varint(event.thread)
                    writer.block(6, eventpipe.sized(index + b"\x02" + nettrace.varint(pid) + b"\x03" + index))
            if name in V6_KINDS:
                writer.block(V6_KINDS[name], data[body : body + size])
            elif name == "SPBlock":
                writer.block(4, data[body : body + 8] + bytes(8))
            file.write(writer.data)
        file.write(bytes(4))


def nettrace_metadata(payload: bytes) -> tuple[int, str, int]:
    provider = payload[4 : len(payload) // 2 * 2].decode("utf-16-le", "replace").partition("\0")[0]
    (number,), (event_id,) = (struct.unpack_from("<I", payload, at) for at in (0, 6 + 2 * len(provider)))
    return number, provider, event_id


def etl_rows() -> Iterator[Row]:
    if CORPUS:
        archive = zipfile.ZipFile(CORPUS / "public" / "net.4.5.2.x64.etl.zip")
        log = cached("net.4.5.2.x64.etl", lambda path: path.write_bytes(archive.read(path.name)))
        yield Row(log.name, ilmap("dump", log), measure(program("etl_walk"), log), "bare walk", min_speedup=0.5)
    small = cached("64-MiB.etl", lambda path: write_etl(path, 64 << 20))
    large = cached("1-GiB.etl", lambda path: write_etl(path, 1 << 30))
    yield Row(
        "ETL of 1 GiB", ilmap("dump", large), ilmap("dump", small), "same code in 64 MiB", max_memory=1.25
    )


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
