"""Whether a port accepts connections."""

import errno

import anyio
from anyio.abc import SocketAttribute

from fable_loop.admission.policy import Admission
from fable_loop.core.model import Memory
from fable_loop.core.observation import Observation
from fable_loop.core.permit import Permit
from fable_loop.core.targets.local import TcpTarget
from fable_loop.probing.base import Probe
from fable_loop.probing.connecting import REFUSED, judge_connect_error, resolve
from fable_loop.probing.look import Look

# This machine has no such address family, so the attempt says nothing about the target.
_NO_FAMILY = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.ENETUNREACH)
_ADDRESSES_TRIED = 8


class TcpProbe(Probe[TcpTarget, Memory]):
    target_model = TcpTarget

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
        errors = await _connect_to_any(addresses[:_ADDRESSES_TRIED], target.port)
        if not errors:
            return Observation("pending" if wants_gone else "success", "open", "connected")
        errors = [error for error in errors if error.errno not in _NO_FAMILY] or errors
        if other := next((error for error in errors if not isinstance(error, ConnectionRefusedError)), None):
            return judge_connect_error(target.host, other)
        if wants_gone:
            return Observation("success", "closed", REFUSED, absent=True)
        if target.is_local:
            return Observation("pending", "closed", REFUSED, reached=False, absent=True)
        return judge_connect_error(target.host, errors[0])


async def _connect_to_any(addresses: list[str], port: int) -> list[OSError]:
    """Empty as soon as one accepts; else the error of each."""
    errors = []

    async def attempt(address: str) -> None:
        if error := await _connect(address, port):
            errors.append(error)
        else:
            attempts.cancel()

    async with anyio.create_task_group() as attempts:
        for address in addresses:
            attempts.start_soon(attempt, address)
    return errors if len(errors) == len(addresses) else []


async def _connect(address: str, port: int) -> OSError | None:
    try:
        async with await anyio.connect_tcp(address, port) as stream:
            # With nothing listening on a high loopback port, the system can connect a socket to itself.
            to_itself = stream.extra(SocketAttribute.local_address) == stream.extra(
                SocketAttribute.remote_address, None
            )
    except OSError as error:
        return error.__cause__ if isinstance(error.__cause__, OSError) else error
    return ConnectionRefusedError() if to_itself else None
