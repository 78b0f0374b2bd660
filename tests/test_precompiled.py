"""Tables, lines and names from ReadyToRun images, against what the runtime itself says."""

import csv
import fcntl
import io
import json
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from types import SimpleNamespace

import pytest
from support import dotnet, precompiled
from support.project import DATA, ILMAP, companion, dump, lookup, need, read_tsv, recording, recordings, run

RUNTIMES = {"3.1": "3.1.32", "5": "5.0.17", "6": "6.0.36", "7": "7.0.20", "8": "8.0.15", "9": "9.0.4",
            "10": "10.0.12"}
ENTRY_POINTS = f"{dotnet.RUNTIME}:0x2000020098:5"
COMPILATIONS = {"plain": [], "bubble": ["--inputbubble"], "composite": ["--composite"], "debug": ["--Od"]}
FUNCTIONS, DEFINITIONS, DEBUG_INFO, INSTANCES = 102, 103, 105, 109


def runtime_of(trace):
    return precompiled.runtime(RUNTIMES[trace.name.split("-net")[1].split(".nettrace")[0]])


def frames_of(output):
    return list(csv.DictReader(io.StringIO(output), delimiter="\t", quoting=csv.QUOTE_NONE))


def record(dll, trace, **settings):
    return SimpleNamespace(dll=dll, trace=trace, frames=frames_of(dotnet.record(dll, trace, **settings)))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each compilation's recording. The program is moved afterwards, so only --symbols finds it."""
    made = {}

    def get(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            dll = precompiled.crossgen(folder / "deployed", *COMPILATIONS[name],
                                       csc=["-optimize-"] if name == "debug" else [])
            made[name] = record(dll, folder / "run.nettrace")
            made[name].folder = dll.parent.rename(folder / "kept")
        return made[name]
    return get


@pytest.fixture(scope="module")
def plain(runs):
    return runs("plain")


def look_up(trace, frames, *folders):
    options = [word for folder in folders for word in ("--symbols", folder)]
    return lookup(trace, [frame["address"] for frame in frames], "--return-address", *options)


def assert_offset(answer, expected):
    """StackFrame gives 0 or the last offset where the table has a marker."""
    if answer["region"] == "il":
        assert answer["il_offset"] == int(expected)
    else:
        assert answer["region"] == "epilog" or (answer["region"] in ("prolog", "unmapped") and expected == "0")


def assert_frames(trace, frames, *folders):
    exact = 0
    for frame, answer in zip(frames, look_up(trace, frames, *folders), strict=True):
        assert answer["found"], frame
        assert (answer["name"], answer["native_offset"]) == (frame["name"], int(frame["native_offset"]))
        assert_offset(answer, frame["il_offset"])
        found = answer["frames"][-1]
        assert (found["module"], found["token"]) == (frame["module"], frame["token"])
        if answer["region"] == "il" and frame["file"]:
            assert (found["file"], found["line"]) == (frame["file"], int(frame["line"]))
            exact += answer["tier"] == "precompiled"
    assert exact > 40


def own(frames):
    return [frame for frame in frames if frame["module"] in precompiled.ASSEMBLIES]


def reasons(recorded, *folders):
    """For each module, what stands between its precompiled frames and their tables."""
    found = {}
    for frame, answer in zip(recorded.frames, look_up(recorded.trace, recorded.frames, *folders)):
        if answer["tier"] == "precompiled":
            assert (answer["region"] == "no_map") == ("no_map" in answer)
            found.setdefault(frame["module"], set()).add(answer.get("no_map"))
    return found


def write_dump(path, content):
    path.write_text(json.dumps(content))
    return path


def without_most_events(trace, path):
    """Writes a dump that lists one precompiled method of each module, and gives those that it leaves out."""
    content = dump(trace)
    kept, dropped, anchored = [], [], set()
    for version in content["code_versions"]:
        is_precompiled = version["kind"] == "precompiled"
        (dropped if is_precompiled and version["module"] in anchored else kept).append(version)
        if is_precompiled:
            anchored.add(version["module"])
    write_dump(path, {**content, "code_versions": kept})
    return dropped


def assert_named_as_events(trace, path, *options):
    dropped = without_most_events(trace, path)
    assert len(dropped) > 300
    last_bytes = [hex(int(version["start"], 16) + version["size"] - 1) for version in dropped]
    for version, answer in zip(dropped, lookup(path, last_bytes, *options), strict=True):
        keys = ("start", "type", "name", "signature", "tier")
        assert [answer.get(key) for key in keys] == [version[key] for key in keys]
        assert answer["frames"][-1]["token"] == version["token"]


def precompiled_rows(trace):
    return [row for row in read_tsv(companion(trace, ".truth.tsv")) if ",precompiled," in row["note"]]


@pytest.mark.parametrize("trace", [case for case in recordings("truth/orchard-*.nettrace.zst")
                                   if precompiled_rows(*case.values)])
def test_truth_rows(trace):
    rows = precompiled_rows(trace)
    for how, options in (("before", ["--return-address"]), ("at", [])):
        asked = [row for row in rows if f",{how}," in row["note"]]
        answers = lookup(trace, [row["address"] for row in asked], "--symbols", runtime_of(trace), *options)
        for row, answer in zip(asked, answers, strict=True):
            assert answer["native_offset"] == int(row["native_offset"])
            assert_offset(answer, row["il_offset"])


@pytest.mark.parametrize("trace", recordings("truth/orchard-net*.nettrace.zst"))
def test_unlisted_code_is_named_as_events_name_it(trace, tmp_path):
    assert_named_as_events(trace, tmp_path / "dump.json", "--symbols", runtime_of(trace))


@pytest.mark.parametrize("trace", recordings("truth/orchard-net5.nettrace.zst"))
def test_code_that_several_methods_share_is_named_after_none(trace):
    """The compilers of .NET 5 and earlier fold equal P/Invoke stubs, which come first in CoreLib."""
    content = dump(trace)
    first = min(int(version["start"], 16) for version in content["code_versions"]
                if version["kind"] == "precompiled"
                and content["modules"][version["module"]]["path"].endswith("CoreLib.dll"))
    answers = lookup(trace, map(hex, range(first - 0x8000, first + 0x8000, 32)), "--symbols", runtime_of(trace))
    names = {(answer["name"], answer["frames"][0]["token"]) for answer in answers if answer["found"]}
    assert (None, None) in names and "CloseHandle" not in dict(names)


def test_an_image_ends_with_its_process_when_the_pid_is_reused(tmp_path):
    trace = DATA / "precompiled" / "ledger-arm64.nettrace.zst"
    content = dump(trace)
    main = next(version for version in content["code_versions"] if version["name"] == "Main")
    content["code_versions"].remove(main)
    [process], end = content["processes"], content["trace"]["end_ns"]
    content["processes"] = [{**process, "exit_ns": end}, {**process, "start_ns": end + 10, "exit_ns": None}]
    before, after = lookup(write_dump(tmp_path / "dump.json", content),
                           [f"{main['start']}@{ns}" for ns in (end, end + 20)], "--symbols", trace.parent)
    assert (before["name"], before["certain"], after["found"]) == ("Main", True, False)


def test_a_folder_of_several_runtimes_gives_the_right_one_or_none(tmp_path):
    trace = recording("truth/orchard-unload-net6.nettrace.zst")
    code = [version for version in dump(trace)["code_versions"] if version["kind"] == "precompiled"]
    queries = [hex(int(version["start"], 16) + version["size"] // 2) for version in code]
    folders = {name: precompiled.runtime(name) for name in ("8.0.15", "6.0.36", dotnet.framework().name)}
    for version, folder in folders.items():
        (tmp_path / version).mkdir()
        shutil.copy(folder / "System.Private.CoreLib.dll", tmp_path / version)

    def in_core(*options):
        answers = lookup(trace, queries, *options)
        return [answer for answer in answers if answer["frames"][-1]["module"] == "System.Private.CoreLib.dll"]

    right = in_core("--symbols", folders["6.0.36"])
    assert sum(answer["region"] == "il" for answer in right) > 300
    assert in_core("--symbols", tmp_path) == right
    shutil.rmtree(tmp_path / "6.0.36")
    assert {(answer["region"], answer["no_map"]) for answer in in_core("--symbols", tmp_path)} == {
        ("no_map", "other_build")}


@pytest.mark.parametrize("name", COMPILATIONS)
def test_own_application(runs, name, tmp_path):
    recorded = runs(name)
    assert_frames(recorded.trace, recorded.frames, recorded.folder)
    assert_named_as_events(recorded.trace, tmp_path / "dump.json", "--symbols", recorded.folder)
    assert_frames(tmp_path / "dump.json", recorded.frames, recorded.folder)


def test_arm64():
    trace = DATA / "precompiled" / "ledger-arm64.nettrace.zst"
    assert_frames(trace, own(read_tsv(companion(trace, ".frames.tsv"))))


@pytest.mark.parametrize("name", ["plain", "composite"])
def test_single_file_bundle(runs, name, tmp_path):
    program = precompiled.bundle(runs(name).folder / "ledger.dll", tmp_path / "deployed")
    trace = tmp_path / "run.nettrace"
    frames = frames_of(subprocess.check_output([program], env=dotnet.environment(trace), text=True))
    assert_frames(trace, frames)
    assert_frames(trace, frames, program.parent.rename(tmp_path / "kept"))


@pytest.mark.parametrize("name", ["plain", "composite"])
def test_entry_points_stand_in_for_a_rundown(runs, name, tmp_path):
    dll = dotnet.install(runs(name).folder / "ledger.dll", tmp_path / "app")
    recorded = record(dll, tmp_path / "run.nettrace", providers=ENTRY_POINTS, EventPipeRundown=0)
    assert_frames(recorded.trace, recorded.frames)

    # A session that starts later misses CoreLib's event, and must know its image by the entry points alone.
    content = dump(recorded.trace)
    for module in content["modules"]:
        if module["path"].endswith("CoreLib.dll"):
            module.update(path="/other.dll", pdb_id=None, pdb_path=None)
    late = write_dump(tmp_path / "late.json", content)
    frames = [frame for frame, answer in zip(recorded.frames, look_up(recorded.trace, recorded.frames))
              if answer["tier"] == "precompiled"]
    assert "System.Private.CoreLib.dll" in {frame["module"] for frame in frames}
    assert_frames(late, frames, precompiled.runtime("8.0.15"))


def test_dump_and_show_say_that_the_table_is_from_the_image(plain):
    def check(*options):
        return next(version for version in dump(plain.trace, *options)["code_versions"]
                    if (version["type"], version["name"]) == ("Rules.Limit", "Check"))

    assert check()["map"] == []
    version = check("--source", "--symbols", plain.folder)
    frame = plain.frames[0]
    row = next(row for row in version["map"] if row["start"] < int(frame["native_offset"]) <= row["end"])
    assert (row["il"], row["line"]) == (int(frame["il_offset"]), int(frame["line"]))
    assert version["map_source"] == look_up(plain.trace, [frame], plain.folder)[0]["map_source"] == "image"
    assert "image" in run("show", plain.trace, "Limit.Check", "--symbols", plain.folder).stdout


@pytest.mark.parametrize("reason, make", [
    ("image_not_found", lambda folder: folder.mkdir()),
    ("not_ready_to_run", precompiled.ledger),
    ("other_platform", lambda folder: precompiled.crossgen(folder, arch="arm64")),
    ("unsupported_machine", lambda folder: precompiled.crossgen(folder, arch="arm")),
    ("image_mismatch", lambda folder: precompiled.crossgen(folder, "--Od")),
    ("other_build", lambda folder: precompiled.ledger(folder, "-optimize-")),
])
def test_a_foreign_image_gives_its_reason_and_never_hides_the_right_one(plain, reason, make, tmp_path):
    make(tmp_path / "foreign")
    found = reasons(plain, tmp_path / "foreign")
    assert found["ledger.dll"] == {reason}
    assert found["System.Private.CoreLib.dll"] == {None}
    assert_frames(plain.trace, plain.frames, tmp_path / "foreign", plain.folder)


def test_a_component_needs_its_composite(runs, tmp_path):
    recorded = runs("composite")
    shutil.copytree(recorded.folder, tmp_path / "app", ignore=shutil.ignore_patterns("*.r2r.dll"))
    assert reasons(recorded, tmp_path / "app")["ledger.dll"] == {"composite_not_found"}


@pytest.mark.parametrize("key, change", [
    ("size", lambda size: size - 1),
    ("start", lambda start: hex(int(start, 16) + 0x100000)),
    ("token", lambda token: f"0x{int(token, 16) + 1:08x}"),
])
def test_one_method_that_disagrees_rejects_the_image(plain, key, change, tmp_path):
    content = dump(plain.trace)
    version = next(version for version in content["code_versions"] if version["name"] == "Scenarios")
    version[key] = change(version[key])
    changed = SimpleNamespace(trace=write_dump(tmp_path / "dump.json", content), frames=plain.frames)
    found = reasons(changed, plain.folder)
    assert (found["ledger.dll"], found["ledger_rules.dll"]) == ({"image_mismatch"}, {None})


def sections_of(image):
    """The offset of the ReadyToRun header, and the range of each of its sections in the file."""
    pe = struct.unpack_from("<I", image, 0x3c)[0]
    count, optional_size = struct.unpack_from("<H12xH", image, pe + 6)
    parts = [struct.unpack_from("<12xIII", image, pe + 24 + optional_size + 40 * i) for i in range(count)]
    header = image.index(b"RTR\0")
    found = {}
    for i in range(struct.unpack_from("<I", image, header + 12)[0]):
        kind, rva, size = struct.unpack_from("<III", image, header + 16 + 12 * i)
        found.update({kind: range(rva - start + offset, rva - start + offset + size)
                      for start, stored, offset in parts if start <= rva < start + stored})
    return header, found


@pytest.fixture
def altered(plain, tmp_path):
    """A copy of the program: `image` is its dll, and `save` writes other bytes there and gives the folder."""
    shutil.copytree(plain.folder, tmp_path / "app")
    image = (plain.folder / "ledger.dll").read_bytes()
    header, sections = sections_of(image)

    def save(offset, replacement, size=None):
        (tmp_path / "app" / "ledger.dll").write_bytes(
            (image[:offset] + replacement + image[offset + len(replacement):])[:size])
        return tmp_path / "app"
    return SimpleNamespace(image=image, header=header, sections=sections, save=save)


def test_a_newer_format_is_refused(plain, altered):
    assert reasons(plain, altered.save(altered.header + 4, b"\x11"))["ledger.dll"] == {"unsupported_version"}


def test_split_methods_are_refused(plain, altered):
    hot_cold_map = struct.pack("<I", 120)
    assert reasons(plain, altered.save(altered.header + 16, hot_cold_map))["ledger.dll"] == {"hot_cold_split"}


@pytest.mark.parametrize("section", [FUNCTIONS, DEFINITIONS, DEBUG_INFO, INSTANCES])
def test_a_damaged_section_costs_only_its_image(plain, altered, section):
    place = altered.sections[section]
    found = reasons(plain, altered.save(place.start, b"\xff" * len(place)))
    assert (found["ledger.dll"], found["ledger_rules.dll"]) == ({"damaged_image"}, {None})


def test_two_files_that_fit_but_differ_give_none(plain, altered):
    last = altered.sections[DEBUG_INFO][-1]
    folder = altered.save(last, bytes([altered.image[last] ^ 1]))
    assert reasons(plain, folder, plain.folder)["ledger.dll"] == {"ambiguous_image"}


def test_random_damage_leaves_other_images_alone(plain, altered, tmp_path):
    rng = random.Random(6)
    frames = own(plain.frames)
    others = [i for i, frame in enumerate(frames) if frame["module"] == "ledger_rules.dll"]
    expected = look_up(plain.trace, frames, plain.folder)
    headers = [range(0x400), range(altered.header, altered.header + 200)]
    places = [*headers, *filter(None, altered.sections.values())]
    for turn in range(24):
        size = rng.randrange(len(altered.image)) if turn % 8 == 0 else None
        folder = altered.save(rng.choice(rng.choice(places)), rng.randbytes(3), size)
        answers = look_up(plain.trace, frames, folder)
        assert [answers[i] for i in others] == [expected[i] for i in others]
        assert [answer["name"] for answer in answers] == [frame["name"] for frame in frames]


def test_a_single_file_application_that_crashed(runs, tmp_path):
    program = precompiled.bundle(runs("composite").folder / "ledger.dll", tmp_path / "app")
    trace, core, elf = tmp_path / "run.nettrace", tmp_path / "dump", tmp_path / "symbols.elf"
    # A full pipe holds the program in Main until its events are written. The trace is what there is by then.
    unread, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
    growing = tmp_path / "growing"
    growing.touch()
    environment = dotnet.environment(growing, ENTRY_POINTS, DbgEnableMiniDump=1, DbgMiniDumpName=core)
    with subprocess.Popen([program], stdout=full, stderr=subprocess.DEVNULL, env=environment) as process:
        deadline, listed = time.monotonic() + 60, b""
        while time.monotonic() < deadline and b'"name":"Main"' not in listed:
            time.sleep(0.05)
            shutil.copy(growing, trace)
            listed = subprocess.run([ILMAP, "dump", trace], capture_output=True).stdout
        process.send_signal(signal.SIGABRT)
        os.close(full)
        os.close(unread)
    content = dump(trace, "--source")
    assert content["processes"][0]["command_line"] is None
    main = next(version for version in content["code_versions"] if version["name"] == "Main")
    assert main["map_source"] == "image"

    # Without the entry points, only the core's mappings give the base.
    without = write_dump(tmp_path / "dump.json", {**dump(trace), "entry_points": []})
    run("export", without, "--core", core, "-o", elf)
    core.unlink()
    lines = subprocess.check_output([need("nm"), elf], text=True).splitlines()
    assert [int(line.split()[0], 16) for line in lines if "Program.Main" in line] == [int(main["start"], 16)]
