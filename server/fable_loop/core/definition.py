"""A loop's definition: what to look at, what it means, and how much may be spent."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, SerializeAsAny, ValidationInfo, WithJsonSchema, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from fable_loop.core.durations import HOUR, parse_duration, show_duration
from fable_loop.core.model import Count, Duration, Folded, Model, Text, fold, part_of
from fable_loop.core.states import Expression, Pattern, States, is_word
from fable_loop.core.targets.base import Target
from fable_loop.core.targets.job import ServedBy
from fable_loop.core.targets.local import FileTarget, ProcessTarget

LONGEST_IN_CHAT = 6 * HOUR
MAX_SAMPLE_RUNS = 10_000

Until = Annotated[Literal["gone", "changed", "merged", "ready"], Folded]
Money = Annotated[Decimal, Field(gt=0, lt=10**15, decimal_places=18), WithJsonSchema({"type": ["string", "number"]})]
# The context in which a definition is parsed: the model for a probe's type, or a ValueError that lists the types.
TargetModels = Callable[[object], type[Target]]


class Budget(Model):
    timeout: Duration
    timeout_is_failure: bool = False
    max_polls: Count | None = None
    max_requests: Count | None = None
    max_cost: Money | None = None
    cost_per_request: Money | None = None

    @model_validator(mode="after")
    def _cost_is_countable(self) -> Self:
        if self.max_cost and not self.cost_per_request:
            raise ValueError("max_cost needs cost_per_request, or nothing could be counted against it")
        if self.request_limit == 0:
            raise ValueError("max_cost does not pay for even one request")
        return self

    @property
    def request_limit(self) -> int | None:
        """The tighter of `max_requests` and what `max_cost` pays for."""
        if not (self.max_cost and self.cost_per_request):
            return self.max_requests
        affordable = int(self.max_cost.scaleb(18)) // int(self.cost_per_request.scaleb(18))
        return min(affordable, self.max_requests or affordable)

    @property
    def most_looks(self) -> float:
        """If each takes one request. Infinite without a limit."""
        return min(self.max_polls or math.inf, self.request_limit or math.inf)


class Pacing(Model):
    interval: Duration | None = None
    max_interval: Duration | None = None
    backoff: Annotated[Literal["fixed", "exponential", "adaptive"], Folded] | None = None
    expected: Duration | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.interval and self.max_interval and self.max_interval < self.interval:
            raise ValueError("max_interval is shorter than interval")
        return self


class Sample(Model):
    runs: Annotated[Count, Field(le=MAX_SAMPLE_RUNS)]
    # The number to summarise, picked from each run's output. Without either, it is the run's duration.
    pattern: Pattern | None = None
    field: Expression | None = None
    # The JUnit XML that each run writes, or a folder of such files. Relative to the command's folder.
    junit: Text | None = None
    # The most that the 95th percentile may be.
    limit: Annotated[float, Field(allow_inf_nan=False)] | None = None

    @field_validator("limit", mode="before")
    @classmethod
    def _number_or_duration(cls, limit: object, given: ValidationInfo) -> object:
        if not (isinstance(limit, str) and limit.strip()[-1:].isalpha()):
            return limit
        if given.data.get("pattern") or given.data.get("field"):
            raise ValueError("is compared with the number picked from the output, so write it without a unit")
        return parse_duration(limit)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.field and self.pattern:
            raise ValueError("give field or pattern, not both")
        return self


class Cron(Model):
    expression: Text
    timezone: Text


class Definition(Model):
    probe: SerializeAsAny[Target]
    served_by: ServedBy | None = None
    states: States | None = None
    until: Until | None = None
    budget: Budget
    pacing: Pacing = Pacing.model_construct()
    stall_after: Duration | None = None
    hold_for: Duration | None = None
    sample: Sample | None = None
    name: Annotated[Text, Field(max_length=200)] | None = None
    # Set by a monitor that looks on a calendar rather than at intervals.
    cron: SkipJsonSchema[Cron | None] = None

    @field_validator("probe", mode="before")
    @classmethod
    def _typed(cls, probe: Any, parsing: ValidationInfo) -> Any:
        if not isinstance(probe, dict):
            return probe
        rest = {key: value for key, value in probe.items() if fold(key) != "type"}
        kind = fold(part_of(probe, "type"))
        model_of = cast(TargetModels, parsing.context)
        return model_of(kind).model_validate({"type": kind, **rest}, context=model_of)

    @model_validator(mode="before")
    @classmethod
    def _has_time_limit(cls, given: Any) -> Any:
        if isinstance(given, dict) and not part_of(given, "budget"):
            raise ValueError('no loop starts without a time limit: add "budget": {"timeout": "10m"}')
        return given

    @model_validator(mode="after")
    def _can_end(self) -> Self:
        self._check_until()
        self._check_states()
        self._check_success()
        if self.sample and (self.until or self.hold_for or self.stall_after):
            raise ValueError("a sample makes exactly its runs, so it takes no until, hold_for or stall_after")
        if self.sample and self.probe.type not in ("http", "command", "tcp"):
            raise ValueError("a sample repeats an http, command or tcp probe")
        if self.sample and self.sample.junit and self.probe.type != "command":
            raise ValueError("sample.junit names the report that a command writes, so it needs a command probe")
        if self.hold_for and self.hold_for >= self.budget.timeout:
            raise ValueError(f"hold_for ({show_duration(self.hold_for)}) must be shorter than budget.timeout")
        return self

    def _check_until(self) -> None:
        if self.until and self.until not in self.probe.untils:
            choice = " or ".join(self.probe.untils) or "not taken"
            raise ValueError(f"until for a {self.probe.type} probe is {choice}")
        states = self.states
        # A preset lists the states in which its service still shows what has been deleted.
        lists_gone = self.until == "gone" and states and states.preset and states.reads_content
        if self.until and states and ((states.success and not lists_gone) or states.require):
            raise ValueError("until and states.success (or require) are two success conditions: keep one")
        if self.until == "gone" and states and states.reads_content and not (states.meanings or states.preset):
            raise ValueError(
                "until gone waits for the target itself to be not found, and ignores field and pattern. "
                """To wait for a value to vanish, drop until and test for it: "field": "type(NAME)", """
                '"success": ["null"], "pending": ["*"], "failure": []'
            )

    def _check_states(self) -> None:
        probe, states = self.probe, self.states
        if states and probe.has_own_states:
            raise ValueError(f"a {probe.type} probe has its own states: remove states")
        if states and isinstance(probe, ProcessTarget) and not probe.log:
            raise ValueError("a process's states describe its log: add probe.log, or remove states")
        if (
            states
            and isinstance(probe, FileTarget | ProcessTarget)
            and not (states.reads_content or states.preset or states.require)
        ):
            raise ValueError("states for a file need a pattern (text) or a field (JSON)")

    def _check_success(self) -> None:
        probe, states = self.probe, self.states
        has_default = probe.default_success or (self.sample and probe.type == "command")
        if not (self.until or (states.names_success if states else has_default)):
            code = 0 if probe.type == "command" else 200
            example = '"done"' if states and states.reads_content else code
            line = f'"success": [{example}] to states' if states else f'"states": {{"success": [{code}]}}'
            raise ValueError(
                f'no loop starts without a success condition: add {line} (with "field" to read it from JSON), '
                "or give until"
            )
        has_codes_and_words = states and set(map(is_word, states.success)) == {True, False}
        if states and states.has_words_without_field and not (has_codes_and_words or states.preset):
            raise ValueError(
                "without states.field or states.pattern the observed value is the status or exit code, "
                r'which can never equal a word: add "field" for JSON, or "pattern": "\\w+" for a bare word'
            )
