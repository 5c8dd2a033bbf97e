"""Our errors, for requests that have no result in which to report one."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from fable_loop.core.errors import FableLoopError, Refusal


@contextmanager
def as_protocol_error() -> Iterator[None]:
    try:
        yield
    except FableLoopError as error:
        raise MCPError(INVALID_PARAMS if isinstance(error, Refusal) else INTERNAL_ERROR, str(error)) from None
