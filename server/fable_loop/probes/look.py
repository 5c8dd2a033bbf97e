"""Everything that a probe may use. Whatever leaves this process is charged to the budget first."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, TypeVar
from urllib.parse import urljoin, urlsplit

from fable_loop.admission.requests import starts_work
from fable_loop.admission.secrets import REFERENCE, MissingSecret, Secrets
from fable_loop.config import Config
from fable_loop.core.classify import MAX_BODY, Content
from fable_loop.core.command_rules import Completed
from fable_loop.core.expressions import TooCostly
from fable_loop.core.http_rules import Reply
from fable_loop.core.observation import LookFailed, probe_error, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.text import quote
from fable_loop.probes.base import Memory
from fable_loop.probes.spawn import OnCut, spawn
from fable_loop.store.shared import Shared

T = TypeVar("T")
MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_QUICK_BYTES, _QUICK_SECONDS = 64 * 1024, 0.01
# One at a time, so that large documents cannot add up in memory.
_SLOW_LANE = ThreadPoolExecutor(1, "fable-loop-parse")


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    max_bytes: int = MAX_BODY
    # For logs: past `max_bytes`, read on and keep the end rather than the start.
    keep_end: bool = False


class Network(Protocol):
    async def send(self, request: Request, *, public_only: bool) -> Reply:
        """One exchange, with no redirect followed. Raises `LookFailed` when there is no reply."""

    async def close(self) -> None: ...


@dataclass
class Surroundings:
    permit: Permit
    config: Config
    environ: Mapping[str, str]
    secrets: Secrets
    shared: Shared
    network: Callable[[], Network]
    now: Callable[[], float]

    @property
    def project(self) -> Path:
        return Path(self.permit.project)

    @property
    def public_only(self) -> bool:
        return self.permit.remote and not self.config.http.allow_private_network

    @property
    def may_use_credentials(self) -> bool:
        return not self.permit.remote or self.config.http.allow_credentials

    async def secret(self, name: str) -> str | None:
        """Its value, which is hidden from then on; None if it is unset or this loop may not have it."""
        if not self.may_use_credentials:
            return None
        try:
            return await self.secrets.read(name, self.config.secrets.get(name))
        except MissingSecret as error:
            raise LookFailed(probe_error(str(error), "not sent")) from None

    async def fill_secrets(self, template: str, escape: Callable[[str], str] = str) -> str:
        values = {name: await self.secret(name) for name in REFERENCE.findall(template)}
        for name, value in values.items():
            if value is None:
                detail = f"The secret {name} is not set. {self.secrets.how_to_supply(name)}"
                raise LookFailed(probe_error(detail, "not sent"))
        return REFERENCE.sub(lambda found: escape(values[found[1]] or ""), template)


@dataclass
class Look:
    around: Surroundings
    memory: Memory
    # Durably spends one request. It does not return if the budget is gone or the loop has stopped.
    charge: Callable[[], Awaitable[None]]
    started_at: float
    deadline: float
    # When this loop's previous look ended; for the first look, when the loop started.
    previous_at: float
    # What a program had printed when the look was cut short.
    partial_output: str = ""

    def now(self) -> float:
        return self.around.now()

    async def fetch(self, request: Request, stop_at: Container[int] = ()) -> Reply:
        """Send, and follow redirects other than those in `stop_at`. Each hop is charged and checked."""
        for _ in range(MAX_REDIRECTS + 1):
            await self.charge()
            reply = await self.around.network().send(request, public_only=self.around.public_only)
            if reply.status not in _REDIRECTS or reply.status in stop_at or "location" not in reply.headers:
                return reply
            request = self._redirected(request, reply)
        raise LookFailed(probe_error(f"It redirects more than {MAX_REDIRECTS} times.", reply.transport))

    def _redirected(self, request: Request, reply: Reply) -> Request:
        try:
            url = urljoin(request.url, reply.headers["location"])
            crosses = origin(url) != origin(request.url)
        except ValueError:
            raise LookFailed(probe_error("It redirects to an invalid address.", reply.transport)) from None
        if request.method == "POST" and reply.status < 307:
            request = replace(request, method="GET", body=None)
        if request.method == "POST" or (crosses and self.around.secrets.appears_in(url)):
            detail = f"It redirects to {quote(urlsplit(url).hostname)}, which would pass on a POST or a secret."
            raise LookFailed(probe_error(detail, reply.transport))
        if reason := starts_work(url):
            raise LookFailed(probe_error(f"It redirects to an address that is not read: {reason}", reply.transport))
        headers = {name: value for name, value in request.headers.items() if not crosses or name.lower() == "accept"}
        return replace(request, url=url, headers=headers)

    async def run(self, argv: Sequence[str], cwd: str | None = None, on_cut: OnCut = None) -> Completed:
        """Run a program with no shell and no input. It and its children end when the look does."""
        await self.charge()
        return await spawn(argv, cwd, self.around.environ, on_cut)


def origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


async def in_slow_lane(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_SLOW_LANE, work)


async def read_content(content: Content, judge: Callable[[Content], T]) -> T:
    """Judge small content on the spot, and anything large or slow where it delays no other loop."""
    if len(content.data) <= _QUICK_BYTES:
        try:
            return judge(replace(content, pattern_seconds=_QUICK_SECONDS))
        except TooCostly:
            pass
    try:
        return await in_slow_lane(lambda: judge(replace(content)))
    except TooCostly as error:
        raise LookFailed(unknown(f"No value could be read: {error}.")) from None
