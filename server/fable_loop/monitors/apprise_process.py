"""One call to Apprise, in a process of its own: its import is heavy, and a service can hang.

It reads {"url", "message"} and prints what went wrong, in words that hold nothing of the address.
"""

import json
import logging
import re
import sys
from typing import Any

import apprise
import requests


class _MessageDropped(BaseException):
    """Not an `Exception`, which Apprise would take for the service's own failure."""


def _keep_method(session: object, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
    """Only 307 and 308 pass a message on. After the others, an empty GET's 200 would count as its delivery."""
    if prepared_request.method != "GET" and response.status_code not in (307, 308):
        raise _MessageDropped(
            f"it answered HTTP {response.status_code}, a redirect that drops the message. Give the channel its "
            "final address, or add redirect=yes to it if the message does arrive"
        )


def deliver(url: str, message: dict[str, Any] | None) -> str:
    """With no message, only check the address."""
    service = apprise.Apprise.instantiate(url)
    if service is None:
        return "Apprise does not accept its address"
    if not service.enabled:
        return "Apprise lacks a package or program that this kind of channel needs"
    if message is None:
        return ""
    if "overflow=" not in url:
        # By default a message that is too long is sent whole, and would be turned away for ever.
        service.overflow_mode = apprise.OverflowMode.SPLIT
    if "redirect=" not in url:
        # Apprise itself can only follow every redirect or none.
        requests.Session.rebuild_method = _keep_method  # type: ignore[assignment]
    try:
        result = apprise.Apprise(service).notify(
            message["body"], message["title"], message["level"], body_format=apprise.NotifyFormat.TEXT
        )
    except _MessageDropped as dropped:
        return str(dropped)
    if result:
        return ""
    status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
    return f"it answered HTTP {status[1]}" if status else "it could not be reached, or did not take the message"


if __name__ == "__main__":
    logging.getLogger("apprise").propagate = False
    print(deliver(**json.load(sys.stdin)))
