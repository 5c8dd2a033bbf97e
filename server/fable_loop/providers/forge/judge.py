"""The verdict on a commit's CI: ordered rules over a snapshot, of which the first that applies wins."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fable_loop.core.durations import show_duration
from fable_loop.core.observation import Classification, Observation
from fable_loop.core.stops import StopReason
from fable_loop.core.targets.ci import CiTarget, EarlierResult
from fable_loop.core.text import count, one_line, quote
from fable_loop.providers.forge.after import fingerprint, is_newcomer, is_newer, result_of
from fable_loop.providers.forge.excuses import excused
from fable_loop.providers.forge.selection import Selection, owners, select
from fable_loop.providers.forge.snapshot import Note, Pull, Snapshot, Unit, having, leaves, titles
from fable_loop.providers.forge.timeline import Ages
from fable_loop.providers.forge.wording import about, note, write

QUIET = 10.0
# How long a forge may take to show a push, or to work out whether it merges.
LAG = 30.0
GREEN_CHARS, OTHER_CHARS = 329, 899
_WRAP_UP = 2.0
_LIKELY = (
    "Likely causes: a path or branch filter, a skip marker in the commit message, a push made with CI's own token, "
    "or CI that runs only for pull requests."
)


@dataclass(frozen=True)
class Verdict:
    observation: Observation
    # What failed, or else what the wait is held up by.
    culprits: tuple[Unit, ...] = ()
    # None has appeared yet, and none is required or named.
    no_checks: bool = False
    result: EarlierResult | None = None
    watched: tuple[Unit, ...] = ()

    @property
    def is_final(self) -> bool:
        return self.observation.classification != "pending" or self.observation.stop is not None


def judge(snapshot: Snapshot, choice: CiTarget, ages: Ages, sha: str) -> Verdict:
    snapshot = excused(snapshot, choice, overdue=ages.change >= choice.grace)
    case = _Case(snapshot, choice, ages, select(snapshot, choice))
    rules = [case.old_attempt, case.old_result, case.failed, case.blocked, case.running, case.cancelled, case.unknown]
    rules += [case.absent, case.usual_absent, case.too_early, case.contradicted, case.skipped]
    verdict = next(filter(None, (rule() for rule in rules)), None) or case.passed()
    verdict = replace(verdict, watched=tuple(case.chosen.watched))
    if not verdict.is_final:
        return verdict
    return replace(verdict, result=result_of(sha, snapshot, owners(case.chosen.watched, snapshot), case.faulty))


def conflict(pull: Pull) -> Observation:
    detail = (
        f"The branch has a merge conflict with {quote(pull.base, 60)}. Its author must merge or rebase, "
        f"resolve the conflict and push. {one_line(pull.link)}"
    )
    return Observation("blocked", "merge conflict", detail=detail.strip())


@dataclass(frozen=True)
class _Case:
    snapshot: Snapshot
    choice: CiTarget
    ages: Ages
    chosen: Selection

    @property
    def faulty(self) -> list[Unit]:
        return owners((unit for unit in self.chosen.deciding if unit.is_red or unit.result == "blocked"), self.snapshot)

    def old_attempt(self) -> Verdict | None:
        least, left = self.choice.min_attempt or 1, self.choice.grace - self.ages.waiting
        runs = [unit for unit in (*self.snapshot.units, *self.snapshot.left_out) if unit.kind == "run"]
        old = [run for run in runs if run.attempt < least]
        if least > 1 and len(old) == len(runs):
            if left > 0:
                return self._pending(f"attempt {least} has not begun", [], left)
            return self._nothing([(f"Attempt {least} never began: check that the re-run was accepted.", ())])
        # Runs are re-run one by one, so another that went wrong may be next.
        if left > 0 and any(run.is_red for run in old):
            return self._pending(f"attempt {least} has not begun for every run", [], left)
        return None

    def old_result(self) -> Verdict | None:
        earlier, left = self.choice.earlier, self.choice.grace - self.ages.waiting
        faults = set(map(fingerprint, self.faulty))
        if not earlier or faults - set(earlier.seen):
            return None
        newer = [unit for unit in owners(self.chosen.watched, self.snapshot) if is_newer(unit, earlier)]
        # Runs are re-run one by one, so another that went wrong may be next.
        if left > 0 and (faults or all(is_newcomer(unit, earlier) for unit in newer)):
            return self._pending("waiting for a newer result", [note("Not run again yet", titles(self.faulty))], left)
        if faults == set(earlier.faulty) if faults else not newer:
            advice = f"Nothing newer than the result of {self.choice.after} began: check that the re-run was accepted."
            return self._nothing([(advice, ()), note("Not run again", titles(self.faulty))])
        return None

    def failed(self) -> Verdict | None:
        if not (failed := having("failed", self.chosen.deciding)):
            return None
        running = having("running", leaves(self.chosen.watched))
        # Their links, causes and logs come as evidence.
        notes = [("Failed", titles(failed)), (f"{len(running)} still running." if running else "", ())]
        return self._verdict("terminal_failure", f"{len(failed)} failed", notes, failed)

    def blocked(self) -> Verdict | None:
        pull, gates = self.snapshot.pull, having("blocked", self.chosen.deciding)
        running = having("running", self.chosen.deciding)
        if pull and pull.conflicts and not self.snapshot.pull_was_tested:
            if self.chosen.narrowed and not self.chosen.missing:
                return None
            # Just after a push, the conflict may be the old head's.
            if (left := QUIET - self.ages.waiting) > 0:
                return self._pending("merge conflict, to be confirmed", [], left)
            return Verdict(conflict(pull))
        if not gates or (running and self.ages.gate < self.choice.grace):
            return None
        notes = [*about("Waiting for a person", gates), note("Still running", titles(running))]
        return self._verdict("blocked", "waiting for a person", notes, gates)

    def running(self) -> Verdict | None:
        running = having("running", self.chosen.deciding)
        if not running:
            return None
        checks = leaves(self.chosen.watched)
        unfinished = having("running", leaves(running))
        doubtful = [job for job in having("failed", checks) if job.kind == "job"]
        is_lone_status = [unit.kind for unit in running] == ["status"] and self.ages.change >= QUIET
        notes = [
            ("Unfinished", tuple(f"{unit.title} ({unit.raw})" for unit in unfinished or running)),
            note("Failed, but its run decides", titles(doubtful)),
            note("Not seen yet", self.chosen.missing),
            ("If that status stays pending until the merge, name it in ignore." if is_lone_status else "", ()),
        ]
        # A run ends a moment after its last job.
        wrapping_up = not unfinished and self.ages.change < 3 * _WRAP_UP
        state = f"{len(checks) - len(having('running', checks))} of {count(len(checks), 'check')} done"
        return self._pending(state, notes, _WRAP_UP if wrapping_up else None, running)

    def cancelled(self) -> Verdict | None:
        if not (cancelled := having("cancelled", self.chosen.deciding)):
            return None
        notes = about("Cancelled", cancelled)
        if (left := QUIET - self.ages.change) > 0:
            return self._pending("cancelled, unless a new run replaces it", notes, left, cancelled)
        stop: StopReason | None = "superseded" if all(unit.replaced for unit in cancelled) else None
        return self._verdict("cancelled", "cancelled", notes, cancelled, stop)

    def unknown(self) -> Verdict | None:
        if not (strange := having("unknown", self.chosen.deciding)):
            return None
        notes = [("No verdict follows from", tuple(f"{unit.title} ({unit.raw})" for unit in strange))]
        return self._verdict("unknown", "unknown state", notes)

    def absent(self) -> Verdict | None:
        missing, left = tuple(self.chosen.missing), self.choice.grace - self.ages.change
        if self.chosen.watched and not missing:
            return None
        if left > 0 and missing:
            return self._pending(f"{count(len(missing), 'check')} not seen yet", [("Not seen yet", missing)], left)
        if left > 0:
            return replace(self._pending("no checks yet", [], left), no_checks=True)
        what = "Named" if self.choice.checks else "Required"
        none = "No checks appeared that are not ignored." if self.choice.ignore else "No checks appeared."
        notes = [(f"{what} but never reported" if missing else none, missing)]
        if self.snapshot.checks_forbidden:
            notes.append(("The token cannot read checks, so it is unknown whether an app reported.", ()))
            return self._verdict("unknown", "checks cannot be seen", notes, stop="unknown_state")
        seen = titles(leaves(self.snapshot.units))
        return self._nothing([*notes, note("Seen", seen), (_LIKELY, ())])

    def usual_absent(self) -> Verdict | None:
        for absent, age in ((self.snapshot.awaited, self.ages.newest), (self.snapshot.trailing, self.ages.change)):
            if absent and not self.chosen.narrowed and (left := self.choice.grace - age) > 0:
                return self._pending("a usual check is not seen yet", [("Awaited", titles(absent))], left)
        return None

    def too_early(self) -> Verdict | None:
        chosen = self.chosen
        pull = self.snapshot.pull
        undecided = pull and pull.state == "open" and pull.conflicts is None and not self.snapshot.pull_was_tested
        if undecided and not chosen.narrowed and (left := LAG - self.ages.waiting) > 0:
            return self._pending("checking for merge conflicts", [], min(left, QUIET))
        if not self.choice.run_id and (left := QUIET - self.ages.newest) > 0:
            return self._pending("done so far, watching for late checks", [], left)
        return None

    def contradicted(self) -> Verdict | None:
        if not self.snapshot.contradicted or self.chosen.narrowed:
            return None
        notes: list[Note] = [("The forge says that a check is not passing, but it is none that can be read.", ())]
        if (left := self.choice.grace - self.ages.change) > 0:
            return self._pending("a hidden check is not passing", notes, left)
        return self._verdict("unknown", "checks cannot be seen", notes, stop="unknown_state")

    def skipped(self) -> Verdict | None:
        chosen, checks = self.chosen, leaves(self.chosen.watched)
        if chosen.skipped:
            return self._nothing([("Named but skipped", tuple(chosen.skipped))])
        if checks == having("skipped", checks):
            return self._nothing(
                [
                    (
                        "Everything was skipped or ignored" if self.choice.ignore else "Everything was skipped",
                        titles(checks),
                    )
                ]
            )
        return None

    def passed(self) -> Verdict:
        snapshot, chosen = self.snapshot, self.chosen
        checks = list({unit.key: unit for unit in leaves(chosen.watched)}.values())
        passed, skipped = having("passed", checks), having("skipped", checks)
        tally = [f"{count(len(passed), 'check')} passed"]
        tally += [f"{len(skipped)} skipped"] if skipped else []
        tally += [f"{chosen.required} of {chosen.required} required met"] if chosen.required else []
        tally += ["others not judged"] if chosen.narrowed else []
        tally += [] if self.choice.run_id else [f"none new for {show_duration(QUIET)}"]
        red = [unit for unit in leaves(snapshot.units) if unit.is_red]
        again = [run for run in snapshot.units if run.attempt > 1 and run.result == "passed"]
        conflicted = snapshot.pull and snapshot.pull.conflicts
        notes = [
            (f"{', '.join(tally)}.", ()),
            note("Red, but not counted", titles(red)),
            note(
                "Usually runs, but absent", () if chosen.narrowed else titles((*snapshot.awaited, *snapshot.trailing))
            ),
            note("Passed only on a re-run", [f"{run.name} (attempt {run.attempt})" for run in again]),
            ("It now has a merge conflict." if conflicted else "", ()),
            ("None is required, so all counted." if self.choice.required_only and not chosen.required else "", ()),
        ]
        return self._verdict("success", "passed", notes)

    def _nothing(self, notes: list[Note]) -> Verdict:
        return self._verdict("pending", "nothing ran", notes, stop="nothing_ran")

    def _pending(self, state: str, notes: list[Note], again: float | None, culprits: Sequence[Unit] = ()) -> Verdict:
        verdict, running = self._verdict("pending", state, notes, culprits), bool(having("running", culprits))
        return replace(verdict, observation=replace(verdict.observation, look_again_in=again, running=running))

    def _verdict(
        self,
        classification: Classification,
        state: str,
        notes: list[Note],
        culprits: Sequence[Unit] = (),
        stop: StopReason | None = None,
    ) -> Verdict:
        snapshot, watched = self.snapshot, {unit.key for unit in self.chosen.watched}
        aside = [run for run in snapshot.left_out if not watched & {unit.key for unit in (run, *run.jobs)}]
        notes = [
            *notes,
            ("Apps' checks were invisible to this token." if snapshot.checks_forbidden else "", ()),
            *snapshot.notes,
            note("Left out", list(dict.fromkeys(f"{unit.name} ({unit.excuse or unit.event})" for unit in aside))),
        ]
        detail = write(notes, GREEN_CHARS if classification == "success" else OTHER_CHARS)
        tally = Counter(one_line(unit.raw, 30) for unit in leaves(self.chosen.watched))
        progress = ", ".join(f"{number} {word}" for word, number in sorted(tally.items()))
        return Verdict(Observation(classification, state, detail=detail, stop=stop, progress=progress), tuple(culprits))
