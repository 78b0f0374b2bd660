"""Writes ETW logs. Times are ticks from the session's start; by default a tick is 100 ns."""

import ctypes
import ctypes.util
import struct
import uuid

import pytest

from . import nettrace
from .nettrace import utf16

RUNTIME = uuid.UUID("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4").bytes_le
RUNDOWN = uuid.UUID("a669021c-c450-4609-a035-5af59af4df18").bytes_le
GUIDS = {nettrace.RUNTIME: RUNTIME, nettrace.RUNDOWN: RUNDOWN}
HEADER_SIZE, BUFFER_SIZE = 72, 65536
START_TICKS = 10**10
START_TIME = 133_000_000_000_000_000  # A FILETIME: 2022-06-18 04:26:40 UTC.
CIRCULAR, COMPRESSED_LOG = 0x2, 0x4000000
EVENTS_LOST, WIDE_CPU, COMPRESSED = 0x02, 0x20, 0x40
START, STOP, ALIVE_AT_START, ALIVE_AT_END = 1, 2, 3, 4


def pad(data):
    return data + bytes(-len(data) % 8)


def pointers(values, size=8):
    return struct.pack(f"<{len(values)}{'Q' if size == 8 else 'I'}", *values)


def clr(time, event_id, payload, pid=100, thread=1, provider=RUNTIME, pointer_size=8, items=()):
    """An EVENT_HEADER record. `items` are extended items, each a type and its data."""
    extended = b"".join(
        struct.pack("<4H", 8 + len(pad(data)), kind, i + 1 < len(items), len(data)) + pad(data)
        for i, (kind, data) in enumerate(items)
    )
    return pad(
        struct.pack(
            "<HBBHHIIQ16sH38x",
            80 + len(extended) + len(payload),
            0x12 + (pointer_size == 8),
            0xC0,
            bool(items),
            0,
            thread,
            pid,
            START_TICKS + time,
            provider,
            event_id,
        )
        + extended
        + payload
    )


def convert(event, **options):
    """The record for an event of a nettrace.Trace."""
    return clr(
        event.time // 100,
        event.id,
        event.payload,
        thread=event.thread,
        provider=GUIDS.get(event.provider, bytes(16)),
        **options,
    )


def kernel(time, group, opcode, payload, version=2, pointer_size=8, perfinfo=False):
    """A system or perfinfo record. The first names a thread and process that have nothing to do with it."""
    kind = (0x10 if perfinfo else 0x01) + (pointer_size == 8)
    rest = (
        struct.pack("<Q", START_TICKS + time) if perfinfo else struct.pack("<IIQ8x", 8, 4, START_TICKS + time)
    )
    return pad(
        struct.pack("<HBBHBB", version, kind, 0xC0, 8 + len(rest) + len(payload), opcode, group)
        + rest
        + payload
    )


def process(time, opcode, pid, name, command_line="", version=4, pointer_size=8, has_user=True):
    pointer = pointers([0x8000_1000], pointer_size)
    user = pointer * 2 + bytes([1, 2, 0, 0, 0, 0, 0, 5]) + struct.pack("<II", 32, 544) if has_user else bytes(4)
    payload = (
        pointer
        + struct.pack("<IIIi", pid, 4, 1, 0)
        + pointer * (version >= 3)
        + bytes(4) * (version >= 4)
        + user
        + name.encode()
        + b"\0"
        + utf16(command_line)
    )
    return kernel(time, 3, opcode, payload, version, pointer_size)


def cpu_configuration(time, architecture, version=3, pointer_size=8):
    payload = bytes(800) + pointers([0, 0x7FFE_FFFF], pointer_size) + struct.pack("<H10x", architecture)
    return kernel(time, 0x0B, 10, payload, version, pointer_size)


def thread(time, opcode, pid, thread_id):
    return kernel(time, 5, opcode, struct.pack("<II56x", pid, thread_id))


def sample(time, thread_id, address, flags=0):
    return kernel(time, 0x0F, 46, struct.pack("<QIHBx", address, thread_id, 1, flags), perfinfo=True)


def stack(time, owner_time, pid, thread_id, frames, opcode=32):
    """With opcode 37 or 38, the one frame is a key."""
    return kernel(
        time,
        0x18,
        opcode,
        struct.pack("<QII", START_TICKS + owner_time, pid, thread_id) + pointers(frames),
        perfinfo=True,
    )


def stack_key(time, key, frames):
    return kernel(time, 0x18, 35, pointers([key, *frames]), perfinfo=True)


def compress(data):
    """Plain LZ77 (MS-XCA 2.3), with greedy matches."""
    out, bits, control_at, nibble_at = bytearray(4), "", 0, None
    seen, at = {}, 0
    while at < len(data):
        source, length = seen.get(data[at : at + 3], -8193), 0
        seen[data[at : at + 3]] = at
        while at - source <= 8192 and at + length < len(data) and data[source + length] == data[at + length]:
            length += 1
        length = min(length, 30000)
        if length < 3:
            out.append(data[at])
            at, bits = at + 1, bits + "0"
        else:
            out += struct.pack("<H", (at - source - 1) << 3 | min(length - 3, 7))
            if length >= 10 and nibble_at is None:
                nibble_at = len(out)
                out.append(min(length - 10, 15))
            elif length >= 10:
                out[nibble_at] |= min(length - 10, 15) << 4
                nibble_at = None
            if length >= 25:
                out += bytes([length - 25]) if length < 280 else struct.pack("<BH", 255, length - 3)
            at, bits = at + length, bits + "1"
        if len(bits) == 32:
            struct.pack_into("<I", out, control_at, int(bits, 2))
            bits, control_at = "", len(out)
            out += bytes(4)
    struct.pack_into("<I", out, control_at, int(bits.ljust(32, "1"), 2))
    return bytes(out)


def buffer(records, cpu=0, sequence=0, compressed=False, flags=0, size=BUFFER_SIZE, kind=0, state=0):
    """A `size` of None leaves out the padding."""
    body = b"".join(records)
    filled = HEADER_SIZE + len(body)
    body = compress(body) if compressed else body.ljust((size or 0) - HEADER_SIZE, b"\xff")
    return (
        struct.pack(
            "<II16xQ8xHxxIIHH16x",
            HEADER_SIZE + len(body),
            filled,
            sequence,
            cpu,
            state,
            filled,
            flags | WIDE_CPU | COMPRESSED * compressed,
            kind,
        )
        + body
    )


def header(
    buffers,
    size=BUFFER_SIZE,
    mode=0,
    start=0,
    seconds=60,
    boot=0,
    session="Session",
    events_lost=0,
    buffers_lost=0,
    clock=1,
    frequency=10**7,
    cpu_mhz=2000,
    pointer_size=8,
    algorithm=3,
    windows=10,
):
    """The first buffer of a log that has `buffers` more."""
    start_time = START_TIME + start
    payload = struct.pack(
        "<IBBxxIIQ8xIIIIII",
        size,
        windows,
        0,
        19045,
        8,
        start_time + seconds * 10**7,
        mode,
        buffers + 1,
        1,
        pointer_size,
        events_lost,
        cpu_mhz,
    ) + bytes(2 * pointer_size + 176)
    payload += struct.pack(
        "<QQQII", START_TIME - START_TICKS + boot, frequency, start_time, clock, buffers_lost
    )
    record = kernel(start, 0, 0, payload + utf16(session) + utf16("C:\\trace.etl"), pointer_size=pointer_size)
    return buffer([record], size=None if mode & COMPRESSED_LOG else size, kind=4, state=algorithm)


def log(*buffers, compressed=False, size=BUFFER_SIZE, mode=0, **settings):
    """Each buffer is a CPU number and a list of records."""
    return header(len(buffers), size, mode | COMPRESSED_LOG * compressed, **settings) + b"".join(
        buffer(records, cpu, i + 1, compressed, size=size) for i, (cpu, records) in enumerate(buffers)
    )


def split(data):
    """The buffers of a log."""
    at = 0
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        yield data[at : at + size]
        at += size


def expand(data):
    """The same log without compression, by way of libfwnt; a skip if that is missing."""
    fwnt = ctypes.CDLL(ctypes.util.find_library("fwnt") or pytest.skip("libfwnt is not installed"))
    buffers = []
    for whole in split(data):
        head, body = bytearray(whole[:HEADER_SIZE]), whole[HEADER_SIZE:]
        filled, flags = struct.unpack_from("<IH", head, 0x30)
        if flags & COMPRESSED:
            out, size = ctypes.create_string_buffer(filled - HEADER_SIZE), ctypes.c_size_t(filled - HEADER_SIZE)
            assert (
                fwnt.libfwnt_lzxpress_decompress(
                    body, ctypes.c_size_t(len(body)), out, ctypes.byref(size), None
                )
                == 1
            )
            body = out.raw
            struct.pack_into("<I", head, 0, filled)
            struct.pack_into("<H", head, 0x34, flags & ~COMPRESSED)
        buffers.append(head + body)
    return b"".join(buffers)
