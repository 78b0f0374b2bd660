"""Methods whose IL a profiler changed, against that profiler's own records."""

import collections
import json

import jsonschema
import pytest
from support.project import DATA, ROOT, companion, dump, lookup, read_tsv, recordings, run
from support.symbols import alone, save

FILES = DATA / "rejit"
TRACES = recordings("rejit/*.nettrace.zst")
LATEST = FILES / "orders-net10.nettrace.zst"
SCHEMA = json.loads((ROOT / "schemas" / "il-map.schema.json").read_text())
SOURCE = (FILES / "orders.cs").read_text().splitlines()
Body = collections.namedtuple("Body", "method il_version rewrite rows")


def read_rewrites():
    rewrites = {}
    for row in read_tsv(FILES / "orders.rewrites.tsv"):
        rewrite = rewrites.setdefault((row["method"], int(row["variant"])), {
            "mapped": row["map_given"] == "1", "size": int(row["new_size"]), "offsets": []})
        rewrite["offsets"].append({"old": int(row["original_offset"]), "new": int(row["new_offset"])})
    return rewrites


REWRITES = read_rewrites()


def bodies_of(trace):
    """Each body that the profiler saw. A method's IL versions ascend with the variants that it was given."""
    tables, il_versions = collections.defaultdict(dict), collections.defaultdict(lambda: {0})
    for row in read_tsv(companion(trace, ".maps.tsv")):
        rows = tables[row["method"], int(row["rejit_id"]), row["start"]]
        rows[hex(int(row["start"], 16) + int(row["native_start"]))] = int(row["il_offset"])
        il_versions[row["method"]].add(int(row["rejit_id"]))
    return [Body(method, version, REWRITES.get((method, sorted(il_versions[method]).index(version))), rows)
            for (method, version, _), rows in tables.items()]


def answers_by_body(trace, bodies, *arguments):
    answers = iter(lookup(trace, [address for body in bodies for address in body.rows], *arguments))
    for body in bodies:
        own = [next(answers) for _ in body.rows]
        yield body, [answer for answer in own if answer.get("region") in ("il", "prolog", "epilog")]


def is_unmapped(body):
    return body.rewrite and not body.rewrite["mapped"]


def statement(body, old_offset):
    """The line of an original offset in the methods that have the same four statements."""
    name = body.method.split(".")[1]
    header = next(number for number, line in enumerate(SOURCE, 1) if f" {name}(int x)" in line)
    return header + 1 + sum(start <= old_offset for start in (0, 8, 13, 23))


@pytest.mark.parametrize("trace", TRACES)
def test_only_offsets_into_the_original_il_get_lines(trace):
    withheld = 0
    for body, answers in answers_by_body(trace, bodies_of(trace)):
        for answer in answers:
            frame = answer["frames"][-1]
            if is_unmapped(body):
                assert (frame["line"], frame["no_line"]) == (None, "il_rewritten")
                assert answer["il_state"] == "changed"
                withheld += 1
            else:
                assert frame["line"], answer
                assert answer["il_state"] != ("original" if body.rewrite else "changed"), answer
            assert answer["il_version"] in (None, body.il_version)
    assert withheld > 50


def test_every_state_is_known_where_the_runtime_reports_sizes():
    for body, answers in answers_by_body(LATEST, bodies_of(LATEST)):
        assert {answer["il_state"] for answer in answers} == {"changed" if body.rewrite else "original"}


@pytest.mark.parametrize("trace", TRACES)
def test_the_pdb_alone_is_enough_to_withhold_lines(trace, tmp_path):
    for body, answers in answers_by_body(alone(tmp_path, trace, FILES / "orders.pdb"), bodies_of(trace)):
        lines = [answer["frames"][-1]["line"] for answer in answers]
        assert not any(lines) if is_unmapped(body) else body.rewrite or all(lines)


def edited(tmp_path, name, tier, edit):
    """Edits the dump of one version, and gives the answer for its first byte."""
    dumped = dump(LATEST)
    version = next(v for v in dumped["code_versions"] if (v["name"], v["tier"]) == (name, tier))
    edit(version)
    return save(tmp_path / "edited.json", dumped), version["start"]


def test_an_offset_inside_an_instruction_shows_a_rewrite(tmp_path):
    trace, start = edited(tmp_path, "Untouched", "tier0", lambda version: version["map"][1].update(il=2))
    [answer] = lookup(trace, [start], "--symbols", FILES)
    assert (answer["il_state"], answer["frames"][0]["no_line"]) == ("changed", "il_rewritten")


def test_offsets_that_fit_by_chance_are_judged_by_other_tiers(tmp_path):
    def fit(version):
        for row in version["map"]:
            row["il"] = min(row["il"], 0)

    trace, start = edited(tmp_path, "FirstUnmapped", "tier1", fit)
    assert lookup(trace, [start], "--symbols", FILES)[0]["frames"][0]["no_line"] == "il_rewritten"


def il_map(trace, bodies, key):
    tokens = {f"Orders.{version['name']}": version["token"]
              for version in dump(trace, "--method", "Orders.*")["code_versions"]}
    selectors = {"il_version": lambda body: body.il_version, "il_size": lambda body: body.rewrite["size"]}
    methods = {(body.method, body.il_version): {"module": "orders.dll", "token": tokens[body.method],
                                                key: selectors[key](body), "offsets": body.rewrite["offsets"]}
               for body in bodies if body.rewrite}
    document = {"schema": "ilmap-il-map/1", "methods": list(methods.values())}
    jsonschema.validate(document, SCHEMA)
    return document


@pytest.mark.parametrize("name, key", [("net10", "il_version"), ("net10", "il_size"), ("net6", "il_version")])
def test_an_il_map_restores_the_lines(name, key, tmp_path):
    trace = FILES / f"orders-{name}.nettrace.zst"
    bodies = [body for body in bodies_of(trace) if body.rewrite and len(body.rewrite["offsets"]) == 16]
    path = save(tmp_path / "map.json", il_map(trace, bodies, key))
    restored = 0
    for body, answers in answers_by_body(trace, bodies, "--il-map", path):
        for answer in (answer for answer in answers if answer["region"] == "il"):
            old = answer["il_offset"]
            if is_unmapped(body):
                old = max(pair["old"] for pair in body.rewrite["offsets"] if pair["new"] <= old)
                restored += 1
            frame = answer["frames"][-1]
            assert (frame["il_offset"], frame["line"]) == (old, statement(body, old))
            assert answer["il_state"] == "changed"
    assert restored > 50


def test_entries_that_cannot_be_told_apart_restore_nothing(tmp_path):
    trace = FILES / "orders-rundown-net6.nettrace.zst"
    bodies = [body for body in bodies_of(trace) if body.method == "Orders.RejitUnmapped" and body.rewrite]
    path = save(tmp_path / "map.json", il_map(trace, bodies, "il_size"))
    frames = [answer["frames"][-1] for _, answers in answers_by_body(trace, bodies, "--il-map", path)
              for answer in answers]
    assert frames and {frame["no_line"] for frame in frames} == {"il_rewritten"}


def test_the_file_can_declare_a_rewrite_that_shows_no_sign(tmp_path):
    [body, *_] = [body for body in bodies_of(LATEST) if body.method == "Orders.Untouched"]
    [address] = [address for address, il in body.rows.items() if il == 0]
    token = lookup(LATEST, [address])[0]["frames"][0]["token"]
    entry = {"module": "ORDERS.DLL", "token": token, "il_version": 0, "offsets": [{"old": 13, "new": 0}]}
    for more, old in (({}, 0), ({"runtime_has_map": False}, 13)):
        path = save(tmp_path / "map.json", {"schema": "ilmap-il-map/1", "methods": [{**entry, **more}]})
        assert lookup(LATEST, [address], "--il-map", path)[0]["frames"][0]["line"] == statement(body, old)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_sample_file_reads_as_editors_save_it(encoding, tmp_path):
    text = (FILES / "orders.il-map.json").read_text()
    jsonschema.validate(json.loads(text), SCHEMA)
    (tmp_path / "map.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    bodies = [body for body in bodies_of(LATEST) if body.method == "Orders.FirstUnmapped"]
    for body, answers in answers_by_body(LATEST, bodies, "--il-map", tmp_path / "map.json"):
        lines = {answer["frames"][-1]["line"] for answer in answers}
        assert lines == {statement(body, old) for old in (0, 8, 13, 23)}


@pytest.mark.parametrize("change, complaint", [
    ({"token": "0x02000001"}, '"token"'),
    ({"il_verison": 1}, "il_verison"),
    ({"pdb_id": "abc"}, '"pdb_id"'),
    ({"offsets": []}, '"offsets"'),
    ({"offsets": [{"old": -1, "new": 0}]}, 'offsets[0]: "old"'),
    ({"runtime_has_map": False}, '"il_version"'),
])
def test_a_wrong_entry_is_refused_by_place(change, complaint, tmp_path):
    entry = {"module": "orders.dll", "token": "0x06000001", "offsets": [{"old": 0, "new": 0}]}
    document = {"schema": "ilmap-il-map/1", "methods": [entry, {**entry, **change}]}
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(document)
    done = run("lookup", LATEST, "0x10", "--il-map", save(tmp_path / "map.json", document), status=1)
    assert "map.json: methods[1]: " in done.stderr and complaint in done.stderr


def test_another_schema_is_refused_by_name(tmp_path):
    path = save(tmp_path / "map.json", {"schema": "ilmap-il-map/2", "methods": []})
    assert "ilmap-il-map/2" in run("lookup", LATEST, "0x10", "--il-map", path, status=1).stderr
