"""Symbol files as real symbolizers read them. Expected values are the runtime's, or those put in a trace."""

import bisect
import itertools
import json
import random
import re

import pytest

from support import dotnet, nettrace
from support.native_tools import Frame, addr2line, eu_addr2line, llvm_symbolizer, output
from support.nettrace import Method, Trace
from support.project import DATA, companion, dump, read_tsv, recording, recordings, run

every_symbolizer = pytest.mark.parametrize("symbolizer", [llvm_symbolizer, addr2line, eu_addr2line])
NOWHERE = Frame("??", None, None)


def export(trace, folder, *options):
    elf = folder / "symbols.elf"
    if isinstance(trace, Trace):
        run("export", "-", "--format", "elf", "-o", elf, *options, input=trace.bytes())
    else:
        run("export", trace, "--format", "elf", "-o", elf, "--symbols", DATA, *options)
    return elf


def perf_map(trace, *options):
    return (
        run("export", "-", "--format", "perf-map", *options, input=trace.bytes()).stdout.decode().splitlines()
    )


def looked_up(row):
    return int(row["address"], 16) - ("before" in row["note"])


def rows_with_il(trace, moment=None):
    """The runtime's answers that lie in an `il` region of code which was there at a moment, or at the end."""
    versions = sorted(
        (int(version["start"], 16), index, version)
        for index, version in enumerate(dump(trace)["code_versions"])
        if version["map"]
    )
    for row in read_tsv(companion(trace, ".truth.tsv")):
        address, time = looked_up(row), int(row["time_ns"])
        end = bisect.bisect(versions, (address + 1,))
        for start, _, version in versions[max(0, end - 32) : end]:
            load, unload = version["load_ns"] or 0, version["unload_ns"] or float("inf")
            stays = load <= moment < unload if moment else version.get("unload_reason") in (None, "exit")
            if (
                stays
                and load <= time < unload
                and row["file"]
                and any(
                    each["il"] >= 0 and each["start"] <= address - start < each["end"]
                    for each in version["map"]
                )
            ):
                yield row


def check_rows(symbolizer, elf, rows):
    for row, (frame,) in zip(rows, symbolizer(elf, map(looked_up, rows)), strict=True):
        assert (frame.file, frame.line) == (row["file"], int(row["line"])), row
        assert re.search(rf"\.{re.escape(row['method'].split('.')[-1])} \[[\w-]+\]$", frame.name), row


@every_symbolizer
def test_the_runtimes_own_lines(symbolizer, tmp_path):
    trace = recording("truth/orchard-net10.nettrace.zst")
    rows = list(rows_with_il(trace))
    assert len(rows) > 1000
    check_rows(symbolizer, export(trace, tmp_path), rows)


@pytest.mark.parametrize("trace", recordings("truth/orchard-unload-net6.nettrace*"))
def test_at_picks_the_owner_of_a_reused_address(trace, tmp_path):
    times = sorted(
        {int(row["time_ns"]) for row in read_tsv(companion(trace, ".truth.tsv")) if "Plugin" in row["file"]}
    )
    for moment in times[:: len(times) // 4]:
        rows = list(rows_with_il(trace, moment))
        assert any("Plugin" in row["file"] for row in rows)
        check_rows(llvm_symbolizer, export(trace, tmp_path, "--at", moment), rows)


@every_symbolizer
def test_inline_frames(symbolizer, tmp_path):
    trace = recording("inlines/shapes-net8.nettrace.zst")
    stacks = {
        int(address, 16): [(row["method"].split(".")[-1], row["file"], int(row["line"])) for row in rows]
        for address, rows in itertools.groupby(
            read_tsv(companion(trace, ".inlines.tsv")), lambda row: row["address"]
        )
    }
    assert max(map(len, stacks.values())) > 3
    for stack, frames in zip(stacks.values(), symbolizer(export(trace, tmp_path), stacks), strict=True):
        assert [(frame.name.split(" [")[0].split(".")[-1], frame.file, frame.line) for frame in frames] == stack


def random_code(seed):
    """A trace of methods without a PDB, and what belongs at the edges of each row and gap."""
    choose, trace, expected, address = random.Random(seed), Trace(), {}, 0x7F0000001000
    for number in range(1500):
        starts = sorted(choose.sample(range(1, choose.choice([16, 2000])), choose.randrange(6)))
        entries = [(choose.choice([-1, -2, -3, 0, 7, 0x1234, number]), start) for start in [0, *starts]]
        method = Method(address, entries[-1][1] + choose.randrange(1, 40), number + 1, name=f"M{number}")
        has_map = choose.random() < 0.9
        trace.load(method, entries if has_map else None)
        for (il, start), end in zip(entries, [*starts, method.size]):
            position = (f"IL_{il:04x}", 1) if has_map and il >= 0 else (None, None)
            frame = Frame(f"Shop.Cart.M{number} [tier0]", *position)
            expected[address + start] = expected[address + end - 1] = frame
        address += method.size
        expected[address] = NOWHERE
        address += choose.choices([0, 5, 5000, 1 << 33], [50, 45, 1, 0.2])[0]
    return trace, expected


@every_symbolizer
def test_il_offsets_and_no_inherited_lines(symbolizer, tmp_path):
    trace, expected = random_code(7)
    for (address, wanted), (frame,) in zip(
        expected.items(), symbolizer(export(trace, tmp_path), expected), strict=True
    ):
        # addr2line names the nearest symbol even past its end.
        assert frame[wanted is NOWHERE :] == wanted[wanted is NOWHERE :], hex(address)


@pytest.mark.parametrize("debugger", ["gdb", "lldb"])
def test_debuggers_inherit_no_lines_either(debugger, tmp_path):
    trace, everything = random_code(8)
    expected = dict(itertools.islice(everything.items(), 400))
    elf, script = export(trace, tmp_path), tmp_path / "script"
    command, options, answer = {
        "gdb": ("info line *", ["-nx", "-batch", "-x"], r'(?m)^(?:No line number|Line 1 of "(\w+)")'),
        "lldb": (
            "image lookup -a ",
            ["--no-lldbinit", "--batch", "-s"],
            r"(?m)^ +Summary:.*?(?: at (\w+):1)?$",
        ),
    }[debugger]
    expected = {
        address: frame for address, frame in expected.items() if frame is not NOWHERE or debugger == "gdb"
    }
    script.write_text("".join(f"{command}{address:#x}\n" for address in expected))
    files = re.findall(answer, output(debugger, elf, *options, script))
    assert files == [frame.file or "" for frame in expected.values()]


def test_the_file_is_well_formed_and_the_same_every_time(tmp_path):
    trace = recording("inlines/shapes-net8.nettrace.zst")
    elf = export(trace, tmp_path)
    assert "No errors" in output("llvm-dwarfdump", "--verify", elf)
    build_id = re.search(r"Build ID: (\w{32})", output("readelf", "-n", elf))[1]
    assert run("export", trace, "--symbols", DATA, text=False).stdout == elf.read_bytes()
    other = random_code(9)[0]
    one_thread = export(other, tmp_path, "--threads", 1).read_bytes()
    assert export(other, tmp_path, "--threads", 4).read_bytes() == one_thread
    assert build_id not in output("readelf", "-n", elf)


def test_architectures(tmp_path):
    trace = Trace()
    trace.load(Method(0xFFFF80001000), [(5, 0)])
    for arch, machine in (("x64", "X86-64"), ("arm64", "AArch64")):
        elf = export(trace, tmp_path, "--arch", arch)
        assert machine in output("readelf", "-h", elf)
        assert llvm_symbolizer(elf, [0xFFFF80001004]) == [[Frame("Shop.Cart.Total [tier0]", "IL_0005", 1)]]
    shop = recording("shop/shop.nettrace")
    assert "not arm64" in run("export", shop, "--arch", "arm64", "-o", elf, status=1).stderr
    narrow = Trace(pointer_size=4)
    narrow.load(Method(0x1000))
    assert b"32-bit" in run("export", "-", "-o", elf, input=narrow.bytes(), status=1).stderr
    assert perf_map(narrow) == ["1000 40 Shop.Cart.Total [tier0]"]


def test_a_perf_map_has_the_code_that_the_trace_lists():
    trace = recording("shop/shop.nettrace")
    lines = run("export", trace, "--format", "perf-map").stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [
        [version["start"][2:], f"{version['size']:x}"]
        for version in dump(trace)["code_versions"]
        if version.get("unload_reason") in (None, "exit")
    ]


def test_moments():
    flags = nettrace.OPTIMIZED | nettrace.DYNAMIC
    first, second, third = (
        Method(start, method_id=start, flags=flags, name=name)
        for start, name in ((0x1000, "First"), (0x1020, "Second"), (0x1000, "Third"))
    )
    trace = Trace()
    trace.unload(first, time=2000)  # Its load is unknown, as is that of the third.
    trace.load(second, time=3000)
    trace.unload(second, time=4000)
    trace.rundown(third, time=9000)
    for options, start, name in (
        (["--at", 1000], 1000, "First"),
        (["--at", 3500], 1020, "Second"),
        (["--at", 5000], 1000, "Third"),
        ([], 1000, "Third"),
    ):
        assert perf_map(trace, *options) == [f"{start} 40 Shop.Cart.{name} [optimized]"]


def test_several_processes_are_listed_and_not_picked():
    trace = Trace()
    trace.load(Method(0x1000))
    tables = dump(trace.bytes())
    for index, pid in ((1, 4712), (2, 4712)):
        tables["processes"].append({**tables["processes"][0], "pid": pid})
        tables["code_versions"].append(
            {**tables["code_versions"][0], "process": index, "pid": pid, "name": f"Of{index}"}
        )

    def attempt(*options, status=0):
        return run("export", "-", "--format", "perf-map", *options, input=json.dumps(tables), status=status)

    assert re.search("pid 4711.*pid 4712.*pid 4712.*--pid", attempt(status=1).stderr)
    assert ".Total " in attempt("--pid", 4711).stdout
    assert "2 processes" in attempt("--pid", 4712, status=1).stderr
    assert ".Of2 " in attempt("--process", 2).stdout
    assert "no process 3" in attempt("--process", 3, status=1).stderr


def test_text_from_the_trace_stays_text(tmp_path):
    trace = Trace()
    trace.load(Method(0x1000, name="A\n2000 40 Forged\x1b[2J\u202e é"))
    name = r"Shop.Cart.A\x0a2000 40 Forged\x1b[2J\u202e é [tier0]"
    assert perf_map(trace) == [f"1000 40 {name}"]
    assert llvm_symbolizer(export(trace, tmp_path), [0x1000])[0][0].name == name


def test_nothing_to_export_is_a_failure(tmp_path):
    assert (
        b"no managed code" in run("export", "-", "-o", tmp_path / "f", input=Trace().bytes(), status=1).stderr
    )
    assert not list(tmp_path.iterdir())


def test_unlisted_code_is_exported_only_where_the_trace_may_have_missed_some(tmp_path):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    dotnet.record(dotnet.build(DATA / "shop"), whole)
    cut.write_bytes(whole.read_bytes()[:-1])
    listed = sum(v.get("unload_reason") in (None, "exit") for v in dump(whole)["code_versions"])
    counts = [
        int(re.search(r"(\d+) code versions", run("export", trace, "-o", tmp_path / "elf").stderr)[1])
        for trace in (whole, cut)
    ]
    assert counts[0] == listed and counts[1] > 10 * listed
