"""Source lines: reading dlls and PDBs, finding them, and the reasons when none fits."""

import json
import os
import random
import shutil
import subprocess

import pytest
from support import dotnet
from support.project import BUILD, DATA, dump, lookup, run
from support.symbols import alone, module_of, own_frames, save

SOURCES = dotnet.PROGRAMS / "source_lines"
SHOP = DATA / "shop"
WINDOWS_PDB = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0".ljust(4096, b"\0")


def build_lines(*options):
    return dotnet.build("source_lines", f"-pathmap:{SOURCES / 'windows'}=C:\\work\\sub folder", *options)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    dll = build_lines("-debug:embedded", "-optimize-", f"-sourcelink:{SOURCES / 'source-link.json'}")
    return dotnet.install(dll, tmp_path_factory.mktemp("embedded"))


def assert_read_as_by_the_oracle(dll):
    oracle = dotnet.command(dotnet.build("image_oracle"), dll)
    expected = subprocess.run(oracle, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    ours = subprocess.run([BUILD / "tests" / "describe_dll", dll.parent, dll.name], stdout=subprocess.PIPE,
                          check=True).stdout.splitlines()
    assert len(ours) == len(expected) > 10
    for got, wanted in zip(ours, expected):
        assert got == wanted


def test_reads_what_system_reflection_metadata_reads(embedded):
    for dll in (embedded, build_lines(), SHOP / "shop.dll", dotnet.framework() / "System.Private.CoreLib.dll"):
        assert_read_as_by_the_oracle(dll)


@pytest.fixture(scope="module")
def stack_frames(embedded, tmp_path_factory):
    """A trace, and for each StackFrame that the program took: its return address, IL offset and position."""
    trace = tmp_path_factory.mktemp("lines") / "lines.nettrace"
    rows = [line.split("\t") for line in dotnet.record(embedded, trace, TieredCompilation=0).splitlines()]
    dumped = dump(trace)
    module = dumped["modules"].index(module_of(dumped, embedded.name))
    starts = {int(version["token"], 16): int(version["start"], 16)
              for version in dumped["code_versions"] if version["module"] == module}
    return trace, {hex(starts[int(token)] + int(native)): (int(il), file, int(line), int(column))
                   for token, native, il, file, line, column in rows}


def test_an_embedded_pdb_gives_the_runtimes_lines(stack_frames):
    trace, expected = stack_frames
    frames = own_frames(trace, expected, "--return-address")
    assert [(f["il_offset"], f["file"], f["line"], f["column"]) for f in frames] == list(expected.values())
    urls = {frame["file"]: frame["url"] for frame in frames}
    assert urls == {
        "/src/source_lines/Program.cs": "https://example.com/raw/Program.cs",
        "/src/source_lines/Page.cshtml": "https://example.com/raw/Page.cshtml",
        "/src/source_lines/Größe #1.razor": "https://example.com/raw/Gr%C3%B6%C3%9Fe%20%231.razor",
        "C:\\work\\sub folder\\Windows.cs": "https://example.com/windows?path=sub%20folder/Windows.cs",
    }


def test_source_maps_move_files_but_not_urls(stack_frames):
    trace, expected = stack_frames
    frames = own_frames(trace, expected, "--return-address", "--source-map", "/src/source=/wrong",
                        "--source-map", "c:\\work=/home/me",
                        "--source-map", "/src/source_lines/=/home/me/lines")
    urls = {frame["file"]: frame["url"] for frame in frames}
    assert urls["/home/me/lines/Program.cs"] == "https://example.com/raw/Program.cs"
    assert "/home/me/sub folder/Windows.cs" in urls


def test_a_damaged_embedded_pdb_is_reported(stack_frames, embedded, tmp_path):
    trace, expected = stack_frames
    image = bytearray(embedded.read_bytes())
    image[image.index(b"MPDB") + 4] ^= 1
    (tmp_path / embedded.name).write_bytes(image)
    dumped = dump(trace)
    module_of(dumped, embedded.name)["path"] = "/gone/" + embedded.name
    frames = own_frames(save(tmp_path / "lines.json", dumped), expected)
    assert {frame["no_line"] for frame in frames} == {"damaged_pdb"}


class Shop:
    """The shop's dump in a folder of its own, and an address in Cart.Total."""

    def __init__(self, tmp_path):
        self.dumped = dump(SHOP / "shop.nettrace")
        self.module = module_of(self.dumped, "shop.dll")
        self.trace = tmp_path / "trace" / "shop.json"
        self.symbols = tmp_path / "symbols"
        self.symbols.mkdir()
        self.version = next(version for version in self.dumped["code_versions"] if version["name"] == "Total")
        row = next(row for row in self.version["map"] if row["il"] > 0 and row["end"] > row["start"])
        self.address = hex(int(self.version["start"], 16) + row["start"])

    def put(self, name, content=(SHOP / "shop.pdb").read_bytes()):
        path = self.symbols / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def outcome(self, symbols=None):
        """The file's name, or why there is none."""
        save(self.trace, self.dumped)
        [frame] = own_frames(self.trace, [self.address], "--symbols", symbols or self.symbols)
        return os.path.basename(frame["file"]) if frame["line"] else frame["no_line"]

    def info(self):
        return run("info", save(self.trace, self.dumped), "--symbols", self.symbols).stdout


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.mark.parametrize("name", ["shop.pdb", "a/b/c/SHOP.PDB", "shop.pdb/{id}FFFFFFFF/shop.pdb"])
def test_finds_the_build_among_others(shop, name):
    shop.put("0/shop.pdb", (DATA / "rejit" / "orders.pdb").read_bytes())
    shop.put("1/shop.pdb", (SHOP / "shop.pdb").read_bytes()[:600])
    shop.put("2/shop.pdb", WINDOWS_PDB)
    shop.put(name.format(id=shop.module["pdb_id"]))
    assert shop.outcome() == "Cart.cs"


def test_a_named_file_fits_by_id_whatever_its_name(shop):
    assert shop.outcome(shop.put("renamed.bin")) == "Cart.cs"


def test_follows_links_without_going_in_circles(shop):
    (shop.symbols / "loop").symlink_to(shop.symbols)
    (shop.symbols / "broken").symlink_to("nowhere")
    (shop.symbols / "build").symlink_to(SHOP)
    assert shop.outcome() == "Cart.cs"


def test_windows_paths_are_searched_by_their_names(shop):
    shop.module.update(path="C:\\apps\\Shop.DLL", pdb_path="D:\\a\\obj\\Shop.pdb")
    shop.put("shop.pdb")
    assert shop.outcome() == "Cart.cs"


@pytest.mark.parametrize("key, name", [("path", "shop.dll"), ("pdb_path", "shop.pdb")])
def test_recorded_paths_are_tried_last(shop, key, name):
    shop.module[key] = str(SHOP / name)
    assert shop.outcome() == "Cart.cs"
    assert str(SHOP / "shop.pdb") in shop.info()
    assert str(shop.put("shop.pdb").resolve()) in shop.info()


def test_the_traces_folder_is_not_descended(shop):
    shutil.copytree(SHOP, shop.trace.parent / "below")
    assert shop.outcome() == "pdb_not_found"
    shutil.copy(SHOP / "shop.pdb", shop.trace.parent)
    assert shop.outcome() == "Cart.cs"


@pytest.mark.parametrize("content, reason", [
    pytest.param((DATA / "rejit" / "orders.pdb").read_bytes(), "other_build", id="other"),
    pytest.param(WINDOWS_PDB, "windows_pdb", id="windows"),
    pytest.param((SHOP / "shop.pdb").read_bytes()[:600], "damaged_pdb", id="cut"),
    pytest.param(b"", "damaged_pdb", id="empty"),
])
def test_gives_the_reason_and_the_file(shop, content, reason):
    path = shop.put("shop.pdb", content)
    assert shop.outcome() == reason
    assert any(reason in line and str(path.resolve()) in line for line in shop.info().splitlines())


def test_says_where_it_looked(shop):
    [line] = [line for line in shop.info().splitlines() if "shop.pdb not found" in line]
    assert all(str(place) in line for place in (shop.symbols, shop.trace.parent, shop.module["pdb_path"]))


def test_a_module_without_an_id_gets_no_line_by_name(shop):
    shop.put("shop.pdb")
    shop.module["pdb_id"] = None
    assert shop.outcome() == "no_pdb_id"


def test_the_dll_names_a_method_that_events_do_not(shop):
    shop.put("shop.dll", (SHOP / "shop.dll").read_bytes())
    shop.version.update(type=None, name=None)
    [frame] = own_frames(save(shop.trace, shop.dumped), [shop.address], "--symbols", shop.symbols)
    assert (frame["type"], frame["name"]) == ("Shop.Cart", "Total")


def test_a_missing_symbol_folder_is_an_error(tmp_path):
    done = run("lookup", SHOP / "shop.nettrace", "0x10", "--symbols", tmp_path / "typo", status=1)
    assert "typo" in done.stderr


def test_only_regular_files_are_opened(shop, tmp_path):
    for name in ("shop.dll", "shop.pdb"):
        os.mkfifo(tmp_path / name)
        (shop.symbols / name).symlink_to("/dev/zero")
    shop.module.update(path=str(tmp_path / "shop.dll"), pdb_path="/dev/zero")
    assert shop.outcome() == "pdb_not_found"
    assert "not a regular file" in shop.info()


def test_a_damaged_dll_leaves_the_pdbs_lines(shop):
    shop.put("shop.pdb")
    image = (SHOP / "shop.dll").read_bytes()
    for damaged in (image[:700], image.replace(b"BSJB", b"none"), random.Random(1).randbytes(4096)):
        shop.put("shop.dll", damaged)
        assert shop.outcome() == "Cart.cs"


def test_prolog_and_epilog_take_the_first_and_last_line(shop):
    shop.put("shop.pdb")
    start = int(shop.version["start"], 16)
    rows = [row for row in shop.version["map"] if row["end"] > row["start"]]
    answers = lookup(save(shop.trace, shop.dumped), [hex(start + row["start"]) for row in rows], "--symbols",
                     shop.symbols)
    frames = {row["il"]: answer["frames"][0] for row, answer in zip(rows, answers)}
    assert frames[-2]["line"] == frames[0]["line"] < frames[-3]["line"] == frames[max(frames)]["line"]
    assert frames[-2]["il_offset"] is frames[-3]["il_offset"] is None


def test_a_dump_with_lines_needs_no_pdb(shop, tmp_path):
    trace = alone(tmp_path, SHOP / "shop.nettrace", SHOP / "shop.pdb")
    [expected] = own_frames(trace, [shop.address])
    kept = save(shop.trace, json.loads(run("dump", trace, "--source").stdout))
    [frame] = own_frames(kept, [shop.address], "--source-map", "/src/shop=/home/me")
    assert (frame["file"], frame["line"]) == ("/home/me/Cart.cs", expected["line"])
