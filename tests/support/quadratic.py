"""Traces built so that a careless reader takes the square of their size. Each has `count` code versions."""

import struct

from . import etl, eventpipe
from .containers import ENTRIES, numbered
from .nettrace import DYNAMIC, JITTED, PRIVATE, RUNDOWN, RUNTIME, SAMPLER, Method, Trace

START = numbered(0).start
PRECOMPILED = 0
MANAGED = struct.pack("<I", 2)


class Stack(tuple):
    """Spares the writer from hashing every frame for every event."""

    __hash__ = object.__hash__


def sample(trace, *stack, **where):
    trace.event(SAMPLER, 0, MANAGED, stack=stack, **where)


def one_address(count):
    trace = Trace()
    for number in range(count):
        method = Method(START, method_id=number + 1, flags=JITTED | DYNAMIC, name=f"M{number}")
        trace.load(method, ENTRIES)
        sample(trace, START + 5)
        if number < count - 1:
            trace.unload(method)
    return trace.bytes()


def nested_ranges(count, flags=JITTED):
    """Each lies within all before it."""
    trace = Trace()
    for number in range(count):
        trace.load(
            Method(START + 16 * number, 32 * (count - number), number + 1, flags=flags, name="M"), ENTRIES
        )
        sample(trace, START + 16 * number + 5)
    return trace.bytes()


def nested_precompiled(count):
    return nested_ranges(count, PRECOMPILED)


def folded_precompiled(count):
    """One body has every name."""
    trace = Trace()
    for number in range(count):
        trace.load(Method(START, method_id=number + 1, flags=PRECOMPILED, name=f"M{number}"))
        sample(trace, START + 5, number)
    return trace.bytes()


def colliding_ids(count):
    """Addresses, ids and threads differ only in their high bits, and one method has every version."""
    trace = Trace()
    for number in range(count):
        method = Method(START + (number << 32), module_id=number << 32, name="M", native_version=number + 1)
        trace.load(method, ENTRIES, il_version=0, thread=number << 32)
        sample(trace, method.start + 5, thread=number << 32)
    return trace.bytes()


def modules(count):
    """Each is another build of a file with one name."""
    trace = Trace()
    for number in range(count):
        trace.module(number + 1, f"/app/{number}/shop.dll", guid=struct.pack("<QQ", 1, number))
        trace.load(numbered(number, module_id=number + 1))
        sample(trace, numbered(number).start)
    return trace.bytes()


def one_module_id(count):
    """A rundown gives the id of all code to one file after another."""
    trace = Trace()
    for number in range(1, count):
        trace.rundown(numbered(number))
    for number in range(count):
        trace.module(path=f"/app/{number}.dll", how="rundown")
    trace.rundown(numbered(0))
    sample(trace, START)
    return trace.bytes()


def losses(count):
    """Time also runs backwards, from thread to thread."""
    trace = Trace()
    for number in range(count):
        trace.lose(1, number)
        trace.load(numbered(number, flags=JITTED | DYNAMIC), thread=number, time=10**4 * (count - number))
        trace.lose(1, number)
        sample(trace, numbered(number).start, thread=number)
    return trace.bytes()


def deep_inlines(count):
    """The first version has a chain of inlinees, one for each other version."""
    trace = Trace()
    host = Method(START, 4 * count, name="M")
    trace.load(host, [(4 * number, 4 * number) for number in range(min(count, 7000))])
    tree = struct.pack("<II", count, count)
    tree += b"".join(struct.pack("<QIII", 0x100 + i, 0, (i + 1) % count, 0) for i in range(count))
    tree += b"".join(struct.pack("<IIIB", 0, i, 4 * i, 0) for i in range(count))
    trace.event(PRIVATE, 189, struct.pack("<HQQQII", 0, host.method_id, 0, 0, 1 << 31, len(tree)) + tree)
    for number in range(1, count):
        trace.load(Method(START + 4 * count + 64 * number, method_id=0x100 + number, name=f"M{number}"))
        sample(trace, START + 4 * number)
    return trace.bytes()


def deep_stack(count):
    """Every sample has one stack, whose code changes between them."""
    trace, stack = Trace(), Stack((START + 5,) * count)
    for number in range(count):
        trace.load(Method(START, method_id=number + 1, name=f"M{number}"))
        trace.event(SAMPLER, 0, MANAGED, stack=stack)
    return trace.bytes()


def nettrace6(**options):
    """A writer that appends in place."""
    writer = eventpipe.Nettrace6(**options)
    writer.data = bytearray(writer.data)
    return writer


def processes(count, pids=None, spread=0, **fields):
    writer = nettrace6(machine=True)
    for number in range(count):
        pid, method = 100 + number % (pids or count), numbered(number, **fields)
        method.start += spread * number
        writer.system(10 * number, "ProcessCreate", pid, 1, f"shop{number}", "")
        writer.event(10 * number + 1, 143, method.payload(), pid)
        writer.cpu(10 * number + 2, [method.start, method.start + 0x80], pid)
        if number % 100 == 99:
            writer.flush()
    return writer.finish()


def one_pid(count):
    return processes(count, pids=1)


def precompiled_processes(count):
    """Samples and queries miss the code that events list, so that images are sought."""
    return processes(count, flags=PRECOMPILED, spread=1 << 32)


def kinds_of_event(count):
    """Metadata ids fall."""
    writer = nettrace6(ProcessId=100)
    for number in range(count):
        writer.define(2**31 - number, RUNDOWN, 1000 + number)
    for number in range(count):
        writer.event(number, 143, numbered(number).payload(), provider=RUNTIME)
        if number % 1000 == 999:
            writer.flush()
    writer.cpu(count, [START])
    return writer.finish()


def etl_cpus(count):
    """Each buffer is another CPU's and spans the whole log, and every stack waits for its key to the end."""
    buffers = []
    for number in range(count):
        method, time = numbered(number), 10 * number
        records = [
            etl.thread(time + 1, etl.START, 100, number + 1),
            etl.clr(time + 2, 143, method.payload(), thread=number + 1),
            etl.sample(time + 3, number + 1, method.start),
            etl.stack(time + 4, time + 3, 100, number + 1, [number], opcode=38),
            etl.stack_key(20 * count - number, number, [method.start]),
        ]
        buffers.append(etl.buffer(records, number % 2**16, number + 1, size=None))
    return etl.header(count, mode=etl.COMPRESSED_LOG) + b"".join(buffers)


SHAPES = [
    one_address,
    nested_ranges,
    nested_precompiled,
    folded_precompiled,
    colliding_ids,
    modules,
    one_module_id,
    losses,
    deep_inlines,
    deep_stack,
    processes,
    one_pid,
    precompiled_processes,
    kinds_of_event,
    etl_cpus,
]
