"""The three lists that describe a commit, read with as few requests as a sure verdict allows."""

from collections.abc import Sequence
from dataclasses import dataclass

from fable_loop.core.text import digest
from fable_loop.providers.forge.judge import QUIET
from fable_loop.providers.forge.reader import NoSuchCommit
from fable_loop.providers.forge.replies import Denied, Garbled
from fable_loop.providers.forge.snapshot import having
from fable_loop.providers.github import excuses, rollup, shapes, units
from fable_loop.providers.github.facts import (
    Facts,
    any_job_at_work,
    unlisted_checks,
    unlisted_runs,
)
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.github.shapes import Check, Listing, Run, whole

# A filtered list of runs ends here. The tip of a quiet branch collects so many scheduled ones.
_CROWDED = 1000
_MOST_UNLISTED = 10


@dataclass
class Lists:
    reader: RepositoryReader
    # Otherwise, what is unlikely to have news may be old.
    fully: bool

    async def read(self) -> Facts:
        memory, target = self.reader.memory, self.reader.target
        facts = Facts(memory.commit)
        await self._read_checks_and_runs(facts)
        if memory.checks_forbidden or memory.commit.is_crowded:
            await self._read_jobs(facts)
        if not target.run_id:
            await self._read_statuses(facts)
            await self._take_second_opinion(facts)
            await self._find_unlisted_runs(facts)
        return facts

    async def checks(self, query: str = "", *, lazily: bool = False) -> list[Check]:
        api, memory = self.reader.api, self.reader.memory
        if memory.checks_forbidden:
            return []
        path = f"{self.reader.root}/commits/{memory.sha}/check-runs{query}"
        try:
            lazily |= memory.commit.is_crowded and not self.fully
            pages = await api.pages(path, Listing[Check], lazily=lazily, partly=True)
        except Denied as denied:
            # If the repository itself is out of reach, this says so.
            await self._runs(lazily=False)
            if denied.status != 403 and not self.reader.target.run_id:
                raise NoSuchCommit from None
            # Fine-grained tokens cannot be given the Checks permission.
            memory.checks_forbidden = True
            return []
        memory.commit.is_crowded |= pages[0].total_count > _CROWDED
        return [check for page in pages for check in page.items] if memory.commit.is_crowded else whole(pages)

    async def _read_checks_and_runs(self, facts: Facts) -> None:
        """A reply costs quota only if it has changed, so each list is read when it may hold the news that matters."""
        memory, target = self.reader.memory, self.reader.target
        facts.checks = await self.checks(lazily=not self.fully)
        if not (self.fully or memory.commit.is_crowded) and any_job_at_work(facts):
            facts.checks = _updated(facts.checks, await self._completed_checks())
        wants_runs = self.fully or memory.checks_forbidden or target.min_attempt or target.earlier
        await self._read_runs(facts, lazily=not wants_runs)
        if memory.commit.is_crowded or not any_job_at_work(facts) or _runs_may_have_changed(facts):
            facts.checks = await self.checks()
            if memory.commit.is_crowded or _runs_may_have_changed(facts):
                await self._read_runs(facts, lazily=False)

    async def _completed_checks(self) -> list[Check]:
        """This list changes once for each job, where the whole one changes three times."""
        path = f"{self.reader.root}/commits/{self.reader.memory.sha}/check-runs?status=completed"
        try:
            return [check for page in await self.reader.api.pages(path, Listing[Check]) for check in page.items]
        except (Denied, Garbled):
            return await self.checks()

    async def _read_runs(self, facts: Facts, *, lazily: bool) -> None:
        memory, commit = self.reader.memory, self.reader.memory.commit
        try:
            facts.runs = await self._runs(lazily=lazily)
        except Denied as denied:
            # A server can have Actions turned off. The checks must show that no workflow is at work.
            unsure = self.reader.target.run_id or memory.checks_forbidden or commit.has_runs
            if denied.status != 404 or unsure or unlisted_checks(facts):
                raise
            commit.no_actions = True
        else:
            commit.no_actions, commit.has_runs = False, bool(facts.runs)

    async def _runs(self, *, lazily: bool) -> list[Run]:
        reader, api, commit = self.reader, self.reader.api, self.reader.memory.commit
        if run_id := reader.target.run_id:
            return [await api.get(reader.run_path(run_id), Run, lazily=lazily)]
        sha = reader.memory.sha
        path = reader.runs_path(f"head_sha={sha}")
        newest = await api.get(f"{path}&per_page=100", Listing[Run], lazily=lazily)
        commit.is_crowded |= newest.total_count >= _CROWDED
        if not commit.is_crowded:
            # An old server ignores the filter.
            return [run for run in whole(await api.pages(path, Listing[Run], lazily=lazily)) if run.head_sha == sha]
        runs = newest.items
        for event in excuses.CI_EVENTS:
            is_quiet = not any(run.event == event and run.status != "completed" for run in runs)
            rest = lazily or (not self.fully and is_quiet and event != "push")
            pages = await api.pages(f"{path}&event={event}", Listing[Run], lazily=rest)
            runs = _updated(runs, [run for page in pages for run in page.items])
        return runs

    async def _read_jobs(self, facts: Facts) -> None:
        """From their runs, where the list of checks is refused or may lack them."""
        reader = self.reader
        wanted = [run for run in excuses.latest_runs(facts.runs) if reader.is_wanted(run)]
        checks = [check for check in facts.checks if not check.is_of_actions or excuses.looks_posted(check)]
        for run in wanted:
            lazily = not self.fully and run.status != "completed"
            jobs = whole(await reader.api.pages(reader.jobs_path(run.id), Listing[shapes.Job], lazily=lazily))
            checks = _updated(checks, [job.model_copy(update={"run_id": run.id}) for job in jobs])
        facts.checks = checks

    async def _read_statuses(self, facts: Facts) -> None:
        commit = self.reader.memory.commit
        # A read that brought news cost quota, but that is no reason to rest: the next one is free again.
        may_rest = not (self.fully or commit.statuses_moving) and bool(having("running", units.run_units(facts)))
        path = f"{self.reader.root}/commits/{self.reader.memory.sha}/status"
        try:
            facts.statuses = whole(await self.reader.api.pages(path, Listing[shapes.Status], lazily=may_rest))
        except Denied as denied:
            raise denied if denied.status == 403 else NoSuchCommit from None
        latest = digest(repr([(status.key, status.state) for status in facts.statuses]))
        pending = any(status.state == "pending" for status in facts.statuses)
        commit.statuses_moving, commit.latest_statuses = pending or commit.latest_statuses not in ("", latest), latest

    async def _take_second_opinion(self, facts: Facts) -> None:
        """What it disputes joins our lists, and must then be excused like anything else."""
        commit = self.reader.memory.commit
        if self._is_opinion_due(facts):
            commit.rollup = await rollup.ask(self.reader)
        if commit.rollup:
            facts.checks = _updated(facts.checks, rollup.disputed_checks(commit.rollup, facts.checks))
            facts.disputed = rollup.disputed_statuses(commit.rollup, facts.statuses)

    def _is_opinion_due(self, facts: Facts) -> bool:
        look, last = self.reader.api.look, self.reader.memory.commit.rollup
        if not last:
            return self.reader.confirming
        disputed = rollup.disputed_checks(last, facts.checks) or rollup.disputed_statuses(last, facts.statuses)
        is_open = bool(disputed) or not (last.passes or last.is_whole)
        if self.reader.confirming or (self.fully and is_open):
            return last.at <= look.previous_at
        return is_open and look.now() - last.at >= QUIET

    async def _find_unlisted_runs(self, facts: Facts) -> None:
        """The list comes from a search index, and can lag behind the checks of a run that has more jobs to come."""
        reader = self.reader
        for run_id in unlisted_runs(facts)[-_MOST_UNLISTED:]:
            if (run := await reader.api.maybe(reader.run_path(run_id), Run)) and run.head_sha == reader.memory.sha:
                facts.runs = [*facts.runs, run]


def _updated(items: Sequence[shapes.T], newer: Sequence[shapes.T]) -> list[shapes.T]:
    return list({item.id: item for item in (*items, *newer)}.values())


def _runs_may_have_changed(facts: Facts) -> bool:
    """A run's ETag changes all the time, so the list of runs is read when the checks say that it has news."""
    if not facts.runs or unlisted_checks(facts):
        return True
    runs = units.run_units(facts)
    busy = [run for run in runs if any(job.raw != "waiting" for job in having("running", run.jobs))]
    idle = [run for run in having("running", runs) if run not in busy]
    restarted = any(run.result != "running" for run in busy)
    return restarted or any(run.jobs or not busy for run in idle)
