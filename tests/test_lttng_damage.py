"""Cut and damaged LTTng traces: what is whole is kept, no table is wrong, and nothing is left behind."""

import io
import os
import random
import shutil
import signal
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import ctf
from support.containers import codes
from support.lttng import wait_for
from support.project import DATA, ILMAP, dump, run

ARCHIVE = DATA / "lttng/tracefiles.tar.zst"
STREAM = "channel0_0_1"
UUID_AT, CHANNEL_AT, FIRST_EVENT = 4, 20, 84


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture(scope="module")
def whole():
    return dump(ARCHIVE)


@pytest.fixture
def trace(tmp_path):
    return next(ctf.unpack(ARCHIVE, tmp_path).rglob("metadata")).parent


def assert_no_wrong_table(result, whole):
    truth = ctf.tables(whole)
    assert ctf.tables(result) == {code: truth[code] for code in ctf.tables(result)}


@pytest.mark.parametrize("into_packet", [2, 40, FIRST_EVENT, 8000])
def test_cut_stream_keeps_its_whole_packets(trace, whole, into_packet):
    data = (trace / STREAM).read_bytes()
    offset = list(ctf.packets_of(data))[-1][0]
    (trace / STREAM).write_bytes(data[:offset])
    whole_packets = dump(trace)
    (trace / STREAM).write_bytes(data[: offset + into_packet])
    result = dump(trace)
    assert not result["trace"]["complete"] and "cut" in codes(result)
    assert (result["trace"]["events"] > whole_packets["trace"]["events"]) == (into_packet > FIRST_EVENT)
    assert ctf.tables(whole_packets).keys() <= ctf.tables(result).keys()
    assert_no_wrong_table(result, whole)
    assert (trace / STREAM).read_bytes() == data[: offset + into_packet]
    run("dump", trace, "--strict", status=1)


@pytest.mark.parametrize("size", [0, 20, 2000, 4096, 5000])
def test_cut_metadata_is_an_error(trace, size):
    os.truncate(trace / "metadata", size)
    message = run("dump", trace, status=1, timeout=10).stderr
    assert "metadata" in message and "cut short" in message


def test_metadata_that_does_not_parse_is_an_error(trace):
    (trace / "metadata").write_bytes((trace / "metadata").read_bytes().replace(b"variant <", b"variant >"))
    assert "metadata" in run("dump", trace, status=1, timeout=10).stderr


@pytest.mark.parametrize(
    "length, widened",
    [(7, True), (16000, True), (20_000_000, True), (4_000_000_000, True), (7, False), (4_000_000_000, False)],
)
def test_bad_length_costs_one_packet(trace, whole, length, widened):
    if not widened:
        # Spelled in another way, the fields are not recognised.
        (trace / "metadata").write_bytes(
            (trace / "metadata").read_bytes().replace(b"} _length;", b"}_length; ")
        )
    data = bytearray((trace / STREAM).read_bytes())
    offset, _, size = list(ctf.packets_of(data))[1]
    (trace / STREAM).write_bytes(data[:offset] + data[offset + size :])
    without_packet = dump(trace)
    lengths = next(
        at
        for at in range(offset + size // 2, offset + size)
        if data[at : at + 4] == data[at + 4 : at + 8] and 20 < struct.unpack_from("<I", data, at)[0] < 999
    )
    struct.pack_into("<I", data, lengths + 4, length)
    (trace / STREAM).write_bytes(data)
    result = dump(trace)
    assert not result["trace"]["complete"] and "damaged" in codes(result)
    assert without_packet["trace"]["events"] < result["trace"]["events"] < whole["trace"]["events"]
    assert_no_wrong_table(result, whole)


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("first, end", [(0, 64), (UUID_AT, CHANNEL_AT), (CHANNEL_AT, CHANNEL_AT + 1)])
def test_bad_packet_header_costs_one_packet(trace, number, first, end):
    data = (trace / STREAM).read_bytes()
    offset, _, size = list(ctf.packets_of(data))[number]
    (trace / STREAM).write_bytes(data[:offset] + data[offset + size :])
    without_packet = dump(trace)
    (trace / STREAM).write_bytes(data[: offset + first] + b"\xff" * (end - first) + data[offset + end :])
    result = dump(trace)
    assert result["code_versions"] == without_packet["code_versions"]
    assert "damaged" in codes(result)


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_the_event_in_which_damage_begins_is_dropped(trace, whole, filler):
    data = (trace / STREAM).read_bytes()
    offset = list(ctf.packets_of(data))[1][0]
    for start in range(offset + 4000, offset + 4600, 50):
        (trace / STREAM).write_bytes(data[:start] + filler * 600 + data[start + 600 :])
        result = dump(trace)
        assert "damaged" in codes(result)
        assert_no_wrong_table(result, whole)


def test_cut_stream_of_an_old_tracer(trace):
    os.truncate(trace / STREAM, (trace / STREAM).stat().st_size - 8000)
    expected = dump(trace)
    metadata = (trace / "metadata").read_bytes()
    assert b"tracer_minor = 12;" in metadata
    (trace / "metadata").write_bytes(metadata.replace(b"tracer_minor = 12;", b"tracer_minor =  9;"))
    assert dump(trace) == expected


def test_an_archive_that_is_cut_before_its_metadata_says_so(trace):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(trace / STREAM, STREAM)
    message = run("dump", "-", input=packed.getvalue()[:20000], status=1).stderr
    assert b"tar archive is cut short" in message and b"metadata" in message


def test_random_damage_never_fails_the_trace(trace):
    generator, data = random.Random(1), (trace / STREAM).read_bytes()
    for _ in range(12):
        damaged = bytearray(data)
        for offset, content, _ in ctf.packets_of(data):
            damaged[offset + generator.randrange(4, generator.choice([FIRST_EVENT, content]))] ^= 0xFF
        (trace / STREAM).write_bytes(damaged)
        assert len(ctf.tables(dump(trace))) > 300


def test_names_and_links_in_an_archive_reach_no_disk(trace, whole, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    folders = ["link", outside, f"../../{outside.name}"]
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
        for index, file in enumerate(sorted(path for path in trace.iterdir() if path.is_file())):
            member = tarfile.TarInfo(f"{folders[index % 3]}/{index}")
            member.size = file.stat().st_size
            archive.addfile(member, io.BytesIO(file.read_bytes()))
    assert dump(data.getvalue())["code_versions"] == whole["code_versions"]
    assert not list(outside.iterdir())


def children(pid):
    return [
        int(child)
        for file in Path(f"/proc/{pid}/task").glob("*/children")
        for child in file.read_text().split()
    ]


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.fixture(scope="module")
def slow_trace(tmp_path_factory):
    """Its worker is busy for many seconds with an array of empty structures."""
    folder = ctf.Trace().packet([(1, "app:spin", [("I", 1)])]).write(tmp_path_factory.mktemp("slow"))
    text = (folder / "metadata").read_text()
    (folder / "metadata").write_text(text.replace("uint32_t id;", "uint32_t id; struct {} spin[60000][60000];"))
    return shutil.make_archive(folder, "tar", folder)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_the_command(slow_trace, scratch, number):
    with subprocess.Popen(
        [ILMAP, "dump", slow_trace], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as command:
        (watcher,) = wait_for(lambda: children(command.pid))
        (reader,) = wait_for(lambda: children(watcher))
        assert list(scratch.iterdir())
        command.send_signal(number)
        assert command.stdout.read() == b"" and command.wait() != 0
    wait_for(lambda: is_gone(watcher) and is_gone(reader), seconds=2)


def test_a_worker_that_spins_is_stopped(slow_trace):
    assert "ran out of time" in run("dump", slow_trace, status=1, timeout=60).stderr
