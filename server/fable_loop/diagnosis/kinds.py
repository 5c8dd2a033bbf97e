"""Lines of one kind differ only in their particulars: names, numbers, paths and quoted text."""

import re
from collections import Counter
from collections.abc import Iterator

_READ_CHARS = 300
_CODE = re.compile(r"[A-Z](?<![\w/.-].)[A-Z]{0,3}\d{3,5}(?![\w.-])")
_QUOTED = re.compile(r"['\"`‘](?<!\w.)[^'\"`’]*['\"`’]")  # noqa: RUF001
_PARTICULAR = re.compile(r"[\d/\\_]|\w\.\w|[a-z][A-Z]")
_EXCEPTION = ("Error", "Error:", "Exception", "Exception:")
_RULE = re.compile(r"(\W)\1+")
_PADDING = re.compile(r"\[ +")
_ANY = "*"
_VARIANTS, _MERGED_WORDS, _MOST_KINDS = 8, range(3, 25), 5000


class _Words(dict[str, str]):
    """Each word as it counts towards a kind. Most words of a log come many times."""

    def __missing__(self, word: str) -> str:
        is_particular = _PARTICULAR.search(word) and not word.endswith(_EXCEPTION)
        self[word] = _ANY if is_particular else _RULE.sub(r"\1", word)
        return self[word]


def kinds_of(texts: list[str]) -> list[str]:
    """For each line, its diagnostic's code if it has one, else the line without its particulars."""
    words = _Words()
    return [
        code_in(text)
        or " ".join(map(words.__getitem__, _QUOTED.sub(_ANY, _PADDING.sub("[", text[:_READ_CHARS])).split()))
        for text in texts
    ]


def code_in(text: str) -> str:
    """Such as TS2339 or E501."""
    code = _CODE.search(text, 0, _READ_CHARS)
    return code[0] if code else ""


def merged(kinds: set[str]) -> dict[str, str]:
    """A plain word is a particular too, if many kinds differ in it alone, as in `undefined: total`."""
    searched = kinds if len(kinds) <= _MOST_KINDS else ()
    variants = Counter(wider for kind in searched for wider in _widened(kind))
    best = {kind: max(_widened(kind), key=variants.__getitem__, default=kind) for kind in searched}
    return {kind: wider for kind, wider in best.items() if variants[wider] >= _VARIANTS}


def _widened(kind: str) -> Iterator[str]:
    words = kind.split()
    for place, word in enumerate(words if len(words) in _MERGED_WORDS else ()):
        if not word.endswith(_EXCEPTION):
            yield " ".join([*words[:place], _ANY, *words[place + 1 :]])
