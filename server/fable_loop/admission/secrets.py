"""Secrets are stored by name and read at use. Every value that we have seen is hidden wherever it appears."""

import base64
import html
import json
import operator
import re
import subprocess
import threading
import uuid
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus, unquote

import anyio.to_thread

from fable_loop.admission.fingerprints import Fingerprint, fingerprint, found_in
from fable_loop.admission.variables import secrets_in_variable
from fable_loop.admission.written import mask_command
from fable_loop.core.masking import REDACTED, Mask, mask_credentials
from fable_loop.core.text import CUT, strip_controls

if TYPE_CHECKING:
    from fable_loop.config.settings import SecretSource

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# Hiding anything shorter would garble ordinary words, and so give the value away.
_SHORTEST_USED, _SHORTEST_GUESSED, _SHORTEST_PIECE = 4, 8, 4
# This much of a secret's start or end is hidden by itself, as when a reply breaks off inside it.
_TELLING_PIECE = 12
# Our own sentences, in which an ellipsis may mark our cut, are never longer than this.
_LONGEST_SENTENCE = 20_000
# Hiding a stock password would cost results the words that they need.
_STOCK = re.compile(r"postgres(?:ql)?|password|changeme|localhost|(?:minio)?admin|rabbitmq|test(?:ing)?|development")
_PLAIN_WORD = re.compile(r"[a-z_-]{1,11}")
_SHORT_PASSWORD = re.compile(r"(?=.*[A-Za-z])(?=.*\d).{6,}")


class MissingSecret(Exception):
    pass


class Secrets:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._forms: list[str] = []
        self._known: set[str] = set()
        self._long: list[str] = []
        self._expected = frozenset[Fingerprint]()
        # Long logs are redacted in threads, and may teach us a value.
        self._learning = threading.Lock()
        # How to pass a variable through the connected client. `{name}` stands for its name.
        self.withheld_hint = ""
        self._held: dict[str, Mapping[str, str]] = {}
        found = {name: secrets_in_variable(name, value) for name, value in environ.items()}
        public = " ".join(value for name, value in environ.items() if not found[name])
        self._remember_guessed((secret for secrets in found.values() for secret in secrets), public)

    def hold(self, values: Mapping[str, str], public: str) -> str:
        """Keep what was taken out of a definition, of which `public` is the rest. Returns the key for `held`."""
        self._held[key := uuid.uuid4().hex] = values
        self._remember_guessed((form for value in values.values() for form in (value, unquote(value))), public)
        return key

    def redact_command(self, argv: Sequence[str]) -> tuple[str, ...]:
        """What is written out in it is known from then on, as its program may print it."""
        found: list[str] = []

        def hide(value: str) -> str:
            if value.startswith("$"):
                return value
            found.append(value)
            return REDACTED

        masked = mask_command(argv, hide, hide)
        self._remember_guessed(found, public=" ".join(masked))
        return tuple(map(self.redact, masked))

    def held(self, key: str) -> Mapping[str, str] | None:
        """None in any process but the one that was given them."""
        return self._held.get(key)

    def _remember_guessed(self, values: Iterable[str], public: str) -> None:
        for value in values:
            # A password that is also the project's name is in every path.
            is_ordinary = _STOCK.fullmatch(value) or (_PLAIN_WORD.fullmatch(value) and value in public)
            if not is_ordinary and (len(value) >= _SHORTEST_GUESSED or _SHORT_PASSWORD.fullmatch(value)):
                self.remember(value)

    async def read(self, name: str, source: "SecretSource | None", environ: Mapping[str, str]) -> str | None:
        """The value from the source that config names, else from `environ`."""
        if source is None or source.env:
            value = environ.get(source.env if source and source.env else name, "").strip()
        else:
            value = await anyio.to_thread.run_sync(_read_source, name, source, environ, abandon_on_cancel=True)
        self.remember(value)
        return value or None

    def how_to_supply(self, name: str) -> str:
        hint = self.withheld_hint.replace("{name}", name)
        return f"Set {name} where fable-loop runs, or name its source under [secrets] in config.toml. {hint}".strip()

    def fingerprints(self) -> list[Fingerprint]:
        return sorted(map(fingerprint, self._known))

    def expect(self, fingerprints: Iterable[Fingerprint]) -> None:
        """Those of another process. Each value is known from the first time that it is seen."""
        with self._learning:
            if new := set(fingerprints) - self._expected:
                self._expected |= new.difference(self.fingerprints())

    def remember(self, value: str) -> None:
        with self._learning:
            if len(value := value.strip()) >= _SHORTEST_USED and value not in self._known:
                self._learn(value)
                self._expected -= {fingerprint(value)}

    def _learn(self, value: str) -> None:
        self._known = self._known | {value}
        if len(value) > _TELLING_PIECE and "://" not in value:
            self._long = [*self._long, value]
        data = value.encode(errors="replace")
        escaped = json.dumps(value)[1:-1]
        forms = {value, " ".join(value.split()), escaped, escaped.replace("/", r"\/")}
        forms |= {html.escape(value), json.dumps(value, ensure_ascii=False)[1:-1]}
        for encoded in (quote(data), quote(data, safe=""), quote_plus(data)):
            forms |= {encoded, re.sub(r"%\w\w", lambda escape: escape[0].lower(), encoded)}
        forms |= {*(line for line in value.splitlines() if len(line) >= 16)}
        if len(data) >= _SHORTEST_GUESSED:
            # Inside a longer base64 text, such as a Basic header, it can start at three alignments.
            aligned = [data[skip : skip + (len(data) - skip) // 3 * 3] for skip in range(3)]
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                forms |= {encode(piece).decode().rstrip("=") for piece in (data, *aligned)}
        self._forms = sorted({*self._forms, *forms}, key=len, reverse=True)

    def appears_in(self, text: str) -> bool:
        # An address may spell it with other escapes, or in a host name, which has no letter case.
        plain = unquote(text).casefold()
        return any(form in text for form in self._forms) or any(
            value.casefold() in plain for value in self._known if len(value) >= _SHORTEST_GUESSED
        )

    def mask_whole(self, text: str, mask: Mask) -> str:
        for form in self._forms:
            if form in text:
                text = text.replace(form, mask(form))
        return text

    def hide_known(self, text: str) -> str:
        """Hide known values only, including one that a cap cut in half."""
        for value in found_in(text, self._expected):
            self.remember(value)
        text = self.mask_whole(text, lambda _: REDACTED)
        for value in self._long:
            text = _hide_torn(text, value)
        if CUT in text and self._forms and len(text) <= _LONGEST_SENTENCE:
            *cut, last = text.split(CUT)
            text = CUT.join([*map(self._hide_ending, cut), last])
        return text

    def redact(self, text: str) -> str:
        """For raw output. Controls go first, since a colour code inside a token would hide it from us."""
        return mask_credentials(self.hide_known(strip_controls(text)))

    def _hide_ending(self, text: str) -> str:
        start = self.unfinished_at(text)
        return text if start == len(text) else text[:start] + REDACTED

    def unfinished_at(self, text: str) -> int:
        """Where a secret begins that the text breaks off in, or else its length."""
        for form in self._forms:
            start = text.find(form[:_SHORTEST_PIECE], max(0, len(text) - len(form)))
            while start >= 0:
                if form.startswith(text[start:]):
                    return start
                start = text.find(form[:_SHORTEST_PIECE], start + 1)
        return len(text)


def _hide_torn(text: str, value: str) -> str:
    if value[:_TELLING_PIECE] in text:
        text = _hide_start(text, value, REDACTED)
    if value[-_TELLING_PIECE:] in text:
        text = _hide_start(text[::-1], value[::-1], REDACTED[::-1])[::-1]
    return text


def _hide_start(text: str, value: str, mask: str) -> str:
    first, *rest = text.split(value[:_TELLING_PIECE])
    return mask.join([first, *(after[_agreeing(after, value[_TELLING_PIECE:]) :] for after in rest)])


def _agreeing(text: str, other: str) -> int:
    return sum(takewhile(bool, map(operator.eq, text, other)))


def _read_source(name: str, source: "SecretSource", environ: Mapping[str, str]) -> str:
    try:
        if source.file:
            return Path(source.file).expanduser().read_text("utf-8-sig").strip()
        done = subprocess.run(
            source.command or (),
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=20,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise MissingSecret(f"The source of secret {name} in config.toml cannot be read: {error}") from None
    return done.stdout.strip()
