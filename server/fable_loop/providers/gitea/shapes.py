"""The fields that we use of Gitea's replies. Where Forgejo has another name for one, that is an alias."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from fable_loop.core.targets.ci import Sha
from fable_loop.providers.forge.replies import Shape

ACTIONS_USER = -2
# Go writes null for an empty list, and year 1 or 1970 for a time that has not come.
OrEmpty = BeforeValidator(lambda given: given or [])
Moment = Annotated[datetime | None, AfterValidator(lambda at: at if at and at.year > 1970 else None)]


def _either(*names: str, default: object = None) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


class Settings(Shape):
    max_response_items: int


class Parent(Shape):
    full_name: str


class Repository(Parent):
    default_branch: str = ""
    parent: Parent | None = None


class Commit(Shape):
    sha: Sha = Field(validation_alias=AliasChoices("sha", "id"))


class Branch(Shape):
    commit: Commit
    protected: bool = False
    effective_branch_protection_name: str = ""
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: Annotated[list[str], OrEmpty] = []


class Comparison(Shape):
    total_commits: int


class Side(Shape):
    ref: str
    sha: str
    repo: Parent | None = None


class User(Shape):
    id: int
    login: str


class PullRequest(Shape):
    number: int
    state: str
    head: Side
    base: Side
    merged: bool = False
    mergeable: bool = False
    draft: bool = False
    merge_base: str = ""
    html_url: str = ""

    @property
    def source(self) -> str:
        return self.head.repo.full_name if self.head.repo else ""


class Event(Shape):
    id: int
    type: str


class Status(Shape):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""
    created_at: Moment = None


class Statuses(Shape):
    """Its `state` and `total_count` describe only this page."""

    items: Annotated[list[Status], OrEmpty] = Field(validation_alias=AliasChoices("statuses", "items"))


class Progress(Shape):
    status: str
    conclusion: str | None = None
    started_at: Moment = _either("started_at", "started")
    completed_at: Moment = _either("completed_at", "stopped")

    @property
    def state(self) -> str:
        return (self.conclusion or "") if self.status == "completed" else self.status


class Step(Progress):
    name: str


class Job(Progress):
    id: int
    name: str
    html_url: str = ""
    attempt: int = _either("attempt", "run_attempt", default=0)
    labels: Annotated[list[str], OrEmpty] = _either("labels", "runs_on", default=[])
    steps: Annotated[list[Step], OrEmpty] = []


class Jobs(Shape):
    items: Annotated[list[Job], OrEmpty] = Field(validation_alias=AliasChoices("jobs", "items"))

    @model_validator(mode="before")
    @classmethod
    def _wrapped(cls, given: object) -> object:
        return {"jobs": given} if isinstance(given, list) else given


class Run(Progress):
    id: int
    html_url: str
    sha: Sha = Field(validation_alias=AliasChoices("sha", "head_sha", "commit_sha"))
    # "ci.yml@refs/heads/main", or the file's name alone.
    path: str = _either("path", "workflow_id", default="")
    branch: str = _either("branch", "head_branch", "prettyref", default="")
    event: str = ""
    trigger_event: str = ""
    actor: User | None = None
    # Forgejo alone says.
    need_approval: bool | None = None

    @property
    def file(self) -> str:
        return self.path.partition("@")[0]

    @property
    def number(self) -> int:
        """As its link has it."""
        last = self.html_url.rpartition("/")[2]
        return int(last) if last.isdecimal() else self.id


class Runs(Shape):
    items: Annotated[list[Run], OrEmpty] = Field(validation_alias=AliasChoices("workflow_runs", "items"))
