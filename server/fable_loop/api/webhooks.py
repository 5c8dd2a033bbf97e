"""Taking webhooks' events in. All that an event does is note its topics in the store, where loops hear of them."""

import json
import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field

from fable_loop.admission.secrets import REFERENCE, MissingSecret, Secrets
from fable_loop.api.overview import open_store
from fable_loop.config.paths import Paths
from fable_loop.config.settings import Config, load_config
from fable_loop.core.errors import Refusal
from fable_loop.core.text import quote
from fable_loop.core.topics import topics_of_event
from fable_loop.core.webhook_signatures import IS_SIGNED, Delivery, standard_key
from fable_loop.store.events import note_event
from fable_loop.store.store import Store

EVENTS_A_SECOND, _BURST = 50, 500


class BadSignature(Exception):
    pass


class TooManyEvents(Exception):
    pass


@dataclass
class Hook:
    kind: str
    secret: str = field(repr=False)
    # When its allowance of events will be whole again.
    rested_at: float = 0.0


@dataclass
class Webhooks:
    store: Store
    hooks: Mapping[str, Hook]

    def receive(self, name: str, headers: Mapping[str, str], body: bytes) -> None:
        hook, delivery = self.hooks[name], Delivery(headers, body, self.store.clock.wall())
        if not IS_SIGNED[hook.kind](delivery, hook.secret):
            raise BadSignature
        # Only signed events count, or anyone could use up the sender's allowance.
        now = self.store.clock.now()
        if hook.rested_at - now >= _BURST / EVENTS_A_SECOND:
            raise TooManyEvents
        hook.rested_at = max(hook.rested_at, now) + 1 / EVENTS_A_SECOND
        try:
            payload = json.loads(delivery.payload)
        except (ValueError, RecursionError):
            raise Refusal("The body is not JSON.") from None
        if topics := topics_of_event(hook.kind, payload):
            self.note(topics)

    def note(self, topics: list[str]) -> None:
        with self.store.database.transaction():
            note_event(self.store.shared, topics)


async def webhooks_on(store: Store, config: Config, environ: Mapping[str, str]) -> Webhooks:
    hooks = {}
    for name, given in config.webhooks.items():
        try:
            hooks[name] = Hook(given.kind, await _secret(name, config, environ))
        except MissingSecret as error:
            raise Refusal(f"The webhook {quote(name, 80)} cannot be served. {error}") from None
        if not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise Refusal(f"The webhook {quote(name, 80)} needs a name of letters, digits, - and _, for its address.")
    webhooks = Webhooks(store, hooks)
    if hooks:
        webhooks.note([])
    return webhooks


@asynccontextmanager
async def open_webhooks(secrets: Secrets) -> AsyncIterator[Webhooks]:
    """On this user's store and settings. `secrets` hides the hooks' own from then on."""
    paths = Paths.of_user()
    with closing(open_store(paths)) as store:
        webhooks = await webhooks_on(store, load_config(paths.config), os.environ)
        for hook in webhooks.hooks.values():
            secrets.remember(hook.secret)
        yield webhooks


async def _secret(name: str, config: Config, environ: Mapping[str, str]) -> str:
    given, secrets = config.webhooks[name], Secrets({})
    if not (reference := REFERENCE.fullmatch(given.secret.strip())):
        raise MissingSecret('Give it secret = "${NAME}", which names the secret that its sender has.')
    variable = reference[1]
    if not (secret := await secrets.read(variable, config.secrets.get(variable), environ)):
        raise MissingSecret(f"Its secret is not set. {secrets.how_to_supply(variable)}")
    if given.kind == "standard" and not standard_key(secret):
        raise MissingSecret(f"{variable} must be the sender's signing secret: whsec_ and then base64.")
    return secret
