"""The environment that a loop takes from its maker, so that any process looks at the same target as the same user."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from fable_loop.admission.policy import Admission
from fable_loop.admission.secrets import REFERENCE
from fable_loop.admission.variables import may_be_secret
from fable_loop.core.definition import Definition
from fable_loop.core.permit import Permit

# In place of a secret that this process lacks. Were it unset, a program would fall back to another login.
WITHHELD = "withheld-by-fable-loop.invalid"
# Any variable can steer a program, so only these probes, which run none, keep less than the whole environment.
_RUN_NO_PROGRAM = ("http", "tcp", "file", "process", "job")
# They describe one shell, and select nothing. The last is the key to the store itself, which no probe is given.
_NOT_KEPT = ("PWD", "OLDPWD", "SHLVL", "_", "FABLE_LOOP_DATABASE_URL")


def with_environment(permit: Permit, definition: Definition, admission: Admission) -> Permit:
    """Settings are kept as they are, and secrets as digests."""
    config = admission.config
    used = set(REFERENCE.findall(definition.probe.model_dump_json()))
    sources = [source for name, source in config.secrets.items() if name in used]
    used.update(source.env for source in sources if source.env)
    is_whole = definition.probe.type not in _RUN_NO_PROGRAM or any(source.command for source in sources)
    declared = {*used, *config.secrets, *REFERENCE.findall(" ".join(config.channels.values()))}
    declared.update(filter(None, (source.env for source in config.secrets.values())))
    declared.update(REFERENCE.findall(" ".join(hook.secret for hook in config.webhooks.values())))
    declared.update(filter(None, (grant.secret for grant in config.grants)))
    settings, digests = {}, {}
    for name, value in admission.environ.items():
        if name in _NOT_KEPT or not (is_whole or name in used or is_network_setting(name)):
            continue
        if value.strip() and (name in declared or may_be_secret(name, value)):
            digests[name] = _digest(permit.project, name, value)
        else:
            settings[name] = value
    return replace(permit, environ=settings, secret_digests=digests)


def makers_environment(permit: Permit, own: Mapping[str, str]) -> Mapping[str, str]:
    """Of this process's `own` variables, only secrets that the maker had too are used."""
    if permit.environ is None:
        return own
    return permit.environ | {
        name: own[name] if is_makers(permit, name, own.get(name)) else WITHHELD for name in permit.secret_digests
    }


def is_makers(permit: Permit, name: str, value: str | None) -> bool:
    return value is not None and _digest(permit.project, name, value) == permit.secret_digests[name]


@lru_cache(maxsize=1024)
def is_network_setting(name: str) -> bool:
    return bool(re.fullmatch(r".*_proxy|ssl.*|.*_ca_(?:bundle|certs)", name, re.IGNORECASE))


@lru_cache(maxsize=1024)
def _digest(project: str, name: str, value: str) -> str:
    """Long enough to tell two logins apart, and so short that countless other values share it."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value.strip()), os.fsencode(f"{project} {name}"), 1000, 3).hex()
