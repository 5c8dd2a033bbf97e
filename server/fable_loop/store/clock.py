"""The time of day, made unable to run backwards."""

import sys
import time
from collections.abc import Callable


def uptime() -> float:
    """Seconds on a clock that nobody can set, and that runs on while the machine sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()


class Clock:
    """Follows the wall clock forwards, as after a suspend, but never back: that would grow every budget."""

    def __init__(self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = uptime) -> None:
        self.wall = wall
        self._steady = steady
        self._offset = wall() - steady()

    def now(self) -> float:
        wall = self.wall()
        steady = self._steady()
        self._offset = max(self._offset, wall - steady)
        return steady + self._offset
