"""Pipelines with their jobs, and with the pipelines that those trigger."""

from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.targets.ci import CiTarget
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.names import is_named
from fable_loop.providers.forge.replies import Denied, Garbled
from fable_loop.providers.forge.snapshot import SUPERSEDED, Unit, was_superseded
from fable_loop.providers.gitlab import units
from fable_loop.providers.gitlab.lists import jobs_at, project_path
from fable_loop.providers.gitlab.memory import GitLabMemory
from fable_loop.providers.gitlab.units import Job, Pipeline, Posted

MAX_DEPTH, MAX_PIPELINES = 4, 40


@dataclass
class Families:
    api: Api
    target: CiTarget
    memory: GitLabMemory
    # Otherwise, what is unlikely to have news may be old.
    fully: bool

    async def read(self, pipelines: list[Pipeline]) -> list[Unit]:
        found: list[Unit] = []
        queue = [(each, [units.name_of(each)], each.source) for each in pipelines]
        for pipeline, (*above, name), source in queue:
            if len(above) > MAX_DEPTH or len(queue) > MAX_PIPELINES:
                detail = (
                    f"It triggers more than {MAX_PIPELINES} pipelines, or more than {MAX_DEPTH} levels. Give run_id."
                )
                raise LookFailed(probe_error(detail))
            unit, triggers = await self._pipeline(pipeline, name)
            usual = () if above else await self._usual(source)
            found.append(unit := replace(unit, parent=" / ".join(above), event=source, usual=usual))
            # Without `strategy: depend`, a trigger job passes as soon as its pipeline exists.
            for job in () if is_named(unit, self.target.ignore) else triggers:
                if job.downstream_pipeline and (self.target.checks or not job.allow_failure):
                    queue.append((job.downstream_pipeline, [*above, name, job.name], source))
        return found

    async def _pipeline(self, pipeline: Pipeline, name: str) -> tuple[Unit, list[Job]]:
        project = str(pipeline.project_id or self.memory.repo)
        path, jobs, triggers = f"{project_path(project)}/pipelines/{pipeline.id}", [], []
        try:
            jobs = await jobs_at(self.api, f"{path}/jobs")
            triggers = await self._triggers(path, lazily=not self.fully and pipeline.status == "running")
        except Denied:
            # A pipeline whose jobs the token cannot see still shows its status.
            self.memory.commit.jobs_unseen = True
        posted = await self._posted(pipeline, project, [*jobs, *triggers])
        if pipeline.status == "failed" and not (jobs or triggers or posted):
            pipeline = await self.api.maybe(path, Pipeline) or pipeline
        now = self.api.look.now() + self.api.skew
        unit = units.pipeline_unit(pipeline, name, project, [*jobs, *triggers, *posted], now)
        if unit.result == "cancelled" and await self._was_superseded(pipeline, project):
            unit = replace(unit, why=SUPERSEDED, replaced=True)
        # The jobs of a pipeline that is yet to be triggered are not known.
        is_due = any(not job.downstream_pipeline and units.RESULTS.get(job.status) == "running" for job in triggers)
        return replace(unit, upcoming=None if is_due else ()), triggers

    async def _posted(self, pipeline: Pipeline, project: str, jobs: list[Job]) -> list[Job]:
        """The statuses that outside CI adds to a pipeline count in its state, so they are read only for their names."""
        is_explained = any(job.status == pipeline.status and not job.allow_failure for job in jobs)
        if is_explained and not (self.target.checks or self.target.ignore):
            return []
        query = urlencode({"ref": pipeline.ref, "pipeline_id": pipeline.id})
        path, names = f"{project_path(project)}/repository/commits/{pipeline.sha}/statuses", {job.name for job in jobs}
        try:
            pages = [] if self.memory.no_statuses else await self.api.pages(f"{path}?{query}", list[Posted])
        except (Denied, Garbled) as failed:
            pages, self.memory.no_statuses = [], isinstance(failed, Denied)
        return [each for page in pages for each in page if each.pipeline_id == pipeline.id and each.name not in names]

    async def _was_superseded(self, ours: Pipeline, project: str) -> bool:
        path = f"{project_path(project)}/pipelines?{urlencode({'ref': ours.ref})}"
        listed = await self.api.optional(path, list[Pipeline], lazily=True) or ()
        newer = (each for each in listed if each.ref == ours.ref and each.id > ours.id and each.sha != ours.sha)
        return was_superseded(ours.updated_at, (each.created_at for each in newer))

    async def _triggers(self, path: str, *, lazily: bool) -> list[Job]:
        if not self.memory.has_bridges:
            with suppress(Denied):
                return await jobs_at(self.api, f"{path}/trigger_jobs", lazily=lazily)
        # The name that servers before 19.2 know.
        triggers = await jobs_at(self.api, f"{path}/bridges", lazily=lazily)
        self.memory.has_bridges = True
        return triggers

    async def _usual(self, source: str) -> tuple[float, ...]:
        learned = self.memory.durations
        if source not in learned:
            learned[source] = []
            with suppress(LookFailed):
                path = f"{project_path(self.memory.repo)}/pipelines?status=success&per_page=50"
                past = await self.api.get(path, list[Pipeline])
                self.memory.builds_branch = any(each.ref == self.memory.branch for each in past)
                learned[source] = units.durations(past, source)
        return tuple(learned[source])
