"""What a person sets at their own terminal, and what a server reads of it as it starts."""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from fable_loop.admission.reader_states import reading_of
from fable_loop.admission.writers import known_change
from fable_loop.config.files import write_private
from fable_loop.config.grants import Grant as Grant
from fable_loop.config.paths import Paths
from fable_loop.config.settings import Config, load_config, save_grants
from fable_loop.core.errors import Refusal

_SHORTEST_TOKEN = 32


def config_path() -> Path:
    return Paths.of_user().config


def user_config() -> Config:
    return load_config(config_path())


def grant_of(fields: object) -> Grant:
    grant = Grant.parse(fields)
    if grant.command and (change := known_change(grant.command)):
        raise Refusal(f"{change.what} changes things, so no grant covers it. Run it once, then {change.instead}.")
    return grant


def needs_no_states(argv: Sequence[str]) -> bool:
    """Whether it is a status reader with one obvious use, such as pg_isready."""
    reading = reading_of(argv) if argv else None
    return bool(reading and reading.is_default)


def keep_grant(grant: Grant) -> None:
    save_grants(config_path(), [grant])


def token_path() -> Path:
    return Paths.of_user().state / "http-token"


def bearer_token(path: Path) -> str:
    """Made on the first start."""
    import filelock

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_private(path, secrets.token_urlsafe(32) + "\n")
        token = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise Refusal(f"Cannot use {path}: {error.strerror}.") from None
    if len(token) < _SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
        raise Refusal(f"{path} must hold {_SHORTEST_TOKEN} or more ASCII characters. Delete it to get a new token.")
    return token
