"""Adds the command `ilmap` to gdb, which shows the managed frames of a .NET process's core."""

import contextlib
import operator
import os
import re
import shutil
import subprocess
import tempfile

import gdb


def core_path() -> str:
    """gdb has no Python attribute for this before version 16."""
    match = re.search(r"core dump file:\n\s*`(.*)', file type", gdb.execute("info files", to_string=True))
    if not match:
        raise gdb.GdbError("ilmap: load a core first: gdb PROGRAM CORE")
    return match[1]


def select_crashed_thread() -> None:
    """gdb starts in a core's first thread, and createdump does not put the one that crashed there."""
    selected = gdb.selected_thread()
    for thread in sorted(gdb.selected_inferior().threads(), key=operator.attrgetter("num")):
        thread.switch()
        with contextlib.suppress(gdb.error):  # The core has no signal for this thread.
            if int(gdb.parse_and_eval("$_siginfo.si_signo")):
                return
    selected.switch()


class Ilmap(gdb.Command):  # type: ignore[misc]
    """Load the managed symbols of the current core from its trace, and print the stack.
Usage: ilmap TRACE [OPTION...]

Options, such as --symbols DIR, go to `ilmap export`. The program is $ILMAP, or else the ilmap on PATH."""

    def __init__(self) -> None:
        super().__init__("ilmap", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)
        # gdb reads the file on demand, so it stays until gdb ends.
        self.folder = tempfile.TemporaryDirectory(prefix="ilmap-")
        self.symbols = os.path.join(self.folder.name, "managed.elf")

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        words = [os.path.expanduser(word) for word in gdb.string_to_argv(argument)]
        if not words:
            raise gdb.GdbError("Usage: ilmap TRACE [OPTION...]")
        program = shutil.which(os.environ.get("ILMAP", "ilmap"))
        if not program:
            raise gdb.GdbError("ilmap: the program is not on PATH; set ILMAP to it")
        done = subprocess.run([program, "export", "--core", core_path(), "-o", self.symbols, *words],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise gdb.GdbError(done.stderr.strip())
        gdb.write("".join(f"{line}\n" for line in done.stderr.splitlines() if "warning: " in line), gdb.STDERR)
        quoted = re.sub(r"([\\\"' ])", r"\\\1", self.symbols)
        if any(file.filename == os.path.realpath(self.symbols) for file in gdb.objfiles()):
            gdb.execute(f"remove-symbol-file {quoted}", to_string=True)
        elif gdb.selected_thread().num == 1:
            select_crashed_thread()
        gdb.execute(f"add-symbol-file {quoted}", to_string=True)
        gdb.execute("backtrace")


Ilmap()
