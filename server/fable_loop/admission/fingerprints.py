"""Knowing a secret when it is printed, without having it: a monitor's worker may lack those of the monitor's maker."""

import hashlib
import re
from collections.abc import Collection, Iterator

# Its length, and a digest that is too short to give a generated value away.
Fingerprint = str


def fingerprint(value: str) -> Fingerprint:
    return f"{len(value)} {hashlib.blake2s(value.encode(errors='replace'), digest_size=4).hexdigest()}"


def found_in(text: str, fingerprints: Collection[Fingerprint]) -> Iterator[str]:
    """Those of the secrets that stand in the text, and not inside a longer word."""
    for length in {int(each.split()[0]) for each in fingerprints}:
        pieces = re.findall(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?=(\S.{{{length - 1}}})(?![A-Za-z0-9]))", text)
        yield from (piece for piece in set(pieces) if fingerprint(piece) in fingerprints)
