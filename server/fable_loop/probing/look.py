"""Everything that a probe may use. Whatever leaves this process is charged to the budget first."""

import math
import re
from collections.abc import Awaitable, Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar
from urllib.parse import urljoin, urlsplit

import anyio

from fable_loop.admission.requests import starts_work
from fable_loop.core.addresses import port_of
from fable_loop.core.command_rules import Completed
from fable_loop.core.http_rules import Reply
from fable_loop.core.model import Memory
from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.text import quote
from fable_loop.probing.context import Context, Request
from fable_loop.probing.spawn import OnCut, spawn

M = TypeVar("M", bound=Memory)
MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_COOKIE = re.compile(r"^([!-:<>-~]+)=([ -:<-~]*)", re.MULTILINE)


@dataclass
class Look(Generic[M]):
    context: Context
    memory: M
    # Durably spends one request. It does not return if the budget is gone or the loop has stopped.
    charge: Callable[[], Awaitable[None]]
    started_at: float
    deadline: float
    # When this loop's previous look ended; for the first look, when the loop started.
    previous_at: float
    # What a program had printed when the look was cut short.
    partial_output: str = ""

    @classmethod
    def ahead(cls, context: Context, memory: M) -> "Look[M]":
        """Between looks: it reads on a copy of the memory and spends nothing, so a chatty log costs no polls."""
        return cls(context, memory.model_copy(deep=True), anyio.lowlevel.checkpoint, 0, math.inf, context.now())

    def now(self) -> float:
        return self.context.now()

    async def fetch(self, request: Request, stop_at: Container[int] = ()) -> Reply:
        """Send, and follow redirects other than those in `stop_at`. Each hop is charged and checked."""
        first, cookies = None, dict[tuple[str, str, int], dict[str, str]]()
        for _ in range(MAX_REDIRECTS + 1):
            await self.charge()
            sent = _with_cookies(request, cookies.get(origin(request.url))) if cookies else request
            reply = await self.context.network().send(sent, public_only=self.context.public_only)
            if reply.status not in _REDIRECTS or reply.status in stop_at or "location" not in reply.headers:
                return replace(reply, redirect=first) if first else reply
            if given := _COOKIE.findall(reply.headers.get("set-cookie", "")):
                cookies.setdefault(origin(request.url), {}).update(given)
            first, request = first or reply.status, self.onward(request, reply, reply.headers["location"])
        raise LookFailed(probe_error(f"It redirects more than {MAX_REDIRECTS} times.", reply.transport))

    def onward(self, request: Request, reply: Reply, address: str) -> Request:
        """The request for an address that a reply names. Credentials stay with their origin."""
        try:
            url = urljoin(reply.url, address)
            crosses = origin(url) != origin(request.url)
        except ValueError:
            raise LookFailed(probe_error("It redirects to an invalid address.", reply.transport)) from None
        if request.method == "POST" and reply.status < 307:
            request = replace(request, method="GET", body=None)
        if request.method == "POST" or (crosses and self.context.secrets.appears_in(url)):
            detail = f"It redirects to {quote(urlsplit(url).hostname)}, which would pass on a POST or a secret."
            raise LookFailed(probe_error(detail, reply.transport))
        if reason := starts_work(url):
            raise LookFailed(probe_error(f"It redirects to an address that is not read: {reason}", reply.transport))
        headers = {name: value for name, value in request.headers.items() if not crosses or name.lower() == "accept"}
        return replace(request, url=url, headers=headers)

    async def run(self, argv: Sequence[str], cwd: str | None = None, on_cut: OnCut = None) -> Completed:
        """Run a program with no shell and no input. It and its children end when the look does."""
        await self.charge()
        # A relative path in the maker's variables, such as KUBECONFIG, starts from its project.
        cwd = cwd or (str(self.context.project) if self.context.project.is_dir() else None)
        return await spawn(argv, cwd, self.context.environ, on_cut)


def _with_cookies(request: Request, cookies: dict[str, str] | None) -> Request:
    """Some apps set a cookie and redirect until they get it back. It lasts for one look, at one origin."""
    if not cookies:
        return request
    name = next((name for name in request.headers if name.lower() == "cookie"), "Cookie")
    own = [pair.strip() for pair in request.headers.get(name, "").split(";") if pair.strip()]
    pairs = [pair for pair in own if pair.partition("=")[0] not in cookies] + list(map("=".join, cookies.items()))
    return replace(request, headers={**request.headers, name: "; ".join(pairs)})


def origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", port_of(parts)
