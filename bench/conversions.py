"""Writes a 64-bit nettrace again in the formats that no runtime here records."""

import struct
from collections.abc import Iterator
from pathlib import Path

from support import etl, eventpipe, nettrace

V6_KINDS = {"EventBlock": 2, "StackBlock": 5}
NETPERF_BLOCK_SIZE = 100 * 1024
ETL_CPUS = 4
ETL_TICK_NS = 100


def clock_and_pid(data: bytes) -> tuple[bytes, int]:
    at = len(nettrace.MAGIC + nettrace.begin_object(b"Trace", 4))
    return data[at : at + len(eventpipe.CLOCK)], struct.unpack_from("<I", data, at + 36)[0]


def nettrace_metadata(payload: bytes) -> tuple[int, str, int]:
    provider = payload[4 : len(payload) // 2 * 2].decode("utf-16-le", "replace").partition("\0")[0]
    (number,), (event_id,) = (struct.unpack_from("<I", payload, at) for at in (0, 6 + 2 * len(provider)))
    return number, provider, event_id


def read_stacks(data: bytes, body: int) -> Iterator[tuple[int, tuple[int, ...]]]:
    first, count = struct.unpack_from("<II", data, body)
    at = body + 8
    for number in range(first, first + count):
        (size,) = struct.unpack_from("<I", data, at)
        yield number, struct.unpack_from(f"<{size // 8}Q", data, at + 4)
        at += 4 + size


def read_events(data: bytes) -> list[nettrace.Event]:
    """In time order, with their stacks. Unlike nettrace.read, it leaves times in ticks."""
    events, kinds, stacks = [], {}, {}
    for name, _, body, size in nettrace.read_blocks(data):
        if name == "StackBlock":
            stacks.update(dict(read_stacks(data, body)))
        elif name == "MetadataBlock":
            for _, event in nettrace.read_headers(data, body, size):
                number, provider, event_id = nettrace_metadata(event.payload)
                kinds[number] = provider, event_id
        elif name == "EventBlock":
            for number, event in nettrace.read_headers(data, body, size):
                event.provider, event.id = kinds[number]
                event.stack = stacks.get(event.stack_id, ())
                events.append(event)
    return sorted(events, key=lambda event: event.time)


def write_v6(path: Path, original: Path) -> None:
    """Compressed events without activity ids are the same in both versions, if a thread's id is its index."""
    data, writer, known = original.read_bytes(), eventpipe.Nettrace6(), set()
    clock, pid = clock_and_pid(data)
    with open(path, "wb") as file:
        file.write(writer.data.replace(eventpipe.CLOCK, clock))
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


def write_netperf(path: Path, original: Path) -> None:
    data = original.read_bytes()
    clock, pid = clock_and_pid(data)
    writer = eventpipe.Netperf(pid=pid)
    writer.data = writer.data.replace(eventpipe.CLOCK, clock)
    with open(path, "wb") as file:
        for event in read_events(data):
            time = event.time - eventpipe.START_TICKS
            writer.event(time, event.id, event.payload, event.provider, thread=event.thread, stack=event.stack)
            if len(writer.rows) > NETPERF_BLOCK_SIZE:
                aligned = writer.flush() // 4 * 4  # The writer pads by the length of what it holds.
                file.write(writer.data[:aligned])
                writer.data = writer.data[aligned:]
        file.write(writer.finish())


def write_etl(path: Path, original: Path) -> None:
    """The runtime's samples become the kernel's, and each thread stays on one CPU."""
    data = original.read_bytes()
    events, (_, pid) = read_events(data), clock_and_pid(data)
    start = events[0].time
    threads = [etl.thread(0, etl.ALIVE_AT_START, pid, thread) for thread in {event.thread for event in events}]
    full, filling = [(0, threads)], {cpu: bytearray() for cpu in range(ETL_CPUS)}
    for event in events:
        event.time -= start
        if event.provider == nettrace.SAMPLER and event.stack:
            time = event.time // ETL_TICK_NS
            records = etl.sample(time, event.thread, event.stack[0])
            records += etl.stack(time, time, pid, event.thread, event.stack)
        else:
            records = etl.convert(event, pid=pid)
        cpu = event.thread % ETL_CPUS
        if etl.HEADER_SIZE + len(filling[cpu]) + len(records) > etl.BUFFER_SIZE:
            full.append((cpu, [filling[cpu]]))
            filling[cpu] = bytearray()
        filling[cpu] += records
    rest = [(cpu, [records]) for cpu, records in filling.items() if records]
    path.write_bytes(etl.log(*full, *rest, seconds=events[-1].time // 10**9 + 1))
