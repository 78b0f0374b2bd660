"""How `lookup` takes queries and gives answers."""

import json
import select
import subprocess

import pytest

from support import dumps, project, schemas, truth

TRACE = project.DATA / "truth/orchard-net10.nettrace.zst"
# Return addresses in the program's own code, each at a different line.
CALLS = [row for row in truth.rows(TRACE) if row.note == "call,plain,tier0,before,mapped" and row.il_offset]
ROWS = list({row.line: row for row in CALLS}.values())
ROW = ROWS[0]


def lines_of(output):
    return [json.loads(line)["frames"][0]["line"] for line in output.splitlines()]


def test_the_example_of_a_whole_answer():
    (answer,) = project.lookup(TRACE, [ROW.address], "--return-address")
    start = int(ROW.address, 16) - ROW.native_offset
    method_type, name = ROW.method.rsplit(".", 1)
    assert (
        answer.items()
        >= {
            "address": ROW.address,
            "found": True,
            "certain": True,
            "start": hex(start),
            "type": method_type,
            "name": name,
            "native_offset": ROW.native_offset,
            "tier": "tier0",
            "region": "il",
            "il_offset": ROW.il_offset,
        }.items()
    )
    (frame,) = answer["frames"]
    assert frame.items() >= {"module": "orchard.dll", "file": ROW.file, "line": ROW.line}.items()


def test_an_address_in_no_method_is_an_answer():
    assert project.run("lookup", TRACE, "--json", "10").stdout == '{"address":"0x10","found":false}\n'
    assert project.run("lookup", TRACE, "0", "--return-address").stdout == "0x0 not found\n"


def test_text_names_method_offset_and_line():
    text = project.run("lookup", TRACE, ROW.address, "--return-address").stdout
    assert text.startswith(f"{ROW.address} {ROW.method}+{ROW.native_offset:#x} [tier0] IL_{ROW.il_offset:04x} ")
    assert text.endswith(f" at {ROW.file}:{ROW.line}\n")


def test_text_gives_inline_frames_innermost_first():
    trace = project.DATA / "inlines/shapes-net8.nettrace.zst"
    rows = project.read_tsv(project.companion(trace, ".inlines.tsv"))
    address = max(rows, key=lambda row: int(row["depth"]))["address"]
    chain = [row for row in rows if row["address"] == address]
    lines = project.run("lookup", trace, address).stdout.splitlines()
    assert len(lines) == len(chain) > 2
    for line, row in zip(lines, chain):
        assert row["method"] in line and line.endswith(f"{row['file']}:{row['line']}")


def test_stack_takes_all_but_the_first_as_return_addresses():
    start = hex(int(ROW.address, 16) - ROW.native_offset)
    # More than one piece of input, so that the place of the first is not lost between pieces.
    plain, stacked, returning = (
        project.lookup(TRACE, [""] + [start] * 2000, *option)
        for option in ([], ["--stack"], ["--return-address"])
    )
    assert plain[0] != returning[0] and plain[0]["native_offset"] == 0
    assert stacked == plain[:1] + returning[1:]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_pasted_lists(encoding, line_end):
    spellings = ["{:#x}", "{:X}", "  0X{:016X}\t", '"{:#x}",', "{:x}h"]
    addresses = [int(row.address, 16) for row in ROWS]
    lines = [spellings[i % len(spellings)].format(address) for i, address in enumerate(addresses)]
    lines[1] = f"{addresses[1] >> 32:08x}`{addresses[1] & 0xffffffff:08x}"
    text = ("\ufeff" if "16" in encoding else "") + f"{line_end} {line_end}".join(lines)
    done = project.run("lookup", TRACE, "--json", "--return-address", input=text.encode(encoding))
    assert lines_of(done.stdout) == [row.line for row in ROWS] and not done.stderr


def test_a_bad_line_gets_an_error_in_its_place():
    bad = [b"RetAddr", b"1@soon", b"\x1b[2J\xff\0", b"f" * 17, b"0" * 1_000_000]
    text = b"".join(line + b"\n" + ROW.address.encode() + b"\n" for line in bad)
    done = project.run("lookup", TRACE, "--json", input=text)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [record["found"] for record in records] == [None, True] * len(bad)
    assert records[0]["query"] == "RetAddr" and all(record["error"] for record in records[::2])
    assert b"5 of 10 lines" in done.stderr
    for record in records:
        schemas.check("lookup", record)
    strict = project.run("lookup", TRACE, "--strict", input=text, status=1)
    assert len(strict.stdout.splitlines()) == len(records) and b"\x1b" not in strict.stdout


@pytest.mark.parametrize(
    "arguments", [[TRACE, "nowhere"], [TRACE, "1", "--stack", "--return-address"], ["-"], [TRACE, "1@2s"], []]
)
def test_wrong_usage(arguments):
    assert not project.run("lookup", *arguments, status=2).stdout


def test_each_query_is_answered_before_the_next_is_sent():
    command = [project.ILMAP, "lookup", TRACE, "--json", "--return-address", "--threads", "4"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for row in ROWS[:30]:
            # The start of the next line must not hold the answer back either.
            process.stdin.write(f"{row.address[2:]}\n0x".encode())
            assert select.select([process.stdout], [], [], 60)[0]
            assert lines_of(process.stdout.readline()) == [row.line]
        assert lines_of(process.communicate(ROW.address[2:].encode())[0]) == [ROW.line]
    assert process.returncode == 0


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_any_number_of_threads_gives_the_same_bytes(form):
    text = "\n".join((truth.timed_queries(TRACE) + ["?"]) * 8)
    one, many = (project.run("lookup", TRACE, *form, "--threads", count, input=text).stdout for count in (1, 5))
    assert one == many and len(one.splitlines()) >= 8 * len(truth.rows(TRACE))


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        assert "No space left" in project.run("lookup", TRACE, ROW.address, stdout=full, status=1).stderr


@pytest.mark.parametrize(
    "name",
    ["truth/orchard-unload-net6", "truth/orchard-killed-net10", "inlines/shapes-net8", "rejit/orders-net10"],
)
def test_answers_fit_the_schema(name):
    trace = project.DATA / f"{name}.nettrace.zst"
    versions = project.dump(trace)["code_versions"]
    queries = [hex(int(each["start"], 16) + each["size"] * part // 4) for each in versions for part in range(5)]
    samples = schemas.samples(project.lookup(trace, queries))
    assert len(samples) > 5
    for answer in samples:
        schemas.check("lookup", answer)


def test_several_processes_are_listed_and_none_is_picked():
    dump = dumps.document(pids=(101, 202))
    dump["code_versions"].append(dumps.version(1, 202, start="0x1000"))
    done = dumps.run("lookup", dump, "--json", hex(dumps.START), "0x1000", status=1)
    shared, own = map(json.loads, done.stdout.splitlines())
    schemas.check("lookup", shared)
    assert shared["found"] is None and "101, 202" in shared["error"] and own["pid"] == 202
    assert "--pid" in done.stderr and "101, 202" in done.stderr
    assert json.loads(dumps.run("lookup", dump, "--json", hex(dumps.START), "--pid", 101).stdout)["pid"] == 101


def test_names_from_a_trace_stay_text():
    name = "a\x1b[2J\nb\u202e"
    dump = {**dumps.document(), "code_versions": [dumps.version(name=name, stub_target=name)]}
    for arguments in (["lookup", hex(dumps.START)], ["show", "*"]):
        assert dumps.run(arguments[0], dump, arguments[1]).stdout.count("a\\x1b[2J\\x0ab\\u202e") == 2
    output = dumps.run("lookup", dump, hex(dumps.START), "--json").stdout
    assert json.loads(output)["name"] == name and output.isascii() and "\x1b" not in output


def test_only_the_latest_16_owners_are_listed():
    owners = [dumps.version(name=f"M{i}", load_ns=10 * i, unload_ns=10 * i + 5) for i in range(40)]
    dump = {**dumps.document(end_ns=1000), "code_versions": owners}
    untimed, timed = map(
        json.loads,
        dumps.run("lookup", dump, "--json", hex(dumps.START), f"{dumps.START:x}@72").stdout.splitlines(),
    )
    assert [each["name"] for each in untimed["candidates"]] == [f"M{i}" for i in range(39, 23, -1)]
    assert (untimed["candidate_count"], timed["name"], timed["certain"]) == (40, "M7", True)
    assert "M39 from @390 until @395\n" in dumps.run("lookup", dump, hex(dumps.START)).stdout
