"""`fable-loop serve`."""

import asyncio


def serve() -> None:
    """Run the MCP server on standard input and output."""
    from fable_loop.fronts.mcp.stdio import serve_stdio

    asyncio.run(serve_stdio())
