"""Adding a channel to `config.toml`, and trying it. An address is a secret, so no message repeats it."""

import re

from fable_loop.config.settings import editing_config
from fable_loop.core.errors import Refusal
from fable_loop.core.text import quote
from fable_loop.monitors.delivery import Undelivered, address_of, filled, send
from fable_loop.monitors.planning import channel_named
from fable_loop.probing.context import Environment
from fable_loop.store.outbox import Outbox

_TRIAL = {"title": "fable-loop: a test", "body": "News from monitors will arrive here.", "level": "info"}


async def add_channel(environment: Environment, outbox: Outbox, name: str, address: str) -> str:
    """Returns the name that it is stored under. An earlier channel of that name is replaced."""
    name, address = name.strip(), address.strip()
    if not re.fullmatch(r"\w[\w.-]{0,39}", name):
        raise Refusal("A channel's name is one word of up to 40 letters, digits, dots and dashes, such as team.")
    try:
        url = await filled(environment, address)
    except Undelivered:
        # The worker may have a secret that this shell lacks.
        url = None
    try:
        if url is not None:
            await send(url, None, environment.environ)
    except Undelivered as error:
        raise Refusal(
            f"The channel was not added: {error}. Give an Apprise URL, such as ntfy://TOPIC or slack://TOKEN/CHANNEL; "
            "for a webhook of your own, json://HOST/PATH, or jsons:// over TLS."
        ) from None
    name = next((known for known in environment.config.channels if known.casefold() == name.casefold()), name)
    with editing_config(environment.config_file.path) as document:
        document.setdefault("channels", {})[name] = address
    outbox.forget_failures(name)
    return name


async def try_channel(environment: Environment, outbox: Outbox, name: str) -> str:
    """Raises `Undelivered` if the test message was not taken."""
    name = channel_named(name, environment.config.channels)
    try:
        await send(await address_of(environment, name), _TRIAL, environment.environ)
    except Undelivered as error:
        raise Undelivered(f"The test message did not reach {quote(name)}: {error}.") from None
    # What was waiting for it need not sit out the rest of its back-off.
    outbox.forget_failures(name)
    return name
