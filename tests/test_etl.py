"""ETW logs: real ones from the corpus, and synthetic ones for all that those do not show."""

import os
import random
import struct
import zipfile

import pytest

from support import etl, nettrace
from support.containers import ENTRIES, check_published_counts, codes, folded, loads, mapped, numbered, tables
from support.nettrace import Method, Trace
from support.project import DATA, dump, recording, recordings, run, unzstd

KERNEL = 0xFFFF_F800_0000_1000


@pytest.fixture
def save(tmp_path):
    def write(data, name="trace.etl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.fixture
def read(save):
    """Dumps a log as a file, which is indexed, and through a pipe, which is not. Both must agree."""

    def both(data):
        from_file = dump(save(data))
        assert dump(data) == from_file
        return from_file

    return both


def records(trace, **options):
    return [etl.convert(event, **options) for event in sorted(trace.events, key=lambda event: event.time)]


def chunks(items, size, cpu=0):
    return [(cpu, items[first : first + size]) for first in range(0, len(items), size)]


def ten_buffers(**settings):
    """Buffer n, counted without the header's, has the methods from 10 n to 10 n + 9."""
    return [
        bytearray(buffer)
        for buffer in etl.split(etl.log(*chunks(records(loads(100)), 20), size=8192, **settings))
    ]


def member(archive):
    with zipfile.ZipFile(archive) as zipped:
        return zipped.read(next(name for name in zipped.namelist() if name.endswith(".etl")))


@pytest.mark.parametrize("path", recordings("public/*.etl*") + recordings("public/*diagsession*"))
def test_published_counts(path):
    check_published_counts(path)


def test_real_processes():
    processes = dump(recording("public/net.4.5.2.x64.etl.zip"), "--method", "none")["processes"]
    assert [(p["pid"], p["name"], p["pointer_size"], p["arch"]) for p in processes] == [
        (3676, "Test.x64.exe", 8, "x64"),
        (3988, "PerfView.exe", 4, "x86"),
    ]
    assert "Test.x64.exe" in processes[0]["command_line"]
    assert {p["arch"] for p in dump(recording("public/filtrace-etw.etl"))["processes"]} == {"x64"}


@pytest.mark.parametrize(
    "machine, settings, expected",
    [
        ([etl.cpu_configuration(1, 9)], {}, ["x86", "x64"]),
        ([etl.cpu_configuration(1, 12)], {}, [None, None]),  # ARM64 emulates both.
        ([etl.cpu_configuration(1, 9, version=2)], {}, [None, None]),
        ([etl.cpu_configuration(1, 0, pointer_size=4)], {"pointer_size": 4}, ["x86"]),
        ([], {"windows": 6}, ["x86", "x64"]),
        ([], {"windows": 6, "pointer_size": 4}, [None]),
    ],
)
def test_architecture(read, machine, settings, expected):
    buffers = [(size, records(loads(1), pid=size, pointer_size=size)) for size in (4, 8)[: len(expected)]]
    result = read(etl.log(*buffers, (0, machine), **settings))
    assert [process["arch"] for process in result["processes"]] == expected


def test_real_buffers_expand_as_libfwnt_says():
    data = member(recording("public/net.4.5.2.x64.etl.zip"))
    assert run("dump", "-", input=data).stdout == run("dump", "-", input=etl.expand(data)).stdout


def test_real_unmerged_files(tmp_path):
    archive = recording("public/diaghub-dotnetcore3.1-win-x64-diagsession.zip")
    zipfile.ZipFile(archive).extractall(tmp_path)
    expected = run("dump", archive).stdout
    for path in [tmp_path, *tmp_path.rglob("*.etl")]:
        assert run("dump", path).stdout == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_real_run_spread_over_cpus_gives_its_own_tables(read, seed):
    """Threads change CPU at every event, and the buffers are written in any order."""
    trace, rng = nettrace.read(unzstd(DATA / "inlines" / "shapes-net10.nettrace.zst")), random.Random(seed)
    trace.events = [
        event for event in trace.events if event.provider in etl.GUIDS and len(event.payload) < 3000
    ]
    for place, event in enumerate(sorted(trace.events, key=lambda event: event.time), 1):
        event.time = place * 1000
    cpus = [[] for _ in range(4)]
    for record in records(trace):
        rng.choice(cpus).append(record)
    buffers = [buffer for cpu, items in enumerate(cpus) for buffer in chunks(items, 20, cpu)]
    head, *rest = etl.split(etl.log(*buffers, compressed=seed == 0))
    rng.shuffle(rest)
    result = read(head + b"".join(rest))
    trace.events, trace.sequences = sorted(trace.events, key=lambda event: event.time), {}
    for event in trace.events:
        trace.lose(1, event.thread)
        event.sequence = trace.sequences[event.thread]
    assert tables(result) == tables(dump(trace.bytes()))
    assert result["trace"]["complete"] and not result["diagnostics"]


@pytest.mark.parametrize("seed", range(3))
def test_xpress_agrees_with_libfwnt(read, seed):
    """The names have matches of every kind of length and distance."""
    rng, trace = random.Random(seed), Trace()
    for number in range(30):
        words = [
            "".join(rng.choices("ab\u4e2d", k=rng.randint(1, 12))) * rng.choice([1, 2, 9, 60]) for _ in range(3)
        ]
        trace.load(numbered(number, type="".join(rng.choices(words, k=4))), ENTRIES)
    data = etl.log(*chunks(records(trace), 10), compressed=True)
    assert tables(read(data)) == tables(read(etl.expand(data))) == tables(dump(trace.bytes()))


def test_one_cpu_is_late_by_the_whole_of_a_long_log(read):
    all_records = records(loads(3000))
    late = all_records[0:6000:200]
    result = read(etl.log(*chunks([r for r in all_records if r not in late], 60), (1, late)))
    assert mapped(result) == set(range(3000)) and not result["diagnostics"]


def test_a_long_log_from_a_pipe_waits_in_a_temporary_file(read, tmp_path):
    trace = Trace()
    for number in range(2500):
        trace.load(numbered(number, signature="x" * 2000), [(-2, 0), (number, 4)])
    buffers = chunks(records(trace), 24)
    data = etl.log(*((1, part) for _, part in buffers[1::2]), *buffers[::2])
    assert mapped(read(data)) == set(range(2500))
    no_folder = {**os.environ, "TMPDIR": str(tmp_path / "absent")}
    assert b"cannot make a file in" in run("dump", "-", input=data, env=no_folder, status=1).stderr
    run("dump", "-", input=etl.log(*buffers[:10]), env=no_folder)


def test_records_out_of_order_inside_a_buffer(read):
    assert mapped(read(etl.log((0, records(loads(20))[::-1])))) == set(range(20))


def test_a_circular_log(read):
    """All events have one time, so only sequence numbers can order the buffers."""
    trace = loads(10)
    for event in trace.events:
        event.time = 1000
    head, *rest = etl.split(etl.log(*chunks(records(trace), 3), mode=etl.CIRCULAR, size=4096))
    whole = read(head + b"".join(rest[3:] + rest[:3]))
    assert mapped(whole) == set(range(10)) and not whole["diagnostics"]
    wrapped = read(head + b"".join(rest[5:] + rest[2:5]))
    assert mapped(wrapped) == set(range(3, 10))
    assert "overwritten" in codes(wrapped) and wrapped["trace"]["complete"]


@pytest.mark.parametrize(
    "settings, ns_per_tick",
    [
        ({"frequency": 2_500_000, "pointer_size": 4}, 400),
        ({"clock": 2, "frequency": 1}, 100),
        ({"clock": 3, "cpu_mhz": 500}, 2),
    ],
)
def test_clocks(read, settings, ns_per_tick):
    result = read(etl.log((0, [etl.clr(12345, 143, Method(0x1000).payload())]), **settings))
    assert result["code_versions"][0]["load_ns"] == 12345 * ns_per_tick
    assert result["trace"]["start_utc"].startswith("2022-06-18T04:26:40")


def test_extended_items_and_foreign_records_are_stepped_over(read):
    method = Method(0x1000)
    message = struct.pack("<HBB12x", 13, 0, 0x90)
    classic = struct.pack("<HBB12xQ24x", 48, 0x14, 0xC0, etl.START_TICKS + 2)
    result = read(
        etl.log(
            (
                0,
                [
                    etl.clr(1, 143, method.payload(), items=[(1, bytes(16)), (12, b"odd")]),
                    message,
                    classic,
                    etl.clr(3, 190, b"of another provider", provider=bytes(16)),
                    etl.clr(4, 190, method.map_payload(ENTRIES), items=[(6, bytes(24))]),
                ],
            )
        )
    )
    assert [row["il"] for row in result["code_versions"][0]["map"]] == [-2, 0, 7, -3]
    assert result["trace"]["events"] == 6 and result["trace"]["complete"]


@pytest.mark.parametrize("layout", [{}, {"version": 3}, {"version": 2, "pointer_size": 4}, {"has_user": False}])
def test_processes_have_names_and_a_reused_pid_stays_apart(read, save, layout):
    first, second = Method(0x1000, name="First"), Method(0x1000, name="Second")
    data = etl.log(
        (
            0,
            [
                etl.process(1, etl.ALIVE_AT_START, 100, "old.exe", "old.exe /x", **layout),
                etl.process(2, etl.START, 200, "wow.exe", "wow.exe \u00e9", **layout),
                etl.clr(10, 143, first.payload()),
                etl.clr(11, 143, first.payload(), pid=200, pointer_size=4),
                etl.process(20, etl.STOP, 100, "old.exe", **layout),
                etl.process(30, etl.START, 100, "new.exe", "new.exe /y", **layout),
                etl.clr(40, 143, second.payload()),
            ],
        )
    )
    result = read(data)
    owners = [
        (
            v["name"],
            *(result["processes"][v["process"]][key] for key in ("name", "command_line", "pointer_size")),
        )
        for v in result["code_versions"]
    ]
    assert owners == [
        ("First", "old.exe", "old.exe /x", 8),
        ("Second", "new.exe", "new.exe /y", 8),
        ("First", "wow.exe", "wow.exe \u00e9", 4),
    ]
    assert [version["pid"] for version in dump(save(data), "--pid", 200)["code_versions"]] == [200]
    for command in ["lookup", save(data), "0x1004"], ["export", save(data), "--format", "perf-map"]:
        done = run(*command, status=1)
        assert "wow.exe" in done.stdout + done.stderr and "--pid" in done.stderr


def test_two_runtimes_in_a_process_and_several_rundowns(read):
    framework = Method(0x1000, flags=nettrace.JITTED, name="Old", instance=6)
    core = Method(0x2000, name="New", instance=7)
    trace = Trace()
    for instance, path in (6, "C:\\old.dll"), (7, "C:\\new.dll"):
        trace.module(path=path)
        trace.events.pop()
        trace.events[-1].payload = trace.events[-1].payload.replace(
            nettrace.utf16(path) + bytes(4), nettrace.utf16(path) + struct.pack("<2xH", instance)
        )
    for methods in [], [framework, core], [framework, core]:
        trace.event(nettrace.RUNDOWN, 148, bytes(2))
        for method in methods:
            trace.rundown(method, [(method.instance, 0)])
        trace.event(nettrace.RUNDOWN, 146, bytes(2))
    result = read(etl.log((0, records(trace))))
    assert [
        (v["name"], v["map"][0]["il"], result["modules"][v["module"]]["path"]) for v in result["code_versions"]
    ] == [("Old", 6, "C:\\old.dll"), ("New", 7, "C:\\new.dll")]


@pytest.mark.parametrize(
    "settings, lost", [({"events_lost": 17, "buffers_lost": 2}, 17), ({"buffers_lost": 3}, 0)]
)
def test_loss_counters(read, save, settings, lost):
    data = b"".join(ten_buffers(**settings))
    result = read(data)
    assert result["trace"]["lost_events"] == lost and mapped(result) == set(range(100))
    assert (
        f"{lost} events and {settings['buffers_lost']} buffers"
        in run("dump", save(data), "--strict", status=1).stderr
    )


def test_a_buffer_flagged_with_loss(read):
    assert "session_loss" in codes(read(etl.header(1) + etl.buffer(records(loads(1)), flags=etl.EVENTS_LOST)))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("extra", [0, 30, 200])
def test_a_cut_log_keeps_its_whole_buffers(read, compressed, extra):
    buffers = ten_buffers(compressed=compressed)
    result = read(b"".join(buffers[:5]) + buffers[5][:extra])
    assert mapped(result) == set(range(40)) and "cut" in codes(result) and not result["trace"]["complete"]


def test_blank_space_after_the_buffers_is_no_damage(read):
    result = read(b"".join(ten_buffers()) + bytes(3 * 8192))
    assert mapped(result) == set(range(100)) and not result["diagnostics"]


@pytest.mark.parametrize(
    "compressed, offset, damage",
    [
        (False, 72, bytes(8)),
        (False, 72, b"\xff\xff"),
        (False, 72, b"\x10\0"),
        (False, 0x30, b"\xff\xff\xff\x7f"),
        (False, 0, bytes(4)),
        (False, 0, b"\0\0\1\0"),
        (True, 72, b"\xff" * 8),
        (True, 0, bytes(4)),
        (True, 0, b"\0\0\x10\0"),
        (True, 0, b"\x60\0\0\0"),
        (True, 0x30, b"\0\0\1\0"),
    ],
)
def test_damage_costs_one_buffer(read, compressed, offset, damage):
    buffers = ten_buffers(compressed=compressed)
    buffers[4][offset : offset + len(damage)] = damage
    result = read(b"".join(buffers))
    assert mapped(result) == set(range(100)) - set(range(30, 40))
    assert "damaged" in codes(result) and not result["trace"]["complete"]


def test_a_bad_record_spares_those_before_it_and_other_cpus(read):
    all_records = records(loads(40, threads=2))
    even, odd = ([r for i, r in enumerate(all_records) if i // 2 % 2 == cpu] for cpu in range(2))
    result = read(etl.log((0, [*even[:10], bytes(8), *even[10:]]), (1, odd)))
    assert mapped(result) == {*range(0, 10, 2), *range(1, 40, 2)} and "damaged" in codes(result)


def test_random_damage_never_fails(save):
    rng, whole = random.Random(1), etl.log(*chunks(records(loads(100)), 20), compressed=True)
    for _ in range(30):
        data = bytearray(whole)
        for _ in range(4):
            data[rng.randrange(600, len(data))] = rng.randrange(256)
        assert dump(save(data))["trace"]["format"] == "etl"


@pytest.mark.parametrize("algorithm, name", [(2, "LZNT1"), (4, "Huffman")])
def test_other_compression_is_named(save, algorithm, name):
    message = run("dump", save(b"".join(ten_buffers(compressed=True, algorithm=algorithm))), status=1).stderr
    assert name in message and "xperf -merge" in message


def test_a_compound_diagsession_is_named(save):
    message = run(
        "dump", save(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504), "a.diagsession"), status=1
    ).stderr
    assert "compound file" in message and "expandDiagSession" in message


def test_limits(save):
    huge = etl.header(0, size=65 << 20, mode=etl.COMPRESSED_LOG)
    assert "64 MiB" in run("dump", save(huge), status=1).stderr
    bomb = bytearray(etl.buffer([bytes(64)], compressed=True))
    struct.pack_into("<I", bomb, 0x30, 60 << 20)
    assert (
        "1000-fold" in run("dump", save(etl.header(20, mode=etl.COMPRESSED_LOG) + bomb * 20), status=1).stderr
    )


@pytest.fixture
def parts():
    """What PerfView leaves unmerged. Its rundown starts after the other sessions end."""
    late, trace = 65 * 10**7, Trace()
    trace.rundown(numbered(9), [(-2, 0), (9, 4)], time=late * 100 + 1000)
    return {
        "X.etl": etl.log((0, records(loads(3))), start=5),
        "X.kernel.etl": etl.log((0, [etl.process(1, etl.ALIVE_AT_START, 100, "app.exe")]), session="Kernel"),
        "X.clrRundown.etl": etl.log((0, records(trace)), start=late, session="SessionRundown"),
    }


def test_the_parts_of_a_recording_are_read_as_one(save, tmp_path, parts):
    paths = [save(data, f"parts/{name}") for name, data in parts.items()]
    with zipfile.ZipFile(tmp_path / "a.diagsession", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.xml", "<Package/>")
        for name, data in parts.items():
            archive.writestr(f"resources\\{name}", data)
    result = dump(tmp_path / "parts")
    assert mapped(result) == {0, 1, 2, 9} and result["processes"][0]["name"] == "app.exe"
    for path in *paths, tmp_path / "a.diagsession":
        assert dump(path) == result


def test_a_stale_part_is_left_out(save, parts):
    save(etl.log((0, records(loads(8))), start=10**10), "X.user.etl")
    save(etl.log((0, records(loads(8)))), "X2.kernel.etl")
    result = dump(save(parts["X.etl"], "X.etl"))
    assert mapped(result) == {0, 1, 2} and codes(result) == {"part_ignored"}


@pytest.mark.parametrize("other", [{"start": 70 * 10**7}, {"boot": 10**12}])
def test_unrelated_logs_are_listed(save, other):
    save(etl.log(), "logs/one.etl")
    message = run("dump", save(etl.log(**other), "logs/two.etl").parent, status=1).stderr
    assert "one.etl" in message and "two.etl" in message


def test_a_merged_log_beside_its_parts_counts_once(save, parts):
    save(parts["X.etl"], "logs/X.etl")
    result = dump(save(parts["X.etl"], "logs/merged.etl").parent)
    assert mapped(result) == {0, 1, 2} and (result["trace"]["map_events"], result["trace"]["orphan_maps"]) == (
        3,
        0,
    )


def at(number):
    return numbered(number).start + 8


def stacks(save, events, *arguments):
    """The weight of each stack, as a string of the numbers of its methods from the outermost."""
    methods = [etl.clr(1, 143, numbered(number).payload(), thread=9) for number in range(6)]
    weights = {}
    for stack, weight in folded(save(etl.log((0, methods), (1, events))), *arguments).items():
        key = "".join(frame.partition("Cart.M")[2][:1] for frame in stack.split(";"))
        weights[key] = weights.get(key, 0) + weight
    return weights


def test_samples_join_their_stacks(save):
    assert stacks(
        save,
        [
            etl.thread(2, etl.START, 100, 1),
            etl.sample(10, 1, at(1)),
            etl.sample(11, 0, KERNEL),
            etl.sample(12, 0, KERNEL, flags=1),
            etl.sample(20, 1, KERNEL),
            etl.stack(21, 20, 100, 1, [KERNEL, KERNEL + 9]),
            etl.sample(30, 1, at(5)),
            etl.stack(31, 10, 100, 1, [at(1), at(0)]),
            etl.stack(32, 20, 100, 1, [at(2), at(0)]),
            etl.stack(33, 29, 100, 1, [at(3)]),
        ],
    ) == {"01": 1, "": 1, "02": 1, "5": 1}


def test_a_key_means_its_next_definition(save):
    def keyed(time, method):
        return [etl.sample(time, 1, at(method)), etl.stack(time + 1, time, 100, 1, [0x77], opcode=38)]

    assert stacks(
        save,
        [
            etl.stack_key(5, 0x77, [at(5)]),
            *keyed(10, 1),
            *keyed(20, 1),
            etl.stack_key(30, 0x77, [at(1), at(0)]),
            *keyed(40, 2),
            etl.stack_key(50, 0x77, [at(2), at(3)]),
            *keyed(60, 4),
        ],
    ) == {"01": 2, "32": 1, "4": 1}


def test_a_sample_belongs_to_its_thread_at_that_time(save):
    assert stacks(
        save,
        [
            etl.sample(5, 1, at(0)),
            etl.thread(6, etl.ALIVE_AT_START, 100, 1),
            etl.thread(10, etl.STOP, 100, 1),
            etl.thread(20, etl.START, 300, 1),
            etl.sample(21, 1, at(1)),
            etl.thread(30, etl.START, 100, 1),
            etl.sample(31, 1, at(2)),
        ],
        "--pid",
        100,
    ) == {"0": 1, "2": 1}


def test_runtime_events_get_stacks_in_three_ways(save):
    def thrown(time, **options):
        payload = nettrace.utf16("System.Exception") + nettrace.utf16("no") + bytes(16)
        return etl.clr(time, 80, payload, **options)

    def walk(time, frames, **options):
        return etl.clr(
            time, 82, struct.pack("<4xI", len(frames)) + etl.pointers(frames, 4), pointer_size=4, **options
        )

    assert stacks(
        save,
        [
            thrown(10, pointer_size=4),
            thrown(11, thread=2, items=[(6, bytes(8) + etl.pointers([at(2), at(0)]))]),
            walk(12, [at(1), at(0)]),
            thrown(20),
            etl.stack(21, 20, 100, 1, [at(3), at(0)]),
            thrown(30),
            etl.clr(31, 1, b"not wanted"),
            walk(32, [at(5)]),
        ],
        "--event",
        "exception",
    ) == {"01": 1, "02": 1, "03": 1, "": 1}
