"""What a process has for probing, and the part of it that one loop may use."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self

import anyio

from fable_loop.admission.credentials import IN_COMMAND, IN_REQUEST, NOT_STORED, PLACEHOLDER
from fable_loop.admission.inheritance import WITHHELD, is_makers, is_network_setting, makers_environment
from fable_loop.admission.secrets import REFERENCE, MissingSecret, Secrets
from fable_loop.config.settings import Config, ConfigFile
from fable_loop.core.content import MAX_BODY
from fable_loop.core.http_rules import Reply
from fable_loop.core.observation import LookFailed, Observation, probe_error
from fable_loop.core.permit import Permit
from fable_loop.core.targets.base import Target
from fable_loop.core.text import one_line
from fable_loop.core.transports import NOT_SENT
from fable_loop.probing.event_watcher import EventWatcher
from fable_loop.store.shared import Shared

# Enough that looks which hang in a thread, on a name or a dead disk, leave some for the rest.
_THREADS = 1000
_NAME_A_SOURCE = "name its source under [secrets] in config.toml."


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    max_bytes: int = MAX_BODY
    # For logs: past `max_bytes`, read on and keep the end rather than the start.
    keep_end: bool = False
    # For a status check: take what comes soon, as the body may be a stream that never ends.
    start_only: bool = False


class Network(Protocol):
    async def send(self, request: Request, *, public_only: bool) -> Reply:
        """One exchange, with no redirect followed. Raises `LookFailed` when there is no reply."""

    async def close(self) -> None: ...


@dataclass
class Context:
    permit: Permit
    config_file: ConfigFile
    # As it was when last read.
    config: Config
    # As the loop's maker had it.
    environ: Mapping[str, str]
    secrets: Secrets
    shared: Shared
    network: Callable[[], Network]
    now: Callable[[], float]
    # The user's state folder, which holds the jobs.
    state: Path = Path(os.devnull)
    events: EventWatcher | None = None

    @property
    def project(self) -> Path:
        return Path(self.permit.project)

    @property
    def public_only(self) -> bool:
        return self.permit.remote and not self.config.http.allow_private_network

    @property
    def may_use_credentials(self) -> bool:
        return not self.permit.remote or self.config.http.allow_credentials

    @property
    def withheld(self) -> list[str]:
        """The maker's secrets that this process lacks."""
        return [name for name in self.permit.secret_digests if self.environ[name] == WITHHELD]

    async def recover_secrets(self) -> None:
        """From their sources in config.toml, if those give what the maker had."""
        for name in self.withheld:
            if self._variable_for(name) not in self.withheld:
                with suppress(MissingSecret):
                    value = await self._read(name)
                    if value and is_makers(self.permit, name, value):
                        self.environ = {**self.environ, name: value}

    def noting_withheld(self, seen: Observation, target: Target) -> Observation:
        """Nobody knows which secrets a program needs."""
        if not (names := self.withheld) or seen.transport == NOT_SENT or target.names_its_secrets:
            return seen
        note = f"It looked WITHOUT its maker's {one_line(', '.join(names), 120)}. If it needs one, {_NAME_A_SOURCE}"
        return seen.noting(note)

    async def secret(self, name: str) -> str | None:
        """Its value, which is hidden from then on; None if it is unset or this loop may not have it."""
        if not self.may_use_credentials:
            return None
        if (variable := self._variable_for(name)) in self.withheld:
            detail = f"In the process that looks, {variable} is not set, or is not its maker's: {_NAME_A_SOURCE}"
            raise LookFailed(probe_error(detail, NOT_SENT))
        try:
            return await self._read(name)
        except MissingSecret as error:
            raise LookFailed(probe_error(str(error), NOT_SENT)) from None

    def _variable_for(self, name: str) -> str | None:
        source = self.config.secrets.get(name)
        return source.env if source else name

    async def _read(self, name: str) -> str | None:
        environ = self.environ
        if name in self.withheld:
            # A source such as `gh auth token` would print the placeholder back.
            environ = {other: value for other, value in environ.items() if other != name}
        return await self.secrets.read(name, self.config.secrets.get(name), environ)

    async def fill_secrets(self, template: str, escape: Callable[[str], str] = str) -> str:
        held = self._held(IN_REQUEST)
        values = {name: await self.secret(name) for name in REFERENCE.findall(template) if name not in held}
        for name, value in values.items():
            if value is None:
                detail = f"The secret {name} is not set. {self.secrets.how_to_supply(name)}"
                raise LookFailed(probe_error(detail, NOT_SENT))
        return REFERENCE.sub(lambda found: held.get(found[1]) or escape(values[found[1]] or ""), template)

    def fill_command(self, argv: Sequence[str]) -> list[str]:
        """With the credentials that were written into it."""
        held = self._held(IN_COMMAND)
        return [PLACEHOLDER.sub(lambda found: held.get(found[1], found[0]), word) for word in argv]

    def _held(self, fix: str) -> Mapping[str, str]:
        held = self.secrets.held(self.permit.held) if self.permit.held else {}
        if held is None:
            raise LookFailed(probe_error(f"The definition held {NOT_STORED} {fix}", NOT_SENT))
        return held


class Environment:
    def __init__(
        self,
        config_file: ConfigFile,
        environ: Mapping[str, str],
        shared: Shared,
        open_network: Callable[[Mapping[str, str]], Network],
        state: Path = Path(os.devnull),
    ) -> None:
        self.state = state
        self.config_file, self.environ, self.secrets = config_file, environ, Secrets(environ)
        self._shared, self._open_network = shared, open_network
        self._events = EventWatcher(shared)
        self._networks: dict[frozenset[tuple[str, str]], Network] = {}

    @property
    def config(self) -> Config:
        return self.config_file.current()

    def context(self, permit: Permit, config: Config | None = None) -> Context:
        shared, config = self._shared, config or self.config
        environ = makers_environment(permit, self.environ)
        context = Context(
            permit,
            self.config_file,
            config,
            environ,
            self.secrets,
            shared,
            lambda: self._opened(context.environ),
            shared.now,
            self.state,
            self._events,
        )
        return context

    async def __aenter__(self) -> Self:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        return self

    async def __aexit__(self, *error: object) -> None:
        with anyio.CancelScope(shield=True):
            for network in self._networks.values():
                await network.close()

    def _opened(self, environ: Mapping[str, str]) -> Network:
        """Late, as an HTTP client is slow to import. Loops with the same proxies and certificates share one."""
        settings = frozenset((name, environ[name]) for name in environ if is_network_setting(name))
        if settings not in self._networks:
            self._networks[settings] = self._open_network(dict(settings))
        return self._networks[settings]
