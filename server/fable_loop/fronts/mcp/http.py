"""Serving a team over Streamable HTTP. Each bearer token has loops of its own."""

import logging
import socket
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fable_loop.api.overview import keep_worker_alive
from fable_loop.api.service import Service
from fable_loop.api.settings import bearer_token, config_path, token_path, user_config
from fable_loop.api.webhooks import Webhooks, open_webhooks
from fable_loop.api.wiring import open_service
from fable_loop.core.addresses import host_of, is_loopback
from fable_loop.core.errors import Refusal, StoreError
from fable_loop.core.permit import DEFAULT_TOKEN
from fable_loop.core.text import quote
from fable_loop.fronts.asgi import serving_app
from fable_loop.fronts.mcp.server import build_server
from fable_loop.fronts.signals import Interrupted, until_signal
from fable_loop.fronts.webhooks import WithWebhooks

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_EVERY_ADDRESS = ("0.0.0.0", "::")
_log = logging.getLogger(__name__)


def http_app(service: Service, default_token: str, hosts: Sequence[str]) -> ASGIApp:
    """`hosts` are the names that clients may use, besides those of loopback."""
    names = [_in_url(_bare(host)) for host in (*_LOOPBACK, *hosts)]
    allowed = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in allowed]
    settings = TransportSecuritySettings(allowed_hosts=allowed, allowed_origins=origins)
    app = build_server(lambda: nullcontext(service)).streamable_http_app(transport_security=settings)
    addressing = TransportSecurityMiddleware(settings)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] != "lifespan":
            request = Request(scope)
            refusal = await addressing.validate_request(request) or _authenticate(request, service, default_token)
        await (refusal or app)(scope, receive, send)

    return guarded


async def serve_http(host: str, port: int) -> None:
    async def serve() -> None:
        async with open_service(person=DEFAULT_TOKEN) as service, open_webhooks(service.secrets) as webhooks:
            await _serve(service, webhooks, host, port)

    with suppress(Interrupted):
        await until_signal(serve())


async def _serve(service: Service, webhooks: Webhooks, host: str, port: int) -> None:
    hosts, token = user_config().http.hosts, bearer_token(token_path())
    service.secrets.remember(token)
    accepts_default = service.people.add_default(token_path(), token)
    app = http_app(service, token, hosts if host in _EVERY_ADDRESS else (host, *hosts))
    listener = _listen(host, port)
    async with serving_app(WithWebhooks(app, webhooks), listener, lifespan="on"):
        print(f"Serving MCP at http://{_in_url(host)}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
        for name, hook in webhooks.hooks.items():
            print(f"Taking {hook.kind} webhooks at /hooks/{name}", file=sys.stderr)
        if accepts_default:
            print(f"The bearer token is in {token_path()}", file=sys.stderr)
        print("Give each person their own with `fable-loop token add NAME`.", file=sys.stderr)
        if not is_loopback(host):
            print("This is plain HTTP: put a proxy with TLS in front, or use a private network.", file=sys.stderr)
        if host in _EVERY_ADDRESS and not hosts:
            accepted = f"Only localhost is accepted as Host until http.hosts in {config_path()} names more."
            print(accepted, file=sys.stderr)
        await keep_worker_alive()


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise Refusal("--port must be from 0 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refusal(f"Cannot listen on {quote(host, 80)}, port {port}: {error.strerror}.") from None


def _authenticate(request: Request, service: Service, default_token: str) -> Response | None:
    """A refusal, or None once the request has its `user`. The SDK ties each session to the user who opened it."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    token = given.strip()
    try:
        person = service.people.holder(token, default_token) if scheme.lower() == "bearer" else None
    except StoreError as error:
        _log.error("A token could not be checked: %s", error)
        return PlainTextResponse("The server cannot read its store, so it cannot check tokens. Try again soon.", 503)
    if person is None:
        text = "Send a token of this server that has not been revoked, in the header Authorization: Bearer TOKEN."
        return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})
    service.secrets.remember(token)
    request.scope["user"] = AuthenticatedUser(AccessToken(token=token, client_id=str(person), scopes=[]))
    return None


def _bare(written: str) -> str:
    """A host's name, from the name itself or from a URL."""
    with suppress(ValueError):
        if (name := host_of(written)) and "*" not in name:
            return name
    raise Refusal(f"http.hosts must list whole host names, not {quote(written, 80)}.")


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
