"""`ilmap profile` on a program whose costs are known, on other people's traces, and on synthetic ones."""

import json
import random
import re
import struct
from collections import Counter
from dataclasses import replace

import jsonschema
import pytest

from support import dotnet
from support.nettrace import DYNAMIC, JITTED, RUNTIME, TIER1, Method, Trace, utf16
from support.profiles import EXTERNAL, folded, in_browser, pprof, profile, sample
from support.project import CORPUS, DATA, read_tsv, run
from support.recording import judge

SOURCE = dotnet.PROGRAMS / "kitchen"
HOSTILE = "a;b \"q\" 'r' \n\x1b[2J </script><img src=x onerror=window.pwned=1><!--<script>"


def record_kitchen(dll, trace):
    run(
        "collect",
        "--cpu",
        "--alloc",
        "--exceptions",
        "--contention",
        "--inlines",
        "-o",
        trace,
        "--",
        *dotnet.command(dll),
    )
    return trace


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    return record_kitchen(dotnet.build("kitchen"), tmp_path_factory.mktemp("kitchen") / "kitchen.nettrace")


def line_of(mark):
    lines = (SOURCE / "Kitchen.cs").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return number


def frame(method, mark):
    return f"Kitchen.Cook.{method} (Kitchen.cs:{line_of(mark)})"


def weight_of(stacks, *ending):
    return sum(weight for stack, weight in stacks.items() if stack[-len(ending) :] == ending)


def expected_counts():
    rows = read_tsv(CORPUS / "public" / "expected.tsv") if CORPUS else []
    counts = {
        row["file"]: int(row["cpu_samples_nonidle" if row["format"] == "etl" else "cpu_samples"])
        for row in rows
    }
    skip = pytest.param(None, None, marks=pytest.mark.skip(reason="no public traces: set ILMAP_CORPUS"))
    return [item for item in counts.items() if item[1]] or [skip]


@pytest.mark.parametrize("name, count", expected_counts())
def test_folded_weights_add_up_to_the_samples_that_other_readers_count(name, count):
    assert sum(folded(CORPUS / "public" / name).values()) == count


def test_two_allocation_sites_of_one_method_are_two_lines(kitchen):
    stacks = folded(kitchen, "--event", "alloc")
    assert weight_of(stacks, frame("Portion", "bytes"), "System.Byte[]") == pytest.approx(30e6, rel=0.03)
    assert weight_of(stacks, frame("Portion", "longs"), "System.Int64[]") == pytest.approx(10e6, rel=0.03)


@pytest.mark.parametrize(
    "method, mark, exception, count",
    [
        ("Burn", "format", "Format", 10),
        ("Burn", "timeout", "Timeout", 30),
        ("SimmerAsync", "async", "Arithmetic", 1),
        ("Slices", "iterator", "Rank", 1),
        ("Season [lambda]", "lambda", "NotSupported", 1),
        ("Season.Salt", "local", "MissingField", 1),
    ],
)
def test_exceptions_are_counted_at_their_throw_under_the_source_name(kitchen, method, mark, exception, count):
    assert (
        weight_of(folded(kitchen, "--event", "exception"), frame(method, mark), f"System.{exception}Exception")
        == count
    )


def test_inlined_methods_are_frames(kitchen, tmp_path):
    (stack,) = folded(kitchen, "--event", "exception", "--method", "Cook.Taste")
    assert stack[-4:-2] == (frame("Serve", "inlining"), frame("Taste", "inlined"))
    profile(kitchen, "--event", "exception", "--format", "pprof", "-o", tmp_path / "p")
    assert "Kitchen.Cook.Taste (inline)" in pprof("-top", "-nodefraction=0", tmp_path / "p")


def test_deep_stack_goes_under_one_marked_root(kitchen):
    (stack,) = [
        stack for stack in folded(kitchen, "--event", "exception") if stack[-1] == "System.OverflowException"
    ]
    assert stack[0] == "[truncated stack]"


def test_contention_is_counted_and_timed(kitchen):
    def at_the_lock(*options):
        stacks = folded(kitchen, "--event", "contention", *options)
        return sum(weight for stack, weight in stacks.items() if frame("Queue", "wait") in stack)

    assert at_the_lock() == 1
    assert 1e6 < at_the_lock("--weight", "amount") < 60e9


def test_managed_and_external_time_are_told_apart(kitchen):
    stacks = folded(kitchen, "--by", "method")
    assert weight_of(stacks, "Kitchen.Cook.Stir") > weight_of(stacks, "Kitchen.Cook.Stir", "[external]")
    assert weight_of(stacks, "System.Threading.Thread.Sleep", "[external]") > weight_of(
        stacks, "System.Threading.Thread.Sleep"
    )
    assert "wall time, at safe points" in profile(kitchen).decode()


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_top_shows_the_source_of_hot_lines(kitchen, tmp_path, encoding, newline):
    (tmp_path / "Kitchen.cs").write_text(
        (SOURCE / "Kitchen.cs").read_text(), encoding=encoding, newline=newline
    )
    top = profile(kitchen, "--event", "exception", "--source-map", f"/src/kitchen={tmp_path}").decode()
    assert re.search(
        r"^ +40 +[\d.]+% +40 +[\d.]+% +Kitchen.Cook.Burn\n"
        rf" +30 .* Kitchen.cs:{line_of('timeout')}  throw new TimeoutException\(\); // timeout\n",
        top,
        re.M,
    )
    assert re.search(r"^ +30 +[\d.]+% +System.TimeoutException$", top, re.M)


def test_top_leaves_out_source_that_has_moved(kitchen, tmp_path):
    (tmp_path / "Kitchen.cs").write_text("// other\n" * 500)
    top = profile(kitchen, "--event", "exception", "--source-map", f"/src/kitchen={tmp_path}").decode()
    assert f"Kitchen.cs:{line_of('timeout')}\n" in top and "other" not in top


def test_pprof_compares_two_releases_line_by_line(kitchen, tmp_path):
    # A new method at the top renumbers tokens and lambdas, and moves all code.
    text = (SOURCE / "Kitchen.cs").read_text().replace("Range(0, 40)", "Range(0, 80)")
    (tmp_path / "kitchen").mkdir()
    (tmp_path / "kitchen" / "Kitchen.cs").write_text(
        text.replace("object plate;", "object plate; static Action New() => () => Rest();")
    )
    later = record_kitchen(dotnet.build(tmp_path / "kitchen"), tmp_path / "later.nettrace")
    for trace, name in ((kitchen, "1"), (later, "2")):
        profile(trace, "--event", "exception", "--format", "pprof", "-o", tmp_path / name)
    report = pprof("-top", "-lines", "-nodefraction=0", "-diff_base", tmp_path / "1", tmp_path / "2")
    changed = re.findall(r"^ +(-?[1-9]\d*) .*%  (.*)$", report, re.M)
    assert changed == [
        ("30", f"Kitchen.Cook.Burn /src/kitchen/Kitchen.cs:{line_of('timeout')}"),
        ("10", f"Kitchen.Cook.Burn /src/kitchen/Kitchen.cs:{line_of('format')}"),
    ]
    assert re.search(r" 60 .*System.TimeoutException", pprof("-tags", tmp_path / "2"))


def test_pprof_totals_are_those_of_folded(kitchen, tmp_path):
    for event, unit in (("samples", ""), ("alloc", "B")):
        profile(kitchen, "--event", event, "--format", "pprof", "-o", tmp_path / event)
        total = sum(folded(kitchen, "--event", event).values())
        assert f"of {total}{unit} total" in pprof("-top", *(["-unit=B"] if unit else []), tmp_path / event)


def speedscope(trace, *arguments):
    """Checks the file by speedscope's schema, and gives each thread's samples as (stack, weight)."""
    document = json.loads(profile(trace, "--format", "speedscope", *arguments))
    jsonschema.validate(document, json.loads((judge("speedscope") / "file-format-schema.json").read_text()))
    names = [entry["name"] for entry in document["shared"]["frames"]]
    return {
        thread["name"]: [
            (tuple(names[i] for i in stack), weight)
            for stack, weight in zip(thread["samples"], thread["weights"], strict=True)
        ]
        for thread in document["profiles"]
    }


@pytest.mark.parametrize("event", ["samples", "alloc"])
def test_speedscope_has_the_stacks_of_folded(kitchen, event):
    totals = Counter()
    for samples in speedscope(kitchen, "--event", event).values():
        for stack, weight in samples:
            totals[stack] += weight
    assert totals == folded(kitchen, "--event", event)


MAIN = Method(0x1000, method_id=1, type="App", name="Main")
WORK = Method(0x2000, method_id=2, type="App", name="Work")
ROWS = [(0, 0), (7, 0x10), (9, 0x20)]


def two_methods(work=WORK):
    trace = Trace()
    trace.load(MAIN, ROWS)
    trace.load(work, ROWS)
    return trace


def test_only_the_interrupted_instruction_is_no_return_address():
    trace = two_methods()
    sample(trace, 0x2010, 0x1010)
    sample(trace, 0x2010, 0x1040, kind=EXTERNAL)
    assert folded(trace) == {
        ("App.Main (IL_0000)", "App.Work (IL_0007)"): 1,
        ("App.Main (IL_0009)", "App.Work (IL_0000)", "[external]"): 1,
    }


def test_unknown_frames_and_missing_stacks_stay_visible():
    trace = two_methods()
    sample(trace, 0x9000, 0x1001)
    sample(trace)
    sample(trace, *[0x2001] * 99)
    sample(trace, *[0x2001] * 100)
    assert folded(trace, "--by", "method") == {
        ("App.Main", "[unknown]"): 1,
        ("[no stack]",): 1,
        ("App.Work",) * 99: 1,
        ("[truncated stack]", *["App.Work"] * 100): 1,
    }
    assert ("App.Main (IL_0000)", "[unknown] (0x9000)") in folded(trace)
    assert re.search(r"^ +2 +50.0% +0.0% +2 +50.0% +App.Work$", profile(trace).decode(), re.M)


def test_top_shows_weight_without_an_offset_and_costly_calls():
    trace = Trace()
    trace.load(MAIN, [(-1, 0), (7, 0x10), (9, 0x20)])
    trace.load(WORK, ROWS)
    for stack in [(0x1001,)] * 3 + [(0x1011,)] * 2 + [(0x2001, 0x1021)]:
        sample(trace, *stack)
    rows = r"App.Main\n +3 .* \(no IL offset\)\n +2 .* IL_0007\n +0 .* 1 .* IL_0009\n"
    assert re.search(rows, profile(trace).decode())


def test_tiers_are_apart_on_request():
    trace = two_methods()
    trace.load(replace(WORK, start=0x3000, flags=TIER1, native_version=1), ROWS)
    for address in (0x2001, 0x3001, 0x3001):
        sample(trace, address)
    assert folded(trace) == {("App.Work (IL_0000)",): 3}
    assert folded(trace, "--tiers", "--by", "method") == {("App.Work [tier0]",): 1, ("App.Work [tier1]",): 2}


def test_time_ranges_share_no_sample():
    trace = two_methods()
    for second in (1, 2, 3):
        sample(trace, 0x2001, time=second * 10**9)
    assert sum(folded(trace, "--to", "2s").values()) == 1
    assert sum(folded(trace, "--from", "2000ms").values()) == 2
    assert sum(folded(trace, "--from", 2 * 10**9, "--to", "2.5s").values()) == 1
    assert b"time range" in run("profile", "-", "--from", "4s", input=trace.bytes(), status=1).stderr


@pytest.mark.parametrize("seed", range(5))
def test_each_sample_gets_the_code_of_its_time(seed):
    rng, trace, owners, expected = random.Random(seed), two_methods(), {}, {1: [], 2: []}
    for step in range(1500):
        start = 0x5000 + 0x100 * rng.randrange(4)
        if rng.random() < 0.8:
            thread = rng.choice((1, 2))
            sample(trace, start + 1, 0x1001, thread=thread)
            expected[thread].append(f"dynamicClass.{owners[start].name}" if start in owners else "[unknown]")
        elif start in owners:
            trace.unload(owners.pop(start), thread=3)
        else:
            owners[start] = Method(start, flags=DYNAMIC | JITTED, token=0, type="dynamicClass", name=f"M{step}")
            trace.load(owners[start], thread=3)
    trace.events.sort(key=lambda event: event.thread)  # As in a real file, order holds only within a thread.
    threads = speedscope(trace, "--by", "method")
    for thread, names in expected.items():
        assert [
            stack[-1] for stack, weight in threads[f"Thread {thread} of process 4711"] for _ in range(weight)
        ] == names


def test_code_whose_unload_may_be_lost_is_marked():
    trace = Trace()
    trace.load(Method(0x5000, flags=DYNAMIC | JITTED, token=0, type="dynamicClass", name="M"))
    sample(trace, 0x5001)
    sample(trace, 0x5001)
    trace.lose(2)
    sample(trace, 0x5001)
    stacks = folded(trace)
    assert stacks[("dynamicClass.M",)] >= 1 and stacks[("dynamicClass.M [uncertain]",)] >= 1


def test_dotnet_9_calls_every_sample_external():
    trace = two_methods()
    versions = struct.pack("<10HIB", 0, 2, 9, 0, 4, 0, 9, 0, 4, 0, 0, 0)
    trace.event(RUNTIME, 187, versions + utf16("") + bytes(16) + utf16("/dotnet/9.0.4/libcoreclr.so"))
    sample(trace, 0x2001, kind=EXTERNAL)
    assert folded(trace) == {("App.Work (IL_0000)",): 1}
    assert b"cannot be told apart" in profile(trace)


def test_a_wait_that_never_ends_lasts_to_the_end_of_the_trace():
    trace = two_methods()
    trace.event(RUNTIME, 81, stack=(0x1001,), time=10_000, thread=2)
    trace.event(RUNTIME, 81, stack=(0x2001,), time=20_000)
    trace.event(RUNTIME, 91, bytes(3), time=50_000)
    assert folded(trace, "--event", "contention", "--weight", "amount", "--by", "method") == {
        ("App.Main",): 40_000,
        ("App.Work",): 30_000,
    }


def test_random_allocation_samples_supersede_ticks(tmp_path):
    trace = tmp_path / "both.nettrace"
    run(
        "collect",
        "--alloc",
        "--providers",
        f"{RUNTIME}:0x80000000000:4",
        "-o",
        trace,
        "--",
        *dotnet.command(dotnet.build("kitchen")),
    )
    assert sum(folded(trace, "--event", "alloc").values()) == pytest.approx(40.5e6, rel=0.3)


@pytest.mark.parametrize(
    "event, option",
    [("samples", "--cpu"), ("alloc", "--alloc"), ("exception", "--exceptions"), ("contention", "--contention")],
)
def test_trace_without_the_event_says_how_to_record_it(event, option, tmp_path):
    done = run("profile", "-", "--event", event, "-o", tmp_path / "out", input=two_methods().bytes(), status=1)
    assert f"ilmap collect {option}".encode() in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options", [["--from", "1.5"], ["--to", "-1"], ["--from", "2s", "--to", "1s"], ["--limit", "0"]]
)
def test_wrong_usage(options):
    assert run("profile", DATA / "shop" / "shop.nettrace", *options, status=2).stderr


@pytest.fixture
def hostile():
    trace = two_methods(replace(WORK, name=HOSTILE))
    for stack in [(0x2001, 0x1001)] * 3 + [(0x1001,)]:
        sample(trace, *stack)
    return trace


def test_names_stay_text(hostile, tmp_path):
    escaped = HOSTILE.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
    assert folded(hostile, "--by", "method") == {
        ("App.Main", "App." + escaped.replace(";", "\\x3b")): 3,
        ("App.Main",): 1,
    }
    assert f"  App.{escaped}\n" in profile(hostile).decode()
    assert speedscope(hostile, "--by", "method")["Thread 1 of process 4711"][0] == (
        ("App.Main", f"App.{HOSTILE}"),
        3,
    )
    profile(hostile, "--format", "pprof", "-o", tmp_path / "p")
    assert f"App.{escaped}" in pprof("-raw", tmp_path / "p")


def test_flame_graph_draws_zooms_and_searches_in_a_browser(hostile):
    seen = in_browser(
        profile(hostile, "--format", "flamegraph", "--by", "method"),
        """
        const frames = () => [...document.querySelectorAll(".frame")];
        const shape = () => Object.fromEntries(frames().map(frame =>
            [frame.title.replace(/: \\d+ samples.*$/, ""), frame.offsetWidth / frame.parentNode.clientWidth]));
        const whole = shape(), box = document.getElementById("search");
        box.value = "<\\/SCRIPT>";
        box.dispatchEvent(new Event("input"));
        const matched = document.getElementById("matched").textContent;
        document.querySelector(".match").click();
        const zoomed = shape();
        document.getElementById("reset").click();
        return {whole, matched, zoomed, reset: shape(), injected: document.images.length + (window.pwned || 0),
                fetched: performance.getEntriesByType("resource").length};
    """,
    )
    assert (
        seen["whole"]
        == seen["reset"]
        == pytest.approx({"all": 1, "App.Main": 1, f"App.{HOSTILE}": 0.75}, abs=0.01)
    )
    assert seen["zoomed"] == {"all": 1, "App.Main": 1, f"App.{HOSTILE}": 1}
    assert (seen["matched"], seen["injected"], seen["fetched"]) == ("Matched: 75.0%", 0, 0)
