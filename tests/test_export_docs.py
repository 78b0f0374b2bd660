"""Runs the commands of the pages on debuggers and perf, and compares their output with the pages."""

import os
import re
import shutil
import subprocess

import pytest

from support import dotnet
from support.native_tools import perf_record
from support.project import DATA, ILMAP, ROOT, need

END = "-- end of a command --"


def steps(page):
    """Each command of the page's console blocks, with the lines that follow it."""
    blocks = re.findall(r"(?ms)^```console\n(.*?)^```", (ROOT / "docs" / page).read_text())
    return [step.splitlines() for block in blocks for step in re.split(r"(?m)^\$ ", block)[1:]]


def steady(line):
    """Without what differs between runs and machines: addresses, folders, and numbers but for source lines."""
    line = re.sub(r"(?<![\w.])/[\w./+-]*/", "/", line)
    line = re.sub(r"\b(0x[0-9a-f]+|[0-9a-f]{5,})\b|(?<!\.cs:)(?<!\w)\d[\d.]*", "N", line)
    return " ".join(line.split())


@pytest.mark.parametrize(
    "page, program, tools",
    [
        ("crash.md", "orders", ["gdb", "lldb"]),
        ("hot-line.md", "prices", ["perf"]),
        ("export.md", None, ["addr2line"]),
    ],
)
def test_a_page_shows_what_its_commands_print(page, program, tools, tmp_path):
    for tool in tools:
        need(tool)
    if "perf" in tools:
        perf_record(tmp_path / "allowed", ["true"])
    if program:
        dotnet.install(dotnet.build(program), tmp_path)
    (tmp_path / "test-data").symlink_to(DATA)
    shutil.copytree(ROOT / "gdb", tmp_path / "share" / "ilmap")
    # perf keeps copies of what it saw in the home folder.
    environment = {
        **os.environ,
        "PATH": f"{ILMAP.parent}:{os.environ['PATH']}",
        "PREFIX": str(tmp_path),
        "HOME": str(tmp_path),
        "DEBUGINFOD_URLS": "",
    }
    script = "ulimit -c 0\n" + "".join(f"{command}\necho '{END}'\n" for command, *_ in steps(page))
    printed = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    ).stdout
    shutil.rmtree(tmp_path)
    for (command, *shown), actual in zip(steps(page), printed.split(END + "\n")[:-1], strict=True):
        lines = map(steady, actual.splitlines())
        for line in shown:
            assert line == "..." or steady(line) in lines, f"{command}\nlacks: {line}\n{actual[-4000:]}"
