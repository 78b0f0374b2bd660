"""Processes to record, and the other tools that must accept what ilmap writes."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time

import pytest

from . import dotnet
from .precompiled import TOOLS, runtime
from .project import ILMAP, need

PATIENCE = 60


def judge(name):
    """A program or folder that tests/setup/record.sh installs, or a skip."""
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is not installed: run tests/setup/record.sh")
    return TOOLS / name


def dotnet_trace(*arguments):
    """The command that runs dotnet-trace."""
    dll = next(judge("dotnet-trace").glob(".store/**/tools/*/any/dotnet-trace.dll"))
    return dotnet.command(dll, *arguments)


def output_of(command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_for(version, program, folder):
    """Builds a program against the dlls of one runtime, and gives the command that runs it there."""
    source = dotnet.PROGRAMS / program
    framework, dll = runtime(version), folder / f"{source.name}.dll"
    arguments = [str(word) for word in dotnet.compiler_arguments(source, dll)]
    output_of(
        [
            need("dotnet"),
            dotnet.compiler(),
            *(word for word in arguments if not word.startswith("-r:")),
            *(f"-r:{path}" for path in framework.glob("System*.dll")),
        ]
    )
    dll.with_suffix(".runtimeconfig.json").write_text(
        json.dumps(
            {
                "runtimeOptions": {
                    "framework": {"name": "Microsoft.NETCore.App", "version": version},
                    "configProperties": {"System.Globalization.Invariant": True},
                }
            }
        )
    )
    return [framework.parents[2] / "dotnet", dll]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def read_until(stream, text):
    """Reads from a descriptor or an unbuffered stream up to the end of the line that holds the text."""
    fd, seen = stream if isinstance(stream, int) else stream.fileno(), b""
    while text.encode() not in seen or not seen.endswith(b"\n"):
        byte = os.read(fd, 1) if select.select([fd], [], [], PATIENCE)[0] else b""
        assert byte, f"no {text!r} in {seen!r}"
        seen += byte
    return seen.decode()


class Processes(contextlib.ExitStack):
    """Starts processes with a temporary folder of their own, and kills those that are left at the end."""

    def __init__(self, temporary):
        super().__init__()
        self.environment = {**os.environ, "TMPDIR": str(temporary)}

    def start(self, *command, env=(), **options):
        streams = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        process = self.enter_context(
            subprocess.Popen(
                list(map(str, command)),
                env={**self.environment, **dict(env)},
                bufsize=0,
                **{**streams, **options},
            )
        )
        self.callback(process.kill)
        return process

    def collect(self, *arguments, **options):
        return self.start(ILMAP, "collect", *arguments, **options)

    def adopt(self, pid):
        """For a descendant. The descriptor keeps the kill from reaching a later owner of the pid."""
        fd = os.pidfd_open(pid)
        self.callback(os.close, fd)
        self.callback(kill_if_alive, fd)
        return pid

    def await_ready(self, stream):
        """Gives the pid of tests/programs/service, once it runs."""
        return self.adopt(int(read_until(stream, "ready").split()[-1]))


def kill_if_alive(pidfd):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)


def tell(process, line):
    process.stdin.write(f"{line}\n".encode())
    read_until(process.stdout, "done")


def finish(process, status=0):
    """Closes its input, checks its status, and gives its standard error."""
    _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, errors
    return errors.decode()
