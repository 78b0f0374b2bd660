"""Scenarios and checks that the tests of every container share."""

import json

from . import project
from .nettrace import Method, Trace

ENTRIES = [(-2, 0), (0, 4), (7, 20), (-3, 60)]


def numbered(number, **fields):
    return Method(0x10000 + 0x100 * number, method_id=0x100 + number, name=f"M{number}", **fields)


def loads(count, threads=1, **trace):
    """A trace that loads M0, M1 and so on, each with a map that has its number as second IL offset."""
    trace = Trace(**trace)
    for number in range(count):
        trace.load(numbered(number), [(-2, 0), (number, 4)], thread=1 + number % threads)
    return trace


def mapped(dump):
    """The numbers of the methods of `loads` that have a map. No method has another's."""
    versions = [version for version in dump["code_versions"] if version["map"]]
    assert all(version["name"] == f"M{version['map'][1]['il']}" for version in versions)
    return {version["map"][1]["il"] for version in versions}


def codes(dump):
    return {diagnostic["code"] for diagnostic in dump["diagnostics"]}


def tables(dump, pid=None, times=True):
    """The code versions, without what depends on the other processes of the trace."""
    dropped = {"pid", "process", "module"} | (
        set() if times else {"load_ns", "unload_ns", "seen_ns", "unload_reason"}
    )
    versions = json.dumps([version for version in dump["code_versions"] if pid in (None, version["pid"])])
    return json.loads(versions, object_hook=lambda item: {key: item[key] for key in item.keys() - dropped})


def folded(trace, *arguments):
    """The weight of each stack of a profile."""
    lines = project.run("profile", trace, "--format", "folded", *arguments).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def check_published_counts(path):
    """Compares a file of the corpus's public folder with its row of expected.tsv."""
    expected = next(row for row in project.read_tsv(path.with_name("expected.tsv")) if row["file"] == path.name)
    dump = project.dump(path)
    trace, versions = dump["trace"], dump["code_versions"]
    assert trace["format"] == expected["format"] and trace["complete"] and not dump["diagnostics"]
    assert trace["events"] == int(expected["total_events"])
    assert (trace["map_events"], trace["orphan_maps"]) == (int(expected["map_events"]), 0)
    assert trace["lost_events"] == 0
    bodies = {(version["pid"], version["start"], version["size"], version["method_id"]) for version in versions}
    assert len(bodies) == int(expected["code_bodies"])
    # The published sum counts repeated maps, of which a dump keeps one.
    maps = [len(version["map"]) for version in versions if version["map"]]
    entries = int(expected["map_entries"])
    assert sum(maps) == entries if len(maps) == trace["map_events"] else sum(maps) < entries
    if versions:
        assert ",".join(str(pid or "-") for pid in sorted({body[0] for body in bodies})) == expected["pids"]
    samples = int(expected["cpu_samples_nonidle" if trace["format"] == "etl" else "cpu_samples"])
    if samples:
        assert sum(folded(path).values()) == samples
