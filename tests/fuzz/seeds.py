"""seeds.py FOLDER: writes the seeds and past findings of each target into FOLDER/NAME.

Small seeds fuzz far faster than whole recordings, so traces are cut down to a few events of each kind.
"""

import gzip
import io
import lzma
import struct
import sys
import tarfile
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import containers, etl, eventpipe, nettrace  # noqa: E402
from support.project import DATA, ROOT, unzstd  # noqa: E402

RECORDINGS = [
    "shop/shop-default.nettrace",
    "rejit/orders-net3.1.nettrace.zst",
    "rejit/orders-net10.nettrace.zst",
    "inlines/shapes-net10.nettrace.zst",
    "truth/orchard-unload-net6.nettrace.zst",
]
# In the order of enum provider.
PROVIDERS = [None, nettrace.RUNTIME, nettrace.RUNDOWN, nettrace.PRIVATE, nettrace.SAMPLER]
PROVIDERS += ["Microsoft-DotNETCore-EventPipe"]
SAMPLED = {(nettrace.SAMPLER, 0), *((nettrace.RUNTIME, event_id) for event_id in (10, 80, 81, 91, 303))}
INLINE_TREE = nettrace.PRIVATE, 189
LARGEST_PAYLOAD = 700


def content(path):
    return unzstd(path) if path.suffix == ".zst" else path.read_bytes()


def files(*patterns):
    return [content(path) for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def excerpt(name):
    """All that a recording tells of one method, and the last event of every other kind."""
    events = nettrace.read(content(DATA / name)).events
    events = [event for event in events if len(event.payload) <= LARGEST_PAYLOAD]
    # The method has the most inlinees, or else the most kinds of event.
    scores = Counter(key for key, *_ in {(event.payload[:8], event.provider, event.id) for event in events})
    scores.update({e.payload[2:10]: 10 * e.payload[34] for e in events if (e.provider, e.id) == INLINE_TREE})
    loads = [event for event in events if event.id in (143, 144) and event.provider in PROVIDERS[1:3]]
    method = max(loads, key=lambda event: scores[event.payload[:8]]).payload
    (start,) = struct.unpack_from("<Q", method, 16)
    places = [i for i, e in enumerate(events) if method[:8] in e.payload[:10] or method[8:16] == e.payload[:8]]
    # Events that name the inlinees follow the tree.
    trees = [i for i in places if (events[i].provider, events[i].id) == INLINE_TREE][-1:]
    own = [events[i] for i in sorted({*places[:20], *(i + step for i in trees for step in range(6))})]
    others = {(event.provider, event.id): event for event in events}
    for event in own:
        others.pop((event.provider, event.id), None)
    trace = nettrace.Trace(pid=100)
    for event in sorted([*own, *others.values()], key=lambda event: event.time):
        stack = (start + 9, start + 20) if (event.provider, event.id) in SAMPLED else ()
        trace.event(event.provider, event.id, event.payload, event.thread, stack=stack)
    return trace


def eventful():
    """Reuse of an address, a loss, and each event that a profile counts."""
    trace, method = containers.loads(3, threads=2, pid=100), containers.numbered(0)
    trace.module(collectible=True)
    for provider, event_id in sorted(SAMPLED):
        payload = struct.pack("<I", 2) + bytes(14) + nettrace.utf16("Shop.Item") + bytes(24)
        trace.event(provider, event_id, payload, stack=(method.start + 5, method.start + 0x108), sorted=True)
    trace.unload(method)
    trace.lose(2)
    trace.load(method, containers.ENTRIES, il_version=1)
    trace.module(how="unload")
    trace.rundown(containers.numbered(1), containers.ENTRIES)
    return trace


@cache
def traces():
    return [eventful(), *map(excerpt, RECORDINGS)]


def nettraces():
    plain = eventful()
    plain.compressed, plain.pointer_size = False, 4
    yield from (trace.bytes(events_per_block=8) for trace in [plain, *traces()])
    yield (DATA / "shop/shop-killed.nettrace").read_bytes()[:8000]
    for machine in False, True:
        writer = eventpipe.Nettrace6(machine, compressed=machine, ProcessId=100)
        writer.system(0, "ProcessCreate", 100, 1, "shop", "")
        writer.system(
            1, "ProcessSymbol", 100, 1, 1, 0x1000, 0x1040, "void [shop] Cart::Add(int32)[QuickJitted]"
        )
        writer.cpu(2, [0x1008])
        if not machine:
            writer.remove()
        eventpipe.convert(eventful(), writer, events_per_block=4)
        yield writer.finish()
    yield content(DATA / "v6/collect-linux.nettrace.zst")[:8000]


def netperfs():
    for version in 1, 2, 3:
        writer = eventpipe.Netperf(version)
        eventpipe.convert(eventful(), writer, events_per_block=4)
        yield writer.finish()
    yield content(DATA / "truth/orchard-net2.1.netperf.zst")[:8000]


def etls():
    code = containers.numbered(0).start
    kernel = [
        etl.process(1, etl.START, 100, "shop.exe", "shop.exe --serve"),
        etl.thread(2, etl.START, 100, 1),
        etl.sample(200, 1, code),
        etl.stack(201, 200, 100, 1, [code]),
        etl.stack(202, 200, 100, 1, [7], opcode=38),
        etl.clr(203, 80, bytes(20), items=[(6, bytes(8) + etl.pointers([code]))]),
        etl.clr(204, 80, bytes(20)),
        etl.clr(205, 82, struct.pack("<4xI", 1) + etl.pointers([code])),
        etl.stack_key(206, 7, [code + 0x108]),
        etl.thread(207, etl.STOP, 100, 1),
        etl.process(208, etl.STOP, 100, "shop.exe", version=3, pointer_size=4),
    ]
    runtime = [etl.convert(event) for event in eventful().events]
    for compressed, mode in (False, 0), (False, etl.CIRCULAR), (True, 0):
        buffers = (0, runtime[:8]), (1, kernel), (0, runtime[8:])
        yield etl.log(*buffers, compressed=compressed, size=2048, mode=mode)
    yield etl.log((0, [etl.convert(event) for event in traces()[2].events]), compressed=True)


def xpress():
    for trace in traces():
        data = b"".join(map(etl.convert, trace.events))[:2000] + bytes(400)
        yield struct.pack("<H", len(data)) + etl.compress(data)


def payloads():
    """In the layout that fuzz_payloads.c gives. The last record is a loss or a watermark."""
    for number, trace in enumerate(traces()):
        events = [event for event in trace.events if event.provider in PROVIDERS and event.id < 256]
        yield b"".join(
            struct.pack("<6BH", 0, PROVIDERS.index(e.provider), e.id, 1, e.thread % 100, 3, len(e.payload))
            + e.payload
            for e in events
        ) + struct.pack("<6BH", 1 + number % 4, 0, 1, 1, 1, 100, 5)


def core(machine):
    """Every note that is read, a method with its header and its type, and a stack with a fault."""

    def note(kind, body):
        return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body

    notes = note(1, bytes(400)) + note(3, bytes(136)) + note(6, struct.pack("<4Q", 9, 0x1000, 0, 0))
    notes += note(0x46494C45, struct.pack("<5Q16s", 1, 4096, 0x1000, 0x2000, 0, b"/app/shop.dll"))
    code = struct.pack("<Q24x", 0x1020) + struct.pack("<24xQ4I", 0x1060, 1, 8, 24, 0x80)
    method = struct.pack("<Q16xH6x24xQ", 0x1068, 0x12, 0x200)
    stack = struct.pack("<II8xQ48xI196xQ", 0xC0000005, 0x100, 0x1010, 0x08100000, 0x1010)
    parts = [(4, 0, notes), (1, 0x1000, code), (1, 0x1000 + len(code), method), (1, 0x8000, stack)]
    out = struct.pack("<16sHHI8xQ12x3H6x", b"\x7fELF\2\1\1", 4, machine, 1, 64, 64, 56, len(parts))
    offset = len(out) + 56 * len(parts)
    for kind, address, body in parts:
        out += struct.pack("<IIQQ8xQQ8x", kind, 5, offset, address, len(body), len(body))
        offset += len(body)
    return out + b"".join(body for *_, body in parts)


def wrapped():
    trace, zipped, tarred = eventful().bytes(), io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.nettrace"), trace)
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        member = tarfile.TarInfo("a.nettrace")
        member.size = len(trace)
        archive.addfile(member, io.BytesIO(trace))
    return [gzip.compress(trace, mtime=0), lzma.compress(trace), zipped.getvalue(), tarred.getvalue()[:4096]]


def seeds():
    every_trace = [*nettraces(), *netperfs(), *etls()]
    sampled = [e.payload for trace in traces() for e in trace.events if (e.provider, e.id) in SAMPLED]
    return {
        "core": map(core, (62, 183)),
        "ctf": files("test-data/lttng/seeds/*.zst"),
        "dll": files("tests/fuzz/seeds/*.dll", "test-data/shop/*.dll", "test-data/truth/orchard-*.dll"),
        "dump": files("tests/fuzz/seeds/dump.json"),
        "etl": etls(),
        "il_map": files("test-data/rejit/*.il-map.json"),
        "ipc": files("test-data/ipc/*.bin"),
        "log_frame": files("test-data/precompiled/*.log"),
        "netperf": netperfs(),
        "nettrace": nettraces(),
        "open": every_trace + wrapped(),
        "payloads": payloads(),
        "pdb": files("tests/fuzz/seeds/*.pdb", "test-data/*/s*.pdb", "test-data/truth/orchard-*.pdb"),
        "perf_data": files("tests/fuzz/seeds/*.perf-data"),
        "profile": every_trace,
        "prolog": files("tests/fuzz/seeds/*.prolog"),
        "query": [b"0x7f2080ed8690@15827019", "7f2080ed8690 \x1b\u202e".encode("utf-16")],
        "r2r": files("tests/fuzz/seeds/composite.dll", "test-data/precompiled/*.dll"),
        "sampled": sampled
        + [b"Shop.Cart`1+<>c__DisplayClass1_0[T]\0<Total>g__Sum|0_1\0", b"A+<B>d__2\0MoveNext\0"],
        "splice": [trace.bytes(events_per_block=8) for trace in traces()],
        "stream": [*nettraces(), *netperfs()],
        "xpress": xpress(),
    }


if __name__ == "__main__":
    for name, inputs in seeds().items():
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate([*inputs, *files(f"tests/fuzz/found/{name}/*")]):
            (folder / f"seed-{number}").write_bytes(data)
