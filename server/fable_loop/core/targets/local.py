"""Ports, files and processes."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from fable_loop.core.addresses import is_loopback
from fable_loop.core.model import Count, Text
from fable_loop.core.targets.base import Since, Target


class TcpTarget(Target):
    type: Literal["tcp"] = "tcp"
    host: Text = "localhost"
    port: Annotated[Count, Field(le=65535)]

    has_own_states = is_free = True
    untils = ("gone",)
    default_success = "it accepts a connection"
    help = "host, port"

    @field_validator("host")
    @classmethod
    def _bare_host(cls, host: str) -> str:
        host = host.strip().strip("[]").lower()
        if not re.fullmatch(r"[\w.:%-]+", host) or host.count(":") == 1:
            raise ValueError("must be a name or address alone; the port has its own argument")
        return host

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    @property
    def local_address(self) -> tuple[str, int] | None:
        return (self.host, self.port) if self.is_local else None

    def describe(self) -> str:
        return f"tcp {self.host}:{self.port}"


class LogTarget(Target):
    since: Since | None = None
    # Where the file ended at definition, and a mark of what it held, to notice a rewrite.
    offset: SkipJsonSchema[tuple[int, str] | None] = None

    is_free = True
    field_help = {"since": "now: only what is written from now on. start: old lines count too."}

    @property
    def is_local(self) -> bool:
        return True


class FileTarget(LogTarget):
    type: Literal["file"] = "file"
    path: Text

    default_success = "it exists"
    help = "path, since"

    def describe(self) -> str:
        return f"file {self.path}"


class ProcessTarget(LogTarget):
    type: Literal["process"] = "process"
    pid: Annotated[Count, Field(lt=2**31)]
    log: Text | None = None
    # When it started, by the clock and since boot, as process ids are reused. None: it was not there.
    born: SkipJsonSchema[tuple[float, float] | None] = None

    untils = ("gone",)
    default_success = "evidence of how it ended"
    help = "pid, log, since"

    def describe(self) -> str:
        return f"process {self.pid}"
