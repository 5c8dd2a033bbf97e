"""Text from a probed system is data: these functions make it safe to store and show."""

import hashlib
import json
import re

from fable_loop.core.masking import by_pieces, mask_credentials

CUT = "…"

_CONTROLS = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|[\]_P^X][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[ -/]{0,4}[0-~])"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff"
    r"\U000e0000-\U000e007f]"
)


def strip_controls(text: str) -> str:
    return by_pieces(text, lambda piece: _CONTROLS.sub("", piece))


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
