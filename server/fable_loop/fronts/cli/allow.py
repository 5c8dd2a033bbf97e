"""`fable-loop allow`."""

import os
import sys

from fable_loop.api.settings import config_path, grant_of, keep_grant
from fable_loop.core.errors import Refusal


def allow(
    *command: str,
    cwd: str = ".",
    prefix: bool = False,
    env: list[str] | None = None,
    unattended: bool = False,
    post: str | None = None,
    path: str | None = None,
    secret: str | None = None,
    host: str | None = None,
) -> None:
    """Grant one command (given after `--`), POST address, file, or secret for a host.

    A command is granted word for word, in one folder. A prefix cannot be a bare launcher such as `python`. A POST is
    granted with any body that is not refused, a file by its real path, and a secret for any port of its host, over HTTP
    or HTTPS. A Host header that names another host needs a grant for that one too.

    A GraphQL POST needs no grant if its body has no keys but query, variables and operationName, and its address has no
    query string and ends in /graphql, /gql, /graph or /query. Any other endpoint might ignore the body and act on the
    POST.

    The home folder and those above it never count as a project. A status reader may set only TZ, NO_COLOR, PGPORT and
    AWS's region and profile, and its --jq, --query, --format or jsonpath may only be a plain path.

    Parameters
    ----------
    cwd
        The folder that the command may run in.
    prefix
        Also with any further arguments, and in the folders below: for `pytest` or `npm test`.
    env
        NAME=value, a variable that it is run with. Repeat the flag for more.
    unattended
        Monitors may run the command too, with nobody there.
    post
        An address that only reads although it takes a POST.
    path
        A file outside the project, or a dotfile.
    secret
        The name of a secret that may be sent to --host.
    """
    config = config_path()
    grant = grant_of(
        {
            "command": command or None,
            "cwd": _real(cwd) if command else None,
            "prefix": prefix,
            "env": env,
            "unattended": unattended,
            "post": post,
            "path": path and _real(path),
            "secret": secret,
            "host": host,
        }
    )
    # An agent's shell has no terminal, and a refusal hands it this very command.
    if not sys.stdin.isatty():
        raise Refusal(f"A grant comes from a person: run this in a terminal, or add it to [[grants]] in {config}.")
    keep_grant(grant)
    print(f"fable-loop may now {grant.describe()}. To undo this, edit {config}.")


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))
