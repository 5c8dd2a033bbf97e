"""The `fable-loop` command. Each subcommand is imported only when it is used."""

import gc
import io
import os
import sys

from fable_loop.core.errors import FableLoopError, Refusal
from fable_loop.core.stops import EXIT_CODES, EXIT_REFUSED
from fable_loop.core.version import __version__
from fable_loop.fronts.cli.sandbox import explain_sandbox, refuse_if_confined

_COMMANDS = {
    "ci": "waits:ci",
    "pr": "waits:pr",
    "run": "waits:run",
    "http": "waits:http",
    "cmd": "waits:cmd",
    "port": "local:port",
    "file": "local:file",
    "process": "local:process",
    "sample": "waits:sample",
    "start": "jobs:start",
    "job": "jobs:job",
    "stop": "jobs:stop",
    "define": "waits:define",
    "poll": "records:poll",
    "list": "listing:list_loops",
    "record": "records:record",
    "cancel": "records:cancel",
    "log": "records:log",
    "diagnose": "diagnose:diagnose",
    "monitor": "monitors:monitor",
    "worker": "worker:worker",
    "channel": "channels:channel",
    "dashboard": "dashboard:dashboard",
    "allow": "allow:allow",
    "serve": "serve:serve",
    "token": "tokens:token",
    "copy-store": "copying:copy_store",
    "install": "setup:install",
    "doctor": "setup:doctor",
    "demo": "demo:demo",
}
_HELP = """Waits for CI, deploys and jobs, and says truly how they ended.

Exit codes: 0 success, 1 failure, 2 refused, 3 cancelled, 4 incomplete (such as a timeout), 5 could not tell.
"""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    words, failure = sys.argv[1:], None
    try:
        refuse_if_confined(words)
        code = _dispatch(words)
        sys.stdout.flush()
    except FableLoopError as error:
        from fable_loop.render.result import error_text

        print(error_text(error), file=sys.stderr)
        code = EXIT_REFUSED if isinstance(error, Refusal) else EXIT_CODES["error"]
        failure = error
    except Exception as error:
        import traceback

        # A task group wraps what is raised inside it.
        _, other_errors = ExceptionGroup("", [error]).split(BrokenPipeError)
        if other_errors:
            traceback.print_exc()
        else:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Python's own exit code for a crash is 1, which here means that the job failed.
        code = EXIT_CODES["error"]
    explain_sandbox(words, failure)
    # Or Python would spend longer on collecting garbage than a wait takes to answer, while the caller waits.
    gc.freeze()
    sys.exit(code)


def _dispatch(words: list[str]) -> int:
    from cyclopts import App, CycloptsError, Parameter

    app = App(
        name="fable-loop",
        help=_HELP,
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        exit_on_error=False,
    )
    for position, (name, where) in enumerate(_COMMANDS.items()):
        app.command(f"{__name__}.{where}", name=name, sort_key=position)
    if not words or words[0] in app.help_flags:
        # The help shows a command's summary only once it has been imported, which a look-up does.
        for name in _COMMANDS:
            app[name]
    try:
        return int(app(words) or 0)
    except CycloptsError:
        return EXIT_REFUSED
