"""What one reply from a forge says. No I/O."""

from functools import cache
from typing import Any
from urllib.parse import urljoin

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from fable_loop.core.http_rules import Reply, judge_error, time_at
from fable_loop.core.observation import LookFailed, probe_error, unknown
from fable_loop.core.pagination import linked_page, with_page
from fable_loop.core.text import quote

_REFUSALS = (400, 403, 404, 405, 409, 410, 415, 422, 501)


class Shape(BaseModel):
    """The fields of a reply that we use. Nothing else is kept or shared."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Denied(LookFailed):
    """A definite no: the thing is not there, or this token may not see it."""

    def __init__(self, reply: Reply, detail: str) -> None:
        super().__init__(probe_error(detail, reply.transport))
        self.status, self.said = reply.status, reply.text[:200].lower()


class Garbled(LookFailed):
    """The server failed at this request, or answered it with something else."""


def failure_of(reply: Reply, now: float, token_advice: str) -> LookFailed:
    if reply.status in _REFUSALS:
        return Denied(reply, _explain(reply, token_advice))
    if reply.status == 401:
        advice = token_advice or "The token is wrong or has expired: replace it, or log in again."
        return LookFailed(probe_error(f"Authentication failed (HTTP 401). {advice}", reply.transport))
    return (Garbled if reply.status >= 500 else LookFailed)(judge_error(reply, now))


@cache
def adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def parse(reply: Reply, shape: Any) -> Any:
    try:
        return adapter(shape).validate_json(reply.body)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        fault = f"has no valid {quote(where, 80)}" if where else "is not the JSON that was expected"
        raise Garbled(unknown(f"The reply {fault}.", reply.transport)) from None


def next_page(reply: Reply) -> str:
    # GitLab's number comes first, as its links name its configured address, which may not be ours.
    if (number := reply.headers.get("x-next-page", "")).isdecimal():
        return with_page(reply.url, number)
    following = linked_page(reply.headers.get("link", ""))
    return urljoin(reply.url, following) if following else ""


def skew_of(reply: Reply, now: float) -> float:
    skew = time_at(reply, now) - now
    # The header drops fractions of a second, so a small difference is no difference.
    return skew if abs(skew) > 2 else 0.0


def _explain(reply: Reply, token_advice: str) -> str:
    if reply.status == 404:
        advice = token_advice or "Check the name and number, and that the token can see the repository."
        return f"Not found, or no access (HTTP 404). {advice}"
    if reply.status == 403 and "x-github-sso" in reply.headers:
        return "The token is not authorised for this organisation's single sign-on. Authorise it on GitHub."
    if reply.status == 403 and (needed := reply.headers.get("x-accepted-github-permissions")):
        return f"The token lacks a permission (HTTP 403). Give it {quote(needed, 80)}. {token_advice}".strip()
    return f"{judge_error(reply, 0).detail} {token_advice}".strip()
