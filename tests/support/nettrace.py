"""Writes and reads nettrace 4, from its specification, for traces that no runtime would produce on demand."""

import struct
from dataclasses import dataclass

RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
PRIVATE = "Microsoft-Windows-DotNETRuntimePrivate"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"

DYNAMIC, GENERIC, JITTED, HELPER, COLD = 0x1, 0x2, 0x8, 0x10, 0x10000000
OPTIMIZED, TIER0, TIER1 = (JITTED | tier << 7 for tier in (2, 3, 4))

MAGIC = b"Nettrace\x14\0\0\0!FastSerialization.1"
START_TICKS = 1_000_000


def utf16(text):
    return text.encode("utf-16-le", "surrogatepass") + b"\0\0"


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


@dataclass
class Method:
    start: int
    size: int = 0x40
    method_id: int = 0x100
    module_id: int = 0x200
    token: int = 0x06000001
    flags: int = TIER0
    type: str = "Shop.Cart"
    name: str = "Total"
    signature: str = "void  ()"
    native_version: int = 0
    instance: int = 0

    def payload(self, verbose=True):
        numbers = struct.pack(
            "<QQQIII", self.method_id, self.module_id, self.start, self.size, self.token, self.flags
        )
        names = utf16(self.type) + utf16(self.name) + utf16(self.signature) if verbose else b""
        version = struct.pack("<Q", self.native_version) if self.native_version else b""
        return numbers + names + struct.pack("<H", self.instance) + version

    def map_payload(self, entries, il_version=None):
        """`entries` are (IL, native). Without an IL version the event is that of .NET 6 and older."""
        count = len(entries)
        head = struct.pack("<QQBH", self.method_id, 0 if il_version is None else self.native_version, 0, count)
        arrays = struct.pack(
            f"<{count}i{count}I", *(il for il, _ in entries), *(native for _, native in entries)
        )
        tail = b"" if il_version is None else struct.pack("<Q", il_version)
        return head + arrays + struct.pack("<H", self.instance) + tail


@dataclass
class Event:
    provider: str
    id: int
    payload: bytes
    thread: int = 1
    time: int = 0  # Nanoseconds from the start.
    sequence: int = 0
    sorted: bool = False
    stack: tuple = ()
    end: int = 0  # When read: the offset of the first byte after it.
    stack_id: int = 0  # When read.


def begin_object(name, version):
    return b"\5\5\1" + struct.pack("<III", version, version, len(name)) + name + b"\6"


class Trace:
    """Events are 1 microsecond apart unless given a `time`. Each method takes `thread`, `time` and `stack`."""

    def __init__(self, pid=4711, pointer_size=8, compressed=True):
        self.pid, self.pointer_size, self.compressed = pid, pointer_size, compressed
        self.events, self.sequences, self.now = [], {}, 0

    def event(self, provider, event_id, payload=b"", thread=1, time=None, **more):
        self.now = self.now + 1000 if time is None else time
        self.lose(1, thread)
        self.events.append(Event(provider, event_id, payload, thread, self.now, self.sequences[thread], **more))
        return self.now

    def lose(self, count, thread=1):
        self.sequences[thread] = self.sequences.get(thread, 0) + count

    def load(self, method, entries=None, il_version=None, verbose=True, **where):
        """Gives the time of the load."""
        time = self.event(RUNTIME, 143 if verbose else 141, method.payload(verbose), **where)
        if entries is not None:
            self.event(RUNTIME, 190, method.map_payload(entries, il_version), thread=where.get("thread", 1))
        return time

    def unload(self, method, verbose=True, **where):
        return self.event(RUNTIME, 144 if verbose else 142, method.payload(verbose), **where)

    def rundown(self, method, entries=None, il_version=None, **where):
        if entries is not None:
            self.event(RUNDOWN, 150, method.map_payload(entries, il_version), **where)
        return self.event(RUNDOWN, 144, method.payload(), thread=where.get("thread", 1))

    def module(
        self, module_id=0x200, path="/app/shop.dll", how="load", guid=bytes(16), collectible=False, **where
    ):
        """A module event and its assembly's. `how` is load, unload or rundown."""
        provider, ids = {
            "load": (RUNTIME, (152, 154)),
            "unload": (RUNTIME, (153, 155)),
            "rundown": (RUNDOWN, (154, 156)),
        }[how]
        module = struct.pack("<QQII", module_id, module_id + 8, 8, 0) + utf16(path) + utf16("") + b"\0\0"
        module += guid + struct.pack("<I", 1) + utf16(path[:-4] + ".pdb") + bytes(20) + utf16("")
        name = path.replace("\\", "/").rpartition("/")[2][:-4]
        assembly = struct.pack("<QQQI", module_id + 8, 1, 0, 8 * collectible) + utf16(name) + b"\0\0"
        time = self.event(provider, ids[0], module, **where)
        self.event(provider, ids[1], assembly, thread=where.get("thread", 1))
        return time

    def bytes(self, events_per_block=1000, end=True):
        out = bytearray(MAGIC + begin_object(b"Trace", 4))
        out += (
            struct.pack(
                "<8HQQ4I",
                2024,
                2,
                4,
                29,
                12,
                30,
                15,
                250,
                START_TICKS,
                10**9,
                self.pointer_size,
                self.pid,
                2,
                10**6,
            )
            + b"\6"
        )
        kinds = {
            kind: number
            for number, kind in enumerate(dict.fromkeys((e.provider, e.id) for e in self.events), 1)
        }
        stacks = {stack: number for number, stack in enumerate(dict.fromkeys(e.stack for e in self.events), 1)}
        definitions = [
            Event(
                "", 0, struct.pack("<I", number) + utf16(provider) + struct.pack("<I", event_id) + bytes(22), 0
            )
            for (provider, event_id), number in kinds.items()
        ]
        self.add_block(out, b"MetadataBlock", self.block_body(definitions, {}, {}))
        frames = (
            struct.pack(f"<I{len(s)}{'IQ'[self.pointer_size // 8]}", len(s) * self.pointer_size, *s)
            for s in stacks
        )
        self.add_block(out, b"StackBlock", struct.pack("<II", 1, len(stacks)) + b"".join(frames))
        for first in range(0, len(self.events), events_per_block):
            self.add_block(
                out,
                b"EventBlock",
                self.block_body(self.events[first : first + events_per_block], kinds, stacks),
            )
        if end:
            latest = max((event.time for event in self.events), default=0)
            threads = b"".join(struct.pack("<QI", *item) for item in self.sequences.items())
            self.add_block(
                out, b"SPBlock", struct.pack("<QI", START_TICKS + latest, len(self.sequences)) + threads
            )
            out += b"\1"
        return bytes(out)

    @staticmethod
    def add_block(out, name, body):
        out += begin_object(name, 2) + struct.pack("<I", len(body))
        out += bytes(-len(out) % 4) + body + b"\6"

    def block_body(self, events, kinds, stacks):
        ticks = [START_TICKS + event.time for event in events] or [0]
        parts, previous_sequence, previous_ticks = (
            [struct.pack("<HHQQ", 20, self.compressed, min(ticks), max(ticks))],
            0,
            0,
        )
        for event, tick in zip(events, ticks):
            kind, stack, size = (
                kinds.get((event.provider, event.id), 0),
                stacks.get(event.stack, 0),
                len(event.payload),
            )
            if self.compressed:
                step = (event.sequence - previous_sequence - bool(kind)) % 2**32
                fields = (
                    kind,
                    step,
                    event.thread,
                    0,
                    event.thread,
                    stack,
                    (tick - previous_ticks) % 2**64,
                    size,
                )
                parts += [bytes([0x8F | 0x40 * event.sorted]), *map(varint, fields), event.payload]
                previous_sequence, previous_ticks = event.sequence, tick
            else:
                parts += [
                    struct.pack(
                        "<IIIQQIIQ32xI",
                        76 + size + -size % 4,
                        kind | event.sorted << 31,
                        event.sequence,
                        event.thread,
                        event.thread,
                        0,
                        stack,
                        tick,
                        size,
                    ),
                    event.payload,
                    bytes(-size % 4),
                ]
        return b"".join(parts)


def read_blocks(data):
    """Gives (name, offset of the object, offset of the body, size) for each whole block."""
    position = len(MAGIC + begin_object(b"Trace", 4)) + 49
    while position < len(data) and data[position] == 5:
        (length,) = struct.unpack_from("<I", data, position + 11)
        (size,) = struct.unpack_from("<I", data, position + 16 + length)
        body = (position + 20 + length + 3) // 4 * 4
        yield data[position + 15 : position + 15 + length].decode(), position, body, size
        position = body + size + 1


def read_headers(data, body, size):
    """Gives (metadata id, event) for each event of a compressed block, with times in ticks."""
    position = body + struct.unpack_from("<H", data, body)[0]

    def number():
        nonlocal position
        value = shift = 0
        while True:
            byte = data[position]
            position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    kind = sequence = thread = ticks = length = stack = 0
    while position < body + size:
        flags = data[position]
        position += 1
        kind = number() if flags & 1 else kind
        if flags & 2:
            sequence, thread, _ = sequence + number(), number(), number()
        sequence = (sequence + bool(kind)) % 2**32
        if flags & 4:
            number()
        stack = number() if flags & 8 else stack
        ticks = (ticks + number()) % 2**64
        position += 16 * (bool(flags & 16) + bool(flags & 32))
        length = number() if flags & 128 else length
        position += length
        payload = data[position - length : position]
        yield kind, Event("", 0, payload, thread, ticks, sequence, bool(flags & 64), (), position, stack)


def read(data):
    """A real trace with a nanosecond clock as a Trace, without its stacks, to be changed and written again."""
    start_ticks, _, pointer_size, pid = struct.unpack_from(
        "<QQII", data, len(MAGIC + begin_object(b"Trace", 4)) + 16
    )
    trace, kinds = Trace(pid, pointer_size), {}
    for name, _, body, size in read_blocks(data):
        for kind, event in read_headers(data, body, size) if name in ("MetadataBlock", "EventBlock") else ():
            if name == "MetadataBlock":
                provider = (
                    event.payload[4 : len(event.payload) // 2 * 2]
                    .decode("utf-16-le", "replace")
                    .partition("\0")[0]
                )
                (event_id,) = struct.unpack_from("<I", event.payload, 4 + len(utf16(provider)))
                kinds[struct.unpack_from("<I", event.payload)[0]] = provider, event_id
            else:
                event.provider, event.id = kinds[kind]
                event.time -= start_ticks
                trace.events.append(event)
                trace.sequences[event.thread] = event.sequence
    return trace
