"""A dump in place of its trace."""

import copy
import functools
import gzip
import json
import random
import shutil
import subprocess

import pytest

from support import dumps, project, schemas

SHOP = project.DATA / "shop/shop-killed.nettrace"
SHAPES = project.DATA / "inlines/shapes-net8.nettrace.zst"
TRACES = (
    project.recordings("*/*-net10.nettrace.zst")
    + project.recordings("truth/*-net2.1.netperf.zst")
    + project.recordings("public/filtrace-etw.etl")
    + project.recordings("v6/collect-linux.nettrace.zst")
    + [SHOP, SHAPES]
)


@functools.lru_cache(maxsize=4)
def text_of(trace, *arguments):
    return project.run("dump", trace, *arguments).stdout


def dump_again(data):
    return project.run("dump", "-", input=data if isinstance(data, bytes) else data.encode()).stdout.decode()


def refusal(dump):
    done = dumps.run("info", dump, status=1)
    assert not done.stdout and len(done.stderr.splitlines()) == 1
    return done.stderr


@pytest.mark.parametrize("arguments", [(), ("--source",), ("--method", "*a*")], ids=" ".join)
@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: trace and trace.name)
def test_a_dump_of_a_dump_is_the_same_bytes(trace, arguments):
    text = text_of(trace, *arguments)
    assert dump_again(text).splitlines() == text.splitlines()


@pytest.mark.parametrize(
    "trace", [SHAPES, project.DATA / "truth/orchard-unload-net6.nettrace.zst"], ids=["1", "2"]
)
@pytest.mark.parametrize("arguments", [(), ("--source",)], ids=" ".join)
def test_both_formats_fit_their_schemas(trace, arguments):
    dump = json.loads(text_of(trace, *arguments))
    schemas.check("dump", {**dump, "code_versions": schemas.samples(dump["code_versions"])})
    lines = text_of(trace, "--format", "jsonl", *arguments).splitlines()
    assert len(lines) == len(dump["code_versions"])
    for record in schemas.samples(map(json.loads, lines)):
        schemas.check("jsonl", record)


def shuffled(value, generator):
    if isinstance(value, dict):
        return {key: shuffled(value[key], generator) for key in generator.sample(list(value), len(value))}
    return [shuffled(each, generator) for each in value] if isinstance(value, list) else value


def test_any_order_of_keys():
    text = text_of(SHAPES, "--source", "--method", "Shapes.*e*r*")
    assert '"inlines"' in text and '"file"' in text
    for seed in range(12):
        assert dump_again(json.dumps(shuffled(json.loads(text), random.Random(seed)))) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_an_editor_saves_it(encoding):
    dump = json.loads(text_of(SHOP))
    dump["code_versions"][0]["name"] = 'Größe "\U0001f6d2"\\'
    text = json.dumps({"note": {"kept": [1.5, None]}, **dump}, indent="\t", ensure_ascii=False)
    assert json.loads(dump_again(("\n" + text + "\n\n").replace("\n", "\r\n").encode(encoding))) == dump


@pytest.mark.parametrize("options", [[], ["-S"], ["-c", "-a"]], ids=" ".join)
@pytest.mark.parametrize("trace", [SHOP] + project.recordings("truth/orchard-dropped-net10.nettrace.zst"))
def test_after_jq(trace, options):
    text = text_of(trace)
    done = subprocess.run(
        [project.need("jq"), *options, "."], input=text, capture_output=True, text=True, check=True
    )
    assert dump_again(done.stdout) == text


@pytest.mark.parametrize("time", ["2024-01-31T12:00:00.25Z", "2024-01-31T17:30:00.2500000+05:30"])
def test_a_start_that_a_library_rewrote_as_a_date(time):
    dump = json.loads(dumps.run("dump", dumps.document(start_utc=time)).stdout)
    assert dump["trace"]["start_utc"] == "2024-01-31T12:00:00.250000000Z"


def test_compressed():
    assert dump_again(gzip.compress(text_of(SHOP).encode())) == text_of(SHOP)


def test_a_dump_with_source_gives_lines_without_the_pdb():
    dump = json.loads(text_of(SHOP, "--source"))
    own = [each for each in dump["code_versions"] if each["type"] == "Shop.Cart"]
    addresses = [hex(int(each["start"], 16) + each["size"] // 2) for each in own]
    expected = [answer["frames"][0]["line"] for answer in project.lookup(SHOP, addresses)]
    output = dumps.run("lookup", dump, "--json", *addresses).stdout
    assert [json.loads(line)["frames"][0]["line"] for line in output.splitlines()] == expected and any(expected)


def test_pid_and_strict_apply():
    kept = json.loads(dumps.run("dump", dumps.document(pids=(1, 2, 3)), "--pid", 2).stdout)
    assert [(each["pid"], each["process"], each["module"]) for each in kept["code_versions"]] == [(2, 0, 0)]
    assert "cut" in dumps.run("info", text_of(SHOP), "--strict", status=1).stderr


def test_other_json_beside_a_trace_is_no_second_trace(tmp_path):
    shutil.copy(SHOP, tmp_path)
    start = json.loads(text_of(SHOP))["code_versions"][0]["start"]
    (tmp_path / "info.json").write_text(project.run("info", SHOP, "--json").stdout)
    (tmp_path / "answers.json").write_text(project.run("lookup", SHOP, "--json", start).stdout)
    (tmp_path / "shop.runtimeconfig.json").write_text('{"runtimeOptions": {"tfm": "net10.0"}}')
    assert project.run("dump", tmp_path).stdout == text_of(SHOP)


@pytest.mark.parametrize("sort_keys", [False, True])
def test_another_schema_is_refused_by_name(sort_keys):
    dump = {**dumps.document(), "schema": "ilmap/2", "code_versions": [{"range": [1, 2]}]}
    assert '"ilmap/2"' in refusal(json.dumps(dump, sort_keys=sort_keys))


def test_jsonl_is_refused_with_advice():
    assert "--format json" in refusal(text_of(SHOP, "--format", "jsonl"))


def test_a_cut_or_doubled_dump_is_refused():
    text = json.dumps(dumps.document())
    for length in range(30, len(text), 23):
        refusal(text[:length])
    assert "cut short" in refusal(text[:-1])
    assert "follows" in refusal(text + text)
    assert "twice" in refusal(text.replace('"size": 96', '"size": 96, "size": 9'))


def tree(parents, rows):
    nodes = [{"method_id": "0x1", "parent": parent} for parent in parents]
    return {
        "inlines": {"nodes": nodes, "rows": [{"start": start, "il": 0, "node": node} for start, node in rows]}
    }


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"size": -1}, 'code_versions[0]: "size"'),
        ({"size": 2**32}, '"size"'),
        ({"size": 95}, "last row"),
        ({"start": 4096}, '"start" is not a string'),
        ({"start": "0x" + "1" * 17}, '"start"'),
        ({"kind": "aot"}, '"kind"'),
        ({"kind": None}, '"kind"'),
        ({"name": "a\0b"}, "byte "),
        ({"process": 1}, "process 1"),
        ({"pid": 1}, "pid"),
        ({"module": 1}, "module 1"),
        ({"module_id": "0x1"}, "module 0"),
        ({"map_status": "none"}, "has rows"),
        ({"map": [{"start": 9, "end": 9, "il": 0}, {"start": 5, "end": 96, "il": 1}]}, "follow"),
        (
            {"map": [{"start": 0, "end": 9, "il": 0}, {"start": 9, "end": 96, "il": 1, "file": None}]},
            "some rows",
        ),
        ({"map": [{"start": 0, "end": 96}]}, '"il" is missing'),
        ({"unload_reason": "unload"}, "unload_ns"),
        (tree([], []), "no nodes"),
        (tree([None, 1], []), "parent"),
        (tree([None], [(0, 1)]), "does not exist"),
        (tree([None], [(5, 0), (4, 0)]), "order"),
    ],
)
def test_what_is_wrong_is_named(changes, words):
    assert words in refusal({**dumps.document(), "code_versions": [dumps.version(**changes)]})


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def test_any_changed_value_is_refused_or_answered():
    original = dumps.document(pids=(1, 2))
    original["code_versions"][0].update(tree([None, 0, None], [(20, 1), (30, 2)]))
    values = [None, 0, 1, -1, 2**32 - 1, 2**63, 0.5, True, "", "0x0", "0x" + "f" * 16, "\x1b[2J", [], {}]
    generator, statuses = random.Random(3), set()
    for _ in range(150):
        dump = copy.deepcopy(original)
        holder, key = generator.choice(list(places(dump)))
        holder[key] = generator.choice(values)
        command, *arguments = generator.choice(
            [["info"], ["show", "*"], ["lookup", hex(dumps.START + 30), "--pid", 1]]
        )
        done = dumps.run(command, dump, *arguments, status=None)
        assert done.returncode in (0, 1) and "\x1b" not in done.stdout + done.stderr
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr
        statuses.add(done.returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize("start", ["2024-01-31T14:00:00.5+02:00", "2024-01-31 12:00:00.500000+00:00"])
def test_the_start_may_be_spelled_as_a_date_library_does(start):
    document = json.loads(dumps.run("dump", dumps.document(start_utc=start)).stdout)
    assert document["trace"]["start_utc"] == "2024-01-31T12:00:00.500000000Z"


@pytest.mark.parametrize("stored", project.recordings("dumps/*.json.zst"))
def test_a_dump_of_an_earlier_release_opens_whole(stored):
    def holds(new, old):
        """Later releases may add keys."""
        if isinstance(old, dict):
            return all(key in new and holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    old = json.loads(project.unzstd(stored))
    assert old["code_versions"] and holds(project.dump(stored), old)
