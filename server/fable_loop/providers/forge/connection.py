"""Requests to a forge: its token, its rate limits, and a quota left over."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from fable_loop.core.durations import show_duration
from fable_loop.core.http_rules import Reply, is_rate_limited, requested_wait
from fable_loop.core.observation import LookFailed, retryable
from fable_loop.core.text import digest
from fable_loop.core.transports import NOT_SENT
from fable_loop.probing.context import Request
from fable_loop.probing.look import Look
from fable_loop.providers.checkout import output_of
from fable_loop.providers.forge.hosts import Endpoint, web_host, without_tokens
from fable_loop.providers.forge.memory import ForgeMemory
from fable_loop.providers.forge.replies import failure_of, skew_of

_RESERVED_SHARE, _LEAST_RESERVE = 0.05, 5
_FIRST_PAUSE, _LONGEST_PAUSE = 60.0, 900.0


@dataclass(frozen=True)
class Page:
    data: Any
    etag: str
    next: str
    # When its request began, and how far the forge's clock was ahead of ours.
    at: float
    skew: float
    costly: bool


@dataclass
class Session:
    """What outlives one look, but must not be stored."""

    endpoint: Endpoint
    headers: dict[str, str]
    token: str | None = None
    pages: dict[str, Page] = field(default_factory=dict)


@dataclass
class Connection:
    """Serves one look."""

    session: Session
    look: Look[ForgeMemory]
    transport: str = "shared reply"
    setback: str = ""
    wait_at_least: float = 0.0
    # Seconds between requests at which the spare quota lasts until it is renewed.
    spacing: float = 0.0
    spent: int = 0
    at_reserve: bool = False
    # Names a quota that is apart from the usual one.
    quota: str = ""
    _is_open: bool = False

    async def _open(self) -> None:
        """A pause holds back the next look, not the rest of this one."""
        if self._is_open:
            return
        if self.session.token is None:
            self.session.token = await self._find_token()
        if seconds := self.look.context.shared.paused_for(self._account):
            detail = (
                f"The rate limit is spent or nearly so, and loops that share it pause for {show_duration(seconds)}."
            )
            raise LookFailed(retryable(f"{detail} {self.token_advice}".strip(), NOT_SENT, seconds))
        self._is_open = True

    async def has_token(self) -> bool:
        await self._open()
        return bool(self.session.token)

    @property
    def token_advice(self) -> str:
        context, endpoint = self.look.context, self.session.endpoint
        if self.session.token:
            return ""
        if not context.may_use_credentials:
            return "No token was used, as this server's config has no http.allow_credentials."
        host = endpoint.login[-1] if endpoint.login else web_host(endpoint.api)
        login = f"run `{endpoint.login[0]} auth login --hostname {host}`, or " if endpoint.login else ""
        if endpoint.token_names:
            return f"No token was found: {login}{context.secrets.how_to_supply(endpoint.token_names[0])}"
        return f"No token belongs to {host}: {login}name that host in {endpoint.host_variable} beside its token."

    @property
    def _account(self) -> str:
        return digest(f"{self.session.endpoint.api} {self.session.token}{self.quota}")

    async def _find_token(self) -> str:
        context, endpoint = self.look.context, self.session.endpoint
        if not context.may_use_credentials:
            return ""
        for name in endpoint.token_names:
            if token := await context.secret(name):
                return token
        environ = without_tokens(context.environ)
        token = await output_of(endpoint.login, None, environ) if endpoint.login else ""
        if not re.fullmatch(r"[!-~]+", token):
            return ""
        if endpoint.any_login and token == await output_of(endpoint.any_login, None, environ):
            return ""
        context.secrets.remember(token)
        return token

    async def _send(self, request: Request) -> Reply:
        await self._open()
        try:
            return await self._accepted(request)
        except LookFailed as failed:
            # The reader may do without this reply, but the record must still tell of it.
            if failed.observation.classification == "retryable_error":
                self.setback = failed.observation.transport
            raise

    async def _accepted(self, request: Request) -> Reply:
        reply = await self._exchange(request)
        if reply.status == 401 and (token := await self._find_token()) and token != self.session.token:
            self.session.token = token
            reply = await self._exchange(request)
        now, memory = self.look.now(), self.look.memory
        self.transport = reply.transport
        if is_rate_limited(reply):
            memory.times_limited = times = memory.times_limited + 1
            seconds = requested_wait(reply, now) or min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(times - 1, 10))
            self.look.context.shared.pause(self._account, seconds)
            self._is_open = False
            raise LookFailed(retryable(f"Rate limited. {self.token_advice}".strip(), reply.transport, seconds))
        self._ration(reply, now)
        if reply.status in (200, 304):
            return reply
        raise failure_of(reply, now, self.token_advice)

    async def _exchange(self, request: Request) -> Reply:
        headers = {**self.session.headers, **request.headers}
        if self.session.token:
            headers["Authorization"] = f"Bearer {self.session.token}"
        reply = await self.look.fetch(replace(request, headers=headers))
        self.spent += reply.status != 304 or not self.session.token
        return reply

    def _ration(self, reply: Reply, now: float) -> None:
        """Slow down as the quota runs low, and stop short of the part that is the person's."""
        self.wait_at_least = max(self.wait_at_least, requested_wait(reply, now))
        prefix = "x-ratelimit-" if "x-ratelimit-limit" in reply.headers else "ratelimit-"
        try:
            limit, left, reset = (int(reply.headers[prefix + name]) for name in ("limit", "remaining", "reset"))
        except (KeyError, ValueError):
            return
        renewed_in = min(3600.0, reset - now - skew_of(reply, now))
        reserve = max(_LEAST_RESERVE, limit * _RESERVED_SHARE)
        if left <= reserve:
            self.look.context.shared.pause(self._account, renewed_in)
            self.wait_at_least, self.at_reserve = max(self.wait_at_least, renewed_in), True
        elif not self.session.token or left < 2 * reserve:
            self.spacing = renewed_in / max(1.0, left - reserve)
