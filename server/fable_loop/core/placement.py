"""Whether a probe means one machine, so that no other may run it. What is in doubt does."""

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from fable_loop.core.definition import Definition
from fable_loop.core.targets.base import Target
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.targets.local import TcpTarget
from fable_loop.core.targets.plain import HttpTarget

_OWN_NAMES = re.compile(r"(?:.*\.)?(?:localhost|localdomain\d*|docker\.internal|containers\.internal)|ip6-.*")
# Variables that say where a request goes.
_ROUTES = re.compile(r"(?:https?|all)_proxy|(?:gh|github|gl|gitlab|gitea|forgejo|ci)_\w*(?:url|uri|host)", re.I)


def means_one_machine(definition: Definition, environ: Mapping[str, str], hostname: str) -> bool:
    """Of a pinned definition that is no group. `environ` is what the loop keeps of its maker's."""
    if definition.served_by or not (address := _address_of(definition.probe)):
        return True
    routes = [value for name, value in environ.items() if value and _ROUTES.fullmatch(name)]
    return any(_is_own(each, hostname) for each in (address, *routes))


def _address_of(target: Target) -> str | None:
    """None unless it reads nothing but the network."""
    if isinstance(target, HttpTarget):
        return target.url
    if isinstance(target, TcpTarget):
        return f"[{target.host}]" if ":" in target.host and "[" not in target.host else target.host
    if isinstance(target, CiTarget) and not (target.cwd or target.local):
        return target.host
    return None


def _is_own(address: str, hostname: str) -> bool:
    try:
        host = (urlsplit(address if "://" in address else f"//{address}").hostname or "").rstrip(".")
    except ValueError:
        return True
    if not host or "$" in host or host == hostname.lower() or _OWN_NAMES.fullmatch(host):
        return True
    # Such as 127.1, which a resolver accepts.
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        number = ip_address(host)
    except ValueError:
        return False
    number = getattr(number, "ipv4_mapped", None) or number
    return number.is_loopback or number.is_link_local or number.is_unspecified
