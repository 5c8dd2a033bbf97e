"""One HTTP exchange, bounded in size, with the address checked at the moment of connecting."""

import base64
import os
import socket
import ssl
import string
import time
import zlib
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, nullcontext, suppress
from functools import lru_cache
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import quote as percent_encode
from urllib.parse import urlsplit

import anyio
import httpcore2
import httpx2

from fable_loop.core.addresses import forbidden
from fable_loop.core.http_rules import Reply, judge_error, requested_wait
from fable_loop.core.observation import LookFailed, probe_error, retryable, unknown
from fable_loop.core.text import quote
from fable_loop.core.transports import NOT_SENT
from fable_loop.core.version import __version__
from fable_loop.probing.connecting import resolve
from fable_loop.probing.context import Request
from fable_loop.probing.pool import Pool, Route, proxy_for
from fable_loop.probing.slow_lane import in_slow_lane

# A body past this size waits in a nameless temporary file, so that many cannot add up in memory.
_LARGE, _LARGE_AT_ONCE = 128 * 1024, 2
_EXCUSE_SECONDS, _PAGE_SECONDS = 1.0, 5.0
_MOST_READ = 500 * 2**20
_USUAL_HEADERS = {"User-Agent": f"fable-loop/{__version__}", "Accept": "*/*", "Accept-Encoding": "gzip"}
_TRUST_IT = "If it is self-signed or a company's own, name the certificate bundle in SSL_CERT_FILE."
_INVALID = (ValueError, httpx2.InvalidURL, httpcore2.LocalProtocolError)
_BROKEN = (httpcore2.NetworkError, httpcore2.RemoteProtocolError, httpcore2.TimeoutException, OSError)


class HttpNetwork:
    """Proxies and extra certificates come from `environ`, and never from the process's own environment."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ, self._pool, self._large = environ, Pool(environ), anyio.Semaphore(_LARGE_AT_ONCE)
        self._route = lru_cache(maxsize=1024)(self._find_route)

    async def close(self) -> None:
        await self._pool.close()

    async def send(self, request: Request, *, public_only: bool) -> Reply:
        try:
            route = self._route(*urlsplit(request.url)[:2], public_only)
            if route.proxy:
                # The proxy connects for us, so our own look-up is the best check there is.
                with suppress(socket.gaierror):
                    await resolve(route.origin.raw_host.decode(), route.origin.port or 0, public_only=public_only)
            async with self._pool.exchange(route, _on_the_wire(request, route)) as response:
                head = Reply(response.status, _headers(response), b"", request.url)
                return await self._finish(head, response, request)
        except httpcore2.ProxyError as error:
            raise LookFailed(judge_error(Reply(int(str(error)[:3]), {}, b"(from the proxy)", ""), 0)) from None
        except _BROKEN as error:
            raise _broken(error) from None
        except _INVALID as error:
            raise LookFailed(probe_error(f"The request is not valid ({type(error).__name__}).", NOT_SENT)) from None

    def _find_route(self, scheme: str, authority: str, public_only: bool) -> Route:
        origin = httpx2.URL(f"{scheme}://{authority}")
        if scheme not in ("http", "https") or not origin.host:
            raise httpx2.InvalidURL(scheme)
        if reason := forbidden(origin.raw_host.decode(), public_only=public_only):
            raise LookFailed(probe_error(f"Refused: {reason}.", NOT_SENT))
        return Route(origin, proxy_for(origin, self._environ), public_only)

    async def _finish(self, head: Reply, response: httpcore2.Response, request: Request) -> Reply:
        """Add the body. A wait that the head asks for holds however the body turns out."""
        if head.status == 429 or (head.status >= 400 and "retry-after" in head.headers):
            with suppress(LookFailed), anyio.move_on_after(_EXCUSE_SECONDS):
                return await self._read(head, response, request)
            return head
        try:
            return await self._read(head, response, request)
        except LookFailed as failed:
            raise LookFailed(failed.observation.changed(wait_at_least=requested_wait(head, time.time()))) from None

    async def _read(self, head: Reply, response: httpcore2.Response, request: Request) -> Reply:
        total, most = 0, request.max_bytes
        with SpooledTemporaryFile(_LARGE) as spool:
            with anyio.move_on_after(_patience(head)) if request.start_only else nullcontext() as patience:
                async with aclosing(_pieces(head, response)) as pieces:
                    async for piece in pieces:
                        spool.write(piece)
                        total += len(piece)
                        if total > (_MOST_READ if request.keep_end else most):
                            break
                        if spool.tell() > 4 * most:
                            _keep_end(spool, most)
                        if total > _LARGE:
                            await anyio.lowlevel.checkpoint()
            size = min(total, most, _LARGE if total > most and not request.keep_end else most)
            spool.seek(spool.tell() - size if request.keep_end else 0)
            if size > _LARGE:
                async with self._large:
                    # It will be judged in the slow lane, so it stays on disk until that is free.
                    await in_slow_lane(lambda: None)
            return Reply(
                head.status,
                head.headers,
                spool.read(size),
                head.url,
                total > most or bool(patience and patience.cancelled_caught),
            )


def _on_the_wire(request: Request, route: Route) -> httpcore2.Request:
    """The path and query go out as they were written, since a signed address breaks if it is tidied."""
    origin, parts = route.origin, urlsplit(request.url)
    target = f"{parts.path or '/'}{'?' if parts.query else ''}{parts.query}"
    target = percent_encode(target, string.punctuation, errors="surrogateescape")
    usual = {"Host": origin.netloc.decode(), **_USUAL_HEADERS}
    if origin.userinfo:
        usual["Authorization"] = f"Basic {base64.b64encode(f'{origin.username}:{origin.password}'.encode()).decode()}"
    if request.body or request.method == "POST":
        usual["Content-Length"] = str(len(request.body or b""))
    named = {name.lower(): (name, value.encode()) for name, value in (*usual.items(), *request.headers.items())}
    url = httpcore2.URL(scheme=origin.raw_scheme, host=origin.raw_host, port=origin.port, target=target)
    return httpcore2.Request(request.method, url, headers=list(named.values()), content=request.body)


def _headers(response: httpcore2.Response) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.headers:
        name, value = raw_name.decode().lower(), raw_value.decode(errors="surrogateescape")
        joint = "\n" if name == "set-cookie" else ", "
        headers[name] = f"{headers[name]}{joint}{value}" if name in headers else value
    return headers


def _patience(head: Reply) -> float:
    """How long a status check waits for the start of the body, which may show a sign-in form or an error."""
    kind = head.headers.get("content-type", "").lower()
    seconds = 0.0 if "event-stream" in kind else _PAGE_SECONDS if "html" in kind else _EXCUSE_SECONDS
    return min(seconds, (anyio.current_effective_deadline() - anyio.current_time()) / 2)


async def _pieces(head: Reply, response: httpcore2.Response) -> AsyncGenerator[bytes, None]:
    """The body, inflated a little at a time."""
    encoding = head.headers.get("content-encoding", "").strip().lower()
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding in ("gzip", "x-gzip") else None
    has_begun = False
    try:
        async for received in response.aiter_stream():
            if not inflater and encoding not in ("identity", ""):
                raise _unreadable(f"has the encoding {quote(encoding, 40)}; only plain gzip is read")
            has_begun = True
            while received:
                piece, received = _inflate(inflater, received) if inflater else (received, b"")
                yield piece
    except _BROKEN as error:
        raise _broken(error) from None
    if inflater and has_begun and not inflater.eof:
        raise _unreadable("ends in the middle of its gzip stream")


def _keep_end(spool: IO[bytes], size: int) -> None:
    spool.seek(-size, os.SEEK_END)
    end = spool.read()
    spool.seek(0)
    spool.truncate()
    spool.write(end)


def _inflate(inflater: Any, received: bytes) -> tuple[bytes, bytes]:
    try:
        piece = inflater.decompress(received, _LARGE)
    except zlib.error:
        raise _unreadable("is not valid gzip") from None
    if inflater.unused_data:
        raise _unreadable("goes on after its gzip stream")
    return piece, inflater.unconsumed_tail


def _broken(error: Exception) -> LookFailed:
    if isinstance(error, httpcore2.ConnectError) and isinstance(error.args[0], ssl.SSLError):
        cause = error.args[0]
        advice = (
            _TRUST_IT if isinstance(cause, ssl.SSLCertVerificationError) else "If it speaks plain HTTP, use http://."
        )
        detail = f"The certificate or TLS set-up was refused: {quote(str(error))}. {advice}"
        return LookFailed(probe_error(detail, "TLS error"))
    return LookFailed(retryable(f"The reply broke off ({type(error).__name__}).", "broken reply"))


def _unreadable(why: str) -> LookFailed:
    return LookFailed(unknown(f"The body {why}.", "unreadable body"))
