"""Any kind but the workloads: success needs a sign of it, and nothing in the status that contradicts it. No I/O."""

import re
from dataclasses import dataclass

from fable_loop.core.durations import parse_duration
from fable_loop.core.observation import Classification, Observation
from fable_loop.core.text import one_line
from fable_loop.providers.kubernetes.faults import all_conditions, is_bad_news, objections, pause_in, state_of
from fable_loop.providers.kubernetes.kinds import Kind, evaluate, kind_entry
from fable_loop.providers.kubernetes.objects import GRACE, Object, at, conditions, holds, why

# The first of these that an object has speaks for it. Available is not one: it holds all through a failed update.
_SIGNS = ("ready", "succeeded", "complete", "completed", "established", "healthy")
_GOOD_PHASES = ("ready", "healthy", "succeeded", "successful", "completed", "complete", "bound")
_NO_SIGN = (
    "Nothing in its status is a known sign of readiness. Look up which condition or phase its controller documents as "
    "finished, and give that as probe.condition."
)


def judge_health(item: Object, named: str | None, watched_for: float) -> Observation:
    """`named` is the caller's condition, in lower case."""
    name, _, wanted = (named or "").partition("=")
    return _Health(item, kind_entry(item), name, wanted or "true", watched_for).judge()


@dataclass(frozen=True)
class _Health:
    item: Object
    kind: Kind
    name: str
    wanted: str
    watched_for: float

    def judge(self) -> Observation:
        rules = (self._awaited_trouble, self._ended, self._paused, self._contradicted, self._unready, self._ready)
        return next(filter(None, (rule() for rule in rules)), None) or self._without_sign()

    def _awaited_trouble(self) -> Observation | None:
        """Someone who waits for Paused, or for Ready=False, does not ask for health."""
        return self._says("success") if self._awaits_trouble and self._has_sign else None

    def _ended(self) -> Observation | None:
        if evaluate(self.kind.cancelled, self.item):
            return self._says("cancelled")
        if stalled := holds(self.item, "Stalled"):
            return Observation("terminal_failure", "Stalled", detail=f"It is stalled: {why(stalled)}.")
        if not evaluate(self.kind.failed, self.item):
            return None
        return self._may_be_the_previous_run() or self._says("terminal_failure", against=True)

    def _paused(self) -> Observation | None:
        pause = None if self.kind.decides and self.kind.blocked else pause_in(self.item)
        if self._awaits_trouble or not (pause or evaluate(self.kind.blocked, self.item)):
            return None
        return Observation("blocked", pause or "paused", detail="It is paused until someone resumes it.")

    def _contradicted(self) -> Observation | None:
        if self.kind.decides or not (found := self._objection):
            return None
        return _explained("pending", *found)

    def _unready(self) -> Observation | None:
        """What the kind itself calls ready must hold too, whichever condition is named."""
        return self._says("pending", against=True) if self.kind.ready and not self._kind_is_ready else None

    def _ready(self) -> Observation | None:
        return (self._may_be_the_previous_run() or self._says("success")) if self._has_sign else None

    def _without_sign(self) -> Observation:
        if self._sign:
            return self._says("pending")
        outdated = any(entry["type"].lower() in _SIGNS for entry in at(self.item, "status", "conditions") or [])
        if self.name or outdated or self.kind.match or self.watched_for < GRACE:
            return Observation("pending", f"no {self.name or 'ready'} condition yet")
        return Observation("unknown", "no sign of readiness", detail=_NO_SIGN)

    def _may_be_the_previous_run(self) -> Observation | None:
        lag = evaluate(self.kind.lags, self.item)
        # Half as long again, since a controller's timer is not exact.
        if lag and (left := 1.5 * parse_duration(lag) - self.watched_for) > 0:
            detail = "That may be the previous run's result, until its controller has looked again."
            return Observation("pending", self._phase, detail=detail, look_again_in=left)
        return None

    @property
    def _awaits_trouble(self) -> bool:
        return is_bad_news(self.name, self.wanted)

    @property
    def _kind_is_ready(self) -> bool:
        return bool(evaluate(self.kind.ready, self.item))

    @property
    def _phase(self) -> str:
        found = (evaluate(self.kind.state, self.item), *(at(self.item, "status", key) for key in ("phase", "state")))
        return one_line(next((word for word in found if word and isinstance(word, str)), ""), 60)

    @property
    def _sign(self) -> Object | None:
        """The condition that speaks for the object."""
        current = {entry["type"].lower(): entry for entry in all_conditions(self.item)} if self.name else {}
        # Early Crossplane keeps its conditions one level down.
        current |= conditions({**self.item, "status": at(self.item, "status", "conditionedStatus")})
        current |= conditions(self.item)
        return next((current[name] for name in ((self.name,) if self.name else _SIGNS) if name in current), None)

    @property
    def _has_sign(self) -> bool:
        if self.kind.ready and not self.name:
            return self._kind_is_ready
        if sign := self._sign:
            return str(sign.get("status")).lower() == self.wanted
        if self.name:
            return self._phase.lower() == self.name and self.wanted == "true"
        outdated = len(at(self.item, "status", "conditions") or []) > len(conditions(self.item))
        return self._phase.lower() in _GOOD_PHASES and not outdated

    @property
    def _objection(self) -> tuple[str, Object] | None:
        return next(objections(self.item, f"{self.kind.ignores}|{re.escape(self.name)}"), None)

    def _says(self, verdict: Classification, *, against: bool = False) -> Observation:
        """With `against`, a fault in the status explains the verdict better than the sign of success does."""
        sign = None if against and self.name else self._sign
        state, source = (against and self._objection) or ((state_of(sign), sign) if sign else ("", {}))
        if shown := evaluate(self.kind.shows, self.item) or (self._phase and at(self.item, "status", "message")):
            source = {"message": shown}
        seen = _explained(verdict, self._phase or state or ("ready" if verdict == "success" else "not ready"), source)
        return seen.noting(self.kind.note) if verdict == "success" else seen


def _explained(verdict: Classification, state: str, source: Object) -> Observation:
    detail = f"It says {why(source)}." if source.get("reason") or source.get("message") else ""
    return Observation(verdict, state, detail=detail, progress=one_line(source.get("reason") or ""))
