"""What is remembered of GitHub between looks."""

from pydantic import AliasChoices, Field

from fable_loop.core.model import Memory
from fable_loop.providers.forge.memory import CommitMemory, ForgeMemory
from fable_loop.providers.forge.snapshot import Pull
from fable_loop.providers.github.history import History
from fable_loop.providers.github.shapes import Check, Status
from fable_loop.providers.github.workflow import Entry


class Rules(Memory):
    """The checks (with their apps) and workflows that a branch requires, and whether both sources could be read."""

    of: tuple[str, str] = ("", "")
    checks: list[tuple[str, int | None]] = []
    workflows: list[str] = []
    complete: bool = True


class Rollup(Memory):
    """GitHub's own view of the commit when it was last asked."""

    at: float
    is_whole: bool
    passes: bool
    # Those that did not pass there, and the names of the required ones.
    checks: list[Check] = []
    statuses: list[Status] = []
    required: list[str] = []
    # The pull request's trial merge commit, if nothing had reported there.
    bare_trial: str = ""


class GitHubCommit(CommitMemory):
    has_checks: bool = False
    has_runs: bool = False
    no_actions: bool = False
    no_branch: bool = False
    # It has more runs or checks than GitHub lists.
    is_crowded: bool = False
    # Workflow files by path, and why jobs were cancelled by their ids.
    workflows: dict[str, list[Entry]] = {}
    reasons: dict[str, str] = {}
    workflow_names: dict[str, str] = {}
    # By a check's id: whether it is a job of the run whose suite holds it, where that was looked into.
    is_job: dict[str, bool] = {}
    rollup: Rollup | None = None
    rollup_failures: int = 0
    # Outside checks that came to the commits before, and had not come to this one.
    usual_checks: list[str] | None = None
    latest_statuses: str = ""
    statuses_moving: bool = False
    trial_reports: bool = False
    # The names of the checks on the last push that passed.
    reported_before: list[str] | None = None
    queue_sha: str = ""


class GitHubMemory(ForgeMemory):
    commit: GitHubCommit = Field(default_factory=GitHubCommit)
    checks_forbidden: bool = Field(False, validation_alias=AliasChoices("checks_forbidden", "blind"))
    # For names that redirect: where to, and what the repository is called now.
    renamed: dict[str, str] = {}
    current_names: dict[str, str] = {}
    pull: Pull | None = None
    pull_at: float = 0.0
    no_pull_ref: bool = False
    no_queue: bool = False
    rules: Rules = Field(default_factory=Rules)
    # By repository and event.
    history: dict[str, dict[str, History]] = Field({}, validation_alias=AliasChoices("history", "habits"))
    history_failures: int = 0
