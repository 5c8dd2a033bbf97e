"""The base of everything that people and models write: forgiving of spelling, strict about meaning."""

import difflib
import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails

from fable_loop.core.durations import parse_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.text import CUT, one_line, quote


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("must be longer than zero")
    return seconds


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def fold(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


def name_in(written: object) -> str:
    """A header or a variable that was written as one string has its value after the name."""
    return re.sub(r"(?s)(?<=\S)[:=\s]+\S.*", CUT, str(written))


def part_of(table: object, name: str) -> object:
    """Of what has not been parsed yet, so that a key may have any spelling."""
    return next((table[key] for key in table if fold(key) == name), None) if isinstance(table, dict) else None


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Span = Annotated[float, BeforeValidator(parse_duration), WithJsonSchema({"type": ["string", "number"]})]
Duration = Annotated[Span, AfterValidator(_positive)]
Count = Annotated[int, Field(ge=1, lt=2**63), BeforeValidator(_not_boolean)]
Text = Annotated[str, Field(min_length=1, max_length=8000, pattern=r"^[^\x00]*$")]
_FREE_TEXT = frozenset(("headers", "env", "body", "argv"))
Folded = BeforeValidator(fold)
OneOrMany = BeforeValidator(as_list)


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields, tidy = cls.model_fields, {}
        for written, value in given.items():
            key = str(written).strip().lower().replace("-", "_")
            if key not in fields:
                close = difflib.get_close_matches(key[:64], fields, n=1)
                hint = f'did you mean "{close[0]}"?' if close else f"known: {', '.join(fields) or 'none'}"
                raise ValueError(f"unknown argument {quote(name_in(written), 60)}; {hint}")
            if key in tidy:
                raise ValueError(f'"{key}" is given twice')
            if value is not None:
                tidy[key] = value
        return tidy

    @classmethod
    def parse(cls, given: object, context: object = None) -> Self:
        """Validate, or raise a Refusal that names each wrong argument."""
        try:
            return cls.model_validate(given, context=context)
        except ValidationError as error:
            raise Refusal(" ".join(dict.fromkeys(map(_explain, error.errors()[:5])))) from None

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class Memory(BaseModel):
    """What a probe remembers between looks. It is committed with each observation, so it survives a restart."""

    model_config = ConfigDict(defer_build=True)


def _instead(error: ErrorDetails) -> str:
    """What was given has not been searched for credentials yet, so only a plain word of it is repeated."""
    given = error["input"]
    if isinstance(given, list | tuple | dict):
        return f", not {'an object' if isinstance(given, dict) else 'a list'}" if "type" in error["type"] else ""
    is_plain = re.fullmatch(r"[\w./ -]*", str(given)) and _FREE_TEXT.isdisjoint(error["loc"])
    return f", not {quote(given, 60)}" if is_plain else ""


def _explain(error: ErrorDetails) -> str:
    where = ".".join(map(name_in, error["loc"]))
    if error["type"] == "missing":
        return f"{where} is required."
    if error["type"] == "value_error":
        message = error["msg"].removeprefix("Value error, ")
    elif error["type"] in ("model_type", "model_attributes_type"):
        message = f"must be an object{_instead(error)}"
    else:
        message = f"{error['msg']}{_instead(error)}"
    sentence = one_line(f"{where}: {message}" if where else message, 700)
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."
