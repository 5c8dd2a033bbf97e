"""One look at a pull request: its reviews and its CI, judged together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence
from fable_loop.core.observation import LookFailed, Observation
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.text import digest
from fable_loop.core.topics import Repository, Topics
from fable_loop.probing.context import Context
from fable_loop.probing.earlier import FindEarlier
from fable_loop.probing.look import Look
from fable_loop.providers.forge.after import waited_on
from fable_loop.providers.forge.judge import QUIET, Verdict
from fable_loop.providers.forge.memory import ForgeMemory
from fable_loop.providers.forge.merging import Queue, judge_pull
from fable_loop.providers.forge.probe import MOST_CULPRITS, ForgeProbe
from fable_loop.providers.forge.reader import NoSuchCommit, Reader
from fable_loop.providers.forge.snapshot import Snapshot
from fable_loop.providers.pulls import bots
from fable_loop.providers.pulls.feedback import Feedback, own_answers, sort_out
from fable_loop.providers.pulls.judge import Bots, Case, Ruling, judge
from fable_loop.providers.pulls.resting import is_rested
from fable_loop.providers.pulls.review import Review

# A burst of comments is over after this much quiet, or at the latest this long after its first.
_BURST_GAP, _LONGEST_BURST = 5.0, 20.0
BOT_PATIENCE = 900.0


R = TypeVar("R", bound=Reader)


@dataclass
class ReviewReader(Generic[R]):
    """A forge's side of a pull request. One serves a loop while this process runs it, so it may keep caches."""

    until_merged: bool
    # So that reopening a thread would bring news.
    has_untold_resolved: bool = False

    async def read(self, reader: R, *, fully: bool) -> Review:
        """`reader` has located it. Unless `fully`, parts that cost quota may be old."""
        raise NotImplementedError


class PullProbe(ForgeProbe):
    """Comes before a forge's CI probe among the bases of its probe for pull requests."""

    review_reader: ClassVar[type[ReviewReader[Any]]]
    # The last that CI was judged on.
    _snapshot = Snapshot()
    # Its verdict while that is a pass, and when it was read.
    _green: Verdict | None = None
    _green_at = 0.0

    def continuing(self, find: FindEarlier) -> CiTarget:
        target = self.target
        if not target.after or target.told is not None:
            return target
        loop = find(target.after)
        before, memory = waited_on(target, loop)
        target = target.changed(told=(*(before.told or ()), *memory.review.told), ignore=target.ignore or before.ignore)
        if target.names_a_subject:
            return target
        repo, pr = memory.repo or before.repo, memory.pr or before.pr
        if before.local and not before.ref:
            # The checkout knows of a fix that was pushed since, before the forge shows it.
            return target.changed(cwd=before.cwd or target.cwd, pr=pr, url=pr and f"https://{before.host}/{repo}")
        return target.changed(host=before.host, repo=repo, pr=pr, ref=None if pr else before.ref, cwd=None)

    async def pin(self, context: Context) -> CiTarget:
        target = await super().pin(context)
        if target.run_id:
            raise Refusal("That names one run. Give a pull request, or use wait_for_ci.")
        return target.changed(reviews=True, follow=True)

    def topics(self, memory: ForgeMemory) -> Topics:
        topics, reviews = super().topics(memory), Repository(self.forge.type, memory.repo).reviews(memory.pr)
        # A new conflict or a bot's reaction comes with no event, so polling keeps its pace.
        return replace(topics, news=(*topics.news, reviews), sign_of_life="")

    def points_raised(self, memory: ForgeMemory) -> list[str]:
        return memory.review.told

    async def evidence(self, look: Look[ForgeMemory], output: str) -> Evidence:
        memory = look.memory
        if not (memory.commit.culprits or memory.review.ejected):
            return Evidence()
        return await super().evidence(look, output)

    @cached_property
    def _reviews(self) -> ReviewReader[Any]:
        return self.review_reader(self.definition.until == "merged")

    async def _observe(self, reader: Reader) -> Observation:
        memory, now = reader.memory, reader.api.look.now()
        memory.began = memory.began or now
        # The merge and its queue are judged here, so the CI reader is asked about CI alone.
        reader.until_merged = False
        try:
            if not memory.located:
                await self._find(reader, now - memory.began)
            ruling = await self._rule(reader, fully=self.heard.is_rare)
            if ruling.is_final:
                ruling = await self._rule(reader, fully=True)
            if ruling.observation.state == memory.review.unconfirmed and ruling.observation.classification == "success":
                reader.confirming = True
                ruling = await self._rule(reader, fully=True)
        except NoSuchCommit:
            return self._unpushed(memory, now - memory.began)
        memory.times_limited = 0
        memory.review.told += ruling.tells
        return self._once_confirmed(ruling, memory, now)

    async def _find(self, reader: Reader, waited: float) -> None:
        try:
            # As for a merge, one that is no longer open is found too, and none is an error.
            await self._locate(replace(reader, until_merged=True))
        except LookFailed as failed:
            # One that was opened a moment ago may not be listed yet.
            if failed.observation.transport or reader.memory.pr or waited >= QUIET:
                raise
            raise LookFailed(Observation("pending", "no pull request yet", look_again_in=QUIET - waited)) from None

    def _once_confirmed(self, ruling: Ruling, memory: ForgeMemory, now: float) -> Observation:
        seen, kept = ruling.observation, memory.review
        if not ruling.confirm_after:
            kept.unconfirmed = ""
            return seen
        if kept.unconfirmed != seen.state:
            kept.unconfirmed, kept.unconfirmed_since = seen.state, now
        if (left := kept.unconfirmed_since + ruling.confirm_after - now) <= 0:
            return seen
        return Observation("pending", f"{seen.state}, to be confirmed", look_again_in=left)

    async def _rule(self, reader: Reader, *, fully: bool) -> Ruling:
        memory, kept = reader.memory, reader.memory.review
        review = await self._reviews.read(reader, fully=fully)
        if settled := judge_pull(review.pull, until_merged=True):
            memory.commit.culprits, memory.commit.link = [], review.pull.link
            return Ruling(settled)
        ci = await self._ci(reader, review, fully=fully)
        now = reader.api.look.now()
        is_first = self._note_head(review, memory, now)
        told = {*(self.target.told or ()), *kept.told}
        feedback = _redacted(sort_out(review.remarks, told), reader.api.look.context)
        self._reviews.has_untold_resolved = any(
            remark.kind == "thread" and remark.resolved and remark.key not in told for remark in review.remarks
        )
        memory.commit.result = ci.result
        memory.commit.culprits = [
            replace(unit, jobs=(), usual=()) for unit in ci.culprits[:MOST_CULPRITS] if ci.is_final
        ]
        case = Case(
            review=review,
            feedback=feedback,
            ci=ci,
            bots=self._bots(review, memory, now),
            told=told,
            until_merged=self._reviews.until_merged,
            head_age=now - kept.head_since if review.pull.head == memory.sha else None,
            burst_left=_burst_left(feedback, reader, is_first=is_first),
        )
        kept.ejected = any(each.is_from_queue for each in case.new_ejections)
        return judge(case)

    async def _ci(self, reader: Reader, review: Review, *, fully: bool) -> Verdict:
        memory, now = reader.memory, reader.api.look.now()
        may_differ = fully or self.heard.was_told or memory.review.bots or review.pull.head != memory.sha
        timeline = memory.commit.timeline
        if self._green and timeline and not (may_differ or is_rested(self._green_at, timeline.change, now)):
            return self._green
        self._snapshot, self._green = Snapshot(), None
        ci = await self._judge(reader, fully=fully)
        if ci.observation.classification == "success":
            self._green, self._green_at = ci, now
        return ci

    def _note_head(self, review: Review, memory: ForgeMemory, now: float) -> bool:
        """Whether this is the first read, whose own answers and old ejection are no news."""
        kept, is_first = memory.review, not memory.review.head
        if is_first:
            known = self.target.told
            kept.told += [key for key in own_answers(review.remarks) if key not in (known or ())]
            kept.told += [each.key for each in review.ejections if known is None or each.is_undone]
        if kept.head != review.pull.head:
            kept.head, kept.head_since, kept.bots, kept.unconfirmed = review.pull.head, now, {}, ""
        return is_first

    def _verdict(self, reader: Reader, snapshot: Snapshot, queue: Queue, head: str | None) -> Verdict:
        self._snapshot = snapshot
        overdue = [name for name in bots.at_work(snapshot) if self._is_overdue(name, reader.memory)]
        return super()._verdict(reader, bots.without(snapshot, overdue), queue, head)

    def _is_overdue(self, bot: str, memory: ForgeMemory) -> bool:
        return _bot_key(bot, memory) in (*(self.target.told or ()), *memory.review.told)

    def _bots(self, review: Review, memory: ForgeMemory, now: float) -> Bots:
        kept = memory.review
        kept.bots = {name: kept.bots.get(name, now) for name in (*bots.at_work(self._snapshot), *review.bots)}
        for name, since in kept.bots.items():
            if now - since >= BOT_PATIENCE and not self._is_overdue(name, memory):
                kept.told.append(_bot_key(name, memory))
        overdue = tuple(name for name in kept.bots if self._is_overdue(name, memory))
        at_work = tuple(name for name in kept.bots if name not in overdue)
        # Its comments may trail its signal, so the quiet counts from the first look that finds it done.
        kept.bots_done_at = None if at_work else now if kept.bots_done_at is None else kept.bots_done_at
        idle_for = 0.0 if kept.bots_done_at is None else now - kept.bots_done_at
        return Bots(at_work, overdue, tuple(bots.absent(self._snapshot)), idle_for)


def _bot_key(bot: str, memory: ForgeMemory) -> str:
    return digest(f"overdue {memory.sha} {bot}")


def _redacted(feedback: Feedback, context: Context) -> Feedback:
    """Before a quote is cut, which could leave half of a secret."""
    news = (replace(remark, shown=context.secrets.redact(remark.shown)) for remark in feedback.news)
    return replace(feedback, news=tuple(news))


def _burst_left(feedback: Feedback, reader: Reader, *, is_first: bool) -> float:
    look, kept = reader.api.look, reader.memory.review
    now, keys = look.now(), digest(" ".join(remark.key for remark in feedback.news))
    if not feedback.news:
        kept.burst, kept.burst_began = "", None
        return 0.0
    if keys != kept.burst:
        # The forge's own time counts where it fits what we saw. It is given to the second.
        written = max(remark.at or 0.0 for remark in feedback.news) - reader.api.skew + 1
        kept.burst, kept.burst_began = keys, kept.burst_began or now
        kept.burst_moved = min(written, now) if is_first or written >= look.previous_at else now
    ends = min(kept.burst_moved + _BURST_GAP, (kept.burst_began or now) + _LONGEST_BURST)
    return ends - now if ends < look.deadline - _BURST_GAP else 0.0
