"""Which environment variables hold secrets."""

import re
from functools import lru_cache
from urllib.parse import unquote

from fable_loop.admission.written import mask_command
from fable_loop.core.masking import mask_credentials
from fable_loop.core.secret_rules import holds_secret, is_generated, is_opaque, is_path, is_random, judge_name

# A password may hold any character, escaped or not, so the last @ ends it.
_USER_PART = re.compile(r"(?:://|^(?=[\w.-]+:\S+@tcp\())([^\s/:@]{0,500}+)(?::(?!\d+/)([^\s,]{1,500}))?@")
# As in a query, a connection string, a list of options or JSON.
_PAIR = re.compile(
    r"(?<![\w.-])([\w.-]++)(?:=|\"\s?:\s?(?=\"))(?=\"([^\"]*+)|'([^']*+)|\{([^}]{0,500}+)|([^\s;&]{0,2000}+))"
)
_FOLDERS = ("PWD", "OLDPWD")
_SECRET_ADDRESS = re.compile(r"HOOK|PING|HEARTBEAT", re.IGNORECASE)
_KEY_IN_PATH = re.compile(r"/(?:webhooks?|hooks?)/|://[^/]+/v\d/\w+$")
_KEY_NAME = re.compile(r"(?:^|_)(?:key|jwt|salt)(?!.*_(?:file|path|dir|type|prefix)$)(?:_|$)", re.IGNORECASE)
_LOGIN_NAME = re.compile(r"(?:^|_)(?:auth|creds?|login|conn)$", re.IGNORECASE)
_LOGIN = re.compile(r"[\w.@-]+:(?!\d+$|/)(\S+)|\w+/([^\s@]+)@\S+")
# Weaker signs, which are reason enough not to store a value but not to hide it from a log.
_DOUBTFUL_NAME = re.compile(
    r"(?:^|_)(?:keys?|pin|t?otp|(?:wallet|totp)_seed|salt|licen[cs]e|creds?|senha|passwort)\d*$", re.IGNORECASE
)
_IDENTIFIER = re.compile(
    r"(?!.*(?:key|secret|token|pass|service_account))(?:(?:.*_)?(?:id|arn|ref|name|version|sha\d*|commit|digest|address|tag)"
    r"|.*(?:tenant|subscription|project|account|context|cluster|image|revision|release|branch|wt_session|profile|host))",
    re.IGNORECASE,
)
_DOUBTFUL_VALUE = re.compile(
    r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|(?i:passw(?:or)?d|secret|token): \S"
    r"|^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[!#$%^&*])[^\s/\\]{8,64}$"
)
_SWITCH = re.compile(r"[01]|true|false|yes|no|on|off|none", re.IGNORECASE)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether any of the value is a secret, however short, so that it may not be stored."""
    return bool(secrets_in_variable(name, value))


@lru_cache(maxsize=1024)
def may_be_secret(name: str, value: str) -> bool:
    """For the store, where doubt is enough. Results must show commit ids, and so cannot be as wary."""
    strength, value = judge_name(name), value.strip()
    if is_secret_variable(name, value):
        return True
    if strength == "sure" or (strength != "no" and _DOUBTFUL_NAME.search(name)):
        return not (_SWITCH.fullmatch(value) or (is_path(value) and "PASSWORD" not in name.upper()))
    if _IDENTIFIER.fullmatch(name):
        return False
    # Folders and hosts often have generated names.
    words = re.split(r"[\s,;=:]|(?<!\S)-[IL]", re.sub(r"://[^/\s]*/?", " ", value))
    rest = " ".join(word for word in words if not re.match(r"[/\\~]", word) or not is_path(f".{word.lstrip('~')}"))
    return is_generated(rest) or bool(_DOUBTFUL_VALUE.search(value if rest == " ".join(words) else rest))


def secrets_in_variable(name: str, value: str) -> list[str]:
    """The whole value if it is a secret, and any that lie inside it."""
    if name in _FOLDERS:
        return []
    value = value.strip()
    is_whole = holds_secret(name, value) or _is_unnamed_key(name, value) or _is_long_key(name, value)
    found = [value] if is_whole else []
    if "://" in value and (_SECRET_ADDRESS.search(name) or _KEY_IN_PATH.search(value)):
        found += filter(is_opaque, re.split(r"[/?&=]", value)[3:])
    for user, password in _USER_PART.findall(value):
        if secret := password or user * is_opaque(user):
            found += [secret, unquote(secret)]
    for key, *spellings in _PAIR.findall(value):
        inner = "".join(spellings)
        if holds_secret(key, inner) or _is_unnamed_key(key, inner):
            found += [inner, unquote(inner)]
    return list(dict.fromkeys([*found, *_logins(name, value)]))


def _is_unnamed_key(name: str, value: str) -> bool:
    return judge_name(name) == "neutral" and is_random(value)


def _is_long_key(name: str, value: str) -> bool:
    """A person may make up a key of words. A map's or a ticket's is shorter."""
    return bool(_KEY_NAME.search(name) and judge_name(name) == "maybe" and re.fullmatch(r"[\w+=-]{16,}", value))


def _logins(name: str, value: str) -> list[str]:
    """What is shaped like a credential, the password of USER:PASSWORD, or one among a program's options."""
    login = _LOGIN_NAME.search(name) and _LOGIN.fullmatch(value)
    found = [login[1] or login[2]] if login else []

    def note(secret: str) -> str:
        found.append(secret)
        return secret

    mask_credentials(value, note)
    if value.startswith("-") or " -" in value:
        mask_command([f"{name.lower().replace('_', ' ')} {value}"], note, note)
    return [secret for secret in found if not secret.startswith("$")]
