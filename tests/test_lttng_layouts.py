"""Synthetic traces for what no recording has: other layouts, typed events, hard joins, and MonoVM."""

import random
import shutil
from dataclasses import replace

import pytest

from support import ctf, nettrace
from support.containers import codes
from support.nettrace import COLD, JITTED, Method
from support.project import dump, run

METHOD = Method(0x1000)
MONO = Method(0x1000, flags=JITTED, instance=9)


def load(method):
    return "DotNETRuntime:MethodLoadVerbose_V1", method.payload()


def il_map(method, il, name="DotNETRuntime:MethodILToNativeMap"):
    return name, method.map_payload([(il, 0)])


def packet(trace, start, *events, **where):
    """The events are a microsecond apart."""
    return trace.packet([(start + 1000 * index, *event) for index, event in enumerate(events)], **where)


def first_offsets(result):
    return [code["map"][0]["il"] if code["map"] else None for code in result["code_versions"]]


@pytest.mark.parametrize(
    "layout", [{}, {"aligned": True}, {"aligned": True, "bits": 32}, {"old": True}], ids=str
)
def test_random_events_give_what_they_give_in_nettrace(layout, tmp_path):
    generator, trace, twin = random.Random(4), ctf.Trace(**layout), nettrace.Trace(pid=1)
    for index in range(200):
        method = Method(0x1000 * (index + 1), method_id=generator.randrange(1, 9), name="é" * (index % 11))
        entries = [(generator.randrange(99), generator.randrange(64)) for _ in range(1 + index % 7)]
        typed = "DotNETRuntime:MethodLoadVerbose", [
            ("Q", method.method_id),
            ("Q", method.module_id),
            ("Q", method.start),
            ("I", method.size),
            ("I", method.token),
            ("I", method.flags),
            ("s", method.type),
            ("s", method.name),
            ("s", method.signature),
        ]
        time = twin.load(method, entries, time=2000 * index)
        # The thread moves between CPUs, also between a load and its map.
        for event in generator.choice([load(method), typed]), (
            il_map(method, 0)[0],
            method.map_payload(entries),
        ):
            packet(trace, 5000 + time, event, cpu=generator.randrange(70))
            time += 1000
    result = dump(trace.write(tmp_path))
    assert result["code_versions"] == dump(twin.bytes())["code_versions"]
    assert result["processes"][0]["pointer_size"] * 8 == layout.get("bits", 64)
    assert result["trace"]["start_utc"] == "2023-11-14T22:13:20.000005000Z"


def test_a_long_stream_is_shared_out_with_the_same_result(tmp_path):
    trace = ctf.Trace()
    methods = [Method(0x1000 * index, name="x" * 20000) for index in range(1, 250)]
    events = [event for index, method in enumerate(methods) for event in (load(method), il_map(method, index))]
    # Every packet, and so every job, ends between a load and its map.
    for index in range(-1, len(events), 2):
        packet(trace, 10000 + 1000 * index, *events[max(index, 0) : index + 2])
    result = dump(trace.write(tmp_path))
    assert first_offsets(result) == list(range(len(methods)))
    assert result == dump(tmp_path, "--threads", 1)


def test_without_threads_a_map_goes_to_the_only_unpaired_load(tmp_path):
    other, twice = replace(METHOD, start=0x2000, method_id=2), replace(METHOD, start=0x3000, method_id=3)
    listed = replace(METHOD, start=0x5000, method_id=5)
    trace = packet(
        ctf.Trace(contexts=()),
        1,
        load(METHOD),
        load(other),
        il_map(METHOD, 1),
        il_map(other, 2),
        load(twice),
        load(replace(twice, start=0x4000)),
        il_map(twice, 3),
        il_map(twice, 4),
        il_map(listed, 5, "DotNETRuntimeRundown:MethodDCEndILToNativeMap"),
        load(replace(METHOD, start=0x6000, method_id=6)),
        ("DotNETRuntimeRundown:MethodDCEndVerbose_V1", listed.payload()),
    )
    result = dump(trace.write(tmp_path))
    assert first_offsets(result) == [1, 2, None, None, 5, None]
    assert result["trace"]["orphan_maps"] == 2


@pytest.mark.parametrize("contexts", [(), ("vpid", "vtid")], ids=["no contexts", "contexts"])
@pytest.mark.parametrize("loss", ["discard", "missing packet"])
def test_a_loss_parts_a_load_from_the_next_map(contexts, loss, tmp_path):
    trace = packet(ctf.Trace(contexts=contexts), 1, load(METHOD))
    packet(trace, 2000, il_map(METHOD, 1), load(replace(METHOD, start=0x2000)))
    packet(trace, 4000, il_map(METHOD, 2), discarded=2 if loss == "discard" else 0)
    del trace.streams[0][1]
    if loss == "discard":
        trace.streams[0][1][64] = 1  # Its sequence number.
    result = dump(trace.write(tmp_path))
    assert first_offsets(result) == [None]
    assert result["trace"]["lost_events"] == (2 if loss == "discard" else 0)


def test_a_cut_stream_costs_the_others_no_table(tmp_path):
    trace = packet(ctf.Trace(), 1, ("app:other", [("I", 1)]))
    trace.streams[0].append(b"\xc1\x1f")
    packet(trace, 5000, load(MONO), il_map(MONO, 7), cpu=1)
    result = dump(trace.write(tmp_path))
    assert first_offsets(result) == [7] and not result["trace"]["complete"]


@pytest.mark.parametrize("form", ["folder", "zip", "gztar"])
def test_a_session_that_no_process_joined_is_an_empty_trace(form, tmp_path):
    root = tmp_path / "app.trace"
    (root / "lttngTrace/auto/ust").mkdir(parents=True)
    (root / "perfcollect.log").write_text("Log started\n")
    trace = root if form == "folder" else shutil.make_archive(tmp_path / "packed", form, root)
    result = dump(trace)
    assert (result["trace"]["format"], codes(result)) == ("ctf", {"empty_trace"})
    assert "liblttng-ust.so.0" in run("info", trace).stdout
    (root / "lttngTrace/auto/ust").rename(root / "rust")
    assert "holds no trace" in run("info", root, status=1).stderr


def test_perfcollect_zip_with_a_kernel_trace_and_no_maps(tmp_path):
    root = tmp_path / "app.trace/lttngTrace/auto"
    packet(ctf.Trace(), 10, load(METHOD)).write(root / "ust/uid/0/64-bit")
    packet(ctf.Trace(domain="kernel"), 5, ("sched_switch", [("I", 1)])).write(root / "kernel")
    (tmp_path / "app.trace/perfcollect.log").write_text("Log started\n")
    zipped = shutil.make_archive(tmp_path / "app.trace", "zip", tmp_path, "app.trace")
    result = dump(zipped)
    assert (result["trace"]["events"], len(result["code_versions"])) == (1, 1)
    assert "-rawevents" in run("info", zipped).stdout
    assert "liblttng-ust.so.0" in run("info", root / "kernel").stdout


@pytest.mark.parametrize("rundown", [False, True])
def test_monovm_over_eventpipe(rundown):
    trace = nettrace.Trace()
    announce = trace.rundown if rundown else trace.load
    announce(MONO, [(0, MONO.size)])
    announce(replace(MONO, start=0x2000, method_id=2), [(9, 20), (0, 4), (3, 4)])
    announce(replace(MONO, start=0x10000, size=7000, method_id=3), [(index, index) for index in range(7000)])
    precompiled = replace(MONO, start=0x20000, method_id=4, flags=0)
    announce(precompiled, [(5, 0)] if rundown else None)
    announce(replace(precompiled, flags=COLD), None if rundown else [(5, 0)])
    placeholder, unsorted, large, doubled = dump(trace.bytes())["code_versions"]
    assert placeholder["map_status"] == "none"
    assert [(row["start"], row["il"]) for row in unsorted["map"]] == [(4, 0), (4, 3), (20, 9)]
    assert large["map_status"] == "complete" and large["map"][-1]["end"] == 7000
    assert (doubled["kind"], doubled["map"][0]["il"]) == ("precompiled", 5)
