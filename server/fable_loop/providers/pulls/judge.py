"""The verdict on an open pull request: ordered rules, of which the first that applies wins."""

from collections.abc import Set
from dataclasses import dataclass

from fable_loop.core.observation import Observation
from fable_loop.core.text import count, digest, one_line, quote
from fable_loop.providers.forge.after import fingerprint
from fable_loop.providers.forge.judge import QUIET, Verdict
from fable_loop.providers.forge.snapshot import Note, titles
from fable_loop.providers.forge.wording import note, write
from fable_loop.providers.pulls import quoting
from fable_loop.providers.pulls.feedback import Feedback, visible
from fable_loop.providers.pulls.review import CONFLICT, Ejection, Review

_SECOND_READ = 1.0
# Beside red CI, the log needs room too.
_ROOM, _ROOM_BESIDE_A_LOG = 3700, 2200
_NOTES, _NOTES_IF_READY = 700, 380
_ROLES_UNREAD = "Only a token that may list the project's members can tell whether its comments are feedback."


@dataclass(frozen=True)
class Ruling:
    observation: Observation
    # The keys of what it tells.
    tells: tuple[str, ...] = ()
    # It stands only if a full read this many seconds later agrees.
    confirm_after: float = 0.0

    @property
    def is_final(self) -> bool:
        return Verdict(self.observation).is_final


@dataclass(frozen=True)
class Bots:
    at_work: tuple[str, ...] = ()
    # No longer waited for, and ended without a review.
    overdue: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    # Seconds since one was at work.
    idle_for: float = QUIET


@dataclass(frozen=True)
class Case:
    review: Review
    feedback: Feedback
    ci: Verdict
    bots: Bots
    told: Set[str]
    until_merged: bool
    # Seconds for which the forge has shown our commit as the head. None while it shows another.
    head_age: float | None
    # Seconds until a burst of comments counts as over.
    burst_left: float

    @property
    def new_ejections(self) -> list[Ejection]:
        return [each for each in self.review.ejections if not each.is_undone and each.key not in self.told]


def judge(case: Case) -> Ruling:
    rules = (_unsettled, _red, _needs_attention, _no_ci_verdict, _outstanding, _blocked, _unread, _not_merged)
    return next(filter(None, (rule(case) for rule in rules)), None) or _ready(case)


def _unsettled(case: Case) -> Ruling | None:
    """A few seconds now spare the agent a second turn."""
    review, age = case.review, case.head_age
    if not (_causes(case) or _has_ci_news(case)):
        return None
    if case.feedback.news and case.burst_left > 0:
        return _pending(case, "feedback is coming in", case.burst_left)
    # Just after a push, the forge may still give the old head's answer, or none.
    patience = review.computing_takes if review.computing else QUIET if _new_faults(case) else 0.0
    if age is not None and age < patience:
        return _pending(case, "checking whether it merges", patience - age)
    return None


def _red(case: Case) -> Ruling | None:
    if case.ci.observation.classification != "terminal_failure" or not _has_ci_news(case):
        return None
    state = ", ".join([f"CI: {case.ci.observation.state}", *_causes(case)])
    return _telling(case, Observation("terminal_failure", state), _ROOM_BESIDE_A_LOG)


def _needs_attention(case: Case) -> Ruling | None:
    if not (causes := _causes(case)):
        return None
    seen = Observation("blocked", ", ".join(causes), stop="needs_attention")
    return _telling(case, seen, _ROOM_BESIDE_A_LOG if case.new_ejections else _ROOM)


def _no_ci_verdict(case: Case) -> Ruling | None:
    seen = case.ci.observation
    if not _has_ci_news(case):
        return None
    return _telling(case, Observation(seen.classification, f"CI: {seen.state}", stop=seen.stop), _ROOM)


def _outstanding(case: Case) -> Ruling | None:
    review, ci, bots = case.review, case.ci.observation, case.bots
    awaited = {
        "a fix": review.faults,
        f"CI ({ci.state})": not (_ci_is_done(case) or CONFLICT in review.faults),
        "a review bot": bots.at_work or bots.idle_for < QUIET,
        "the forge to work out whether it merges": review.computing,
        "the merge queue": review.queued,
        review.waits_for: review.waits_for,
        "an approval": _lacks_approval(review),
    }
    if not (names := [name for name, is_awaited in awaited.items() if is_awaited]):
        return None
    again = QUIET - bots.idle_for if 0 < bots.idle_for < QUIET else ci.look_again_in
    return _pending(case, f"waiting for {', '.join(names)}", again)


def _blocked(case: Case) -> Ruling | None:
    review = case.review
    has_threads = review.must_resolve and review.open_threads
    if not (review.draft or has_threads or review.obstacle):
        return None
    state = "draft" if review.draft else "unresolved threads" if has_threads else "the forge refuses to merge it"
    lead = [review.obstacle if not (review.draft or has_threads) else "", one_line(review.pull.link)]
    detail = " ".join(filter(None, [_summary(case), *lead]))
    # The forge's own summary trails the checks and approvals that it is made from.
    return Ruling(Observation("blocked", state, detail=detail), confirm_after=QUIET)


def _unread(case: Case) -> Ruling | None:
    may_miss_feedback = case.review.roles_unread and case.feedback.withheld
    if not (unread := case.review.unread or (_ROLES_UNREAD if may_miss_feedback else "")):
        return None
    detail = f"{unread} {_summary(case)}"
    return Ruling(Observation("unknown", "readiness is not known", detail=detail))


def _not_merged(case: Case) -> Ruling | None:
    if not case.until_merged:
        return None
    who = "Auto-merge is on." if case.review.pull.auto_merge else "Auto-merge is off: someone must merge."
    return Ruling(Observation("pending", "waiting for the merge", detail=f"{who} {_summary(case)}"))


def _ready(case: Case) -> Ruling:
    review = case.review
    approval = note("Approved by", review.approvers) if review.approvers else ("No approval is required.", ())
    words = write([("Ready to merge.", ()), approval, *_notes(case)], _NOTES_IF_READY)
    seen = Observation("success", "ready", detail=f"{words} CI: {case.ci.observation.detail}")
    return Ruling(seen, confirm_after=_SECOND_READ)


def _causes(case: Case) -> list[str]:
    """What the agent is needed for, CI apart."""
    news, faults = case.feedback.news, _new_faults(case)
    causes = {
        "changes requested": any(remark.opinion == "requested changes" for remark in news),
        count(len(news), "comment"): news,
        "merge conflict": CONFLICT in faults,
        "it must be updated": set(faults) - {CONFLICT},
        "ejected from the merge queue": any(each.is_from_queue for each in case.new_ejections),
        "auto-merge turned off": not all(each.is_from_queue for each in case.new_ejections),
    }
    return [name for name, applies in causes.items() if applies]


def _fault_key(case: Case, fault: str) -> str:
    return digest(f"{case.review.pull.head} {fault}")


def _new_faults(case: Case) -> list[str]:
    faults = case.review.faults if case.head_age is not None else ()
    return [fault for fault in faults if _fault_key(case, fault) not in case.told]


def _lacks_approval(review: Review) -> bool:
    # Nobody approves a draft unasked.
    return bool(review.objectors or (review.needs_approval and (review.asked or not review.draft)))


def _ci_key(case: Case) -> str:
    """For an ending that no check is to blame for, such as there being none."""
    return _fault_key(case, case.ci.observation.state)


def _ci_is_done(case: Case) -> bool:
    seen = case.ci.observation
    # Whether it is merged does not depend on its having any checks.
    return seen.classification == "success" or (case.until_merged and seen.stop == "nothing_ran")


def _has_ci_news(case: Case) -> bool:
    ci = case.ci
    if not ci.is_final or _ci_is_done(case):
        return False
    if ci.culprits:
        return any(fingerprint(unit) not in case.told for unit in ci.culprits)
    if _ci_key(case) in case.told and _lacks_approval(case.review):
        return False
    # A conflict keeps CI from running, and is told for itself.
    return CONFLICT not in case.review.faults and not (case.review.pull.conflicts and case.review.computing)


def _telling(case: Case, seen: Observation, room: int) -> Ruling:
    news, summary = case.feedback.news, _summary(case)
    detail = f"{summary}\n{quoting.fitted(news, max(room - len(summary), 900))}" if news else summary
    tells = (
        *(remark.key for remark in news),
        *(_fault_key(case, fault) for fault in _new_faults(case)),
        *([*map(fingerprint, case.ci.culprits)] or [_ci_key(case)] if case.ci.is_final else ()),
        *(each.key for each in case.new_ejections),
    )
    return Ruling(seen.changed(detail=detail, output=quoting.in_full(news)), tells)


def _pending(case: Case, state: str, again: float | None) -> Ruling:
    ci = case.ci.observation
    seen = Observation("pending", state, detail=_summary(case), progress=ci.progress, running=ci.running)
    return Ruling(seen.changed(look_again_in=again))


def _summary(case: Case) -> str:
    ci = case.ci.observation
    if ci.classification == "success":
        about_ci = "CI has passed so far."
    elif case.ci.is_final and case.ci.culprits and not _has_ci_news(case):
        about_ci = write([note("CI is still held up, as was told, by", titles(case.ci.culprits))], _NOTES)
    else:
        about_ci = f"CI: {ci.state}. {ci.detail}"
    return f"{write(_notes(case), _NOTES)} {about_ci}".strip()


def _notes(case: Case) -> list[Note]:
    review, bots, withheld = case.review, case.bots, case.feedback.withheld
    approval: Note = ("An approval is needed from" if review.asked else "An approval is needed.", review.asked)
    whose = "their authors' roles are not known" if review.roles_unread else "from outside the project"
    outside = f"Not quoted, as {whose}: {count(len(withheld), 'comment')}"
    return [
        *((fault, ()) for fault in review.faults if case.head_age is not None),
        ("Whether it has a conflict is not known yet." if review.computing else "", ()),
        *((_about_ejection(case, each), ()) for each in review.ejections if not each.is_undone),
        ("It is a draft: mark it ready for review." if review.draft else "", ()),
        note("Changes are requested by", review.objectors),
        approval if review.needs_approval else note("Asked to review", review.asked),
        *_about_threads(case),
        note("Still reviewing", bots.at_work),
        note("Did not finish reviewing, and no longer awaited", bots.overdue),
        note("Did not review", list(dict.fromkeys((*bots.absent, *case.feedback.absent_bots)))),
        (f"{outside} ({one_line(withheld[-1] or review.pull.link)})." if withheld else "", ()),
        (review.caveat, ()),
    ]


def _about_ejection(case: Case, ejection: Ejection) -> str:
    what = "It was removed from the merge queue" if ejection.is_from_queue else "Auto-merge was turned off"
    when = "" if ejection in case.new_ejections else " before this wait"
    return f"{what}{when}: {quote(visible(ejection.reason) or 'no reason given')}."


def _about_threads(case: Case) -> list[Note]:
    """Those that are not being quoted now. An outsider's counts only where it bars the merge."""
    review, quoted = case.review, {remark.key for remark in case.feedback.news}
    threads = [
        thread
        for thread in review.open_threads
        if thread.key not in quoted and (thread.author.trusted or review.must_resolve)
    ]
    if not threads:
        return []
    words = f"{count(len(threads), 'thread')} still open{', and must be resolved' if review.must_resolve else ''}"
    names = tuple(thread.place or "the conversation" for thread in threads)
    return [(words, names), (one_line(threads[0].link), ())]
