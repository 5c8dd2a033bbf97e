"""A commit's CI on a forge."""

import json
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from fable_loop.core.model import Count, Folded, Model, OneOrMany, Span, Text
from fable_loop.core.targets.base import Target
from fable_loop.core.text import digest, one_line, quote


def _trimmed(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def _unsigned(value: object) -> object:
    return value.strip().lstrip("#!") if isinstance(value, str) else value


Word = Annotated[Text, BeforeValidator(_trimmed)]
Number = Annotated[Count, BeforeValidator(_unsigned)]
Sha = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$"), Folded]


class CiChoice(Model):
    """The arguments that `wait_for_ci` and the forges' probes share."""

    cwd: Text | None = None
    repo: Word | None = None
    ref: Word | None = None
    pr: Number | None = None
    run_id: Number | None = None
    url: Word | None = None
    checks: Annotated[tuple[Word, ...], OneOrMany] = ()
    ignore: Annotated[tuple[Word, ...], OneOrMany] = ()
    required_only: bool = False
    min_attempt: Count | None = None
    after: Word | None = None
    follow: bool = False
    grace: Span = 120.0

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if self.run_id and (self.pr or self.ref or self.follow or self.required_only):
            raise ValueError("run_id names one run, so it takes no pr, ref, follow or required_only")
        if max(len(self.checks), len(self.ignore)) > 100:
            raise ValueError("checks and ignore take at most 100 names each")
        if both := {name.casefold() for name in self.checks} & {name.casefold() for name in self.ignore}:
            raise ValueError(f"{quote(min(both), 60)} is in both checks and ignore; keep one")
        return self

    @property
    def names_a_subject(self) -> bool:
        return any((self.repo, self.ref, self.pr, self.run_id, self.url))


class Local(Model):
    """Where the checkout stood. A forge can show an older head for a while after a push."""

    repo: Text
    branch: Text
    sha: Sha


class EarlierResult(Model):
    """What the loop that `after` names returned."""

    sha: str
    # Fingerprints of all its runs and checks, and of those that went wrong.
    seen: tuple[str, ...] = ()
    faulty: tuple[str, ...] = ()
    # Of those that it watched: when the last began, by the forge's clock, and each run's workflow and event.
    latest: float = 0.0
    runs: tuple[tuple[str, str], ...] = ()
    # What it waited on: the repository (with its fork or parent) in lower case, and the pull request.
    repos: tuple[str, ...] = ()
    pr: int | None = None


class CiTarget(CiChoice, Target):
    host: SkipJsonSchema[Word | None] = None
    branch: SkipJsonSchema[Word | None] = None
    sha: SkipJsonSchema[Sha | None] = None
    # The repository that a fork's pull requests go to.
    upstream: SkipJsonSchema[Word | None] = None
    local: SkipJsonSchema[Local | None] = None
    earlier: SkipJsonSchema[EarlierResult | None] = None
    # As `wait_for_pr`, which `until: ready` implies; and digests of what the loops before this one told.
    reviews: bool | None = None
    told: SkipJsonSchema[tuple[str, ...] | None] = None

    has_own_states = resolves_anew = unchanged_is_free = names_its_secrets = True
    # A wait here also lasts through a quiet period after the end, so it is no measure of the run.
    has_own_history = True
    untils = ("merged", "ready")
    default_success = "every check passes"
    help = "as wait_for_ci, or until ready"
    pull_sign: ClassVar[str] = "#"
    run_word: ClassVar[str] = "run"

    def describe(self) -> str:
        return self.label(self.repo or self.type, self.branch or "", self.pr, self.sha or "")

    def label(self, repo: str, branch: str, pr: int | None, sha: str) -> str:
        words = (
            f"{repo}{self.pull_sign}{pr}" if pr else repo,
            f"{self.run_word} {self.run_id}" if self.run_id else "",
            one_line(branch or (self.ref if self.ref and not sha.startswith(self.ref.lower()) else ""), 60),
            f"at {sha[:7]}" if sha else "",
        )
        return " ".join(filter(None, words))

    @property
    def key(self) -> str:
        return digest(json.dumps([self.family, self.run_id or self.sha or [self.pr, self.branch, self.ref]]))

    @property
    def family(self) -> str:
        checks = sorted(name.casefold() for name in (*self.checks, *(f"-{name}" for name in self.ignore)))
        kind = f"{self.type} reviews" if self.reviews else self.type
        return digest(json.dumps([kind, self.host, (self.repo or "").lower(), checks, self.required_only]))


def reads_reviews(target: Target, until: str | None) -> bool:
    return isinstance(target, CiTarget) and (until == "ready" or bool(target.reviews))
