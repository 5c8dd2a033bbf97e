"""Where a request or a command line has a credential written out."""

import re
from collections.abc import Sequence

from fable_loop.core.masking import Mask, mask_credentials, mask_values
from fable_loop.core.secret_rules import holds_secret, is_generated, judge_name

_PAIRS = (
    re.compile(r"(?:^|(?<=[?&#;\s\0]))(?P<name>[\w.%\[\]-]{1,80}+)=(?P<value>[^\s&#;\"'\0]++)"),
    re.compile(r"\"(?P<name>[\w.-]{1,80}+)\"\s{0,9}:\s{0,9}\"(?P<value>(?:[^\"\\\0]|\\.)++)"),
    re.compile(r"<(?P<name>[\w:.-]{1,80}+)>(?P<value>[^<\0]++)(?=</)"),
)
# One unbroken word that is no name, number or constant, under a name that a query uses for logging in.
_SHORT_KEY = re.compile(
    r"[?&](?i:key|code|auth|sig|pat|jwt|session|x[_-]\w+[_-]key)=(?=[^&]*[a-z])(?=[^&]*[\d!*@+])[A-Za-z\d!*@+%]{5,}"
)
_APP_ID = re.compile(r"app[_-]?id", re.IGNORECASE)
_USER_ALONE = re.compile(r"^\w+://(?P<value>[^/?#:@]++)(?=:?@)")
_PASSWORD = re.compile(r"^\w+://[^/?#:]*+:(?P<value>[^/?#]+)(?=@)")
_AFTER_SCHEME = re.compile(r"(?i)^(?:(?:bearer|basic|token|bot|apikey) +)?+(?P<value>.+)")

# Each pattern ends where the value starts. ␣ is the gap between two words.
_USER_FLAG = r"(?:-[a-zA-Z]*?[uU]␣?|--(?:proxy-)?user(?:␣|=))"
_PASSWORD_FLAGS = {
    "curl": (
        rf"(?:{_USER_FLAG}|(?:-E|--cert)␣)[^\s:\0]*+:(?!\\)",
        rf"{_USER_FLAG}(?=[^\s:\0]++:(?:[\s\0'\"]|$))",
        r"(?:-b␣(?=\w+=)|--oauth2-bearer␣)",
    ),
    "https?|xhs?": (r"(?:-a|--auth)␣[^\s:\0]*+:",),
    r"mysql\w*|mariadb[\w-]*": ("-p",),
    "(?:redis|valkey)-cli": ("-a␣",),
    r"sshpass|mongo(?:sh|dump|stat)?|(?:docker|podman)[ \0]login": ("-p␣?+",),
    "sqlcmd|mosquitto_sub": ("-P␣?+",),
    "ldapsearch": ("-w␣?+",),
}
_LONG_FLAG = r"--(?!no-)(?P<name>[\w-]++)(?:␣|=)"
_HEADER_FLAG = r"(?:-[a-zA-Z]*?H␣?|--header(?:␣|=))(?P<name>[\w-]++): *+(?i:(?:bearer|basic|token) +)?+"


def mask_text(text: str, mask: Mask) -> str:
    """An address, a body or any other text."""
    for pattern in _PAIRS:
        text = mask_values(pattern, text, mask, _is_named_secret)
    return mask_credentials(text, mask)


def mask_url(url: str, mask: Mask) -> str:
    # With no password beside it, the user name is what opens the door.
    return mask_text(mask_values(_USER_ALONE, mask_values(_PASSWORD, url, mask), mask), mask)


def mask_header(name: str, value: str, mask: Mask) -> str:
    return mask_values(_AFTER_SCHEME, value, mask) if _is_secret_header(name, value) else mask_text(value, mask)


def mask_command(argv: Sequence[str], mask: Mask, mask_inside: Mask) -> tuple[str, ...]:
    """`mask_inside` is for a value inside a longer word, which may be a script."""
    line = _mask_flags("\0".join(argv), r"\0", r"\0", r"[^\0]", mask)
    line = _mask_flags(line, " ", r"(?: +['\"]?)", r"[^\s\0'\"]", mask_inside)
    return tuple(mask_text(word, mask_inside) for word in line.split("\0"))


def _mask_flags(line: str, start: str, gap: str, character: str, mask: Mask) -> str:
    def pattern(flag: str) -> re.Pattern[str]:
        return re.compile(rf"{start}{flag.replace('␣', gap)}(?![-:])(?P<value>{character}+?)(?=:?(?!{character}))")

    for program, flags in _PASSWORD_FLAGS.items():
        if named := re.search(rf"(?<![\w-])(?:{program})(?:\.exe)?(?=[ \0])", line):
            for flag in flags:
                line = line[: named.end()] + mask_values(pattern(flag), line[named.end() :], mask)
    line = mask_values(
        pattern(_HEADER_FLAG), line, mask, lambda found: _is_secret_header(*found.group("name", "value"))
    )
    return mask_values(pattern(_LONG_FLAG), line, mask, _is_named_secret)


def _is_named_secret(found: re.Match[str]) -> bool:
    name, value = found.group("name", "value")
    if _SHORT_KEY.fullmatch(found.string, max(0, found.start() - 1), found.end()):
        return True
    # Several APIs call their key so. An application's real id is a number, a name or a UUID.
    return holds_secret(name, value) or (bool(_APP_ID.fullmatch(name)) and is_generated(value))


def _is_secret_header(name: str, value: str) -> bool:
    """A header has little use for a key, or for a generated value that is no id, other than to log in."""
    strength = judge_name(name)
    is_key_like = re.fullmatch(r"(?=.*[G-Zg-z])[\w+/=-]{20,}", value) and is_generated(value)
    is_unnamed_key = strength == "neutral" and bool(is_key_like)
    return holds_secret(name, value) or is_unnamed_key or (strength == "maybe" and name.lower().endswith("key"))
