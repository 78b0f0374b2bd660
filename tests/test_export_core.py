"""Real crashes in the real debuggers. The expected frames are those that the program wrote before it died."""

import os
import re
import resource
import shlex
import signal
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from support import dotnet
from support.native_tools import gdb_frames, lldb_frames, output, source_line
from support.project import ILMAP, ROOT, need, read_tsv, recording, run

Crash = namedtuple("Crash", "trace core kernel_core stack")
DEBUGGERS = {"gdb": (["-nx", "-batch"], gdb_frames), "lldb": (["--no-lldbinit", "--batch"], lldb_frames)}
MANAGED = re.compile(r"\.([^.]+) \[[a-z0-9_-]+\]$")


def allow_cores():
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))


def crash(folder, *arguments):
    trace, core = folder / "orders.nettrace", folder / "created dump's"
    environment = dotnet.environment(trace, DbgEnableMiniDump=1, DbgMiniDumpName=core)
    # The kernel's core is asked for only where it lands in the working folder.
    is_local = not re.search(r"[|/]", Path("/proc/sys/kernel/core_pattern").read_text())
    done = subprocess.run(
        dotnet.command(dotnet.build("orders"), *arguments),
        cwd=folder,
        env=environment,
        capture_output=True,
        preexec_fn=allow_cores if is_local else None,
        timeout=120,
    )
    assert done.returncode == -signal.SIGABRT and core.exists(), done.stdout + done.stderr
    others = set(folder.iterdir()) - {trace, core, folder / "stack.tsv"}
    return Crash(trace, core, others.pop() if others else None, read_tsv(folder / "stack.tsv"))


def crash_fixture(*arguments):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        result = crash(tmp_path_factory.mktemp("crash"), *arguments)
        yield result
        for core in filter(None, (result.core, result.kernel_core)):
            core.unlink()

    return fixture


fail_fast, unhandled, fault = crash_fixture(), crash_fixture("unhandled"), crash_fixture("fault")
overflow, fault_after_call = crash_fixture("overflow"), crash_fixture("fault after a call")


def backtrace(debugger, trace, core, elf, *options):
    """Exports, and runs the command that ilmap says to paste."""
    advice = run("export", trace, "--format", "elf", "--core", core, "-o", elf, *options).stderr
    assert "could not be read" not in advice
    program, *arguments = shlex.split(re.search(rf"(?m)^  ({debugger} .*)$", advice)[1])
    batch, parse = DEBUGGERS[debugger]
    return parse(output(program, *batch, *arguments))


def managed(frames):
    """Where code has no IL offset, the runtime says 0."""
    return [
        (match[1], os.path.basename(frame.file or "IL_0000"), frame.line or 1)
        for frame in frames
        if (match := MANAGED.search(frame.name))
    ]


def at_line(method, text):
    return method, "Program.cs", source_line("orders", text)


def expected(stack):
    """Precompiled code of the framework has no PDB, and so shows its IL offset."""
    return [
        (row["method"], os.path.basename(row["file"]), int(row["line"]))
        if row["file"]
        else (row["method"], f"IL_{int(row['il_offset']):04x}", 1)
        for row in stack
    ]


@pytest.mark.parametrize("debugger", DEBUGGERS)
@pytest.mark.parametrize("kind", ["core", "kernel_core"])
def test_the_whole_stack_below_a_frameless_method(fail_fast, kind, debugger, tmp_path):
    core = getattr(fail_fast, kind) or pytest.skip("the kernel writes no core to the working folder")
    frames = backtrace(debugger, fail_fast.trace, core, tmp_path / 'it\'s "odd" $name.elf')
    assert managed(frames)[-len(fail_fast.stack) :] == expected(fail_fast.stack)
    assert {"Serve [osr]", "ToList [precompiled]"} <= {frame.name.split(".")[-1] for frame in frames}
    assert any("hostfxr_main" in frame.name for frame in frames), "the walk ends before the host"


@pytest.mark.parametrize("debugger", DEBUGGERS)
def test_an_exception_thrown_by_a_handler(unhandled, debugger, tmp_path):
    frames = managed(backtrace(debugger, unhandled.trace, unhandled.core, tmp_path / "orders.elf"))
    callers = expected(unhandled.stack)[1:]
    # The handler runs above the runtime's dispatch, which runs above the statement that faulted.
    assert [line for name, _, line in frames if name == "Post"] == [
        source_line("orders", text) for text in ("throw new", "return accounts[order]")
    ]
    assert frames[-len(callers) :] == callers


@pytest.mark.parametrize("debugger", DEBUGGERS)
def test_a_fault_at_the_first_instruction_of_a_method(fault, debugger, tmp_path):
    frames = managed(backtrace(debugger, fault.trace, fault.core, tmp_path / "orders.elf"))
    wanted = [at_line("Balance", "account.Length"), *expected(fault.stack)]
    assert frames[-len(wanted) :] == wanted


@pytest.mark.parametrize("debugger", DEBUGGERS)
def test_a_fault_just_after_a_call_on_another_thread(fault_after_call, debugger, tmp_path):
    frames = backtrace(debugger, fault_after_call.trace, fault_after_call.core, tmp_path / "orders.elf")
    assert managed(frames)[:2] == [at_line("Audit", "entries.Length"), at_line("Work", "Audit(null)")]


@pytest.mark.parametrize("debugger", DEBUGGERS)
def test_a_stack_overflow_in_a_frameless_method(overflow, debugger, tmp_path):
    frames = managed(backtrace(debugger, overflow.trace, overflow.core, tmp_path / "orders.elf"))
    calls = frames.index(at_line("Work", "Descend(-1)"))
    assert calls > 1000 and set(frames[:calls]) == {at_line("Descend", "Descend(levels - 1)")}


def test_methods_that_the_trace_lacks_are_named_and_lose_no_caller(fail_fast, tmp_path):
    whole = fail_fast.trace.read_bytes()
    (tmp_path / "cut").write_bytes(whole[: whole.index("\0Price\0".encode("utf-16-le"))])
    frames = backtrace("gdb", tmp_path / "cut", fail_fast.core, tmp_path / "orders.elf")
    methods = [row["method"] for row in fail_fast.stack]
    known = expected(fail_fast.stack)[methods.index("Price") + 1 :]
    assert managed(frames)[-len(known) :] == known
    late = [frame for frame in frames if frame.name.endswith(" [not in the trace]")]
    assert [frame.name.split(" [")[0].split(".")[-1] for frame in late] == methods[: -len(known)]
    assert not any(frame.file for frame in late)


def test_the_gdb_command(fault_after_call):
    trace, core = fault_after_call.trace, fault_after_call.core
    text = output(
        "gdb",
        "-nx",
        "-batch",
        need("dotnet"),
        core,
        "-x",
        ROOT / "gdb" / "ilmap-gdb.py",
        "-ex",
        f"ilmap {trace} --threads 1",
        "-ex",
        f"ilmap {trace}",
        env={"ILMAP": str(ILMAP)},
    )
    assert managed(gdb_frames(text))[:2] == [at_line("Audit", "entries.Length"), at_line("Work", "Audit(null)")]


def test_the_core_of_another_run_is_refused(fail_fast, unhandled, tmp_path):
    elf = tmp_path / "orders.elf"
    for trace in (unhandled.trace, recording("truth/orchard-net10.nettrace.zst")):
        assert (
            "not of the same process"
            in run("export", trace, "--core", fail_fast.core, "-o", elf, status=1).stderr
        )
    assert not elf.exists()


def test_another_run_with_the_same_pid_is_refused(fail_fast, unhandled, tmp_path):
    pids = [
        struct.pack("<I", int(re.search(r"\bpid: (\d+)", output("eu-readelf", "-n", each.core))[1]))
        for each in (fail_fast, unhandled)
    ]
    with open(fail_fast.core, "rb") as core:
        start = core.read(1 << 20)
    (tmp_path / "core").write_bytes(start.replace(*pids))
    message = run("export", unhandled.trace, "--core", tmp_path / "core", "-o", os.devnull, status=1).stderr
    assert "methods are not in the core" in message


def test_what_is_no_core_is_refused_and_a_core_is_never_replaced(fail_fast):
    for path, reason in (
        (fail_fast.trace, "not an ELF core"),
        (ILMAP, "not a core"),
        (ROOT, "not a regular file"),
    ):
        assert reason in run("export", fail_fast.trace, "--core", path, "-o", os.devnull, status=1).stderr
    size = fail_fast.core.stat().st_size
    assert run(
        "export", fail_fast.trace, "--core", fail_fast.core, "-o", fail_fast.core, status=None
    ).returncode
    assert fail_fast.core.stat().st_size == size
