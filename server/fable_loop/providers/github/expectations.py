"""What should come to a commit: what its base branch requires, and what came to the commits before it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote as escape

from fable_loop.core.observation import LookFailed
from fable_loop.providers.forge.replies import Denied
from fable_loop.providers.forge.snapshot import Requirement, Snapshot, Unit, having, leaves
from fable_loop.providers.forge.wording import note
from fable_loop.providers.github import history, shapes
from fable_loop.providers.github.excuses import PULL_EVENTS, PUSH_EVENTS
from fable_loop.providers.github.history import History
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.github.shapes import Listing, whole

_HISTORY_TRIES = 3


@dataclass
class Expectations:
    reader: RepositoryReader

    async def added_to(self, snapshot: Snapshot, runs: Sequence[shapes.Run], own: Sequence[Unit]) -> Snapshot:
        """`runs` are all of the commit's, and `own` is the one that we are part of, which cannot end before we do."""
        memory, rules = self.reader.memory, await self.reader.rules()
        required = [Requirement(name, app) for name, app in rules.checks]
        required += [Requirement(path, is_workflow=True) for path in rules.workflows if memory.pr]
        flagged = memory.commit.rollup.required if memory.commit.rollup else []
        required += [Requirement(name) for name in flagged if all(name != each.name for each in required)]
        ours = having("running", (*own, *leaves(own)))
        needed = [each for each in dict.fromkeys(required) if not any(map(each.is_met_by, ours))]
        excused = await self._for_pull_requests_only(needed, snapshot)
        awaited, trailing = await self._usual_workflows(runs)
        trailing += await self._usual_outside_checks(snapshot)
        notes = (
            note("Required, but absent as on the last push", [each.name for each in excused]),
            ("" if rules.complete else "Not every list of required checks could be read.", ()),
            ("History could not be read." if memory.history_failures >= _HISTORY_TRIES else "", ()),
        )
        return replace(
            snapshot,
            required=tuple(each for each in needed if each not in excused),
            awaited=tuple(awaited),
            trailing=tuple(trailing),
            notes=(*notes, *snapshot.notes),
        )

    async def timed(self, runs: Sequence[Unit]) -> list[Unit]:
        found = []
        for run in runs:
            # The usual length of a rarer kind of run is not worth a request of its own.
            is_worth_it = run.event in PUSH_EVENTS or self.reader.target.run_id
            past = await self._history(run.event) if is_worth_it else self._learned.get(run.event, History())
            found.append(replace(run, usual=tuple(past.durations.get(run.path, ()))))
        return found

    async def _usual_workflows(self, runs: Sequence[shapes.Run]) -> tuple[list[Unit], list[Unit]]:
        """Those that are absent: of the ones that start with the push, and of the ones that follow a deployment."""
        events = {run.event for run in runs if run.event in PUSH_EVENTS}
        awaited, trailing = dict[str, str](), dict[str, str]()
        for event in sorted(events.union(PULL_EVENTS if self.reader.memory.pr else ["push"])):
            past, branch = await self._history(event), self.reader.memory.branch
            # After a fast-forward, the commit still has the runs of the branch that it came from.
            own = [run for run in runs if run.head_branch == branch] if past.branch == branch else runs
            present = {run.path for run in own if run.event == event}
            awaited |= {path: name for path, name in past.expected.items() if path not in present}
            trailing |= {path: name for path, name in past.trailing.items() if all(path != run.path for run in runs)}
        return _placeholders(awaited), _placeholders(trailing)

    async def _usual_outside_checks(self, snapshot: Snapshot) -> list[Unit]:
        """Those that are absent. They are looked up only before a green, when few are left to ask about."""
        reader, commit = self.reader, self.reader.memory.commit
        present = {unit.name for unit in leaves((*snapshot.units, *snapshot.left_out))}
        if commit.usual_checks is None and reader.confirming and not reader.target.checks:
            earlier = await self._earlier_commits()
            commit.usual_checks = await _usual(self._statuses_of, earlier, present)
            commit.usual_checks += await _usual(self._apps_checks_of, earlier, present)
        return [Unit("status", 0, name, "running") for name in commit.usual_checks or () if name not in present]

    async def _earlier_commits(self) -> list[str]:
        reader, memory = self.reader, self.reader.memory
        for event in (*PULL_EVENTS, "push") if memory.pr else ("push",):
            if len(passed := self._learned.get(event, History()).passed) >= history.FEWEST:
                return passed
        # Too few runs name them, as with outside CI alone.
        path = f"{reader.root}/commits?sha={memory.sha}&per_page={history.RECENT + 1}"
        return [
            each.sha for each in await reader.api.optional(path, list[shapes.Commit]) or () if each.sha != memory.sha
        ]

    async def _statuses_of(self, sha: str) -> set[str]:
        path = f"{self.reader.root}/commits/{escape(sha)}/status?per_page=100"
        page = await self.reader.api.optional(path, Listing[shapes.Status])
        return {status.context for status in page.items} if page else set()

    async def _apps_checks_of(self, sha: str) -> set[str]:
        path = f"{self.reader.root}/commits/{escape(sha)}/check-runs?per_page=100"
        page = (
            None if self.reader.memory.checks_forbidden else await self.reader.api.optional(path, Listing[shapes.Check])
        )
        return {check.name for check in page.items if not (check.is_of_actions or check.is_skipped)} if page else set()

    async def _for_pull_requests_only(self, needed: list[Requirement], snapshot: Snapshot) -> list[Requirement]:
        """Many required checks never run for a push. The last push that passed tells which."""
        reader, commit = self.reader, self.reader.memory.commit
        absent = [each for each in needed if not any(map(each.is_met_by, leaves(snapshot.units)))]
        if reader.memory.pr or reader.target.required_only or not absent:
            return []
        if commit.reported_before is None and (previous := (await self._history("push")).previous):
            root = f"{reader.root}/commits/{previous}"
            try:
                checks = whole(await reader.api.pages(f"{root}/check-runs", Listing[shapes.Check]))
                statuses = whole(await reader.api.pages(f"{root}/status", Listing[shapes.Status]))
            except Denied:
                checks, statuses = [], []
            commit.reported_before = [check.name for check in checks if not check.is_skipped]
            commit.reported_before += [status.context for status in statuses]
        return [each for each in absent if commit.reported_before and each.name not in commit.reported_before]

    @property
    def _learned(self) -> dict[str, History]:
        return self.reader.memory.history.setdefault(self.reader.memory.repo, {})

    async def _history(self, event: str) -> History:
        memory = self.reader.memory
        if event not in self._learned and memory.history_failures < _HISTORY_TRIES:
            try:
                self._learned.update(await self._learn(event))
            except LookFailed as failed:
                memory.history_failures += 1
                if failed.observation.classification == "retryable_error":
                    raise
                memory.history_failures = _HISTORY_TRIES
        return self._learned.get(event) or History()

    async def _learn(self, event: str) -> dict[str, History]:
        """One page serves every event, unless the repository is so busy that it holds too few commits."""
        api, sha, branch = self.reader.api, self.reader.memory.sha, self.reader.memory.branch
        path = f"{self.reader.root}/actions/runs?exclude_pull_requests=true&per_page=100"
        page = newest = await api.background(path, Listing[shapes.Run])
        if page.total_count <= len(page.items):
            events = {event, *PUSH_EVENTS, *(run.event for run in page.items)}
            return {
                e: history.summarise(history.recent_commits(page.items, e, sha, branch), page.items) for e in events
            }
        commits = history.recent_commits(page.items, event, sha, branch)
        if len(commits) <= history.RECENT and (commits or event != "pull_request_target"):
            page = await api.background(f"{path}&event={escape(event)}", Listing[shapes.Run])
            commits = history.recent_commits(page.items, event, sha, branch)
        # The page may end in the middle of the oldest commit's runs.
        return {event: history.summarise(commits[:-1] if page.total_count > len(page.items) else commits, newest.items)}


def _placeholders(names_by_path: dict[str, str]) -> list[Unit]:
    return [Unit("run", 0, name, "running", path=path) for path, name in names_by_path.items()]


async def _usual(
    names_on: Callable[[str], Awaitable[set[str]]], commits: Sequence[str], present: set[str]
) -> list[str]:
    """Commits are read only while some absent name of the newest one may still prove usual."""
    if len(commits) < history.FEWEST:
        return []
    candidates, misses = await names_on(commits[0]) - present, Counter[str]()
    for sha in commits[1:]:
        if candidates:
            misses.update(candidates - await names_on(sha))
            candidates = {name for name in candidates if history.is_usual(len(commits) - misses[name], len(commits))}
    return sorted(candidates)
