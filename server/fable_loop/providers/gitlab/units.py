"""GitLab's replies, and what their states mean."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import AliasChoices, Field

from fable_loop.core.targets.ci import Sha
from fable_loop.core.text import quote
from fable_loop.providers.forge.judge import QUIET
from fable_loop.providers.forge.memory import Name
from fable_loop.providers.forge.replies import Shape
from fable_loop.providers.forge.snapshot import Pull, Result, Unit, epoch

_UNFINISHED = "created waiting_for_resource preparing waiting_for_callback pending running scheduled canceling"
RESULTS: dict[str, Result] = {
    **dict.fromkeys(_UNFINISHED.split(), "running"),
    "success": "passed",
    "failed": "failed",
    "canceled": "cancelled",
    "skipped": "skipped",
    "manual": "blocked",
}
# Values of `failure_reason`, from GitLab's `Enums::Ci::CommitStatus`.
_STUCK = "stuck_or_timeout_failure stuck_pending_with_matching_runners stuck_pending_no_matching_runners"
_SILENT = "no_updates_running no_updates_canceling"
_RUNNER = "runner_system_failure runner_external_dependency_failure runner_interrupted runner_unsupported"
_SERVER = "api_failure scheduler_failure data_integrity_failure job_router_failure stale_schedule"
_NO_CAPACITY = "no_matching_runner ci_quota_exceeded"
INFRASTRUCTURE = " ".join((_STUCK, _SILENT, _RUNNER, _SERVER, _NO_CAPACITY)).split()
_TIMEOUTS = (
    "job_execution_timeout",
    "job_execution_server_timeout",
    "server_timeout_running",
    "server_timeout_canceling",
)
# Values of `source`, from `Enums::Ci::Pipeline`. Old servers send none. GitLab's own side pipelines set no status.
_CI_SOURCES = "push web trigger api external pipeline merge_request_event external_pull_request_event unknown"
_NOT_FROM_A_PUSH = ("schedule", "chat")
_DANGLING = (
    "webide",
    "ondemand_dast_scan",
    "ondemand_dast_validation",
    "security_orchestration_policy",
    "container_registry_push",
    "duo_workflow",
    "pipeline_execution_policy_schedule",
    "dependency_management_security_update",
)
_REQUEST_STATES = {"opened": "open", "locked": "open"}


class Pipeline(Shape):
    id: int
    project_id: int | None = None
    sha: str = ""
    ref: str = ""
    source: Name = ""
    status: str
    web_url: str = ""
    yaml_errors: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None


class Job(Shape):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    failure_reason: str | None = None
    web_url: str = ""
    tag_list: list[str] = []
    started_at: datetime | None = None
    finished_at: datetime | None = None
    downstream_pipeline: Pipeline | None = None


class Posted(Job):
    """From the list of a commit's statuses, which alone has those of outside CI."""

    pipeline_id: int | None = None
    web_url: Name = Field("", validation_alias=AliasChoices("target_url", "web_url"))


class Commit(Shape):
    id: Sha
    parent_ids: list[str] = []
    committed_date: datetime | None = None
    last_pipeline: Pipeline | None = None


class Version(Shape):
    """One push to a merge request."""

    head_commit_sha: str = ""
    created_at: datetime | None = None


class Branch(Shape):
    commit: Commit


class Parent(Shape):
    path_with_namespace: str


class Project(Shape):
    id: int
    default_branch: str | None = None
    forked_from_project: Parent | None = None


class User(Shape):
    id: int = 0
    username: str = ""
    bot: bool = False


class MergeRequest(Shape):
    iid: int = 0
    state: str
    sha: Sha
    source_branch: str = ""
    target_branch: str = ""
    source_project_id: int | None = None
    target_project_id: int | None = None
    has_conflicts: bool = False
    merge_when_pipeline_succeeds: bool = False
    head_pipeline: Pipeline | None = None
    web_url: str = ""
    draft: bool = False
    detailed_merge_status: Name = ""
    merge_status: Name = ""
    blocking_discussions_resolved: bool | None = None
    reviewers: list[User] | None = None

    def as_pull(self) -> Pull:
        state = _REQUEST_STATES.get(self.state, self.state)
        return Pull(
            number=self.iid,
            state=state,
            head=self.sha,
            branch=self.source_branch,
            base=self.target_branch,
            conflicts=self.has_conflicts,
            auto_merge=self.merge_when_pipeline_succeeds,
            link=self.web_url,
            source="" if self.source_project_id == self.target_project_id else f"project {self.source_project_id}",
        )


def latest_pipelines(pipelines: Iterable[Pipeline]) -> list[Pipeline]:
    """One for each source and ref. A newer pipeline that was skipped erases no older result."""
    ordered = sorted(pipelines, key=lambda pipeline: (pipeline.status != "skipped", pipeline.id))
    # A merge request's pipelines run on its head, on a trial merge or on a train: the newest speaks for it.
    latest = {
        (each.source, each.ref.rpartition("/")[0] if is_for_request(each) else each.ref): each for each in ordered
    }
    return sorted(latest.values(), key=lambda pipeline: pipeline.id)


def is_for_request(pipeline: Pipeline) -> bool:
    return pipeline.ref.startswith("refs/merge-requests/")


def name_of(pipeline: Pipeline) -> str:
    return "merge request" if is_for_request(pipeline) else "pipeline"


def counts(pipeline: Pipeline, shown: Pipeline | None) -> bool:
    """`shown` is the one that GitLab gives as the merge request's or the commit's own, if that is known."""
    is_shown, passes = shown is not None and shown.id == pipeline.id, pipeline.status in ("success", "skipped")
    if pipeline.source in _DANGLING:
        # It makes nothing green, but we are not green while the page shows it red.
        return is_shown and not passes
    if is_known(pipeline):
        return is_shown or pipeline.source not in _NOT_FROM_A_PUSH
    # GitLab passes over a newer pipeline only if it is not CI. Otherwise it can keep a commit from green.
    return is_shown if shown and shown.id <= pipeline.id else not passes


def is_known(pipeline: Pipeline) -> bool:
    return pipeline.source in ("", *_CI_SOURCES.split(), *_NOT_FROM_A_PUSH, *_DANGLING)


def durations(past: Iterable[Pipeline], source: str) -> list[float]:
    ended = (each for each in past if each.source == source and each.status == "success")
    return [
        (each.updated_at - each.created_at).total_seconds() for each in ended if each.updated_at and each.created_at
    ][:10]


def pipeline_unit(pipeline: Pipeline, name: str, project: str, jobs: Sequence[Job], now: float) -> Unit:
    result, why = RESULTS.get(pipeline.status, "unknown"), ""
    if pipeline.yaml_errors:
        why = f"has an invalid configuration: {quote(pipeline.yaml_errors, 300)}"
    elif result == "blocked":
        gates = ", ".join([quote(job.name, 40) for job in jobs if job.status == "manual" and not job.allow_failure][:3])
        why = f"needs someone who may run it to start the manual job {gates}".strip()
    own = (_job(job, pipeline, name, project, now) for job in jobs)
    return Unit(
        kind="run",
        id=pipeline.id,
        name=name,
        result=result,
        raw=pipeline.status,
        why=why,
        link=pipeline.web_url,
        began=epoch(pipeline.created_at),
        jobs=tuple(replace(job, why=why) if job.result == "blocked" else job for job in own),
        run_id=pipeline.id,
        path=project,
        event=pipeline.source,
        version=_version([job for job in jobs if not isinstance(job, Posted)] or jobs),
    )


def _version(jobs: Sequence[Job]) -> str:
    """A retry reopens the same pipeline with a new job, and starting a manual job does so without one."""
    has_failed = any(job.status == "failed" and not job.allow_failure for job in jobs)
    unplayed = 0 if has_failed else sum(job.status == "manual" for job in jobs)
    return f"{max((job.id for job in jobs), default=0)} {unplayed}"


def run_again(
    runs: Sequence[Unit], pipelines: Sequence[Pipeline], head: Pipeline | None, since: float | None
) -> list[Unit]:
    """A pipeline that is started by hand has another source than the push's, but replaces it if it has its red jobs.

    It must be the one that the merge request shows, for the same ref, or have begun `since` an earlier result.
    """
    refs = {each.id: each.ref for each in pipelines}

    def replaces(newer: Unit, older: Unit) -> bool:
        red = {job.name for job in older.jobs if job.is_red and not job.may_fail}
        is_shown = head and head.id == newer.id > older.id and head.ref == refs.get(older.id)
        is_awaited = since is not None and newer.path == older.path and (older.began or 0) <= since < (newer.began or 0)
        ran = {job.name for job in newer.jobs if job.result != "skipped" and not job.may_fail}
        return bool((is_shown or is_awaited) and red) and red <= ran

    return [run for run in runs if any(replaces(other, run) for other in runs)]


def _job(job: Job, pipeline: Pipeline, parent: str, project: str, now: float) -> Unit:
    result, ended = RESULTS.get(job.status, "unknown"), epoch(job.finished_at)
    never_runs = (result == "blocked" and job.allow_failure) or (job.status, pipeline.status) == ("created", "success")
    # An automatic retry replaces a failed job within moments.
    is_settled = ended is not None and now - ended >= QUIET
    if (job.status, pipeline.status) == ("created", "manual"):
        result = "blocked"
    return Unit(
        kind="status" if isinstance(job, Posted) else "job",
        id=job.id,
        name=job.name,
        result="skipped" if never_runs else result,
        raw=job.status,
        why="hit its time limit" if job.failure_reason in _TIMEOUTS else "",
        link=job.web_url,
        began=epoch(job.started_at),
        ended=ended,
        parent=parent,
        may_fail=True if job.allow_failure else False if is_settled else None,
        run_id=pipeline.id,
        path=project,
        says=job.failure_reason or "",
        if_stuck="skipped" if result == "running" and pipeline.status == "success" and not never_runs else None,
    )
