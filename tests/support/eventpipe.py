"""Writes the oldest and the newest EventPipe formats: netperf 1 to 3, and nettrace 6. A tick is 1 ns."""

import struct

from .etl import GUIDS, pointers
from .nettrace import RUNTIME, utf16, varint

START_TICKS = 10**9
CLOCK = struct.pack("<8HQQ", 2026, 5, 1, 4, 12, 0, 0, 0, START_TICKS, 10**9)
FLUSH_THREADS, FLUSH_METADATA = 1, 2
UNIVERSAL = ["ExistingProcess", "ProcessCreate", "ProcessExit", "ProcessMapping", "ProcessSymbol"]


def string(text):
    return varint(len(text.encode())) + text.encode()


def sized(data):
    return struct.pack("<H", len(data)) + data


def object_start(name, version):
    return struct.pack("<BBBIII", 4, 4, 1, version, 0, len(name)) + name.encode() + b"\x06"


class Netperf:
    def __init__(self, version=3, pid=100, pointer_size=8):
        self.version, self.pointer_size, self.ids, self.rows = version, pointer_size, {}, b""
        self.data = b"\x14\0\0\0!FastSerialization.1"
        if version >= 3:
            self.data += (
                object_start("Trace", version) + CLOCK + struct.pack("<4IB", pointer_size, pid, 2, 10**6, 6)
            )
        else:
            self.data += object_start("Microsoft.DotNet.Runtime.EventPipeFile", version) + bytes(4) + CLOCK

    def row(self, time, metadata_id, payload, thread=1, stack=()):
        frames = pointers(stack, self.pointer_size)
        body = (
            struct.pack("<IIQ32xI", metadata_id, thread, START_TICKS + time, len(payload))
            + payload
            + struct.pack("<I", len(frames))
            + frames
        )
        body += bytes(-len(body) % 4 if self.version >= 3 else 0)
        self.rows += struct.pack("<I", len(body)) + body

    def event(self, time, event_id, payload, provider=RUNTIME, **row):
        if (provider, event_id) not in self.ids:
            if self.version >= 3:
                number = len(self.ids) + 1
                metadata = (
                    struct.pack("<I", number) + utf16(provider) + struct.pack("<I2xQIII", event_id, 0, 1, 4, 0)
                )
            else:
                number = len(self.data) + len(self.rows)
                guid = GUIDS.get(provider, bytes(16))
                metadata = (guid if self.version == 1 else utf16(provider)) + struct.pack(
                    "<III", event_id, 1, 0
                )
            self.ids[provider, event_id] = number
            self.row(time, 0, metadata)
        self.row(time, self.ids[provider, event_id], payload, **row)

    def flush(self):
        """Ends a block, where there are any, and gives the offset of what follows."""
        if self.version >= 3 and self.rows:
            self.data += object_start("EventBlock", 1) + struct.pack("<I", len(self.rows))
            self.rows = bytes(-len(self.data) % 4) + self.rows + b"\x06"
        self.data, self.rows = self.data + self.rows, b""
        return len(self.data)

    def finish(self):
        end = self.flush()
        return self.data + (b"\x01" if self.version >= 3 else struct.pack("<B4I", 6, 1, end, end + 1, end + 9))


class Nettrace6:
    """Rows of the other tables are written as events need them. With `machine`, the file is laid out as
    collect-linux does: thread 0 captures everything, and each event block follows a point that flushes threads.
    """

    def __init__(self, machine=False, compressed=True, major=6, minor=0, pointer_size=8, **keys):
        self.machine, self.compressed, self.pointer_size = machine, compressed, pointer_size
        self.data = b"Nettrace" + struct.pack("<III", 0, major, minor)
        self.block(
            1,
            CLOCK
            + struct.pack("<II", pointer_size, len(keys))
            + b"".join(string(key) + string(str(value)) for key, value in keys.items()),
        )
        self.types, self.threads, self.sequences, self.stacks, self.labels = {}, {}, {}, {}, {}
        self.rows, self.time, self.indexes_used = [], 0, 0

    def block(self, kind, body):
        self.data += struct.pack("<I", kind << 24 | len(body)) + body

    def thread_index(self, pid, thread):
        if (pid, thread) not in self.threads:
            self.threads[pid, thread], self.indexes_used = self.indexes_used, self.indexes_used + 1
            info = (
                b"\x01"
                + string("worker")
                + b"\x03"
                + varint(thread)
                + b"\x04"
                + string("key")
                + string("value")
            )
            self.block(
                6,
                sized(
                    varint(self.threads[pid, thread]) + info + (b"" if pid is None else b"\x02" + varint(pid))
                ),
            )
        return self.threads[pid, thread]

    def define(self, number, provider, event_id, name=""):
        row = (
            varint(number) + string(provider) + varint(event_id) + string(name) + bytes(2) + sized(b"\x09\x01")
        )
        self.block(3, sized(b"") + sized(row))

    def type_id(self, provider, event_id, name):
        if (provider, event_id) not in self.types:
            self.types[provider, event_id] = len(self.types) + 1
            self.define(len(self.types), provider, event_id, name)
        return self.types[provider, event_id]

    def numbered(self, table, kind, row):
        if row and row not in table:
            table[row] = len(table) + 1
            self.block(kind, struct.pack("<II", len(table), 1) + row)
        return table.get(row, 0)

    def lose(self, count, pid=100, thread=1):
        writer = (0, 0) if self.machine else (pid, thread)
        self.sequences[writer] = self.sequences.get(writer, 0) + count
        return writer

    def event(self, time, event_id, payload, pid=100, thread=1, provider=RUNTIME, name="", stack=(), label=b""):
        """`label` is one encoded label, with the bit that ends a list."""
        if self.machine and not self.rows:
            self.sequences = {}
            self.point(FLUSH_THREADS)
        writer, self.time = self.lose(1, pid, thread), time
        frames = pointers(stack, self.pointer_size)
        self.rows.append(
            (
                self.type_id(provider, event_id, name),
                self.sequences[writer],
                self.thread_index(*writer),
                self.thread_index(pid, thread),
                self.numbered(self.stacks, 5, frames and struct.pack("<I", len(frames)) + frames),
                START_TICKS + time,
                self.numbered(self.labels, 8, label),
                payload,
            )
        )

    def system(self, time, name, pid, *fields):
        payload = b"".join(
            sized(field.encode()) if isinstance(field, str) else varint(field) for field in fields
        )
        self.event(time, UNIVERSAL.index(name), payload, pid, 0, "Universal.System", name)

    def cpu(self, time, stack, pid=100, thread=1):
        self.event(time, 1, varint(1), pid, thread, "Universal.Events", "cpu", stack)

    def flush(self):
        """Ends an event block, and gives the offset of what follows. Events must have come in time order."""
        body, last_sequence, last_ticks = [], 0, 0
        for type_id, sequence, writer, thread, stack, ticks, label, payload in self.rows:
            if self.compressed:
                fields = (
                    type_id,
                    (sequence - last_sequence - 1) % 2**32,
                    writer,
                    0,
                    thread,
                    stack,
                    ticks - last_ticks,
                )
                body += [b"\xdf", *map(varint, (*fields, label, len(payload))), payload]
            else:
                body += [
                    struct.pack(
                        "<IIIQQIIQII",
                        48 + len(payload),
                        type_id,
                        sequence,
                        thread,
                        writer,
                        0,
                        stack,
                        ticks,
                        label,
                        len(payload),
                    ),
                    payload,
                ]
            last_sequence, last_ticks = sequence, ticks
        if self.rows:
            self.block(
                2, struct.pack("<HHQQ", 20, self.compressed, self.rows[0][5], last_ticks) + b"".join(body)
            )
        self.rows = []
        return len(self.data)

    def point(self, flags=0):
        self.flush()
        listed = [
            varint(index) + varint(self.sequences[key])
            for key, index in self.threads.items()
            if key in self.sequences
        ]
        self.block(4, struct.pack("<QII", START_TICKS + self.time, flags, len(listed)) + b"".join(listed))
        self.stacks, self.labels = {}, {}
        if flags & FLUSH_THREADS:
            self.threads, self.indexes_used = {}, 0
        if flags & FLUSH_METADATA:
            self.types = {}

    def remove(self, pid=100, thread=1):
        self.flush()
        self.block(7, varint(self.threads.pop((pid, thread))) + varint(self.sequences.pop((pid, thread))))

    def finish(self):
        self.point()
        return self.data + bytes(4)


def convert(trace, writer, events_per_block=50, **options):
    """Writes the events of a nettrace.Trace to a Netperf or Nettrace6, and gives the offsets between blocks."""
    ends = []
    for count, event in enumerate(sorted(trace.events, key=lambda event: event.time), 1):
        writer.event(
            event.time,
            event.id,
            event.payload,
            provider=event.provider,
            thread=event.thread,
            stack=event.stack,
            **options
        )
        if count % events_per_block == 0:
            ends.append(writer.flush())
    return ends
