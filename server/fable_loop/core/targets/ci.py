"""A commit's CI on GitHub or GitLab."""

from typing import Annotated, ClassVar, Literal

from pydantic.json_schema import SkipJsonSchema

from fable_loop.core.model import Count, Folded, Model, OneOrMany, Span, Text
from fable_loop.core.targets.base import Target


class CiChoice(Model):
    """The arguments that `wait_for_ci` and the `github` and `gitlab` probes share."""

    cwd: Text | None = None
    repo: Text | None = None
    ref: Text | None = None
    pr: Count | None = None
    run_id: Count | None = None
    url: Text | None = None
    checks: Annotated[tuple[Text, ...], OneOrMany] = ()
    required_only: bool = False
    min_attempt: Count | None = None
    follow: bool = False
    grace: Span = 120.0


class CiTarget(CiChoice, Target):
    type: Annotated[Literal["github", "gitlab"], Folded]
    host: SkipJsonSchema[Text | None] = None
    branch: SkipJsonSchema[Text | None] = None
    sha: SkipJsonSchema[Text | None] = None

    has_own_states: ClassVar[bool] = True
    untils: ClassVar[tuple[str, ...]] = ("merged",)

    def describe(self) -> str:
        return f"{self.type} {self.repo}"
