"""The subcommands that wait."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fable_loop.core.durations import parse_duration
from fable_loop.core.errors import Refusal
from fable_loop.fronts.cli.common import AsJson, Idempotent, with_service
from fable_loop.fronts.cli.flags import NO_CHOICE, NO_LIMITS, NO_STATES, CiFlags, Limits, StateFlags, stated
from fable_loop.fronts.cli.waiting import define_and_wait, show, wait_on

if TYPE_CHECKING:
    from fable_loop.api.service import Service

Env = Annotated[list[str] | None, Parameter(help="NAME=value, not a secret. Repeat the flag for more.")]
Since = Annotated[str | None, Parameter(help="now: wait for a new run's result. start: an old one counts too.")]


def ci(
    url: str | None = None,
    *,
    until: str | None = None,
    choice: CiFlags = NO_CHOICE,
    limits: Limits = NO_LIMITS,
    as_json: AsJson = False,
) -> int:
    """Wait for a commit's CI on GitHub, GitLab, Gitea or Forgejo.

    A branch means its head on the forge, or the checkout's commit if that is ahead. With --repo and no checkout of it,
    the default branch is meant. With both --pr and --ref, that commit must be or become the head. --after alone means
    that loop's subject and names. A host whose name does not tell its kind must be in a variable such as GH_HOST or
    GITLAB_HOST, or come in a link. Plain HTTP is accepted only on loopback.

    - A name is a job, `workflow / job`, a workflow, its file or a status, in any letter case. --ignore holds even for a
      required check, but a run stays red if an ignored failure skipped its other jobs.
    - Name a `workflow_run` workflow itself, not its jobs. It must start within a minute of the end of one of the
      commit's runs.
    - A failed job is certain if it is required or named, or has no `continue-on-error`; on GitLab, once no retry has
      replaced it for 10 s. Before a wait stops as `blocked`, other running work gets --grace to finish.
    - With no pull request, a required check that the last passing push also lacked is excused.
    - On the default branch a newer push does not end the wait. Where neither ancestry nor the order of runs shows that
      a force-pushed head is older, it is `superseded` after --grace.
    - If nothing tells which push a GitLab merge pipeline tests, it is presumed yours after 30 s (if green, after
      --grace).
    - A job is `stalled` when it is over 10 minutes old, and three times as old as the longest of five or more past
      runs.
    - A token that cannot read checks takes a job's time limit for a cancel, and a required check for `unknown_state`.
    - Lists are read to 3,000 items, and GitLab's triggered pipelines to 40, 4 levels deep. Past that the wait stops
      with `probe_error`, except on a commit that is crowded with scheduled runs.

    Parameters
    ----------
    url
        A link to a pull request, run, pipeline or commit. By default, the checkout's commit.
    until
        merged: wait on for auto-merge or the merge queue.
    """
    from fable_loop.core.targets.ci import CiChoice

    # At a terminal, the folder is the choice among worktrees.
    chosen = CiChoice.parse({"cwd": ".", "url": url, **stated(choice)})
    return wait_on(lambda service: service.define_ci(chosen, limits.definition({}, until=until)), as_json)


def pr(
    url: str | None = None,
    *,
    pr: str | None = None,
    repo: str | None = None,
    cwd: str = ".",
    until: str = "ready",
    after: str | None = None,
    ignore: list[str] | None = None,
    limits: Limits = NO_LIMITS,
    as_json: AsJson = False,
) -> int:
    """See a pull request through to ready, or hear what it needs: feedback, red CI, a conflict.

    Feedback is told once no more has come for 5 s (20 s at most). What does not fit is counted, and `fable-loop log`
    has it. Bare approvals, bots' plain comments and edits, and bots' reviews without findings are not feedback. Nor are
    the token's own replies, or its comments from before the wait; later ones are taken as yours. On GitLab, Developers
    and above are quoted. Each list can hold 3,000 comments.

    A review bot is at work if it shows a check, a review request or Codex's reaction. One that is late, or says that it
    did not review, is named.

    On GitHub a reopened thread is noticed within a minute. In a repository so busy that each read of the pull request
    costs quota, a push, merge or conflict takes up to 20 s to notice, and a closing 5 minutes.

    Parameters
    ----------
    url
        A link to it, or its number. By default, the checkout's pull request.
    pr
        Its number.
    repo
        OWNER/REPO or HOST/OWNER/REPO, if not the checkout's.
    cwd
        The checkout or worktree.
    until
        ready or merged.
    after
        The last result's loop id, to hear only what is new.
    ignore
        Leave this named check out. Repeat the flag for more.
    """
    from fable_loop.core.targets.ci import CiChoice

    if url and not pr and url.lstrip("#!").isdecimal():
        url, pr = None, url
    chosen = CiChoice.parse({"cwd": cwd, "url": url, "pr": pr, "repo": repo, "after": after, "ignore": ignore})
    rest = limits.definition({"reviews": True}, until=until)
    return wait_on(lambda service: service.define_ci(chosen, rest), as_json)


def run(file_or_id: str, /, *, wait: str | None = None, idempotent: Idempotent = False, as_json: AsJson = False) -> int:
    """Run a definition file (JSON or TOML; - for standard input), or wait again on a loop.

    Parameters
    ----------
    wait
        Return after this long even if the loop has not stopped.
    """
    try:
        window = None if wait is None else parse_duration(wait)
    except ValueError as error:
        raise Refusal(f"wait: {error}.") from None
    return wait_on(lambda service: service.loop_from(file_or_id, service.asker(vouched=idempotent)), as_json, window)


def define(file: str, /, *, idempotent: Idempotent = False, as_json: AsJson = False) -> None:
    """Admit a definition file and print its loop id, without starting it."""

    async def work(service: "Service") -> dict[str, Any]:
        return service.record(await service.loop_from(file, service.asker(vouched=idempotent, for_later=True)))

    show(with_service(work), as_json)


def http(
    url: str,
    *,
    method: str = "GET",
    headers: Annotated[list[str] | None, Parameter(alias=("--header", "-H"))] = None,
    body: str | None = None,
    since: Since = None,
    states: StateFlags = NO_STATES,
    limits: Limits = NO_LIMITS,
    idempotent: Idempotent = False,
    as_json: AsJson = False,
) -> int:
    """Wait on an HTTP address.

    Values match whatever their letter case and surrounding spaces. 200 matches "200", but true is not 1 and 2.10 is not
    2.1. A pattern minds case unless it begins `(?i)`; colour codes are removed first, `^` and `$` match at each line,
    and no match is pending.

    In a list, the worst item decides: failure, unknown, cancelled, blocked, pending, success. An item that lacks the
    field is unknown. Pages are followed by a Link header or a `next` address in the body.

    Where 202 is pending and there is no --field, every job state in the reply must be a good one. With words beside the
    codes in --success, a word that --require selects is judged by the lists. --until changed compares the value, else
    the body, or for HEAD the ETag, date and length.

    Parameters
    ----------
    headers
        'Name: value', with ${NAME} for a secret. Repeat the flag for more.
    """
    pairs = [re.split(r"[:=]", header, maxsplit=1) for header in headers or ()]
    if any(len(pair) != 2 for pair in pairs):
        raise Refusal("A header is written 'Name: value'.")
    probe = {"type": "http", "url": url, "method": method, "headers": dict(pairs), "body": body, "since": since}
    return define_and_wait(limits.definition(probe, **states.parts()), as_json, idempotent)


def cmd(
    *argv: str,
    cwd: str | None = None,
    env: Env = None,
    since: Since = None,
    states: StateFlags = NO_STATES,
    limits: Limits = NO_LIMITS,
    idempotent: Idempotent = False,
    as_json: AsJson = False,
) -> int:
    """Wait on a status command, given after `--`. There is no shell.

    States are read as for `fable-loop http`, and a pattern also searches a granted command's standard error. For
    --until gone, such a command must print nothing but one line of error text that names its target.
    """
    from fable_loop.api.settings import needs_no_states

    parts = states.optional_parts() if needs_no_states(argv) else states.parts()
    return define_and_wait(limits.definition(_command(argv, cwd, env) | {"since": since}, **parts), as_json, idempotent)


def sample(
    *argv: str,
    runs: int,
    pattern: str | None = None,
    field: str | None = None,
    limit: str | None = None,
    junit: str | None = None,
    cwd: str | None = None,
    env: Env = None,
    limits: Limits = NO_LIMITS,
    idempotent: Idempotent = False,
    as_json: AsJson = False,
) -> int:
    """Run a command, given after `--`, exactly N times and report how often it fails.

    Runs are back to back unless paced. Whatever is not a success is a failed run, and one lost with its process is
    repeated. A run has hung after five times the slowest finished one, and at least 3 s; until one has passed, it gets
    twice its share of the timeout, and at least 30 s. --probe-timeout replaces both.

    A JUnit report (at most 64 MB) counts only if that run wrote it, and a failure in it fails the run whatever the exit
    code. Without one, a test that a run never reached counts as passed.

    Parameters
    ----------
    runs
        How many times.
    pattern
        A regular expression that picks a number from each output, to summarise.
    field
        The same, as JMESPath over JSON output.
    limit
        The most that the p95 of that number, else of the duration, may be.
    junit
        The JUnit XML file that each run writes, or their folder, to count failures by test.
    """
    plan = {"runs": runs, "pattern": pattern, "field": field, "limit": limit, "junit": junit}
    return define_and_wait(limits.definition(_command(argv, cwd, env), sample=plan), as_json, idempotent)


def _command(argv: tuple[str, ...], cwd: str | None, env: list[str] | None) -> dict[str, Any]:
    if not argv:
        raise Refusal("Give the command last, after --.")
    return {"type": "command", "argv": argv, "cwd": cwd, "env": env}
