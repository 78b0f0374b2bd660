"""Small dumps, written by hand, for cases that no recording has."""

import json

from support import project

START = 0x7F0000001000


def process(pid, **changes):
    return {
        "pid": pid,
        "pointer_size": 8,
        "runtime": "CoreCLR 10.0.12",
        "os": "linux",
        "arch": "x64",
        "loads_recorded": True,
        "maps_recorded": True,
        "rundown": "complete",
        **changes,
    }


def version(index=0, pid=4711, **changes):
    """Code of the process and the module that have this index."""
    return {
        "process": index,
        "pid": pid,
        "start": hex(START),
        "size": 96,
        "method_id": "0x31c08",
        "module": index,
        "module_id": "0x1e0a0",
        "token": "0x06000012",
        "type": "Shop.Cart",
        "name": "Total",
        "signature": "instance int32  ()",
        "kind": "jit",
        "tier": "tier1",
        "native_version": 2,
        "il_version": 0,
        "load_ns": 1000,
        "unload_ns": None,
        "map_status": "complete",
        "map": [
            {"start": 0, "end": 20, "il": -2},
            {"start": 20, "end": 90, "il": 0},
            {"start": 90, "end": 96, "il": -3},
        ],
        **changes,
    }


def document(pids=(4711,), **trace):
    """One module and one code version in each process, all at the same address."""
    counts = {"events": 100, "lost_events": 0, "map_events": 1, "orphan_maps": 0}
    return {
        "schema": "ilmap/1",
        "trace": {"format": "nettrace", "complete": True, **counts, **trace},
        "processes": [process(pid) for pid in pids],
        "modules": [
            {"process": index, "pid": pid, "id": "0x1e0a0", "path": "/nowhere/shop.dll"}
            for index, pid in enumerate(pids)
        ],
        "code_versions": [version(index, pid) for index, pid in enumerate(pids)],
        "diagnostics": [],
    }


def run(command, dump, *arguments, **options):
    """Runs a command on a dump, or its text, through a pipe."""
    return project.run(
        command, "-", *arguments, input=dump if isinstance(dump, str) else json.dumps(dump), **options
    )
