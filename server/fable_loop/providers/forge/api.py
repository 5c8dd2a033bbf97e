"""A forge's REST API, read cheaply: conditional requests, and replies shared between loops."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field, replace
from types import GenericAlias
from typing import Any, TypeVar, cast

import anyio
from pydantic import ValidationError

from fable_loop.core.observation import LookFailed, probe_error, unknown
from fable_loop.core.text import digest
from fable_loop.probing.context import Request
from fable_loop.probing.look import origin
from fable_loop.providers.forge.connection import Connection, Page
from fable_loop.providers.forge.replies import Denied, Garbled, adapter, next_page, parse, skew_of

T = TypeVar("T")
MAX_PAGES, _PAGE_SIZE = 30, 100
MAX_LOG_BYTES = 8 * 2**20
# How long a lazy read keeps its answer: briefly while asking is free, and long once it costs quota.
_REST_IF_FREE, _REST_IF_COSTLY = 25.0, 600.0
_KEEP_SECONDS, _CLAIM_SECONDS, _CLAIM_POLL = 900.0, 5.0, 0.05
_OPTIONAL_RETRIES = 2


@dataclass
class Api(Connection):
    """Asking for the same thing twice sends one request."""

    read_ago: float = 0.0
    # How far the forge's clock is ahead of ours, by the newest reply.
    skew: float = 0.0
    # When the oldest reply that this look relies on was asked for.
    oldest: float = float("inf")
    # Addresses that were redirected, and where to.
    moved: dict[str, str] = field(default_factory=dict)
    # Like `oldest`, but leaving out replies that were kept from earlier looks.
    as_of: float = float("inf")
    _read: set[str] = field(default_factory=set)
    _newest: float = 0.0

    async def get(self, path: str, shape: type[T], *, lazily: bool = False) -> T:
        return cast(T, (await self._page(self.session.endpoint.api + path, shape, lazily)).data)

    async def private(self, path: str, shape: type[T]) -> T:
        """For a reply that may hold outsiders' words, and so is neither shared nor stored."""
        return cast(T, (await self._private_page(self.session.endpoint.api + path, shape)).data)

    async def private_list(self, path: str, shape: type[T], *, afresh: bool = False) -> list[T]:
        """Every page of a private list that grows at its end.

        A page keeps its ETag when another comes after it. So a full one is looked past, and `afresh` asks for the last
        one whole if it could be full on a server with smaller pages.
        """
        url = first = f"{self.session.endpoint.api}{path}?per_page={_PAGE_SIZE}"
        pages: list[list[T]] = []
        for number in range(2, MAX_PAGES + 2):
            last = self.session.pages.get(url) if afresh and url not in self._read else None
            size = len(last.data) if last and not last.next else 0
            if size and (size % 10 == 0 or size in map(len, pages)):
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

    async def shared(self, name: str, shape: type[T], read: Callable[[], Awaitable[T]]) -> T:
        """For what takes more than a GET. Loops that ask under one name share the answer."""

        async def fetch(_: Page | None) -> Page:
            began = self.look.now()
            return Page(await read(), "", "", began, self.skew, costly=True)

        await self._open()
        return cast(T, (await self._once(self._key(name, shape), shape, None, fetch)).data)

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
        key, own = self._key(url, shape), self.session.pages.get(url)
        theirs = self._shared(key, shape, own)
        if lazily and own and not self._is_fresh(theirs):
            last = theirs or own
            if self.look.now() - last.at < (_REST_IF_COSTLY if last.costly else _REST_IF_FREE):
                return last
        page = await self._once(key, shape, own, lambda last: self._fetch(url, shape, last, is_first=own is None))
        self._read.add(url)
        return page

    def _is_fresh(self, page: Page | None) -> bool:
        return page is not None and page.at > self.look.previous_at

    async def _once(
        self, key: str, shape: Any, own: Page | None, fetch: Callable[[Page | None], Awaitable[Page]]
    ) -> Page:
        """Of the loops that want a reply since their last look, one asks for it."""
        shared = self.look.context.shared
        while True:
            if (theirs := self._shared(key, shape, own)) and self._is_fresh(theirs):
                self.read_ago = max(self.read_ago, self.look.now() - theirs.at)
                return theirs
            if shared.claim(f"reading:{key}", _CLAIM_SECONDS):
                break
            await anyio.sleep(_CLAIM_POLL)
        try:
            page = await fetch(theirs or own)
            data = self.hidden(adapter(shape).dump_python(page.data, mode="json", by_alias=True))
            shared.put(key, {**asdict(replace(page, data=None)), "data": data}, _KEEP_SECONDS)
        finally:
            shared.drop(f"reading:{key}")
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
        costly = anonymous or bool(last and etag and (last.costly or not is_first))
        return Page(parse(reply, shape), reply.headers.get("etag", ""), next_url, began, skew, costly)
