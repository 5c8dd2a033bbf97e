"""`config.toml`: what a person has set, and no model can."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import model_validator

from fable_loop.config.files import read_table, write_private
from fable_loop.config.grants import Grant
from fable_loop.core.durations import DAY
from fable_loop.core.errors import Refusal
from fable_loop.core.model import Count, Duration, Folded, Model, OneOrMany, Text

if TYPE_CHECKING:
    import tomlkit


class SecretSource(Model):
    env: Text | None = None
    file: Text | None = None
    command: tuple[Text, ...] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(map(bool, (self.env, self.file, self.command))) != 1:
            raise ValueError("give exactly one of env, file and command")
        return self


class HttpServer(Model):
    """What holders of a bearer token may make `serve --http` do."""

    allow_commands: bool = False
    allow_files: bool = False
    allow_private_network: bool = False
    allow_credentials: bool = False
    max_live_loops: Count = 500
    hosts: Annotated[tuple[Text, ...], OneOrMany] = ()


class Webhook(Model):
    kind: Annotated[Literal["github", "gitlab", "gitea", "standard"], Folded]
    # As "${NAME}". The server checks it, as nothing else needs it.
    secret: str = ""


class Config(Model):
    # How long one call may block, in place of the client's known limit.
    window: Duration | None = None
    keep_records: Duration = 30 * DAY
    grants: tuple[Grant, ...] = ()
    secrets: dict[str, SecretSource] = {}
    channels: dict[str, Text] = {}
    webhooks: dict[str, Webhook] = {}
    presets: dict[str, dict[str, Any]] = {}
    http: HttpServer = HttpServer.model_construct()


def load_config(path: Path) -> Config:
    if not path.exists():
        return Config()
    table = read_table(path)
    try:
        return Config.parse(table)
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


class ConfigFile:
    """Read again when the file changes, so that a new grant or channel needs no restart."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read: tuple[object, Config] | None = None

    def current(self) -> Config:
        try:
            info = self.path.stat()
            version = (info.st_ino, info.st_mtime_ns, info.st_size)
        except OSError:
            version = None
        if not self._read or self._read[0] != version:
            self._read = version, load_config(self.path)
        return self._read[1]


@contextmanager
def editing_config(path: Path) -> Iterator["tomlkit.TOMLDocument"]:
    """Change the file while keeping its comments and layout. An invalid result is not written."""
    import filelock
    import tomlkit

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            load_config(path)
            document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
            yield document
            Config.parse(document.unwrap())
            write_private(path, tomlkit.dumps(document))
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from None


def save_grants(config_path: Path, grants: Iterable[Grant]) -> None:
    """Add each grant that the file does not cover already."""
    import tomlkit

    with editing_config(config_path) as document:
        held = list(Config.parse(document.unwrap()).grants)
        key = next((key for key in document if key.strip().lower() == "grants"), "grants")
        for grant in grants:
            if grant.is_covered_by(held):
                continue
            held.append(grant)
            document.setdefault(key, tomlkit.aot()).append(grant.model_dump(mode="json", exclude_defaults=True))
