"""GitHub's own view of a commit, as its pull request page shows it. It can veto a green, but never make one."""

from collections import defaultdict
from collections.abc import Sequence

import anyio
from pydantic import Field

from fable_loop.core.observation import LookFailed, Observation, retryable
from fable_loop.core.transports import TIMEOUT
from fable_loop.providers.forge.judge import LAG
from fable_loop.providers.forge.replies import Shape
from fable_loop.providers.github import shapes
from fable_loop.providers.github.excuses import OTHER_EVENTS, linked_run
from fable_loop.providers.github.memory import Rollup
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.github.shapes import Brief, Check, Status

_QUERY = """query($owner: String!, $name: String!, $sha: GitObjectID!, $after: String%(number)s%(trial)s) {
  repository(owner: $owner, name: $name) { object(oid: $sha) { ... on Commit { statusCheckRollup { state
    contexts(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes {
      ... on CheckRun { databaseId name status conclusion title detailsUrl %(required)s
        checkSuite { workflowRun { databaseId event } } }
      ... on StatusContext { context state description targetUrl %(required)s } } } } } } %(on_trial)s } }"""
_OF_A_PULL = {"number": ", $number: Int!", "required": "isRequired(pullRequestNumber: $number)"}
_OF_A_TRIAL_MERGE = {
    "trial": ", $trial: GitObjectID!",
    "on_trial": "trial: object(oid: $trial) { ... on Commit { statusCheckRollup { state } } }",
}
_PASSING = {word.upper() for word in shapes.PASSING}
_SOON = 2.0
_MOST_PAGES, _RETRIES, _SECONDS_A_PAGE = 30, 2, 10


class _Run(Shape):
    id: int | None = Field(None, alias="databaseId")
    event: str = ""


class _Suite(Shape):
    run: _Run | None = Field(None, alias="workflowRun")


class _Context(Shape):
    """A check run, or with `context` a commit status."""

    id: int | None = Field(None, alias="databaseId")
    name: str = ""
    status: str = ""
    conclusion: str | None = None
    title: Brief | None = None
    details_url: str | None = Field(None, alias="detailsUrl")
    suite: _Suite | None = Field(None, alias="checkSuite")
    context: str = ""
    state: str = ""
    description: Brief | None = None
    target_url: str | None = Field(None, alias="targetUrl")
    is_required: bool | None = Field(None, alias="isRequired")

    @property
    def run(self) -> _Run:
        return (self.suite and self.suite.run) or _Run.model_validate({})

    def as_check(self, position: int) -> Check:
        number = self.id or -1 - position
        return Check(
            id=number,
            name=self.name,
            status=self.status.lower(),
            conclusion=self.conclusion and self.conclusion.lower(),
            details_url=self.details_url,
            html_url=self.details_url,
            output=shapes.Output(title=self.title),
            run_id=self.run.id,
        )

    def as_status(self) -> Status:
        state = self.state.lower()
        return Status(context=self.context, state=state, description=self.description, target_url=self.target_url)


class _PageInfo(Shape):
    has_next: bool = Field(False, alias="hasNextPage")
    cursor: str | None = Field(None, alias="endCursor")


class _Contexts(Shape):
    page: _PageInfo | None = Field(None, alias="pageInfo")
    nodes: list[_Context | None] | None = None


class _Page(Shape):
    state: str = ""
    contexts: _Contexts | None = None
    bare_trial: str = ""

    @property
    def nodes(self) -> list[_Context]:
        return list(filter(None, self.contexts.nodes or ())) if self.contexts else []


async def ask(reader: RepositoryReader) -> Rollup:
    memory = reader.memory
    rollup = await reader.api.shared(f"{memory.repo} {memory.sha} {memory.pr}", Rollup, lambda: _ask(reader))
    return rollup.model_copy(update={"at": reader.api.look.now()})


async def _ask(reader: RepositoryReader) -> Rollup:
    """An outage is retried twice. After that, and after a refusal, the verdict does without."""
    commit, pages = reader.memory.commit, list[_Page]()
    try:
        is_whole = await _read(reader, pages)
    except LookFailed as failed:
        seen, is_whole = failed.observation, False
        if seen.classification == "retryable_error" and seen.wait_at_least <= LAG and commit.rollup_failures < _RETRIES:
            commit.rollup_failures += 1
            if seen.transport == shapes.FAILED_QUERY:
                # The server is up, so there is nothing to back off from.
                reader.api.setback = seen.transport
                seen = Observation("pending", "cross-checking", detail=seen.detail, look_again_in=_SOON)
            raise LookFailed(seen.changed(failure="")) from None
    return _summary(pages, is_whole, reader.api.look.now())


async def _read(reader: RepositoryReader, pages: list[_Page]) -> bool:
    memory = reader.memory
    trial = memory.pull.trial if memory.pull else ""
    query = _QUERY % defaultdict(str, (_OF_A_PULL if memory.pr else {}) | (_OF_A_TRIAL_MERGE if trial else {}))
    given = {"sha": memory.sha, "number": memory.pr, "trial": trial}
    variables: dict[str, object] = {"after": None, **{name: value for name, value in given.items() if value}}
    for _ in range(_MOST_PAGES):
        with anyio.move_on_after(_SECONDS_A_PAGE) as waiting:
            answer = await reader.graphql(query, variables)
        if waiting.cancelled_caught:
            raise LookFailed(retryable("GitHub's summary of the checks did not come in time.", TIMEOUT))
        match answer.data:
            case {"repository": {"object": {"statusCheckRollup": found}, **others}}:
                is_bare = others.get("trial") == {"statusCheckRollup": None} and not answer.errors
                page = shapes.read(found or {}, _Page).model_copy(update={"bare_trial": trial if is_bare else ""})
            case None if not all(map(_is_refusal, answer.errors or ())):
                # A query that fails at the server, or is over its quota, is still answered with HTTP 200.
                raise LookFailed(retryable("GitHub's summary of the checks could not be read.", shapes.FAILED_QUERY))
            case _:
                return False
        pages.append(page)
        info = page.contexts and page.contexts.page
        if answer.errors or not (info and info.has_next):
            return not answer.errors
        variables["after"] = info.cursor
    return False


def _is_refusal(error: dict[str, object]) -> bool:
    """Of the token, or of a field that this server lacks. Asking again changes neither."""
    return error.get("type") in shapes.REFUSALS or ("locations" in error and "extensions" in error)


def _summary(pages: Sequence[_Page], is_whole: bool, now: float) -> Rollup:
    counted = [node for page in pages for node in page.nodes if node.run.event not in OTHER_EVENTS]
    checks = [node.as_check(position) for position, node in enumerate(counted) if node.name]
    statuses = [node.as_status() for node in counted if node.context and node.state != "EXPECTED"]
    return Rollup(
        at=now,
        is_whole=is_whole and not _hides_some(pages),
        passes=all(page.state in ("", "SUCCESS") for page in pages),
        checks=[check for check in checks if not check.passes],
        statuses=[status for status in statuses if status.state != "success"],
        bare_trial=pages[-1].bare_trial if pages else "",
        required=sorted(
            {node.name or node.context for node in counted if node.is_required or node.state == "EXPECTED"}
        ),
    )


def _hides_some(pages: Sequence[_Page]) -> bool:
    """A check that the token may not see is null, or missing although the state counts it."""
    if any(page.contexts and None in (page.contexts.nodes or ()) for page in pages):
        return True
    words = {node.conclusion or node.status or node.state for page in pages for node in page.nodes}
    return words <= _PASSING and any(page.state in ("FAILURE", "ERROR") for page in pages)


def disputed_checks(rollup: Rollup, ours: Sequence[Check]) -> list[Check]:
    """Red or unfinished there, where our lists have them as passed or lack them."""
    by_id, found = {check.id: check for check in ours}, []
    for theirs in rollup.checks:
        if not (own := by_id.get(theirs.id)):
            found += [] if any(_replaces(check, theirs) for check in ours) else [theirs]
        elif own.passes:
            # With our conclusion kept, one that the rollup never finishes is judged as stuck.
            found.append(
                own.model_copy(update={"status": theirs.status, "conclusion": theirs.conclusion or own.conclusion})
            )
    return found


def disputed_statuses(rollup: Rollup, ours: Sequence[Status]) -> list[Status]:
    known = {status.context for status in ours if status.state != "success"}
    return [status for status in rollup.statuses if status.context not in known]


def _replaces(ours: Check, theirs: Check) -> bool:
    """Our list has only the newest of a name in each suite."""
    same_run = linked_run(ours) in (None, theirs.run_id) if theirs.run_id else not ours.is_of_actions
    return ours.name == theirs.name and ours.id > theirs.id and same_run
