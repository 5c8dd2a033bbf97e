"""Grants: a person's word that one thing is safe to repeat."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from fable_loop.core.addresses import host_of
from fable_loop.core.model import Model, Text
from fable_loop.core.targets.plain import Variables

# A prefix made of these alone would leave it to the model to choose the program.
_LAUNCHER = re.compile(
    r"-.*|[\d.]+[smh]?|\w+=.*|(?:ba|z|da|k|fi|a)?sh|pwsh|powershell|cmd|env|sudo|doas|timeout|nice|nohup|time|xargs"
    r"|py|python[\d.]*|node|deno|bunx?|ruby|perl|php|java|np[mx]|pnpm|yarn|uvx?|pipx|poetry|bundle|go|cargo|make|git"
    r"|docker|podman|compose|kubectl|ssh|run|exec|dlx"
)
_TEST_RUNNER = re.compile(
    r"(?:(?:uv|poetry) run |bundle exec |npx )?(?:python[\d.]* -m )?(?:pytest|unittest|jest|vitest|mocha|rspec|phpunit)"
    r"|(?:npm|pnpm|yarn|bun|deno|go|cargo|dotnet|mix|swift|mvnw?|gradlew?|npx playwright) (?:run )?test"
)


class Grant(Model):
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    # It also covers the command with more words after these, and in the folders below `cwd`.
    prefix: bool = False
    cwd: Text | None = None
    env: Variables | None = None
    post: Text | None = None
    path: Text | None = None
    secret: Text | None = None
    host: Text | None = None
    # The command may also run in a monitor, with nobody there.
    unattended: bool = False

    @field_validator("post", "secret")
    @classmethod
    def _trimmed(cls, text: str) -> str:
        return text.strip()

    @field_validator("host")
    @classmethod
    def _bare_host(cls, host: str) -> str:
        return (host_of(host) or host).rstrip(".")

    @field_validator("cwd", "path")
    @classmethod
    def _absolute(cls, path: str) -> str:
        if not os.path.isabs(os.path.expanduser(path)):
            raise ValueError("must be an absolute path")
        return path

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        given = {name for name in ("command", "cwd", "post", "path", "secret", "host") if getattr(self, name)}
        if given not in ({"command", "cwd"}, {"post"}, {"path"}, {"secret", "host"}):
            raise ValueError("a grant is one of: command with cwd, post, path, or secret with host")
        if (self.prefix or self.env) and not self.command:
            raise ValueError("prefix and env go with a command")
        if self.prefix and all(map(_LAUNCHER.fullmatch, self._words())):
            raise ValueError(f"The prefix {shell_line(self._words())} could run anything: add to it, as in npm test")
        return self

    def __hash__(self) -> int:
        return hash(self.describe())

    def is_covered_by(self, grants: Iterable["Grant"]) -> bool:
        return any(held._covers(self) and (held.unattended or not self.unattended) for held in grants)

    def _covers(self, needed: "Grant") -> bool:
        if not (self.command and needed.command):
            return self._subject() == needed._subject()
        ours, theirs = (Path(os.path.realpath(os.path.expanduser(grant.cwd or ""))) for grant in (self, needed))
        if (self.env or {}) != (needed.env or {}):
            return False
        if not self.prefix:
            return (self.command, ours) == (needed.command, theirs) and not needed.prefix
        # In another folder, ./test.sh is another program.
        is_relative = any(os.path.dirname(word) and not os.path.isabs(word) for word in self.command)
        in_project = ours == theirs if is_relative else theirs.is_relative_to(ours)
        return in_project and needed.command[: len(self.command)] == self.command

    def _subject(self) -> tuple[object, ...]:
        # The folder's links are followed, but not the file's own: whoever can write there could repoint it.
        folder, name = os.path.split(os.path.expanduser(self.path or ""))
        path = self.path and os.path.join(os.path.realpath(folder), name)
        return self.post, path, self.secret, self.host

    def _words(self) -> list[str]:
        """The command, with its program by name alone."""
        program, *arguments = self.command or ("",)
        return [os.path.basename(program).lower().removesuffix(".exe"), *arguments]

    def widened(self) -> "Grant | None":
        """For a known test runner, the grant that covers it whichever tests it is given."""
        words = self._words()
        length = next((n for n in range(1, 7) if _TEST_RUNNER.fullmatch(" ".join(words[:n]))), None)
        return self.changed(command=self.command[:length], prefix=True) if self.command and length else None

    def describe(self) -> str:
        """What a person agrees to, whole: it completes "Allow fable-loop to ..."."""
        if self.command:
            alone = ", also when nobody is there" if self.unattended else ""
            more = " with any further arguments" if self.prefix else ""
            return (
                f"run {shell_line([*self._assignments, *self.command])}{more} in {shell_line([self.cwd or ''])}{alone}"
            )
        if self.post:
            return f"send POST requests to {shell_line([self.post])}"
        if self.path:
            return f"read the file {shell_line([self.path])}"
        return f"send the secret {shell_line([self.secret or ''])} to {shell_line([self.host or ''])}"

    @property
    def _assignments(self) -> list[str]:
        return [f"{name}={value}" for name, value in (self.env or {}).items()]

    def allow_line(self) -> str:
        """The command that grants it at a terminal."""
        if self.command:
            flags = [*["--unattended"] * self.unattended, *(f"--env={pair}" for pair in self._assignments)]
            words = ["--cwd", self.cwd or "", *flags, "--", *self.command]
        elif self.secret:
            words = ["--secret", self.secret, "--host", self.host or ""]
        else:
            words = ["--post", self.post] if self.post else ["--path", self.path or ""]
        return f"fable-loop allow {shell_line(words)}"


def shell_line(words: Iterable[str]) -> str:
    """One line that a shell reads back as these words, with every invisible character spelled out."""
    return " ".join(shlex.quote(word) if word.isprintable() else f"$'{''.join(map(_spelled, word))}'" for word in words)


def _spelled(character: str) -> str:
    if character.isprintable():
        return f"\\{character}" if character in "\\'" else character
    named = {"\n": r"\n", "\t": r"\t", "\r": r"\r"}
    return named.get(character) or "".join(f"\\x{byte:02x}" for byte in character.encode(errors="replace"))
