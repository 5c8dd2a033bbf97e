"""Whether a probe means one machine, so that no other may run it. What is in doubt does."""

import re
from collections.abc import Mapping

from fable_loop.core.addresses import address_of, host_of, is_loopback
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
    if definition.served_by or not (address := _destination(definition.probe)):
        return True
    routes = [value for name, value in environ.items() if value and _ROUTES.fullmatch(name)]
    return any(_is_own(each, hostname) for each in (address, *routes))


def _destination(target: Target) -> str | None:
    """None unless it reads nothing but the network."""
    if isinstance(target, HttpTarget):
        return target.url
    if isinstance(target, TcpTarget):
        return target.host
    if isinstance(target, CiTarget) and not (target.cwd or target.local):
        return target.host
    return None


def _is_own(address: str, hostname: str) -> bool:
    try:
        host = host_of(address).rstrip(".")
    except ValueError:
        return True
    if not host or "$" in host or host == hostname.lower() or _OWN_NAMES.fullmatch(host):
        return True
    return is_loopback(host) or bool((number := address_of(host)) and number.is_link_local)
