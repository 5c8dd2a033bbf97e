"""Whether a port accepts connections."""

import errno

import anyio
from anyio.abc import SocketAttribute

from fable_loop.admission.policy import Admission
from fable_loop.core.model import Memory
from fable_loop.core.observation import Observation
from fable_loop.core.permit import Permit
from fable_loop.core.targets.local import TcpTarget
from fable_loop.core.transports import REFUSED
from fable_loop.probing.base import Probe
from fable_loop.probing.connecting import judge_connect_error, resolve
from fable_loop.probing.look import Look

# This machine has no such address family, so the attempt says nothing about the target.
_NO_FAMILY = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.ENETUNREACH)
_ADDRESSES_TRIED = 8
# A forwarder (Docker, ssh -L, kubectl) accepts for a server that is not up, and hangs up when it finds that out.
LINGER = 0.25
_HUNG_UP = "It accepts and hangs up at once, as a port forwarder does when nothing listens behind it."


class TcpProbe(Probe[TcpTarget, Memory]):
    target_model = TcpTarget
    linger = LINGER

    def admit(self, admission: Admission) -> tuple[TcpTarget, Permit]:
        admission.check_host(self.target.host)
        return self.target, admission.permit("a TCP connection that sends nothing")

    async def look(self, look: Look[Memory]) -> Observation:
        target, wants_gone = self.target, self.definition.until == "gone"
        await look.charge()
        try:
            addresses = await resolve(target.host, target.port, public_only=look.context.public_only)
        except OSError as error:
            return judge_connect_error(target.host, error)
        # A sample times the connection, and a port that is held has not gone, whatever holds it.
        linger = 0 if wants_gone or self.definition.sample else min(self.linger, (target.timeout or 1) / 2)
        errors = await _connect_to_any(addresses[:_ADDRESSES_TRIED], target.port, linger)
        if not errors:
            return Observation("pending" if wants_gone else "success", "open", "connected")
        if any(isinstance(error, ConnectionResetError) for error in errors):
            return Observation("pending", "hangs up", "connected", _HUNG_UP)
        errors = [error for error in errors if error.errno not in _NO_FAMILY] or errors
        if other := next((error for error in errors if not isinstance(error, ConnectionRefusedError)), None):
            return judge_connect_error(target.host, other)
        if wants_gone:
            return Observation("success", "closed", REFUSED, absent=True)
        if target.is_local:
            return Observation("pending", "closed", REFUSED, reached=False, absent=True)
        return judge_connect_error(target.host, errors[0])


async def _connect_to_any(addresses: list[str], port: int, linger: float) -> list[OSError]:
    """Empty as soon as one accepts; else the error of each."""
    errors = []

    async def attempt(address: str) -> None:
        if error := await connect(address, port, linger):
            errors.append(error)
        else:
            attempts.cancel()

    async with anyio.create_task_group() as attempts:
        for address in addresses:
            attempts.start_soon(attempt, address)
    return errors if len(errors) == len(addresses) else []


async def connect(address: str, port: int, linger: float = LINGER) -> OSError | None:
    """None if it accepts, and then speaks or keeps the connection for `linger` seconds."""
    try:
        async with await anyio.connect_tcp(address, port) as stream:
            # With nothing listening on a high loopback port, the system can connect a socket to itself.
            peer = stream.extra(SocketAttribute.remote_address, None)
            if stream.extra(SocketAttribute.local_address) == peer:
                return ConnectionRefusedError()
            with anyio.move_on_after(linger):
                await stream.receive(1)
    except (anyio.EndOfStream, anyio.BrokenResourceError):
        return ConnectionResetError()
    except OSError as error:
        return error.__cause__ if isinstance(error.__cause__, OSError) else error
    return None
