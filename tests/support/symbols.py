"""Helpers for the tests of source lines, inline frames and rewritten IL."""

import json
import shutil

from .dotnet import RUNTIME
from .project import lookup

INLINE_PROVIDERS = f"{RUNTIME}:0x40010A0018:5,{RUNTIME}Private:0x40000:4"


def alone(tmp_path, trace, *files):
    """A copy of a trace in a folder that holds only the other files."""
    folder = tmp_path / "alone"
    folder.mkdir(exist_ok=True)
    for file in (trace, *files):
        shutil.copy(file, folder)
    return folder / trace.name


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def module_of(dumped, name):
    return next(module for module in dumped["modules"] if (module["path"] or "").endswith("/" + name))


def own_frames(trace, addresses, *arguments):
    """For each address, the frame of the compiled method itself."""
    return [answer["frames"][-1] for answer in lookup(trace, addresses, *arguments)]
