"""Serving a team over Streamable HTTP. Whoever has the bearer token shares its loops."""

import asyncio
import hmac
import logging
import re
import secrets
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import filelock
import uvicorn
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fable_loop.config import load_config
from fable_loop.core.addresses import is_loopback
from fable_loop.core.text import quote
from fable_loop.errors import Refusal
from fable_loop.files import write_private
from fable_loop.fronts.mcp.server import build_server
from fable_loop.fronts.signals import Interrupted, until_signal
from fable_loop.fronts.startup import open_service, revive
from fable_loop.paths import Paths

if TYPE_CHECKING:
    from fable_loop.service import Service

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_EVERY_ADDRESS = ("0.0.0.0", "::")
_SHORTEST_TOKEN = 32
# A call can block for hours. Its loop is in the store, so the client loses nothing by being cut off.
_SHUTDOWN_SECONDS = 1
_WORKER_CHECK = 60.0


def bearer_token(path: Path) -> str:
    """Made on the first start."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_private(path, secrets.token_urlsafe(32) + "\n")
        token = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise Refusal(f"Cannot use {path}: {error.strerror}.") from None
    if len(token) < _SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
        raise Refusal(f"{path} must hold {_SHORTEST_TOKEN} or more ASCII characters. Delete it to get a new token.")
    return token


def http_app(open_remote: Callable[[], "Service"], token: str, hosts: Sequence[str]) -> ASGIApp:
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
    paths = Paths.of_user()
    hosts = load_config(paths.config).http.hosts
    token_file = paths.state / "http-token"
    token = bearer_token(token_file)

    def open_remote() -> "Service":
        service = open_service(remote=True)
        service.world.secrets.remember(token)
        return service

    app = http_app(open_remote, token, hosts if host in _EVERY_ADDRESS else (host, *hosts))
    settings = uvicorn.Config(
        app, lifespan="on", ws="none", log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
    )
    server = uvicorn.Server(settings)
    # It reports each call that a shutdown cuts off as a crash.
    logging.getLogger("uvicorn.error").addFilter(lambda record: not server.should_exit)
    with _listen(host, port) as listener:
        print(f"Serving MCP at http://{_in_url(host)}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
        print(f"The bearer token is in {token_file}", file=sys.stderr)
        if not is_loopback(host):
            print("This is plain HTTP: put a proxy with TLS in front, or use a private network.", file=sys.stderr)
        if host in _EVERY_ADDRESS and not hosts:
            print(f"Only localhost is accepted as Host until http.hosts in {paths.config} names more.", file=sys.stderr)
        keeper = asyncio.create_task(_keep_worker())
        # uvicorn takes a signal, shuts down in good order, and then raises it again.
        with suppress(Interrupted):
            await until_signal(server.serve([listener]))
        keeper.cancel()


async def _keep_worker() -> None:
    while True:
        revive()
        await asyncio.sleep(_WORKER_CHECK)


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
