"""A forge's REST API, read cheaply: conditional requests, replies shared between loops, and a quota left over."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from types import GenericAlias
from typing import Any, TypeVar, cast

import anyio
from pydantic import ValidationError

from fable_loop.core.durations import show_duration
from fable_loop.core.http_rules import Reply, is_rate_limited, requested_wait
from fable_loop.core.observation import LookFailed, probe_error, retryable, unknown
from fable_loop.core.text import digest
from fable_loop.core.transports import NOT_SENT
from fable_loop.probing.context import Request
from fable_loop.probing.look import Look, origin
from fable_loop.providers.checkout import output_of
from fable_loop.providers.forge.hosts import Endpoint, web_host, without_tokens
from fable_loop.providers.forge.memory import ForgeMemory
from fable_loop.providers.forge.replies import Denied, Garbled, adapter, failure_of, next_page, parse, skew_of

T = TypeVar("T")
MAX_PAGES, _PAGE_SIZE = 30, 100
MAX_LOG_BYTES = 8 * 2**20
# How long a lazy read keeps its answer: briefly while asking is free, and long once it costs quota.
_REST_IF_FREE, _REST_IF_COSTLY = 25.0, 600.0
_RESERVED_SHARE, _LEAST_RESERVE = 0.05, 5
_KEEP_SECONDS, _CLAIM_SECONDS, _CLAIM_POLL = 900.0, 5.0, 0.05
_FIRST_PAUSE, _LONGEST_PAUSE = 60.0, 900.0
_OPTIONAL_RETRIES = 2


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
class Api:
    """Serves one look. Asking for the same thing twice sends one request."""

    session: Session
    look: Look[ForgeMemory]
    transport: str = "shared reply"
    setback: str = ""
    wait_at_least: float = 0.0
    # Seconds between requests at which the spare quota lasts until it is renewed.
    spacing: float = 0.0
    spent: int = 0
    at_reserve: bool = False
    read_ago: float = 0.0
    # How far the forge's clock is ahead of ours, by the newest reply.
    skew: float = 0.0
    # When the oldest reply that this look relies on was asked for.
    oldest: float = float("inf")
    # Addresses that were redirected, and where to.
    moved: dict[str, str] = field(default_factory=dict)
    # Like `oldest`, but leaving out replies that were kept from earlier looks.
    as_of: float = float("inf")
    # Names a quota that is apart from the usual one.
    quota: str = ""
    _read: set[str] = field(default_factory=set)
    _newest: float = 0.0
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

    async def get(self, path: str, shape: type[T], *, lazily: bool = False) -> T:
        return cast(T, (await self._page(self.session.endpoint.api + path, shape, lazily)).data)

    async def private(self, path: str, shape: type[T]) -> T:
        """For a reply that may hold outsiders' words, and so is neither shared nor stored."""
        return cast(T, (await self._private_page(self.session.endpoint.api + path, shape)).data)

    async def private_list(self, path: str, shape: type[T], *, afresh: bool = False) -> list[T]:
        """Every page of a private list that grows at its end.

        A page keeps its ETag when another comes after it. So a full one is looked past, and `afresh` asks for the last
        one whole, in case this server's pages are smaller.
        """
        url = first = f"{self.session.endpoint.api}{path}?per_page={_PAGE_SIZE}"
        pages: list[list[T]] = []
        for number in range(2, MAX_PAGES + 2):
            if afresh and url not in self._read and (last := self.session.pages.get(url)) and not last.next:
                del self.session.pages[url]
            page = await self._private_page(url, GenericAlias(list, shape))
            is_repeated = bool(page.data) and page.data in pages
            pages += [] if is_repeated else [page.data]
            if not page.next and (is_repeated or len(page.data) != _PAGE_SIZE):
                return [item for items in pages for item in items]
            url = page.next if page.next and origin(page.next) == origin(first) else f"{first}&page={number}"
        raise LookFailed(probe_error(f"It has more than {MAX_PAGES} pages of comments, which is too many to watch."))

    async def background(self, path: str, shape: type[T]) -> T:
        """What is about other commits decides nothing by itself, so any shared reply that is still kept will do."""
        await self._open()
        page = self._shared(self._key(self.session.endpoint.api + path, shape), shape, None)
        return cast(T, page.data) if page else await self.get(path, shape)

    async def maybe(self, path: str, shape: type[T], *, lazily: bool = False) -> T | None:
        try:
            return await self.get(path, shape, lazily=lazily)
        except Denied:
            return None

    async def optional(self, path: str, shape: type[T], *, lazily: bool = False) -> T | None:
        """For what a verdict can do without: a server's error is no answer too, though an outage is retried first."""
        try:
            return await self.maybe(path, shape, lazily=lazily)
        except Garbled as failed:
            retries = self.look.memory.optional_retries
            is_outage = failed.observation.classification == "retryable_error" and not failed.observation.failure
            if not is_outage or retries >= _OPTIONAL_RETRIES:
                return None
            self.look.memory.optional_retries = retries + 1
            raise

    async def pages(self, path: str, shape: type[T], *, lazily: bool = False, partly: bool = False) -> list[T]:
        url, found = f"{self.session.endpoint.api}{path}{'&' if '?' in path else '?'}per_page=100", []
        for _ in range(MAX_PAGES):
            page = await self._page(url, shape, lazily)
            found.append(page.data)
            if not page.next:
                return found
            if origin(page.next) != origin(url):
                raise LookFailed(unknown("The next page of a list is on another host, so it was not read."))
            url = page.next
        if partly:
            return found
        raise LookFailed(probe_error(f"A list has more than {MAX_PAGES} pages. Wait on one run with run_id."))

    async def post(self, url: str, body: object, shape: type[T]) -> T:
        """For GraphQL, whose quota is its own: when that is spent, the other reads go on."""
        apart = replace(self, quota=" graphql", _is_open=False)
        request = Request(url, "POST", {"Content-Type": "application/json"}, json.dumps(body).encode())
        try:
            return cast(T, parse(await apart._send(request), shape))
        finally:
            self.setback = apart.setback

    async def log(self, path: str) -> str:
        request = Request(self.session.endpoint.api + path, max_bytes=MAX_LOG_BYTES, keep_end=True)
        return (await self._send(request)).text

    def hidden(self, value: T) -> T:
        """JSON that is fit to be stored."""
        if isinstance(value, dict):
            return cast(T, {self.hidden(key): self.hidden(item) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return cast(T, [self.hidden(item) for item in value])
        return cast(T, self.look.context.secrets.hide_known(value)) if isinstance(value, str) else value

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

    async def _page(self, url: str, shape: Any, lazily: bool) -> Page:
        await self._open()
        if url not in self._read:
            self.session.pages[url] = await self._current(url, shape, lazily)
        page = self.session.pages[url]
        if url in self._read:
            self.as_of = min(self.as_of, page.at)
        self.oldest = min(self.oldest, page.at)
        if page.at >= self._newest:
            self.skew, self._newest = page.skew, page.at
        return page

    async def _private_page(self, url: str, shape: Any) -> Page:
        await self._open()
        if url not in self._read:
            self.session.pages[url] = await self._fetch(url, shape, self.session.pages.get(url), is_first=False)
            self._read.add(url)
        return self.session.pages[url]

    def _key(self, url: str, shape: Any) -> str:
        return f"reply:{self._account}:{digest(f'{url} {shape}')}"

    async def _current(self, url: str, shape: Any, lazily: bool) -> Page:
        look, own = self.look, self.session.pages.get(url)
        key = self._key(url, shape)
        while True:
            theirs = self._shared(key, shape, own)
            if theirs and theirs.at > look.previous_at:
                self.read_ago = max(self.read_ago, look.now() - theirs.at)
                self._read.add(url)
                return theirs
            if lazily and own and look.now() - own.at < (_REST_IF_COSTLY if own.costly else _REST_IF_FREE):
                return own
            if look.context.shared.claim(f"reading:{key}", _CLAIM_SECONDS):
                break
            await anyio.sleep(_CLAIM_POLL)
        try:
            page = await self._fetch(url, shape, theirs or own, is_first=own is None)
            data = self.hidden(adapter(shape).dump_python(page.data, mode="json", by_alias=True))
            look.context.shared.put(key, {**asdict(replace(page, data=None)), "data": data}, _KEEP_SECONDS)
        finally:
            look.context.shared.drop(f"reading:{key}")
        self._read.add(url)
        return page

    def _shared(self, key: str, shape: Any, own: Page | None) -> Page | None:
        stored = self.look.context.shared.get(key)
        try:
            # One from the future was stored before the clock was set back, and may be of any age.
            if not stored or stored["at"] > self.look.now() or (own and stored["at"] <= own.at):
                return None
            return Page(**{**stored, "data": adapter(shape).validate_python(stored["data"])})
        except (ValidationError, TypeError, KeyError):
            # Another version of this program wrote it.
            return None

    async def _fetch(self, url: str, shape: Any, last: Page | None, *, is_first: bool) -> Page:
        began, etag = self.look.now(), last.etag if last else ""
        reply = await self._send(Request(url, headers={"If-None-Match": etag} if etag else {}))
        if reply.url != url:
            self.moved[url] = reply.url
        next_url = next_page(reply)
        skew, anonymous = skew_of(reply, self.look.now()), not self.session.token
        if reply.status == 304 and last:
            return replace(last, next=next_url or last.next, at=began, skew=skew, costly=anonymous)
        costly = anonymous or (bool(etag) and not is_first)
        return Page(parse(reply, shape), reply.headers.get("etag", ""), next_url, began, skew, costly)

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
