"""Inline frames, against the stacks that the runtime gives when it inlines nothing."""

import collections
import json
import struct

import pytest
from support import dotnet
from support.project import DATA, companion, dump, lookup, read_tsv, recordings, run, unzstd
from support.symbols import INLINE_PROVIDERS, alone, save

FILES = DATA / "inlines"


def method_of(frame):
    return frame["name"] and f"{frame['type'].split('[')[0]}.{frame['name']}"


def true_stacks(trace, suffix=".inlines.tsv"):
    stacks = collections.defaultdict(list)
    for row in read_tsv(companion(trace, suffix)):
        stacks[row["address"]].append((row["method"], int(row["il_offset"]), row["file"], int(row["line"])))
    return stacks


def stacks_from(trace, addresses, *arguments):
    return [[(method_of(frame), frame["il_offset"], frame["file"], frame["line"]) for frame in answer["frames"]]
            for answer in lookup(trace, addresses, *arguments)]


@pytest.mark.parametrize("trace", recordings("inlines/*.nettrace.zst"))
def test_every_stack_comes_out(trace):
    expected = true_stacks(trace)
    assert stacks_from(trace, expected) == list(expected.values())


@pytest.mark.parametrize("trace", recordings("inlines/*.nettrace.zst"))
def test_a_dump_answers_as_its_trace(trace, tmp_path):
    expected = true_stacks(trace)
    plain, with_source = tmp_path / "plain.json", tmp_path / "source.json"
    run("dump", trace, "-o", plain)
    assert lookup(plain, expected, "--symbols", FILES) == lookup(trace, expected)
    run("dump", trace, "--source", "-o", with_source)
    assert lookup(with_source, expected) == lookup(trace, expected)
    assert run("dump", with_source).stdout == with_source.read_text()


def test_without_the_dll_a_garbage_call_site_stays_unknown(tmp_path):
    trace = FILES / "shapes-net10.nettrace.zst"
    expected = true_stacks(trace)
    answers = lookup(alone(tmp_path, trace, FILES / "shapes.pdb"), expected)
    for answer, stack in zip(answers, expected.values()):
        innermost, *callers = answer["frames"]
        assert len(answer["frames"]) == len(stack)
        assert (innermost["il_offset"], innermost["line"]) == (stack[0][1], stack[0][3])
        assert answer["frames"][-1]["line"] in (None, stack[-1][3])
        assert all(frame["il_offset"] is None for frame in callers)
        assert all(frame["no_line"] == "no_il_offset" for frame in callers[:-1])
    assert sum(bool(answer["frames"][-1]["line"]) for answer in answers) > 0.8 * len(answers)


def optimised(dumped, name):
    return next(version for version in dumped["code_versions"]
                if version["name"] == name and len(version["inlines"]["nodes"]) > 1)


def test_a_call_whose_place_the_jit_lost_does_not_take_the_line_before_it(tmp_path):
    trace = FILES / "shapes-net10.nettrace.zst"
    dumped = dump(trace)
    version = optimised(dumped, "ThreeDeep")
    before, calling = [row for row in version["map"] if row["il"] >= 0][:2]
    before["end"] = calling["end"]
    version["map"].remove(calling)
    expected = {address: stack for address, stack in true_stacks(trace).items() if "Deep" in stack[-1][0]}
    path = save(tmp_path / "lost.json", dumped)
    assert stacks_from(path, expected, "--symbols", FILES) == list(expected.values())
    assert {stack[-1][3] for stack in stacks_from(path, expected, "--symbols", FILES / "shapes.pdb")} == {None}


@pytest.mark.parametrize("trace", recordings("inlines/shapes-net[78].nettrace.zst"))
def test_a_lost_link_is_recovered_where_one_caller_is_possible(trace):
    lost = {address: stack for address, stack in true_stacks(trace, ".lost.tsv").items()
            if stack[-1][0] == "Shapes.RefusedBetween"}
    assert len(lost) == 2 and stacks_from(trace, lost) == list(lost.values())


def test_a_lost_link_gives_a_gap_and_the_root_unless_the_dll_tells(tmp_path):
    trace = FILES / "shapes-net8.nettrace.zst"
    dumped = dump(trace)
    optimised(dumped, "ThreeDeep")["inlines"]["nodes"][2]["parent"] = None
    path = save(tmp_path / "lost.json", dumped)
    address, stack = next((address, stack) for address, stack in true_stacks(trace).items()
                          if len(stack) == 4 and stack[-1][0] == "Shapes.ThreeDeep")
    [answer] = lookup(path, [address], "--symbols", FILES / "shapes.pdb")
    assert [(frame["il_offset"], frame.get("gap")) for frame in answer["frames"]] == \
        [(stack[0][1], None), (stack[1][1], True), (None, None)]
    assert answer["frames"][-1]["name"] == "ThreeDeep" and answer["frames"][-1]["line"] in (None, stack[-1][3])
    assert stacks_from(path, [address], "--symbols", FILES) == [stack]


@pytest.mark.parametrize("name, files", [("net8", FILES), ("net10", FILES), ("net10", FILES / "shapes.pdb")])
def test_inlined_code_that_the_table_leaves_unmapped(name, files, tmp_path):
    """It is IL if the call is known. Only IL has an offset, and unmapped code has no line."""
    trace = FILES / f"shapes-{name}.nettrace.zst"
    dumped = dump(trace)
    version = optimised(dumped, "ThreeDeep")
    version["map"] = [{"start": 0, "end": version["size"], "il": -1}]
    expected = {address: stack for address, stack in true_stacks(trace).items() if "Deep" in stack[-1][0]}
    answers = lookup(save(tmp_path / "unmapped.json", dumped), expected, "--symbols", files)
    for answer, stack in zip(answers, expected.values(), strict=True):
        found = answer["region"], answer["il_offset"], [frame["line"] for frame in answer["frames"]]
        assert found == (("il", stack[-1][1], [frame[3] for frame in stack]) if files.is_dir()
                         else ("unmapped", None, [None]))


def test_a_cycle_costs_only_its_own_frames():
    trace = FILES / "shapes-net8.nettrace.zst"
    [tree] = [version["inlines"] for version in dump(trace, "--method", "Shapes.ThreeDeep")["code_versions"]
              if len(version["inlines"]["nodes"]) == 4]
    # Node 2 has node 3 as its child. Give it node 1, its own parent.
    node = struct.pack("<QI", int(tree["nodes"][2]["method_id"], 16), tree["nodes"][2]["call_il"])
    before = struct.pack("<QIII", int(tree["nodes"][1]["method_id"], 16), tree["nodes"][1]["call_il"], 2, 0)
    damaged = unzstd(trace).replace(before + node + struct.pack("<I", 3), before + node + struct.pack("<I", 1))
    expected = true_stacks(trace)
    done = run("lookup", "-", "--json", "--symbols", FILES, *expected, input=damaged)
    assert "bad_inline_tree" in [diagnostic["code"] for diagnostic in dump(damaged)["diagnostics"]]
    for line, stack in zip(done.stdout.splitlines(), expected.values(), strict=True):
        kept = stack[-1:] if stack[-1][0] == "Shapes.ThreeDeep" else stack
        assert [frame["line"] for frame in json.loads(line)["frames"]] == [frame[3] for frame in kept]


def test_a_chain_that_is_too_long_is_cut_with_a_gap(tmp_path):
    dumped = dump(FILES / "shapes-net8.nettrace.zst", "--method", "Shapes.Wide")
    version = max(dumped["code_versions"], key=lambda version: len(version["inlines"]["nodes"]))
    for parent, node in enumerate(version["inlines"]["nodes"][1:]):
        node["parent"] = parent
    deepest = max(version["inlines"]["rows"], key=lambda row: row["node"])
    address = hex(int(version["start"], 16) + deepest["start"])
    [answer] = lookup(save(tmp_path / "deep.json", dumped), [address])
    assert [frame.get("gap", False) for frame in answer["frames"]] == [False] * 62 + [True, False]


def test_an_inlined_copy_of_a_changed_method_gets_no_line(tmp_path):
    trace = FILES / "shapes-net8.nettrace.zst"
    dumped, expected = dump(trace), true_stacks(trace)
    next(version for version in dumped["code_versions"] if version["name"] == "Middle")["il_size"] += 10
    stacks = stacks_from(save(tmp_path / "changed.json", dumped), expected, "--symbols", FILES)
    assert [[frame[3] for frame in stack] for stack in stacks] == \
        [[None if frame[0] == "Shapes.Middle" else frame[3] for frame in stack] for stack in expected.values()]


def test_rows_that_disagree_with_the_map_show_a_mapped_rewrite(tmp_path):
    trace = FILES / "shapes-net8.nettrace.zst"
    dumped = dump(trace, "--method", "Shapes.Main")
    version = dumped["code_versions"][0]
    addresses = [hex(int(version["start"], 16) + row["start"]) for row in version["map"]]
    del version["il_size"]
    for row in version["inlines"]["rows"]:
        row["il"] = 0
    answers = lookup(save(tmp_path / "mapped.json", dumped), addresses, "--symbols", FILES)
    assert {answer["il_state"] for answer in answers} == {"changed"}
    assert [answer["frames"] for answer in answers] == [answer["frames"] for answer in lookup(trace, addresses)]


def test_prologs_and_epilogs_belong_to_the_compiled_method():
    trace = FILES / "shapes-net10.nettrace.zst"
    addresses = [hex(int(version["start"], 16) + row["start"])
                 for version in dump(trace, "--method", "Shapes.*")["code_versions"]
                 for row in version["map"] if row["il"] < -1 and row["end"] > row["start"]]
    answers = lookup(trace, addresses)
    assert len(answers) > 20
    assert all(len(answer["frames"]) == 1 and answer["frames"][0]["line"] for answer in answers)


def test_call_sites_from_il_are_those_that_the_runtime_recorded(tmp_path):
    """.NET 8 records call offsets. Without them, every frame that still has one must have the same."""
    trace = FILES / "shapes-net8.nettrace.zst"
    dumped = dump(trace, "--method", "Shapes.*")
    addresses = []
    for version in dumped["code_versions"]:
        for node in version.get("inlines", {}).get("nodes", []):
            node["call_il"] = None
        addresses += [hex(int(version["start"], 16) + offset) for offset in range(0, version["size"], 3)]
    recorded = lookup(trace, addresses)
    recovered = lookup(save(tmp_path / "blank.json", dumped), addresses, "--symbols", FILES)
    pairs = [(ours["il_offset"], theirs["il_offset"]) for a, b in zip(recovered, recorded)
             for ours, theirs in zip(a["frames"][1:], b["frames"][1:]) if theirs["module"] == "shapes.dll"]
    assert all(ours in (None, theirs) for ours, theirs in pairs)
    assert sum(ours is not None for ours, _ in pairs) > 0.9 * len(pairs) > 1000


def test_call_sites_across_modules_overloads_and_interfaces(tmp_path):
    library = dotnet.build("inline_library", "-target:library")
    app = dotnet.install(dotnet.build("inline_app", f"-r:{library}"), tmp_path)
    dotnet.install(library, tmp_path)
    trace = tmp_path / "app.nettrace"
    expected = [[tuple(frame.split("|")) for frame in line.split()]
                for line in dotnet.record(app, trace, JITMinOpts=1).splitlines()]
    returns = dotnet.record(app, trace, "addresses", providers=INLINE_PROVIDERS, TieredCompilation=0,
                            RichDebugInfo=1).split()
    [run_method] = dump(trace, "--method", "Program.Run")["code_versions"]
    addresses = [hex(int(run_method["start"], 16) + int(offset)) for offset in returns]
    stacks = [[(frame["name"], str(frame["line"])) for frame in answer["frames"]]
              for answer in lookup(trace, addresses, "--return-address")]
    assert stacks == expected
    assert all(len(stack) > 1 for stack in stacks) and max(map(len, stacks)) == 3

    # As if only the last of two calls had been inlined. Those of Count share a statement; those of Put do not.
    dumped = dump(trace, "--source", "--method", "Program.Run")
    nodes = dumped["code_versions"][0]["inlines"]["nodes"]
    counts = [node for node in nodes if node["name"] == "Count"]
    puts = [node for node in nodes if node["name"] == "Put"][::2]
    line = counts[0]["line"]
    for first, last in (counts, puts):
        first.update(token=None, name=None)
        last.update(call_il=None)
    again = dump(save(tmp_path / "dump.json", dumped), "--source")["code_versions"][0]["inlines"]["nodes"]
    found = [again[nodes.index(node)] for node in (counts[1], puts[1])]
    assert [(node["call_il"], node.get("line")) for node in found] == [(None, line), (None, None)]
