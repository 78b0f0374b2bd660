"""The join and lifetime rules, on made-up traces for the cases that recordings rarely hold."""

import dataclasses
import random
import struct
import tempfile

import pytest

from support.nettrace import (
    COLD,
    DYNAMIC,
    HELPER,
    JITTED,
    OPTIMIZED,
    RUNDOWN,
    RUNTIME,
    TIER1,
    Method,
    Trace,
    utf16,
)
from support.project import dump, lookup

FIRST = Method(0x1000)
PROMOTED = Method(0x2000, flags=TIER1, native_version=1)
EMITTED = Method(
    0x3000, method_id=0x300, token=0, flags=DYNAMIC | OPTIMIZED, type="dynamicClass", name="lambda"
)
CORELIB = "/dotnet/System.Private.CoreLib.dll"


def columns(trace, *keys):
    return [tuple(version.get(key) for key in keys) for version in dump(trace.bytes())["code_versions"]]


def first_offsets(trace):
    """The IL offset of each version's first row, and the number of orphans."""
    document = dump(trace.bytes())
    return [v["map"][0]["il"] if v["map"] else None for v in document["code_versions"]], document["trace"][
        "orphan_maps"
    ]


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("pointer_size", [4, 8])
def test_a_record_has_what_its_events_said(compressed, pointer_size):
    trace = Trace(pointer_size=pointer_size, compressed=compressed)
    trace.module(guid=bytes(range(16)))
    trace.event(RUNTIME, 145, struct.pack("<QQII", 0x100, 0x200, 0x06000001, 33))
    loaded = trace.load(PROMOTED, [(-2, 0), (0, 20), (7, 0), (-3, 50), (-1, 20)], il_version=5)
    document = dump(trace.bytes())
    assert document["code_versions"] == [
        {
            "process": 0,
            "pid": 4711,
            "start": "0x2000",
            "size": 64,
            "method_id": "0x100",
            "module": 0,
            "module_id": "0x200",
            "token": "0x06000001",
            "type": "Shop.Cart",
            "name": "Total",
            "signature": "void  ()",
            "kind": "jit",
            "tier": "tier1",
            "native_version": 1,
            "il_version": 5,
            "load_ns": loaded,
            "unload_ns": None,
            "il_size": 33,
            "map_status": "complete",
            "map": [
                {"start": 0, "end": 0, "il": -2},
                {"start": 0, "end": 20, "il": 7},
                {"start": 20, "end": 20, "il": 0},
                {"start": 20, "end": 50, "il": -1},
                {"start": 50, "end": 64, "il": -3},
            ],
        }
    ]
    module = document["modules"][0]
    assert (module["path"], module["assembly"], module["flags"]) == ("/app/shop.dll", "shop", 8)
    assert module["pdb_id"] == "030201000504070608090a0b0c0d0e0f"
    assert document["processes"][0]["pointer_size"] == pointer_size
    assert document["trace"]["start_utc"] == "2024-02-29T12:30:15.250000000Z"
    assert document["trace"]["start_ticks"] == "1000000"


def test_threads_that_compile_one_method_keep_their_own_maps():
    trace = Trace()
    trace.load(FIRST, thread=1)
    trace.load(PROMOTED, thread=2)
    trace.event(RUNTIME, 190, FIRST.map_payload([(1, 0)]), thread=1)
    trace.event(RUNTIME, 190, PROMOTED.map_payload([(2, 0)]), thread=2)
    assert first_offsets(trace) == ([1, 2], 0)


def test_a_gap_parts_a_load_from_the_next_map():
    trace = Trace()
    trace.load(FIRST)
    trace.lose(2)
    trace.event(RUNTIME, 190, PROMOTED.map_payload([(2, 0)]))
    assert first_offsets(trace) == ([None], 1)


def test_a_gap_parts_a_rundown_map_from_the_next_method():
    trace = Trace()
    trace.event(RUNDOWN, 150, FIRST.map_payload([(1, 0)]))
    trace.lose(2)
    trace.rundown(PROMOTED)
    assert first_offsets(trace) == ([None], 1)


def test_a_gap_on_another_thread_costs_nothing():
    trace = Trace()
    trace.load(FIRST)
    trace.lose(5, thread=2)
    trace.event("Other", 1, thread=2)
    trace.event(RUNTIME, 190, FIRST.map_payload([(1, 0)]))
    assert first_offsets(trace) == ([1], 0)


def test_a_map_of_another_method_or_version_or_a_second_one_is_an_orphan():
    trace = Trace()
    trace.load(FIRST)
    trace.event(RUNTIME, 190, PROMOTED.map_payload([(2, 0)], il_version=0))
    trace.load(PROMOTED)
    trace.event(RUNTIME, 190, EMITTED.map_payload([(3, 0)]))
    trace.event(RUNTIME, 190, PROMOTED.map_payload([(2, 0)]))
    trace.event(RUNDOWN, 150, FIRST.map_payload([(1, 0)]))
    assert first_offsets(trace) == ([None, None], 4)


def test_start_rundown_live_events_and_end_rundown_mix():
    trace = Trace()
    trace.event(RUNDOWN, 143, FIRST.payload())
    trace.event(RUNDOWN, 149, FIRST.map_payload([(1, 0)]))
    loaded = trace.load(PROMOTED)
    trace.rundown(FIRST, [(1, 0)])
    trace.rundown(PROMOTED, [(2, 0)])
    assert first_offsets(trace) == ([1, 2], 0)
    assert columns(trace, "load_ns", "il_version") == [(None, 0), (loaded, None)]


def test_a_plain_event_matches_a_verbose_one():
    trace = Trace()
    trace.load(FIRST, [(1, 0)], verbose=False)
    trace.load(PROMOTED, verbose=False)
    trace.rundown(FIRST)
    loaded = trace.load(EMITTED)
    unloaded = trace.unload(EMITTED, verbose=False)
    assert columns(trace, "name") == [("Total",), (None,), ("lambda",)]
    assert columns(trace, "load_ns", "unload_ns")[2] == (loaded, unloaded)


def test_kinds():
    trace = Trace()
    trace.rundown(Method(0x100, flags=2 << 7))
    trace.load(Method(0x200, method_id=0x200, module_id=0, token=0, flags=HELPER, name="JIT_WriteBarrier"))
    trace.event(RUNTIME, 88, struct.pack("<HQQII", 0, 0x200, 0x300, 0, 0) + utf16("Native") + utf16("getpid"))
    trace.load(dataclasses.replace(EMITTED, start=0x300, name="IL_STUB_PInvoke"))
    trace.load(EMITTED)
    assert columns(trace, "kind", "stub_target") == [
        ("precompiled", None),
        ("helper", None),
        ("stub", "Native.getpid"),
        ("dynamic", None),
    ]


def test_a_cold_part_is_its_own_record_and_leaves_the_map_to_its_body():
    trace = Trace()
    trace.load(FIRST)
    trace.load(Method(0x9000, flags=JITTED | COLD))
    trace.event(RUNTIME, 190, FIRST.map_payload([(1, 0)]))
    assert first_offsets(trace) == ([1, None], 0)
    assert columns(trace, "cold") == [(None,), (True,)]


# On Windows the instance is often 9, which is also Mono's.
@pytest.mark.parametrize("instance", [0, 9])
def test_a_map_at_the_cap_ends_in_an_empty_row(instance):
    trace = Trace()
    trace.load(Method(0x1000, size=20000, instance=instance), [(il or -2, 2 * il) for il in range(7000)])
    ((status, rows),) = columns(trace, "map_status", "map")
    assert (status, len(rows), rows[-1]) == ("capped", 7000, {"start": 13998, "end": 13998, "il": 6999})
    assert [a["region"] for a in lookup_in(trace, [0x1000 + 13997, 0x1000 + 13998])] == ["il", "past_cap"]


def test_the_loser_of_a_race_repeats_the_load():
    trace = Trace()
    trace.load(FIRST, [(1, 0)], thread=1)
    trace.load(FIRST, [(1, 0)], thread=2)
    assert first_offsets(trace) == ([1], 0)


def test_lifetimes_follow_time_and_not_file_order():
    trace = Trace()
    for time in (10, 30):
        trace.load(EMITTED, time=time)
    for time in (20, 40):
        trace.unload(EMITTED, time=time, thread=2)
    assert columns(trace, "load_ns", "unload_ns") == [(10, 20), (30, 40)]


def test_a_load_ends_all_that_it_overlaps():
    trace = Trace()
    for start in (0x1000, 0x1040, 0x1080, 0x10C0):
        trace.load(dataclasses.replace(EMITTED, start=start, method_id=start))
    time = trace.load(dataclasses.replace(EMITTED, start=0x103F, size=0x42))
    assert columns(trace, "start", "unload_ns") == [
        ("0x1000", time),
        ("0x103f", None),
        ("0x1040", time),
        ("0x1080", time),
        ("0x10c0", None),
    ]


def test_a_reused_module_id_is_another_module():
    trace = Trace()
    for path in ("/a.dll", "/b.dll", "/b.dll"):
        trace.module(path=path, collectible=True)
        trace.load(FIRST)
        trace.module(path=path, how="unload", collectible=True)
    assert [m["assembly"] for m in dump(trace.bytes())["modules"]] == ["a", "b", "b"]
    assert columns(trace, "module", "unload_reason") == [(index, "module_unload") for index in range(3)]


def test_lost_events_never_give_code_the_module_of_another():
    trace = Trace()
    trace.module(path="/app/first.dll", collectible=True)
    trace.load(FIRST)
    trace.lose(4)  # The unload of that module, and the load of another with its id.
    trace.load(Method(0x2000, method_id=0x101))
    trace.lose(4)
    trace.module(path="/app/third.dll", collectible=True)
    trace.load(Method(0x3000, method_id=0x102))
    assert columns(trace, "module") == [(0,), (None,), (1,)]


def test_code_that_a_whole_rundown_lacks_is_not_of_the_module_that_it_names():
    trace, later = Trace(), Method(0x2000, method_id=0x101)
    trace.load(FIRST)
    trace.load(later)
    trace.rundown(later)
    trace.module(how="rundown", collectible=True)
    trace.event(RUNDOWN, 146)
    assert columns(trace, "module") == [(None,), (0,)]


def test_code_from_before_the_core_librarys_load_outlasts_a_loss():
    trace = Trace()
    trace.load(FIRST)
    trace.lose(1)
    trace.module(path=CORELIB)
    trace.rundown(FIRST)
    assert columns(trace, "module", "unload_ns") == [(0, None)]


@pytest.mark.parametrize("name, certain", [("IL_STUB_PInvoke", True), ("InvokeStub_Cart.Total", False)])
def test_only_a_stub_that_can_be_freed_needs_its_load(name, certain, tmp_path):
    trace = Trace()
    trace.rundown(dataclasses.replace(EMITTED, name=name))
    (tmp_path / "trace").write_bytes(trace.bytes())
    assert lookup(tmp_path / "trace", [hex(EMITTED.start)])[0]["certain"] == certain


def test_a_rundown_gives_its_methods_to_the_module_that_it_names():
    trace = Trace()
    trace.module(path="/a.dll", collectible=True)
    trace.load(FIRST)
    trace.lose(4)
    trace.rundown(PROMOTED)
    trace.module(path="/b.dll", how="rundown", collectible=True)
    assert columns(trace, "module", "unload_reason") == [(0, "replaced"), (1, None)]


@pytest.mark.parametrize("rundown", [True, False])
def test_an_exit_is_no_end_for_lookups(rundown):
    trace = Trace()
    trace.module(0x10, CORELIB)
    trace.module()
    for method in (FIRST, EMITTED):
        trace.load(method)
    for method in (EMITTED, FIRST):
        trace.unload(method)
    trace.module(how="unload")
    trace.module(0x10, CORELIB, how="unload")
    for method in (FIRST, EMITTED) if rundown else ():
        trace.rundown(method)
    assert columns(trace, "unload_reason") == [(None if rundown else "exit",)] * 2
    assert all(answer["found"] for answer in lookup_in(trace, [0x1000, 0x3000], trace.now))


def test_a_dynamic_method_in_the_rundown_is_not_the_one_that_was_unloaded():
    trace = Trace()
    unloaded = trace.unload(EMITTED)
    trace.rundown(EMITTED, time=10**9)
    assert columns(trace, "load_ns", "unload_ns") == [(None, unloaded), (None, None)]


def test_an_entry_point_is_listed_apart_until_a_rundown_completes_it():
    trace = Trace()
    for start in (0x1000, 0x2000, 0):
        names = utf16("Shop.Cart") + utf16("Total") + utf16("void  ()")
        trace.event(RUNTIME, 159, struct.pack("<Q", 0x100) + names + struct.pack("<QH", start, 0))
    trace.rundown(Method(0x1000, flags=0))
    document = dump(trace.bytes())
    assert [(v["start"], v["size"], v["module_id"]) for v in document["code_versions"]] == [
        ("0x1000", 64, "0x200")
    ]
    assert [(v["start"], v["name"]) for v in document["entry_points"]] == [("0x2000", "Total")]


def test_a_short_payload_is_reported_and_parts_its_neighbours():
    trace = Trace()
    trace.load(FIRST)
    trace.event(RUNTIME, 143, PROMOTED.payload()[:40])
    trace.event(RUNTIME, 190, PROMOTED.map_payload([(2, 0)]))
    assert first_offsets(trace) == ([None], 1)
    assert "bad_payload" in [d["code"] for d in dump(trace.bytes())["diagnostics"]]


def test_any_name_survives_and_stays_text():
    names = ['q"\\', "a\nb\x1b[2J\x7f\x9b", "é漢😀", "x" * 30000, "", "lone\ud800"]
    trace = Trace()
    for index, name in enumerate(names):
        trace.load(Method(0x1000 * (index + 1), name=name, type=name))
    expected = [name.replace("\ud800", "\ufffd") for name in names]
    assert columns(trace, "name", "type") == list(zip(expected, expected))


def lookup_in(trace, addresses, time=None):
    with tempfile.NamedTemporaryFile() as file:
        file.write(trace.bytes())
        file.flush()
        times = time if isinstance(time, list) else [time] * len(addresses)
        return lookup(
            file.name, [f"{a:x}" + (f"@{t}" if t is not None else "") for a, t in zip(addresses, times)]
        )


@pytest.mark.parametrize("seed", range(4))
def test_lookups_agree_with_a_simulated_code_heap(seed):
    chance, trace, live, history = random.Random(seed), Trace(), [], []
    for number in range(1500):
        start, size = 0x1000 + chance.randrange(2000), chance.choice([1, 8, 40, 300])
        for entry in [
            e for e in live if chance.random() < 0.02 or (e[0].start < start + size and start < e[2])
        ]:
            live.remove(entry)
            entry[3] = trace.unload(entry[0], thread=2)
        method = dataclasses.replace(EMITTED, start=start, size=size, name=f"m{number}")
        live.append([method, trace.load(method), start + size, 2**62])
        history.append(live[-1])
    trace.events.sort(key=lambda event: (event.time // 200_000, event.thread))
    addresses = [0x1000 + chance.randrange(-10, 2310) for _ in range(400)]
    times = [chance.randrange(trace.now) for _ in addresses]
    for address, time, timed, untimed in zip(
        addresses, times, lookup_in(trace, addresses, times), lookup_in(trace, addresses)
    ):
        owners = [entry for entry in history if entry[0].start <= address < entry[2]]
        assert [timed.get("name")] == ([e[0].name for e in owners if e[1] <= time <= e[3]] or [None])
        assert timed.get("certain", True)
        assert untimed.get("name") == (owners[-1][0].name if owners else None)
        if len(owners) > 1:
            assert (untimed["certain"], untimed["candidate_count"]) == (False, len(owners))
            assert [c["name"] for c in untimed["candidates"]] == [e[0].name for e in owners[::-1][:16]]
