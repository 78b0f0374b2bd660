"""`ilmap dump` of the compiler's trace through each way in, beside the plain file or the decompressor alone."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Row, cached, ilmap, measure, program
from recordings import shape
from support.project import ILMAP, need


def compressed(trace: Path, tool: str) -> Path:
    def make(path: Path) -> None:
        with open(path, "wb") as output:
            arguments = ["-qj", "-"] if tool == "zip" else ["-c"]
            subprocess.run([need(tool), *arguments, trace], stdout=output, check=True)

    return cached(f"{trace.name}.{tool}", make)


def rows() -> Iterator[Row]:
    trace = shape("compiler")
    plain = ilmap("dump", trace)
    yield Row("C API", measure(program("commands"), "dump", trace), plain, "the command")
    yield Row("pipe", measure("sh", "-c", 'cat "$1" | "$0" dump -', ILMAP, trace), plain, "the file")
    for tool, reader in {"zstd": "zstd -dc", "gzip": "gzip -dc", "xz": "xz -dc", "zip": "unzip -p"}.items():
        archive = compressed(trace, tool)
        name, option = reader.split()
        yield Row(tool, ilmap("dump", archive), measure(need(name), option, archive), reader)
