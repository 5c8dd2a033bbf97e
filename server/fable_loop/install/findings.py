"""One line of what `fable-loop doctor` says."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "problem"]
    topic: str
    text: str
    fix: str = ""
