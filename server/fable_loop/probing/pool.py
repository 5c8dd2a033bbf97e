"""The connections of one process: through which proxy, trusting whom, and to checked addresses only."""

import ipaddress
import os
import ssl
import sys
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import anyio
import httpcore2
import httpx2

from fable_loop.core.addresses import is_loopback, port_of
from fable_loop.core.observation import LookFailed, probe_error, retryable
from fable_loop.core.transports import NOT_SENT
from fable_loop.probing.connecting import judge_connect_error, resolve
from fable_loop.probing.open_files import allow_open_files

_IN_FLIGHT, _IDLE_SECONDS, _NEXT_ADDRESS_AFTER = 1000, 15.0, 0.25
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_SYSTEM_SETTINGS = {"darwin": "macosx_sysconf", "win32": "registry"}.get(sys.platform)


class Route(NamedTuple):
    origin: httpx2.URL
    proxy: str | None
    public_only: bool


class Pool:
    """The library's own pool walks all its connections on every request, so it only makes them."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ, self._most = environ, _most_connections()
        self._slots = anyio.Semaphore(self._most, fast_acquire=True)
        self._idle: list[tuple[float, Route, httpcore2.AsyncConnectionInterface]] = []

    @asynccontextmanager
    async def exchange(self, route: Route, request: httpcore2.Request) -> AsyncIterator[httpcore2.Response]:
        while self._idle and (len(self._idle) > self._most or self._idle[0][0] < anyio.current_time()):
            await self._idle.pop(0)[2].aclose()
        await self._take_slot()
        held = response = None
        try:
            while not response:
                newest = next((n for n in reversed(range(len(self._idle))) if self._idle[n][1] is route), None)
                held = self._open(route, request.url.origin) if newest is None else self._idle.pop(newest)[2]
                # The server has closed a kept connection, and nothing was sent on it.
                with suppress(httpcore2.ConnectionNotAvailable):
                    response = await held.handle_async_request(request)
            async with aclosing(response):
                yield response
        finally:
            self._slots.release()
            if held and held.is_available():
                self._idle.append((anyio.current_time() + _IDLE_SECONDS, route, held))
            elif held:
                with anyio.CancelScope(shield=True):
                    await held.aclose()

    async def _take_slot(self) -> None:
        if self._slots.value:
            return self._slots.acquire_nowait()
        # Giving up before the look's time does keeps our own queue from reading as a silent target.
        with anyio.move_on_after((anyio.current_effective_deadline() - anyio.current_time()) / 2):
            return await self._slots.acquire()
        raise LookFailed(retryable("All of this process's own connections are in use.", NOT_SENT))

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop()[2].aclose()

    def _open(self, route: Route, origin: httpcore2.Origin) -> httpcore2.AsyncConnectionInterface:
        proxy = None
        if route.proxy:
            via = httpx2.Proxy(route.proxy)
            tls = self._tls if via.url.scheme == "https" else None
            proxy = httpcore2.Proxy(str(via.url), via.raw_auth, ssl_context=tls)
        tls = self._tls if route.origin.scheme == "https" else None
        return httpcore2.AsyncConnectionPool(tls, proxy, network_backend=_CheckedBackend(route)).create_connection(
            origin
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = _system_trust()
        for name in (*_CA_VARIABLES, "SSL_CERT_DIR"):
            if path := self._environ.get(name):
                try:
                    context.load_verify_locations(*((path,) if name in _CA_VARIABLES else (None, path)))
                except OSError:
                    raise LookFailed(probe_error(f"{name} names no readable certificates.", NOT_SENT)) from None
        return context


class _CheckedBackend(httpcore2.AnyIOBackend):
    """Connects to the very addresses that were checked, so a name cannot change in between."""

    def __init__(self, route: Route) -> None:
        self._route = route

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore2.AsyncNetworkStream:
        proxy, public_only = self._route.proxy, self._route.public_only
        try:
            return await self._first(await resolve(host, port, public_only=public_only and not proxy), port)
        except OSError as error:
            unreachable = retryable("The proxy cannot be reached.", "proxy unreachable")
            raise LookFailed(unreachable if proxy else judge_connect_error(host, error)) from None

    async def _first(self, addresses: list[str], port: int) -> httpcore2.AsyncNetworkStream:
        streams, errors = list[httpcore2.AsyncNetworkStream](), list[BaseException]()

        async def attempt(address: str, failed: anyio.Event) -> None:
            try:
                streams.append(await httpcore2.AnyIOBackend.connect_tcp(self, address, port))
                attempts.cancel()
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                errors.append(error.args[0].__cause__ or error.args[0])
                failed.set()

        try:
            async with anyio.create_task_group() as attempts:
                for address in addresses:
                    attempts.start_soon(attempt, address, failed := anyio.Event())
                    with anyio.move_on_after(_NEXT_ADDRESS_AFTER):
                        await failed.wait()
            if not streams:
                raise next((error for error in errors if isinstance(error, ConnectionRefusedError)), errors[0])
            return streams.pop()
        finally:
            for spare in streams:
                await spare.aclose()


def proxy_for(origin: httpx2.URL, environ: Mapping[str, str]) -> str | None:
    # Sorted, so that the lower-case spelling wins.
    proxies = {name.lower()[:-6]: value for name, value in sorted(environ.items()) if name.lower().endswith("_proxy")}
    settings, rules = "environment", [proxies]
    if _SYSTEM_SETTINGS and not any(proxies.values()):
        settings, rules, proxies = _SYSTEM_SETTINGS, [], getattr(urllib.request, f"getproxies_{_SYSTEM_SETTINGS}")()
    host, proxy = origin.raw_host.decode(), proxies.get(origin.scheme) or proxies.get("all")
    port = port_of(urlsplit(str(origin)))
    if not proxy or is_loopback(host) or getattr(urllib.request, f"proxy_bypass_{settings}")(f"{host}:{port}", *rules):
        return None
    for entry in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return None
    if proxy.lower().startswith("socks"):
        detail = "A SOCKS proxy is not supported: set HTTPS_PROXY and HTTP_PROXY, or add the host to NO_PROXY."
        raise LookFailed(probe_error(detail, NOT_SENT))
    return proxy if "://" in proxy else f"http://{proxy}"


def _system_trust() -> ssl.SSLContext:
    paths = ssl.get_default_verify_paths()
    if sys.platform == "linux" and os.path.isfile(paths.openssl_cafile):
        # There truststore reads the whole bundle again for each connection, which holds up every loop.
        return ssl.create_default_context(cafile=paths.openssl_cafile, capath=paths.openssl_capath)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _most_connections() -> int:
    """Sockets must leave file descriptors for the store. The usual soft limits are 256 and 1,024."""
    return min(_IN_FLIGHT, allow_open_files(4 * _IN_FLIGHT) // 4)
