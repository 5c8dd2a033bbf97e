"""Grants: a person's word that one exact thing is safe to repeat."""

import os
import shlex
from collections.abc import Iterable
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from fable_loop.core.model import Model, Text


class Grant(Model):
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    cwd: Text | None = None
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
        host = host.strip().lower()
        if host.count(":") > 1 and not {"[", "/"} & set(host):
            return host
        return (urlsplit(host if "//" in host else f"//{host}").hostname or host).rstrip(".")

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
        return self

    def is_covered_by(self, grants: Iterable["Grant"]) -> bool:
        return any(held._subject() == self._subject() and (held.unattended or not self.unattended) for held in grants)

    def _subject(self) -> tuple[object, ...]:
        # The folder's links are followed, but not the file's own: whoever can write there could repoint it.
        folder, name = os.path.split(os.path.expanduser(self.path or ""))
        path = self.path and os.path.join(os.path.realpath(folder), name)
        cwd = self.cwd and os.path.realpath(os.path.expanduser(self.cwd))
        return self.command, cwd, self.post, path, self.secret, self.host

    def describe(self) -> str:
        """What a person agrees to, whole: it completes "Allow fable-loop to ..."."""
        if self.command:
            alone = ", also when nobody is there" if self.unattended else ""
            return f"run {shell_line(self.command)} in {shell_line([self.cwd or ''])}{alone}"
        if self.post:
            return f"send POST requests to {shell_line([self.post])}"
        if self.path:
            return f"read the file {shell_line([self.path])}"
        return f"send the secret {shell_line([self.secret or ''])} to {shell_line([self.host or ''])}"

    def allow_line(self) -> str:
        """The command that grants it at a terminal."""
        if self.command:
            words = ["--cwd", self.cwd or "", *["--unattended"] * self.unattended, "--", *self.command]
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
