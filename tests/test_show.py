"""`show` against the profiler API's tables and the runtime's stack frames."""

import collections
import functools
import json
import re

import pytest

from support import dumps, project, schemas, truth

ORCHARD = project.DATA / "truth/orchard-net10.nettrace.zst"
SHAPES = project.DATA / "inlines/shapes-net8.nettrace.zst"
SHOP = project.DATA / "shop/shop.nettrace"
MARKERS = {"unmapped": -1, "prolog": -2, "epilog": -3}

Range = collections.namedtuple("Range", "start end il rest")


def ranges(text):
    found = re.findall(r"^    0x(\w+)-0x(\w+) +\+0x\w+ +(\S+)(.*)$", text, re.MULTILINE)
    return [
        Range(int(start, 16), int(end, 16), int(il[3:], 16) if il.startswith("IL_") else MARKERS.get(il), rest)
        for start, end, il, rest in found
    ]


def show(trace, *arguments, **options):
    return project.run("show", trace, *arguments, **options).stdout


def show_json(trace, *arguments):
    return [json.loads(line) for line in show(trace, "--json", *arguments).splitlines()]


def covers(text, byte):
    return any(each.start <= byte < each.end for each in ranges(text))


def frames_of(method):
    return [
        row
        for row in truth.rows(ORCHARD)
        if row.method == method and row.coverage == "mapped" and row.il_offset
    ]


def test_tables_are_the_profilers():
    trace = project.DATA / "rejit/orders-net10.nettrace.zst"
    entries = project.read_tsv(project.companion(trace, ".maps.tsv"))
    text = show(trace, "*")
    shown = {(each.start, each.il) for each in ranges(text)}
    assert {
        (int(row["start"], 16) + int(row["native_start"]), int(row["il_offset"])) for row in entries
    } <= shown
    for row in entries:
        assert re.search(rf"IL version {row['rejit_id']}\b.*\n  {row['start']}-", text)


def test_versions_come_in_the_order_in_which_they_were_made():
    text = show(SHOP, "Shop.Cart::Total")
    assert text.startswith("Shop.Cart.Total  instance int32  ()\n")
    versions = re.findall(r"^  (\S+), native version (\d+),.*\n.* loaded at (\d+) ns", text, re.MULTILINE)
    assert (versions[0][0], versions[-1][0]) == ("tier0", "tier1") and f"{len(versions)} versions" in text
    assert [int(number) for _, number, _ in versions] == list(range(len(versions)))
    assert "/src/shop/Cart.cs:23" in text


@pytest.mark.parametrize("spelling", ["{}", "{:#x}", "IL_{:04x}"])
def test_il_gives_the_code_in_every_version(spelling):
    rows = frames_of("Orchard.Work.Graft0")
    il_offset = collections.Counter(row.il_offset for row in rows).most_common(1)[0][0]
    text = show(ORCHARD, "Work.Graft0", "--il", spelling.format(il_offset))
    assert len({row.byte - row.native_offset for row in rows if row.il_offset == il_offset}) > 1
    for row in rows:
        assert covers(text, row.byte) == (row.il_offset == il_offset)


def test_an_il_offset_past_the_method_has_no_code():
    assert not ranges(show(SHOP, "Cart.Total", "--il", 5000))


@pytest.mark.parametrize(
    "file", ["Program.cs", "orchard/Program.cs", "/src/orchard/Program.cs", "orchard\\Program.cs"]
)
@pytest.mark.parametrize("method", [["Graft0"], []])
def test_line_gives_the_code_in_every_version(method, file):
    rows = frames_of("Orchard.Work.Graft0")
    text = show(ORCHARD, *method, "--line", f"{file}:{rows[0].line}")
    for row in rows:
        assert covers(text, row.byte) == (row.line == rows[0].line)


@pytest.mark.parametrize("generated", [">b__", ">d__"])
def test_a_line_in_generated_code_is_found_by_the_method_that_holds_it(generated):
    row = next(row for row in truth.rows(ORCHARD) if generated in row.method and row.il_offset > 0)
    holder = row.method.split("+")[0] + "." + re.findall(r"<(\w+)>", row.method)[-1]
    assert covers(show(ORCHARD, holder, "--line", f"{row.file}:{row.line}"), row.byte)


def test_json_has_every_version_and_frame_that_the_runtime_saw():
    versions = show_json(ORCHARD, "--method", "Orchard.*")
    for version in schemas.samples(each for each in versions if len(each["ranges"]) < 50):
        schemas.check("show", version)
    by_start = {int(version["start"], 16): version for version in versions}
    for row in truth.rows(ORCHARD):
        if row.coverage != "mapped" or not row.method.startswith("Orchard."):
            continue
        version = by_start[int(row.address, 16) - row.native_offset]
        assert truth.names_method(version, row)
        found = next(each for each in version["ranges"] if row.byte < int(each["end"], 16))
        if found["region"] == "il":
            assert (found["il_offset"], found["frames"][-1]["line"] or 0) == (row.il_offset, row.line)


@pytest.mark.parametrize("method", ["Shapes.Inner", "Shapes.*"])
def test_il_within_a_statement_finds_its_inlined_copies(method):
    rows = project.read_tsv(project.companion(SHAPES, ".inlines.tsv"))
    rows = [row for row in rows if row["method"] == "Shapes.Inner" and row["il_offset"] == "12"]
    copies = [version for version in show_json(SHAPES, method, "--il", 13) if version["inlined"]]
    schemas.check("show", copies[0])
    found = [each for version in copies for each in version["ranges"] if each["frames"][0]["name"] == "Inner"]
    assert rows and {each["frames"][0]["il_offset"] for each in found} == {12}
    for row in rows:
        assert any(int(each["start"], 16) <= int(row["address"], 16) < int(each["end"], 16) for each in found)


@pytest.mark.parametrize("rundown", ["complete", "none"])
def test_precompiled_code_that_no_event_names_is_found_in_its_image(rundown, tmp_path):
    trace = project.DATA / "precompiled/ledger-arm64.nettrace.zst"
    frame = project.read_tsv(project.companion(trace, ".frames.tsv"))[0]
    start = hex(int(frame["address"], 16) - int(frame["native_offset"]))
    document = project.dump(trace)
    (listed,) = [version for version in document["code_versions"] if version["start"] == start]
    document["code_versions"].remove(listed)
    document["processes"][0]["rundown"] = rundown
    (tmp_path / "dump").write_text(json.dumps(document))
    name, line = f"{listed['type']}.{listed['name']}", f"{frame['file']}:{frame['line']}"
    text = show(tmp_path / "dump", name, "--line", line, "--symbols", trace.parent)
    assert covers(text, int(frame["address"], 16) - 1) and "map from image" in text


def test_a_file_is_matched_by_whole_components():
    done = project.run("show", SHOP, "Total", "--line", "art.cs:23", status=1)
    assert not done.stdout and "art.cs:23" in done.stderr


def test_inlined_copies_are_found_by_name_and_by_line():
    rows = project.read_tsv(project.companion(SHAPES, ".inlines.tsv"))
    hosts = {row["address"]: row for row in rows}
    inlined = [
        row
        for row in rows
        if row["method"] in ("Shapes.Inner", "Shapes.Middle") and row != hosts[row["address"]]
    ]
    assert inlined
    show_once = functools.lru_cache(maxsize=None)(show)
    for row in inlined:
        for option in ([], ["--line", f"Shapes.cs:{row['line']}"]):
            text = show_once(SHAPES, row["method"], *option)
            assert covers(text, int(row["address"], 16))
            assert f"Inlined in {hosts[row['address']]['method']}\n" in text


@pytest.mark.parametrize("name", ["Holder.Use", "Holder`1.Use", "Orchard.Holder*.U?e"])
def test_a_generic_type_needs_no_arguments(name):
    assert len(re.findall(r"^Orchard\.Holder`1\[.*\]\.Use ", show(ORCHARD, name), re.MULTILINE)) > 1


@pytest.mark.parametrize(
    "name", ["Cart.Totl", "shop.cart.total", "Basket.Total", "Shop.Cart::Totla", "Cart.Total()"]
)
def test_a_wrong_name_suggests_near_ones(name):
    done = project.run("show", SHOP, name, status=1)
    assert not done.stdout and done.stderr.splitlines()[1].strip() == "Shop.Cart.Total"


def test_a_far_name_suggests_nothing():
    assert len(project.run("show", SHOP, "Qzxjkvwqzx", status=1).stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["Total", "--il", "-1"],
        ["Total", "--il", "1a"],
        ["Total", "--line", "Cart.cs"],
        ["--line", ":3"],
        [""],
        ["Total", "--method", "Total"],
        ["Total", "--il", "1", "--line", "Cart.cs:3"],
    ],
)
def test_wrong_usage(arguments):
    assert not show(SHOP, *arguments, status=2)


def test_a_stub_is_found_by_the_method_that_it_serves():
    stub = dumps.version(type="ILStubClass", name="IL_STUB_PInvoke", kind="stub", stub_target="Native.getpid")
    text = dumps.run("show", {**dumps.document(), "code_versions": [stub]}, "getpid").stdout
    assert text.startswith("ILStubClass.IL_STUB_PInvoke") and "stub for Native.getpid\n" in text
