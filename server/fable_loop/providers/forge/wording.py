"""Notes as sentences, within a limit."""

from collections.abc import Sequence

from fable_loop.core.text import one_line, quote, shorten
from fable_loop.providers.forge.snapshot import Note, Unit, titles


def note(words: str, names: Sequence[str]) -> Note:
    """Says nothing when there are no names."""
    return words if names else "", tuple(names)


def about(words: str, units: Sequence[Unit]) -> list[Note]:
    explained = [(f"{quote(unit.title, 70)} {unit.why}.", ()) for unit in units if unit.why][:2]
    return [(words, titles(units)), *explained, (one_line(units[0].link), ())]


def write(notes: Sequence[Note], limit: int) -> str:
    """Names give way before any sentence does."""
    for most, width in ((4, 70), (2, 50), (1, 40), (1, 16), (0, 0)):
        sentences = (f"{words}: {_listed(names, most, width)}." if names else words for words, names in notes if words)
        text = " ".join(sentences)
        if len(text) <= limit:
            break
    return shorten(text, limit)


def _listed(names: Sequence[str], most: int, width: int) -> str:
    shown = ", ".join(quote(name, width) for name in names[:most])
    return f"{shown} and {len(names) - most} more" if 0 < most < len(names) else shown or str(len(names))
