"""The time of day, made unable to run backwards."""

import time
from collections.abc import Callable


class Clock:
    """Follows the wall clock forwards, as after a suspend, but never back: that would grow every budget."""

    def __init__(self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = time.monotonic) -> None:
        self.wall = wall
        self._steady = steady
        self._offset = wall() - steady()

    def now(self) -> float:
        wall = self.wall()
        steady = self._steady()
        self._offset = max(self._offset, wall - steady)
        return steady + self._offset
