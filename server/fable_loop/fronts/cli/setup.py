"""`fable-loop install` and `fable-loop doctor`."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fable_loop.fronts.cli.common import AsJson, print_json


def install(
    client: str,
    *,
    env: Annotated[tuple[str, ...], Parameter(help="A variable that the client must pass on. Repeat for more.")] = (),
    block_sleep: Annotated[
        bool | None, Parameter(negative="--no-block-sleep", help="Add a hook that turns away polling from the shell.")
    ] = None,
    dry_run: Annotated[bool, Parameter(help="Show the changes, and make none.")] = False,
    remove: Annotated[bool, Parameter(help="Take the server, the skill and the hooks out again.")] = False,
) -> None:
    """Add the server, the skill and the hooks to an agent, keeping the rest of its config.

    It adds one entry to the client's user config, and copies the skill to `~/.claude/skills` (Claude Code) or
    `~/.agents/skills`; Claude Desktop reads the skill over MCP. Comments, your hooks, values that you set in the entry,
    and skill files that you add or edit are kept. A skill folder that is a git checkout or holds a link is left alone.

    --env is for Codex, Gemini CLI and Cursor, and writes only the name. Secrets that config.toml names are passed
    without it. In Codex the server is marked `required`, or Codex would ask the model without it whenever it takes over
    a second to start.

    --block-sleep is for Claude Code and Codex. It turns away `sleep` loops, `gh run watch` and `gh pr checks --watch`,
    unless the command ends in `# keep-polling`. Beside the plugin, only this hook is added.

    Parameters
    ----------
    client
        claude-code, codex, gemini, opencode, cursor, vscode or claude-desktop.
    """
    from fable_loop.api.settings import user_config
    from fable_loop.install.changes import client_key, installation, removal, secret_variables
    from fable_loop.install.clients import CLIENTS
    from fable_loop.install.entries import places

    key, others = client_key(client), places(Path.home(), os.environ)
    place = others.pop(key)
    if remove:
        changes = list(removal(place, list(others.values())))
    else:
        passed = [*(name.strip() for name in env), *secret_variables(user_config())]
        changes = list(installation(key, place, passed, os.environ, block_sleep))
    for change in changes:
        if not dry_run:
            change.apply()
        print(change.path, *change.lines, sep="\n  ")
    if not changes:
        print(f"Nothing to change: fable-loop is {'not' if remove else 'already'} set up in {place.file}.")
    else:
        print("Nothing was written." if dry_run else f"Done. Restart {key} for it to take effect.")
    if key == "codex" and block_sleep and changes and not remove:
        print("Codex runs the hook only once you have trusted it: it asks as it starts, or use /hooks.")
    if key in ("claude-code", "opencode", "vscode", "claude-desktop"):
        for name in env:
            print(f"--env changes nothing here. {CLIENTS[key].withheld_hint.format(name=name.strip())}")


def doctor(*, as_json: AsJson = False) -> int:
    """Check the config, store, worker, tokens, channels and clients, and say how to mend each. Exits 1 on a problem.

    It sends no request, so it shows that a token is there, not that it is accepted.
    """
    from dataclasses import asdict

    import anyio

    from fable_loop.install.doctor import examine

    findings = anyio.run(examine)
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            print(f"{finding.level:<8}{finding.topic}: {finding.text}")
            if finding.fix:
                print(f"{'':<8}Fix: {finding.fix}")
    return int(any(finding.level == "problem" for finding in findings))
