#!/usr/bin/python3
"""Builds the shop program and records its three traces again, in place. Needs the .NET SDK."""

import shutil
import signal
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support import dotnet  # noqa: E402

# A trace names the folder that the program ran from.
RUN_FOLDER = Path("/tmp/shop")
ADVISED = f"{dotnet.RUNTIME}:0x20018:5"
DOTNET_TRACE_DEFAULT = f"{dotnet.RUNTIME}:0x100003801D:4,Microsoft-DotNETCore-SampleProfiler:0xF00000000000:4"


def main() -> None:
    RUN_FOLDER.mkdir()
    try:
        dll = dotnet.install(dotnet.build(HERE), RUN_FOLDER)
        dotnet.record(dll, HERE / "shop.nettrace", providers=ADVISED)
        dotnet.record(dll, HERE / "shop-default.nettrace", providers=DOTNET_TRACE_DEFAULT)
        dotnet.record(dll, HERE / "shop-killed.nettrace", "kill", providers=ADVISED, status=-signal.SIGKILL,
                      EventPipeOutputStreaming=1)
        for built in (dll, dll.with_suffix(".pdb")):
            shutil.copy(built, HERE)
    finally:
        shutil.rmtree(RUN_FOLDER)


if __name__ == "__main__":
    main()
