"""What an HTTP reply's status and headers say about the look, whatever its body says about the job."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urljoin

from fable_loop.core.durations import LONGEST, parse_duration
from fable_loop.core.observation import Observation, probe_error, retryable
from fable_loop.core.text import digest, quote

NOT_FOUND = (404, 410)
_RETRYABLE = (408, 421, 425, 429, 500, 502, 503, 504, *range(520, 531))
_TLS_FAULTS = (525, 526)
_LIMIT_WORDS = re.compile(rb"rate.?limit|abuse detection|too many requests", re.IGNORECASE)
_LIMIT_FAMILIES = ("x-ratelimit-", "x-rate-limit-", "ratelimit-", "ratelimit-user-")
_CAUSES = {
    401: "Authentication failed",
    403: "Permission denied",
    404: "Not found, or no access",
    407: "The proxy needs authentication",
    410: "Gone",
    511: "The network needs authentication",
    **dict.fromkeys(_TLS_FAULTS, "The origin's certificate was refused"),
}


@dataclass(frozen=True)
class Reply:
    status: int
    # Names are in lower case, and repeated values are joined with ", ", or for cookies with line breaks.
    headers: Mapping[str, str]
    body: bytes
    url: str
    # The body was longer than the limit, and this is only part of it.
    truncated: bool = False
    # The status of the first redirect that led here.
    redirect: int | None = None

    @property
    def location(self) -> str:
        try:
            return urljoin(self.url, self.headers["location"])
        except (KeyError, ValueError):
            return ""

    @property
    def transport(self) -> str:
        return f"HTTP {self.status}"

    @property
    def text(self) -> str:
        """For showing and diagnosing only: verdicts need a strict decoding."""
        return self.body.decode("utf-8-sig", errors="replace")


def requested_wait(reply: Reply, now: float) -> float:
    """Seconds that the provider asks us to stay away, measured on its own clock."""
    headers = reply.headers
    stated = [
        *_numbers(headers.get("retry-after")),
        *_numbers(headers.get("x-poll-interval")),
        *(ms / 1000 for name in ("retry-after-ms", "x-ms-retry-after-ms") for ms in _numbers(headers.get(name))),
    ]
    if "retry-after" in headers and (until := _instant(headers["retry-after"])):
        stated.append(until - time_at(reply, now))
    return min(LONGEST, max([0.0, *(stated or _quota_resets(reply, now))]))


def is_rate_limited(reply: Reply) -> bool:
    if reply.status != 403:
        return reply.status == 429
    spent = any(reply.headers.get(f"{family}remaining") == "0" for family in _LIMIT_FAMILIES)
    return spent or "retry-after" in reply.headers or bool(_LIMIT_WORDS.search(reply.body[:2000]))


def judge_error(reply: Reply, now: float) -> Observation:
    """The observation for a reply that holds no answer about the job."""
    said = f" It said {quote(reply.text[:4000], 160)}." if reply.body.strip() else ""
    if is_rate_limited(reply):
        return retryable(f"Rate limited.{said}", reply.transport, requested_wait(reply, now))
    if reply.status in _RETRYABLE and reply.status not in _TLS_FAULTS:
        seen = retryable(f"The server could not answer.{said}", reply.transport, requested_wait(reply, now))
        if reply.status == 500:
            return replace(seen, failure=digest(reply.body), failure_kind="server")
        return seen
    cause = _CAUSES.get(reply.status, "The request was refused")
    return probe_error(f"{cause} ({reply.transport}).{said}", reply.transport)


def _quota_resets(reply: Reply, now: float) -> list[float]:
    """A reset time is a reason to wait only if that quota is spent, or the request was refused."""
    headers = reply.headers
    if not any("rate" in name for name in headers):
        return []
    quotas = [
        (headers.get(f"{family}remaining"), reset)
        for family in _LIMIT_FAMILIES
        if (reset := headers.get(f"{family}reset-after") or headers.get(f"{family}reset"))
    ]
    combined = headers.get("ratelimit", "")
    for policy in combined.split(",") if ";" in combined else [combined]:
        fields = dict(re.findall(r"\b(r|t|remaining|reset) ?= ?([\d.]+)", policy))
        if reset := fields.get("t") or fields.get("reset"):
            quotas.append((fields.get("r") or fields.get("remaining"), reset))
    spent = [reset for left, reset in quotas if _numbers(left) == [0]]
    if not spent and reply.status == 429:
        spent = [reset for left, reset in quotas if left is None]
    return [_seconds_until(reset, time_at(reply, now)) for reset in spent]


def _seconds_until(reset: str, their_now: float) -> float:
    if numbers := _numbers(reset):
        number = max(numbers)
        return number / 1000 - their_now if number >= 1e12 else number - their_now if number >= 1e9 else number
    if instant := _instant(reset):
        return instant - their_now
    try:
        return parse_duration(reset)
    except ValueError:
        return 0.0


def time_at(reply: Reply, now: float) -> float:
    """The time on the provider's own clock."""
    return _instant(reply.headers.get("date", "")) or now


def _numbers(header: str | None) -> list[float]:
    if not header:
        return []
    parts = [part.strip() for part in header.split(",")]
    numbers = [float(part) for part in parts if re.fullmatch(r"[0-9]+(\.[0-9]+)?", part)]
    return [float(math.ceil(min(number, 1e18))) for number in numbers]


def _instant(text: str) -> float | None:
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        try:
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            continue
    return None
