#!/usr/bin/env python3
"""versions.py TRACE PATTERN: prints the table of each version of the methods that match, through ctypes."""

import os
import sys
from ctypes import CDLL, POINTER, Structure, byref
from ctypes import c_bool, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any


# The library owns these and may add fields at their ends, so the leading fields of <ilmap/tables.h> are enough.
class Table(Structure):
    _fields_ = [("entries", c_void_p), ("lines", c_void_p), ("count", c_uint32)]


class Version(Structure):
    _fields_ = [("start", c_uint64), ("method_id", c_uint64), ("module", c_void_p), ("type", c_char_p),
                ("name", c_char_p), ("signature", c_char_p), ("table", POINTER(Table)), ("details", c_void_p),
                ("seen_ns", c_int64), ("unload_ns", c_int64), ("index", c_uint32), ("size", c_uint32)]


class Row(Structure):
    _fields_ = [("start", c_uint32), ("end", c_uint32), ("il", c_int32)]


lib = CDLL("libilmap.so.0")


def declare(name: str, result: Any, *parameters: Any) -> None:
    function = getattr(lib, name)
    function.restype, function.argtypes = result, parameters


declare("ilmap_open", c_void_p, c_char_p, c_void_p, POINTER(c_void_p))
declare("ilmap_close", None, c_void_p)
declare("ilmap_error_message", c_char_p, c_void_p)
declare("ilmap_error_destroy", None, c_void_p)
declare("ilmap_version_count", c_size_t, c_void_p)
declare("ilmap_version_at", POINTER(Version), c_void_p, c_size_t)
declare("ilmap_version_matches", c_void_p, POINTER(Version), c_char_p, POINTER(c_bool))
declare("ilmap_table_row", Row, POINTER(Table), c_uint32, c_size_t)


def check(error: int | None) -> None:
    if error:
        message = lib.ilmap_error_message(error).decode(errors="replace")
        lib.ilmap_error_destroy(error)
        sys.exit(repr(message))


def main(path: str, pattern: str) -> None:
    tables, matches = c_void_p(), c_bool()
    check(lib.ilmap_open(os.fsencode(path), None, byref(tables)))
    for index in range(lib.ilmap_version_count(tables)):
        version = lib.ilmap_version_at(tables, index).contents
        check(lib.ilmap_version_matches(version, pattern.encode(), byref(matches)))
        if matches and version.table:
            print(f"{version.start:#x} {(version.name or b'').decode()!r}")
            for position in range(version.table.contents.count):
                row = lib.ilmap_table_row(version.table, version.size, position)
                print(f"  {row.start} {row.end} {row.il}")
    lib.ilmap_close(tables)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
