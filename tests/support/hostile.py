"""Runs the command under caps, and gives a large trace of each format and ways to damage it."""

import io
import json
import resource
import zipfile
from functools import cache

from . import etl, eventpipe, nettrace
from .project import DATA, ILMAP, run, unzstd

SECONDS, MEMORY = 5, 1 << 30
# A sanitizer reserves terabytes of addresses, and is several times slower.
SANITIZER_SLOWDOWN = 10


@cache
def is_sanitized():
    program = ILMAP.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def set_caps():
    """The time is that of the CPU, which a busy machine does not change."""
    seconds = SECONDS * (SANITIZER_SLOWDOWN if is_sanitized() else 1)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if not is_sanitized():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


def capped(*arguments, **options):
    is_sanitized()
    return run(*arguments, preexec_fn=set_caps, **options)


def outcome(*arguments, **options):
    """The dump, or None after a refusal of one line. Running out of memory is neither."""
    done = capped("dump", *arguments, "--quiet", status=None, text=False, **options)
    if done.returncode == 0:
        return json.loads(done.stdout)
    assert done.returncode == 1 and not done.stdout and len(done.stderr.splitlines()) == 1, done.stderr
    assert b"memory" not in done.stderr
    return None


@cache
def orchard():
    return unzstd(DATA / "truth/orchard-net10.nettrace.zst")


@cache
def orchard_trace():
    trace = nettrace.read(orchard())
    trace.events.sort(key=lambda event: event.time)
    return trace


def as_nettrace6():
    writer = eventpipe.Nettrace6(compressed=False, ProcessId=100)
    eventpipe.convert(orchard_trace(), writer, events_per_block=300)
    return writer.finish()


def as_etl(compressed=False):
    records = [etl.convert(event) for event in orchard_trace().events if len(event.payload) < 600]
    buffers = [(start // 90 % 4, records[start : start + 90]) for start in range(0, len(records), 90)]
    return etl.log(*buffers[: None if compressed else 60], compressed=compressed)


def as_zip():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("orchard.nettrace", orchard())
    return out.getvalue()


FORMATS = {
    "nettrace": orchard,
    "nettrace6": cache(as_nettrace6),
    "netperf": cache(lambda: unzstd(DATA / "truth/orchard-net2.1.netperf.zst")[: 3 << 20]),
    "etl": cache(as_etl),
    "xpress": cache(lambda: as_etl(compressed=True)),
    "lttng": cache(lambda: unzstd(DATA / "lttng/multiproc.tar.zst")),
    "dump": cache(lambda: run("dump", "-", input=orchard()).stdout),
    "zip": cache(as_zip),
}


def scatter(data, chance):
    """Single bytes, and words that make a count or a size extreme."""
    out = bytearray(data)
    for _ in range(chance.choice([3, 100, 5000])):
        at = chance.randrange(len(data))
        new = chance.choice([chance.randbytes(1), bytes(4), b"\xff" * 4, b"\xff\xff\xff\x03", b"\xff" * 8])
        out[at : at + len(new)] = new
    return out


def splice(data, chance):
    """Runs of bytes are lost, doubled, zeroed or noise."""
    out = bytearray(data)
    for _ in range(chance.choice([1, 20])):
        at, size = chance.randrange(len(out)), chance.choice([7, 4096, 30000])
        out[at : at + size] = chance.choice([b"", out[at : at + size] * 2, bytes(size), chance.randbytes(size)])
    return out


def stutter(data, chance):
    """The start of a block, with one word damaged, comes again and again, and each time must be skipped."""
    marks = [data.find(mark, 200) - 15 for mark in (b"EventBlock", b"StackBlock", b"SPBlock")]
    at = chance.choice([mark for mark in marks if mark > 0] + [int.from_bytes(data[:3], "little") % len(data)])
    run_of_bytes = bytearray(data[at : at + chance.choice([32, 36, 80, 200])])
    word = chance.randrange(32)
    run_of_bytes[word : word + 4] = chance.choice([bytes(4), b"\0\0\x10\0", b"\0\0\0\x03", b"\xff" * 4])
    return data[:at] + run_of_bytes * ((3 << 20) // len(run_of_bytes))


DAMAGE = [scatter, splice, stutter]
