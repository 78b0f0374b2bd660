"""Damaged traces, and traces built to be quadratic, under caps of 1 GiB and 5 seconds."""

import json
import random
import struct
from functools import cache

import pytest

from support import hostile, nettrace, quadratic
from support.hostile import capped, outcome

# Enough for a quadratic pass to break a cap.
COUNT, QUERIES = 16000, 80000
LARGER_COUNTS = {quadratic.one_module_id: 50000, quadratic.deep_stack: 20000}


@pytest.mark.parametrize("name", hostile.FORMATS)
def test_damage_ends_in_json_or_one_line(name, tmp_path):
    whole, path = hostile.FORMATS[name](), tmp_path / "trace"
    assert outcome("-", "--threads", 128, input=whole)["code_versions"]
    for damage in hostile.DAMAGE:
        for seed in range(2):
            path.write_bytes(damage(whole, random.Random(f"{name}{seed}")))
            assert outcome(path, "--threads", 1) == outcome(path, "--threads", 128)
        outcome("-", input=path.read_bytes())


def test_millions_of_events_of_two_bytes():
    trace, count = nettrace.Trace(), 1 << 20
    trace.event(nettrace.RUNTIME, 143)
    data = bytearray(trace.bytes(end=False))
    trace.add_block(data, b"EventBlock", struct.pack("<HHQQ", 20, 1, 0, 2**62) + b"\1\1\1" + b"\0\1" * count)
    done = capped("info", "-", "--threads", 128, input=bytes(data))
    assert f"{count + 2} events were too short".encode() in done.stdout + done.stderr


@cache
def queries():
    """Of the first address and of all others, with and without a time."""
    addresses = (quadratic.START + 5 + i % 2 * 0x100 * (i % COUNT) for i in range(QUERIES))
    lines = (f"{address:#x}@{200 * i}" if i % 4 > 1 else hex(address) for i, address in enumerate(addresses))
    return "\n".join(lines).encode()


@pytest.mark.parametrize("shape", quadratic.SHAPES, ids=lambda shape: shape.__name__)
def test_no_command_is_quadratic(shape, tmp_path):
    path, count = tmp_path / "trace", LARGER_COUNTS.get(shape, COUNT)
    path.write_bytes(shape(count))

    def ilmap(command, *arguments, **options):
        return capped(command, path, "--quiet", *arguments, text=False, **options).stdout

    assert ilmap("dump", "--source").count(b'"map_status"') == count
    assert json.loads(ilmap("info", "--json"))
    answers = ilmap("lookup", input=queries())
    assert answers.count(b"\n") >= QUERIES and b"Shop.Cart.M" in answers
    assert ilmap("show", "M*").count(b"\n") >= count
    assert ilmap("export", "--process", 0).startswith(b"\x7fELF")
    assert b"Shop.Cart.M" in ilmap("profile")
