"""Finding a host, and what a failure to connect to it means."""

import errno
import socket
from dataclasses import replace

import anyio

from fable_loop.core.addresses import forbidden
from fable_loop.core.observation import LookFailed, Observation, probe_error, retryable
from fable_loop.core.text import quote
from fable_loop.core.transports import NOT_SENT, REFUSED

_NO_SUCH_NAME = (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME))


async def resolve(host: str, port: int, *, public_only: bool) -> list[str]:
    """The host's addresses, if all of them may be reached."""
    if f".{host}".rstrip(".").endswith(".localhost"):
        # Servers bind either one, and many hosts files list only one.
        addresses = ["127.0.0.1", "::1"]
    else:
        try:
            # On a thread of its own, so that names that hang cannot queue up before the others.
            question, alone = (host, port, 0, socket.SOCK_STREAM), anyio.CapacityLimiter(1)
            found = await anyio.to_thread.run_sync(socket.getaddrinfo, *question, abandon_on_cancel=True, limiter=alone)
        except UnicodeError:
            raise LookFailed(probe_error(f"{quote(host)} is not a valid host name.", NOT_SENT)) from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    for address in addresses:
        if reason := forbidden(address, public_only=public_only):
            raise LookFailed(probe_error(f"Refused: {reason}.", NOT_SENT))
    return addresses


def judge_connect_error(host: str, error: OSError) -> Observation:
    if isinstance(error, socket.gaierror):
        seen = retryable(f"The name {quote(host)} does not resolve.", "DNS error")
        return replace(seen, failure=host, failure_kind="lookup") if error.errno in _NO_SUCH_NAME else seen
    if error.errno == errno.EACCES:
        return probe_error(f"Refused: {error.strerror}.", NOT_SENT)
    if isinstance(error, ConnectionRefusedError):
        return retryable(f"{quote(host)} refused the connection.", REFUSED)
    return retryable(f"Cannot connect to {quote(host)}: {quote(str(error), 120)}.", "connection failed")
