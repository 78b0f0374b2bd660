"""The tables of real traces against the runtime's own answers and other readers' counts."""

import collections
import random

import pytest

from support import nettrace
from support.project import companion, dump, read_tsv, recording, recordings, run, unzstd


def tables(document):
    """Each table, by all that identifies its body."""
    return {
        (v["start"], v["size"], v["method_id"], v["name"], v["native_version"], str(v["map"]))
        for v in document["code_versions"]
        if v["map"]
    }


@pytest.mark.parametrize("trace", recordings("rejit/*.nettrace.zst"))
def test_every_table_equals_the_profiler_api(trace):
    bodies = collections.defaultdict(list)
    for row in read_tsv(companion(trace, ".maps.tsv")):
        bodies[row["start"]].append(row)
    document = dump(trace)
    versions = {version["start"]: version for version in document["code_versions"]}
    assert len(versions) == len(document["code_versions"]) and len(bodies) > 30
    # Before .NET 7 a rundown's maps do not tell the IL version.
    may_lack_il_version = "rundown-net6" in trace.name or "net3.1" in trace.name or "net5" in trace.name
    for start, rows in bodies.items():
        version = versions[start]
        expected = sorted(
            ((int(row["native_start"]), int(row["il_offset"])) for row in rows), key=lambda e: e[0]
        )
        ends = [native for native, _ in expected[1:]] + [int(rows[0]["size"])]
        assert version["map"] == [{"start": n, "end": end, "il": il} for (n, il), end in zip(expected, ends)]
        assert version["size"] == int(rows[0]["size"])
        assert rows[0]["method"].endswith("." + version["name"])
        assert version["il_version"] == int(rows[0]["rejit_id"]) or (
            may_lack_il_version and version["il_version"] is None and version["load_ns"] is None
        )


def test_counts_equal_those_of_other_readers():
    expected = recording("public/expected.tsv")
    rows = [row for row in read_tsv(expected) if row["format"] == "nettrace"]
    assert len(rows) > 10
    for row in rows:
        document = dump(expected.with_name(row["file"]))
        versions, trace = document["code_versions"], document["trace"]
        assert len({(v["start"], v["size"], v["method_id"]) for v in versions}) == len(versions), row["file"]
        assert (len(versions), trace["map_events"], trace["events"], trace["orphan_maps"]) == (
            int(row["code_bodies"]),
            int(row["map_events"]),
            int(row["total_events"]),
            0,
        ), row["file"]
        assert row["lost_events"] in ("-", str(trace["lost_events"])), row["file"]
        assert [(p["pid"], p["pointer_size"]) for p in document["processes"]] == [
            (int(row["pids"]), int(row["pointer_size"]))
        ]


@pytest.mark.parametrize("name", ["rejit/orders-net6.nettrace.zst", "rejit/orders-net10.nettrace.zst"])
def test_a_prefix_gives_every_whole_event_and_only_true_tables(name):
    data = unzstd(recording(name))
    ends = [event.end for event in nettrace.read(data).events]
    whole, earlier = tables(dump(data)), set()
    chance = random.Random(name)
    near_events = [end + step for end in chance.sample(ends, 15) for step in (-1, 0)]
    near_blocks = [offset + chance.randrange(-2, 60) for _, offset, _, _ in nettrace.read_blocks(data)][:25]
    for size in sorted({8, 40, 101, len(data) - 1, *near_events, *near_blocks}):
        document = dump(data[: min(size, len(data) - 1)])
        assert not document["trace"]["complete"]
        assert document["trace"]["events"] == sum(end <= size for end in ends), size
        assert [d["code"] for d in document["diagnostics"]] == ["cut"], size
        assert earlier <= tables(document) <= whole, size
        earlier = tables(document)
    assert earlier == whole


@pytest.mark.parametrize(
    "name",
    [
        "rejit/orders-net3.1.nettrace.zst",
        "rejit/orders-rundown-net6.nettrace.zst",
        "rejit/orders-net10.nettrace.zst",
    ],
)
def test_deleting_events_never_attaches_a_wrong_map(name):
    data = unzstd(recording(name))
    trace, whole = nettrace.read(data), tables(dump(data))
    events, orphans = trace.events, 0
    assert tables(dump(trace.bytes())) == whole
    for seed in range(12):
        chance, trace.events, burst = random.Random(seed), [], 0
        for event in events:
            burst = burst - 1 if burst else chance.randrange(1, 2 + seed) * (chance.random() < 0.15)
            if not burst:
                trace.events.append(event)
        document = dump(trace.bytes())
        assert set() < tables(document) <= whole
        assert document["trace"]["lost_events"] == len(events) - len(trace.events)
        orphans += document["trace"]["orphan_maps"]
    assert orphans > 0


@pytest.mark.parametrize("trace", recordings("truth/orchard-*net10.nettrace.zst"))
def test_the_bytes_do_not_depend_on_the_threads(trace):
    outputs = {run("dump", trace, "--threads", threads).stdout for threads in (1, 2, 3, 16)}
    assert outputs == {run("dump", "-", input=unzstd(trace)).stdout.decode()}


@pytest.mark.parametrize("trace", recordings("truth/orchard-unload-*.nettrace.zst"))
def test_lifetimes_of_an_address_follow_one_another(trace):
    document = dump(trace)
    by_start = collections.defaultdict(list)
    for version in document["code_versions"]:
        by_start[version["start"]].append(version)
        module = document["modules"][version["module"]]
        assert module["id"] == version["module_id"]
    pairs = [pair for versions in by_start.values() for pair in zip(versions, versions[1:])]
    assert len(pairs) > 50
    assert all(earlier["unload_ns"] <= later["load_ns"] for earlier, later in pairs)
    assert all(earlier["module"] != later["module"] for earlier, later in pairs if earlier["kind"] == "jit")
