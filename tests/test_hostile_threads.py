"""Every threaded path gives the same bytes on one thread and on many. scripts/tsan runs this for races too."""

import json

import pytest

from support import hostile, nettrace, quadratic
from support.project import DATA, run

SYMBOLS = "--symbols", DATA / "truth"


def agree(*arguments, **options):
    one, many = (run(*arguments, "--threads", count, text=False, **options).stdout for count in (1, 8))
    assert one == many
    return many


@pytest.mark.parametrize("name", hostile.FORMATS)
def test_reading(name, tmp_path):
    data = hostile.FORMATS[name]()
    (tmp_path / "trace").write_bytes(data)
    assert json.loads(agree("dump", tmp_path / "trace"))["code_versions"]
    assert json.loads(agree("dump", "-", input=data))["code_versions"]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """A real run with samples, and enough copies of its methods that every writer starts its threads."""
    trace = nettrace.read(hostile.orchard())
    loads = [
        event
        for event in trace.events
        if (event.provider, event.id) in {(nettrace.RUNTIME, 143), (nettrace.RUNTIME, 190)}
    ]
    trace.now = max(event.time for event in trace.events)
    for copy in range(1, 6):
        for event in loads:
            moved = (
                event.payload[:22] + bytes([copy]) + event.payload[23:] if event.id == 143 else event.payload
            )
            trace.event(event.provider, event.id, moved, event.thread)
            if event.id == 143:
                quadratic.sample(trace, int.from_bytes(moved[16:24], "little"))
    path = tmp_path_factory.mktemp("threads") / "trace"
    path.write_bytes(trace.bytes())
    return path


@pytest.mark.parametrize(
    "command", [["dump", "--source"], ["export"], ["profile", "--format", "folded"]], ids=lambda words: words[0]
)
def test_writing(trace, command):
    assert b"Program.cs" in agree(*command, trace, *SYMBOLS)


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
def test_lookups(trace, options):
    versions = json.loads(run("dump", trace).stdout)["code_versions"]
    queries = "".join(f"{int(v['start'], 16) + v['size'] * i // 8:#x}\n" for i in range(8) for v in versions)
    assert b"Program.cs" in agree("lookup", trace, *SYMBOLS, *options, input=queries.encode())
