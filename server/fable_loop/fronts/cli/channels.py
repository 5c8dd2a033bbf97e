"""`fable-loop channel`."""

import sys

from cyclopts import App

from fable_loop.fronts.cli.common import with_service

channel = App(name="channel", help="Where monitors send their news.")


@channel.command
def add(name: str, url: str | None = None, /) -> None:
    """Name an Apprise URL in config.toml.

    A message holds the stop reason, the link, the start of the diagnosis and the event's id. Characters from the target
    that could mention or format are replaced by look-alikes. Events within 2 s of each other share a message. A channel
    that fails is tried again less and less often, down to every 10 minutes, and delays no other.

    Parameters
    ----------
    url
        May hold ${NAME} for a secret. Leave it out to be asked, which keeps it out of your shell's history.
    """
    import getpass

    from fable_loop.api.settings import config_path

    address = url or (getpass.getpass("Apprise URL: ") if sys.stdin.isatty() else sys.stdin.readline())
    added = with_service(lambda service: service.monitors.add_channel(name, address))
    print(f"Added {added} to {config_path()}. Try it: `fable-loop channel test {added}`")


@channel.command
def test(name: str, /) -> None:
    """Send a test message."""
    print(f"Sent a test message to {with_service(lambda service: service.monitors.try_channel(name))}.")


@channel.command(name="list")
def list_channels() -> None:
    """Show the channels' names."""
    from fable_loop.api.settings import user_config

    print("\n".join(user_config().channels) or "No channels.")
