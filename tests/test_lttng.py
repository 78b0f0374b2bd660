"""Stored LTTng recordings, against their EventPipe twins and babeltrace2's own counts."""

import re
import shutil
import subprocess

import pytest

from support import ctf
from support.containers import codes
from support.lttng import babeltrace
from support.project import ILMAP, BUILD, dump, need, recording, run

WHOLE_TWINS = ["multiproc", "nocontext", "rotate", "late", "net6-twin", "net8-twin", "net10-twin"]
# One of the two traces starts or ends before the other.
PARTIAL_TWINS = ["net3.1-twin", "pwsh-net10-twin", "sigkill"]
OTHERS = ["discard", "net2.1", "perpid", "snapshot", "tracefiles", "public-arm64", "public-compact"]


def archive(name):
    return recording(f"lttng/{name}.tar.zst")


def twin_tables(name):
    found = {}
    for twin in archive(name).parent.glob(f"{name}*.nettrace.zst"):
        found |= ctf.tables(dump(twin))
    assert found
    return found


@pytest.mark.parametrize("name", WHOLE_TWINS)
def test_tables_are_the_twins(name):
    result = dump(archive(name))
    assert ctf.tables(result) == twin_tables(name)
    assert result["trace"]["complete"] and result["trace"]["orphan_maps"] == 0


@pytest.mark.parametrize("name", PARTIAL_TWINS)
def test_tables_include_the_twins(name):
    ours = ctf.tables(dump(archive(name)))
    assert {code: ours.get(code) for code in twin_tables(name)} == twin_tables(name)


def test_discards_are_counted_and_give_no_wrong_table():
    result, truth = dump(archive("discard")), twin_tables("discard")
    ours = ctf.tables(result)
    assert result["trace"]["lost_events"] == 4444
    assert len(ours) > 1400
    assert ours == {code: truth[code] for code in ours}


@pytest.mark.parametrize("name", ["multiproc", "rotate", *OTHERS])
def test_counts_are_babeltraces(name, tmp_path):
    folder = ctf.unpack(archive(name), tmp_path)
    events = re.findall(r"^\[.*? (\w+:\w+): ", babeltrace("--fields=loglevel", "--names=none", folder), re.M)
    result = dump(folder)
    assert result["trace"]["format"] == "ctf"
    assert result["trace"]["events"] == len(events) > 0
    assert result["trace"]["map_events"] == sum("ILToNativeMap" in event for event in events)
    assert result == dump(archive(name))


def test_processes_come_from_contexts_or_from_their_own_buffers():
    assert len({process["pid"] for process in dump(archive("multiproc"))["processes"]}) == 2
    assert {process["pid"] for process in dump(archive("perpid"))["processes"]} == {25459, 25460}
    anonymous = dump(archive("nocontext"))
    assert {process["pid"] for process in anonymous["processes"]} == {None}
    assert "no_pid_context" in codes(anonymous)


@pytest.mark.parametrize("name", ["snapshot", "tracefiles"])
def test_overwritten_packets_are_a_loss_that_costs_no_table(name):
    result = dump(archive(name))
    assert result["losses"]
    assert result["trace"]["orphan_maps"] <= 2  # A stream may begin between a load and its map.


def test_public_perfcollect_zip_without_events():
    assert "liblttng-ust.so.0" in run("info", recording("public/test-process-time_startup.trace.zip")).stdout


def test_several_sessions_are_listed(tmp_path):
    for name in "perpid", "snapshot":
        ctf.unpack(archive(name), tmp_path)
    message = run("dump", tmp_path, status=1).stderr
    assert "d-perpid" in message and "d-snapshot" in message


def test_a_moved_tree_finds_its_worker(tmp_path):
    (tmp_path / "bin").mkdir()
    command = [shutil.copy(ILMAP, tmp_path / "bin"), "dump", archive("perpid")]
    shutil.copytree(BUILD / "libexec", tmp_path / "libexec")
    assert subprocess.run(command, capture_output=True).returncode == 0
    shutil.copy(need("false"), tmp_path / "libexec/ilmap/ilmap-ctf-worker")
    assert "worker ended with status 1" in subprocess.run(command, capture_output=True, text=True).stderr
