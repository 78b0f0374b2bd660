"""Checks JSON against the schemas that the project installs."""

import functools
import json

import jsonschema

from support import project


def closed(schema):
    """A schema lets later releases add keys; a test wants to hear of every key that it does not describe."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    if schema.get("type") == "object":
        result.setdefault("additionalProperties", False)
    return result


def load(name):
    schema = json.loads((project.ROOT / "schemas" / f"{name}.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return schema


@functools.lru_cache(maxsize=None)
def validator(name):
    if name != "jsonl":
        return jsonschema.Draft7Validator(closed(load(name)))
    # It adds keys to a definition of the dump's, so neither half can be closed.
    resolver = jsonschema.RefResolver("", load(name), store={"dump.schema.json": load("dump")})
    return jsonschema.Draft7Validator(load(name), resolver=resolver)


def check(name, value):
    validator(name).validate(value)


def samples(records):
    """One record of each shape, since validation takes too long for thousands."""

    def shape(value, key=None):
        if isinstance(value, dict):
            return tuple((key, shape(each, key)) for key, each in value.items())
        if isinstance(value, list):
            return frozenset(shape(each) for each in value[:3])
        return value if key in ("kind", "tier", "region", "reason", "no_line", "unload_reason") else type(value)

    by_size = sorted(records, key=lambda record: -len(record.get("map", ())))
    return list({shape(record): record for record in by_size}.values())
