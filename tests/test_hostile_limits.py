"""Each stated limit from both sides. Those of a nettrace block and of nesting are in test_input.py."""

import lzma
import struct
import subprocess
import zlib

import pytest

from support import containers, ctf, etl, eventpipe, nettrace, quadratic
from support.hostile import capped
from support.project import ROOT, need

MIB = 1 << 20
SMALL = containers.loads(1).bytes()


def holds(limit, words, attempt):
    """`attempt` takes a size, and gives the arguments of a command."""
    capped(*attempt(limit))
    assert words in capped(*attempt(limit + 1), status=1).stderr


@pytest.fixture
def save(tmp_path):
    def write(*parts, name="input"):
        """A part is bytes, or a number of zeros, which take no room."""
        with open(tmp_path / name, "wb") as file:
            for part in parts:
                file.truncate(file.seek(part, 1)) if isinstance(part, int) else file.write(part)
        return tmp_path / name

    return write


def zstd(data, *options):
    return subprocess.run(
        [need("zstd"), "-cq", *options], input=data, stdout=subprocess.PIPE, check=True
    ).stdout


def test_a_netperf_block(save):
    def attempt(size):
        head = eventpipe.Netperf().data + eventpipe.object_start("EventBlock", 1) + struct.pack("<I", size)
        return "dump", save(head, -len(head) % 4 + size, b"\6\1")

    holds(64 * MIB, "64 MiB", attempt)


def test_an_etl_buffer(save):
    holds(64 * MIB, "64 MiB", lambda size: ("dump", save(etl.header(0, size, etl.COMPRESSED_LOG))))


def test_the_logs_of_an_etl_recording(save, tmp_path):
    def attempt(count):
        for number in range(count):
            save(etl.header(0, mode=etl.COMPRESSED_LOG), name=f"{number}.etl")
        return "dump", tmp_path

    holds(256, "256 ETW logs", attempt)


def test_the_expansion_of_etl_buffers(save):
    bomb = bytearray(etl.buffer([bytes(64)], compressed=True))
    struct.pack_into("<I", bomb, 0x30, 16 * MIB)
    header = etl.header(64, 16 * MIB, etl.COMPRESSED_LOG)
    holds(63, "1000-fold", lambda count: ("dump", save(header, bomb * count)))


def test_the_expansion_of_an_archive(save):
    head, block = zstd(eventpipe.Nettrace6().data), zstd(
        struct.pack("<I", 99 << 24 | 8 * MIB - 4) + bytes(8 * MIB - 4)
    )
    holds(127, "1000-fold", lambda count: ("dump", save(head, block * count)))
    # A frame that decoders skip makes the ratio smaller, and nothing else.
    capped("dump", save(head, struct.pack("<II", 0x184D2A50, 2 * MIB), 2 * MIB, block * 130))


def test_the_window_of_zstd(save):
    def attempt(exponent):
        frame = bytes.fromhex("28b52ffd00") + bytes([exponent - 10 << 3])
        return "dump", save(frame, (len(SMALL) << 3 | 1).to_bytes(3, "little"), SMALL)

    holds(27, "too large a window", attempt)


def test_the_window_of_xz(save):
    def attempt(code):
        """Code 32 is 256 MiB and code 33 is 384 MiB."""
        stream = bytearray(lzma.compress(SMALL, preset=0))
        stream[16] = code
        stream[20:24] = struct.pack("<I", zlib.crc32(stream[12:20]))
        return "dump", save(stream)

    holds(32, "too large a window", attempt)


def test_a_ctf_packet(save, tmp_path):
    trace = ctf.Trace().packet([(1, "DotNETRuntime:GCStart_V2", [("I", 1)])])
    trace.write(tmp_path)

    def attempt(size):
        packet = trace.streams[0][0]
        struct.pack_into("<QQ", packet, 48, 8 * size, 8 * size)
        save(packet, size - len(packet), name="channel0_0")
        return "dump", tmp_path

    holds(64 * MIB, "64 MiB", attempt)


def dump_with(save, value):
    text = capped("dump", "-", input=SMALL).stdout
    return "info", save(text.replace(b'"name":"M0"', value))


def test_a_string_in_a_dump(save):
    holds(64 * MIB, "64 MiB", lambda size: dump_with(save, b'"name":"%s"' % (b"x" * size)))


def test_nesting_in_a_dump(save):
    holds(64, "nested", lambda depth: dump_with(save, b'"name":"M0","more":' + b"[" * depth + b"]" * depth))


def test_what_precedes_the_records_of_perf_data(save, tmp_path):
    data = bytearray((ROOT / "tests/fuzz/seeds/small.perf-data").read_bytes())
    (offset,) = struct.unpack_from("<Q", data, 40)
    trace = nettrace.Trace()
    trace.load(nettrace.Method(0x7F0000001000))

    def attempt(size):
        struct.pack_into("<Q", data, 40, size)
        recording = save(data[:offset], size - offset, data[offset:], name="perf.data")
        return "perf", save(trace.bytes()), "-i", recording, "-o", "/dev/null", "--elf", tmp_path / "elf"

    holds(64 * MIB, "64 MiB", attempt)


def test_the_notes_of_a_core(save):
    def attempt(count):
        """Every segment is the same note of 1 MiB."""
        header = struct.pack("<16sHHI8xQ12x3H6x", b"\x7fELF\2\1\1", 4, 62, 1, 64, 64, 56, count)
        segments = struct.pack("<I4xQ16xQ16x", 4, 64 + 56 * count, MIB) * count
        core = save(header, segments, struct.pack("<III", 0, MIB - 12, 0), MIB - 12, name="core")
        return "export", save(SMALL), "--core", core, "-o", "/dev/null"

    # A core of nothing but notes is refused later, for want of the trace's code.
    assert "1 GiB" not in capped(*attempt(1024), status=1).stderr
    assert "1 GiB" in capped(*attempt(1025), status=1).stderr


def test_the_size_of_an_il_map(save):
    def message(size):
        return capped("info", save(SMALL), "--il-map", save(size, name="map"), status=1).stderr

    assert "256 MiB" not in message(256 * MIB) and "256 MiB" in message(256 * MIB + 1)


def test_the_depth_of_a_stack(save):
    for depth, root in (1024, "Shop.Cart.M0"), (1025, "[truncated stack]"):
        trace = containers.loads(1)
        quadratic.sample(trace, *[quadratic.START + 5] * depth)
        (frames,) = (stack.split(";") for stack in containers.folded(save(trace.bytes())))
        assert frames[0].startswith(root) and sum("M0" in frame for frame in frames) == 1024
