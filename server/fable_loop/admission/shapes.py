"""The shape of a whole command line. A word that the shape does not name fails the match."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# Marks a flag that takes no value.
SWITCH = ""
# Among the flags that were read, the words that are neither flags nor subcommands.
OPERANDS = "operands"


@dataclass(frozen=True)
class Shape:
    # The program and its subcommands: "gh run view".
    words: str
    # A pattern for the remaining words, joined by single spaces.
    operands: str = ""
    # Spellings of a flag, such as "-n --namespace", and a pattern for its value.
    flags: Mapping[str, str] = field(default_factory=dict)
    # Flags that take every word up to the next flag.
    lists: tuple[str, ...] = ()
    # Switches that may come before the subcommand.
    leading: tuple[str, ...] = ()
    # Its JSON can hold environments and the like, which must be removed.
    scrubbed: bool = False

    def read(self, arguments: Sequence[str]) -> dict[str, str] | None:
        """The flags given, each under its last spelling, if the arguments have this shape."""
        known = {name: (names.split()[-1], value) for names, value in self.flags.items() for name in names.split()}
        given: dict[str, str] = {}
        plain: list[str] = []
        subcommands, rest = self.words.split()[1:], list(arguments)
        while rest:
            word = rest.pop(0)
            if not word.startswith("-"):
                plain.append(word)
                continue
            name, attached = _split(word)
            if name not in known:
                return None
            name, pattern = known[name]
            # Before its subcommand a tool may not know a switch, and would take the next word for its value.
            if pattern == SWITCH and len(plain) < len(subcommands) and name not in self.leading:
                return None
            values = [] if attached is None else [attached]
            if pattern != SWITCH and attached is None:
                values = _take_values(rest, several=name in self.lists)
            if bool(values) == (pattern == SWITCH) or not all(re.fullmatch(pattern, value) for value in values):
                return None
            given[name] = " ".join(values)
        return given | {OPERANDS: " ".join(plain[len(subcommands) :])} if self._has_words(plain) else None

    def _has_words(self, plain: list[str]) -> bool:
        subcommands = self.words.split()[1:]
        operands = plain[len(subcommands) :]
        if plain[: len(subcommands)] != subcommands or not all(re.fullmatch(r"\S+", word) for word in operands):
            return False
        return bool(re.fullmatch(self.operands, " ".join(operands)))


def _take_values(rest: list[str], *, several: bool) -> list[str]:
    values: list[str] = []
    while rest and not rest[0].startswith("-") and (several or not values):
        values.append(rest.pop(0))
    return values


def _split(word: str) -> tuple[str, str | None]:
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return name, value if equals else None
    return word[:2], word[2:].removeprefix("=") if word[2:] else None
