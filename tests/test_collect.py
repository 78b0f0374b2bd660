"""`ilmap collect` against real runtimes, each started here with a temporary folder of its own."""

import fcntl
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import pytest

from support import dotnet
from support.project import ILMAP, dump, need, run
from support.recording import (
    Processes,
    build_for,
    dotnet_trace,
    finish,
    output_of,
    read_until,
    tell,
    wait_until,
)

OLD_RUNTIME = "6.0.36"
NOBODY = 65534


@pytest.fixture
def processes():
    # Not under tmp_path, which can be too long for a socket's address.
    with tempfile.TemporaryDirectory() as folder, Processes(folder) as started:
        yield started


@pytest.fixture(scope="module")
def service():
    return dotnet.command(dotnet.build("service"))


@pytest.fixture(scope="module", params=["installed", OLD_RUNTIME])
def any_service(request, service, tmp_path_factory):
    if request.param == "installed":
        return service
    return build_for(request.param, "service", tmp_path_factory.mktemp("old"))


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "app.nettrace"


def versions(tables, name):
    return [
        version
        for version in tables["code_versions"]
        if (version["type"], version["name"]) == ("Service", name)
    ]


def mapped(tables, name):
    return [version["map_status"] for version in versions(tables, name)] == ["complete"]


def has_rundown(tables):
    return any(version["kind"] == "precompiled" and version["size"] for version in tables["code_versions"])


def whole(trace):
    """The dump of a trace that must have an end and lack nothing."""
    tables = dump(trace)
    assert (tables["trace"]["complete"], tables["trace"]["lost_events"], tables["trace"]["orphan_maps"]) == (
        True,
        0,
        0,
    )
    return tables


def attach(processes, command, trace, *options):
    target = processes.start(*command)
    read_until(target.stdout, "ready")
    collector = processes.collect("--pid", target.pid, "-o", trace, *options)
    read_until(collector.stderr, "recording process")
    return target, collector


def await_text(trace, text):
    """Waits until the runtime has flushed an event that holds the text."""
    wait_until(lambda: text.encode("utf-16-le") in trace.read_bytes())


def converted(trace):
    """What dotnet-trace, and so TraceEvent, makes of a trace. It must not have to mend it."""
    said = output_of(
        dotnet_trace("convert", trace, "--format", "speedscope", "-o", trace.with_name("converted"))
    )
    assert "broken" not in said
    return trace.with_name("converted.speedscope.json").read_text()


def test_command_is_recorded_from_its_first_method_with_its_streams_and_status(processes, any_service, trace):
    collector = processes.collect("--quiet", "-o", trace, "--", *any_service)
    output, errors = collector.communicate(b"echo hello\nexit 7\n", timeout=60)
    assert (collector.returncode, output.split(b"\n")[1], errors) == (7, b"hello", b"hello\n")
    tables = whole(trace)
    assert mapped(tables, "Early") and versions(tables, "Main")[0]["load_ns"] is not None
    assert has_rundown(tables)
    wait_until(lambda: not list(Path(processes.environment["TMPDIR"]).glob("ilmap*")))


def test_attached_and_killed_process_keeps_its_early_tables(processes, any_service, trace):
    target, collector = attach(processes, any_service, trace, "--cpu")
    tell(target, "late")
    await_text(trace, "Late\0")
    target.kill()
    assert "cut short" in finish(collector)
    tables = dump(trace)
    assert mapped(tables, "Early") and mapped(tables, "Late")
    assert (tables["trace"]["complete"], tables["trace"]["lost_events"]) == (False, 0)
    assert any(module["path"].endswith("service.dll") for module in tables["modules"])
    assert "Service.Main" in converted(trace)


def test_no_rundown_skips_every_rundown(processes, service, trace):
    target, collector = attach(processes, service, trace, "--no-rundown")
    tell(target, "late")
    collector.terminate()
    finish(collector)
    tables = whole(trace)
    assert mapped(tables, "Late") and not versions(tables, "Early") and not has_rundown(tables)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "duration"])
def test_stopping_leaves_a_whole_trace_and_a_running_target(processes, service, trace, how):
    target, collector = attach(processes, service, trace, *(["--duration", "0.2"] if how == "duration" else []))
    if how != "duration":
        collector.send_signal(how)
        time.sleep(0.002)
        collector.send_signal(how)  # An echo, as from timeout, is no second request.
    finish(collector)
    assert mapped(whole(trace), "Early")
    tell(target, "late")


def test_killed_collector_leaves_a_readable_trace_that_the_next_one_keeps(processes, service, trace):
    target, collector = attach(processes, service, trace, "--cpu")
    await_text(trace, "SampleProfiler")
    collector.kill()
    collector.wait()
    crashed = trace.read_bytes()
    assert mapped(dump(trace), "Early") and not dump(trace)["trace"]["complete"]
    tell(target, "late")
    finish(processes.collect("--pid", target.pid, "-o", trace, "--duration", "1ms"))
    assert trace.with_name("app.0001.nettrace").read_bytes() == crashed
    assert mapped(whole(trace), "Late")


def test_trace_can_go_down_a_pipe(processes, service):
    target = processes.start(*service)
    read_until(target.stdout, "ready")
    piped, _ = processes.collect("--pid", target.pid, "-o", "-", "--duration", "1ms").communicate(timeout=60)
    assert mapped(whole(piped), "Early")


def on_terminal(processes, *arguments):
    """Starts collect as the foreground job of a new terminal."""
    master, slave = pty.openpty()
    processes.callback(os.close, master)
    collector = processes.collect(
        *arguments, stdin=slave, start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    )
    os.close(slave)
    return collector, master


@pytest.mark.parametrize("reads_terminal", [False, True])
def test_ctrl_c_reaches_a_command_only_after_its_rundown(processes, service, trace, reads_terminal):
    collector, terminal = on_terminal(processes, "-o", trace, "--", *service, *["sleep"][reads_terminal:])
    processes.await_ready(collector.stdout)
    if reads_terminal:
        os.write(terminal, b"late\n")
        read_until(collector.stdout, "done")
    os.write(terminal, b"\x03")
    finish(collector, 128 + signal.SIGINT)
    assert has_rundown(whole(trace))


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


@pytest.mark.parametrize("then", [signal.SIGCONT, signal.SIGKILL])
def test_ctrl_z_holds_the_command_only_as_long_as_the_collector(processes, service, trace, then):
    collector = processes.collect("-o", trace, "--", *service, preexec_fn=os.setpgrp)
    target = processes.await_ready(collector.stdout)
    collector.send_signal(signal.SIGTSTP)
    wait_until(lambda: is_stopped(target) and is_stopped(collector.pid))
    collector.send_signal(then)
    tell(collector, "late")


def test_dotnet_run_records_the_program_and_not_the_sdk(processes, service, trace, tmp_path):
    framework = "net" + dotnet.framework().name.rpartition(".")[0]
    (tmp_path / "app.csproj").write_text(
        f"""<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>
        <TargetFramework>{framework}</TargetFramework><OutputType>Exe</OutputType>
        <RunCommand>{service[0]}</RunCommand><RunArguments>{service[1]}</RunArguments>
        </PropertyGroup></Project>"""
    )
    command = [service[0], "run", "--no-build", "--", "exit 6"]
    quiet = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1"}
    assert "warning" not in finish(processes.collect("-o", trace, "--", *command, cwd=tmp_path, env=quiet), 6)
    assert mapped(whole(trace), "Early")


def test_duration_ends_the_recording_but_not_the_command(processes, service, trace):
    collector = processes.collect("--duration", "300ms", "-o", trace, "--", *service)
    read_until(collector.stderr, "waiting for")
    assert has_rundown(whole(trace))
    collector.stdin.write(b"exit 3\n")
    finish(collector, 3)


def test_further_runtimes_of_a_command_run_unrecorded(processes, service, trace):
    once = shlex.join([*service, "exit 0"])
    collector = processes.collect("-o", trace, "--", "sh", "-c", f"{once}; {once}")
    first = int(read_until(collector.stdout, "ready").split()[-1])
    assert "not recorded" in finish(collector)
    assert [process["pid"] for process in whole(trace)["processes"]] == [first]


def test_runtime_that_starts_after_the_collector_was_killed_is_not_left_suspended(processes, service, trace):
    script = f"echo ready $$; read go; exec {shlex.join(service)}"
    collector = processes.collect("-o", trace, "--", "sh", "-c", script)
    processes.await_ready(collector.stdout)
    collector.kill()
    collector.wait()
    collector.stdin.write(b"go\n")
    tell(collector, "late")
    collector.stdin.close()
    wait_until(lambda: not list(Path(processes.environment["TMPDIR"]).glob("ilmap*")))


def test_command_that_becomes_another_user_is_recorded(processes, trace):
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    folder = Path(processes.environment["TMPDIR"])
    folder.chmod(0o1777)
    dll = dotnet.install(dotnet.build("service"), folder / "app")
    as_nobody = [need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    finish(processes.collect("-o", trace, "--", *as_nobody, *dotnet.command(dll, "exit 0"), cwd=folder))
    assert mapped(whole(trace), "Early")


def test_full_disk_fails_the_recording_but_spares_the_command(processes, service):
    collector = processes.collect("-o", "/dev/full", "--", *service)
    processes.await_ready(collector.stdout)
    tell(collector, "late")
    assert "No space left" in finish(collector, 1)


@pytest.mark.parametrize("first", ["collector", "target"])
def test_sidecar(processes, service, trace, first):
    port = Path(processes.environment["TMPDIR"]) / "port"
    if first == "target":
        target = processes.start(*service, env={"DOTNET_DiagnosticPorts": f"{port},nosuspend"})
        read_until(target.stdout, "ready")
    collector = processes.collect("--diagnostic-port", port, "-o", trace)
    if first == "collector":
        read_until(collector.stderr, "waiting")
        target = processes.start(*service, env={"DOTNET_DiagnosticPorts": str(port)})
    read_until(collector.stderr, "recording process")
    tell(target, "late")
    await_text(trace, "Late\0")
    target.kill()
    finish(collector)
    tables = dump(trace)
    assert mapped(tables, "Early") and mapped(tables, "Late")
    assert (versions(tables, "Early")[0]["load_ns"] is None) == (first == "target")
    assert not port.exists()


def test_attach_across_namespaces(processes, service, trace):
    if os.geteuid() != 0:
        pytest.skip("only root can make the namespaces")
    # Inside, the process has pid 1 and its socket lies in a mount that nobody else sees.
    script = f'mount -t tmpfs none "$TMPDIR" && exec {shlex.join(service)}'
    container = processes.start(
        need("unshare"), "--pid", "--mount-proc", "--net", "--kill-child", "sh", "-c", script
    )
    assert read_until(container.stdout, "ready") == "ready 1\n"
    pid = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
    finish(processes.collect("--pid", pid, "-o", trace, "--duration", "1ms"))
    tables = whole(trace)
    assert mapped(tables, "Early") and tables["processes"][0]["pid"] == 1


def throwers(trace):
    folded = run("profile", trace, "--event", "exception", "--format", "folded", status=None).stdout
    assert "unknown" not in folded
    return [
        (int(number), int(count))
        for number, count in re.findall(r"Service.Churn.*Churn(\d+).* (\d+)\n", folded)
    ]


def test_rotated_files_stand_alone_and_hold_each_event_once(processes, any_service, trace):
    size, count = 1 << 20, 3000
    target, collector = attach(
        processes, any_service, trace, "--max-size", size, "--max-files", 0, "--exceptions"
    )
    tell(target, f"churn {count}")
    tell(target, "late")
    wait_until(lambda: "Late\0".encode("utf-16-le") in max(trace.parent.glob("app.*")).read_bytes())
    target.kill()
    finish(collector)
    files = sorted(trace.parent.glob("app.*"))
    assert len(files) >= 2 and [file.name for file in files] == [
        f"app.{i + 1:04}.nettrace" for i in range(len(files))
    ]
    assert all(mapped(whole(file), "Early") and file.stat().st_size < size * 1.25 for file in files[:-1])
    assert mapped(dump(files[-1]), "Early") and dump(files[-1])["trace"]["lost_events"] == 0
    assert sorted(found for file in files for found in throwers(file)) == [(i, 1) for i in range(count)]
    converted(files[1])


def test_rotation_keeps_the_last_files_of_this_run_and_all_of_earlier_runs(processes, service, trace):
    crash = trace.with_name("app.0007.nettrace")
    crash.write_text("the last crash")
    collector = processes.collect(
        "--max-size",
        "200K",
        "--max-files",
        2,
        "--no-rundown",
        "--providers",
        "Service",
        "-o",
        trace,
        "--",
        *service,
        "ticks 100000",
        "exit 0",
    )
    assert "removed" in finish(collector)
    first, *kept = sorted(trace.parent.glob("app.*"))
    assert first == crash and crash.read_text() == "the last crash"
    assert len(kept) == 2 and kept[0].name > "app.0009.nettrace"
    assert all(whole(file)["trace"]["events"] > 0 and file.stat().st_size <= 201 * 1024 for file in kept)


def test_device_cannot_rotate(tmp_path):
    (tmp_path / "device").symlink_to(os.devnull)
    refusal = run("collect", "--max-size", "1M", "-o", tmp_path / "device", "--", "true", status=1).stderr
    assert "cannot rotate" in refusal


def test_listing_shows_live_runtimes_only(processes, service):
    dead, live = processes.start(*service), processes.start(*service, "echo \x1b[31m")
    read_until(dead.stdout, "ready")
    read_until(live.stdout, "ready")
    dead.kill()
    dead.wait()
    (line,) = run("collect", env=processes.environment).stdout.splitlines()
    assert line.split()[0] == str(live.pid) and "service.dll" in line and "\x1b" not in line


def test_process_that_is_not_dotnet_is_refused(processes, trace):
    sleeper = processes.start("sleep", 60)
    trace.write_text("an earlier result")
    assert "not a .NET process" in finish(processes.collect("--pid", sleeper.pid, "-o", trace), 1)
    assert trace.read_text() == "an earlier result"
    sleeper.kill()
    sleeper.wait()
    assert "no process" in finish(processes.collect("--pid", sleeper.pid, "-o", trace), 1)


def test_process_with_diagnostics_off_is_refused(processes, service, trace):
    off = {"DOTNET_EnableDiagnostics": "0"}
    target = processes.start(*service, env=off)
    assert "diagnostics off" in finish(processes.collect("-o", trace, "--", *service, "exit 0", env=off), 1)
    read_until(target.stdout, "ready")
    assert "has diagnostics off (DOTNET_" in finish(processes.collect("--pid", target.pid, "-o", trace), 1)
    assert not trace.exists()


def test_process_of_another_user_is_refused(processes, service):
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    target = processes.start(*service)
    read_until(target.stdout, "ready")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        collector = processes.start(
            shutil.copy(ILMAP, folder),
            "collect",
            "--pid",
            target.pid,
            "-o",
            "/dev/null",
            user=NOBODY,
            group=NOBODY,
            extra_groups=[],
            cwd=folder,
        )
        assert "another user" in finish(collector, 1)


@pytest.mark.parametrize(
    "command, status, message",
    [
        (["sh", "-c", "exit 9"], 9, "not a .NET program"),
        (["true"], 1, "not a .NET program"),
        (["no-such-program"], 127, "cannot run"),
    ],
)
def test_command_without_a_runtime(processes, trace, command, status, message):
    assert message in finish(processes.collect("-o", trace, "--", *command), status)
    assert not trace.exists()


def test_unwritable_output_is_refused_before_the_command_starts(processes, tmp_path):
    finish(processes.collect("-o", tmp_path / "missing" / "a", "--", "touch", tmp_path / "ran"), 1)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "options",
    [
        ["--duration", "soon"],
        ["--duration", "0"],
        ["--max-size", "100"],
        ["--max-size", "1X"],
        ["--max-files", "2"],
        ["-o", "-"],
        ["--diagnostic-port", "port"],
        ["--buffer-size", "5K"],
    ],
)
def test_wrong_usage(options, tmp_path):
    assert run("collect", *options, "--", "true", status=2, cwd=tmp_path, stdout=subprocess.DEVNULL).stderr
    assert not list(tmp_path.iterdir())
