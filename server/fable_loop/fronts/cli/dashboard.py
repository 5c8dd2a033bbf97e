"""`fable-loop dashboard`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fable_loop.fronts.cli.common import with_service

if TYPE_CHECKING:
    from fable_loop.api.service import Service


def dashboard(*, port: int = 0, open_browser: Annotated[bool, Parameter(name="--open")] = False) -> None:
    """Serve a read-only page of loops and monitors on this machine.

    Parameters
    ----------
    port
        By default, any free one.
    open_browser
        Open it in your browser.
    """
    import webbrowser

    import anyio

    from fable_loop.fronts.web.server import serving

    async def work(service: "Service") -> None:
        async with serving(service, port) as address:
            print(f"{address}\nThe address holds this run's token. Ctrl-C stops the dashboard.", flush=True)
            if open_browser:
                await anyio.to_thread.run_sync(webbrowser.open, address, abandon_on_cancel=True)
            await anyio.sleep_forever()

    with_service(work)
