"""Wrappers put a label before each line of the tools that they run, which hides the line's own form."""

import re
from collections import Counter
from collections.abc import Sequence

# Docker's step and seconds, or a clock.
_STAMP = re.compile(r"#\d+ \d+\.\d+(?: |$)|\[?\d\d:\d\d:\d\d\]?(?: {1,2}|$)")
# Such as `web:test:`, `packages/web test:`, `web-1  |` and `[web]`. A level such as `[ERROR]` is part of the message.
_NAME = re.compile(
    r"(?!\W?(?i:err|warn|info|fail|fatal))"
    r"(?:[\w@/.-]{1,80}[: ][a-z][\w:-]{0,40}:|[a-z][\w.-]{0,80} {1,40}\||\[[\w@/.:-]{1,80}\])(?= |$)"
)
_LEAST_LINES = 10


def split_labels(texts: Sequence[str]) -> list[tuple[str, str]]:
    """The label of each line, often empty, and the rest. A name is a label if it comes often, even on blank lines."""
    starts = [stamp.end() if (stamp := _STAMP.match(text)) else 0 for text in texts]
    names = [name[0] if (name := _NAME.match(text, start)) else "" for text, start in zip(texts, starts, strict=True)]
    copies = Counter(names)
    rows = list(zip(texts, starts, names, strict=True))
    alone = {name for text, start, name in rows if name and text[start:].rstrip() == name}
    labels = {name for name in alone if copies[name] >= _LEAST_LINES}
    ends = (start + (len(name) + 1) * (name in labels) for _, start, name in rows)
    return [(text[:end], text[end:]) for text, end in zip(texts, ends, strict=True)]
