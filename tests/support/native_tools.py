"""Runs symbolizers, debuggers and perf, and reads what they print."""

import json
import os
import re
import subprocess
from collections import namedtuple

import pytest

from .dotnet import PROGRAMS
from .project import need

# `file` and `line` are None where the tool knows neither.
Frame = namedtuple("Frame", "name file line")
Sample = namedtuple("Sample", "time_ns frames")


def output(program, *arguments, **options):
    # No tool may ask a server for symbols, or read the user's own settings.
    environment = {**os.environ, "DEBUGINFOD_URLS": "", "PERF_CONFIG": os.devnull, **options.pop("env", {})}
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run(
        [need(program), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        env=environment,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def source_line(program, text):
    """The number of the line of a test program that has the text."""
    lines = (PROGRAMS / program / "Program.cs").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def frame(name, file, line):
    return Frame(name, file, int(line)) if line and line not in "0?" else Frame(name, None, None)


def llvm_symbolizer(elf, addresses):
    """The frames of each address, innermost first."""
    text = output(
        "llvm-symbolizer",
        "--output-style=JSON",
        f"--obj={elf}",
        input="".join(f"{address:#x}\n" for address in addresses),
    )
    return [
        [
            frame(each["FunctionName"] or "??", each["FileName"], str(each["Line"]))
            for each in json.loads(line)["Symbol"]
        ]
        for line in text.splitlines()
    ]


def addr2line(elf, addresses, program="addr2line"):
    text = output(
        program, "-a", "-f", "-i", "-e", elf, input="".join(f"{address:#x}\n" for address in addresses)
    )
    pair = re.compile(r"(.*?)(?: inlined at .*)?\n(.*?):(\d+|\?)(?::\d+)?\n")
    return [[frame(*match) for match in pair.findall(block)] for block in re.split(r"(?m)^0x\w+\n", text)[1:]]


def eu_addr2line(elf, addresses):
    """It takes the name that stands for an IL offset for a file in the root folder."""
    return [
        [each._replace(file=each.file and re.sub("^/IL_", "IL_", each.file)) for each in frames]
        for frames in addr2line(elf, addresses, "eu-addr2line")
    ]


def gdb_frames(text):
    """The last stack that gdb printed."""
    lines = re.findall(
        r"(?m)^#\d+ +(?:0x\w+ in )?(.*?)(?: \(.*\)(?: at (.*):(\d+)| from .*)?)?$", text[text.rindex("#0 ") :]
    )
    return [frame(*line) for line in lines]


def lldb_frames(text):
    lines = re.findall(
        r"(?m)frame #\d+: 0x\w+ ?(?:.*?`)?(.*?)(?: \+ \d+)?(?: at (.*?):(\d+)(?::\d+)?)?$",
        text[text.rindex("frame #0:") :],
    )
    return [frame(*line) for line in lines]


def unwind_rules(elf):
    """For each address at which a rule starts, that rule as readelf shows it, such as {"CFA": "rsp+8", ...}."""
    rules, columns = {}, []
    for words in map(str.split, output("readelf", "--debug-dump=frames-interp", elf).splitlines()):
        if words[:1] == ["LOC"]:
            columns = words[1:]
        elif len(words) == len(columns) + 1 and len(words[0]) == 16 and "FDE" not in words:
            rules[int(words[0], 16)] = dict(zip(columns, words[1:]))
    return rules


def perf_record(data, command, *options, **run_options):
    """Gives the command's output, or skips where perf is not allowed."""
    if subprocess.run([need("perf"), "stat", "-e", "cpu-clock:u", "true"], capture_output=True).returncode:
        pytest.skip("perf may not open cpu-clock here: see kernel.perf_event_paranoid")
    # Build ids would be copied to the user's home, and waiting for BPF events takes a second.
    return output(
        "perf",
        "record",
        "--quiet",
        "--no-buildid",
        "--no-buildid-cache",
        "--no-bpf-event",
        "-e",
        "cpu-clock:u",
        "-o",
        data,
        *options,
        "--",
        *command,
        **run_options,
    )


def perf_samples(data):
    """Each sample's call chain by name, innermost first."""
    blocks = (
        output("perf", "script", "-i", data, "--ns", "--no-inline", "-F", "time,ip,sym").strip().split("\n\n")
    )
    return [
        Sample(int(block.split(":")[0].replace(".", "")), re.findall(r"(?m)^\t +\w+ (.*)$", block))
        for block in blocks
    ]
