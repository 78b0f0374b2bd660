"""netperf and nettrace 6."""

import json
import random
import shutil
import struct
import subprocess

import pytest

from support import dotnet, nettrace
from support.containers import ENTRIES, check_published_counts, codes, folded, loads, mapped, numbered, tables
from support.eventpipe import FLUSH_METADATA, FLUSH_THREADS, Netperf, Nettrace6, convert, string
from support.nettrace import Method, Trace
from support.precompiled import TOOLS
from support.project import DATA, companion, dump, lookup, read_tsv, recordings, run, unzstd

WRITERS = {
    "netperf1": lambda: Netperf(1),
    "netperf2": lambda: Netperf(2),
    "netperf3": lambda: Netperf(3),
    "v6": Nettrace6,
    "v6-plain": lambda: Nettrace6(compressed=False),
    "v6-machine": lambda: Nettrace6(machine=True),
}
every_writer = pytest.mark.parametrize("make", WRITERS.values(), ids=WRITERS)


@pytest.fixture(scope="module")
def list_events(tmp_path_factory):
    library = TOOLS / "traceevent" / "Microsoft.Diagnostics.Tracing.TraceEvent.dll"
    if not library.exists():
        pytest.skip("TraceEvent is not installed: run tests/setup/traceevent.sh")
    dll = dotnet.install(dotnet.build("list_events", f"-r:{library}"), tmp_path_factory.mktemp("list_events"))
    for dependency in library.parent.glob("Microsoft.*.dll"):
        shutil.copy(dependency, dll.parent)

    def read(data):
        (dll.parent / "trace").write_bytes(data)
        return json.loads(
            subprocess.run(dotnet.command(dll, dll.parent / "trace"), stdout=subprocess.PIPE, check=True).stdout
        )

    return read


@pytest.fixture
def read(list_events):
    """Dumps a synthetic trace, once TraceEvent has found as many events and losses in it."""

    def checked(data):
        result, theirs = dump(data), list_events(data)
        assert (result["trace"]["events"], result["trace"]["lost_events"]) == (
            len(theirs["events"]),
            theirs["lost"],
        )
        return result

    return checked


@pytest.fixture(scope="module")
def real_run():
    return nettrace.read(unzstd(DATA / "v6" / "shapes-net9.nettrace.zst"))


@pytest.mark.parametrize("path", recordings("public/*.netperf*"))
def test_published_counts(path):
    check_published_counts(path)


def test_lookups_in_netperf_equal_the_runtimes_own_answers():
    trace = DATA / "truth" / "orchard-net2.1.netperf.zst"
    rows = read_tsv(companion(trace, ".truth.tsv"))
    maps = {version["start"]: version["map"] for version in dump(trace)["code_versions"]}
    answers = lookup(trace, [f"{row['address']}@{row['time_ns']}" for row in rows])
    assert len(answers) == len(rows) > 1000
    for row, answer in zip(rows, answers):
        if not row["note"].endswith(",mapped"):
            assert answer.get("il_offset") is None, row
            continue
        # The runtime answers for a prolog, an epilog or unmapped code with the first or last offset.
        last = max(entry["il"] for entry in maps[answer["start"]])
        il_offset = {"il": answer["il_offset"], "epilog": last}.get(answer["region"], 0)
        assert (answer["native_offset"], il_offset) == (int(row["native_offset"]), int(row["il_offset"])), row
        assert row["method"].endswith("." + answer["name"]), row


@pytest.mark.parametrize("name", ["netperf3", "v6", "v6-plain", "v6-machine"])
def test_traceevent_reads_what_the_writers_wrote(list_events, name):
    trace, writer = loads(70, threads=3), WRITERS[name]()
    convert(trace, writer)
    assert list_events(writer.finish()) == {
        "events": [[event.time, 100, event.thread, event.id, event.payload.hex()] for event in trace.events],
        "lost": 0,
    }


@every_writer
def test_a_real_run_gives_the_same_tables_in_every_format(real_run, make):
    writer = make()
    convert(real_run, writer)
    result, original = dump(writer.finish()), dump(DATA / "v6" / "shapes-net9.nettrace.zst")
    if getattr(writer, "version", 0) == 1:  # It has no room for what later runtimes append to their events.
        assert [v["map"] for v in result["code_versions"]] == [v["map"] for v in original["code_versions"]]
    else:
        assert tables(result) == tables(original)
    assert result["trace"]["events"] == len(real_run.events) and not result["diagnostics"]


@every_writer
def test_pieces_and_threads_do_not_matter(tmp_path, make):
    writer = make()
    convert(loads(6000, threads=5), writer, events_per_block=777)
    (tmp_path / "trace").write_bytes(writer.finish())
    one, many = (run("dump", tmp_path / "trace", "--threads", count).stdout for count in (1, 4))
    assert one == many and mapped(json.loads(one)) == set(range(6000))


@every_writer
def test_a_cut_file_keeps_every_whole_event(make):
    trace, writer = loads(100), make()
    convert(trace, writer)
    data = writer.finish()
    for number in 0, 24, 25, 60:
        payload = trace.events[2 * number + 1].payload
        end = data.index(payload) + len(payload)
        for size, count in (end - 1, number), (end + 8, number + 1):
            result = dump(data[:size])
            assert (
                mapped(result) == set(range(count))
                and "cut" in codes(result)
                and not result["trace"]["complete"]
            )


@every_writer
@pytest.mark.parametrize("filler", [b"\0", b"\xa5"])
def test_reading_goes_on_after_damage(make, filler):
    writer = make()
    start = convert(loads(150), writer)[1]
    data = writer.finish()
    result = dump(data[:start] + filler * 300 + data[start + 300 :])
    assert mapped(result) >= set(range(50)) | set(range(100, 150))
    assert "damaged" in codes(result) and "cut" not in codes(result) and not result["trace"]["complete"]


@every_writer
def test_random_damage_never_fails(make):
    rng, writer = random.Random(2), make()
    convert(loads(60), writer, events_per_block=20)
    whole = writer.finish()
    for _ in range(12):
        data = bytearray(whole)
        for _ in range(5):
            data[rng.randrange(130, len(data))] = rng.randrange(256)
        assert dump(bytes(data))["code_versions"]


@every_writer
def test_samples_have_their_stacks(tmp_path, make):
    trace, writer = loads(2), make()
    for _ in range(3):
        trace.event(
            nettrace.RUNTIME,
            80,
            nettrace.utf16("E") + nettrace.utf16("") + bytes(16),
            stack=(numbered(1).start + 8, numbered(0).start + 8),
        )
    convert(trace, writer, events_per_block=2)
    (tmp_path / "trace").write_bytes(writer.finish())
    ((stack, weight),) = folded(tmp_path / "trace", "--event", "exception").items()
    assert weight == 3 and stack.index("M0") < stack.index("M1")


def test_a_long_netperf_is_applied_as_it_is_read():
    trace, writer = Trace(), Netperf(3)
    for number in range(2500):
        trace.load(numbered(number, signature="x" * 2000), [(-2, 0), (number, 4)], thread=1 + number % 3)
    convert(trace, writer, events_per_block=10)
    result = dump(writer.finish()[:-1])
    assert mapped(result) == set(range(2500))
    assert 0 < result["trace"]["cut_ns"] <= result["code_versions"][-1]["load_ns"]


def test_netperf_1_has_stale_bytes_after_its_payloads():
    trace, writer = loads(3), Netperf(1)
    for event in trace.events:
        event.payload += b"\x5a" * 21
    convert(trace, writer)
    result = dump(writer.finish())
    assert mapped(result) == {0, 1, 2} and {
        version["native_version"] for version in result["code_versions"]
    } == {0}
    assert result["processes"][0]["pid"] is None


def test_other_serialized_files_are_not_netperf():
    data = Netperf(3).finish().replace(b"Trace", b"Graph")
    assert b"is not a trace" in run("dump", "-", input=data, status=1).stderr


def test_converted_v6_files_give_their_originals_tables():
    net9, net8 = dump(DATA / "v6" / "shapes-net9.nettrace.zst"), dump(
        DATA / "inlines" / "shapes-net8.nettrace.zst"
    )
    spec, machine = dump(DATA / "v6" / "spec.nettrace.zst"), dump(DATA / "v6" / "collect-linux.nettrace.zst")
    assert spec["code_versions"] == net9["code_versions"] and spec["modules"] == net9["modules"]
    for pid, original in (6190, net9), (6193, net8):
        assert tables(machine, pid, times=False) == tables(original, times=False)
    assert [process["name"] for process in machine["processes"]] == ["dotnet", "dotnet"]
    assert not spec["diagnostics"] and not machine["diagnostics"]


def test_a_later_major_version_is_refused_and_a_minor_one_read(read):
    assert b"version 7" in run("dump", "-", input=Nettrace6(major=7).finish(), status=1).stderr
    writer = Nettrace6(minor=3)
    writer.block(42, b"a block of a later version")
    convert(loads(2), writer)
    result = read(writer.finish())
    assert mapped(result) == {0, 1} and not result["diagnostics"]


def test_threads_without_a_pid_take_the_headers(read):
    writer = Nettrace6(ProcessId=4321)
    convert(loads(1), writer, pid=None)
    assert [version["pid"] for version in read(writer.finish())["code_versions"]] == [4321]


@pytest.mark.parametrize("label", [b"\x8a\x02", b"\x86" + string("Version") + b"\x02"])
def test_the_payload_decides_the_version_whatever_the_label_says(read, label):
    trace, writer = Trace(), Nettrace6()
    trace.load(Method(0x1000), ENTRIES)
    trace.load(Method(0x2000, native_version=2), ENTRIES, il_version=0)
    convert(trace, writer, label=label)
    assert [(v["native_version"], len(v["map"])) for v in read(writer.finish())["code_versions"]] == [
        (0, 4),
        (2, 4),
    ]


@pytest.mark.parametrize("machine", [False, True])
def test_pairs_outlast_flushes_samples_and_other_processes(read, machine):
    """Both processes use the same thread id, method id and address."""
    writer, method = Nettrace6(machine), Method(0x1000)
    writer.event(1, 143, method.payload(), pid=100)
    writer.cpu(2, [0x1004])
    writer.event(3, 143, method.payload(), pid=200)
    writer.point(FLUSH_THREADS | FLUSH_METADATA)
    writer.sequences = {}
    writer.event(4, 190, method.map_payload([(2, 0)]), pid=200)
    writer.event(5, 190, method.map_payload([(1, 0)]), pid=100)
    assert [(v["pid"], v["map"][0]["il"]) for v in read(writer.finish())["code_versions"]] == [
        (100, 1),
        (200, 2),
    ]


def test_a_gap_parts_a_pair_and_a_removed_thread_reports_its_loss(read):
    writer, method = Nettrace6(), Method(0x1000)
    writer.event(1, 143, method.payload())
    writer.lose(2)
    writer.event(2, 190, method.map_payload(ENTRIES))
    writer.lose(3)
    writer.remove()
    result = read(writer.finish())
    assert (result["trace"]["lost_events"], result["trace"]["orphan_maps"]) == (5, 1)


def test_collect_linux_reports_one_total_loss(read):
    writer = Nettrace6(machine=True)
    convert(loads(60), writer)
    writer.lose(1234)
    result = read(writer.finish())
    assert result["trace"]["lost_events"] == 1234 and mapped(result) == set(range(60))


SYMBOLS = {
    "instance void [app] Shop.Cart::Add(class Shop.Item,int32[])[OptimizedTier1]": (
        "Shop.Cart",
        "Add",
        "instance void  (class Shop.Item,int32[])",
        "jit",
        "tier1",
    ),
    "valuetype [lib]Pair`1<int32> [app] Box`1[int32]::global::I.Get(method void *(int32))[QuickJitted]": (
        "Box`1[int32]",
        "global::I.Get",
        "valuetype [lib]Pair`1<int32>  (method void *(int32))",
        "jit",
        "tier0",
    ),
    "int32 [System.Private.CoreLib] System.Math::Max(int32,int32)[PreJIT]": (
        "System.Math",
        "Max",
        "int32  (int32,int32)",
        "precompiled",
        "precompiled",
    ),
    "object [Anonymously Hosted] dynamicClass::lambda_method1(object)[Optimized]": (
        "dynamicClass",
        "lambda_method1",
        "object  (object)",
        "dynamic",
        "optimized",
    ),
    "void [app] Old::Untiered()": ("Old", "Untiered", "void  ()", "jit", None),
    "malloc": None,
    "std::vector<int>::operator[](unsigned long)": None,
    "GenerateResolveStub<Foo>": None,
}


def test_symbols_name_the_code_that_no_event_tells_of(read):
    """As in a real recording, symbols are dated before the loads of the same code."""
    writer, loaded = Nettrace6(machine=True), Method(0x9000, name="Loaded")
    writer.system(0, "ExistingProcess", 100, 1, "shop", "Unknown")
    for number, name in enumerate([*SYMBOLS, "void [app] Shop.Cart::Loaded()[QuickJitted]"], 1):
        writer.system(1, "ProcessSymbol", 100, number, 1, 0x1000 * number, 0x1000 * number + 0x40, name)
    writer.event(5, 143, loaded.payload())
    writer.event(6, 190, loaded.map_payload(ENTRIES))
    result = read(writer.finish())
    *named, last = result["code_versions"]
    assert [tuple(v[key] for key in ("type", "name", "signature", "kind", "tier")) for v in named] == [
        expected for expected in SYMBOLS.values() if expected
    ]
    assert {(v["size"], v["map_status"], v["load_ns"]) for v in named} == {(0x40, "none", None)}
    assert (last["name"], last["load_ns"], last["map_status"]) == ("Loaded", 5, "complete")
    assert result["processes"][0]["name"] == "shop"


def test_a_symbol_does_not_revive_code_that_was_unloaded(read):
    trace, writer = loads(1), Nettrace6(machine=True)
    trace.load(dynamic := numbered(1, flags=nettrace.DYNAMIC | nettrace.JITTED))
    trace.unload(dynamic)
    trace.load(Method(dynamic.start, size=0x20, name="M2"), time=10**9)
    trace.module(how="unload")
    for method in numbered(0), dynamic:
        name = f"void [app] Shop.Cart::{method.name}()[QuickJitted]"
        writer.system(1, "ProcessSymbol", 100, 1, 1, method.start, method.start + method.size, name)
    convert(trace, writer)
    writer.system(trace.now + 1, "ProcessExit", 100)
    assert [version["name"] for version in read(writer.finish())["code_versions"]] == ["M0", "M1", "M2"]


def test_symbols_and_samples_stay_with_their_lifetime_of_a_pid(read, tmp_path):
    writer = Nettrace6(machine=True, ExpectedCPUSamplingRate=10**6)
    for time, name in (10, "First"), (20, "Second"):
        writer.system(time, "ProcessCreate", 100, 1, name.lower(), "Unknown")
        writer.system(
            time + 1, "ProcessSymbol", 100, time, 1, 0x1000, 0x1040, f"void [app] App::{name}()[Optimized]"
        )
        for _ in range(time // 10):
            writer.cpu(time + 2, [0x1008])
        writer.system(time + 3, "ProcessExit", 100)
    (tmp_path / "trace").write_bytes(data := writer.finish())
    result = read(data)
    assert [(v["name"], result["processes"][v["process"]]["name"]) for v in result["code_versions"]] == [
        ("First", "first"),
        ("Second", "second"),
    ]
    assert {
        ("First" in stack, "Second" in stack): weight for stack, weight in folded(tmp_path / "trace").items()
    } == {(True, False): 1, (False, True): 2}


def test_an_event_of_an_undefined_thread_is_damage():
    writer = Nettrace6()
    convert(loads(1), writer)
    writer.flush()
    writer.block(4, struct.pack("<QII", 0, FLUSH_THREADS, 0))
    writer.event(9000, 143, numbered(1).payload())
    result = dump(writer.finish())
    assert len(result["code_versions"]) == 1 and "damaged" in codes(result)
