"""A list that comes in pages. Judging the first alone would be a partial read."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from fable_loop.core.content import Content
from fable_loop.core.http_rules import Reply
from fable_loop.core.states import States

_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_NEXT = re.compile(r";\s*rel\s*=\s*(?:\"(?:[^\"]* )?next(?: [^\"]*)?\"|next\b)", re.IGNORECASE)
_OVER_A_LIST = re.compile(
    r"\[\s*(?:[]*?-]|\d*:\s*[]:-])|\b(?:length|sum|avg|m(?:ax|in)(?:_by)?|sort_by|map|contains)\("
)
_FIRST_OF = re.compile(r"[^(|]*\|\s*\[0\][\w.]*")
_AT_LEAST = re.compile(r"length\([^()]*\)\s*>=?\s*`\d+`|contains\([^()]*\)")
_NEXT_KEY = re.compile(
    r"(?:@odata\.)?next_?(?:page)?_?(?:url|link|token|cursor)?|has_?(?:more|next)_?(?:pages?)?|is_?truncated", re.I
)
_NEXT_HEADER = re.compile(r"x-next-(?:page|cursor|token)")
_PAGING_PART = re.compile(r"_?links|paging|pagination|page_?(?:info)?|(?:response_|_)?meta(?:data)?|result_info", re.I)


def reads_whole_list(states: States) -> bool:
    return any(_OVER_A_LIST.search(source) for source in (states.field, states.require) if source)


def wants_first_match(states: States) -> bool:
    """As in `runs[?name == 'x'] | [0].status`, which later pages cannot change once it is found."""
    return bool(states.field and not states.require and _FIRST_OF.fullmatch(states.field))


def is_met_by_a_part(states: States) -> bool:
    """As `length(runs) > `0`` is, which no further item can undo."""
    return bool(_AT_LEAST.fullmatch(states.require or "")) and not _OVER_A_LIST.search(states.field or "")


def linked_page(header: str) -> str | None:
    return next((url for url, parameters in _LINK.findall(header) if _NEXT.search(parameters)), None)


def next_page(states: States, reply: Reply, content: Content) -> str | bool:
    """Its address, or else whether there is one."""
    headers, names = reply.headers, set(re.findall(r"\w+", f"{states.field} {states.require}"))
    if linked := linked_page(headers.get("link", "")):
        return linked
    if (number := headers.get("x-next-page", "")).isdecimal():
        # The same address again: it numbers its pages by some other name.
        return (address := with_page(reply.url, number)) == reply.url or address
    fields = [field for part in _parts(content.last_page, names) for field in part.items()]
    said = [(key, value) for key, value in fields if _NEXT_KEY.fullmatch(key)]
    said += [(key, value) for key, value in headers.items() if _NEXT_HEADER.fullmatch(key)]
    # A service that has linked its pages knows best where they end, as its total may include what we may not see.
    return _named_page(said) or (content.earlier is None and _counts_more(content.last_page, headers, names))


def with_page(url: str, number: str) -> str:
    parts = urlsplit(url)
    others = [pair for pair in parts.query.split("&") if pair and not pair.startswith("page=")]
    return parts._replace(query="&".join([*others, f"page={number}"])).geturl()


def _parts(holder: Any, names: set[str]) -> Iterator[dict[str, Any]]:
    """The objects on the way to the list that is judged, and what they hold about paging."""
    if isinstance(holder, dict):
        yield holder
        for key, value in holder.items():
            if key in names or _PAGING_PART.fullmatch(key):
                yield from _parts(value, names)


def _named_page(said: list[tuple[str, Any]]) -> str | bool:
    if any(str(value).lower() == "false" for _, value in said):
        return False
    named = [(key, value.get("href") if isinstance(value, dict) else value) for key, value in said]
    # A bare "next" that is no address may mean anything.
    pages = [value for key, value in named if value and (key != "next" or _is_address(value))]
    return next(filter(_is_address, pages), bool(pages))


def _counts_more(document: Any, headers: Mapping[str, str], names: set[str]) -> bool:
    parts = list(_parts(document, names))
    lists = [document, *(value for part in parts for key, value in part.items() if key in names)]
    held = max((len(each) for each in lists if isinstance(each, list)), default=math.inf)
    # The total of an order or of a job's rows is not that of its list.
    fields = [
        field
        for part in parts
        for field in part.items()
        if field[0] not in ("total", "count") or not _is_resource(part)
    ]
    numbers = {
        re.sub(r"^x-(?:wp-|pagination-)?|^@odata|[\W_]", "", key.lower()): int(value)
        for key, value in (*fields, *headers.items())
        if isinstance(value, int | str) and re.fullmatch(r"[0-9]{1,15}", str(value))
    }
    page, last = numbers.get("page", numbers.get("currentpage", 1)), numbers.get("totalpages", numbers.get("lastpage"))
    things = "|".join(("items|results|records|elements|entries", *(name.replace("_", "").lower() for name in names)))
    totals = [
        n for key, n in numbers.items() if re.fullmatch(rf"(?:total)?(?:{things})?s?count|total(?:{things})?", key)
    ]
    totals += map(int, re.findall(r"/([0-9]{1,15})$", headers.get("content-range", "")))
    is_not_last = any(part.get(key) is False for part in parts for key in ("isLast", "isLastPage", "last"))
    return is_not_last or max(1, page) < (last or 0) or max(totals, default=0) > held


def _is_resource(part: dict[str, Any]) -> bool:
    is_page = any(re.search("page|limit|offset", key, re.IGNORECASE) for key in part)
    return not is_page and not part.keys().isdisjoint(("id", "currency", "processed", "progress"))


def _is_address(value: Any) -> bool:
    return isinstance(value, str) and bool(re.match(r"https?://|[\w/.-]*\?\w", value))
