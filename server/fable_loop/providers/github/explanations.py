"""What a result calls for beyond the lists: why a job was cancelled, whether it may fail, and what is yet to come."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote as escape

from fable_loop.core.observation import LookFailed
from fable_loop.providers.forge.names import is_named
from fable_loop.providers.forge.replies import Denied
from fable_loop.providers.forge.snapshot import Unit, having, was_superseded
from fable_loop.providers.github import excuses, shapes, units, workflow
from fable_loop.providers.github.facts import (
    Facts,
    counts_as_job,
    in_doubt,
)
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.github.shapes import Listing, Run

_ANNOTATED_PER_RUN, _MOST_WORKFLOWS = 4, 20


@dataclass
class Explanations:
    reader: RepositoryReader
    facts: Facts

    async def read(self) -> None:
        """Nothing is read about a run that is left out, unless it is named or holds a check that is not its own."""
        facts, target = self.facts, self.reader.target
        await self._workflow_names()
        await self._tell_jobs_from_posted_checks()
        await self._posters()
        runs = {run.id: run for run in facts.runs}
        for unit in units.run_units(facts):
            run = runs[unit.id]
            is_chosen = any(is_named(each, target.checks) for each in (unit, *unit.jobs))
            if is_named(unit, target.ignore) or not (is_chosen or target.run_id or not excuses.is_left_out(run)):
                continue
            await self._cancels(unit)
            if unit.raw == "waiting":
                path = f"{self.reader.root}/actions/runs/{run.id}/pending_deployments"
                facts.gates[run.id] = await self.reader.api.optional(path, list[shapes.Gate]) or ()
            await self._outcome(units.run_unit(run, facts), run)

    async def _workflow_names(self) -> None:
        """With `run-name`, a run does not carry the name of its workflow."""
        reader, facts = self.reader, self.facts
        if not (names := (*reader.target.checks, *reader.target.ignore)):
            return
        known = [unit for top in (*units.run_units(facts), *units.outside_units(facts)) for unit in (top, *top.jobs)]
        lacks_one = not all(any(is_named(unit, [name]) for unit in known) for name in names)
        for run in excuses.latest_runs(facts.runs)[-_MOST_WORKFLOWS:]:
            may_differ = run.name == run.display_title or lacks_one
            if may_differ and run.event != "dynamic" and str(run.workflow_id) not in facts.commit.workflow_names:
                found = await reader.api.optional(f"{reader.root}/actions/workflows/{run.workflow_id}", shapes.Party)
                name = found.name if found else workflow.name_of(await self._source(run.path))
                facts.commit.workflow_names[str(run.workflow_id)] = name or ""

    async def _tell_jobs_from_posted_checks(self) -> None:
        """A run's conclusion speaks for its own jobs only, and those have steps or a runner."""
        facts, is_job = self.facts, self.facts.commit.is_job
        for run, checks in in_doubt(facts, self.reader.is_wanted):
            with suppress(LookFailed):
                pages = await self.reader.api.pages(self.reader.jobs_path(run.id), Listing[shapes.Job])
                jobs = {job.id: job for page in pages for job in page.items}
                # One that is not listed belongs to an earlier attempt, if there was one.
                absent = None if run.run_attempt > 1 else False
                for check in checks:
                    if (ran := jobs[check.id].has_run if check.id in jobs else absent) is not None:
                        is_job[str(check.id)] = ran
            if not all(is_job.get(str(check.id)) for check in checks) and self.reader.is_wanted(run):
                await self._definition(run)
            for check in checks:
                is_job[str(check.id)] = counts_as_job(check, run, facts)

    async def _posters(self) -> None:
        """A requirement can be pinned to an app. Only the history of statuses says who posted each."""
        reader, facts = self.reader, self.facts
        pins = dict((await reader.rules()).checks) if facts.statuses else {}
        logins: dict[str, int | None] = {"github-actions[bot]": shapes.ACTIONS_APP}
        logins |= {f"{check.app.slug}[bot]": check.app.id for check in facts.checks if check.app and check.app.slug}
        for status in facts.statuses:
            if status.state != "success" or (pin := pins.get(status.context)) in (None, status.app):
                continue
            if creator := status.creator or await self._creator_of(status):
                is_another = creator.type == "User" or pin in logins.values()
                facts.posters[status.context] = logins.get(creator.login, 0 if is_another else status.app)

    async def _creator_of(self, status: shapes.Status) -> shapes.Account | None:
        path = f"{self.reader.root}/commits/{self.reader.memory.sha}/statuses"
        try:
            pages = await self.reader.api.pages(path, list[shapes.Status], partly=True)
        except Denied:
            return None
        return next((each.creator for page in pages for each in page if each.key == status.key), None)

    async def _cancels(self, run: Unit) -> None:
        reasons = self.facts.commit.reasons
        if run.result == "passed" or (run.result == "failed" and having("failed", run.jobs)):
            return
        cancelled = sorted(having("cancelled", run.jobs), key=lambda job: (job.ended or 0, job.began or 0))
        for job in cancelled[:_ANNOTATED_PER_RUN]:
            if not reasons.get(str(job.id)):
                path = f"{self.reader.root}/check-runs/{job.id}/annotations?per_page=100"
                said = await self.reader.api.optional(path, list[shapes.Annotation], lazily=run.result == "running")
                reasons[str(job.id)] = units.cancel_reason(said or ())

    async def _outcome(self, unit: Unit, run: Run) -> None:
        target = self.reader.target
        if unit.result == "cancelled" and not unit.why and await self._was_superseded(run):
            self.facts.superseded.add(run.id)
        has_failed_job = unit.result != "passed" and having("failed", unit.jobs)
        if has_failed_job or (unit.is_unfinished and (target.checks or target.ignore or target.required_only)):
            await self._definition(run)

    async def _was_superseded(self, ours: Run) -> bool:
        """A run that is replaced while it waits for its turn has no job to tell so."""
        path = self.reader.runs_path(f"branch={escape(ours.head_branch or '')}&event={escape(ours.event)}")
        page = await self.reader.api.optional(path, Listing[Run], lazily=True) if ours.head_branch else None
        same = (run for run in (page.items if page else ()) if run.workflow_id == ours.workflow_id)
        newer = (run for run in same if run.id > ours.id and run.head_sha != ours.head_sha)
        return was_superseded(ours.updated_at, (run.created_at or run.run_started_at for run in newer))

    async def _definition(self, run: Run) -> None:
        # The file of a pull_request_target run is the base branch's, not this commit's.
        if run.event != "pull_request_target" and run.path not in self.facts.commit.workflows:
            self.facts.commit.workflows[run.path] = workflow.entries(await self._source(run.path))

    async def _source(self, path: str) -> bytes:
        if not path.startswith(".github/workflows/") or ".." in path:
            return b""
        address = f"{self.reader.root}/contents/{escape(path)}?ref={self.reader.memory.sha}"
        with suppress(LookFailed, ValueError):
            return base64.b64decode((await self.reader.api.get(address, shapes.File)).content)
        return b""
