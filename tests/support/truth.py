"""The runtime's own answers, from the .truth.tsv beside a recording."""

import functools
import re
from types import SimpleNamespace

from support import project

TRACES = project.recordings("truth/*.nettrace.zst")


@functools.lru_cache(maxsize=None)
def rows(trace):
    found = []
    for row in project.read_tsv(project.companion(trace, ".truth.tsv")):
        _, scenario, _, side, coverage = row["note"].split(",")
        numbers = {key: int(row[key] or 0) for key in ("time_ns", "native_offset", "il_offset", "line")}
        # The byte that the runtime looked up.
        byte = int(row["address"], 16) - (side == "before")
        found.append(
            SimpleNamespace(**{**row, **numbers}, scenario=scenario, side=side, coverage=coverage, byte=byte)
        )
    return found


def timed_queries(trace):
    return [f"{row.byte:#x}@{row.time_ns}" for row in rows(trace)]


def without_arguments(type_name):
    return re.sub(r"\[.*\]", "", type_name)


def names_method(answer, row):
    """The runtime's stack frames give a dynamic method no type, and a generic type no arguments."""
    if answer["kind"] in ("dynamic", "stub"):
        return row.method.split(".")[-1] == answer["name"]
    return row.method == f"{without_arguments(answer['type'])}.{answer['name']}"
