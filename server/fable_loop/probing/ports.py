"""Who holds a port on this machine."""

import ipaddress
import socket
from collections.abc import Iterable
from contextlib import suppress

import psutil

from fable_loop.core.text import quote


def accepts(host: str, port: int) -> bool:
    """On loopback, where the answer comes at once."""
    try:
        addresses = [str(ipaddress.ip_address(host))]
    except ValueError:
        addresses = ["127.0.0.1", "::1"]
    for address in addresses:
        with suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as connection:
            connection.settimeout(0.01)
            connection.bind((address, 0))
            # From that very port it would connect to itself, and keep the server from it.
            if connection.getsockname()[1] != port:
                connection.connect((address, port))
                return True
    return False


def listening_ports(process: psutil.Process) -> set[int] | None:
    """None if that cannot be seen, as of another user's."""
    try:
        return {s.laddr.port for s in process.net_connections("tcp") if s.status == psutil.CONN_LISTEN}
    except (psutil.Error, OSError) as error:
        return set() if isinstance(error, psutil.NoSuchProcess) else None


def listens(port: int, processes: Iterable[psutil.Process]) -> bool | None:
    """None if that cannot be seen of them all, or there are none to see, as from another sandbox."""
    seen = []
    # Each is slow to ask, and a server is usually the youngest.
    for process in sorted(processes, key=lambda process: -process.pid):
        if (ports := listening_ports(process)) and port in ports:
            return True
        seen.append(ports is not None)
    return False if seen and all(seen) else None


def holder_of(port: int) -> psutil.Process | None:
    try:
        sockets = [s for s in psutil.net_connections("tcp") if s.status == psutil.CONN_LISTEN and s.laddr]
        return next((psutil.Process(s.pid) for s in sockets if s.pid and s.laddr and s.laddr.port == port), None)
    except (psutil.Error, OSError):
        # macOS lists all sockets only for root.
        return next((process for process in psutil.process_iter() if listens(port, [process])), None)


def name_of(process: psutil.Process) -> str:
    try:
        return process.name()
    except psutil.Error:
        return ""


def describe(process: psutil.Process | None) -> str:
    return f"process {process.pid} ({quote(name_of(process), 40)})" if process else "another process"
