"""Reads profiles back, and builds traces that have samples."""

import json
import os
import re
import struct
import tempfile
from urllib.parse import unquote

from .nettrace import SAMPLER
from .project import need, run
from .recording import judge, output_of

EXTERNAL, MANAGED = 1, 2


def sample(trace, *stack, kind=MANAGED, **where):
    """Adds a sample whose stack is given innermost first, and gives its time."""
    return trace.event(SAMPLER, 0, struct.pack("<I", kind), stack=stack, **where)


def profile(trace, *arguments):
    """The output for a path, or for a synthetic trace, as bytes."""
    if hasattr(trace, "events"):
        return run("profile", "-", *arguments, input=trace.bytes()).stdout
    return run("profile", trace, *arguments, text=False).stdout


def folded(trace, *arguments):
    """From each stack, as a tuple from the root, to its weight."""
    lines = [
        line.rpartition(" ") for line in profile(trace, "--format", "folded", *arguments).decode().splitlines()
    ]
    stacks = {tuple(frames.split(";")): int(weight) for frames, _, weight in lines}
    assert len(stacks) == len(lines)
    return stacks


def pprof(*arguments):
    return output_of([judge("pprof"), *arguments])


def in_browser(page, script):
    """Opens a page from a file in headless Chromium, and gives what an async function's body returns there."""
    probe = f"""<script>(async () => {{ {script} }})().then(result => result, String).then(result =>
        document.body.dataset.result = encodeURIComponent(JSON.stringify(result)))</script>"""
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/page.html", "wb") as file:
            file.write(page + probe.encode())
        dom = output_of(
            [
                need("chromium"),
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-sync",
                "--disable-background-networking",
                "--disable-component-update",
                f"--user-data-dir={folder}/user",
                *(["--no-sandbox"] if os.geteuid() == 0 else []),
                "--window-size=1000,800",
                "--virtual-time-budget=3000",
                "--dump-dom",
                f"file://{folder}/page.html",
            ]
        )
    return json.loads(unquote(re.search(r'data-result="([^"]*)"', dom)[1]))
