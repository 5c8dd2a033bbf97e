"""Why a pipeline failed, or what it waits for."""

from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from fable_loop.core.evidence import Evidence, FailedJob
from fable_loop.core.observation import LookFailed
from fable_loop.core.text import quote
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.logs import read_log, worth_reading
from fable_loop.providers.forge.snapshot import Unit, having
from fable_loop.providers.gitlab import units
from fable_loop.providers.gitlab.lists import jobs_at, project_path
from fable_loop.providers.gitlab.memory import GitLabMemory
from fable_loop.providers.gitlab.units import Pipeline


@dataclass
class Investigation:
    api: Api
    memory: GitLabMemory
    host: str

    @property
    def root(self) -> str:
        return project_path(self.memory.repo)

    async def gather(self, culprits: list[Unit]) -> Evidence:
        if not (failed := having("failed", culprits)):
            return Evidence(history=tuple(await self._unfinished_jobs(culprits)))
        jobs = [
            FailedJob(
                name=unit.title,
                link=unit.link,
                notes=tuple(filter(None, (unit.why and f"It {unit.why}.", unit.says and f"Reason: {unit.says}"))),
                cause="infrastructure" if unit.says in units.INFRASTRUCTURE else None,
            )
            for unit in failed
        ]
        for position in worth_reading(jobs):
            if (unit := failed[position]).kind == "job":
                log, trouble = await read_log(self.api, f"{project_path(unit.path)}/jobs/{unit.id}/trace", [])
                jobs[position] = replace(
                    jobs[position], log=log, notes=(*jobs[position].notes, *filter(None, [trouble]))
                )
        retries = dict.fromkeys(
            f"{project_path(unit.path)[1:]}/pipelines/{unit.run_id}/retry" for unit in failed if unit.kind == "job"
        )
        rerun = " && ".join(f"glab api --hostname {self.host} -X POST {path}" for path in list(retries)[:3])
        return Evidence(tuple(jobs), rerun, history=tuple(await self._on_base(failed)))

    async def _on_base(self, failed: list[Unit]) -> list[str]:
        if not (base := self.memory.base or self.memory.default_branch):
            return []
        with suppress(LookFailed):
            past = await self.api.get(f"{self.root}/pipelines?{urlencode({'ref': base})}", list[Pipeline])
            decided = (each for each in past if each.status in ("success", "failed") and each.sha != self.memory.sha)
            if (last := next(decided, None)) and last.status == "failed":
                red = {
                    job.name
                    for job in await jobs_at(self.api, f"{self.root}/pipelines/{last.id}/jobs")
                    if job.status == "failed"
                }
                return [
                    f"{quote(unit.name, 70)} is already red on {quote(base, 60)}."
                    for unit in failed
                    if unit.name in red
                ][:2]
        return []

    async def _unfinished_jobs(self, culprits: list[Unit]) -> list[str]:
        sentences = []
        for unit in having("running", culprits)[:2]:
            with suppress(LookFailed):
                for job in await jobs_at(self.api, f"{project_path(unit.path)}/pipelines/{unit.run_id}/jobs"):
                    if job.status == "pending":
                        sentences.append(f"{quote(job.name, 60)} waits for a runner tagged {quote(job.tag_list, 60)}.")
        return sentences[:3]
