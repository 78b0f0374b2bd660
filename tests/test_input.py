"""Wrappers, damage and the command's promises about output and exit status."""

import gzip
import io
import json
import lzma
import os
import pty
import random
import resource
import signal
import struct
import subprocess
import tarfile
import time
import zipfile
import zlib

import pytest

from support import nettrace
from support.project import DATA, ILMAP, dump, need, run, unzstd

SHOP = DATA / "shop/shop.nettrace"
KILLED = DATA / "shop/shop-killed.nettrace"


def as_zip(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def as_tar(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def as_zstd(data):
    return subprocess.run([need("zstd"), "-cq"], input=data, stdout=subprocess.PIPE, check=True).stdout


WRAPPERS = {
    "gzip": gzip.compress,
    "gzip in two members": lambda data: gzip.compress(data[:5000]) + gzip.compress(data[5000:]) + bytes(100),
    "xz": lzma.compress,
    "zstd": as_zstd,
    "zip": lambda data: as_zip({"readme.txt": b"hello", "tracé/a.txt": data}),
    "stored zip": lambda data: as_zip({"a": data}, zipfile.ZIP_STORED),
    "tar": lambda data: as_tar({"log": b"x" * 9000, "a": data}),
    "three deep": lambda data: as_zip({"a": as_zstd(as_tar({"b": gzip.compress(data)}))}),
}


def one_line(done):
    assert not done.stdout and len(done.stderr.splitlines()) == 1
    return done.stderr if isinstance(done.stderr, str) else done.stderr.decode()


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_trace_gives_the_same_bytes(wrapper, tmp_path):
    expected, wrapped = run("dump", SHOP).stdout, WRAPPERS[wrapper](SHOP.read_bytes())
    (tmp_path / "misnamed.json").write_bytes(wrapped)
    assert run("dump", tmp_path / "misnamed.json").stdout == expected
    assert run("dump", tmp_path).stdout == expected
    assert run("dump", "-", input=wrapped).stdout.decode() == expected


def expand_zip(data):
    return zlib.decompressobj(-15).decompress(data[31:])


def expand_zstd(data):
    return subprocess.run([need("zstd"), "-dcq"], input=data, capture_output=True).stdout


@pytest.mark.parametrize(
    "wrap, expand",
    [
        (gzip.compress, lambda data: zlib.decompressobj(31).decompress(data)),
        (lzma.compress, lambda data: lzma.LZMADecompressor().decompress(data)),
        (as_zstd, expand_zstd),
        (lambda data: as_zip({"a": data}), expand_zip),
        (lambda data: as_zip({"a": data}, zipfile.ZIP_STORED), lambda data: data[31:]),
        (lambda data: as_tar({"a": data}), lambda data: data[512:]),
    ],
    ids=["gzip", "xz", "zstd", "zip", "stored zip", "tar"],
)
def test_a_cut_wrapper_gives_every_event_that_can_be_expanded(wrap, expand, tmp_path):
    data = unzstd(DATA / "truth/orchard-unload-net6.nettrace.zst")
    ends, wrapped = [event.end for event in nettrace.read(data).events], wrap(data)
    for share in (0.41, 0.67, 0.93):
        cut = wrapped[: int(len(wrapped) * share)]
        (tmp_path / "cut").write_bytes(cut)
        size = len(expand(cut))
        for document in (dump(cut), dump(tmp_path / "cut")):
            assert not document["trace"]["complete"]
            assert document["trace"]["events"] == sum(end <= size for end in ends) > 0


def test_a_cut_trace_is_done_with_a_warning_unless_strict():
    assert f"byte {KILLED.stat().st_size}" in run("dump", KILLED).stderr
    assert run("dump", KILLED, "--quiet").stderr == ""
    assert "--strict" in one_line(run("dump", KILLED, "--strict", status=1))
    assert run("dump", SHOP, "--strict").stderr == ""


def numbered_trace():
    trace = nettrace.Trace()
    for number in range(300):
        trace.load(nettrace.Method(0x1000 + 64 * number, method_id=number + 1), [(number, 0)])
    data = trace.bytes(events_per_block=60)
    return data, [block for block in nettrace.read_blocks(data) if block[0] == "EventBlock"][4]


def replaced(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


@pytest.mark.parametrize(
    "damage, most_lost",
    [
        (lambda data, start, body, size: replaced(data, start, b"\1"), 30),
        (lambda data, start, body, size: replaced(data, start + 1, b"junk"), 30),
        (lambda data, start, body, size: replaced(data, start + 26, struct.pack("<I", size + 999)), 0),
        (lambda data, start, body, size: replaced(data, start + 26, struct.pack("<I", 2**32 - 1)), 0),
        (lambda data, start, body, size: replaced(data, start + 26, struct.pack("<I", 7)), 0),
        (lambda data, start, body, size: replaced(data, body + size, b"\0"), 0),
        (lambda data, start, body, size: replaced(data, body + size // 2, b"\xff" * 300), 17),
        (lambda data, start, body, size: replaced(data, body + size // 2, bytes(300)), 17),
        (lambda data, start, body, size: data[: body + size // 2] + data[body + size // 2 + 301 :], 17),
        (lambda data, start, body, size: data[:start] + b"\5\5junk!" + data[start:], 0),
    ],
    ids=[
        "end tag",
        "header",
        "size too large",
        "size huge",
        "size too small",
        "no end tag",
        "ones",
        "zeros",
        "bytes gone",
        "bytes added",
    ],
)
def test_damage_costs_no_more_than_the_rest_of_its_block(damage, most_lost):
    data, (_, start, body, size) = numbered_trace()
    document = dump(damage(data, start, body, size))
    assert not document["trace"]["complete"] and {"damaged", "bad_payload"} & {
        d["code"] for d in document["diagnostics"]
    }
    mapped = [version for version in document["code_versions"] if version["map"]]
    assert len(mapped) >= 300 - most_lost
    wrong = [
        v for v in mapped if int(v["start"], 16) != 0x1000 + 64 * v["map"][0]["il"] or v["name"] != "Total"
    ]
    # Without checksums, the one event in whose payload the damage begins can still look sound.
    hit = [e.payload for e in nettrace.read(data).events if e.end - len(e.payload) <= body + size // 2 < e.end]
    assert {int(v["method_id"], 16) for v in wrong} <= {
        int.from_bytes(payload[:8], "little") for payload in hit
    }


def test_random_damage_ends_in_json_or_one_line():
    data, chance = SHOP.read_bytes(), random.Random(1)
    for _ in range(60):
        damaged = bytearray(data)
        for _ in range(chance.choice([1, 10, 200])):
            damaged[chance.randrange(len(data))] = chance.randrange(256)
        done = run("dump", "-", input=bytes(damaged), status=None, timeout=20)
        assert (
            json.loads(done.stdout)["schema"]
            if done.returncode == 0
            else done.returncode == 1 and one_line(done)
        )


@pytest.mark.parametrize(
    "data, words",
    [
        (b"", "is empty"),
        (b"hello\n", "not a trace"),
        (b"PERFILE2" + bytes(100), "ilmap perf"),
        (gzip.compress(b"hello"), "not a trace"),
        (gzip.compress(b"Nettrace")[:5], "cut short"),
        (as_zip({"a.txt": b"hello"}), "holds no trace"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"Nettrace")))), "nested more than 3"),
        (nettrace.MAGIC + bytes(200), "header is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_trace_gives_one_line_and_no_file(data, words, tmp_path):
    (tmp_path / "input").write_bytes(data)
    assert words in one_line(run("dump", tmp_path / "input", "-o", tmp_path / "out", status=1))
    assert os.listdir(tmp_path) == ["input"]


def test_a_folder_must_hold_one_trace(tmp_path):
    assert "no trace" in one_line(run("dump", tmp_path, status=1))
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "a\x1b[2J").write_bytes(SHOP.read_bytes())
    assert dump(tmp_path) == dump(SHOP)
    (tmp_path / "b.zip").write_bytes(as_zip({"inner": KILLED.read_bytes()}))
    message = one_line(run("dump", tmp_path, status=1))
    assert "inner" in message and "[2J" in message and "\x1b" not in message


def test_a_trace_wins_over_the_dumps_beside_it(tmp_path):
    (tmp_path / "m.nettrace").write_bytes(SHOP.read_bytes())
    whole = run("dump", SHOP, text=False).stdout
    for name, form in [("a.json", "json"), ("a.json", "json"), ("b.jsonl", "jsonl"), ("z.json", "json")]:
        run("dump", tmp_path, "--format", form, "-o", tmp_path / name)
    assert (tmp_path / "z.json").read_bytes() == whole
    other = run("dump", KILLED, text=False).stdout
    for first in (other, other[:9000], gzip.compress(other)[:2000]):
        members = {"a": first, "trace": SHOP.read_bytes(), "z": other}
        assert run("dump", "-", "--strict", input=as_tar(members)).stdout == whole


def test_dumps_count_where_there_is_no_trace():
    whole = run("dump", SHOP, text=False).stdout
    assert run("dump", "-", input=as_tar({"log": b"x", "a": whole})).stdout == whole
    for data, words in [
        (as_tar({"a": whole, "b": whole}), "2 unrelated"),
        (as_tar({"a": whole[:9000]}), "cut short"),
        (gzip.compress(whole)[:-8] + bytes(8), "damaged"),
    ]:
        assert words in one_line(run("dump", "-", input=data, status=1))


def test_unrelated_traces_are_refused_before_any_is_read(tmp_path):
    unreadable = nettrace.MAGIC + nettrace.begin_object(b"Trace", 99) + bytes(100)
    assert "version 99" in one_line(run("dump", "-", input=unreadable, status=1))
    members = {"a": unreadable, "b": gzip.compress(SHOP.read_bytes())}
    (tmp_path / "both.zip").write_bytes(as_zip(members))
    (tmp_path / "both").mkdir()
    for name, data in members.items():
        (tmp_path / "both" / name).write_bytes(data)
    for collection in tmp_path.iterdir():
        assert "2 unrelated" in one_line(run("dump", collection, status=1))


def test_the_limit_on_a_block_holds_from_both_sides():
    def with_block(size):
        out = bytearray(nettrace.Trace().bytes()[:-1])
        nettrace.Trace.add_block(out, b"StackBlock", bytes(size))
        return bytes(out + b"\1")

    assert dump(with_block(64 << 20))["trace"]["complete"]
    assert "64 MiB" in one_line(run("dump", "-", input=with_block((64 << 20) + 1), status=1))


def test_a_bomb_is_refused():
    bomb = as_zstd(nettrace.Trace().bytes(end=False)) + as_zstd(b"\2" * (64 << 20)) * 40
    assert "1000-fold" in one_line(run("dump", "-", input=bomb, status=1))


def test_a_full_disk_is_one_line_and_keeps_the_old_file(tmp_path):
    assert "No space left" in one_line(run("dump", SHOP, "-o", "/dev/full", status=1))
    with open("/dev/full", "w") as full:
        assert "No space left" in one_line(run("dump", SHOP, stdout=full, status=1))
    (tmp_path / "out").write_text("old")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    assert "cannot write" in one_line(
        run("dump", SHOP, "-o", tmp_path / "out", status=1, preexec_fn=limit_files)
    )
    assert os.listdir(tmp_path) == ["out"] and (tmp_path / "out").read_text() == "old"


def test_output_keeps_links_and_modes_and_spares_the_input(tmp_path):
    target, link, trace = tmp_path / "target", tmp_path / "link", tmp_path / "trace"
    target.touch(0o600)
    link.symlink_to(target)
    trace.write_bytes(SHOP.read_bytes())
    assert run("dump", trace, "-o", link).stdout == ""
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert target.read_text() == run("dump", trace, "-o", "/dev/stdout").stdout
    assert "is an input" in one_line(run("dump", trace, "-o", trace, status=1))
    assert trace.read_bytes() == SHOP.read_bytes()


def test_a_closed_pipe_ends_the_command_in_silence():
    reader, writer = os.pipe()
    os.close(reader)
    assert run("dump", SHOP, stdout=writer, status=-signal.SIGPIPE).stderr == ""
    os.close(writer)


def test_a_long_run_shows_progress_and_an_interrupt_leaves_no_file(tmp_path):
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [ILMAP, "dump", "-", "-o", tmp_path / "out"], stdin=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        process.stdin.write(SHOP.read_bytes()[:5000])
        process.stdin.flush()
        assert b"reading" in os.read(screen, 100)
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM
    os.close(screen)
    assert os.listdir(tmp_path) == []


def test_a_named_pipe_is_read_once_its_writer_comes(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with subprocess.Popen([ILMAP, "dump", tmp_path / "fifo"], stdout=subprocess.PIPE) as process:
        time.sleep(0.2)
        (tmp_path / "fifo").write_bytes(SHOP.read_bytes())
        assert json.loads(process.stdout.read()) == dump(SHOP)


def test_filters():
    whole = dump(SHOP)
    for pattern in ("Shop.Cart.Total", "Cart::Total", "Total", "*.Cart.Tot?l"):
        kept = dump(SHOP, "--method", pattern)["code_versions"]
        assert kept and kept == [
            v for v in whole["code_versions"] if (v["type"], v["name"]) == ("Shop.Cart", "Total")
        ]
    generic = next(v for v in whole["code_versions"] if "[" in v["type"])
    assert generic in dump(SHOP, "--method", generic["type"] + ".*")["code_versions"]
    assert dump(SHOP, "--method", "Nothing")["code_versions"] == []
    pid = whole["processes"][0]["pid"]
    assert dump(SHOP, "--pid", pid) == whole
    assert str(pid) in one_line(run("dump", SHOP, "--pid", pid + 1, status=1))


def test_a_source_map_asks_for_source_lines():
    version = dump(SHOP, "--method", "Cart.Add", "--source-map", "/src=/here")["code_versions"][0]
    assert version["map"][0]["file"] == "/here/shop/Cart.cs"


def test_jsonl_has_the_same_records_with_their_module_and_trace():
    whole = dump(SHOP)
    records = [json.loads(line) for line in run("dump", SHOP, "--format", "jsonl").stdout.splitlines()]
    assert len(records) == len(whole["code_versions"])
    for record, version in zip(records, whole["code_versions"]):
        module = whole["modules"][version["module"]]
        assert version.items() <= record.items()
        assert (record["module_path"], record["pdb_id"]) == (module["path"], module["pdb_id"])
    other = json.loads(run("dump", KILLED, "--format", "jsonl").stdout.splitlines()[0])
    assert len({record["trace"] for record in records}) == 1 and other["trace"] != records[0]["trace"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["dumb"],
        ["dump"],
        ["dump", SHOP, SHOP],
        ["dump", SHOP, "--format", "xml"],
        ["dump", SHOP, "--pid", "x"],
        ["dump", SHOP, "--nope"],
        ["dump", SHOP, "-o"],
    ],
    ids=lambda arguments: str(arguments[-1])[-8:],
)
def test_wrong_usage_is_one_line_and_status_2(arguments):
    assert "--help" in one_line(run(*arguments, status=2))


def test_help_has_examples():
    assert "Examples:" in run("--help").stdout
    assert "ilmap dump app.nettrace" in run("dump", "--help").stdout
