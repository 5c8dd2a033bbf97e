"""The arguments of each tool. Unknown ones are refused, so that a mistyped budget cannot vanish."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema, model_validator

from fable_loop.core.definition import Definition
from fable_loop.core.model import Count, Duration, Folded, Model, OneOrMany, Span, Text, fold
from fable_loop.core.stops import EXIT_CODES
from fable_loop.core.targets.ci import CiChoice, Number, Word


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


class _Timed(Model):
    timeout: Duration
    wait: Span | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_time_limit(cls, given: Any) -> Any:
        if isinstance(given, dict) and "timeout" not in map(fold, given):
            raise ValueError('no wait starts without a time limit: add "timeout": "20m"')
        return given


class WaitForCi(_Timed, CiChoice):
    until: Annotated[Literal["merged"], Folded] | None = None


class WaitForPr(_Timed):
    cwd: Text | None = None
    repo: Word | None = None
    pr: Number | None = None
    url: Word | None = None
    until: Annotated[Literal["ready", "merged"], Folded] = "ready"
    after: Word | None = None
    ignore: Annotated[tuple[Word, ...], OneOrMany] = ()

    def choice(self) -> CiChoice:
        return CiChoice.parse(self.model_dump(exclude_unset=True, exclude={"timeout", "until", "wait"}))


class ReadLog(OneLoop):
    job: Text | None = None
    search: Annotated[Text, Field(max_length=500)] | None = None
    lines: Annotated[str | int, WithJsonSchema({"type": ["string", "integer"]})] | None = None
