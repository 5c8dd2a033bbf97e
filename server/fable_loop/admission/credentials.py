"""Definitions are stored, so a credential may be named in one but never written out."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from fable_loop.admission.secrets import REFERENCE, Secrets
from fable_loop.core.errors import Refusal
from fable_loop.core.targets.plain import HttpTarget
from fable_loop.core.text import SECRET_NAME, mask_credentials, quote

_CREDENTIAL_NAME = re.compile(
    rf"(?:{SECRET_NAME}|authorization|cookie|(?:^|[-_])auth|(?:auth|subscription|functions|application)[-_]?key)$",
    re.IGNORECASE,
)
# These tokens say where a list or a request left off, and open nothing.
_PLACE_MARKER = re.compile(r"(?:page|next|continuation|sync|idempotency)[-_]?token", re.IGNORECASE)
_CREDENTIAL_FLAG = re.compile(rf"--(?:[a-z]+-)?(?<!no-){SECRET_NAME}", re.IGNORECASE)


def refuse_in_request(target: HttpTarget, secrets: Secrets) -> None:
    places = {
        "The URL": _in_url(target.url, secrets),
        "The body": _in_text(target.body or "", secrets),
        **{
            f"The header {quote(name)}": _is_written_out(name, value) or _in_text(value, secrets)
            for name, value in target.headers.items()
        },
    }
    if place := next((place for place, found in places.items() if found), None):
        raise Refusal(
            f"{place} holds a credential, and definitions are stored. Put it in an environment variable "
            "and write ${NAME} in its place."
        )


def refuse_in_address(address: str, secrets: Secrets) -> None:
    if _in_url(address, secrets):
        raise Refusal("The address holds a credential, and definitions are stored. Leave it out.")


def refuse_in_command(argv: Sequence[str], secrets: Secrets) -> None:
    for index, word in enumerate(argv):
        follows_flag = index > 0 and _CREDENTIAL_FLAG.fullmatch(argv[index - 1]) and not word.startswith(("-", "$"))
        if follows_flag or _in_text(word, secrets):
            raise Refusal(
                f"Word {index + 1} of the command holds a credential, and definitions are stored. Let the program "
                "read it from an environment variable, or use an http probe with ${NAME} in its place."
            )


def _in_url(url: str, secrets: Secrets) -> bool:
    password = urlsplit(url).password
    if password and not REFERENCE.fullmatch(password):
        return True
    pairs = parse_qsl(urlsplit(url).query)
    return any(_is_written_out(*pair) for pair in pairs) or _in_text(url, secrets) or _in_text(unquote(url), secrets)


def _is_written_out(name: str, value: str) -> bool:
    return bool(value and _CREDENTIAL_NAME.search(_PLACE_MARKER.sub("", name)) and not REFERENCE.search(value))


def _in_text(text: str, secrets: Secrets) -> bool:
    rest = _PLACE_MARKER.sub("", REFERENCE.sub("$", text))
    return secrets.appears_in(REFERENCE.sub("$", text)) or mask_credentials(rest) != rest
