"""The flags that spell a definition. They carry its fields' names, and the definition checks their values."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Parameter

from fable_loop.core.errors import Refusal

Values = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]


def stated(flags: Any, *names: str) -> dict[str, Any]:
    values = {name: getattr(flags, name) for name in names or [field.name for field in fields(flags)]}
    return {name: value for name, value in values.items() if value is not None and value is not False}


@Parameter(name="*", group="Budget and pacing")
@dataclass(kw_only=True)
class Limits:
    timeout: str | None = None
    "Required: the whole budget, such as 90s, 20m or 1h30m."
    probe_timeout: str | None = None
    "The limit for one look."
    timeout_is_failure: bool = False
    "Count running out of time as a failure."
    max_polls: int | None = None
    "Stop after this many looks."
    max_requests: int | None = None
    "Stop after this many requests; pages and redirects count."
    max_cost: str | None = None
    "Stop before spending more; needs --cost-per-request."
    cost_per_request: str | None = None
    "What one request costs."
    interval: str | None = None
    "Time between looks. By default it adapts."
    max_interval: str | None = None
    "The longest that a backoff grows to."
    backoff: str | None = None
    "fixed, exponential or adaptive."
    expected: str | None = None
    "How long the job usually takes."
    stall_after: str | None = None
    "Stop if nothing moves for this long."
    hold_for: str | None = None
    "Success must last this long."
    name: str | None = None
    "A name for lists and messages."

    def check(self) -> None:
        if self.timeout is None:
            raise Refusal("No loop starts without a time limit: add --timeout, such as --timeout 10m.")

    def definition(self, probe: dict[str, Any], **parts: Any) -> dict[str, Any]:
        self.check()
        budget = ("timeout", "timeout_is_failure", "max_polls", "max_requests", "max_cost", "cost_per_request")
        return {
            "probe": {**probe, "timeout": self.probe_timeout},
            "budget": stated(self, *budget),
            "pacing": stated(self, "interval", "max_interval", "backoff", "expected"),
            **stated(self, "stall_after", "hold_for", "name"),
            **parts,
        }


@Parameter(name="*", group="States")
@dataclass(kw_only=True)
class StateFlags:
    field: str | None = None
    "JMESPath to the value in JSON. Without it or --pattern, the value is the status or exit code."
    pattern: str | None = None
    "A regular expression: the last match's first group is the value."
    success: Values = None
    "A value that means success. Repeat the flag for more, here and below."
    pending: Values = None
    "A value that means not yet; '*' is any other, and null is absent."
    failure: Values = None
    "A value that means the job failed; '*' is any other, and '' states that there is none."
    cancelled: Values = None
    "A value that means it was cancelled."
    blocked: Values = None
    "A value that means a person must act."
    skipped: Values = None
    "A value that means it ended without running."
    require: str | None = None
    "A JMESPath test that must also hold for success."
    pending_codes: list[int] | None = None
    "A status or exit code that means not yet, such as 404."
    progress: str | None = None
    "Where to find a value that should move."
    wait_hint: str | None = None
    "Where to find the seconds that the service says to wait."
    result: str | None = None
    "Where to find what a success should show. Default: a short view of the JSON, or the matched line."
    ended_at: str | None = None
    "Where to find when it ended, so that an earlier run's result does not count."
    preset: str | None = None
    "A named table of states, such as jenkins or aws-batch."
    until: str | None = None
    "In place of --success: gone or changed."

    def parts(self) -> dict[str, Any]:
        states = stated(self)
        until = states.pop("until", None)
        if not (until or self.success or self.preset or self.pattern or self.require):
            raise Refusal(
                "No loop starts without a success condition: add --success VALUE (--success 200 for a status, "
                "--success 0 for an exit code), --require, --preset or --until."
            )
        if self.pending:
            states["pending"] = [None if value.strip().lower() == "null" else value for value in self.pending]
        if self.failure:
            states["failure"] = [value for value in self.failure if value not in ("", "[]")]
        return {"states": states or None, "until": until}

    def optional_parts(self) -> dict[str, Any]:
        """For a probe that has a success condition of its own."""
        return self.parts() if stated(self) else {}


@Parameter(name="*", group="What to wait for")
@dataclass(kw_only=True)
class CiFlags:
    cwd: str | None = None
    "The checkout or worktree. Default: this folder."
    repo: str | None = None
    "OWNER/REPO or HOST/OWNER/REPO, if not the checkout's."
    ref: str | None = None
    "A branch, tag or commit."
    pr: str | None = None
    "A pull or merge request's number."
    run_id: str | None = None
    "One workflow run or pipeline."
    checks: list[str] | None = None
    "Wait for this named check only. Repeat the flag for more."
    ignore: list[str] | None = None
    "Leave this named check out. Repeat the flag for more."
    required_only: bool = False
    "Wait for required checks only."
    min_attempt: int | None = None
    "After a re-run, ignore attempts below this."
    after: str | None = None
    "After a re-run: wait for a result newer than the one that this loop returned."
    follow: bool = False
    "Follow a newer push instead of stopping as superseded."
    grace: str | None = None
    "How long checks may take to appear. Default 2m."


NO_LIMITS, NO_STATES, NO_CHOICE = Limits(), StateFlags(), CiFlags()
