"""What a process has for probing, and the part of it that one loop may use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self

import anyio

from fable_loop.admission.secrets import REFERENCE, MissingSecret, Secrets
from fable_loop.config.settings import Config, ConfigFile
from fable_loop.core.classify import MAX_BODY
from fable_loop.core.http_rules import Reply
from fable_loop.core.observation import LookFailed, probe_error
from fable_loop.core.permit import Permit
from fable_loop.store.shared import Shared


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    max_bytes: int = MAX_BODY
    # For logs: past `max_bytes`, read on and keep the end rather than the start.
    keep_end: bool = False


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
    environ: Mapping[str, str]
    secrets: Secrets
    shared: Shared
    network: Callable[[], Network]
    now: Callable[[], float]

    @property
    def project(self) -> Path:
        return Path(self.permit.project)

    @property
    def public_only(self) -> bool:
        return self.permit.remote and not self.config.http.allow_private_network

    @property
    def may_use_credentials(self) -> bool:
        return not self.permit.remote or self.config.http.allow_credentials

    async def secret(self, name: str) -> str | None:
        """Its value, which is hidden from then on; None if it is unset or this loop may not have it."""
        if not self.may_use_credentials:
            return None
        try:
            return await self.secrets.read(name, self.config.secrets.get(name))
        except MissingSecret as error:
            raise LookFailed(probe_error(str(error), "not sent")) from None

    async def fill_secrets(self, template: str, escape: Callable[[str], str] = str) -> str:
        values = {name: await self.secret(name) for name in REFERENCE.findall(template)}
        for name, value in values.items():
            if value is None:
                detail = f"The secret {name} is not set. {self.secrets.how_to_supply(name)}"
                raise LookFailed(probe_error(detail, "not sent"))
        return REFERENCE.sub(lambda found: escape(values[found[1]] or ""), template)


class Environment:
    def __init__(
        self, config_file: ConfigFile, environ: Mapping[str, str], shared: Shared, open_network: Callable[[], Network]
    ) -> None:
        self.config_file, self.environ, self.secrets = config_file, environ, Secrets(environ)
        self._shared, self._open_network = shared, open_network
        self._network: Network | None = None

    @property
    def config(self) -> Config:
        return self.config_file.current()

    def context(self, permit: Permit, config: Config | None = None) -> Context:
        shared, config = self._shared, config or self.config
        return Context(permit, self.config_file, config, self.environ, self.secrets, shared, self._opened, shared.now)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        if self._network:
            with anyio.CancelScope(shield=True):
                await self._network.close()

    def _opened(self) -> Network:
        """Late, as most commands send nothing and an HTTP client is slow to import."""
        if not self._network:
            self._network = self._open_network()
        return self._network
