"""The arguments of `create_monitor`."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from fable_loop.core.cron import read_cron, read_timezone
from fable_loop.core.durations import LONGEST, parse_duration
from fable_loop.core.model import Duration, Model, OneOrMany, Text, fold


def _duration_or_moment(given: object) -> float | datetime:
    written = str(given).strip().upper()
    if not re.match(r"\d{4}-\d\d-", written):
        return parse_duration(given)
    try:
        # A bare date includes that whole day.
        return datetime.fromisoformat(written if written[10:] else f"{date.fromisoformat(written)}T23:59:59")
    except ValueError:
        raise ValueError('write a duration ("7d"), a date ("2030-01-31") or a time ("2030-01-31 18:00")') from None


Expiry = Annotated[
    float | datetime, BeforeValidator(_duration_or_moment), WithJsonSchema({"type": ["string", "number"]})
]


class MonitorRequest(Model):
    definition: dict[str, Any] | None = None
    loop_id: Text | None = None
    expires: Expiry
    every: Duration | None = None
    cron: Annotated[Text, AfterValidator(read_cron)] | None = None
    timezone: Annotated[Text, AfterValidator(read_timezone)] | None = None
    repeat: bool | None = None
    notify: Annotated[tuple[Text, ...], Field(max_length=20), OneOrMany] = ()
    every_time: bool = False

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        if bool(self.definition) == bool(self.loop_id):
            raise ValueError("give either definition, which holds the arguments of define_loop, or loop_id")
        if self.every and self.cron:
            raise ValueError("give every or cron, not both")
        if (self.every or self.cron) and self.repeat is None:
            raise ValueError(
                "with a schedule, state repeat: false looks on the schedule and tells once, when the loop ends; "
                "true runs the loop afresh each time and tells when the outcome changes"
            )
        if self.repeat and not (self.every or self.cron):
            raise ValueError('repeat needs a schedule: add every ("1h") or cron ("0 9 * * MON-FRI")')
        if self.every_time and not self.repeat:
            raise ValueError("every_time tells of each occurrence, so it needs repeat")
        return self

    def timed(self, definition: Mapping[str, Any]) -> Mapping[str, Any]:
        """Without `repeat` the loop lasts until `expires`, so it needs no time limit of its own."""
        key = next((key for key in definition if fold(key) == "budget"), "budget")
        budget = definition.get(key) or {}
        if self.repeat or not isinstance(budget, dict) or "timeout" in map(fold, budget):
            return definition
        seconds = self.expires if isinstance(self.expires, float) and 0 < self.expires < LONGEST else LONGEST
        return {**definition, key: {**budget, "timeout": seconds}}
