"""Hiding whatever in a text has the shape of a credential."""

import re
from collections.abc import Callable

from fable_loop.core.secret_rules import holds_secret, is_harmless, is_opaque, is_path, judge_name

REDACTED = "[redacted]"
# Gives what stands in the place of a credential.
Mask = Callable[[str], str]

SECRET_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|api[-_]?key|access[-_]?key|private[-_]?key|credentials?)"
_TOKENS = re.compile(
    # These are masked even straight after a letter, as in an escaped line break.
    r"g(?:h[pousr]_[A-Za-z0-9]{36,}|ithub_pat_\w{20,}|lpat-[\w.-]{16,})"
    r"|\b(?:gh[pousr]_[A-Za-z0-9]{16,}|gl(?:pat|ptt|rt|dt|cbt)-[\w.-]{16,}"
    r"|xox[abeprs]-[\w-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}\b|AIza[\w-]{35}|sk-(?=[\w-]{0,40}?[A-Z0-9])[\w-]{24,}"
    r"|(?:hf|gsk|r8|whsec|shp(?:at|ca|pa|ss)|do[por]_v1|lin_api|sbp|nfp|ntn|glsa|[sr]k_test)_[A-Za-z0-9]{24,}+\b"
    r"|(?:dckr_pat_|CCIPAT_|hv[sb]\.|ya29\.|xapp-\d-|GOCSPX-|ATATT3|AGE-SECRET-KEY-1)[\w=-]{24,}"
    r"|SG\.[\w-]{22}\.[\w-]{43}|(?:bot)?\d{8,10}:AA[\w-]{33}"
    r"|[sr]k_live_\w{16,}|npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|bkua_\w{20,}"
    r"|(?<!-)eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*)"
)
# Without its last line, as in an error that names the header, only what looks like a key's body goes with it.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]++|-(?!----)){0,4000}+-----END [A-Z ]{0,32}-----|(?:(?s:.){0,60}?[A-Za-z0-9+/=]{40,}+){1,400}+)"
)
_LABELS = ("token", "secret", "pass", "key", "credential", "authorization", "cookie", "bearer", "hooks.slack", "sig")
_LABELLED = re.compile(
    r"(?i)(?=[abchpst?&])"  # Looking at the first letter makes the search quicker.
    r"((?:authorization|cookie)\\?[\"']?[ \t]?(?::(?!:)|=(?!=))[ \t]?\\?[\"']?"
    r"(?:(?:bearer|basic|token) |(?=[^\s\"']{0,64}[\d=]|[\w-]{20}))"
    r"|\bbearer (?=[\w.~+/=-]{16})"
    r"|hooks\.slack\.com/services/|[?&](?:sig|signature|x-amz-signature|x-goog-signature)="
    # A bare word after "token:" is usually prose or a parser's error, so a digit or quotes are needed.
    rf"|(?<!expected ){SECRET_NAME}"
    r"(?:=(?!=)|\\?[\"']?[ \t]?[:=][ \t]?(?:\\?[\"']|(?=[\w+/=.-]{0,64}\d))))"
    # Source code in a traceback names a secret without holding it.
    r"(?!\$|\[redacted\]|\*\*\*|(?:bearer|basic|token) |(?:self|this|os|process|settings|config)\.[a-z_]"
    r"|[a-z_.]{1,40}[(\[]|\w{1,3}[})]|(?:none|null|true|false|undefined)\b)(?P<value>[^\s\"'&,;\\\x00]{6,})"
)
# The telling word may stand anywhere in these names, so the value must look like a secret too.
_NAME_PARTS = ("key", "secret", "token", "pass", "pwd", "auth", "salt", "code=", "appid=")
_ASSIGNED = re.compile(
    r"(?i)(?=[kstpac])((?:key|secret|token|pass|pwd|auth|salt|code|appid)[\w-]{0,40}+)"
    r"(?:\\?[\"']? ?(?:=>? ?|: |:(?=\\?[\"']))\\?[\"']?)(?P<value>[\w+/~%-][\w+/=.~%-]{11,2000}+)(?![(\[])"
)
# An entry of a list of variables or parameters, as in a container's or a build's description.
_LISTED = re.compile(r'(?i:name|key)":\s{0,9}"([\w.-]{1,80}+)",\s{0,80}"\w{0,9}[Vv]alue":\s{0,9}"(?P<value>[^"\n]++)')
_NAME_START = re.compile(r"[\w-]{0,40}+[?&]?")
# A bare "key" is more often a cache's or a map's, except in a query, a variable or a header.
_SETTING_NAME = re.compile(r"[?&].*|[A-Z0-9]+(?:_[A-Z0-9]+)+|[Xx]-.*")
_URL_PASSWORD = re.compile(r"://[^\s/:@\x00]{0,200}+:(?!\$)(?P<value>[^\s/?#\x00]{1,500}|[^\s/@\x00]{1,500}+)(?=@)")
_URL_USER = re.compile(r"://(?!\$)(?P<value>[^\s/:@\x00]{8,500}+)(?=(?::[^\s/@\x00]{0,500}+)?@)")
# What logs print after such a word, as after the package jsonwebtoken or Go's "PASS:", and is no secret.
_VERSION_OR_TEST = re.compile(
    r"[~^v]?\d{1,4}\.\d{1,4}\.\d{1,4}(?:[-+][\w.]{1,16})?|(?:Test|Example|Fuzz)[A-Z_][\w/.-]*"
)
# A piece ends with a line if it can, else at a comma: of credentials, only a private key runs over either.
_PIECE = re.compile(r"(?s:.){1,16384}(?:[^\n]{0,65536}+(?![^\n])|[^\n,]{0,65536}+)")


def mask_credentials(text: str, mask: Mask = lambda _: REDACTED) -> str:
    """Known values are hidden by `Secrets.redact`."""
    return by_pieces(_PRIVATE_KEY.sub(lambda key: mask(key[0]), text), lambda piece: _mask_piece(piece, mask))


def mask_tokens(text: str, mask: Mask = lambda _: REDACTED) -> str:
    """Only what is one by its own shape, with no label: a known format, or the password in an address."""
    text = _TOKENS.sub(lambda token: token[0] if _is_sk_name(token[0]) else mask(token[0]), text)
    if "@" in text:
        text = mask_values(_URL_PASSWORD, text, mask)
        text = mask_values(_URL_USER, text, mask, lambda found: is_opaque(found["value"]))
    return text


def mask_values(pattern: re.Pattern[str], text: str, mask: Mask, when: Callable[[re.Match[str]], object] = bool) -> str:
    """Mask the group named "value", with which the pattern ends."""

    def masked(found: re.Match[str]) -> str:
        return text[found.start() : found.start("value")] + mask(found["value"]) if when(found) else found[0]

    return pattern.sub(masked, text)


def _mask_piece(text: str, mask: Mask) -> str:
    text = mask_tokens(text, mask)
    folded = text.casefold()
    if any(label in folded for label in _LABELS):
        text = mask_values(_LABELLED, text, mask, _labels_secret)
    if any(part in folded for part in _NAME_PARTS):
        text = mask_values(_ASSIGNED, text, mask, _assigns_secret)
        text = mask_values(_LISTED, text, mask, lambda found: holds_secret(found[1], found["value"]))
    return text


def _whole_name(found: re.Match[str]) -> str:
    """Searches start at the telling word, as that is much quicker."""
    start = _NAME_START.match(found.string[max(0, found.start() - 41) : found.start()][::-1])
    return (start[0][::-1] if start else "") + found[1]


def _is_sk_name(token: str) -> bool:
    """Names such as sk-learn-pipeline-tests-2027 begin as some keys do."""
    return token.startswith("sk-") and token.count("-") > 3 and not is_opaque(token)


def _is_public(value: str) -> bool:
    return bool(_VERSION_OR_TEST.fullmatch(value)) or (value.startswith(("/", "~/", "./")) and is_path(value))


def _labels_secret(found: re.Match[str]) -> bool:
    is_password = "pass" in found[1].lower()
    return not is_harmless(_whole_name(found)) and (is_password or not _is_public(found["value"]))


def _assigns_secret(found: re.Match[str]) -> bool:
    name = _whole_name(found)
    strength = judge_name(name)
    is_named = strength == "sure" or (strength == "maybe" and _SETTING_NAME.fullmatch(name))
    return bool(is_named) and is_opaque(found["value"]) and not _is_public(found["value"])


def by_pieces(text: str, change: Callable[[str], str]) -> str:
    """One search holds up every thread until it ends, so a long log is searched a piece at a time."""
    return change(text) if len(text) <= 16384 else "".join(change(piece[0]) for piece in _PIECE.finditer(text))
