"""Definitions are stored, so a credential written into one is taken out, and held by this process alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit

from fable_loop.admission import written
from fable_loop.admission.secrets import REFERENCE, Secrets
from fable_loop.config.grants import Grant
from fable_loop.core.definition import Definition
from fable_loop.core.errors import Refusal
from fable_loop.core.masking import REDACTED
from fable_loop.core.permit import Permit
from fable_loop.core.targets.plain import CommandTarget, HttpTarget
from fable_loop.core.text import quote

PLACEHOLDER = re.compile(r"\$\{(REDACTED_\d+)\}")
NOT_STORED = "a credential, which is never stored, so only the process that was given it can use it."
IN_REQUEST = "Put it in an environment variable and write ${NAME} in its place."
IN_COMMAND = "Let the program read it from an environment variable, or use an http probe with ${NAME} in its place."
_VARIABLE = re.compile(r"\$\{\w+\}|^\$[A-Z_]+$")
_EXPANDED_BY_A_SHELL = re.compile(r"\$\{|^\$[A-Za-z_(]|^\$\d\b")
_COULD_BE_CODE = re.compile(r"[\s`;|&<>()'\"]")


@dataclass
class _Taken:
    """The values by the names of their placeholders."""

    values: dict[str, str] = field(default_factory=dict)

    def mask(self, value: str) -> str:
        if _VARIABLE.search(value):
            return value
        name = next((name for name, held in self.values.items() if held == value), f"REDACTED_{len(self.values) + 1}")
        self.values[name] = value
        return f"${{{name}}}"

    def mask_unless_code(self, value: str) -> str:
        """A person grants the command with its placeholders, so one must never stand for part of a script."""
        if _EXPANDED_BY_A_SHELL.search(value):
            return value
        if _COULD_BE_CODE.search(value):
            raise Refusal(f"The command holds a credential that cannot be told apart from code. {IN_COMMAND}")
        return self.mask(value)

    def request(self, target: HttpTarget, secrets: Secrets) -> HttpTarget:
        def known(text: str) -> str:
            pieces = re.split(r"(\$\{\w+\})", text)
            return "".join(p if REFERENCE.fullmatch(p) else secrets.mask_whole(p, self.mask) for p in pieces)

        return target.changed(
            url=known(written.mask_url(target.url, self.mask)),
            headers={name: known(written.mask_header(name, text, self.mask)) for name, text in target.headers.items()},
            body=target.body and known(written.mask_text(target.body, self.mask)),
        )

    def command(self, argv: Sequence[str]) -> tuple[str, ...]:
        return written.mask_command(argv, self.mask, self.mask_unless_code)


def storable_request(target: HttpTarget, secrets: Secrets, *, outlives_process: bool) -> HttpTarget:
    """The request with placeholders for its credentials. Raises `Refusal` where that will not do."""
    masked = _Taken().request(target, secrets)
    places = {
        "The URL": (target.url, masked.url),
        "The body": (target.body or "", masked.body or ""),
        **{f"The header {quote(name)}": (text, masked.headers[name]) for name, text in target.headers.items()},
    }
    for place, (given, kept) in places.items():
        _check(place, given, kept, secrets, IN_REQUEST, outlives_process=outlives_process)
    if urlsplit(masked.url).hostname != target.host:
        raise Refusal("The URL's host holds a credential, and hosts are stored.")
    return masked


def storable_command(argv: Sequence[str], secrets: Secrets, *, outlives_process: bool) -> tuple[str, ...]:
    masked = _Taken().command(argv)
    for number, (given, kept) in enumerate(zip(argv, masked, strict=True), 1):
        place = f"Word {number} of the command"
        _check(place, given, kept, secrets, IN_COMMAND, outlives_process=outlives_process or number == 1)
    return masked


def _check(place: str, given: str, kept: str, secrets: Secrets, fix: str, *, outlives_process: bool) -> None:
    if PLACEHOLDER.search(given) or (outlives_process and kept != given):
        shown = PLACEHOLDER.sub("${NAME}", secrets.hide_known(kept))
        example = f" It would read {quote(shown)}." if fix == IN_REQUEST else ""
        raise Refusal(f"{place} holds {NOT_STORED} {fix}{example}")
    if secrets.appears_in(REFERENCE.sub("$", kept)):
        raise Refusal(f"{place} holds a credential, and definitions are stored. {fix}")


def take_out(definition: Definition, permit: Permit, secrets: Secrets) -> tuple[Definition, Permit]:
    """An admitted definition as it may be stored, and a permit with which this process finds the values again."""
    taken, target = _Taken(), definition.probe
    if isinstance(target, HttpTarget):
        target = taken.request(target, secrets)
    elif isinstance(target, CommandTarget):
        target = target.changed(argv=taken.command(target.argv))
    key = secrets.hold(taken.values, public=target.describe()) if taken.values else ""
    if definition.states and secrets.appears_in(definition.states.model_dump_json(exclude_defaults=True)):
        raise Refusal("states holds a credential, and definitions are stored. Test for something else in the reply.")
    name = definition.name and secrets.redact(definition.name)
    return definition.changed(probe=target, name=name), replace(permit, held=key)


def with_placeholders(grants: Iterable[Grant]) -> list[Grant]:
    """A person may have written a credential into a grant too. Either way, it covers any value in that place."""
    masked = []
    for grant in grants:
        taken = _Taken()
        command = grant.command and written.mask_command(grant.command, taken.mask, taken.mask)
        masked.append(grant.changed(command=command, post=grant.post and written.mask_url(grant.post, taken.mask)))
    return masked


def refuse_in_address(address: str, secrets: Secrets) -> None:
    plain = unquote(address)
    if secrets.appears_in(address) or any(
        written.mask_text(text, lambda _: REDACTED) != text for text in (address, plain)
    ):
        raise Refusal(
            "The address holds a credential, and definitions are stored. Leave it out: the token is read from "
            "the provider's environment variable, or from its source under [secrets] in config.toml."
        )
