"""What is remembered of GitLab between looks."""

from pydantic import Field

from fable_loop.providers.forge.memory import CommitMemory, ForgeMemory


class GitLabCommit(CommitMemory):
    exists: bool = False
    # Whether a pipeline on a temporary commit tests this one, by its id.
    pipelines: dict[str, bool] = {}
    # The merge request's pipeline when it was first seen, and when that was.
    first_head_pipeline: tuple[int, float] | None = None
    merge_unverified: bool = False
    jobs_unseen: bool = False


class GitLabMemory(ForgeMemory):
    commit: GitLabCommit = Field(default_factory=GitLabCommit)
    project_id: int | None = None
    base: str = ""
    has_bridges: bool = False
    no_statuses: bool = False
    # Earlier pipelines ran for the branch.
    builds_branch: bool = False
    # Of past pipelines, by source.
    durations: dict[str, list[float]] = {}
