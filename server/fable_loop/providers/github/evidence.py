"""What a bad ending left behind on GitHub. Any read may fail, and the rest is still returned."""

from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import quote as escape

from fable_loop.core.durations import show_duration
from fable_loop.core.evidence import Evidence, FailedJob
from fable_loop.core.observation import LookFailed
from fable_loop.core.text import one_line, quote
from fable_loop.providers.forge.logs import read_log, worth_reading
from fable_loop.providers.forge.snapshot import Unit, epoch, having
from fable_loop.providers.github import shapes, units
from fable_loop.providers.github.facts import Facts
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.github.shapes import Listing

_MOST_RUNS, _MOST_NOTES = 3, 5
# A log is missing for a few seconds after its job ends.
_LOG_DELAYS = (2.0, 4.0)


@dataclass
class Investigation:
    reader: RepositoryReader

    async def gather(self, culprits: list[Unit]) -> Evidence:
        if not (failed := having("failed", culprits or await self._in_the_queue())):
            return Evidence(history=tuple(await self._unfinished_jobs(culprits)))
        run_ids = list(dict.fromkeys(unit.run_id for unit in failed if unit.run_id))
        listed = {run_id: await self._jobs(run_id) for run_id in run_ids[:_MOST_RUNS]}
        steps = {job.id: _failed_step(job) for jobs in listed.values() for job in jobs}
        failed = [job for unit in failed for job in _failed_jobs(unit, listed.get(unit.run_id, []))]
        jobs = [_described(unit, steps.get(unit.id, "")) for unit in failed]
        delays = list(_LOG_DELAYS)
        for position in worth_reading(jobs):
            jobs[position] = await self._detailed(failed[position], jobs[position], delays)
        unfinished = any(job.status != "completed" for each in listed.values() for job in each)
        rerun = self._rerun(run_ids) + ("  # once the run has ended" if unfinished else "")
        return Evidence(tuple(jobs), rerun, history=tuple(await self._on_base(failed)))

    async def _in_the_queue(self) -> list[Unit]:
        """The merge queue tests a commit of its own."""
        if sha := self.reader.memory.commit.queue_sha:
            with suppress(LookFailed):
                path = self.reader.runs_path(f"head_sha={sha}")
                runs = (await self.reader.api.get(path, Listing[shapes.Run])).items
                return [replace(run, why="") for run in units.run_units(Facts(self.reader.memory.commit, runs))]
        return []

    async def _jobs(self, run_id: int) -> list[shapes.Job]:
        with suppress(LookFailed):
            pages = await self.reader.api.pages(self.reader.jobs_path(run_id), Listing[shapes.Job])
            return [job for page in pages for job in page.items]
        return []

    async def _detailed(self, unit: Unit, job: FailedJob, delays: list[float]) -> FailedJob:
        api, root = self.reader.api, self.reader.root
        log, notes = "", list(job.notes)
        if unit.kind == "job":
            path = f"{root}/actions/jobs/{unit.id}/logs"
            log, trouble = await read_log(api, path, [] if unit.why == units.NO_RUNNER else delays)
            notes += filter(None, [trouble])
        if unit.kind == "check":
            with suppress(LookFailed):
                report = (await api.get(f"{root}/check-runs/{unit.id}", shapes.ReportedCheck)).output
                log = "\n".join(filter(None, (report.title, report.summary, report.text)))
        if unit.kind in ("job", "check") and not self.reader.memory.checks_forbidden:
            with suppress(LookFailed):
                path = f"{root}/check-runs/{unit.id}/annotations?per_page=100"
                annotations = await api.get(path, list[shapes.Annotation])
                notes += [_note(each) for each in annotations if each.annotation_level == "failure"][:_MOST_NOTES]
                if units.cancel_reason(annotations) == units.NO_RUNNER:
                    job = replace(job, cause="infrastructure")
        return replace(job, log=log, notes=tuple(notes))

    def _rerun(self, run_ids: list[int]) -> str:
        host, repo = self.reader.target.host, self.reader.memory.repo
        where = repo if host == "github.com" else f"{host}/{repo}"
        return " && ".join(f"gh run rerun {run_id} --failed --repo {where}" for run_id in run_ids[:_MOST_RUNS])

    async def _on_base(self, failed: list[Unit]) -> list[str]:
        memory = self.reader.memory
        base = memory.pull.base if memory.pull else memory.default_branch
        paths = {unit.path for unit in failed if unit.kind == "job"}
        if not base or not paths:
            return []
        with suppress(LookFailed):
            query = f"branch={escape(base)}&event=push&status=completed&exclude_pull_requests=true&per_page=30"
            page = await self.reader.api.get(f"{self.reader.root}/actions/runs?{query}", Listing[shapes.Run])
            decided = (run for run in page.items if run.conclusion in ("success", "failure") and run.path in paths)
            last = next((run for run in decided if run.head_sha != memory.sha), None)
            if last and last.conclusion == "failure":
                red = {job.name for job in await self._jobs(last.id) if job.conclusion == "failure"}
                same = [unit for unit in failed if unit.path == last.path and unit.name in red]
                where = f"on {quote(base, 60)} (at {one_line(last.head_sha[:7])})"
                return [f"{quote(unit.title, 70)} is already red {where}." for unit in same[:2]]
        return []

    async def _unfinished_jobs(self, culprits: list[Unit]) -> list[str]:
        """For a stall or a timeout: where the unfinished jobs are."""
        now, sentences = self.reader.api.look.now(), []
        for run_id in list(dict.fromkeys(unit.run_id for unit in having("running", culprits) if unit.run_id))[:2]:
            for job in await self._jobs(run_id):
                step = next((step.name for step in job.steps or () if step.status == "in_progress"), None)
                age = show_duration(max(0.0, now + self.reader.api.skew - (epoch(job.started_at) or now)))
                if step:
                    sentences.append(f"{quote(job.name, 60)} began {age} ago and is at the step {quote(step, 60)}.")
                elif job.status == "queued":
                    sentences.append(f"{quote(job.name, 60)} waits for a runner labelled {quote(job.labels, 60)}.")
        return sentences[:3]


def _failed_jobs(unit: Unit, listed: list[shapes.Job]) -> list[Unit]:
    """A run can fail before its checks show which job did."""
    if unit.kind != "run":
        return [unit]
    failed = having("failed", map(units.check_unit, listed))
    return [replace(job, kind="job", parent=unit.name, path=unit.path) for job in failed] or [unit]


def _failed_step(job: shapes.Job) -> str:
    return next((step.name for step in job.steps or () if step.conclusion in ("failure", "timed_out", "cancelled")), "")


def _described(unit: Unit, step: str) -> FailedJob:
    notes = tuple(filter(None, (unit.why and f"It {unit.why}.", unit.says)))
    return FailedJob(
        unit.title, step, unit.link, notes=notes, cause="infrastructure" if unit.why == units.NO_RUNNER else None
    )


def _note(annotation: shapes.Annotation) -> str:
    # What is about no file in particular is filed under ".github".
    place = f"{annotation.path}:{annotation.start_line}" if annotation.path not in ("", ".github") else ""
    return ": ".join(filter(None, (place, annotation.title, annotation.message)))
