"""Records Mono and CoreCLR with private LTTng daemons, which listen on loopback only."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from . import dotnet
from .precompiled import TOOLS
from .project import BUILD, need

MODULE = BUILD / "libmono-profiler-ilmap.so"
OLD_UST = "lttng-ust-2.12"
EVENTS = (
    "DotNETRuntime:MethodLoad*,DotNETRuntime:MethodUnload*,DotNETRuntime:MethodILToNativeMap*,"
    "DotNETRuntime:Module*,DotNETRuntime:RuntimeInformation*,DotNETRuntimeRundown:*"
)
# Root's daemon would be the system's, whatever LTTNG_HOME says.
NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def babeltrace(*arguments):
    return subprocess.run([need("babeltrace2"), *map(str, arguments)], capture_output=True, text=True).stdout


class Tracer:
    """A session daemon, and a home folder that holds all it writes and all the programs it traces."""

    def __init__(self):
        need("lttng-sessiond")
        self.home = Path(tempfile.mkdtemp(prefix="lttng-"))
        if AS_USER:
            os.chown(self.home, NOBODY, NOBODY)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LTTNG_HOME": str(self.home),
            "LTTNG_UST_ALLOW_BLOCKING": "1",
            "LTTNG_UST_REGISTER_TIMEOUT": "30000",
        }
        self.daemons = []
        self.sessions = 0

    def __enter__(self):
        try:
            self.start_daemon("lttng-sessiond", "--no-kernel", f"--agent-tcp-port={free_ports(1)[0]}")
            wait_for(lambda: self.run("lttng", "--no-sessiond", "list", check=False).returncode == 0)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in self.daemons:
            daemon.send_signal(signal.SIGTERM)
        for daemon in self.daemons:
            daemon.wait()
        shutil.rmtree(self.home)

    def start_daemon(self, program, *arguments, **variables):
        self.daemons.append(
            subprocess.Popen(
                [need(program), *map(str, arguments)],
                env={**self.environment, **variables},
                cwd=self.home,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                **AS_USER,
            )
        )
        return self.daemons[-1]

    def run(self, *command, check=True, **variables):
        done = subprocess.run(
            list(map(str, command)),
            env={**self.environment, **variables},
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
            **AS_USER,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def lttng(self, *arguments):
        self.run("lttng", "--no-sessiond", *arguments)

    @contextlib.contextmanager
    def session(
        self,
        *create,
        channel=("--subbuf-size=1M", "--num-subbuf=4", "--blocking-timeout=inf"),
        contexts=("vpid", "vtid", "procname"),
        events=EVENTS,
    ):
        """Traces meanwhile, and gives the output folder, whose name is the session's."""
        self.sessions += 1
        output = self.home / f"session{self.sessions}"
        self.lttng("create", output.name, *(create or [f"--output={output}"]))
        try:
            self.lttng("enable-channel", "-u", "code", *channel)
            if contexts:
                self.lttng("add-context", "-u", "-c", "code", *(f"--type={name}" for name in contexts))
            self.lttng("enable-event", "-u", "-c", "code", events)
            self.lttng("start")
            yield output
        finally:
            # This complains if a test has killed the relay.
            self.run("lttng", "--no-sessiond", "destroy", output.name, check=False)

    def compile_for_mono(self, program):
        exe = self.home / f"{program}.exe"
        if not exe.exists():
            self.run(
                need("mcs"),
                "-optimize+",
                f"-out:{exe}",
                *(shutil.copy(source, self.home) for source in (dotnet.PROGRAMS / program).glob("*.cs")),
            )
        return exe

    def install_module(self, folder):
        if not MODULE.exists():
            pytest.skip("the Mono module was not built")
        folder.mkdir(exist_ok=True)
        shutil.copy(MODULE, folder)
        return folder

    def install_old_ust(self):
        if not (TOOLS / OLD_UST).exists():
            pytest.skip("no LTTng-UST 2.12: run tests/setup/lttng.sh")
        return shutil.copytree(TOOLS / OLD_UST, self.home / ".cache/ilmap-tools" / OLD_UST, dirs_exist_ok=True)

    def mono(self, *arguments, prefix=()):
        """Runs Mono with the module, and gives its standard output."""
        return self.run(
            *prefix, need("mono"), "--profile=ilmap", *arguments, LD_LIBRARY_PATH=self.install_module(self.home)
        ).stdout

    def coreclr(self, program, *arguments, old_ust=True, **settings):
        """Runs a program of tests/programs. Each setting becomes a DOTNET_ variable."""
        dll = dotnet.install(dotnet.build(program), self.home / program)
        variables = {f"DOTNET_{name}": str(value) for name, value in {"EnableEventLog": 1, **settings}.items()}
        self.run(
            *dotnet.command(dll, *arguments),
            LD_LIBRARY_PATH=self.install_old_ust() if old_ust else "",
            **variables,
        )


class Relay:
    """An lttng-relayd of a Tracer, which also ends it."""

    def __init__(self, tracer):
        control, data, self.port = free_ports(3)
        self.output = tracer.home / f"relay{self.port}"
        self.daemon = tracer.start_daemon(
            "lttng-relayd",
            f"--output={self.output}",
            f"--control-port=tcp://127.0.0.1:{control}",
            f"--data-port=tcp://127.0.0.1:{data}",
            f"--live-port=tcp://127.0.0.1:{self.port}",
        )
        self.create = ["--live=50000", f"--set-url=net://127.0.0.1:{control}:{data}"]
        for port in control, data, self.port:
            wait_for(lambda: self.listens(port))

    @staticmethod
    def listens(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def url(self, session):
        return f"net://127.0.0.1:{self.port}/host/{socket.gethostname()}/{session}"

    def has_viewer(self, session):
        listing = babeltrace("--input-format=lttng-live", f"net://127.0.0.1:{self.port}")
        return any(f"/{session} " in line and "1 client" in line for line in listing.splitlines())
