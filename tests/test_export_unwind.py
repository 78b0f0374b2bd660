"""Unwind rules for x86-64 and arm64, against the unwind data that the compiler made for the same code."""

import struct

import pytest

from support import dotnet, precompiled, unwind_info
from support.native_tools import unwind_rules
from support.nettrace import Method, Trace
from support.project import run

BASE = 0x7F0000000000
# The ELF machine, a return instruction, and the names of the stack pointer, frame pointer and return address.
MACHINES = {
    "x64": (62, b"\xc3\xcc\xcc\xcc", "rsp", "rbp", "ra"),
    "arm64": (183, b"\xc0\x03\x5f\xd6", "sp", "x29", "x30"),
}


def core(machine, memory):
    header = (
        b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQI6H", 4, machine, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    )
    return header + struct.pack("<II6Q", 1, 5, 120, BASE, 0, len(memory), len(memory), 1) + memory


def expected_rule(arch, frame):
    """On x86-64 the data leaves out the frame pointer, which always points at its own slot."""
    _, _, stack_pointer, frame_pointer, return_address = MACHINES[arch]
    saved = {"ra" if name == return_address else name: f"c-{depth}" for name, depth in frame.saved.items()}
    base = (
        f"{frame_pointer}+{frame.frame_depth}" if frame.frame_depth else f"{stack_pointer}+{frame.stack_depth}"
    )
    if arch == "arm64":
        return [{"CFA": base, **saved}]
    return [{"CFA": each, "ra": "c-8", **saved} for each in [base] + ["rbp+16"] * ("rbp" in saved)]


@pytest.mark.parametrize("arch", MACHINES)
def test_rules_agree_with_the_compiler(arch, tmp_path):
    image = dotnet.framework() / "System.Linq.dll"
    if arch == "arm64":
        image = precompiled.crossgen(tmp_path / "ledger", arch=arch)
    functions = [function for function in unwind_info.functions(image, arch) if function.frame.saved]
    assert len(functions) > 20
    # Each function goes behind a return, as if it were a handler: those need not set a frame pointer.
    machine, leaf = MACHINES[arch][:2]
    trace, memory, starts = Trace(), bytearray(), []
    for function in functions:
        starts.append(BASE + len(memory))
        trace.load(Method(starts[-1], len(leaf + function.code), starts[-1]), [(-2, 0), (-2, len(leaf))])
        memory += leaf + function.code
    (tmp_path / "core").write_bytes(core(machine, memory))
    run("export", "-", "--core", tmp_path / "core", "-o", tmp_path / "elf", input=trace.bytes())
    rules = unwind_rules(tmp_path / "elf")
    for start, function in zip(starts, functions):
        body = next(
            rules[at] for at in reversed(range(start, start + len(leaf + function.code))) if at in rules
        )
        assert {name: rule for name, rule in body.items() if rule != "u"} in expected_rule(arch, function.frame)
