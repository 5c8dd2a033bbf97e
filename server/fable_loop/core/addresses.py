"""Which network addresses a probe may connect to."""

import ipaddress
import socket
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# Metadata services that are not on a link-local address: AWS over IPv6, Google over IPv6, Alibaba.
_METADATA = tuple(map(ipaddress.ip_network, ("fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32")))
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def port_of(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def host_of(written: str) -> str:
    """The host alone, of a URL or of a host with or without its port. May raise ValueError."""
    written = written.strip().lower()
    if written.count(":") > 1 and not {"[", "/"} & set(written):
        return written
    return urlsplit(written if "//" in written else f"//{written}").hostname or ""


def address_of(host: str) -> Address | None:
    """None for a name."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        try:
            # The system also reads forms such as 0x7f.1 and 2130706433.
            return ipaddress.IPv4Address(socket.inet_aton(host))
        except (OSError, ValueError):
            return None
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


@lru_cache(maxsize=1024)
def is_loopback(host: str) -> bool:
    if address := address_of(host):
        return address.is_loopback or address.is_unspecified
    return f".{host.lower().rstrip('.')}".endswith(".localhost")


@lru_cache(maxsize=1024)
def forbidden(host: str, *, public_only: bool = False) -> str | None:
    """Why this host may not be reached. A name passes here, and is checked again once it is an address."""
    address = address_of(host)
    if address and (address.is_link_local or any(address in network for network in _METADATA)):
        return f"{host} is a link-local or cloud metadata address, which is never probed"
    if public_only and (is_loopback(host) or (address and not address.is_global)):
        return f"{host} is on a private network, and this server's config has no http.allow_private_network"
    return None
