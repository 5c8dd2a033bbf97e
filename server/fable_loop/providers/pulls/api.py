"""Reading lists that anyone may write to."""

from types import GenericAlias
from typing import TypeVar

from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.providers.forge.api import MAX_PAGES, Api

T = TypeVar("T")


async def read_list(api: Api, path: str, shape: type[T], size: int = 100) -> list[T]:
    """Every page of a list that grows at its end. Its replies hold outsiders' words, so they are never stored."""
    await api._open()
    url = first = f"{api.session.endpoint.api}{path}?per_page={size}"
    found: list[T] = []
    for number in range(2, MAX_PAGES + 2):
        page = api.session.pages.get(url)
        if not page or url not in api._read:
            page = api.session.pages[url] = await api._fetch(url, GenericAlias(list, shape), page, is_first=False)
            api._read.add(url)
        found += page.data
        # A full page keeps its ETag when another comes after it.
        if not page.next and len(page.data) != size:
            return found
        url = f"{first}&page={number}"
    raise LookFailed(probe_error(f"It has more than {MAX_PAGES * size:,} comments, which is too many to watch."))
