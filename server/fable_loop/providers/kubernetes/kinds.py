"""The table of popular kinds, kinds.toml: how each says that it is ready, where the general rule cannot tell."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import jmespath
from jmespath.functions import Functions, signature

from fable_loop.providers.kubernetes.faults import all_conditions
from fable_loop.providers.kubernetes.objects import Object, conditions


@dataclass(frozen=True)
class Kind:
    # A pattern for GROUP/KIND.
    match: str = ""
    # The sign of success, in place of the usual ones.
    ready: str = ""
    # Endings that the kind calls final. Any other fault may heal.
    failed: str = ""
    cancelled: str = ""
    # It waits for a person.
    blocked: str = ""
    # `ready` and `blocked` sum up the whole status, which may list faults that were got over.
    decides: bool = False
    # A pattern for conditions that do not bear on readiness.
    ignores: str = ""
    # Its state in a word, and the value or message that goes with a verdict.
    state: str = ""
    shows: str = ""
    # What a success does not prove.
    note: str = ""
    # A duration for which its status can still be that of the previous run.
    lags: str = ""


class _Functions(Functions):
    @signature({"types": []}, {"types": []})
    def _func_nth(self, items: object, index: object) -> object:
        return items[index] if isinstance(items, list) and isinstance(index, int) and index < len(items) else None


@cache
def known_kinds() -> tuple[Kind, ...]:
    table = tomllib.loads(files(__package__).joinpath("kinds.toml").read_text("utf-8"))
    return tuple(Kind(**entry) for entry in table["kind"])


def kind_entry(item: Object) -> Kind:
    name = f"{item['apiVersion'].rpartition('/')[0]}/{item['kind']}"
    return next((kind for kind in known_kinds() if re.fullmatch(kind.match, name, re.VERBOSE)), Kind())


def evaluate(expression: str, item: Object) -> Any:
    if not expression:
        return None
    current = conditions(item)
    view = {
        **item,
        "is": {name: {"True": True, "False": False}.get(str(entry.get("status"))) for name, entry in current.items()},
        "holding": Counter(entry["type"].lower() for entry in all_conditions(item) if entry.get("status") == "True"),
        "reason": {name: entry.get("reason") for name, entry in current.items()},
    }
    return jmespath.search(expression, view, jmespath.Options(custom_functions=_Functions()))
