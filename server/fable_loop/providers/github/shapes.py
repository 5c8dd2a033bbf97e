"""GitHub's replies. States are plain strings, since new values arrive without notice."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, AliasChoices, Field, ValidationError

from fable_loop.core.observation import LookFailed, retryable, unknown
from fable_loop.core.targets.ci import Sha
from fable_loop.core.text import one_line
from fable_loop.providers.forge.memory import Name
from fable_loop.providers.forge.replies import Shape
from fable_loop.providers.forge.snapshot import Pull

ACTIONS_APP = 15368
PASSING = ("success", "neutral", "skipped")
Brief = Annotated[str, AfterValidator(lambda text: one_line(text, 400))]


class Item(Shape):
    id: int

    @property
    def key(self) -> object:
        return self.id


T = TypeVar("T", bound=Item)
S = TypeVar("S", bound=Shape)


class Listing(Shape, Generic[T]):
    stated_count: int | None = Field(None, alias="total_count")
    items: list[T] = Field(validation_alias=AliasChoices("items", "workflow_runs", "check_runs", "jobs", "statuses"))

    @property
    def total_count(self) -> int:
        return len(self.items) if self.stated_count is None else self.stated_count


def whole(pages: Sequence[Listing[T]]) -> list[T]:
    """Pages are read one by one, so a list that changes meanwhile can lose an item."""
    items = {item.key: item for page in pages for item in page.items}
    if any(page.stated_count not in (None, len(items)) for page in pages):
        detail = f"A list changed while it was read ({len(items)} of {pages[0].total_count} items)."
        raise LookFailed(retryable(detail, "partial list"))
    return list(items.values())


def read(value: object, shape: type[S]) -> S:
    """A part of a GraphQL answer."""
    try:
        return shape.model_validate(value)
    except ValidationError:
        raise LookFailed(unknown("The GraphQL answer is not of the expected shape.")) from None


class Run(Item):
    name: str | None = None
    display_title: str | None = None
    path: Name = ""
    workflow_id: int
    check_suite_id: int | None = None
    event: str
    head_sha: str
    head_branch: str | None = None
    status: str | None
    conclusion: str | None = None
    run_attempt: int = 1
    html_url: Name = ""
    created_at: datetime | None = None
    run_started_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def passes(self) -> bool:
        return self.status == "completed" and self.conclusion in PASSING

    @property
    def series(self) -> object:
        """Of runs with the same value, a newer one takes the place of an older one."""
        if self.event == "workflow_run":
            # Each stands for a different trigger.
            return self.id
        # GitHub's own features share workflow ids.
        return self.workflow_id, self.event, self.head_branch, self.event == "dynamic" and (self.path, self.name)


class App(Shape):
    id: int | None = None
    slug: str = ""


class Output(Shape):
    title: Brief | None = None
    summary: Brief | None = None


class Check(Item):
    name: str
    status: str
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    html_url: str | None = None
    details_url: str | None = None
    check_suite: Item | None = None
    app: App | None = None
    output: Output | None = None
    # Known for a job, and for a check that came from the rollup.
    run_id: int | None = None

    @property
    def passes(self) -> bool:
        return self.status == "completed" and self.conclusion in PASSING

    @property
    def is_skipped(self) -> bool:
        return self.conclusion == "skipped"

    @property
    def is_of_actions(self) -> bool:
        return bool(self.run_id or (self.app and (self.app.slug == "github-actions" or self.app.id == ACTIONS_APP)))


class Report(Shape):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class ReportedCheck(Shape):
    output: Report


class Step(Shape):
    name: str
    status: str = ""
    conclusion: str | None = None


class Job(Check):
    steps: list[Step] | None = None
    runner_name: str | None = None
    labels: list[str] = []

    @property
    def has_run(self) -> bool | None:
        """None if the reply does not say."""
        return True if self.steps or self.runner_name else None if self.steps is None and not self.labels else False


class Account(Shape):
    login: str = ""
    type: str = ""


class Status(Item):
    id: int = 0
    context: str
    state: str
    description: Brief | None = None
    target_url: str | None = None
    avatar_url: str | None = None
    creator: Account | None = None
    created_at: datetime | None = None

    @property
    def key(self) -> object:
        return self.id or self.context

    @property
    def app(self) -> int | None:
        """An app's logo is served under its id. Any other avatar says nothing: an app with none shows its owner's."""
        found = re.search(r"\.githubusercontent\.com/in/(\d{1,18})", self.avatar_url or "")
        return int(found[1]) if found else None


class Annotation(Shape):
    path: str = ""
    start_line: int | None = None
    annotation_level: str | None = None
    title: Brief | None = None
    message: Brief | None = None


class Named(Shape):
    id: int | None = None
    full_name: str


class Repository(Shape):
    full_name: str = ""
    default_branch: str
    parent: Named | None = None


class Commit(Shape):
    sha: Sha


class Merge(Shape):
    parents: list[Commit]


class Ref(Shape):
    object: Commit


class Head(Commit):
    ref: str = ""
    repo: Named | None = None


class Base(Shape):
    ref: str
    repo: Named | None = None


class Team(Shape):
    slug: str = ""
    name: str = ""


class PullRequest(Shape):
    number: int = 0
    state: str
    merged: bool = False
    merged_at: datetime | None = None
    mergeable: bool | None = None
    mergeable_state: str | None = None
    merge_commit_sha: str | None = None
    auto_merge: Shape | None = None
    head: Head
    base: Base
    html_url: str = ""
    draft: bool = False
    user: Account | None = None
    requested_reviewers: list[Account | None] | None = None
    requested_teams: list[Team] | None = None

    @property
    def is_from_base_repository(self) -> bool:
        return bool(self.head.repo and self.head.repo == self.base.repo)

    def as_pull(self) -> Pull:
        return Pull(
            number=self.number,
            state="merged" if self.merged or self.merged_at else self.state,
            head=self.head.sha,
            branch=self.head.ref,
            base=self.base.ref,
            conflicts=None if self.mergeable is None else not self.mergeable,
            auto_merge=self.auto_merge is not None,
            link=self.html_url,
            source=self.head.repo.full_name if self.head.repo else "",
            trial=self.merge_commit_sha or "",
            unstable=self.mergeable_state == "unstable",
        )


class RequiredCheck(Shape):
    context: str
    app_id: int | None = Field(None, validation_alias=AliasChoices("app_id", "integration_id"))


class RequiredChecks(Shape):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[RequiredCheck] = []


class Protection(Shape):
    required_status_checks: RequiredChecks | None = None


class Branch(Shape):
    commit: Commit | None = None
    protection: Protection | None = None

    @property
    def required_checks(self) -> list[RequiredCheck]:
        classic = self.protection and self.protection.required_status_checks
        if not classic or classic.enforcement_level == "off":
            return []
        return list(classic.checks) or [RequiredCheck(context=name) for name in classic.contexts]


class File(Shape):
    path: str = ""
    content: str = ""


class Parameters(Shape):
    required_status_checks: list[RequiredCheck] = []
    workflows: list[File] = []
    strict_required_status_checks_policy: bool = False
    required_approving_review_count: int = 0
    required_review_thread_resolution: bool = False
    required_reviewers: list[Shape] = []


class Rule(Shape):
    type: str
    parameters: Parameters | None = None


class Comparison(Shape):
    status: str


class Party(Shape):
    login: str | None = None
    name: str | None = None


class Reviewer(Shape):
    reviewer: Party | None = None


class Gate(Shape):
    environment: Party = Party()
    reviewers: list[Reviewer] = []


# The types of error with which GraphQL turns a token away, and the transport of a query that failed otherwise.
REFUSALS, FAILED_QUERY = ("FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND"), "GraphQL error"


class Answer(Shape):
    """From GraphQL."""

    data: Any = None
    errors: list[dict[str, Any]] | None = None
