"""`fable-loop token`."""

import sys
from typing import TYPE_CHECKING

from cyclopts import App

from fable_loop.core.errors import Refusal
from fable_loop.core.text import count
from fable_loop.fronts.cli.common import with_service

if TYPE_CHECKING:
    from fable_loop.api.people import People
    from fable_loop.api.service import Service

token = App(name="token", help="Who may use `serve --http`: a token for each person.")


@token.command
def add(name: str, /) -> None:
    """Make a token and print it, this once."""

    async def work(service: "Service") -> str:
        return _people(service).add(name)

    print(with_service(work), flush=True)
    print("It works at once. Only its hash is stored, so it cannot be shown again.", file=sys.stderr)


@token.command(name="list")
def list_tokens() -> None:
    """Show the tokens' names, and what each has live."""

    async def work(service: "Service") -> str:
        tokens = _people(service).listing()
        width = max((len(each["name"]) for each in tokens), default=0)
        return "\n".join(
            f"{each['name']:{width}}  added {each['added'][:10]}  live: {_both(each['loops'], each['monitors'])}"
            for each in tokens
        )

    print(with_service(work) or "No tokens. Make one with `fable-loop token add NAME`.")


@token.command
def revoke(name: str, /) -> None:
    """Refuse a token from now on, and cancel its live loops and monitors."""
    cancelled = with_service(lambda service: _people(service).revoke(name))
    print(f"Revoked {name.strip()}, and cancelled its {_both(*cancelled)}.")


def _people(service: "Service") -> "People":
    from fable_loop.api.settings import bearer_token, token_path

    if store := service.paths.read_only_state:
        raise Refusal(f"The tokens are in {store}, which is read-only here.")
    # No server may have started since the store gained its list of tokens.
    if (file := token_path()).exists():
        service.people.add_default(file, bearer_token(file))
    return service.people


def _both(loops: int, monitors: int) -> str:
    return f"{count(loops, 'loop')} and {count(monitors, 'monitor')}"
