"""`lookup` against the answers that the runtime gave inside the recorded process."""

import collections
import functools

import pytest

from support import project, truth

WHOLE = project.recordings("truth/orchard-net*.nettrace.zst") + project.recordings("truth/orchard-unload-*.zst")


@functools.lru_cache(maxsize=2)
def answered(trace):
    answers = project.lookup(trace, truth.timed_queries(trace))
    assert len(answers) == len(truth.rows(trace))
    return list(zip(truth.rows(trace), answers))


@functools.lru_cache(maxsize=None)
def lines_on_net10():
    rows = truth.rows(project.DATA / "truth/orchard-net10.nettrace.zst")
    return {(row.method, row.il_offset): row.line for row in rows if row.line}


def check_mapped(row, answer, modules_named):
    assert answer["found"] and truth.names_method(answer, row)
    assert answer["native_offset"] + (row.side == "before") == row.native_offset
    frame = answer["frames"][-1]
    if answer["region"] != "il":
        assert answer["region"] in ("prolog", "epilog", "unmapped") and answer["il_offset"] is None
        assert answer["region"] == "epilog" or row.il_offset == 0
        return
    assert answer["il_offset"] == frame["il_offset"] == row.il_offset
    if frame["module"] is None:
        assert not modules_named and frame["line"] is None and frame["no_line"] == "no_module_event"
    elif row.line:
        assert (frame["file"], frame["line"]) == (row.file, row.line)
    elif row.method.startswith("System."):
        assert frame["line"] is None
    # Before .NET 9 the runtime gives no line to the callers of a dynamic method.
    elif (row.method, row.il_offset) in lines_on_net10():
        assert frame["line"] == lines_on_net10()[row.method, row.il_offset]


def check_unknown(row, answer):
    if answer["found"] and answer["certain"]:
        assert truth.names_method(answer, row)
    # An image on this machine may know what the trace does not.
    if answer["found"] and answer.get("map_source") != "image":
        assert answer["il_offset"] is None and answer["frames"][-1]["line"] is None
        assert answer["region"] == ("past_cap" if row.coverage == "capped" else "no_map")


@pytest.mark.parametrize("trace", truth.TRACES)
def test_answers_are_the_runtimes_or_none(trace):
    modules_named = "killed" not in trace.name and "dropped" not in trace.name
    regions = collections.Counter()
    for row, answer in answered(trace):
        if row.coverage == "mapped":
            check_mapped(row, answer, modules_named)
            regions[answer["region"]] += 1
        else:
            check_unknown(row, answer)
    assert regions["il"] > 0.9 * sum(regions.values())


@pytest.mark.parametrize("trace", WHOLE)
def test_a_whole_trace_is_certain_when_given_the_time(trace):
    found = [answer for _, answer in answered(trace) if answer["found"]]
    assert sum(answer["certain"] for answer in found) >= 0.99 * len(found) > 0


@pytest.mark.parametrize("trace", truth.TRACES)
def test_without_a_time_no_wrong_answer_is_certain(trace):
    rows = truth.rows(trace)
    for row, answer in zip(rows, project.lookup(trace, [hex(row.byte) for row in rows])):
        if answer["found"] and answer["certain"]:
            assert truth.names_method(answer, row), (row, answer)
            assert answer["native_offset"] + (row.side == "before") == row.native_offset
        elif answer["found"]:
            assert answer["reason"]


def test_a_reused_address_lists_its_owners_latest_first():
    trace = project.recording("truth/orchard-net10.nettrace.zst")
    rows = truth.rows(trace)
    owners = collections.defaultdict(set)
    for row in rows:
        owners[row.byte].add(row.method)
    reused = [byte for byte, methods in owners.items() if len(methods) > 1]
    assert reused
    for byte, answer in zip(reused, project.lookup(trace, map(hex, reused))):
        assert (answer["certain"], answer["reason"]) == (False, "reused")
        candidates = answer["candidates"]
        assert len(candidates) == min(16, answer["candidate_count"]) and answer["name"] == candidates[0]["name"]
        loads = [candidate["load_ns"] for candidate in candidates]
        assert loads == sorted(loads, reverse=True)
        if answer["candidate_count"] <= 16:
            assert {each["name"] for each in candidates} >= {method.split(".")[-1] for method in owners[byte]}


@pytest.mark.parametrize("trace", truth.TRACES)
def test_a_dump_answers_as_its_trace_does(trace, tmp_path):
    project.run("dump", trace, "-o", tmp_path / "dump.json")
    queries = "\n".join(truth.timed_queries(trace) + [hex(row.byte) for row in truth.rows(trace)])
    answers = [
        project.run("lookup", source, "--json", "--symbols", trace.parent, input=queries).stdout.splitlines()
        for source in (trace, tmp_path / "dump.json")
    ]
    assert answers[0] == answers[1]
