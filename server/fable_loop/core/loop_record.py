"""The record with types, for Python programs."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ConfigDict

from fable_loop.core.observation import Classification
from fable_loop.core.stops import Outcome, StopReason


class _Part(BaseModel):
    # Keys that are not listed here are attributes too, where they apply.
    model_config = ConfigDict(frozen=True, extra="allow")


class Subject(_Part):
    label: str
    commit: str | None = None
    branch: str | None = None
    link: str | None = None


class Iteration(_Part):
    n: int
    at: datetime
    state: str
    transport: str
    classification: Classification
    next_wait_seconds: float | None
    wait_reason: str | None
    detail: str | None = None


class NextAction(_Part):
    kind: str
    text: str
    tool: str | None = None
    arguments: dict[str, Any] | None = None


class LoopRecord(_Part):
    loop_id: str
    subject: Subject
    outcome: Outcome
    stop_reason: StopReason
    condition: str
    condition_satisfied: bool
    final_state: str | None
    detail: str | None = None
    result: Any = None
    started_at: datetime | None = None
    deadline: datetime | None = None
    elapsed_seconds: float
    polls: int
    requests: int
    cost: Decimal | None = None
    iterations: list[Iteration]
    transient_errors: list[Iteration]
    transient_error_count: int
    next_action: NextAction
    diagnosis: dict[str, Any] | None = None
    sample: dict[str, Any] | None = None
    members: list[dict[str, Any]] | None = None
    definition: dict[str, Any]
    idempotency: str
    # The result in words, as a tool call returns it.
    text: str

    def __bool__(self) -> bool:
        """So that `if wait(...)` cannot take a failure or a timeout for success."""
        return self.condition_satisfied

    def __str__(self) -> str:
        return self.text
