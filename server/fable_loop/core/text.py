"""Text from a probed system is data: these functions make it safe to store and show."""

import hashlib
import json
import re
from collections.abc import Callable

REDACTED = "[redacted]"
CUT = "…"

_CONTROLS = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|[\]_P^X][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[ -/]{0,4}[0-~])"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff"
    r"\U000e0000-\U000e007f]"
)
SECRET_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|api[-_]?key|access[-_]?key|private[-_]?key|credentials?)"
_TOKENS = re.compile(
    # These are masked even straight after a letter, as in an escaped line break.
    r"g(?:h[pousr]_[A-Za-z0-9]{36,}|ithub_pat_\w{20,}|lpat-[\w.-]{16,})"
    r"|\b(?:gh[pousr]_[A-Za-z0-9]{16,}|gl(?:pat|ptt|rt|dt|cbt)-[\w.-]{16,}"
    r"|xox[abeprs]-[\w-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}\b|AIza[\w-]{35}|sk-(?=[\w-]{0,40}?[A-Z0-9])[\w-]{24,}"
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
    r"(?i)((?:authorization|cookie)\\?[\"']?[ \t]?(?::(?!:)|=(?!=))[ \t]?\\?[\"']?"
    r"(?:(?:bearer|basic|token) |(?=[^\s\"']{0,64}[\d=]|[\w-]{20}))"
    r"|\bbearer (?=[\w.~+/=-]{16})"
    r"|hooks\.slack\.com/services/|[?&](?:sig|signature|x-amz-signature|x-goog-signature)="
    # A bare word after "token:" is usually prose or a parser's error, so a digit or quotes are needed.
    rf"|(?<!expected ){SECRET_NAME}"
    r"(?:=(?!=)|\\?[\"']?[ \t]?[:=][ \t]?(?:\\?[\"']|(?=[\w+/=.-]{0,64}\d))))"
    # Source code in a traceback names a secret without holding it.
    r"(?!\$|\[redacted\]|\*\*\*|(?:bearer|basic|token) |(?:self|this|os|process|settings|config)\.[a-z_]"
    r"|[a-z_.]{1,40}[(\[]|(?:none|null|true|false|undefined)\b)[^\s\"'&,;\\]{6,}"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}+:)(?!\$)[^\s/@]{1,500}+(?=@)")
# A piece ends with a line if it can, else at a comma: of credentials, only a private key runs over either.
_PIECE = re.compile(r"(?s:.){1,16384}(?:[^\n]{0,65536}+(?![^\n])|[^\n,]{0,65536}+)")


def strip_controls(text: str) -> str:
    return _by_pieces(text, lambda piece: _CONTROLS.sub("", piece))


def mask_credentials(text: str) -> str:
    """Hide whatever has the shape of a credential. Known values are hidden by `Secrets.redact`."""
    return _by_pieces(_PRIVATE_KEY.sub(REDACTED, text), _mask_piece)


def _mask_piece(text: str) -> str:
    text = _TOKENS.sub(REDACTED, text)
    folded = text.casefold()
    if any(label in folded for label in _LABELS):
        text = _LABELLED.sub(rf"\1{REDACTED}", text)
    return _URL_PASSWORD.sub(rf"\1{REDACTED}", text)


def _by_pieces(text: str, change: Callable[[str], str]) -> str:
    """One search holds up every thread until it ends, so a long log is searched a piece at a time."""
    return change(text) if len(text) <= 16384 else "".join(change(piece[0]) for piece in _PIECE.finditer(text))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + CUT


def one_line(text: str, limit: int = 200) -> str:
    # Mask before cutting, so that a cut cannot leave half a token that no pattern knows.
    return shorten(" ".join(mask_credentials(strip_controls(text[: limit + 4000])).split()), limit)


def quote(value: object, limit: int = 200) -> str:
    """An outside value inside one of our sentences: one line, capped, and unable to close its quotes."""
    if isinstance(value, str):
        return json.dumps(one_line(value, limit), ensure_ascii=False)
    return one_line(json.dumps(value, ensure_ascii=False, default=str), limit)


def quote_block(text: str) -> str:
    return "\n".join(f"> {line}" for line in strip_controls(text).splitlines())


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def digest(content: str | bytes) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]
