"""What a command cannot do in a client's sandbox, and what a person can allow. Each note is empty outside one."""

from fable_loop.config.sandbox import Sandbox as Sandbox
from fable_loop.config.sandbox import current_sandbox as current_sandbox


def store_note() -> str:
    from fable_loop.config.paths import Paths

    paths = Paths.of_user()
    if not paths.read_only_state:
        return ""
    return (
        f"This sandbox makes {paths.read_only_state} read-only, so only jobs and sandboxed commands' loops are seen "
        f"here. The MCP tools see the other loops, and monitors. {paths.how_to_write()}."
    )


def worker_note() -> str:
    from fable_loop.config.paths import Paths
    from fable_loop.monitors.launch import is_confined

    if not (sandbox := current_sandbox()) or not is_confined(Paths.of_user()):
        return ""
    return (
        f"Nothing in the background can work from {sandbox.client}'s sandbox. Use the MCP tools create_monitor and "
        "list_loops, which run outside it, or have a person run this in their own terminal."
    )


def settings_note() -> str:
    sandbox = current_sandbox()
    return (
        f"This ran in {sandbox.client}'s sandbox. Settings are for a person to change, in their own terminal."
        if sandbox
        else ""
    )


def process_note() -> str:
    sandbox = current_sandbox()
    if not sandbox:
        return ""
    return f"{sandbox.client}'s sandbox hides other commands' processes. Run the work with `fable-loop start` instead."


def network_note() -> str:
    sandbox = current_sandbox()
    if not sandbox or not sandbox.network:
        return ""
    return f"This ran in {sandbox.client}'s sandbox. {sandbox.network}. The MCP tools run outside it."
