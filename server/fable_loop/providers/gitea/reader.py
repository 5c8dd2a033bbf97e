"""Reading a commit's CI from Gitea."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote as escape

from fable_loop.core.evidence import Evidence, FailedJob
from fable_loop.core.observation import LookFailed, probe_error, retryable
from fable_loop.core.text import quote
from fable_loop.providers.forge.api import MAX_PAGES
from fable_loop.providers.forge.judge import LAG
from fable_loop.providers.forge.logs import read_log, worth_reading
from fable_loop.providers.forge.memory import Relation
from fable_loop.providers.forge.reader import NoSuchCommit, Reader
from fable_loop.providers.forge.replies import Denied
from fable_loop.providers.forge.snapshot import Pull, Snapshot, Unit, having
from fable_loop.providers.gitea import shapes, units
from fable_loop.providers.gitea.memory import GiteaMemory, GiteaTarget
from fable_loop.providers.gitea.shapes import Branch, Commit, Job, Jobs, PullRequest, Run, Runs, Status, Statuses

_PAGE = 50
_PAGES_OF_PULLS = 4


class GiteaReader(Reader):
    memory: GiteaMemory
    target: GiteaTarget

    @property
    def root(self) -> str:
        return f"/repos/{self.memory.repo}"

    async def locate(self) -> Pull | None:
        memory, target = self.memory, self.target
        repository = await self.api.get(self.root, shapes.Repository)
        memory.default_branch = repository.default_branch
        memory.parent = target.upstream or (repository.parent.full_name if repository.parent else "")
        if target.run_id:
            run = await self._find_run(target.run_id)
            memory.run_id, memory.sha, memory.branch = run.id, run.sha, run.branch
            return None
        if not memory.sha and (target.ref or not target.pr):
            await self._resolve(memory.branch or target.ref or memory.default_branch)
        if not target.pr:
            return await self._find_pull(_PAGES_OF_PULLS, lazily=False)
        path = f"/repos/{target.upstream}/pulls/{target.pr}"
        theirs = await self.api.maybe(path, PullRequest) if target.upstream else None
        return self._adopt(theirs, memory.parent) if theirs else self._adopt(await self.request(), memory.repo)

    async def read(self, *, fully: bool) -> Snapshot:
        memory, target = self.memory, self.target
        if target.run_id:
            run = await self.api.get(f"{self.root}/actions/runs/{memory.run_id}", Run)
            only = (units.run_unit(run, await self._jobs(run.id), await self._statuses(run.sha)),)
            return Snapshot(only, notes=units.about_runners(only))
        if not memory.pr:
            await self._find_pull(1, lazily=not fully)
        request = await self.request() if memory.pr else None
        statuses, runs = await self._statuses(memory.sha), await self._runs(memory.sha)
        wanted = (run for run in units.latest(runs, statuses) if target.checks or target.earlier or units.counts(run))
        jobs = {run.id: await self._jobs(run.id) for run in wanted}
        base = await self.branch(request.base.ref, lazily=not fully) if request and request.state == "open" else None
        from_fork = bool(request and request.source.lower() != memory.repo.lower())
        snapshot = units.snapshot(runs, jobs, statuses, base, from_fork=from_fork)
        pull = await self.pull(request, until_merged=self.until_merged) if request else None
        # CI runs on the branch itself, so no conflict keeps it from starting.
        return replace(snapshot, pull=pull, pull_was_tested=True)

    async def branch_head(self, *, fully: bool) -> str | None:
        branch = await self.branch(self.memory.branch, lazily=not fully) if self.memory.branch else None
        return branch.commit.sha if branch else None

    async def relation(self, head: str) -> Relation:
        async def adds(base: str, tip: str) -> int | None:
            path = f"{self.root}/compare/{base}...{tip}?files=false&verification=false"
            found = await self.api.optional(path, shapes.Comparison)
            return found.total_commits if found else None

        ahead, behind = await adds(self.memory.sha, head), await adds(head, self.memory.sha)
        if ahead is None or behind is None or not (ahead or behind):
            return "unknown"
        return "apart" if ahead and behind else "newer" if ahead else "older"

    async def run_ids(self, sha: str) -> list[int]:
        return [run.id for run in await self._runs(sha)]

    async def evidence(self, culprits: list[Unit]) -> Evidence:
        if not (failed := having("failed", culprits)):
            return Evidence()
        jobs = [FailedJob(unit.title, link=unit.link, notes=(unit.says,) if unit.says else ()) for unit in failed]
        for position in worth_reading(jobs):
            if (unit := failed[position]).kind == "job":
                jobs[position] = await self._with_log(jobs[position], unit)
        return Evidence(tuple(jobs), history=tuple(await self._on_base(failed)))

    async def request(self) -> PullRequest:
        return await self.api.get(f"{self.root}/pulls/{self.memory.pr}", PullRequest)

    async def pull(self, request: PullRequest, *, until_merged: bool) -> Pull:
        """`mergeable` is also false for a draft, and while Gitea works it out."""
        memory, now = self.memory, self.api.look.now()
        is_doubtful = request.state == "open" and not (request.mergeable or request.draft)
        since = memory.unmergeable_since.get(request.head.sha, now)
        memory.unmergeable_since = {request.head.sha: since} if is_doubtful else {}
        conflicts = is_doubtful and (now - since >= LAG or None)
        event = await self.last_on_auto_merge() if until_merged else None
        auto_merge = bool(event and event.type == "pull_scheduled_merge")
        return replace(units.as_pull(request), conflicts=conflicts, auto_merge=auto_merge)

    async def last_on_auto_merge(self) -> shapes.Event | None:
        path = f"{self.root}/issues/{self.memory.pr}/timeline"
        events = await self.api.optional(path, list[shapes.Event], lazily=True) or []
        return next((event for event in reversed(events) if event.type.endswith("scheduled_merge")), None)

    async def branch(self, name: str, *, lazily: bool = False) -> Branch | None:
        try:
            return await self.api.get(f"{self.root}/branches/{escape(name)}", Branch, lazily=lazily)
        except Denied as denied:
            if denied.status != 404:
                raise
            return None

    async def listed(self, path: str, shape: Any, *, private: bool = False) -> list[Any]:
        read = partial(self.api.private if private else self.api.get, shape=shape)
        items = [item async for page in self._pages(path, read, MAX_PAGES + 1) for item in page]
        if len(items) > MAX_PAGES * (self.memory.page_size or _PAGE):
            raise LookFailed(probe_error(f"A list has more than {MAX_PAGES} pages."))
        if len({item.id for item in items}) < len(items):
            # What moved to an earlier page was missed.
            raise LookFailed(retryable("A list changed while its pages were read.", self.api.transport))
        return items

    async def _pages(self, path: str, read: Callable[[str], Awaitable[Any]], most: int) -> AsyncIterator[Sequence[Any]]:
        """Many lists have no Link header, and the server may allow fewer items than we ask for."""
        if self.memory.page_size is None:
            settings = await self.api.optional("/settings/api", shapes.Settings)
            self.memory.page_size = min(_PAGE, settings.max_response_items) if settings else 0
        before: Sequence[Any] = ()
        for number in range(1, most + 1):
            query = f"{'&' if '?' in path else '?'}limit={_PAGE}&page={number}"
            reply = await read(path + query)
            page = reply if isinstance(reply, list) else reply.items
            # Some lists come whole, whichever page is asked for.
            if not page or page == before:
                return
            yield (before := page)
            # Other people's unsent reviews are dropped after paging, so a page can be short and not the last.
            if len(page) < self.memory.page_size / 2:
                return

    async def _statuses(self, sha: str) -> list[Status]:
        try:
            return await self.listed(f"{self.root}/commits/{sha}/status", Statuses)
        except Denied as denied:
            if denied.status == 404:
                await self._commit(sha)
            raise

    async def _runs(self, sha: str) -> list[Run]:
        """One page is enough, as any other run shows through its statuses. So do all, on a server that lists none."""
        found = await self.api.maybe(f"{self.root}/actions/runs?head_sha={sha}&limit={_PAGE}&page=1", Runs)
        return [run for run in found.items if run.sha == sha] if found else []

    async def _jobs(self, run_id: int) -> list[Job]:
        with suppress(Denied):
            return await self.listed(f"{self.root}/actions/runs/{run_id}/jobs", Jobs)
        return []

    async def _find_run(self, number: int) -> Run:
        """The number in a run's link counts within the repository, and its id across the server."""
        by_id = await self.api.maybe(f"{self.root}/actions/runs/{number}", Run)
        linked = by_id if by_id and by_id.number == number else await self._numbered(number)
        found = {run.id: run for run in (linked, None if self.target.run_is_linked else by_id) if run}
        if len(found) > 1:
            raise LookFailed(probe_error(f"{number} is one run's id and another's number. Give the run's url."))
        if not found:
            raise LookFailed(probe_error(f"No run {number} is listed in {self.memory.repo}. Give its ref instead."))
        return found.popitem()[1]

    async def _numbered(self, number: int) -> Run | None:
        with suppress(Denied):
            async for page in self._pages(f"{self.root}/actions/runs", partial(self.api.get, shape=Runs), MAX_PAGES):
                if page[-1].number <= number:
                    return next((run for run in page if run.number == number), None)
        return None

    async def _resolve(self, ref: str) -> None:
        ref = ref.removeprefix("refs/heads/")
        if branch := await self.branch(ref):
            self.memory.sha, self.memory.branch = branch.commit.sha, ref
        else:
            self.memory.sha = (await self._commit(ref)).sha

    async def _commit(self, ref: str) -> Commit:
        path = f"{self.root}/git/commits/{escape(ref, safe='')}?stat=false&files=false&verification=false"
        try:
            return await self.api.get(path, Commit)
        except Denied as denied:
            if denied.status not in (404, 409):
                raise
        # A repository that is gone or hidden gives the same answer.
        await self.api.get(self.root, shapes.Repository)
        raise NoSuchCommit

    async def _find_pull(self, pages: int, *, lazily: bool) -> Pull | None:
        """Nothing filters by branch, but a push brings its pull request to the front."""
        memory, query = self.memory, f"state={'all' if self.until_merged else 'open'}&sort=recentupdate"
        read = partial(self.api.get, shape=list[PullRequest], lazily=lazily)
        for repo in filter(None, (memory.parent, memory.repo)):
            try:
                async for page in self._pages(f"/repos/{repo}/pulls?{query}", read, pages):
                    if request := next(filter(self._is_ours, page), None):
                        return self._adopt(request, repo)
            except Denied as denied:
                # It is 404 where pull requests are switched off.
                memory.pulls_unseen = denied.status != 404
        return None

    def _is_ours(self, request: PullRequest) -> bool:
        memory = self.memory
        if request.state != "open" or not memory.branch:
            return request.head.sha == memory.sha
        return (request.source.lower(), request.head.ref) == (memory.repo.lower(), memory.branch)

    def _adopt(self, request: PullRequest, repo: str) -> Pull:
        memory = self.memory
        memory.repo, memory.pr, memory.branch = repo, request.number, request.head.ref
        memory.sha = memory.sha or request.head.sha
        return units.as_pull(request)

    async def _with_log(self, failed: FailedJob, unit: Unit) -> FailedJob:
        path, step = f"{self.root}/actions/jobs/{unit.id}", ""
        with suppress(LookFailed):
            step = next((each.name for each in (await self.api.get(path, Job)).steps if each.state == "failure"), "")
        log, trouble = await read_log(self.api, f"{path}/logs", [])
        return replace(failed, step=step, log=log, notes=(trouble,) if trouble else ())

    async def _on_base(self, failed: list[Unit]) -> list[str]:
        with suppress(LookFailed, NoSuchCommit):
            name = (await self.request()).base.ref if self.memory.pr else self.memory.default_branch
            if (base := await self.branch(name)) and base.commit.sha != self.memory.sha:
                theirs = having("failed", map(units.status_unit, await self._statuses(base.commit.sha)))
                red = {units.without_event(unit.name) for unit in theirs}
                same = dict.fromkeys(unit.title for unit in failed if units.without_event(unit.title) in red)
                return [f"{quote(title, 70)} is already red on {quote(name, 60)}." for title in same][:2]
        return []
