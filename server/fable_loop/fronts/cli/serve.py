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
    """Run the MCP server, on standard input and output or over HTTP."""
    if http:
        from fable_loop.fronts.mcp.http import serve_http

        anyio.run(serve_http, (host or "127.0.0.1").strip().strip("[]"), 8765 if port is None else port)
    elif port is not None or host is not None:
        raise Refusal("--port and --host need --http.")
    else:
        from fable_loop.fronts.mcp.stdio import serve_stdio

        anyio.run(serve_stdio)
