"""Presets: named `states` tables for well-known services. They are data, in presets.toml and the user's config."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from fable_loop.core.definition import Definition
from fable_loop.core.errors import Refusal
from fable_loop.core.patterns import last_match
from fable_loop.core.states import LISTS, States, is_word, spellings
from fable_loop.core.text import quote

Table = dict[str, Any]
# These are all JMESPath or all patterns, so none survives a change from one to the other.
_SELECTORS = ("field", "pattern", "require", "progress", "wait_hint", "result", "ended_at")


@cache
def built_in_presets() -> dict[str, Table]:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text("utf-8"))


def with_preset(definition: Definition, user_presets: dict[str, Table]) -> Definition:
    """Fill `states` from the preset that it names. Whatever the definition states itself wins."""
    states = definition.states
    if not (states and states.preset):
        return definition
    name = _plain(states.preset)
    presets = built_in_presets() | {_plain(key): table for key, table in user_presets.items()}
    if name not in presets:
        raise Refusal(f"There is no preset {quote(states.preset, 60)}. Choose one of {', '.join(sorted(presets))}.")
    try:
        preset = States.parse(_for_probe(presets[name], definition))
        is_deletion = definition.until == "gone" and "gone" in presets[name]
        merged = _merged(preset, states, wants_success=is_deletion or not definition.until)
        # Checked without its name, which would excuse a table that has no success condition.
        Definition.parse({**dict(definition), "states": merged | ({"success": []} if is_deletion else {})})
        return definition.changed(states=States.parse(merged).changed(preset=name))
    except (Refusal, ValueError) as refusal:
        raise Refusal(f"With preset {quote(name, 60)}: {refusal}") from None


def _for_probe(table: Table, definition: Definition) -> Table:
    """The result of a run that the address names is never too old."""
    is_newest = last_match(str(table.get("newest", ".")), definition.probe.describe(), 1) and not definition.until
    if definition.until == "gone" and "gone" in table:
        lists = States.parse(table["gone"]).model_dump(exclude_defaults=True)
        table = {key: value for key, value in table.items() if key not in (*LISTS, "require")} | lists
    left_out = ("newest", "gone", *(() if is_newest else ("ended_at",)))
    return {key: value for key, value in table.items() if key not in left_out}


def _merged(preset: States, own: States, *, wants_success: bool) -> Table:
    if preset.preset:
        raise Refusal("a preset cannot name another preset.")
    table, given = (states.model_dump(exclude_defaults=True, exclude={"preset"}) for states in (preset, own))
    # A value that the definition lists leaves whichever list the preset had it in.
    for name in LISTS.keys() & table.keys():
        table[name] = [value for value in table[name] if own.meanings.keys().isdisjoint(spellings(value))]
        if preset.has_words_without_field and not own.reads_content:
            table[name] = _added_to(table[name], given.pop(name, None), keeps_words=wants_success)
    if not wants_success:
        table.pop("success", None)
        table.pop("require", None)
    if (own.pattern and not preset.pattern) or (own.field and preset.pattern):
        table = {key: value for key, value in table.items() if key not in _SELECTORS}
    return table | given


def _added_to(listed: list[Any], stated: list[Any] | None, *, keeps_words: bool) -> list[Any]:
    """In a list of both codes and words, the definition's codes replace the preset's, and its words add to them."""
    keeps_codes = stated is None or (bool(stated) and all(map(is_word, stated)))
    return [*(stated or ()), *(value for value in listed if (keeps_words if is_word(value) else keeps_codes))]


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")
