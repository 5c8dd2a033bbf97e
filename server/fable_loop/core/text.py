"""Text from a probed system is data: these functions make it safe to store and show."""

import hashlib
import json
import re

REDACTED = "[redacted]"
CUT = "…"

_CONTROLS = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|[\]_P^X][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[ -/]{0,4}[0-~])"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff"
    r"\U000e0000-\U000e007f]"
)
SECRET_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|api[-_]?key|access[-_]?key|private[-_]?key|credentials?)"
_TOKENS = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{20,}|gl(?:pat|ptt|rt|dt|cbt)-[\w.-]{16,}"
    r"|xox[abeprs]-[\w-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}\b|AIza[\w-]{35}|sk-[\w-]{24,}|[sr]k_live_\w{16,}"
    r"|npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|bkua_\w{20,}|eyJ[\w-]{8,1000}\.eyJ[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{0,32}-----)?"
)
_LABELLED = re.compile(
    r"(?i)((?:authorization|cookie)\\?[\"']?[ \t]?[:=][ \t]?\\?[\"']?(?:(?:bearer|basic|token) )?"
    r"|\bbearer (?=[\w.~+/=-]{16})"
    r"|hooks\.slack\.com/services/|[?&](?:sig|signature|x-amz-signature|x-goog-signature)="
    # A bare word after "token:" is usually prose or a parser's error, so a digit or quotes are needed.
    rf"|{SECRET_NAME}(?:=(?!=)|\\?[\"']?[ \t]?[:=][ \t]?(?:\\?[\"']|(?=[\w+/=.-]{{0,64}}\d))))"
    r"(?!\$|\[redacted\]|\*\*\*|(?:bearer|basic|token) )[^\s\"'&,;\\]{6,}"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)(?!\$)[^\s/@]{1,500}(?=@)")


def strip_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def mask_credentials(text: str) -> str:
    """Hide whatever has the shape of a credential. Known values are hidden by `Secrets.redact`."""
    text = _TOKENS.sub(REDACTED, text)
    return _URL_PASSWORD.sub(rf"\1{REDACTED}", _LABELLED.sub(rf"\1{REDACTED}", text))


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
