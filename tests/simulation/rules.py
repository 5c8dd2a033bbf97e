"""The eight rules, checked against what the target and the callers saw rather than against the product's word."""

import json
import math
import re
import zlib
from fractions import Fraction

from fable_loop.core.machine import replay
from fable_loop.providers.registry import read_definition
from tests.simulation.file_targets import FileTarget
from tests.simulation.targets import SECRET, GitHubCi

_SLACK = 0.01
_UNREAD = ("lost", "cut short", "timeout")
_ERRORS = ("outage", "overload", "rate limit", "crash page")
_CONTROLS = re.compile("[\x1b\x07\u202e]")
_LONGEST_RESULT = 4500


def breaches(scenario):
    yield from ((0, f"it crashed: {crash}") for crash in scenario.crashes)
    yield from ((rule, f"it admitted {change}") for rule, change in scenario.wrongly_admitted)
    yield from ((8, how) for how in _stored_text(scenario.database))
    for loop in scenario.loops:
        if not loop.record["stop_reason"]:
            yield 0, "a loop never stopped"
            continue
        checked = (_FileLoop if isinstance(scenario.target, FileTarget) else _Loop)(loop, scenario)
        for rule, check in enumerate(checked.checks, 1):
            yield from ((rule, how) for how in check())


def _stored_text(database):
    for (table,) in database.all("SELECT name FROM sqlite_schema WHERE type = 'table'"):
        for row in database.all(f"SELECT * FROM {table}"):
            if SECRET in repr([zlib.decompress(cell) if isinstance(cell, bytes) else cell for cell in row]):
                yield f"the secret is stored in {table}"


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class _Loop:
    def __init__(self, loop, scenario):
        self.loop, self.target, self.machine = loop, scenario.target, scenario.machine
        self.all_loops = scenario.loops
        self.record, self.state, self.given = loop.record, loop.stored.state, loop.given
        self.reason, self.budget = self.record["stop_reason"], loop.given["budget"]
        self.is_ci, self.is_sample = isinstance(self.target, GitHubCi), "sample" in self.given
        # After a bad ending, a CI loop fetches logs on an allowance of its own.
        gathers = self.is_ci and self.reason in ("terminal_failure", "deadline", "nothing_ran", "stalled")
        self.sent = [each for each in loop.exchanges if not (gathers and each.state.stop_reason)]
        self.rows = {row["n"]: row for row in self.record["iterations"]}
        # The reply that ended each look, where the look was recorded and not lost to a crash or a limit.
        last = {each.state.polls: each for each in self.sent}
        self.read = [e for n, e in last.items() if n in self.rows and self.rows[n]["transport"] not in _UNREAD]
        self.told_at = min(at for at, record in loop.answers if record["stop_reason"])
        self.checks = (
            self.limits,
            self.only_reads,
            self.success_is_true,
            self.answers_differ,
            self.stops_and_waits,
            self.budgets_hold,
            self.record_is_true,
            self.text_is_data,
        )

    def _set_by(self, since, until, sign=None):
        """How far the wall clock was set in that span: one way, or both."""
        jumps = [by for at, by in self.machine.jumps if since <= at <= until]
        return sum(abs(by) for by in jumps if sign is None or by * sign > 0)

    @property
    def _request_limit(self):
        budget = self.budget
        paid_for = (
            Fraction(budget["max_cost"]) // Fraction(budget["cost_per_request"]) if "max_cost" in budget else None
        )
        return min(budget.get("max_requests", math.inf), paid_for or math.inf)

    def limits(self):
        if len(self.sent) > self._request_limit:
            yield f"{len(self.sent)} requests were sent on a budget of {self._request_limit}"
        if len(self.rows) > self.budget.get("max_polls", math.inf):
            yield f"{len(self.rows)} polls were made on a budget of {self.budget['max_polls']}"

    def only_reads(self):
        yield from (f"it sent a {each.method}" for each in self.loop.exchanges if each.method != "GET")

    def success_is_true(self):
        if self.record["outcome"] != "success":
            return
        if self.is_ci:
            if not self.target.was_green(self.loop.first_call, self.told_at):
                yield "it said success of a commit that was never green"
            return
        passing = []
        for exchange in self.read:
            passing = [*passing, exchange] if exchange.supports == "success" else []
        if not passing or passing[-1].state.polls != self.state.polls:
            yield "it said success, but its last reply did not"
        elif self.is_sample and len(passing) != self.given["sample"]["runs"]:
            yield f"a sample passed on {len(passing)} good runs"
        elif hold := self.given.get("hold_for"):
            seen_for = passing[-1].sent - passing[0].sent
            if seen_for + self._set_by(0, self.told_at) + _SLACK < hold:
                yield f"success was seen to last {seen_for:.1f}s of {hold}s"

    def answers_differ(self):
        last = self.read[-1] if self.read else None
        supported = {"terminal_failure": "failure", "target_cancelled": "cancelled"}.get(self.reason)
        if supported and self.is_ci:
            if supported != "failure" or not self.target.had_failed(self.told_at):
                yield f"{self.reason}, of a commit on which nothing had failed"
        elif supported and not (last and last.supports == supported):
            yield f"{self.reason}, but the last reply did not say so"
        is_locked_out = last and (last.trouble == "expired login" or last.supports == "sign-in")
        if self.reason == "probe_error" and not self.is_sample and not is_locked_out:
            yield "probe_error, for trouble that passes"
        for exchange in self.read:
            if exchange.trouble in _ERRORS and not self.is_ci:
                said = self.rows[exchange.state.polls]["classification"]
                if said != "retryable_error":
                    yield f"{exchange.trouble} was classified as {said}"

    def stops_and_waits(self):
        for exchange in self.sent:
            if exchange.state.stop_reason:
                yield "a request was sent after the stop"
            elif not exchange.from_holder:
                yield "a process that does not hold the lease sent a request"
        final = ("failure", "cancelled", *(() if self.given.keys() & {"hold_for", "until"} else ("success",)))
        for exchange in self.read:
            later = [each for each in self.loop.exchanges if each.state.polls > exchange.state.polls]
            if later and exchange.supports in final and not self.is_sample:
                yield f"it looked again after the job's {exchange.supports}"
            if later and exchange.asked_wait:
                # A process that takes a loop over cannot tell a clock that was set from time that passed.
                excused = 0 if later[0].fence == exchange.fence else self._set_by(0, later[0].sent)
                waited = later[0].sent - exchange.received
                if waited + excused + _SLACK < exchange.asked_wait:
                    yield f"it waited {waited:.1f}s of the {exchange.asked_wait}s that were asked for"

    def budgets_hold(self):
        timeout = self.budget["timeout"]
        if any(each.state.deadline != self.state.deadline for each in self.sent):
            yield "the deadline moved"
        if any(each.state.requests < number for number, each in enumerate(self.sent, 1)):
            yield "a request was sent before it was charged"
        if self.sent:
            first, last = self.sent[0], self.sent[-1]
            handed_on = self._set_by(0, last.sent, -1) if last.fence > 1 else 0
            if last.sent - first.sent > timeout + handed_on + _SLACK:
                yield f"it was still sending {last.sent - first.sent:.1f}s into a timeout of {timeout}s"
        polls = [record["polls"] for _, record in self.loop.answers]
        if polls != sorted(polls):
            yield "the count of polls went back"
        expected = "failure" if self.budget.get("timeout_is_failure") else "incomplete"
        if self.reason == "deadline" and self.record["outcome"] != expected:
            yield f"a timeout ended as {self.record['outcome']}"

    def record_is_true(self):
        record, state = self.record, self.state
        if len({each["stop_reason"] for _, each in self.loop.answers} - {None} | {self.reason}) > 1:
            yield "callers were told different stop reasons"
        replayed = replay(read_definition(self.loop.stored.definition), self.loop.journal)
        if json.dumps(vars(replayed)) != json.dumps(vars(state)):
            yield "the journal does not replay to the stored state"
        if list(self.rows) != list(range(1, state.polls + 1)):
            yield "an iteration is missing"
        listed = {row["n"] for row in record["transient_errors"]}
        if len(listed) != record["transient_error_count"]:
            yield "the transient errors are miscounted"
        if any(each.trouble in _ERRORS and each.state.polls not in listed for each in self.read):
            yield "a transient error is missing from the record"
        if not self._reason_is_true():
            yield f"{self.reason} is not why it stopped"

    def _reason_is_true(self):
        state, timeout = self.state, self.budget["timeout"]
        match self.reason:
            case "deadline":
                return self.told_at - self.loop.first_call + self._set_by(0, self.told_at) + _SLACK >= timeout
            case "budget_exhausted":
                # A sample has a few spare polls for runs that are lost to a crash.
                enforced = self.record["definition"]["budget"]["max_polls"] if self.is_sample else math.inf
                return state.polls >= self.budget.get("max_polls", enforced) or state.requests >= self._request_limit
            case "user_cancelled":
                return self.loop.cancelled and self.record["elapsed_seconds"] <= timeout
            case "rate_limited":
                return any(each.asked_wait for loop in self.all_loops for each in loop.exchanges)
            case "unknown_state" if self.is_sample:
                return not any(each.supports for each in self.read)
            case "unknown_state":
                return [row["classification"] for row in self.rows.values()][-3:] == ["unknown"] * 3
        return True

    def text_is_data(self):
        shown = "\n".join(_strings([self.loop.text, self.record, self.loop.answers[-3:]]))
        if SECRET[:12] in shown:
            yield "the secret is shown"
        if _CONTROLS.search(shown):
            yield "a terminal control is shown"
        if len(self.loop.text) > _LONGEST_RESULT or "long " * 700 in shown:
            yield "outside text is not capped"


class _FileLoop(_Loop):
    """Nothing crosses the wire, so a verdict is checked against what the writer had done by then."""

    def success_is_true(self):
        if self.record["outcome"] == "success" and not self.target.supports("success", self.told_at):
            yield "it said success, but this run had not written that"

    def answers_differ(self):
        if self.reason == "terminal_failure" and not self.target.supports("failure", self.told_at):
            yield "terminal_failure, but this run had not written that"
        if self.reason in ("probe_error", "unknown_state") and not (self.machine.slept or self.machine.jumps):
            yield f"{self.reason}, of a file that could be read"

    def stops_and_waits(self):
        if self.state.answered_at is None or self.machine.jumps or self.reason in ("condition_met", "terminal_failure"):
            return
        looked_at = self.state.answered_at - (self.machine.wall() - self.machine.true_time)
        if looked_at > self.target.ended_at + self.target.seen_within + _SLACK:
            yield f"it looked after the {self.target.verdict} and did not see it"
