"""The `states` part of a definition: which value to observe, and what each value means."""

import math
import re
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from fable_loop.core.expressions import MAX_EXPRESSION, compile_field
from fable_loop.core.model import Model, OneOrMany, Text
from fable_loop.core.observation import Classification
from fable_loop.core.patterns import compile_pattern
from fable_loop.core.text import quote

ANY_OTHER = "*"
_CODE = re.compile(r"\*|-?\d+(?:\.\d*)?|[1-5]xx", re.IGNORECASE)
LISTS: dict[str, Classification] = {
    "success": "success",
    "pending": "pending",
    "failure": "terminal_failure",
    "cancelled": "cancelled",
    "blocked": "blocked",
    "skipped": "cancelled",
}


def _valid_field(expression: str) -> str:
    compile_field(expression)
    return expression


def _valid_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


def _scalar(value: object) -> object:
    if not (value is None or isinstance(value, str | int) or (type(value) is float and math.isfinite(value))):
        raise ValueError("a state is a string, a number, true, false or null")
    return value


def spellings(value: object) -> tuple[str, ...]:
    """The forms under which a value matches: 200 is "200" and 2.0 is 2, but true is not 1."""
    if isinstance(value, float) and value.is_integer():
        return repr(value), str(int(value))
    return (str(value).strip().casefold(),)


def is_word(value: object) -> bool:
    return isinstance(value, str) and not _CODE.fullmatch(value.strip())


Source = Annotated[str, Field(min_length=1, max_length=MAX_EXPRESSION)]
Expression = Annotated[Source, AfterValidator(_valid_field)]
Pattern = Annotated[Source, AfterValidator(_valid_pattern)]
Value = Annotated[Any, AfterValidator(_scalar), WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]
Values = Annotated[tuple[Value, ...], Field(max_length=1000), OneOrMany]


class States(Model):
    preset: Text | None = None
    field: Expression | None = None
    pattern: Pattern | None = None
    success: Values = ()
    pending: Values = ()
    failure: Values | None = None
    cancelled: Values = ()
    blocked: Values = ()
    # Final, but nothing ran.
    skipped: Values = ()
    require: Expression | None = None
    pending_codes: Annotated[tuple[int, ...], Field(max_length=1000), OneOrMany] = ()
    progress: Source | None = None
    wait_hint: Source | None = None
    result: Source | None = None
    # When the ending was reached, so that an earlier run's is not taken for this one's.
    ended_at: Source | None = None

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        if self.field and self.pattern:
            raise ValueError("give field or pattern, not both")
        if self.pattern and self.require:
            raise ValueError("require tests JSON, so it goes with field and not with pattern")
        for source in filter(None, (self.progress, self.wait_hint, self.result, self.ended_at)):
            (compile_pattern if self.pattern else compile_field)(source)
        homes: dict[str, str] = {}
        for name, value in self._listed():
            allowed = (
                ("pending",) if value is None else ("pending", "failure") if spellings(value) == (ANY_OTHER,) else LISTS
            )
            if name not in allowed:
                raise ValueError(
                    f"{quote(value)} is allowed in {' or '.join(allowed)} alone: list the values for {name}"
                )
            for spelling in spellings(value) if value is not None else ():
                if homes.setdefault(spelling, name) != name:
                    raise ValueError(f"{quote(value)} is in both {homes[spelling]} and {name}: keep one")
        if ANY_OTHER in homes and self.failure is None:
            raise ValueError('"*" in pending would wait through failures: state failure too, even as []')
        return self

    def _listed(self) -> list[tuple[str, Any]]:
        return [(name, value) for name in LISTS for value in getattr(self, name) or ()]

    @cached_property
    def meanings(self) -> dict[str, Classification]:
        listed = (entry for entry in self._listed() if entry[1] is not None)
        return {spelling: LISTS[name] for name, value in listed for spelling in spellings(value)}

    @property
    def names_success(self) -> bool:
        """A bare pattern is a success condition by itself: any match."""
        return bool(self.success or self.preset or self.success_is_require or (self.pattern and not self.meanings))

    @property
    def success_is_require(self) -> bool:
        return bool(self.require and not self.success and not self.field)

    @property
    def reads_content(self) -> bool:
        """False when the observed value is the HTTP status or the exit code."""
        return bool(self.field or self.pattern)

    @cached_property
    def has_words_without_field(self) -> bool:
        """No status or exit code can equal a word, so these can only judge a state that the reply gives."""
        return not self.reads_content and any(map(is_word, self.meanings))

    @cached_property
    def is_job_status(self) -> bool:
        """Whether the status is a job's, which may well answer 200 when it is running or has failed."""
        awaits_job = self.meanings.get("202") == "pending" or 202 in self.pending_codes
        return self.has_words_without_field or (awaits_job and not self.reads_content)

    def tests(self, name: str) -> bool:
        """Whether the definition judges a field of this name itself."""
        compared = re.findall(r"\w+", self.require) if self.require and re.search("[=<>!]", self.require) else []
        return (name in compared and not self.preset) or name == (self.field or "").rpartition(".")[2]

    def listed_as(self, value: object) -> Classification | None:
        """What the lists say of this value, or of its class such as "2xx", leaving "*" aside."""
        of_class = [f"{value // 100}xx"] if type(value) is int and 100 <= value < 600 else []
        return next(filter(None, map(self.meanings.get, (*spellings(value), *of_class))), None)

    def means_skipped(self, value: object) -> bool:
        return any(set(spellings(value)) & set(spellings(listed)) for listed in self.skipped)
