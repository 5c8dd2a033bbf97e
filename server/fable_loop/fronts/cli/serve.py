"""`fable-loop serve`."""

from typing import Annotated

import anyio
from cyclopts import Parameter

from fable_loop.core.errors import Refusal


def serve(
    *,
    http: Annotated[bool, Parameter(help="Serve a team over Streamable HTTP, with a bearer token.")] = False,
    port: Annotated[int | None, Parameter(help="With --http. Default 8765; 0 takes a free one.")] = None,
    host: Annotated[str | None, Parameter(help="With --http: the address to listen on. Default 127.0.0.1.")] = None,
) -> None:
    """Run the MCP server, on standard input and output or over HTTP.

    With --http, a name that is not loopback, --host or in `hosts` gets 421 in Host and 403 in Origin. To replace the
    default token and keep what it made, delete the file `http-token` and restart. Revoking any token is for good: a
    name that is added again starts with nothing.

    A webhook takes any Host, bodies of 25 MB, and 50 events a second in bursts of 500. It must have a secret: GitLab's
    secret or signing token, or a Standard Webhooks `whsec_...`. A bad signature, or a signed time over 5 minutes off,
    gets 401. A standard event's ids are its `id`, `uuid`, `*_id` and `*Id`, up to three levels deep.

    An early look that finds no change is repeated after 2 s. CI waits go back to their usual pace when 5 minutes pass
    without an event, or a change comes without one. One with an `interval` keeps it throughout.
    """
    if http:
        from fable_loop.fronts.mcp.http import serve_http

        anyio.run(serve_http, (host or "127.0.0.1").strip().strip("[]"), 8765 if port is None else port)
    elif port is not None or host is not None:
        raise Refusal("--port and --host need --http.")
    else:
        from fable_loop.fronts.mcp.stdio import serve_stdio

        anyio.run(serve_stdio)
