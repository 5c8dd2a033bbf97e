"""A job, and the job or process behind another target."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from fable_loop.core.jobs import JOB_ID
from fable_loop.core.model import Count, Folded, Model, Text
from fable_loop.core.targets.local import LogTarget
from fable_loop.core.text import digest


def _job_id(given: str) -> str:
    if not JOB_ID.fullmatch(given):
        raise ValueError("must be the job_… id that `fable-loop start -- COMMAND` printed in your shell")
    return given


JobId = Annotated[str, Folded, AfterValidator(_job_id)]


class JobTarget(LogTarget):
    type: Literal["job"] = "job"
    job: JobId
    # From the job's record: its command, and what it shares with other starts of that command in that folder.
    command: SkipJsonSchema[str] = ""
    kind: SkipJsonSchema[str] = ""
    # The part of its output that `offset` is in.
    part: SkipJsonSchema[int] = 0

    untils = ("ready",)
    default_success = "it exits with status 0"
    help = "job (from `fable-loop start -- CMD`); its exit status, or with states.pattern its output"

    def describe(self) -> str:
        return f"{self.job} {self.command}".strip()

    @property
    def key(self) -> str:
        return digest(self.job)

    @property
    def family(self) -> str:
        """Its own: that a build was quick when little had changed is no reason to call this one stalled."""
        return self.key


class ServedBy(Model):
    job: JobId | None = None
    pid: Annotated[Count, Field(lt=2**31)] | None = None
    log: Text | None = None
    # When the process started, as in a process target.
    born: SkipJsonSchema[tuple[float, float] | None] = None

    @model_validator(mode="before")
    @classmethod
    def _bare_id(cls, given: object) -> object:
        return {"job": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_server(self) -> Self:
        if bool(self.job) == bool(self.pid) or (self.job and self.log):
            raise ValueError("give job alone, or pid with an optional log")
        return self

    def describe(self) -> str:
        return self.job or f"process {self.pid}"
