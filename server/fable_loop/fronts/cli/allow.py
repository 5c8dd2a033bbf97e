"""`fable-loop allow`."""

import os
import sys

from fable_loop.admission.grants import Grant
from fable_loop.admission.saving import save_grants
from fable_loop.admission.writers import known_change
from fable_loop.errors import Refusal
from fable_loop.paths import Paths


def allow(
    *command: str,
    cwd: str = ".",
    unattended: bool = False,
    post: str | None = None,
    path: str | None = None,
    secret: str | None = None,
    host: str | None = None,
) -> None:
    """Grant one exact command (given after `--`), POST address, file, or secret for a host.

    Parameters
    ----------
    cwd
        The folder that the command may run in.
    unattended
        Monitors may run the command too, with nobody there.
    post
        An address that only reads although it takes a POST.
    path
        A file outside the project, or a dotfile.
    secret
        The name of a secret that may be sent to --host.
    """
    config = Paths.of_user().config
    grant = Grant.parse(
        {
            "command": command or None,
            "cwd": _real(cwd) if command else None,
            "unattended": unattended,
            "post": post,
            "path": path and _real(path),
            "secret": secret,
            "host": host,
        }
    )
    if command and (change := known_change(command)):
        raise Refusal(f"{change.what} changes things, so no grant covers it. Run it once, then {change.instead}.")
    # An agent's shell has no terminal, and a refusal hands it this very command.
    if not sys.stdin.isatty():
        raise Refusal(f"A grant comes from a person: run this in a terminal, or add it to [[grants]] in {config}.")
    save_grants(config, [grant])
    print(f"fable-loop may now {grant.describe()}. To undo this, edit {config}.")


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))
