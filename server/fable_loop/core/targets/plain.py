"""Targets whose states the definition names."""

import json
import re
import shlex
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from fable_loop.core.addresses import is_loopback, port_of
from fable_loop.core.model import Text, name_in
from fable_loop.core.targets.base import Since, Target


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


Word = Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$"), BeforeValidator(_number_as_text)]


def _variable_names(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_]\w{0,200}", name, re.ASCII):
            raise ValueError(f"{name_in(name)[:60]!r} is not a variable's name")
    return variables


def _split_assignments(given: object) -> object:
    """As a command line gives them."""
    if not isinstance(given, list | tuple):
        return given
    if not all(isinstance(pair, str) and "=" in pair for pair in given):
        raise ValueError("a variable is written NAME=value")
    return dict(pair.split("=", 1) for pair in given)


Variables = Annotated[
    dict[str, Word], Field(max_length=50), BeforeValidator(_split_assignments), AfterValidator(_variable_names)
]


def _with_scheme(url: str) -> str:
    """Only where it can mean one thing: a local server speaks HTTP, and a web site on its usual port HTTPS."""
    if not (found := re.match(r"([\w.-]+|\[[:\w]+\])(?::(\d+))?(?:[/?]|$)", url)):
        return url
    host, port = found.groups()
    if is_loopback(host) and port != "443":
        return f"http://{url}"
    return f"https://{url}" if port == "443" or (not port and re.search(r"\.[A-Za-z]{2,}$", host)) else url


class HttpTarget(Target):
    type: Literal["http"] = "http"
    url: Text
    method: Text = "GET"
    headers: Annotated[dict[str, Word], Field(max_length=50)] = {}
    body: Word | None = None
    since: Since | None = None

    is_generic = True
    code_name = "the status"
    help = "url, method, headers, body, since"
    field_help = {"headers": "Write secrets as ${NAME}, never as values."}

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        url = _with_scheme(url.strip())
        try:
            is_whole = (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            # Its message quotes what it took for the port, which may be the start of a password.
            raise ValueError("has an invalid host or port; in a password, percent-encode / ? # [ and ]") from None
        if not is_whole:
            raise ValueError("must be a whole http:// or https:// address")
        if re.search(r"[\x00-\x1f\x7f]", url) or re.search(r"[\s\\$]", parts.netloc.rpartition("@")[2]):
            raise ValueError("has a control character, or a host that is not a plain name")
        return url

    @field_validator("method")
    @classmethod
    def _upper_case(cls, method: str) -> str:
        return method.strip().upper()

    @field_validator("headers")
    @classmethod
    def _single_lines(cls, headers: dict[str, str]) -> dict[str, str]:
        tidy = {name.strip(): value.strip() for name, value in headers.items()}
        for name, value in tidy.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or re.search(r"[\r\n]", value):
                raise ValueError(f"{name_in(name)!r} must be a plain name with a value of one line")
        return tidy

    @field_validator("body", mode="before")
    @classmethod
    def _json_text(cls, body: object) -> object:
        return json.dumps(body) if isinstance(body, dict | list) else body

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    @property
    def local_address(self) -> tuple[str, int] | None:
        return (self.host, port_of(urlsplit(self.url))) if self.is_local else None

    def describe(self) -> str:
        return f"{self.method} {self.url}"


class CommandTarget(Target):
    type: Literal["command"] = "command"
    argv: Annotated[tuple[Word, ...], Field(min_length=1, max_length=1000)]
    cwd: Text | None = None
    since: Since | None = None
    # Left out when empty, so that a command keeps its history.
    env: Annotated[Variables | None, Field(exclude_if=lambda variables: not variables)] = None

    is_generic = True
    code_name = "the exit code"
    # Admission refuses this for all but the few programs that have states of their own.
    default_success = "the program reports that it is ready"
    help = "argv (no shell), cwd, env, since"

    @field_validator("argv", mode="before")
    @classmethod
    def _no_shell(cls, argv: object) -> object:
        if isinstance(argv, str):
            raise ValueError('must be a list of words, such as ["gh", "run", "view", "1"]: there is no shell')
        return argv

    def describe(self) -> str:
        return shlex.join([*(f"{name}={value}" for name, value in (self.env or {}).items()), *self.argv])
