"""One HTTP exchange, bounded in size, with the address checked at the moment of connecting."""

import asyncio
import errno
import socket
import ssl
import urllib.request
import zlib
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from fable_loop import __version__
from fable_loop.core.addresses import forbidden, is_loopback
from fable_loop.core.http_rules import Reply, judge_error
from fable_loop.core.observation import LookFailed, probe_error, retryable, unknown
from fable_loop.core.text import quote
from fable_loop.probes.connecting import judge_connect_error, resolve
from fable_loop.probes.look import Request

_PER_HOST, _IN_FLIGHT = 100, 200
# Bodies past this size are read a few at a time, so that many large replies cannot add up.
_LARGE, _LARGE_AT_ONCE = 256 * 1024, 6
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
                body, truncated = await self._read(response, request)
                return Reply(response.status, headers, body, request.url, truncated)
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
            raise LookFailed(retryable(f"The reply broke off ({type(error).__name__}).", "broken reply")) from None

    async def _read(self, response: aiohttp.ClientResponse, request: Request) -> tuple[bytes, bool]:
        encoding = ",".join(response.headers.getall("content-encoding", ["identity"])).strip().lower()
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding in ("gzip", "x-gzip") else None
        body, total, has_turn = bytearray(), 0, False
        async with AsyncExitStack() as turn:
            while received := await response.content.readany():
                if not inflater and encoding not in ("identity", ""):
                    raise _unreadable(f"has the encoding {quote(encoding, 40)}; only plain gzip is read")
                while received:
                    if total > _LARGE and not has_turn:
                        await turn.enter_async_context(self._large)
                        has_turn = True
                    piece, received = _inflate(inflater, received) if inflater else (received, b"")
                    body += piece
                    total += len(piece)
                    if total > (_MOST_READ if request.keep_end else request.max_bytes):
                        return bytes(body[: request.max_bytes]), True
                    del body[: -request.max_bytes]
                    if has_turn:
                        await asyncio.sleep(0)
        if inflater and total and not inflater.eof:
            raise _unreadable("ends in the middle of its gzip stream")
        return bytes(body), total > request.max_bytes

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
            )
            # It would silently send a request again when a connection drops, and we count every request.
            self._sessions[public_only]._retry_connection = False
        return self._sessions[public_only]

    def _find_proxy(self, scheme: str, host: str, port: int | None) -> str | None:
        proxies = urllib.request.getproxies()
        proxy = proxies.get(scheme) or proxies.get("all")
        if not proxy or is_loopback(host) or urllib.request.proxy_bypass(f"{host}:{port}"):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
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


def _checked_socket(public_only: bool, address: Any) -> socket.socket:
    family, kind, protocol, _, (host, *_) = address
    if reason := forbidden(host, public_only=public_only):
        raise PermissionError(errno.EACCES, reason)
    return socket.socket(family, kind, protocol)


def _inflate(inflater: Any, received: bytes) -> tuple[bytes, bytes]:
    try:
        piece = inflater.decompress(received, _LARGE)
    except zlib.error:
        raise _unreadable("is not valid gzip") from None
    if inflater.unused_data:
        raise _unreadable("goes on after its gzip stream")
    return piece, inflater.unconsumed_tail


def _unreadable(why: str) -> LookFailed:
    return LookFailed(unknown(f"The body {why}.", "unreadable body"))
