"""A pull request mostly waits for people, so what has long stayed the same is read less often."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
_SHARE, _LONGEST_REST = 0.25, 30.0


def is_rested(read_at: float, changed_at: float, now: float) -> bool:
    return not 0 <= now - read_at < min(_LONGEST_REST, (read_at - changed_at) * _SHARE)


@dataclass
class Resting(Generic[T]):
    # What was read, and what it was read in view of.
    _last: tuple[T, object] | None = None
    _read_at: float = 0.0
    _changed_at: float = 0.0

    async def get(self, read: Callable[[], Awaitable[T]], now: float, *, fully: bool, about: object = None) -> T:
        """A change in `about` hints at a change in it."""
        last = self._last
        if last and last[1] == about and not (fully or is_rested(self._read_at, self._changed_at, now)):
            return last[0]
        self._last, self._read_at = (await read(), about), now
        self._changed_at = self._changed_at if self._last == last else now
        return self._last[0]
