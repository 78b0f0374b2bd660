"""`ilmap symbolicate` must give a log made without PDBs the lines that the runtime writes with them."""

import json
import random
import re
import select
import shutil
import subprocess
from types import SimpleNamespace
from xml.sax.saxutils import escape

import pytest
from support import dotnet, precompiled
from support.project import ILMAP, run

SHOW_OFFSETS = "Switch.System.Diagnostics.StackTrace.ShowILOffsets"


def log_of(dll):
    config = json.loads(dll.with_suffix(".runtimeconfig.json").read_text())
    config["runtimeOptions"]["configProperties"][SHOW_OFFSETS] = True
    dll.with_suffix(".runtimeconfig.json").write_text(json.dumps(config))
    return subprocess.check_output(dotnet.command(dll, "log")).decode()


def logs_of(folder, *options):
    dll = precompiled.ledger(folder / "symbols", *options)
    shutil.copytree(dll.parent, folder / "stripped", ignore=shutil.ignore_patterns("*.pdb"))
    bare, with_pdbs = log_of(folder / "stripped" / dll.name), log_of(dll)
    full = "".join(without + ("" if line == without else line[line.rindex(" in "):]) + "\n"
                   for without, line in zip(bare.splitlines(), with_pdbs.splitlines(), strict=True))
    return SimpleNamespace(symbols=dll.parent, bare=bare, with_pdbs=with_pdbs, full=full)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return logs_of(tmp_path_factory.mktemp("logs"))


def symbolicate(log, *folders):
    options = [word for folder in folders for word in ("--symbols", folder)]
    done = run("symbolicate", *options, input=log if isinstance(log, bytes) else log.encode())
    return done.stdout if isinstance(log, bytes) else done.stdout.decode(), done.stderr.decode()


def frame_with(log, text):
    return next(line for line in log.splitlines(keepends=True) if text in line)


def test_every_frame_comes_out_as_with_pdbs(logs):
    for shape in ("..ctor(", "..cctor(", "Page`1.Post[TValue,TNote](", "<Scenarios>b__", ">g__Local|",
                  "+MoveNext()", ".Settle(String", "Überweise", "Byte* raw", "Stream(",
                  "IComparable<Ledger.Account>.CompareTo"):
        assert ":token 0x" in frame_with(logs.bare, shape)
    output, warnings = symbolicate(logs.bare, logs.symbols)
    assert output == logs.full
    assert re.search(r"System.Private.CoreLib.dll: no line for \d+ frames \(dll_not_found\)", warnings)


def test_replace_gives_the_text_that_the_runtime_writes(logs):
    assert run("symbolicate", "--replace", "--symbols", logs.symbols, input=logs.bare).stdout == logs.with_pdbs


def test_debug_build(tmp_path):
    logs = logs_of(tmp_path, "-optimize-")
    assert symbolicate(logs.bare, logs.symbols)[0] == logs.full


def test_every_framework_frame_matches_its_dll(logs):
    warnings = symbolicate(logs.bare, dotnet.framework())[1]
    assert "(pdb_not_found)" in warnings and "mismatch" not in warnings


def test_file_and_output_options(logs, tmp_path):
    command = ("symbolicate", "--symbols", logs.symbols)
    (tmp_path / "in.log").write_text(logs.bare)
    done = run(*command, tmp_path / "in.log", "-o", tmp_path / "out.log", "--quiet")
    assert ((tmp_path / "out.log").read_text(), done.stdout, done.stderr) == (logs.full, "", "")
    assert "missing.log" in run(*command, tmp_path / "missing.log", status=1).stderr
    assert "--symbols" in run("symbolicate", tmp_path / "in.log", status=2).stderr


def as_system_text_json(log):
    return re.sub("[+<>&`]", lambda found: f"\\u{ord(found[0]):04X}", json.dumps({"Exception": log}))


FORMS = {
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "cr": lambda log: log.replace("\n", "\r"),
    "bom": lambda log: "\ufeff" + log,
    "no_final_newline": str.rstrip,
    "prefixed": lambda log: "".join(f"12:00:01 app[7]: {line.strip()}\n" for line in log.splitlines()),
    "one_line": lambda log: log.replace("\n", " ") * 300,
    "json": lambda log: json.dumps({"error": log.rstrip()}, ensure_ascii=False),
    "json_lines": lambda log: "".join(json.dumps({"log": line}) + "\n" for line in log.splitlines(True)),
    "system_text_json": as_system_text_json,
    "json_in_json": lambda log: json.dumps({"log": as_system_text_json(log)}),
    "xml": lambda log: f"<exception>{escape(log.rstrip())}</exception>",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_log(logs, form):
    for log in (logs.bare, logs.full):  # A second run adds nothing.
        same = symbolicate(FORMS[form](log), logs.symbols)[0] == FORMS[form](logs.full)
        assert same


def test_utf16_comes_out_as_utf8(logs):
    assert symbolicate(logs.bare.encode("utf-16"), logs.symbols)[0].decode("utf-8-sig") == logs.full


def test_a_path_is_escaped_as_its_log_is(tmp_path):
    (tmp_path / "Fee.cs").write_text('#line 7 "/R&D\\Fee.cs"\nclass Fee { static int Of(int x) => x; }')
    dll = dotnet.build(tmp_path, "-target:library", name="fee")
    bare = "   at Fee.Of(Int32 x) in fee.dll:token 0x6000001+0x0"
    full = bare + " in /R&D\\Fee.cs:line 7"
    for form in (str, json.dumps, lambda log: json.dumps(json.dumps(log + "\n")), FORMS["xml"]):
        assert symbolicate(form(bare), dll.parent)[0] == form(full)


def test_other_bytes_pass_unchanged(logs):
    rng = random.Random(6)
    frame = frame_with(logs.bare, ".Check(").encode()
    pieces = [b"start\n"]
    for _ in range(3000):
        pieces += [rng.randbytes(rng.randrange(600)), frame[:rng.randrange(frame.index(b"+0x"))], b"\0",
                   frame[rng.randrange(frame.index(b"Limit"), len(frame)):]]
    junk = b"".join(pieces) + b"x" * 3_000_000
    same = symbolicate(junk + logs.bare.encode(), logs.symbols)[0] == junk + logs.full.encode()
    assert same


@pytest.mark.parametrize("old, new, reason", [
    ("Program.Book", "Program.Look", "name_mismatch"),
    ("Ledger.Program", "My.Ledger.Program", "name_mismatch"),
    ("(Int32 amount)", "(Int64 amount)", "name_mismatch"),
    ("0x6000005", "0x6000006", "name_mismatch"),  # Its overload.
    ("0x6000005", "0x6ffffff", "name_mismatch"),
    ("0x6000005", "0x2000005", "name_mismatch"),
    ("+0xa", "+0xfff", "offset_mismatch"),
    ("+0xa", "+0x5", "offset_mismatch"),  # Inside a call.
    ("ledger.dll", "other.dll", "dll_not_found"),
])
def test_a_frame_of_another_build_gets_no_line(logs, old, new, reason):
    frame = frame_with(logs.bare, "Book(Int32")
    assert old in frame
    output, warnings = symbolicate(frame.replace(old, new), logs.symbols)
    assert output == frame.replace(old, new) and f"1 frame ({reason})" in warnings


def test_two_builds_that_fit_give_no_line(logs, tmp_path):
    precompiled.ledger(tmp_path, "-checked+")
    output, warnings = symbolicate(logs.bare, logs.symbols, tmp_path)
    assert "Ledger.cs" not in output and "Rules.cs:line" in output and "(several_builds)" in warnings


def test_builds_that_do_not_fit_and_copies_do_no_harm(logs, tmp_path):
    dotnet.install(dotnet.build("ledger_rules", "-target:library", name="ledger"), tmp_path / "other")
    dotnet.install(dotnet.build("ledger_rules", "-target:library", "-refonly", "-debug-"), tmp_path / "ref")
    precompiled.crossgen(tmp_path / "publish")
    (tmp_path / "ledger.dll").write_bytes((logs.symbols / "ledger.dll").read_bytes()[:2000])
    assert symbolicate(logs.bare, tmp_path, logs.symbols)[0] == logs.full


def test_dlls_inside_a_single_file_application(logs, tmp_path):
    program = precompiled.bundle(logs.symbols / "ledger.dll", tmp_path / "publish")
    assert symbolicate(logs.bare, program.parent)[0] == logs.full


def test_a_line_comes_out_as_soon_as_it_is_whole(logs):
    with subprocess.Popen([ILMAP, "symbolicate", "--symbols", logs.symbols, "--quiet"], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for bare, full in list(zip(logs.bare.splitlines(True), logs.full.splitlines(True)))[:12]:
            for byte in bare.encode():
                process.stdin.write(bytes([byte]))
            assert select.select([process.stdout], [], [], 60)[0]
            assert process.stdout.readline().decode() == full
