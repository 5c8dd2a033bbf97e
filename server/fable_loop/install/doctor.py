"""Checking an installation. Nothing is sent anywhere, and no secret is shown."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import anyio

from fable_loop.api.wiring import environment_of
from fable_loop.config.paths import Paths
from fable_loop.config.settings import Config, load_config
from fable_loop.core.errors import FableLoopError
from fable_loop.core.observation import LookFailed
from fable_loop.core.permit import LOCAL, Permit
from fable_loop.core.text import count, one_line, quote
from fable_loop.install.client_checks import check_clients
from fable_loop.install.findings import Finding
from fable_loop.monitors.delivery import Undelivered, address_of, send
from fable_loop.monitors.overview import worker_health
from fable_loop.probing.context import Context, Environment
from fable_loop.providers.checkout import output_of
from fable_loop.providers.forge.hosts import Forge, forges, without_tokens
from fable_loop.store.database import Database
from fable_loop.store.opening import open_database
from fable_loop.store.store import Store


async def examine() -> list[Finding]:
    paths, environ = Paths.of_user(), os.environ
    try:
        config = load_config(paths.config)
        findings = [_config(paths.config)]
    except FableLoopError as error:
        config = None
        findings = [Finding("problem", "config", str(error), "Correct that. Tokens and channels were not checked.")]
    database, soundness = _store(paths, environ)
    with closing(Store(database)) as store:
        findings += [soundness, *(_worker(store, paths) if soundness.level == "ok" else ())]
        environment = environment_of(store, paths, environ)
        if config:
            context = environment.context(Permit("", ""))
            findings += await anyio.gather(
                *(_token(forge, context) for forge in forges().values()),
                *(_secret(name, context) for name in _secret_names(config)),
                *(_channel(name, environment, store) for name in config.channels),
            )
    findings += check_clients(Path.home(), environ, config or Config())
    hide = environment.secrets.redact
    return [Finding(each.level, each.topic, hide(each.text), each.fix) for each in findings]


def _config(path: Path) -> Finding:
    if not path.exists():
        return Finding("ok", "config", f"There is no {path}, so the defaults apply.")
    if os.name == "posix" and path.stat().st_mode & 0o002:
        return Finding("problem", "config", f"Any user can add grants to {path}.", "Run `chmod 600` on it.")
    return Finding("ok", "config", f"{path} is valid.")


def _store(paths: Paths, environ: Mapping[str, str]) -> tuple[Database, Finding]:
    """In place of a store that cannot be used, one in memory, so that the other checks can go on."""
    database = None
    try:
        database = open_database(paths, environ)
        with database.transaction():
            if database.machine:
                return database, Finding("ok", "store", f"{database.name} answers. This machine is {database.machine}.")
            (verdict,) = database.one("PRAGMA quick_check(1)")
        if verdict == "ok":
            return database, Finding("ok", "store", f"{paths.store} is sound and writable.")
        text = f"{paths.store} is damaged: {one_line(verdict)}."
        finding = Finding("problem", "store", text, "Move it aside to start a new one, or restore a copy.")
    except FableLoopError as error:
        finding = Finding("problem", "store", str(error))
    if database:
        database.close()
    return Database(None), finding


def _worker(store: Store, paths: Paths) -> Iterator[Finding]:
    health = worker_health(store, paths, person=LOCAL)
    if health["status"] == "dead":
        fix = f"Run `fable-loop worker start`. {health['log']} may say why it stopped."
        yield Finding("problem", "worker", "It is not running, so no monitor is being watched.", fix)
    elif health["status"] == "idle":
        yield Finding("ok", "worker", "It is not running, as it has nothing to do.")
    elif store.monitors.has_work() and not (health["survives_reboot"] or store.database.machine):
        text = f"It is {health['status']}, but will not start by itself after a reboot."
        yield Finding("note", "worker", text, "Run `fable-loop worker install`.")
    else:
        yield Finding("ok", "worker", f"It is {health['status']}.")


async def _token(forge: Forge, context: Context) -> Finding:
    try:
        host = forge.default_host(context.environ)
        api = forge.endpoint(host, context.environ)
        for name in api.token_names:
            if await context.secret(name):
                return Finding("ok", forge.type, f"The token for {host} is {name}.")
    except FableLoopError as error:
        return Finding("problem", forge.type, str(error))
    except LookFailed as failed:
        return Finding("problem", forge.type, failed.observation.detail)
    if api.login and await output_of(api.login, None, without_tokens(context.environ)):
        return Finding("ok", forge.type, f"The token for {host} is the login of {api.login[0]}.")
    ways = [f"run `{program} auth login --hostname {host}`" for program in api.login[:1]]
    ways += [f"set {name}" for name in api.token_names[:1]]
    fix = f"If you use {forge.name}, {', or '.join(ways) or f'set {api.host_variable} beside its token'}."
    return Finding("note", forge.type, f"There is no token for {host}: only public repositories can be read.", fix)


def _secret_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*config.secrets, *(grant.secret for grant in config.grants if grant.secret)]))


async def _secret(name: str, context: Context) -> Finding:
    try:
        if await context.secret(name):
            return Finding("ok", "secret", f"{name} is set.")
    except LookFailed as failed:
        return Finding("problem", "secret", failed.observation.detail, "Correct it under [secrets].")
    return Finding("problem", "secret", f"{name} is not set.", context.secrets.how_to_supply(name))


async def _channel(name: str, environment: Environment, store: Store) -> Finding:
    try:
        await send(await address_of(environment, name), None, environment.environ)
    except Undelivered as error:
        fix = f"Run `fable-loop channel add {name}` with an Apprise URL."
        return Finding("problem", "channel", f"{quote(name)} cannot be used: {error}.", fix)
    trial = f"`fable-loop channel test {name}`"
    for each in (each for person in (LOCAL, *store.tokens.people()) for each in store.outbox.failing(person)):
        if each["channel"] == name:
            text = f"{quote(name)} is failing, with {count(each['waiting'], 'event')} waiting: {each['error']}."
            return Finding("problem", "channel", text, f"Correct its address, and run {trial}.")
    return Finding("ok", "channel", f"{quote(name)} has a valid address; {trial} sends a message.")
