"""What a command's non-zero exit means: ordered rules, of which the first to answer wins. No I/O."""

from collections.abc import Sequence

from fable_loop.core.classify import NO_STATES
from fable_loop.core.command_rules import Completed, says_gone, shows, trouble_in
from fable_loop.core.definition import Definition
from fable_loop.core.machine import TERMINAL
from fable_loop.core.observation import Observation, probe_error, retryable
from fable_loop.core.text import digest
from fable_loop.diagnosis.signature import stable_text

_COMPARED = 4000
_CANNOT_LOOK = {"authentication": "Authentication or permission failed", "certificate": "A certificate was refused"}


class ErrorExit:
    def __init__(
        self, definition: Definition, argv: Sequence[str], done: Completed, output: str, seen: Observation, reader: bool
    ) -> None:
        """`seen` is what the definition's states make of it."""
        states = definition.states or NO_STATES
        self.argv, self.done, self.seen, self.reader = argv, done, seen, reader
        self.until, self.sample = definition.until, definition.sample
        self.by_code = not states.reads_content
        self.listed = states.listed_as(done.code) if self.by_code else None
        self.waiting = done.code in states.pending_codes or (
            self.by_code and not self.until and seen.classification == "pending"
        )
        self.trouble, self.cannot_run = trouble_in(done.errors), shows("cannot_run", output)
        self.said = f" It said {done.said}." if done.stderr.strip() else ""
        self.failure = digest(f"{done.code} {stable_text(output[-_COMPARED:])}")

    def judge(self) -> Observation:
        rules = (self._sampled, self._says_it_failed, self._could_not_look, self._waits, self._gone, self._named)
        return next(filter(None, (rule() for rule in rules)), None) or self._unnamed()

    def _sampled(self) -> Observation | None:
        if not self.sample:
            return None
        failed = self.seen.changed(classification="terminal_failure", detail="", state=str(self.done.code))
        return self.seen if self.listed else failed

    def _says_it_failed(self) -> Observation | None:
        """A job's own output may speak of logins or sockets: if the command says that it failed, it failed."""
        return self.seen if self.seen.classification in TERMINAL and not (self.reader and self.by_code) else None

    def _could_not_look(self) -> Observation | None:
        if self.trouble in _CANNOT_LOOK:
            return probe_error(f"{_CANNOT_LOOK[self.trouble]} ({self.done.transport}).{self.said}")
        offline = self.trouble == "network" and not self.waiting and (self.reader or not self.listed)
        if offline or self.trouble == "rate_limit":
            return retryable(f"It could not get an answer.{self.said}", self.done.transport)
        return None

    def _waits(self) -> Observation | None:
        if not self.waiting:
            return None
        detail, failure = (f"It cannot run at all.{self.said}", self.failure) if self.cannot_run else ("", "")
        return Observation("pending", str(self.done.code), detail=detail, absent=True, failure=failure)

    def _gone(self) -> Observation | None:
        # No reader is asked about a file, so one that is missing is its own.
        not_found = self.trouble == "not_found" and "no such file" not in self.done.errors.lower()
        if self.until == "gone" and (not_found if self.reader else says_gone(self.done, self.argv)):
            return Observation("success", "gone", absent=True)
        return None

    def _named(self) -> Observation | None:
        seen = self.seen
        if self.listed and not (self.cannot_run and (self.reader or self.listed == "success")):
            return seen
        if not (self.by_code or self.until or seen.absent) and seen.classification not in ("success", "unknown"):
            # Some tools exit non-zero to mirror the state that they print.
            return seen.changed(failure=self.failure * self.cannot_run)
        return None

    def _unnamed(self) -> Observation:
        transport = self.done.transport
        if self.trouble == "not_found" and self.reader:
            return probe_error(f"Not found ({transport}).{self.said} If it is yet to appear, add pending_codes.")
        detail = f"It ended with {transport}, which no list names.{self.said}"
        if self.by_code and not self.until:
            return Observation("unknown", str(self.done.code), detail=detail, failure=self.failure)
        return retryable(detail, transport).changed(failure=self.failure)
