"""Grants: a person's word that one exact thing is safe to repeat."""

from fable_loop.core.model import Model, Text


class Grant(Model):
    command: tuple[str, ...] | None = None
    cwd: Text | None = None
    post: Text | None = None
    path: Text | None = None
    secret: Text | None = None
    host: Text | None = None
    unattended: bool = False
