"""Takes LTTng traces apart, and writes synthetic ones in the layouts that no recording here has."""

import struct
import subprocess
import uuid
from pathlib import Path

from .project import unzstd

PAGE = 4096
EPOCH_NS = 1_700_000_000 * 10**9
SIZES = {"B": 8, "H": 16, "I": 32, "Q": 64}


class Trace:
    """One folder with `metadata` and streams.

    `aligned` is the natural alignment of Arm, `bits` the size of a pointer, and `old` the headers of LTTng 2.7.
    """

    def __init__(self, aligned=False, bits=64, old=False, contexts=("vpid", "vtid"), domain="ust"):
        self.aligned, self.bits, self.old, self.contexts, self.domain = aligned, bits, old, contexts, domain
        self.uuid = uuid.uuid4()
        self.classes = {}
        self.streams = {}

    def integer(self, size, rest="signed = 0; encoding = none; base = 10;"):
        return f"integer {{ size = {size}; align = {size if self.aligned else 8}; {rest} }}"

    def pad(self, data, size):
        data += bytes(-len(data) % size if self.aligned else 0)

    def put(self, data, code, value):
        self.pad(data, SIZES[code] // 8)
        data += struct.pack("<" + code, value)

    def declare(self, name, fields):
        if isinstance(fields, bytes):
            lines = [
                f"{self.integer(32)} _length;",
                f"{self.integer(32)} ____data___length;",
                f"{self.integer(8)} ___data__[ ____data___length ];",
            ]
        else:
            lines = [
                f"{'string' if code == 's' else self.integer(SIZES[code])} _Field{index};"
                for index, (code, _) in enumerate(fields)
            ]
        return self.classes.setdefault(name, (len(self.classes), lines))[0]

    def put_event(self, data, time, name, fields):
        self.pad(data, 8)
        self.put(data, "I", self.declare(name, fields))
        self.put(data, "Q", time)
        for _ in self.contexts:
            self.put(data, "I", 1)
        if isinstance(fields, bytes):
            self.put(data, "I", len(fields))
            self.put(data, "I", len(fields))
            data += fields
            return
        self.pad(data, max(SIZES.get(code, 8) for code, _ in fields) // 8)
        for code, value in fields:
            if code == "s":
                data += value.encode() + b"\0"
            else:
                self.put(data, code, value)

    def packet(self, events, cpu=0, discarded=0):
        """Each event is (time, name, fields). Fields are packed bytes, or (struct code, value) pairs.

        `discarded` is the stream's running count.
        """
        packets = self.streams.setdefault(cpu, [])
        data = bytearray(struct.pack("<I16sI", 0xC1FC1FC1, self.uuid.bytes, 0))
        data += b"" if self.old else struct.pack("<Q", cpu)
        data += struct.pack("<QQ", events[0][0], events[-1][0])
        sizes_at = len(data)
        data += bytes(16) + (b"" if self.old else struct.pack("<Q", len(packets)))
        data += struct.pack("<QI" if self.bits == 64 else "<II", discarded, cpu)
        for event in events:
            self.put_event(data, *event)
        padding = bytes(-len(data) % PAGE)
        struct.pack_into("<QQ", data, sizes_at, len(data) * 8, (len(data) + len(padding)) * 8)
        packets.append(data + padding)
        return self

    def metadata(self):
        def block(head, *lines):
            return f"{head} {{\n" + "".join(f"\t{line}\n" for line in lines) + "};\n\n"

        def struct_of(lines):
            return "struct {\n" + "".join(f"\t\t{line}\n" for line in lines if line) + "\t};"

        aliases = {"uint8_t": 8, "uint32_t": 32, "uint64_t": 64, "unsigned long": self.bits}
        text = "/* CTF 1.8 */\n\n" + "".join(
            f"typealias {self.integer(size, 'signed = false;')} := {name};\n" for name, size in aliases.items()
        )
        text += block(
            "trace",
            "major = 1;",
            "minor = 8;",
            f'uuid = "{self.uuid}";',
            "byte_order = le;",
            "packet.header := "
            + struct_of(
                [
                    "uint32_t magic;",
                    "uint8_t uuid[16];",
                    "uint32_t stream_id;",
                    "" if self.old else "uint64_t stream_instance_id;",
                ]
            ),
        )
        text += block("env", f'domain = "{self.domain}";')
        text += block("clock", 'name = "monotonic";', "freq = 1000000000;", f"offset = {EPOCH_NS};")
        text += f"typealias {self.integer(64, 'signed = false; map = clock.monotonic.value;')} := time_t;\n"
        contexts = [f"uint32_t _{name};" for name in self.contexts]
        text += block(
            "stream",
            "id = 0;",
            "event.header := " + struct_of(["uint32_t id;", "time_t timestamp;"]),
            "packet.context := "
            + struct_of(
                [
                    "time_t timestamp_begin;",
                    "time_t timestamp_end;",
                    "uint64_t content_size;",
                    "uint64_t packet_size;",
                    "" if self.old else "uint64_t packet_seq_num;",
                    "unsigned long events_discarded;",
                    "uint32_t cpu_id;",
                ]
            ),
            "event.context := " + struct_of(contexts) if contexts else "",
        )
        for name, (number, lines) in self.classes.items():
            text += block(
                "event",
                f'name = "{name}";',
                f"id = {number};",
                "stream_id = 0;",
                "fields := " + struct_of(lines),
            )
        return text

    def write(self, folder):
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "metadata").write_text(self.metadata())
        for cpu, packets in self.streams.items():
            (folder / f"channel0_{cpu}").write_bytes(b"".join(packets))
        return folder


def packets_of(stream):
    """(offset, content size, size) of each packet in the bytes of a stream of LTTng 2.8 or later."""
    offset = 0
    while offset < len(stream):
        content, size = (bits // 8 for bits in struct.unpack_from("<QQ", stream, offset + 48))
        yield offset, content, size
        offset += size


def unpack(archive, folder):
    """Gives the folder, which then holds the recording."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "--no-same-owner", "-C", folder], input=unzstd(archive), check=True)
    return folder


def tables(dump):
    """The tables of a dump, by what identifies their code in any trace of the same run."""
    return {
        (code["start"], code["size"], code["method_id"], code["type"], code["name"]): (
            code["map_status"],
            code["map"],
        )
        for code in dump["code_versions"]
        if code["map"]
    }
