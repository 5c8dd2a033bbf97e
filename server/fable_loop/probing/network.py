"""One HTTP exchange, bounded in size, with the address checked at the moment of connecting."""

import asyncio
import errno
import ipaddress
import os
import socket
import ssl
import sys
import time
import urllib.request
import zlib
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from functools import cached_property, lru_cache, partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from fable_loop import __version__
from fable_loop.core.addresses import forbidden, is_loopback
from fable_loop.core.http_rules import Reply, judge_error, requested_wait
from fable_loop.core.observation import LookFailed, probe_error, retryable, unknown
from fable_loop.core.text import quote
from fable_loop.probing.connecting import judge_connect_error, resolve
from fable_loop.probing.context import Request
from fable_loop.probing.look import in_slow_lane

_PER_HOST, _IN_FLIGHT = 100, 200
# A body past this size waits in a nameless temporary file, so that many cannot add up in memory.
_LARGE, _LARGE_AT_ONCE = 128 * 1024, 2
_LONGEST_HEADER = 32 * 1024
_EXCUSE_SECONDS = 1.0
_MOST_READ = 500 * 2**20
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


class HttpNetwork:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._proxy_for = lru_cache(maxsize=1024)(self._find_proxy)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def send(self, request: Request, *, public_only: bool) -> Reply:
        host = ""
        try:
            url = URL(request.url)
            host = url.raw_host or ""
            if reason := forbidden(host, public_only=public_only):
                raise LookFailed(probe_error(f"Refused: {reason}.", "not sent"))
            if proxy := self._proxy_for(url.scheme, host, url.port):
                # The proxy connects for us, so our own look-up is the best check there is.
                with suppress(socket.gaierror):
                    await resolve(host, url.port or 0, public_only=public_only)
            async with self._session(public_only and not proxy).request(
                request.method,
                url,
                headers=request.headers,
                data=request.body,
                proxy=proxy,
                ssl=self._tls if url.scheme == "https" else True,
                allow_redirects=False,
            ) as response:
                headers: dict[str, str] = {}
                for name, value in response.headers.items():
                    name = name.lower()
                    headers[name] = f"{headers[name]}, {value}" if name in headers else value
                return await self._finish(Reply(response.status, headers, b"", request.url), response, request)
        except aiohttp.ClientHttpProxyError as error:
            raise LookFailed(judge_error(Reply(error.status, {}, b"(from the proxy)", ""), 0)) from None
        except aiohttp.ClientProxyConnectionError:
            raise LookFailed(retryable("The proxy cannot be reached.", "proxy unreachable")) from None
        except aiohttp.ClientSSLError as error:
            detail = f"The certificate or TLS set-up was refused: {quote(str(error.os_error))}."
            raise LookFailed(probe_error(detail, "TLS error")) from None
        except aiohttp.ClientConnectorError as error:
            raise LookFailed(judge_connect_error(host, error.os_error)) from None
        except (ValueError, aiohttp.NonHttpUrlClientError) as error:
            raise LookFailed(probe_error(f"The request is not valid ({type(error).__name__}).", "not sent")) from None
        except (aiohttp.ClientError, OSError) as error:
            raise _broken(error) from None

    async def _finish(self, head: Reply, response: aiohttp.ClientResponse, request: Request) -> Reply:
        """Add the body. A wait that the head asks for holds however the body turns out."""
        if head.status == 429 or (head.status >= 400 and "retry-after" in head.headers):
            with suppress(LookFailed, TimeoutError):
                async with asyncio.timeout(_EXCUSE_SECONDS):
                    return await self._read(head, response, request)
            return head
        try:
            return await self._read(head, response, request)
        except LookFailed as failed:
            raise LookFailed(failed.observation.changed(wait_at_least=requested_wait(head, time.time()))) from None

    async def _read(self, head: Reply, response: aiohttp.ClientResponse, request: Request) -> Reply:
        total, most = 0, request.max_bytes
        with SpooledTemporaryFile(_LARGE) as spool:
            async with aclosing(_pieces(response)) as pieces:
                async for piece in pieces:
                    spool.write(piece)
                    total += len(piece)
                    if total > (_MOST_READ if request.keep_end else most):
                        break
                    if spool.tell() > 4 * most:
                        _keep_end(spool, most)
                    if total > _LARGE:
                        await asyncio.sleep(0)
            size = min(total, most, _LARGE if total > most and not request.keep_end else most)
            spool.seek(spool.tell() - size if request.keep_end else 0)
            if size > _LARGE:
                async with self._large:
                    # It will be judged in the slow lane, so it stays on disk until that is free.
                    await in_slow_lane(lambda: None)
            return Reply(head.status, head.headers, spool.read(size), head.url, total > most)

    def _session(self, public_only: bool) -> aiohttp.ClientSession:
        if public_only not in self._sessions:
            self._sessions[public_only] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=_IN_FLIGHT,
                    limit_per_host=_PER_HOST,
                    resolver=_Resolver(),
                    socket_factory=partial(_checked_socket, public_only),
                ),
                headers={"User-Agent": f"fable-loop/{__version__}", "Accept-Encoding": "gzip"},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                read_bufsize=_LARGE // 2,
                max_field_size=_LONGEST_HEADER,
            )
            # It would silently send a request again when a connection drops, and we count every request.
            self._sessions[public_only]._retry_connection = False
        return self._sessions[public_only]

    def _find_proxy(self, scheme: str, host: str, port: int | None) -> str | None:
        proxies = urllib.request.getproxies()
        proxy = proxies.get(scheme) or proxies.get("all")
        if not proxy or is_loopback(host) or urllib.request.proxy_bypass(f"{host}:{port}"):
            return None
        if any(_is_in_range(host, entry.strip()) for entry in proxies.get("no", "").split(",")):
            return None
        if proxy.lower().startswith("socks"):
            detail = "A SOCKS proxy is not supported: set HTTPS_PROXY and HTTP_PROXY, or add the host to NO_PROXY."
            raise LookFailed(probe_error(detail, "not sent"))
        return proxy if "://" in proxy else f"http://{proxy}"

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = _system_trust()
        for name in _CA_VARIABLES:
            if path := self._environ.get(name):
                try:
                    context.load_verify_locations(path)
                except OSError:
                    raise LookFailed(probe_error(f"{name} names no readable certificates.", "not sent")) from None
        return context


class _Resolver(AbstractResolver):
    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await resolve(host, port, public_only=False)
        ]

    async def close(self) -> None:
        pass


def _system_trust() -> ssl.SSLContext:
    if sys.platform == "linux":
        # There truststore reads the whole bundle again for each connection, which holds up every loop.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        if context.cert_store_stats()["x509"]:
            return context
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _is_in_range(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _checked_socket(public_only: bool, address: Any) -> socket.socket:
    family, kind, protocol, _, (host, *_) = address
    if reason := forbidden(host, public_only=public_only):
        raise PermissionError(errno.EACCES, reason)
    return socket.socket(family, kind, protocol)


async def _pieces(response: aiohttp.ClientResponse) -> AsyncGenerator[bytes, None]:
    """The body, inflated a little at a time."""
    encoding = ",".join(response.headers.getall("content-encoding", ["identity"])).strip().lower()
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding in ("gzip", "x-gzip") else None
    has_begun = False
    try:
        while received := await response.content.readany():
            if not inflater and encoding not in ("identity", ""):
                raise _unreadable(f"has the encoding {quote(encoding, 40)}; only plain gzip is read")
            has_begun = True
            while received:
                piece, received = _inflate(inflater, received) if inflater else (received, b"")
                yield piece
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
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
    return LookFailed(retryable(f"The reply broke off ({type(error).__name__}).", "broken reply"))


def _unreadable(why: str) -> LookFailed:
    return LookFailed(unknown(f"The body {why}.", "unreadable body"))
