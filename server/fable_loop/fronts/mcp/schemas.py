"""Tool schemas, generated from the models that check the arguments and cut to what a model needs to read."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from fable_loop.core.targets.ci import CiChoice

Schema = dict[str, Any]
_KEPT = ("type", "enum", "required")


def with_probes(model: type[BaseModel], targets: Mapping[str, type[BaseModel]]) -> Schema:
    """The types of probe become one object: a union would repeat what they share, at three times the size."""
    full, properties = model.model_json_schema(), dict[str, Schema]()
    # Those of CI are spelled out by its own tool.
    for target in dict.fromkeys(each for each in targets.values() if not issubclass(each, CiChoice)):
        schema = target.model_json_schema()
        properties |= schema["properties"]
        full["$defs"] |= schema.get("$defs", {})
    properties["type"] = {"type": "string", "enum": list(targets)}
    full["properties"]["probe"] = {"type": "object", "properties": properties, "required": ["type"]}
    return full


def compact_schema(full: Schema, descriptions: Mapping[str, str]) -> Schema:
    """`descriptions` is keyed by dotted path."""
    schema = _compact(full, full.get("$defs", {}))
    for path, description in descriptions.items():
        part = schema
        for name in path.split("."):
            part = part["properties"][name]
        part["description"] = description
    return {**schema, "additionalProperties": False}


def _compact(schema: Schema, shared: Schema) -> Schema:
    if "$ref" in schema:
        return _compact(shared[schema["$ref"].rpartition("/")[2]], shared)
    if choices := schema.get("anyOf"):
        return _compact(next(choice for choice in choices if choice.get("type") != "null"), shared)
    compact = {key: schema[key] for key in _KEPT if key in schema}
    if isinstance(kinds := compact.get("type"), list):
        # Some clients and model APIs do not take a list of types.
        compact = {"anyOf": [{"type": kind} for kind in kinds]}
    if "const" in schema:
        compact["enum"] = [schema["const"]]
    if "items" in schema:
        compact["items"] = _compact(schema["items"], shared)
    if "properties" in schema:
        compact["properties"] = {name: _compact(part, shared) for name, part in schema["properties"].items()}
    return compact
