"""Whether a named value is a secret, judged by each word of the name and by the value."""

import re
from typing import Literal

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Names are also written without breaks, as PGPASSWORD is.
_SURE = re.compile(
    r"(?:token|secret|passw(?:or)?d|passphrase|passcode|credential|authorization|cookie|pwd|mnemonic|seed phrase"
    r"|\b(?:db|ssh|pg|admin|root|user|smtp|mail|ftp|key|store)?pass|\b(?:db|admin|root|user)pw|\bps[kw]"
    r"|(?:api|access|account|admin|app|application|auth|client|encryption|functions|licen[cs]e|master|private|secret"
    r"|service|signing|subscription) ?key)s?\b|\w (?:pat|auth)$|\bpw$"
)
_MAYBE = re.compile(
    r"^(?:code|appid)$|keys?\b|\b(?:auth|creds?|pat|salt|pepper|jwt|bearer|sig|signature|hmac|session|webhook)\b"
    r"|authentication|sessionid"
)
# These say where a list left off, or name a thing, and open nothing.
_HARMLESS = re.compile(
    r"\b(?:page|next|continuation|sync|idempotency|max|min|num|total|input|output) ?tokens?\b"
    r"|\b(?:cache|project|issue|public|publishable|partition|sort|row|foreign|idempotency|object|host|websocket)"
    r" ?keys?\b|\b(?:dbus|i?term|wt|xdg|desktop|shell|code) session\b"
)
# A name that ends so more likely describes a secret than holds one.
_ABOUT = re.compile(
    r"\b(?:file|path|dir|sock|store|helper|command|url|uri|endpoint|host|port|domain|region|user|username|email|type"
    r"|mode|method|provider|backend|algorithm|format|header|prefix|scopes?|ttl|timeout|expiry|expiration|at|length"
    r"|size|count|limit|rate|enabled|required|stdin|cache|param|parameter)$"
)
# These look generated, and are public.
_IDENTIFIER = re.compile(
    r"\b(?:arn|ref|name|version|sha|commit|hash|digest|checksum|fingerprint"
    r"|(?<!secret )(?<!access key )(?<!session )id)$"
)
_SPELLED = re.compile(r".{0,3}|\d+|[A-Z]{1,16}\d{0,8}|(?:[A-Z]{0,4}+[a-z]{2,20}+)++[A-Z]{0,4}\d{0,4}|[\dTZ]+")
_TOO_LONG_FOR_A_WORD = re.compile(r"[a-z]{20,}|[A-Z]{20,}|(?=.{12})(?:[a-z]+|[A-Z]+)\d+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:|/[\w.@ -]+)[/\\][\w.@~()+ /\\:-]*|[\w./@-]+\.[a-z]{2,5}")
# Under a name that says "secret", a slash is not enough to make a path.
_USUAL_PATH = re.compile(
    r"(?:~|\.\.?|[A-Za-z]:|/(?:home|Users|root|etc|run|var|tmp|private|opt|usr|mnt|srv|app|data|secrets|vault|work\w*))"
    r"[/\\].*|.*\.(?:json|ya?ml|toml|ini|conf|pem|key|p8|p12|crt|env|txt)"
)
_SETTING = re.compile(r"|\d{1,3}|true|false|yes|no|on|off|none|null", re.IGNORECASE)

Strength = Literal["sure", "maybe", "neutral", "no"]


def judge_name(name: str) -> Strength:
    """DB_PASSWORD is sure, STRIPE_KEY_LIVE maybe, SECRET_NAME and CACHE_KEY no, and any other name neutral."""
    words = _words(name)
    rest = _HARMLESS.sub("", words)
    if _IDENTIFIER.search(words):
        return "no"
    if _SURE.search(rest):
        return "maybe" if _ABOUT.search(words) else "sure"
    if _MAYBE.search(rest):
        return "maybe"
    return "neutral" if rest == words and not _ABOUT.search(words) else "no"


def is_harmless(name: str) -> bool:
    return bool(_HARMLESS.search(_words(name))) and judge_name(name) == "no"


def is_opaque(value: str) -> bool:
    """Not made of words and numbers, as PROJ-12, a version and a test's name are."""
    pieces = re.split(r"[-_./:, ]", value)
    unspelled = [piece for piece in pieces if not _SPELLED.fullmatch(piece) or _TOO_LONG_FOR_A_WORD.fullmatch(piece)]
    return sum(map(len, unspelled)) >= 8 and "://" not in value and not is_path(value)


def is_random(value: str) -> bool:
    """So plainly generated that it needs no name. Hexadecimal is not: it may be a commit id."""
    pieces = re.split(r"[-_/]", value) if re.fullmatch(r"[\w+/-]{24,}=*", value) else []
    return sum(len(piece) for piece in pieces if _is_jumbled(piece)) >= 20 and not is_path(value)


def is_generated(value: str) -> bool:
    """Whether it has a long run of letters and digits that spells nothing, as a key of any make has."""
    runs = re.findall(r"[A-Za-z0-9]{16,}", value)
    return any(not _SPELLED.fullmatch(run) for run in runs) or is_random(value)


def is_path(value: str) -> bool:
    """One base64 key in 64 begins with a slash too."""
    top = re.match(r"/([A-Za-z0-9]{8,})/", value)
    is_key = (top and is_opaque(top[1])) or (_BASE64.fullmatch(value) and any(map(_is_jumbled, value.split("/"))))
    return bool(_PATH.fullmatch(value)) and not is_key


def holds_secret(name: str, value: str) -> bool:
    """Whether the name says that the whole value is one, and the value could be."""
    strength = judge_name(name)
    if strength == "sure":
        return not (_SETTING.fullmatch(value) or (_USUAL_PATH.fullmatch(value) and is_path(value)))
    if strength != "maybe":
        return False
    # As in ?key=my-secret, the value may say so itself.
    says_so = name.lower() in ("key", "code") and re.fullmatch(r"[\w-]+", value) and not value.isupper()
    return is_opaque(value) or bool(says_so and _SURE.search(_words(value)))


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def _is_jumbled(piece: str) -> bool:
    return piece not in (piece.lower(), piece.upper()) and not _SPELLED.fullmatch(piece)
