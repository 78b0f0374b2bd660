"""Records Mono and CoreCLR through real LTTng daemons, and reads the result, stored and live."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import ctf, dotnet
from support.containers import codes
from support.lttng import Relay, Tracer, free_ports, wait_for
from support.project import ILMAP, ROOT, dump, lookup, need, run

HUGE_CALLS = 4000


@pytest.fixture(scope="module")
def tracer():
    with Tracer() as started:
        yield started


@pytest.fixture(scope="module")
def relay(tracer):
    return Relay(tracer)


@pytest.fixture(scope="module")
def frames(tracer):
    """The trace, and (return address, monotonic time, method name, IL offset) for each frame."""
    exe = tracer.compile_for_mono("mono_frames")
    with tracer.session() as output:
        lines = tracer.mono(exe).splitlines()
    return output, [(address, int(time), name, int(il)) for address, time, name, il in map(str.split, lines)]


@pytest.fixture(scope="module")
def both_runtimes(tracer):
    """One session of the same program on Mono and on CoreCLR, and the latter's EventPipe twin."""
    exe, twin = tracer.compile_for_mono("emit"), tracer.home / "twin.nettrace"
    with tracer.session(
        channel=["--subbuf-size=256K", "--blocking-timeout=inf"], events="DotNETRuntime*"
    ) as output:
        tracer.mono("--debug", exe, 3000, HUGE_CALLS)
        tracer.coreclr(
            "emit", 1000, 0, EnableEventPipe=1, EventPipeOutputPath=twin, EventPipeConfig=dotnet.TABLES
        )
    result = dump(output)
    mono, coreclr = (
        next(process["pid"] for process in result["processes"] if process["runtime"].startswith(name))
        for name in ("Mono", "CoreCLR")
    )
    return dump(output, "--pid", mono), dump(output, "--pid", coreclr), dump(twin)


def test_mono_return_address_maps_to_its_call(frames):
    trace, expected = frames
    start = int(dump(trace)["trace"]["start_ticks"])
    answers = lookup(trace, [f"{address}@{time - start}" for address, time, *_ in expected], "--return-address")
    assert [(answer["name"], answer["il_offset"], answer["certain"]) for answer in answers] == [
        (name, il, True) for *_, name, il in expected
    ]
    dynamic = {(address, name) for address, _, name, _ in expected if name.startswith("dynamic")}
    assert len({address for address, _ in dynamic}) < len(dynamic), "no address was reused"


def test_mono_unloads_dynamic_methods_and_domains(frames):
    result = dump(frames[0])
    by_name = {code["name"]: code for code in result["code_versions"] if code["kind"] != "helper"}
    dynamic = by_name["dynamic1"]
    assert (dynamic["kind"], dynamic["type"], dynamic["token"]) == ("dynamic", "dynamicClass", "0x00000000")
    assert dynamic["unload_ns"] and by_name["InOtherDomain"]["unload_ns"]
    assert by_name["Branches"]["unload_ns"] is None
    assert result["modules"][by_name["Branches"]["module"]]["path"].endswith("/mono_frames.exe")
    assert all(code["load_ns"] is not None for code in result["code_versions"])
    assert result["trace"]["orphan_maps"] == 0 and not result["diagnostics"]


def test_mono_spells_names_as_coreclr_does(both_runtimes):
    def names(result):
        return {
            (code["type"], code["name"], code["signature"] if "`" not in code["type"] else None)
            for code in result["code_versions"]
            if code["type"].startswith("Emit.")
            and code["kind"] == "jit"
            and code["name"] in ("Länge", "Pair", "Next", "Main", "WriteCalls")
        }

    mono, coreclr, _ = both_runtimes
    assert names(mono) == names(coreclr) and len(names(mono)) == 5


def test_mono_tables_have_no_cap(both_runtimes):
    (huge,) = (
        code for code in both_runtimes[0]["code_versions"] if code["type"] == "Generated.Huge" and code["map"]
    )
    assert huge["map_status"] == "complete" and len(huge["map"]) > 7000
    # Each call is preceded by ldarg.0, and followed by starg.s.
    assert {1 + 8 * call for call in range(HUGE_CALLS)} <= {row["il"] for row in huge["map"]}


def test_coreclr_gives_its_twins_tables_and_typed_events(both_runtimes):
    def facts(result):
        return {
            code["start"]: (code["il_size"], code["tier"], code["signature"])
            for code in result["code_versions"]
            if code["type"].startswith(("Emit.", "Generated."))
        }

    _, coreclr, twin = both_runtimes
    assert ctf.tables(twin).items() <= ctf.tables(coreclr).items() and len(ctf.tables(twin)) > 1000
    assert facts(coreclr) == facts(twin)


def test_mono_gives_lines_from_a_portable_pdb(tracer):
    framework = Path(need("mono")).resolve().parents[1] / "lib/mono/4.5"
    exe = tracer.home / "roslyn" / "frames.exe"
    exe.parent.mkdir()
    source = dotnet.PROGRAMS / "mono_frames/Frames.cs"
    subprocess.run(
        dotnet.command(
            dotnet.compiler(),
            "-noconfig",
            "-nostdlib",
            f"-lib:{framework}",
            "-r:mscorlib.dll",
            "-r:System.dll",
            "-debug:portable",
            f"-out:{exe}",
            source,
        ),
        check=True,
    )
    with tracer.session() as output:
        address = tracer.mono(exe).split()[0]
    frame = lookup(output, [address], "--return-address")[0]["frames"][0]
    assert not any(module["path"].endswith(".pdb") for module in dump(output)["modules"])
    assert "Report(0) + Report(1)" in source.read_text().splitlines()[frame["line"] - 1]


def test_info_explains_the_soname_trap(tracer):
    with tracer.session() as output:
        tracer.coreclr("emit", 0, 0, old_ust=False)
    done = run("info", output)
    assert "liblttng-ust.so.0" in done.stdout and "liblttng-ust" not in done.stderr


@pytest.mark.parametrize("page", ["mono.md", "lttng.md"])
def test_documented_recipe(tracer, page):
    recipe = next(
        block
        for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
        if "lttng destroy" in block
    )
    if page == "mono.md":
        tracer.install_module(tracer.home / "build")
        program = f"{tracer.compile_for_mono('emit')} 10 0"
    else:
        tracer.install_old_ust()
        program = f"{dotnet.install(dotnet.build('emit'), tracer.home / 'emit')} 10 0"
    *commands, reading = re.sub(r"app\.(exe|dll)", program, recipe).splitlines()
    tracer.run("bash", "-ec", "\n".join(commands))
    assert "Generated.Type0" in run("dump", tracer.home / reading.split()[-1]).stdout


class Viewer:
    """`ilmap dump` of a live session."""

    def __init__(self, tracer, relay, session):
        self.tracer, self.relay, self.session = tracer, relay, session.name
        self.command = subprocess.Popen([ILMAP, "dump", relay.url(self.session)], stdout=subprocess.PIPE)
        wait_for(lambda: relay.has_viewer(self.session))
        self.read_at_start = self.bytes_read()

    def bytes_read(self):
        return int(Path(f"/proc/{self.command.pid}/io").read_text().split()[1])

    def wait_for_events(self, size=100):
        """The command reads nothing but its worker's messages, each shorter than its event is on disk."""
        wait_for(lambda: self.bytes_read() > self.read_at_start + size)

    def catch_up(self):
        """Gives what has been recorded so far, once a later event has reached the command."""
        self.tracer.lttng("stop")
        so_far, size = self.stored(), sum(file.stat().st_size for file in self.folder().rglob("code_*"))
        self.tracer.lttng("start")
        self.tracer.mono(self.tracer.compile_for_mono("emit"), size // 100, 0)
        self.wait_for_events(size)
        return so_far

    def folder(self):
        return next(self.relay.output.glob(f"*/{self.session}-*"))

    def stored(self):
        return dump(self.folder())

    def result(self):
        result = json.loads(self.command.communicate(timeout=60)[0])
        assert self.command.returncode == 0
        return result


def test_live_session_until_its_end(tracer, relay):
    """Hundreds of kinds of event are declared after the first have been read."""
    with tracer.session(*relay.create, events="DotNETRuntime*") as session:
        viewer = Viewer(tracer, relay, session)
        tracer.mono(tracer.compile_for_mono("emit"), 300, 0)
        viewer.wait_for_events()
        tracer.coreclr("emit", 300, 0)
    live, stored = viewer.result(), viewer.stored()
    assert not live["diagnostics"] and live["trace"]["complete"]
    assert ctf.tables(live) == ctf.tables(stored) and len(ctf.tables(live)) > 600
    assert live["trace"]["events"] == stored["trace"]["events"]


def test_live_session_with_pid_buffers_admits_a_possible_loss(tracer, relay):
    exe, module = tracer.compile_for_mono("emit"), tracer.install_module(tracer.home)
    with tracer.session(*relay.create, channel=["--buffers-pid", "--subbuf-size=1M"]) as session:
        viewer = Viewer(tracer, relay, session)
        program = tracer.start_daemon("mono", "--profile=ilmap", exe, 300, 0, 600_000, LD_LIBRARY_PATH=module)
        viewer.wait_for_events()
    program.terminate()
    live = viewer.result()
    assert ctf.tables(live).items() <= ctf.tables(viewer.stored()).items()
    assert "live_pid_buffers" in codes(live) and live["losses"] and live["trace"]["events"]


def test_ctrl_c_still_writes_a_live_result(tracer, relay):
    with tracer.session(*relay.create) as session:
        viewer = Viewer(tracer, relay, session)
        tracer.mono(tracer.compile_for_mono("emit"), 300, 0)
        earlier = ctf.tables(viewer.catch_up())
        viewer.command.send_signal(signal.SIGINT)
        assert earlier.items() <= ctf.tables(viewer.result()).items() and len(earlier) > 300


def test_live_session_that_no_process_joins(tracer, relay):
    with tracer.session(*relay.create) as session:
        viewer = Viewer(tracer, relay, session)
    assert codes(viewer.result()) == {"empty_trace"}


def test_live_session_that_does_not_exist(relay):
    assert "cannot follow" in run("dump", relay.url("absent"), status=1, timeout=20).stderr
    no_relay = f"net://127.0.0.1:{free_ports(1)[0]}/host/a/b"
    assert "cannot follow" in run("dump", no_relay, status=1, timeout=20).stderr


def test_a_relay_that_dies_leaves_what_came_before(tracer):
    doomed = Relay(tracer)
    with tracer.session(*doomed.create) as session:
        viewer = Viewer(tracer, doomed, session)
        tracer.mono(tracer.compile_for_mono("emit"), 300, 0)
        earlier = ctf.tables(viewer.catch_up())
        tracer.lttng("stop")
        doomed.daemon.kill()
        result = viewer.result()
    assert earlier.items() <= ctf.tables(result).items() and len(earlier) > 300
    assert not result["trace"]["complete"]
