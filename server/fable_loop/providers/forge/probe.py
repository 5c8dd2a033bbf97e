"""One look at a commit's CI, the same for every forge: find the commit, read, judge, and confirm."""

from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from fable_loop.admission.credentials import refuse_in_address
from fable_loop.admission.policy import Admission
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import LookFailed, Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.text import digest, quote
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look
from fable_loop.providers.checkout import pin_target
from fable_loop.providers.forge.api import Api, Session
from fable_loop.providers.forge.hosts import NAMES, endpoint
from fable_loop.providers.forge.judge import LAG, QUIET, Verdict, judge, timing
from fable_loop.providers.forge.marks import Marks
from fable_loop.providers.forge.memory import ForgeMemory
from fable_loop.providers.forge.merging import Queue, judge_merge, judge_pull
from fable_loop.providers.forge.snapshot import Note, Pull, Snapshot, Unit

Relation = Literal["older", "newer", "apart", "unknown"]
_MOST_CULPRITS = 300
_USUAL_DEFAULTS = ("main", "master")


class NoSuchCommit(Exception):
    pass


@dataclass
class Reader:
    """A forge's side of one look.

    `memory` holds "repo", "sha", and where they apply "branch", "default_branch" and "pr".
    `memory["commit"]` is what is known of that one commit, and is dropped when a newer one is followed.
    """

    api: Api
    target: CiTarget
    until_merged: bool

    headers: ClassVar[dict[str, str]] = {}

    @property
    def memory(self) -> dict[str, Any]:
        return self.api.look.memory.values

    @property
    def known(self) -> dict[str, Any]:
        known: dict[str, Any] = self.memory.setdefault("commit", {})
        return known

    async def locate(self) -> Pull | None:
        """Fill `memory` with what the target means now."""
        raise NotImplementedError

    async def read(self, *, fully: bool) -> Snapshot:
        """Unless `fully`, parts that rarely change may be old. Raises `NoSuchCommit`."""
        raise NotImplementedError

    async def branch_head(self, *, fully: bool) -> str | None:
        raise NotImplementedError

    async def relation(self, head: str) -> Relation:
        """How `head` stands to our commit."""
        raise NotImplementedError

    async def run_ids(self, sha: str) -> list[int]:
        """Of any commit's runs. They rise with time, so they tell the order of pushes where ancestry does not."""
        raise NotImplementedError

    async def queue_state(self) -> str:
        return ""

    async def evidence(self, culprits: list[Unit]) -> Evidence:
        raise NotImplementedError


class ForgeProbe(Probe[CiTarget, ForgeMemory]):
    target_model = CiTarget
    memory_model = ForgeMemory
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

    async def pin(self, context: Context) -> CiTarget:
        target = await pin_target(self.target, context)
        if self.definition.until and target.run_id:
            raise Refusal('until "merged" waits on a pull request: give pr in place of run_id.')
        if target.type == "gitlab" and target.required_only:
            raise Refusal("GitLab has no required checks: remove required_only, or name jobs in checks.")
        if target.type == "gitlab" and (target.min_attempt or 1) > 1:
            raise Refusal("GitLab has no attempts, as a retry reopens the same pipeline: remove min_attempt.")
        return target

    def unpinned(self) -> CiTarget:
        target = self.target
        return target.changed(sha=None, local=None) if target.branch or target.pr else target.changed(local=None)

    def subject(self, memory: ForgeMemory) -> Subject:
        return self._subject(memory.values)

    def _subject(self, memory: dict[str, Any]) -> Subject:
        target, known = self.target, memory.get("commit", {})
        repo, sha = memory.get("repo") or target.repo or "", memory.get("sha") or target.sha or ""
        branch, pr = memory.get("branch") or target.branch or "", memory.get("pr") or target.pr
        return Subject(
            label=target.label(repo, branch, pr, sha),
            scope=f"{target.host}/{repo.lower()} {branch or pr or target.ref or ''}".strip(),
            run=f"{sha or target.key} {known.get('runs', '')}".strip(),
            commit=sha,
            branch=branch,
            link=known.get("link", ""),
        )

    async def look(self, look: Look[ForgeMemory]) -> Observation:
        reader = self._reader(look)
        api = reader.api
        try:
            seen = await self._observe(reader)
        except LookFailed as failed:
            seen = failed.observation
        finally:
            look.memory.values.update(api.hidden(look.memory.values))
        # A verdict that only awaits confirmation is worth the few requests that it takes, and so is a short wait.
        confirming = seen.look_again_in is not None and seen.look_again_in <= QUIET
        longest = min(self.definition.budget.timeout / 4, (look.deadline - look.now()) * 0.9)
        goes_on = not Verdict(seen).is_final
        spacing = 0.0 if confirming or not goes_on else min(longest, api.spacing * min(api.spent, 3))
        if api.at_reserve and goes_on:
            seen = replace(seen, detail=f"{seen.detail} What is left of the API quota is kept for you.".strip())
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
        return await reader.evidence([Unit(**fields) for fields in reader.known.get("culprits", ())])

    def _reader(self, look: Look[ForgeMemory]) -> Reader:
        target = self.target
        if not self._session:
            try:
                self._session = Session(
                    endpoint(target.type, target.host or "", look.context.environ), self.reader.headers
                )
            except Refusal as refusal:
                raise LookFailed(probe_error(str(refusal), "not sent")) from None
        return self.reader(Api(self._session, look), target, self.definition.until == "merged")

    async def _observe(self, reader: Reader) -> Observation:
        memory, now = reader.memory, reader.api.look.now()
        memory.setdefault("began", now)
        try:
            if not memory.get("located"):
                await self._locate(reader)
            verdict = await self._judge(reader, fully=False)
            if verdict.is_final:
                verdict = await self._judge(reader, fully=True)
        except NoSuchCommit:
            return self._unpushed(memory, now - memory["began"])
        memory.pop("times_limited", None)
        culprits = verdict.culprits[:_MOST_CULPRITS]
        reader.known["culprits"] = [asdict(replace(unit, jobs=(), usual=())) for unit in culprits]
        return verdict.observation

    async def _locate(self, reader: Reader) -> None:
        memory, target, local = reader.memory, self.target, self.target.local
        memory.update(repo=target.repo, sha=target.sha, branch=target.branch, pr=target.pr)
        pull = await reader.locate()
        source = (pull.source if pull else "") or memory["repo"]
        if local and not target.sha and (local.branch, local.repo.lower()) == (memory["branch"], source.lower()):
            # The forge may not show our push yet, so start from the checkout's commit and move on if it is behind.
            memory.update(sha=local.sha, provisional=True)
        if reader.until_merged and not memory["pr"]:
            raise LookFailed(probe_error("No pull request was found for it. Open one, or give pr."))
        memory["located"] = True

    async def _judge(self, reader: Reader, *, fully: bool) -> Verdict:
        api, target = reader.api, self.target
        # The queue is read before the pull request, so that a merge in between is not taken for an ejection.
        queue = await self._queue(reader) if reader.until_merged else Queue()
        snapshot = await reader.read(fully=fully)
        pull, ours = snapshot.pull, reader.memory["sha"]
        head = pull.head if pull else await reader.branch_head(fully=fully) if not target.run_id else None
        moved = await self._track_head(reader, head, pull)
        if reader.memory["sha"] != ours:
            return await self._judge(reader, fully=fully)
        if settled := moved or (pull and judge_pull(pull, reader.until_merged)):
            return Verdict(settled)
        now, known = api.look.now(), reader.known
        marks = Marks(**known["marks"]) if "marks" in known else Marks(now, now, now)
        marks = marks.by_forge_clock(now, api.skew).after(snapshot, now, api.oldest)
        runs = [unit for unit in snapshot.units if unit.kind == "run"]
        known.update(marks=asdict(marks), runs=digest(repr(sorted(unit.key for unit in snapshot.units))))
        known["link"] = pull.link if pull else runs[0].link if runs else ""
        overtaken = bool(head and head != ours and known.get("relations", {}).get(head) != "older")
        snapshot = replace(snapshot, notes=(*snapshot.notes, *self._notes(reader, head if overtaken else None)))
        choice = target.changed(required_only=True) if reader.until_merged and snapshot.required else target
        # A shared or slow reply shows only that it was quiet until it was asked for.
        quiet = max(0.0, min(now, api.as_of) - marks.newest)
        verdict = judge(snapshot, choice, replace(marks.ages(now), newest=quiet))
        if pull and reader.until_merged:
            return judge_merge(pull, queue, verdict, now - marks.began)
        age, usual = timing(runs, now + api.skew)
        seen = replace(verdict.observation, age=age, usual=() if target.checks or target.required_only else usual)
        if overtaken and seen.classification == "cancelled" and not any(unit.why for unit in verdict.culprits):
            seen = replace(seen, stop="superseded")
        return replace(verdict, observation=seen)

    async def _track_head(self, reader: Reader, head: str | None, pull: Pull | None) -> Observation | None:
        memory, known, now = reader.memory, reader.known, reader.api.look.now()
        if not head or head == memory["sha"]:
            known["was_head"] = bool(head) or known.get("was_head", False)
            return None
        relations = known.setdefault("relations", {})
        never_head = not known.get("was_head")
        if head not in relations or (never_head and relations[head] == "unknown"):
            relations[head] = await reader.relation(head)
        if await self._lags(reader, head, relations[head], now - known.setdefault("differs_since", now)):
            detail = f"{NAMES[self.target.type]} still shows {head[:7]} as the head, not {memory['sha'][:7]}."
            return Observation("pending", "the push is not shown yet", detail=detail)
        if self.target.follow or (memory.get("provisional") and never_head):
            followed = memory.get("followed") or (None if never_head else memory["sha"])
            memory.update(sha=head, commit={}, provisional=False, followed=followed)
            return None
        # Others push to the default branch all day, and that replaces nobody's commit.
        defaults = (memory["default_branch"],) if memory.get("default_branch") else _USUAL_DEFAULTS
        if not pull and relations[head] in ("newer", "unknown") and memory["branch"] in defaults:
            return None
        detail = f"A newer push replaced this commit: the head is now {head[:7]}. Wait on that, or set follow."
        return Observation("cancelled", "superseded", detail=detail, stop="superseded")

    async def _lags(self, reader: Reader, head: str, relation: Relation, waited: float) -> bool:
        """Whether `head` is what the forge showed before our push."""
        if reader.known.get("was_head"):
            return relation == "older" and waited < LAG
        if relation in ("older", "newer"):
            return relation == "older"
        ours, theirs = await reader.run_ids(reader.memory["sha"]), await reader.run_ids(head)
        return not (ours and theirs and min(theirs) > min(ours)) and waited < max(LAG, self.target.grace)

    async def _queue(self, reader: Reader) -> Queue:
        state, known, now = await reader.queue_state(), reader.known, reader.api.look.now()
        if state:
            known["left_queue"] = None
        elif "left_queue" in known:
            known["left_queue"] = known["left_queue"] or now
            return Queue(gone_for=now - known["left_queue"])
        return Queue(state)

    def _notes(self, reader: Reader, newer_head: str | None) -> list[Note]:
        followed = reader.memory.get("followed")
        sentences = (
            f"Followed a newer push from {followed[:7]}." if followed else "",
            f"The branch has moved on to {newer_head[:7]}." if newer_head else "",
            "Pull requests could not be read." if reader.memory.get("pulls_unseen") and not reader.memory["pr"] else "",
            "" if reader.api.session.token else "No token: paced to the anonymous quota.",
        )
        return [(sentence, ()) for sentence in sentences]

    def _unpushed(self, memory: dict[str, Any], waited: float) -> Observation:
        what = f"Commit {memory['sha'][:7]}" if memory.get("sha") else quote(self.target.ref or self.target.branch, 80)
        detail = (
            f"{what} is not in {memory['repo']} on {NAMES[self.target.type]}: it is not pushed. Push it, then wait."
        )
        # What was pushed a moment ago can still be unknown.
        if (left := min(QUIET, self.target.grace) - waited) > 0:
            return Observation("pending", "not pushed", detail=detail, look_again_in=left)
        return replace(probe_error(detail), state="not pushed")
