"""Real profiles with default runtime settings, read back by the real perf."""

import os
import random
import re
import shutil
import struct
import subprocess
from collections import namedtuple

import pytest

from support import dotnet, nettrace
from support.native_tools import output, perf_record, perf_samples, source_line
from support.project import ILMAP, need, recording, run

Profile = namedtuple("Profile", "trace data printed")
HOT_LINE = source_line("prices", "The hot line")


def record(folder, *options, prefix=(), arguments=(), providers=dotnet.TABLES):
    trace, data = folder / "prices.nettrace", folder / "perf.data"
    command = [*prefix, *dotnet.command(dotnet.build("prices"), *arguments)]
    printed = perf_record(
        data, command, "-k", "mono", "-F", "999", *options, env=dotnet.environment(trace, providers)
    )
    return Profile(trace, data, printed)


def rewrite(profile, folder, *options):
    run("perf", profile.trace, "-i", profile.data, "-o", folder / "managed.data", *options)
    return folder / "managed.data"


def report(data, *options):
    """The symbol and line of each row."""
    view = ["--stdio", "-g", "none", "-t", "\t", "--sort", "sym,srcline"]
    return re.findall(r"\t\[\.\] (.*?) *\t(\S+)", output("perf", "report", "-i", data, *view, *options))


def hottest(data):
    return report(data, "--no-children", "--dsos", "managed.data.elf")[0]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return record(tmp_path_factory.mktemp("profile"), "-g", arguments=["phases"])


@pytest.fixture(scope="module")
def samples(profile, tmp_path_factory):
    return perf_samples(rewrite(profile, tmp_path_factory.mktemp("rewritten")))


def test_perf_names_the_hot_line(profile, tmp_path):
    before = profile.data.read_bytes()
    assert hottest(rewrite(profile, tmp_path)) == (
        "Prices.Program.Interest [optimized]",
        f"Program.cs:{HOT_LINE}",
    )
    assert profile.data.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["managed.data", "managed.data.elf"]


def test_callers_have_the_line_of_their_call(profile, tmp_path):
    rows = report(rewrite(profile, tmp_path))
    assert ("Prices.Program.Interest [optimized]", f"Program.cs:{HOT_LINE}") in rows
    # This call ends its statement, so it returns into the next.
    call = source_line("prices", "RunPhase(phase);")
    assert ("Prices.Program.RunPhases [tier0]", f"Program.cs:{call}") in rows


def test_method_names_only_what_matches(profile, tmp_path):
    rows = report(
        rewrite(profile, tmp_path, "--method", "Interest"), "--no-children", "--dsos", "managed.data.elf"
    )
    assert {name for name, _ in rows} == {"Prices.Program.Interest [optimized]"}


def test_the_copy_is_as_private_as_the_recording(profile, tmp_path):
    assert profile.data.stat().st_mode & 0o777 == rewrite(profile, tmp_path).stat().st_mode & 0o777 == 0o600


def test_every_sample_and_the_header_survive(profile, samples, tmp_path):
    assert [sample.time_ns for sample in samples] == [sample.time_ns for sample in perf_samples(profile.data)]
    headers = [
        re.sub(
            r"# (data size|feat offset|captured on).*",
            "",
            output("perf", "report", "--header-only", "-i", data),
        )
        for data in (profile.data, rewrite(profile, tmp_path))
    ]
    assert headers[0] == headers[1] and "clockid: monotonic" in headers[1]


def test_call_chains_and_precompiled_code(samples):
    chains = [sample.frames for sample in samples]
    assert [
        "Prices.Program.Interest [optimized]",
        "Prices.Program.Quote [tier0]",
        "Prices.Program.Main [tier0]",
    ] in [[re.sub("_instrumented", "", name) for name in chain[:3]] for chain in chains]
    assert any(re.fullmatch(r"System\.Numerics\.BigInteger.* \[precompiled\]", chain[0]) for chain in chains)


def test_no_sample_stays_in_a_file_that_addr2line_cannot_read(profile, tmp_path):
    before, after = (
        output("perf", "script", "-i", data, "-F", "ip,dso")
        for data in (profile.data, rewrite(profile, tmp_path))
    )
    unreadable = re.compile(r"memfd:|\.dll\)")
    assert unreadable.search(before) and not unreadable.search(after)


def check_phases(printed, samples):
    """Each method is named in its own time only, and gets most of the samples of that time."""
    phases = re.findall(r"(Phase\d) (\d+) (\d+)", printed)
    assert len(phases) == 4
    for name, start, end in phases:
        during = [sample for sample in samples if int(start) <= sample.time_ns <= int(end)]
        named = [sample for sample in samples if sample.frames and f".{name} " in sample.frames[0]]
        assert len(named) > len(during) / 2 and all(sample in during for sample in named)


def test_a_reused_address_has_the_name_of_its_time(profile, samples):
    lines = run("dump", profile.trace, "--format", "jsonl", "--method", "Phase?").stdout
    assert len(set(re.findall(r'"start":"(0x\w+)"', lines))) < 4, "the runtime reused no address"
    check_phases(profile.printed, samples)


def test_a_default_trace_which_knows_no_loads(tmp_path):
    profile = record(tmp_path, "-g", arguments=["phases"], providers=f"{dotnet.RUNTIME}:0x100003801D:4")
    check_phases(profile.printed, perf_samples(rewrite(profile, tmp_path)))


def unshare(*options):
    prefix = [need("unshare"), *options, *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("namespaces are not allowed here")
    return prefix


def test_a_container_and_several_events(tmp_path):
    prefix = unshare("--pid", "--fork")
    profile = record(
        tmp_path, "-e", "dummy/call-graph=fp/u", "--sample-identifier", "--sample-cpu", prefix=prefix
    )
    said = run("perf", profile.trace, "-i", profile.data, "-o", tmp_path / "managed.data").stderr
    pid = re.search(r"the trace's pid 1 is pid (\d+) in perf.data", said)[1]
    assert hottest(tmp_path / "managed.data")[1] == f"Program.cs:{HOT_LINE}"
    expected = (tmp_path / "managed.data").read_bytes()
    for either in (1, pid):
        assert rewrite(profile, tmp_path, "--pid", either).read_bytes() == expected
    wrong = run("perf", profile.trace, "-i", profile.data, "-o", tmp_path / "wrong", "--pid", 2, status=1)
    assert f"is in pid {pid}" in wrong.stderr


def test_the_output_may_be_a_pipe(profile, tmp_path):
    expected = rewrite(profile, tmp_path).read_bytes()
    elf = tmp_path / "managed.data.elf"
    assert (
        run("perf", profile.trace, "-i", profile.data, "-o", "-", "--elf", elf, text=False).stdout == expected
    )


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_without_an_output_file_the_symbols_go_beside_the_input(profile, tmp_path, name):
    data = shutil.copy(profile.data, tmp_path / "managed.data")
    with open(tmp_path / "redirected", "wb") as file:
        subprocess.run([ILMAP, "perf", profile.trace, "-i", data, "-o", name], stdout=file, check=True)
    assert (tmp_path / "managed.data.elf").exists()
    assert hottest(tmp_path / "redirected")[1] == f"Program.cs:{HOT_LINE}"


def refusal(trace, data, folder, **options):
    before = set(folder.iterdir())
    message = run("perf", trace, "-i", data, "-o", folder / "out", status=1, **options).stderr
    assert set(folder.iterdir()) == before
    return message


@pytest.mark.parametrize(
    "options, reason",
    [
        ((), "CLOCK_MONOTONIC"),
        (("-k", "monotonic_raw"), "CLOCK_MONOTONIC"),
        (("-k", "mono", "-z"), "compressed"),
        (("-k", "mono", "--threads"), "folder"),
    ],
)
def test_a_recording_that_is_not_read_gets_the_right_command(profile, tmp_path, options, reason):
    perf_record(tmp_path / "perf.data", ["true"], *options)
    message = refusal(profile.trace, tmp_path / "perf.data", tmp_path)
    assert reason in message and "perf record -k mono -g -o perf.data" in message


def test_a_piped_recording_gets_the_right_command(profile, tmp_path):
    with open(tmp_path / "piped", "wb") as file:
        subprocess.run([need("perf"), "inject", "-i", profile.data, "-o", "-"], stdout=file, check=True)
    for data, options in ((tmp_path / "piped", {}), ("-", {"input": ""})):
        message = refusal(profile.trace, data, tmp_path, **options)
        assert "pipe" in message and "perf record -k mono" in message


def test_damaged_recordings_are_refused(profile, tmp_path):
    whole = profile.data.read_bytes()
    records = struct.unpack_from("<Q", whole, 40)[0]
    for data, reason in (
        (whole[: len(whole) // 2], "cut short"),
        (whole[:48] + bytes(8) + whole[56:], "not finish"),
        (whole[:records] + bytes(8) + whole[records + 8 :], f"byte {records}"),
        (b"", "not a"),
    ):
        (tmp_path / "damaged").write_bytes(data)
        assert reason in refusal(profile.trace, tmp_path / "damaged", tmp_path)


def test_the_trace_of_another_run_is_refused(profile, tmp_path):
    assert "not of the same run" in refusal(recording("shop/shop.nettrace"), profile.data, tmp_path)


def test_the_input_is_never_replaced(profile, tmp_path):
    data = shutil.copy(profile.data, tmp_path / "out.elf")
    os.link(data, tmp_path / "link")
    for target in (data, tmp_path / "link", tmp_path / "out"):
        assert run("perf", profile.trace, "-i", data, "-o", target, status=None).returncode
    assert data.read_bytes() == profile.data.read_bytes()


class Recording:
    """A perf.data of two events, of which only the second records the CPU and any `more` fields."""

    IP_TID_TIME_IDENTIFIER, READ, CHAIN, CPU = 0x10007, 0x10, 0x20, 0x80

    def __init__(self, more=0, read_format=0, pid=4711):
        self.records, self.more, self.read_format, self.pid = bytearray(), more, read_format, pid

    def add(self, kind, body):
        self.records += struct.pack("<IHH", kind, 2, 8 + len(body)) + body

    def sample(self, event, time, address, *words):
        start = struct.pack("<QQIIQ", event, address, self.pid, self.pid, time) + bytes(8 * (event - 1))
        self.add(9, start + struct.pack(f"<{len(words)}Q", *words))

    def map_heap(self, event, time, start, size):
        mapping = struct.pack("<II3Q24xII24s", self.pid, self.pid, start, size, 0, 5, 1, b"/memfd:doublemapper")
        trailer = struct.pack("<IIQ", self.pid, self.pid, time) + bytes(8 * (event - 1))
        self.add(10, mapping + trailer + struct.pack("<Q", event))

    def end_round(self):
        self.add(68, b"")

    def bytes(self):
        flags = 1 << 18 | 1 << 25  # sample_id_all and use_clockid
        common = self.IP_TID_TIME_IDENTIFIER
        attributes = b"".join(
            struct.pack("<II5Q44xI32xQQ", 1, 128, 0, 1, fields, self.read_format, flags, 1, ids, 8)
            for fields, ids in ((common, 104), (common | self.CPU | self.more, 112))
        )
        header = struct.pack("<8s6Q48x", b"PERFILE2", 104, 144, 120, 288, 408, len(self.records))
        return header + struct.pack("<QQ", 1, 2) + attributes + self.records


def rewrite_made(trace, data, folder):
    (folder / "trace").write_bytes(trace.bytes())
    (folder / "perf.data").write_bytes(data.bytes())
    return rewrite(Profile(folder / "trace", folder / "perf.data", None), folder)


@pytest.mark.parametrize(
    "read_format, values",
    [(None, []), (0x3, [5, 6, 7]), (0xD, [2, 5, 6, 1, 7, 2])],
    ids=["none", "one", "group"],
)
def test_only_return_addresses_in_managed_code_move(read_format, values, tmp_path):
    heap, native, user = 0x7F0000000000, 0x500000, 2**64 - 512
    trace = nettrace.Trace()
    trace.load(nettrace.Method(heap, 0x40))
    data = Recording(Recording.CHAIN | (Recording.READ if values else 0), read_format or 0)
    data.map_heap(1, 0, heap, 0x1000)
    chain = [user, heap + 8, heap + 0x20, native, heap + 0x40, heap + 0x41]
    data.sample(2, nettrace.START_TICKS + trace.now, heap + 8, *values, len(chain), *chain)
    written = rewrite_made(trace, data, tmp_path).read_bytes()
    words = [*values, len(chain), user, heap + 8, heap + 0x1F, native, heap + 0x3F, heap + 0x41]
    assert written.endswith(struct.pack(f"<{len(words)}Q", *words))


def test_a_running_container_that_cannot_see_the_symbol_file(tmp_path):
    script = 'mount -t tmpfs none "$0" && echo hidden && read -r line'
    with subprocess.Popen(
        [*unshare("--mount"), "sh", "-c", script, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as container:
        assert container.stdout.readline() == b"hidden\n"
        heap, trace, data = 0x7F0000000000, nettrace.Trace(), Recording(pid=container.pid)
        trace.load(nettrace.Method(heap))
        data.map_heap(1, 0, heap, 0x1000)
        data.sample(1, nettrace.START_TICKS + trace.now, heap)
        managed = rewrite_made(trace, data, tmp_path)
        assert "Shop.Cart.Total [tier0]" in output("perf", "script", "-i", managed, "-F", "ip,sym")


@pytest.mark.parametrize("seed", range(3))
def test_random_lifetimes_and_records_out_of_order(seed, tmp_path):
    choose, trace, data, heap = random.Random(seed), nettrace.Trace(), Recording(), 0x7F0000000000
    alive, expected = [], []
    data.map_heap(1, 0, heap, 0x1000)
    for step in range(400):
        start, size = heap + 16 * choose.randrange(64), 16 * choose.randrange(1, 6)
        for method in [each for each in alive if each.start < start + size and start < each.start + each.size]:
            trace.unload(method)
            alive.remove(method)
        if choose.random() < 0.7:
            alive.append(nettrace.Method(start, size, step + 1, name=f"M{step}"))
            trace.load(alive[-1])
        # As if from the buffers of several CPUs.
        for offset in choose.sample(range(1, 900), 8):
            event, time = choose.randint(1, 2), nettrace.START_TICKS + trace.now + offset
            address = heap + choose.randrange(0x500)
            if choose.random() < 0.05:
                data.map_heap(event, time, heap + 0x100 * choose.randrange(4), 0x200)
                continue
            data.sample(event, time, address)
            owners = [each.name for each in alive if 0 <= address - each.start < each.size]
            expected.append((time, f"Shop.Cart.{owners[0]} [tier0]" if owners else "[unknown]"))
        trace.now += 1000
        data.end_round()
    managed = rewrite_made(trace, data, tmp_path)
    lines = re.findall(
        r"(\d+)\.(\d+): +\w+ (.*)", output("perf", "script", "-i", managed, "--ns", "-F", "time,ip,sym")
    )
    assert [(int(seconds + fraction), name) for seconds, fraction, name in lines] == sorted(expected)
