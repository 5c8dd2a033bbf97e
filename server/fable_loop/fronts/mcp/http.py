"""Serving a team over Streamable HTTP. Whoever has the bearer token shares its loops."""

import hmac
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fable_loop.api.overview import keep_worker_alive
from fable_loop.api.service import Service
from fable_loop.api.settings import bearer_token, config_path, token_path, user_config
from fable_loop.api.wiring import open_service
from fable_loop.core.addresses import is_loopback
from fable_loop.core.errors import Refusal
from fable_loop.core.permit import DEFAULT_TOKEN
from fable_loop.core.text import quote
from fable_loop.fronts.asgi import serving_app
from fable_loop.fronts.mcp.server import OpenService, build_server
from fable_loop.fronts.signals import Interrupted, until_signal

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_EVERY_ADDRESS = ("0.0.0.0", "::")


def http_app(open_remote: OpenService, token: str, hosts: Sequence[str]) -> ASGIApp:
    """`hosts` are the names that clients may use, besides those of loopback."""
    names = [_in_url(_bare(host)) for host in (*_LOOPBACK, *hosts)]
    allowed = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in allowed]
    settings = TransportSecuritySettings(allowed_hosts=allowed, allowed_origins=origins)
    app = build_server(open_remote).streamable_http_app(transport_security=settings)
    addressing = TransportSecurityMiddleware(settings)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] != "lifespan":
            request = Request(scope)
            refusal = await addressing.validate_request(request) or _unauthorized(request, token)
        await (refusal or app)(scope, receive, send)

    return guarded


async def serve_http(host: str, port: int) -> None:
    hosts, token = user_config().http.hosts, bearer_token(token_path())

    @asynccontextmanager
    async def open_remote() -> AsyncIterator[Service]:
        async with open_service(person=DEFAULT_TOKEN) as service:
            service.secrets.remember(token)
            yield service

    app = http_app(open_remote, token, hosts if host in _EVERY_ADDRESS else (host, *hosts))
    listener = _listen(host, port)

    async def serve() -> None:
        async with serving_app(app, listener, lifespan="on"):
            print(f"Serving MCP at http://{_in_url(host)}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
            print(f"The bearer token is in {token_path()}", file=sys.stderr)
            if not is_loopback(host):
                print("This is plain HTTP: put a proxy with TLS in front, or use a private network.", file=sys.stderr)
            if host in _EVERY_ADDRESS and not hosts:
                accepted = f"Only localhost is accepted as Host until http.hosts in {config_path()} names more."
                print(accepted, file=sys.stderr)
            await keep_worker_alive()

    with suppress(Interrupted):
        await until_signal(serve())


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise Refusal("--port must be from 0 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refusal(f"Cannot listen on {quote(host, 80)}, port {port}: {error.strerror}.") from None


def _unauthorized(request: Request, token: str) -> Response | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode()):
        return None
    text = "Send this server's token in the header Authorization: Bearer TOKEN."
    return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})


def _bare(written: str) -> str:
    """A host's name, from the name itself or from a URL."""
    host = written.strip()
    if host.count(":") > 1 and not {"[", "/"} & set(host):
        return host
    with suppress(ValueError):
        if (name := urlsplit(host if "//" in host else f"//{host}").hostname) and "*" not in name:
            return name
    raise Refusal(f"http.hosts must list whole host names, not {quote(written, 80)}.")


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
