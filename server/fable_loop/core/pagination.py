"""A list that comes in pages. Judging the first alone would be a partial read."""

import re
from typing import Any

from fable_loop.core.states import States

_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_NEXT = re.compile(r";\s*rel\s*=\s*(?:\"(?:[^\"]* )?next(?: [^\"]*)?\"|next\b)", re.IGNORECASE)
_OVER_A_LIST = re.compile(
    r"\[\s*(?:[]*?-]|\d*:\s*[]:-])|\b(?:length|sum|avg|m(?:ax|in)(?:_by)?|sort_by|map|contains)\("
)
_FIRST_OF = re.compile(r"[^(|]*\|\s*\[0\][\w.]*")
_NEXT_KEY = re.compile(r"(?:@odata\.)?next_?(?:page)?_?(?:url|link|token|cursor)?|has_?(?:more|next_?page)", re.I)
_PAGING_PARTS = ("links", "_links", "paging", "pagination", "meta")


def reads_whole_list(states: States) -> bool:
    return any(_OVER_A_LIST.search(source) for source in (states.field, states.require) if source)


def wants_first_match(states: States) -> bool:
    """As in `runs[?name == 'x'] | [0].status`, which later pages cannot change once it is found."""
    return bool(states.field and not states.require and _FIRST_OF.fullmatch(states.field))


def linked_page(header: str) -> str | None:
    return next((url for url, parameters in _LINK.findall(header) if _NEXT.search(parameters)), None)


def named_page(document: Any) -> Any:
    """What the body says of a further page: its address, a token or just true. None on the last page."""
    if not isinstance(document, dict):
        return None
    parts = [part for part in (document, *map(document.get, _PAGING_PARTS)) if isinstance(part, dict)]
    said = {key: value for part in parts for key, value in part.items() if _NEXT_KEY.fullmatch(key)}
    if not said and any(map(_counts_more_pages, parts)):
        return True
    if any(value is False for value in said.values()):
        return None
    named = {key: value.get("href") if isinstance(value, dict) else value for key, value in said.items()}
    # A bare "next" that is no address may mean anything.
    pages = [value for key, value in named.items() if value and (key != "next" or is_address(value))]
    return next(filter(is_address, pages), pages[0] if pages else None)


def _counts_more_pages(part: dict[str, Any]) -> bool:
    numbers = {key.replace("_", "").lower(): value for key, value in part.items() if isinstance(value, int)}
    page = numbers.get("page", numbers.get("currentpage"))
    return page is not None and max(1, page) < numbers.get("totalpages", numbers.get("lastpage", 0))


def is_address(value: Any) -> bool:
    return isinstance(value, str) and bool(re.match(r"https?://|[\w/.-]*\?\w", value))
