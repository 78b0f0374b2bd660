"""`ilmap collect` against a stand-in for the runtime, for streams that a real one does not give on demand."""

import random
import socket
import struct
import tempfile
from collections import Counter

import pytest

from support.nettrace import RUNDOWN, SAMPLER, Method, Trace, read, read_blocks, utf16
from support.profiles import folded, sample
from support.project import dump
from support.recording import PATIENCE, Processes, finish, read_until, wait_until
from test_eventpipe_formats import list_events  # noqa: F401

EARLY = Method(0x1000, method_id=1, name="Early")
STOP, COLLECT_2, COLLECT_3, RESUME = 0x0102, 0x0302, 0x0402, 0x0104


class StandIn:
    """Calls a diagnostic port as a running runtime would."""

    def __init__(self, processes, folder, *options):
        self.processes, self.port, self.folder = processes, f"{processes.environment['TMPDIR']}/port", folder
        self.collector = processes.collect(
            "--diagnostic-port", self.port, "-o", folder / "t.nettrace", *options
        )
        read_until(self.collector.stderr, "waiting")

    def await_command(self, *expected):
        connection = self.processes.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(PATIENCE)
        connection.connect(self.port)
        connection.sendall(b"ADVR_V1\0" + b"cookie".ljust(16) + struct.pack("<QH", 4711, 0))
        message = connection.recv(4096)
        assert struct.unpack_from("<14sHH", message) in [
            (b"DOTNET_IPC_V1\0", len(message), one) for one in expected
        ]
        return connection

    def answer(self, *expected, refusal=None, then=b""):
        connection = self.await_command(*expected)
        command, payload = (0xFFFF, struct.pack("<I", refusal)) if refusal else (0x00FF, struct.pack("<Q", 7))
        connection.sendall(
            struct.pack("<14sHHH", b"DOTNET_IPC_V1", 20 + len(payload), command, 0) + payload + then
        )
        return connection

    def start(self, stream):
        """Sends the stream's header, and gives its connection and the rest."""
        header_size = next(read_blocks(stream))[1]
        live = self.answer(COLLECT_2, COLLECT_3, then=stream[:header_size])
        self.answer(RESUME)
        return live, stream[header_size:]

    def run_down(self, stream):
        session = self.answer(COLLECT_2)
        self.answer(STOP)
        session.sendall(stream)
        session.close()

    def finish(self, live):
        live.close()
        finish(self.collector)
        return sorted(self.folder.glob("t.*"))


@pytest.fixture
def stand_in(tmp_path):
    with tempfile.TemporaryDirectory() as folder, Processes(folder) as processes:
        yield lambda *options: StandIn(processes, tmp_path, *options)


def rundown(lost_at_end=0, padding=0):
    trace = Trace()
    trace.rundown(EARLY, [(0, 0)], time=5000)
    trace.event(RUNDOWN, 146, bytes(padding))
    trace.lose(lost_at_end)
    return trace.bytes()


def samples(count, rng):
    trace = Trace()
    for _ in range(count):
        thread = rng.randrange(1, 4)
        trace.lose(rng.random() < 0.01, thread)
        sample(trace, *[0x1001] * rng.randrange(1, 40), thread=thread, sorted=rng.random() < 0.1)
    return trace


@pytest.mark.parametrize("seed", range(4))
def test_rotation_keeps_every_sample_stack_and_loss_once(stand_in, seed):
    rng = random.Random(seed)
    trace = samples(4000, rng)
    trace.compressed = seed > 0
    runtime = stand_in("--no-rundown", "--max-size", "16K", "--max-files", 0)
    live, rest = runtime.start(trace.bytes(events_per_block=rng.randrange(20, 200)))
    while rest:
        size = rng.randrange(1, 3000)
        live.sendall(rest[:size])
        rest = rest[size:]
    files = runtime.finish(live)
    depths = Counter()
    for file in files:
        depths.update({len(stack): weight for stack, weight in folded(file).items()})
    assert len(files) > 3 and depths == Counter(len(event.stack) for event in trace.events)
    assert sum(dump(file)["trace"]["lost_events"] for file in files) == sum(trace.sequences.values()) - len(
        trace.events
    )


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_rotation_keeps_every_address(stand_in, pointer_size):
    rng, trace = random.Random(0), Trace(pointer_size=pointer_size)
    for _ in range(1000):
        sample(
            trace, *(rng.getrandbits(rng.randrange(8 * pointer_size)) + 1 for _ in range(rng.randrange(1, 9)))
        )
    runtime = stand_in("--no-rundown", "--max-size", "16K", "--max-files", 0)
    live, rest = runtime.start(trace.bytes(events_per_block=50))
    live.sendall(rest)
    files = runtime.finish(live)
    assert len(files) > 1 and sum((Counter(folded(file)) for file in files), Counter()) == Counter(
        tuple(f"[unknown] ({address:#x})" for address in reversed(event.stack)) for event in trace.events
    )


def test_stream_that_ends_inside_a_block_keeps_its_whole_events(stand_in):
    stream = samples(100, random.Random(0)).bytes()
    end = read(stream).events[59].end + 3
    runtime = stand_in("--no-rundown")
    live, rest = runtime.start(stream)
    live.sendall(rest[: end - len(stream)])
    (file,) = runtime.finish(live)
    assert len(read(file.read_bytes()).events) == 60 and not dump(file)["trace"]["complete"]


@pytest.mark.parametrize("lost", [0, 5])
def test_spliced_rundown_has_its_own_ids_and_keeps_its_losses(stand_in, lost):
    # Both sessions use metadata id 1 and thread 1.
    trace = Trace()
    for _ in range(10):
        sample(trace, 0x1001, sorted=True)
    runtime = stand_in()
    live, rest = runtime.start(trace.bytes())
    runtime.run_down(rundown(lost))
    read_until(runtime.collector.stderr, "recording process")
    live.sendall(rest)
    (file,) = runtime.finish(live)
    assert folded(file) == {("Shop.Cart.Early (IL_0000)",): 10}
    assert dump(file)["trace"]["lost_events"] == lost


def test_traceevent_reads_events_that_came_during_a_rundown(stand_in, list_events):  # noqa: F811
    trace = Trace()
    for thread in [1, 1, 1, 2, 2, 3] * 5:
        # A runtime changes the thread only at a sorted event.
        sample(trace, 0x1001, thread=thread, sorted=not trace.events or trace.events[-1].thread != thread)
    runtime = stand_in()
    live, rest = runtime.start(trace.bytes())
    session = runtime.answer(COLLECT_2)
    live.sendall(rest)
    wait_until(lambda: utf16(SAMPLER) in (runtime.folder / "t.nettrace").read_bytes())
    session.sendall(rundown())
    (file,) = runtime.finish(live)
    theirs = list_events(file.read_bytes())
    assert (len(theirs["events"]), theirs["lost"]) == (len(trace.events) + 3, 0)
    samples_read = [(time, thread) for time, _, thread, event_id, _ in theirs["events"] if event_id == 0]
    assert samples_read == [(event.time, event.thread) for event in trace.events]
    assert folded(file) == {("Shop.Cart.Early (IL_0000)",): len(trace.events)}


def test_rotation_never_parts_a_sample_from_another_threads_load(stand_in):
    trace = Trace()
    for batch in range(8):
        method = Method(0x2000 + 0x100 * batch, method_id=2 + batch, name=f"M{batch}")
        sample(trace, 0x1001, sorted=True)
        trace.load(method, [(0, 0)], thread=2)
        for _ in range(497):
            sample(trace, method.start + 1)
        trace.events[-500:] = sorted(trace.events[-500:], key=lambda event: event.thread)
    size, large_rundown = 32 * 1024, rundown(padding=8 * 1024)
    runtime = stand_in("--max-size", size)
    live, rest = runtime.start(trace.bytes(events_per_block=50))
    runtime.run_down(large_rundown)
    read_until(runtime.collector.stderr, "recording process")
    live.sendall(rest[:-1])
    runtime.run_down(rundown())
    read_until(runtime.collector.stderr, "finished")
    files = runtime.finish(live)
    stacks = sum((Counter(folded(file)) for file in files), Counter())
    assert len(files) == 2 and files[0].stat().st_size + len(large_rundown) <= size  # Room to close it.
    assert stacks == {
        ("Shop.Cart.Early (IL_0000)",): 8,
        **{(f"Shop.Cart.M{i} (IL_0000)",): 497 for i in range(8)},
    }


def test_rotation_whose_rundown_is_cut_goes_on_in_the_old_file(stand_in):
    runtime = stand_in("--max-size", "16K")
    live, rest = runtime.start(samples(1500, random.Random(0)).bytes(events_per_block=100, end=False))
    runtime.run_down(rundown())
    read_until(runtime.collector.stderr, "recording process")
    live.sendall(rest)
    runtime.run_down(rundown()[:-50])
    (file,) = runtime.finish(live)
    stacks = folded(file, "--by", "method")
    assert sum(stacks.values()) == 1500 and {name for stack in stacks for name in stack} == {"Shop.Cart.Early"}


@pytest.mark.parametrize("hresult, message", [(0x80131385, "too old"), (0x80004005, "0x80004005")])
def test_runtime_that_refuses_is_resumed_all_the_same(stand_in, hresult, message):
    runtime = stand_in("--cpu")
    runtime.answer(COLLECT_2, refusal=hresult)
    runtime.answer(RESUME)
    assert message in finish(runtime.collector, 1)
    assert not list(runtime.folder.iterdir())


def test_answer_that_is_no_runtimes(stand_in):
    runtime = stand_in("--cpu")
    runtime.await_command(COLLECT_2).sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    assert "not that of a .NET runtime" in finish(runtime.collector, 1)
