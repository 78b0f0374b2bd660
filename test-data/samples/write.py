#!/usr/bin/python3
"""Writes the small synthetic traces of this folder, which seed the fuzzers."""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support import containers, etl, eventpipe  # noqa: E402


def main() -> None:
    trace = containers.loads(4, threads=2)
    trace.module()
    code = containers.numbered(0).start
    kernel = [
        etl.process(1, etl.START, 100, "shop.exe", "shop.exe --serve"),
        etl.thread(2, etl.START, 100, 1),
        etl.sample(200, 1, code),
        etl.stack(201, 200, 100, 1, [code]),
        etl.stack(202, 200, 100, 1, [7], opcode=38),
        etl.clr(203, 80, bytes(20), items=[(6, bytes(8) + etl.pointers([code]))]),
        etl.stack_key(204, 7, [code + 0x108]),
    ]
    for name, compressed in ("plain", False), ("xpress", True):
        buffers = (0, [etl.convert(event) for event in trace.events]), (1, kernel)
        (HERE / f"{name}.etl").write_bytes(etl.log(*buffers, compressed=compressed, size=2048))
    for version in 1, 2, 3:
        netperf = eventpipe.Netperf(version)
        eventpipe.convert(trace, netperf, events_per_block=4)
        (HERE / f"v{version}.netperf").write_bytes(netperf.finish())
    for name, machine in ("threads", False), ("machine", True):
        writer = eventpipe.Nettrace6(machine, compressed=machine, ProcessId=100)
        writer.system(0, "ProcessCreate", 100, 1, "shop", "")
        writer.system(
            1, "ProcessSymbol", 100, 1, 1, 0x1000, 0x1040, "void [shop] Cart::Add(int32)[QuickJitted]"
        )
        writer.cpu(2, [0x1008])
        if not machine:
            writer.remove()
        eventpipe.convert(trace, writer, events_per_block=4)
        (HERE / f"{name}.nettrace").write_bytes(writer.finish())


if __name__ == "__main__":
    main()
