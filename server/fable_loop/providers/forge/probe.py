"""One look at a commit's CI, the same for every forge: find the commit, read, judge, and confirm."""

from dataclasses import replace
from typing import ClassVar
from urllib.parse import urlsplit

from fable_loop.admission.credentials import refuse_in_address
from fable_loop.admission.policy import Admission
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import LookFailed, Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.text import digest, quote
from fable_loop.core.topics import Topics
from fable_loop.core.transports import NOT_SENT
from fable_loop.probing.context import Context
from fable_loop.probing.earlier import FindEarlier
from fable_loop.probing.look import Look
from fable_loop.probing.subscriber import Subscriber, answers_events
from fable_loop.providers.checkout import pin_target
from fable_loop.providers.forge.after import continuing, refuse_another_subject
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.connection import Session
from fable_loop.providers.forge.events import ci_topics
from fable_loop.providers.forge.excuses import counted
from fable_loop.providers.forge.heads import USUAL_DEFAULTS, track_head
from fable_loop.providers.forge.hosts import Forge
from fable_loop.providers.forge.judge import QUIET, Verdict, judge
from fable_loop.providers.forge.memory import ForgeMemory
from fable_loop.providers.forge.merging import Queue, judge_merge, judge_pull
from fable_loop.providers.forge.reader import NoSuchCommit, Reader
from fable_loop.providers.forge.snapshot import Note, Snapshot
from fable_loop.providers.forge.timeline import Ages, Timeline, timed

MOST_CULPRITS = 300


class ForgeProbe(Subscriber[CiTarget, ForgeMemory]):
    target_model = CiTarget
    forge: ClassVar[Forge]
    reader: ClassVar[type[Reader]]
    _session: Session | None = None

    def admit(self, admission: Admission) -> tuple[CiTarget, Permit]:
        target = self.target
        for address in filter(None, (target.url, target.repo, target.host and f"//{target.host}")):
            try:
                refuse_in_address(address, admission.secrets)
                admission.check_host(urlsplit(address).hostname or "")
            except ValueError:
                raise Refusal(f"{quote(address)} is not a valid address.") from None
        if target.cwd:
            admission.check_remote("allow_files", "read a checkout: give repo and ref in place of cwd")
            target = target.changed(cwd=admission.absolute(target.cwd))
        return target, admission.permit(f"the {target.type} provider only reads")

    def continuing(self, find: FindEarlier) -> CiTarget:
        target = self.target
        # A repeating monitor comes here again, with a target that is pinned already.
        if not target.after or target.earlier:
            return target
        return continuing(target, find(target.after))

    async def pin(self, context: Context) -> CiTarget:
        target = await pin_target(self.target, context)
        refuse_another_subject(target)
        if self.definition.until and target.run_id:
            raise Refusal(f'until "{self.definition.until}" waits on a pull request: give pr in place of run_id.')
        return target

    def unpinned(self) -> CiTarget:
        target = self.target
        return target.changed(sha=None, local=None) if target.branch or target.pr else target.changed(local=None)

    def subject(self, memory: ForgeMemory) -> Subject:
        target, commit = self.target, memory.commit
        repo, sha = memory.repo or target.repo or "", memory.sha or target.sha or ""
        branch, pr = memory.branch or target.branch or "", memory.pr or target.pr
        return Subject(
            label=target.label(repo, branch, pr, sha),
            scope=f"{target.host}/{repo.lower()} {branch or pr or target.ref or ''}".strip(),
            run=f"{sha or target.key} {commit.runs}".strip(),
            commit=sha,
            branch=branch,
            link=commit.link,
        )

    def topics(self, memory: ForgeMemory) -> Topics:
        target = self.target
        minds_pushes = target.follow or memory.branch not in (memory.default_branch, *USUAL_DEFAULTS)
        minds_jobs = bool(target.checks or target.ignore or target.required_only)
        return ci_topics(self.forge.type, memory, minds_pushes=minds_pushes, minds_jobs=minds_jobs)

    @answers_events
    async def look(self, look: Look[ForgeMemory]) -> Observation:
        reader = self._reader(look)
        api = reader.api
        try:
            seen = await self._observe(reader)
        except LookFailed as failed:
            seen = failed.observation
        finally:
            for name, value in look.memory.model_validate(api.hidden(look.memory.model_dump())):
                setattr(look.memory, name, value)
        # A verdict that only awaits confirmation is worth the few requests that it takes, and so is a short wait.
        confirming = seen.look_again_in is not None and seen.look_again_in <= QUIET
        longest = min(self.definition.budget.timeout / 4, (look.deadline - look.now()) * 0.9)
        goes_on = not Verdict(seen).is_final
        spacing = 0.0 if confirming or not goes_on else min(longest, api.spacing * min(api.spent, 3))
        if api.at_reserve and goes_on:
            seen = seen.noting("What is left of the API quota is kept for you.")
        return replace(
            seen,
            transport=seen.transport or api.transport,
            wait_at_least=max(seen.wait_at_least, api.wait_at_least, spacing),
            setback=api.setback,
            read_ago=api.read_ago,
        )

    async def evidence(self, look: Look[ForgeMemory], output: str) -> Evidence:
        reader = self._reader(look)
        # Under a rate-limit pause nothing is sent, but what the last look saw is still told.
        return await reader.evidence(look.memory.commit.culprits)

    def _reader(self, look: Look[ForgeMemory]) -> Reader:
        target = self.target
        if not self._session:
            try:
                self._session = Session(
                    self.forge.endpoint(target.host or "", look.context.environ), self.reader.headers
                )
            except Refusal as refusal:
                raise LookFailed(probe_error(str(refusal), NOT_SENT)) from None
        return self.reader(Api(self._session, look), target, self.definition.until == "merged", look.memory)

    async def _observe(self, reader: Reader) -> Observation:
        memory, now = reader.memory, reader.api.look.now()
        memory.began = memory.began or now
        try:
            if not memory.located:
                await self._locate(reader)
            verdict = await self._judge(reader, fully=self.heard.is_rare)
            if verdict.is_final:
                verdict = await self._judge(reader, fully=True)
            if verdict.observation.classification == "success" and not reader.until_merged:
                reader.confirming = True
                verdict = await self._judge(reader, fully=True)
        except NoSuchCommit:
            return self._unpushed(memory, now - memory.began)
        memory.times_limited = 0
        memory.commit.result = verdict.result
        culprits = verdict.culprits[:MOST_CULPRITS]
        reader.memory.commit.culprits = [replace(unit, jobs=(), usual=()) for unit in culprits]
        return verdict.observation

    async def _locate(self, reader: Reader) -> None:
        memory, target, local = reader.memory, self.target, self.target.local
        memory.repo, memory.sha = target.repo or "", target.sha or ""
        memory.branch, memory.pr = target.branch or "", target.pr
        pull = await reader.locate()
        source = (pull.source if pull else "") or memory.repo
        if local and not target.sha and (local.branch, local.repo.lower()) == (memory.branch, source.lower()):
            # The forge may not show our push yet, so start from the checkout's commit and move on if it is behind.
            memory.sha, memory.provisional = local.sha, True
        if reader.until_merged and not memory.pr:
            raise LookFailed(probe_error("No pull request was found for it. Open one, or give pr."))
        memory.located = True

    async def _judge(self, reader: Reader, *, fully: bool) -> Verdict:
        # The queue is read before the pull request, so that a merge in between is not taken for an ejection.
        queue = await self._queue(reader) if reader.until_merged else Queue()
        snapshot = await reader.read(fully=fully)
        pull, ours = snapshot.pull, reader.memory.sha
        head = pull.head if pull else await reader.branch_head(fully=fully) if not self.target.run_id else None
        moved = await track_head(reader, head, pull, self.forge.name)
        if reader.memory.sha != ours:
            return await self._judge(reader, fully=fully)
        if settled := moved or (pull and judge_pull(pull, reader.until_merged)):
            return Verdict(settled)
        return self._verdict(reader, snapshot, queue, head)

    def _verdict(self, reader: Reader, snapshot: Snapshot, queue: Queue, head: str | None) -> Verdict:
        pull, ours = snapshot.pull, reader.memory.sha
        overtaken = bool(head and head != ours and reader.memory.commit.relations.get(head) != "older")
        snapshot = replace(snapshot, notes=(*snapshot.notes, *self._notes(reader, head if overtaken else None)))
        choice = self._choice(reader, snapshot)
        ages = self._remember(reader, snapshot, choice)
        verdict = judge(snapshot, choice, ages, ours)
        if pull and reader.until_merged:
            return judge_merge(pull, queue, verdict, ages.waiting)
        seen = timed(verdict.observation, verdict.watched, snapshot, reader.api.look.now() + reader.api.skew)
        if overtaken and seen.classification == "cancelled" and not any(unit.why for unit in verdict.culprits):
            seen = replace(seen, stop="superseded")
        return replace(verdict, observation=seen)

    def _choice(self, reader: Reader, snapshot: Snapshot) -> CiTarget:
        target, earlier = self.target, self.target.earlier
        if earlier and earlier.sha != reader.memory.sha:
            target = target.changed(earlier=None)
        return target.changed(required_only=True) if reader.until_merged and snapshot.required else target

    def _remember(self, reader: Reader, snapshot: Snapshot, choice: CiTarget) -> Ages:
        api, commit, now = reader.api, reader.memory.commit, reader.api.look.now()
        before = (commit.timeline or Timeline(now, now, now)).by_forge_clock(now, api.skew)
        commit.timeline = timeline = before.after(counted(snapshot, choice), now, api.oldest)
        commit.runs = digest(repr(sorted(unit.key for unit in snapshot.units)))
        runs = (unit.link for unit in snapshot.units if unit.kind == "run")
        commit.link = snapshot.pull.link if snapshot.pull else next(runs, "")
        # A shared or slow reply shows only that it was quiet until it was asked for.
        return replace(timeline.ages(now), newest=max(0.0, min(now, api.as_of) - timeline.newest))

    async def _queue(self, reader: Reader) -> Queue:
        state, commit, now = await reader.queue_state(), reader.memory.commit, reader.api.look.now()
        if state:
            commit.was_queued, commit.left_queue = True, None
        elif commit.was_queued:
            commit.left_queue = commit.left_queue or now
            return Queue(gone_for=now - commit.left_queue)
        return Queue(state)

    def _notes(self, reader: Reader, newer_head: str | None) -> list[Note]:
        followed = reader.memory.followed
        sentences = (
            f"Followed a newer push from {followed[:7]}." if followed else "",
            f"The branch has moved on to {newer_head[:7]}." if newer_head else "",
            "Pull requests could not be read." if reader.memory.pulls_unseen and not reader.memory.pr else "",
            "" if reader.api.session.token else "No token: paced to the anonymous quota.",
        )
        return [(sentence, ()) for sentence in sentences]

    def _unpushed(self, memory: ForgeMemory, waited: float) -> Observation:
        what = f"Commit {memory.sha[:7]}" if memory.sha else quote(self.target.ref or self.target.branch, 80)
        detail = f"{what} is not in {memory.repo} on {self.forge.name}: it is not pushed. Push it, then wait."
        # What was pushed a moment ago can still be unknown.
        if (left := min(QUIET, self.target.grace) - waited) > 0:
            return Observation("pending", "not pushed", detail=detail, look_again_in=left)
        return replace(probe_error(detail), state="not pushed")
