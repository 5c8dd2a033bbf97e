"""Tool schemas, generated from the models that check the arguments and cut to what a model needs to read."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]
_KEPT = ("type", "enum", "required")


def compact_schema(model: type[BaseModel], descriptions: Mapping[str, str]) -> Schema:
    """`descriptions` is keyed by dotted path."""
    full = model.model_json_schema()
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
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _merged([_compact(choice, shared) for choice in choices if choice.get("type") != "null"])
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


def _merged(choices: list[Schema]) -> Schema:
    """The probe types become one object: a union would repeat what they share, at three times the size."""
    if len(choices) == 1 or "properties" not in choices[0]:
        return choices[0]
    kinds = [kind for choice in choices for kind in choice["properties"]["type"]["enum"]]
    properties = {name: part for choice in choices for name, part in choice["properties"].items()}
    properties["type"] = {"type": "string", "enum": kinds}
    return {"type": "object", "properties": properties, "required": ["type"]}
