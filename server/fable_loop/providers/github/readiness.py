"""What only GraphQL tells of a pull request: resolved threads, the review decision and the merge queue."""

from typing import Any

from pydantic import AliasPath, Field

from fable_loop.core.observation import LookFailed, retryable
from fable_loop.providers.forge.memory import Name
from fable_loop.providers.forge.replies import Shape
from fable_loop.providers.github import shapes
from fable_loop.providers.github.repository import RepositoryReader

QUERY = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    headRefOid state isDraft mergeable mergeStateStatus reviewDecision mergeQueueEntry { state }
    baseRef { refUpdateRule { requiresConversationResolution } }
    latestOpinionatedReviews(first: 100, writersOnly: true) { nodes { state author { login } } }
    timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) { nodes {
      ... on RemovedFromMergeQueueEvent { id reason beforeCommit { oid } } } }
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }"""
# The last thing that set it on its way to a merge, or took it off.
AUTO_MERGE_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    timelineItems(last: 1, itemTypes: [AUTO_MERGE_DISABLED_EVENT, AUTO_MERGE_ENABLED_EVENT, AUTO_REBASE_ENABLED_EVENT,
      AUTO_SQUASH_ENABLED_EVENT, ADDED_TO_MERGE_QUEUE_EVENT]) { nodes {
      __typename ... on AutoMergeDisabledEvent { id reason } } } } } }"""
_MOST_PAGES = 30
_REFUSALS = (*shapes.REFUSALS, "undefinedField")


def _at(name: str, *path: str | int, default: object = None) -> Any:
    return Field(default, validation_alias=AliasPath(name, *path))


class Thread(Shape):
    is_resolved: bool = Field(alias="isResolved")
    first_comment: int | None = _at("comments", "nodes", 0, "fullDatabaseId")


class Opinion(Shape):
    state: str
    login: Name = _at("author", "login", default="")


class Removal(Shape):
    id: Name = ""
    reason: Name = ""
    commit: Name = _at("beforeCommit", "oid", default="")


class Readiness(Shape):
    head: str = Field(alias="headRefOid")
    state: str = "OPEN"
    is_draft: bool = Field(False, alias="isDraft")
    mergeable: Name = ""
    merge_state: Name = Field(alias="mergeStateStatus")
    decision: Name = Field("", alias="reviewDecision")
    queue: Name = _at("mergeQueueEntry", "state", default="")
    must_resolve: bool | None = _at("baseRef", "refUpdateRule", "requiresConversationResolution")
    opinions: list[Opinion] = _at("latestOpinionatedReviews", "nodes", default=[])
    removal: Removal | None = _at("timelineItems", "nodes", -1)
    threads: list[Thread] = Field(validation_alias=AliasPath("reviewThreads", "nodes"))
    has_more: bool = _at("reviewThreads", "pageInfo", "hasNextPage", default=False)
    cursor: str | None = _at("reviewThreads", "pageInfo", "endCursor")
    # From a query of its own, as only a wait for the merge needs it.
    disabling: Removal | None = None

    def holding(self, opinion: str) -> tuple[str, ...]:
        return tuple(each.login or "ghost" for each in self.opinions if each.state == opinion)


class Refused(Exception):
    """GraphQL is there, but will not tell this token everything."""


async def ask(reader: RepositoryReader) -> Readiness | None:
    """None without a token, or where there is no GraphQL."""
    threads, cursor = list[Thread](), None
    for _ in range(_MOST_PAGES):
        answer = await reader.graphql(QUERY, {"number": reader.memory.pr, "after": cursor})
        # A token may be refused the branch's rule alone, and the merge state covers for that.
        errors = [error for error in answer.errors or () if "baseRef" not in (error.get("path") or ())]
        kinds = [error.get("type") or (error.get("extensions") or {}).get("code") for error in errors]
        if any(kind not in _REFUSALS for kind in kinds):
            wait = 60 if "RATE_LIMITED" in kinds else 0
            raise LookFailed(retryable("The review threads could not be read.", shapes.FAILED_QUERY, wait))
        match answer.data:
            case {"repository": {"pullRequest": dict(found)}} if not errors:
                page = shapes.read(found, Readiness)
            case None if not errors:
                return None
            case _:
                raise Refused
        threads, cursor = threads + page.threads, page.cursor
        if not page.has_more:
            return page.model_copy(update={"threads": threads})
    raise Refused


async def last_disabling(reader: RepositoryReader) -> Removal | None:
    match (await reader.graphql(AUTO_MERGE_QUERY, {"number": reader.memory.pr})).data:
        case {"repository": {"pullRequest": {"timelineItems": {"nodes": [*_, dict(last)]}}}}:
            return shapes.read(last, Removal) if last.get("__typename") == "AutoMergeDisabledEvent" else None
    return None
