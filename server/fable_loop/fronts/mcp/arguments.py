"""The arguments of each tool. Unknown ones are refused, so that a mistyped budget cannot vanish."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema, model_validator

from fable_loop.core.definition import Definition
from fable_loop.core.model import Count, Duration, Folded, Model, Span, Text, fold
from fable_loop.core.stops import EXIT_CODES
from fable_loop.core.targets.ci import CiChoice


class DefineLoop(Definition):
    run: bool = False
    wait: Span | None = None

    def definition(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True, exclude={"run", "wait"})


class OneLoop(Model):
    loop_id: Text


class RunLoop(OneLoop):
    wait: Span | None = None


class GetRecord(OneLoop):
    format: Annotated[Literal["text", "json"], Folded] = "text"
    page: Count = 1


class ListLoops(Model):
    search: str | None = None
    outcome: Annotated[str, WithJsonSchema({"enum": list(EXIT_CODES)})] | None = None
    since: Annotated[str | float, WithJsonSchema({"type": "string"})] | None = None
    page: Count | None = None


class WaitForCi(CiChoice):
    timeout: Duration
    until: Annotated[Literal["merged"], Folded] | None = None
    wait: Span | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_time_limit(cls, given: Any) -> Any:
        if isinstance(given, dict) and "timeout" not in map(fold, given):
            raise ValueError('no wait starts without a time limit: add "timeout": "20m"')
        return given


class ReadLog(OneLoop):
    job: Text | None = None
    search: Annotated[Text, Field(max_length=500)] | None = None
    lines: Annotated[str | int, WithJsonSchema({"type": ["string", "integer"]})] | None = None
