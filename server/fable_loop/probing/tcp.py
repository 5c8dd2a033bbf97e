"""Whether a port accepts connections."""

import asyncio
import errno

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
    attempts = [asyncio.ensure_future(_connect(address, port)) for address in addresses]
    errors = []
    try:
        for attempt in asyncio.as_completed(attempts):
            if not (error := await attempt):
                return []
            errors.append(error)
    finally:
        for unfinished in attempts:
            unfinished.cancel()
    return errors


async def _connect(address: str, port: int) -> OSError | None:
    try:
        transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, address, port)
    except OSError as error:
        return error
    # With nothing listening on a high loopback port, the system can connect a socket to itself.
    to_itself = transport.get_extra_info("sockname") == transport.get_extra_info("peername")
    transport.close()
    return ConnectionRefusedError() if to_itself else None
