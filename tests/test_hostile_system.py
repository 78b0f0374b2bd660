"""What a machine can do to any command: a full disk, a closed pipe, Ctrl-C, and files that change.

`collect` has its own tests of these.
"""

import fcntl
import os
import random
import resource
import signal
import struct
import subprocess
import termios
import threading
import time

import pytest

from support import containers, hostile, nettrace, quadratic
from support.project import DATA, ILMAP, ROOT, run

# It has one executable mapping, with a sample at its start.
PERF_DATA, MAPPED = ROOT / "tests/fuzz/seeds/small.perf-data", 0x7F0000001000
# Each reads standard input.
COMMANDS = {
    "dump": ["dump", "-"],
    "info": ["info", "-"],
    "lookup": ["lookup", "-", hex(MAPPED)],
    "show": ["show", "-", "Total"],
    "export": ["export", "-"],
    "perf": ["perf", "-", "-i", PERF_DATA, "--elf", "symbols"],
    "profile": ["profile", "-"],
    "symbolicate": ["symbolicate", "--symbols", DATA / "precompiled"],
}
WRITE_FILES = ["dump", "export", "perf", "profile", "symbolicate"]


def small_trace(path="/app/shop.dll"):
    trace = nettrace.Trace()
    trace.module(path=path, guid=bytes(range(16)))
    trace.load(nettrace.Method(MAPPED), containers.ENTRIES)
    quadratic.sample(trace, MAPPED + 5)
    return trace.bytes()


def input_of(name):
    return (DATA / "precompiled/ledger.log").read_bytes() if name == "symbolicate" else small_trace()


def arguments_of(name, output="-"):
    return [*COMMANDS[name], "--quiet", *(["-o", output] if name in WRITE_FILES else [])]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, which is also the one for temporary files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_is_one_line(name):
    with open("/dev/full", "w") as full:
        done = run(*arguments_of(name), input=input_of(name), stdout=full, status=1)
    assert b"No space left" in done.stderr and done.stderr.count(b"\n") == 1 and not os.listdir()


@pytest.mark.parametrize("name", WRITE_FILES)
def test_a_disk_that_fills_keeps_the_old_file(name, folder):
    def allow_few_bytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    (folder / "out").write_text("old")
    done = run(*arguments_of(name, "out"), input=input_of(name), status=1, preexec_fn=allow_few_bytes)
    assert b"cannot write" in done.stderr and done.stderr.count(b"\n") == 1
    assert os.listdir() == ["out"] and (folder / "out").read_text() == "old"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_closed_pipe_ends_the_command_in_silence(name):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = run(*arguments_of(name), input=input_of(name), stdout=pipe, status=-signal.SIGPIPE)
    assert not done.stderr and not os.listdir()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def bytes_in(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


def start(*arguments):
    # A shell makes its background jobs ignore the signal.
    return subprocess.Popen(
        [ILMAP, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        pipesize=4096,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_ctrl_c_while_reading_leaves_no_file(name):
    with start(*arguments_of(name, "out")) as process:
        process.stdin.write(input_of(name)[:-1])
        wait_for(lambda: not bytes_in(process.stdin))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert not os.listdir()


@pytest.mark.parametrize("command", [["dump"], ["show", "*"], ["export"]], ids=lambda command: command[0])
def test_ctrl_c_ends_a_command_whose_reader_has_stalled(command):
    with start(command[0], DATA / "truth/orchard-net10.nettrace.zst", *command[1:], "--quiet") as process:
        wait_for(lambda: bytes_in(process.stdout))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


@pytest.mark.parametrize("name", hostile.FORMATS)
def test_a_file_that_shrinks_and_grows_while_it_is_read(name, folder):
    whole, chance, done = hostile.FORMATS[name](), random.Random(1), threading.Event()

    def keep_changing(file):
        while not done.is_set():
            size = chance.randrange(len(whole))
            os.ftruncate(file, size)
            os.pwrite(file, memoryview(whole)[size:], size)

    def starts(dump):
        return {version["start"] for version in dump["code_versions"]} if dump else set()

    (folder / "trace").write_bytes(whole)
    known = starts(hostile.outcome("trace"))
    with open("trace", "r+b") as file:
        writer = threading.Thread(target=keep_changing, args=[file.fileno()])
        writer.start()
        try:
            dumps = [hostile.outcome("trace") for _ in range(4)]
        finally:
            done.set()
            writer.join()
    assert known and all(starts(dump) <= known for dump in dumps)


@pytest.mark.parametrize("kind", ["fifo", "device", "folder"])
def test_a_recorded_path_that_is_no_regular_file(kind, folder):
    (folder / "app").mkdir()
    make = {"fifo": os.mkfifo, "device": lambda path: os.symlink("/dev/zero", path), "folder": os.mkdir}[kind]
    for name in "shop.dll", "shop.pdb":
        make(folder / "app" / name)
    trace = small_trace(str(folder / "app/shop.dll"))
    for name in COMMANDS:
        assert hostile.capped(*arguments_of(name), "--symbols", "app", input=trace, timeout=60).stdout
