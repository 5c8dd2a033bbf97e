"""Whether a delivery comes from someone who has the hook's secret."""

import base64
import binascii
import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

_MOST_SKEW = 300


@dataclass(frozen=True)
class Delivery:
    # By their names in lower case.
    headers: Mapping[str, str]
    body: bytes
    at: float

    @property
    def payload(self) -> bytes:
        """GitHub, by default, and Gitea can send the JSON as the one field of a form."""
        if not self.body.startswith(b"payload="):
            return self.body
        return unquote_to_bytes(self.body.removeprefix(b"payload=").replace(b"+", b" "))


def standard_key(secret: str) -> bytes:
    """Empty if the secret is not of the form that Standard Webhooks gives it."""
    try:
        return base64.b64decode(secret.removeprefix("whsec_").encode() + b"==")
    except binascii.Error:
        return b""


def _is(given: str | None, expected: str) -> bool:
    return hmac.compare_digest((given or "").encode(), expected.encode())


def _github(delivery: Delivery, secret: str) -> bool:
    signature = hmac.digest(secret.encode(), delivery.body, "sha256").hex()
    return _is(delivery.headers.get("x-hub-signature-256"), f"sha256={signature}")


def _gitea(delivery: Delivery, secret: str) -> bool:
    # Unlike GitHub, it signs the JSON and not the form around it.
    signature = hmac.digest(secret.encode(), delivery.payload, "sha256").hex()
    return any(_is(delivery.headers.get(f"x-{forge}-signature"), signature) for forge in ("gitea", "forgejo"))


def _standard(delivery: Delivery, secret: str) -> bool:
    # Svix, which sends for many services, puts its own name on the same headers.
    prefix = "webhook" if "webhook-signature" in delivery.headers else "svix"
    message, sent, given = (delivery.headers.get(f"{prefix}-{name}", "") for name in ("id", "timestamp", "signature"))
    key = standard_key(secret)
    if not (key and sent.isdecimal() and abs(float(sent) - delivery.at) <= _MOST_SKEW):
        return False
    signature = base64.b64encode(hmac.digest(key, f"{message}.{sent}.".encode() + delivery.body, "sha256")).decode()
    # There are several while a secret is being replaced.
    return any(_is(each, f"v1,{signature}") for each in given.split())


def _gitlab(delivery: Delivery, secret: str) -> bool:
    """The secret is either its secret token, which it sends as it is, or its signing token."""
    return _is(delivery.headers.get("x-gitlab-token"), secret) or _standard(delivery, secret)


IS_SIGNED: dict[str, Callable[[Delivery, str], bool]] = {
    "github": _github,
    "gitlab": _gitlab,
    "gitea": _gitea,
    "standard": _standard,
}
