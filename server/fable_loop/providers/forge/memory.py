"""What is remembered of a commit's CI between looks. Each forge extends these models."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from fable_loop.core.model import Memory
from fable_loop.core.targets.ci import EarlierResult
from fable_loop.providers.forge.snapshot import Unit
from fable_loop.providers.forge.timeline import Timeline

Relation = Literal["older", "newer", "apart", "unknown"]
# Version 0.1.0 stored null for a name that it did not know, and gave some fields other names.
Name = Annotated[str, BeforeValidator(lambda stored: stored or "")]


class CommitMemory(Memory):
    """Dropped when a newer commit is followed."""

    timeline: Timeline | None = Field(None, validation_alias=AliasChoices("timeline", "marks"))
    # A digest of its runs and checks, and the page that shows them.
    runs: str = ""
    link: str = ""
    culprits: list[Unit] = []
    # For a later loop that names this one in `after`.
    result: EarlierResult | None = None
    was_head: bool = False
    # How other heads stand to it, and since when the head has been another.
    relations: dict[str, Relation] = {}
    differs_since: float | None = None
    was_queued: bool = False
    left_queue: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _queued_if_noted(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {"was_queued": "left_queue" in stored, **stored}


class ReviewMemory(Memory):
    """For a wait on a pull request's reviews. It holds nobody's words."""

    # Digests of what this loop told, or found to be no news.
    told: list[str] = []
    head: str = ""
    head_since: float = 0.0
    # When each review bot was first seen at work on this head, and when the last was done. None until then.
    bots: dict[str, float] = {}
    bots_done_at: float | None = 0.0
    # A digest of the untold feedback, when its first part was seen, and when its last was written.
    burst: str = ""
    burst_began: float | None = None
    burst_moved: float = 0.0
    # An ending that awaits a second read.
    unconfirmed: str = ""
    unconfirmed_since: float = 0.0
    ejected: bool = False


class ForgeMemory(Memory):
    began: float = 0.0
    located: bool = False
    repo: Name = ""
    sha: Name = ""
    branch: Name = ""
    pr: int | None = None
    default_branch: Name = ""
    # The repository that this one is a fork of; None until that was looked up.
    parent: str | None = None
    # `sha` is the checkout's, and gives way to the forge's head if that is ahead.
    provisional: bool = False
    # The first commit, once a newer one is followed.
    followed: Name = ""
    pulls_unseen: bool = False
    times_limited: int = 0
    optional_retries: int = 0
    review: ReviewMemory = Field(default_factory=ReviewMemory)
    commit: CommitMemory = Field(default_factory=CommitMemory)
