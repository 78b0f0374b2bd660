"""What `info` says of a trace, and of what it lacks."""

import collections
import json
import shutil

import pytest

from support import dumps, project, schemas

SHOP = project.DATA / "shop/shop.nettrace"
SCREEN_LINES = 40


def info(trace, *arguments):
    """The JSON and the text, for a path or a hand-made dump."""

    def run(*options):
        if isinstance(trace, dict):
            return dumps.run("info", trace, *arguments, *options).stdout
        return project.run("info", trace, *arguments, *options).stdout

    facts, text = json.loads(run("--json")), run()
    schemas.check("info", facts)
    for gap in facts["missing"]:
        assert gap["why"] in " ".join(text.split()) and gap["fix"] in " ".join(text.split())
    return facts, text


def fixes(facts):
    return {gap["code"]: gap["fix"] for gap in facts["missing"]}


def test_counts_are_those_of_the_dump():
    facts, text = info(SHOP)
    versions = project.dump(SHOP)["code_versions"]
    jitted = [each for each in versions if each["kind"] == "jit"]
    counts = facts["code_versions"]
    assert +collections.Counter(counts["by_kind"]) == collections.Counter(each["kind"] for each in versions)
    assert counts["by_tier"] == collections.Counter(each["tier"] for each in jitted)
    bodies = collections.Counter(
        each["method_id"] for each in versions if each["kind"] in ("jit", "precompiled")
    )
    assert facts["methods"]["with_several_versions"] == sum(count > 1 for count in bodies.values()) > 0
    assert facts["methods"]["most_versions"][0]["versions"] == max(bodies.values())
    assert f"{len(jitted)} of {len(jitted)} jitted (100%)" in text and "CoreCLR 10." in text
    assert len(text.splitlines()) <= 24


def test_dynamic_methods_that_share_an_id_are_not_versions_of_one():
    dump = dumps.document()
    dump["code_versions"] = [dumps.version(kind="dynamic", start=hex(start)) for start in (0x1000, 0x2000)]
    assert info(dump)[0]["methods"]["with_several_versions"] == 0


@pytest.mark.parametrize(
    "name, expected",
    [
        ("inlines/shapes-net10.nettrace.zst", {}),
        ("shop/shop.nettrace", {"no_inline_data": "DOTNET_RichDebugInfo=1"}),
        ("shop/shop-default.nettrace", {"no_live_loads": "0x20018:5", "no_inline_data": ""}),
        ("shop/shop-killed.nettrace", {"cut": "OutputStreaming=1", "no_rundown": "", "no_inline_data": ""}),
    ],
)
def test_gaps_of_real_recordings(name, expected):
    found = fixes(info(project.DATA / name)[0])
    assert found.keys() == expected.keys()
    assert all(words in found[code] for code, words in expected.items())


@pytest.mark.parametrize(
    "name, code, words",
    [
        ("truth/orchard-killed-net10.nettrace.zst", "no_module_events", "0x8"),
        ("truth/orchard-net10.nettrace.zst", "capped_maps", "cap"),
        ("truth/orchard-dropped-net10.nettrace.zst", "lost_events", "--buffersize"),
        ("truth/orchard-dropped-net6.nettrace.zst", "lost_events", "CircularMB"),
        ("public/eventpipe-dotnetcore3.0-win-x64-objver4.nettrace.zip", "no_rundown", "rundown"),
        ("public/eventpipe-dotnetcore6.0-win-x64-executioncheckpoints.nettrace.zip", "no_code", "0x20018:5"),
        ("public/primitive-types.etl.zip", "no_code", "ETW"),
        ("public/test-process-time_startup.trace.zip", "no_code", "liblttng-ust.so.0"),
        ("lttng/discard.tar.zst", "lost_events", "--subbuf-size"),
    ],
)
def test_each_gap_comes_with_the_fix_for_its_recorder(name, code, words):
    facts, text = info(project.recording(name))
    assert words in fixes(facts)[code] and len(text.splitlines()) <= SCREEN_LINES


def test_a_process_killed_without_streaming_leaves_only_the_header(tmp_path):
    data = SHOP.read_bytes()
    (tmp_path / "killed").write_bytes(data[: data.index(b"MetadataBlock") - 15])
    assert "DOTNET_EventPipeOutputStreaming=1" in fixes(info(tmp_path / "killed")[0])["cut"]


def test_perfcollect_without_maps():
    dump = dumps.document(format="ctf", map_events=0)
    dump["processes"] = [dumps.process(4711, maps_recorded=False, rundown="none")]
    dump["code_versions"] = [dumps.version(map_status="none", map=[])]
    facts, text = info(dump)
    assert "-rawevents" in fixes(facts)["no_live_maps"] and "0 of 1 jitted (0%)" in text


def test_mono_is_not_asked_for_what_it_cannot_give():
    dump = {
        **dumps.document(format="ctf"),
        "processes": [dumps.process(4711, runtime="Mono 6.8", rundown="none")],
    }
    assert not info(dump)[0]["missing"]


@pytest.mark.parametrize(
    "trace, process, code",
    [
        ({"filtered": True}, {}, "filtered"),
        ({"complete": False}, {}, "damaged"),
        ({}, {"rundown": "partial"}, "partial_rundown"),
    ],
)
def test_other_gaps(trace, process, code):
    dump = {**dumps.document(**trace), "processes": [dumps.process(4711, **process)]}
    assert fixes(info(dump)[0]).keys() == {code, "no_inline_data"}


def test_many_processes_stay_a_screenful():
    dump = dumps.document(pids=range(1, 301), format="etl")
    dump["processes"][199].update(name="busy.exe", rundown="none")
    dump["code_versions"].append(dumps.version(199, 200, start="0x1000"))
    facts, text = info(dump)
    assert len(facts["processes"]) == 300 and len(text.splitlines()) <= SCREEN_LINES
    assert "pid 200 (busy.exe)" in text.splitlines()[4] and "In pid 200." in text and "and 295 more" in text
    assert [gap["processes"] for gap in facts["missing"] if gap["code"] == "no_rundown"] == [[199]]


def test_modules_are_listed_only_on_request():
    facts, text = info(SHOP)
    assert "symbols" not in facts and ".pdb" not in text


def status_of(facts, name):
    return next(module for module in facts["symbols"] if (module["path"] or "").endswith(name))


@pytest.mark.parametrize(
    "content, reason",
    [
        (SHOP.with_suffix(".pdb").read_bytes(), None),
        (None, "pdb_not_found"),
        ((project.DATA / "inlines/shapes.pdb").read_bytes(), "other_build"),
        (b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0" + bytes(4096), "windows_pdb"),
    ],
    ids=["right", "none", "other", "windows"],
)
def test_why_a_module_has_no_lines(tmp_path, content, reason):
    trace, folder = shutil.copy(SHOP, tmp_path), tmp_path / "symbols"
    folder.mkdir()
    if content:
        (folder / "shop.pdb").write_bytes(content)
    facts, text = info(trace, "--symbols", folder)
    status = status_of(facts, "shop.dll")
    assert status["no_line"] == reason and str(folder) in status["detail"] and status["detail"] in text


def test_code_in_a_module_that_no_event_describes():
    trace = project.DATA / "truth/orchard-killed-net10.nettrace.zst"
    facts, _ = info(trace, "--symbols", trace.parent)
    unnamed = [each["id"] for each in facts["symbols"] if each["no_line"] == "no_module_event"]
    versions = project.dump(trace)["code_versions"]
    assert sorted(unnamed) == sorted(
        {v["module_id"] for v in versions if v["module"] is None and v["kind"] == "jit"}
    )
    assert unnamed


def test_method_counts_only_the_code_that_matches():
    trace = project.DATA / "shop/shop.nettrace"
    summary = json.loads(project.run("info", trace, "--json", "--method", "Cart.*").stdout)
    matching = [version for version in project.dump(trace)["code_versions"] if version["type"] == "Shop.Cart"]
    assert summary["code_versions"]["total"] == len(matching) > 0
