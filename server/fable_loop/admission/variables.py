"""Which environment variables hold secrets."""

import re
from urllib.parse import unquote

from fable_loop.core.secret_rules import holds_secret, is_opaque, is_random, judge_name
from fable_loop.core.text import mask_credentials

# A password may hold any character, escaped or not, so the last @ ends it.
_USER_PART = re.compile(r"(?:://|^(?=[\w.-]+:\S+@tcp\())([^\s/:@]{0,500}+)(?::(?!\d+/)([^\s,]{1,500}))?@")
# As in a query, a connection string, a list of options or JSON.
_PAIR = re.compile(
    r"(?<![\w.-])([\w.-]++)(?:=|\"\s?:\s?(?=\"))(?=\"([^\"]*+)|'([^']*+)|\{([^}]{0,500}+)|([^\s;&]{0,2000}+))"
)
_FOLDERS = ("PWD", "OLDPWD")
_SECRET_ADDRESS = re.compile(r"HOOK|PING|HEARTBEAT", re.IGNORECASE)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether any of the value is a secret, however short, so that it may not be stored."""
    return bool(secrets_in_variable(name, value)) or mask_credentials(value) != value


def secrets_in_variable(name: str, value: str) -> list[str]:
    """The whole value if it is a secret, and any that lie inside it."""
    if name in _FOLDERS:
        return []
    value = value.strip()
    is_whole = holds_secret(name, value) or (judge_name(name) == "neutral" and is_random(value))
    found = [value] if is_whole else []
    if _SECRET_ADDRESS.search(name) and "://" in value:
        found += filter(is_opaque, re.split(r"[/?&=]", value)[3:])
    for user, password in _USER_PART.findall(value):
        if secret := password or user * is_opaque(user):
            found += [secret, unquote(secret)]
    for key, *spellings in _PAIR.findall(value):
        inner = "".join(spellings)
        if holds_secret(key, inner):
            found += [inner, unquote(inner)]
    return list(dict.fromkeys(found))
