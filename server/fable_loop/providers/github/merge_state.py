"""From GitHub's accounts of whether a pull request merges to one review. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fable_loop.core.text import quote
from fable_loop.providers.forge.snapshot import Pull
from fable_loop.providers.github.conversation import is_review_bot
from fable_loop.providers.github.readiness import Readiness, Removal
from fable_loop.providers.github.shapes import Parameters, PullRequest
from fable_loop.providers.pulls.review import BEHIND, CONFLICT, Ejection, Remark, Review

_KNOWN = {"clean", "has_hooks", "unstable", "blocked", "behind", "dirty", "unknown", "draft"}
_BLOCKED = (
    "GitHub blocks the merge and gives no reason. Likely causes: a branch that must be updated, unsigned commits, "
    "a required deployment or code scan, or a restriction on who may merge."
)
_NO_GRAPHQL = "GraphQL was not available, so resolved threads and the merge queue are not known."


@dataclass(frozen=True)
class Accounts:
    pull: Pull
    rest: PullRequest
    graph: Readiness | None
    remarks: Sequence[Remark]
    # Of the base branch's rulesets, which are read only when it is blocked.
    rules: Sequence[Parameters] = ()
    # Being blocked hides that it must be updated.
    is_behind: bool = False
    is_refused: bool = False

    @property
    def states(self) -> set[str]:
        """Where REST and GraphQL differ, the worse counts."""
        rest, graph = self.rest, self.graph
        words = {rest.mergeable_state or "", {True: "", False: "dirty", None: "unknown"}[rest.mergeable]}
        if graph and (graph.head, graph.state) == (rest.head.sha, "OPEN"):
            words |= {
                graph.merge_state.lower(),
                {"CONFLICTING": "dirty", "UNKNOWN": "unknown"}.get(graph.mergeable, ""),
            }
        elif graph:
            words.add("unknown")
        return words - {""} or {"unknown"}

    def review(self) -> Review:
        rest, graph, states = self.rest, self.graph, self.states
        faults = {CONFLICT: "dirty" in states, BEHIND: "behind" in states or self.is_behind}
        return Review(
            pull=self.pull,
            remarks=tuple(self.remarks),
            draft=rest.draft or "draft" in states or bool(graph and graph.is_draft),
            faults=tuple(fault for fault, applies in faults.items() if applies and not (graph and graph.queue)),
            computing="unknown" in states,
            obstacle=_BLOCKED if "blocked" in states else "",
            unread=self._unread(),
            needs_approval=self._needs_approval(),
            asked=self._asked(),
            objectors=(graph and graph.holding("CHANGES_REQUESTED")) or self._holding("requested changes"),
            approvers=graph.holding("APPROVED") if graph else self._holding("approved"),
            must_resolve=self._must_resolve(),
            queued=bool(graph and graph.queue),
            ejections=tuple(self._ejections()),
            bots=tuple(each.login for each in rest.requested_reviewers or () if each and is_review_bot(each)),
            caveat="" if graph else _NO_GRAPHQL,
        )

    def _asked(self) -> tuple[str, ...]:
        people = (each.login for each in self.rest.requested_reviewers or () if each and each.type != "Bot")
        return (*people, *(team.slug or team.name or "a team" for team in self.rest.requested_teams or ()))

    def _holding(self, opinion: str) -> tuple[str, ...]:
        last = {each.author.name: each.opinion for each in self.remarks if each.opinion and each.author.trusted}
        return tuple(name for name in last if last[name] == opinion)

    def _must_resolve(self) -> bool:
        by_ruleset = any(rule.required_review_thread_resolution for rule in self.rules)
        return by_ruleset or bool(self.graph and self.graph.must_resolve)

    def _needs_approval(self) -> bool:
        """No decision is not approval: there is none while a ruleset's reviewers or an open thread are awaited."""
        graph = self.graph
        if graph and graph.decision not in ("", "APPROVED"):
            return True
        if "blocked" not in self.states:
            return False
        if not graph or (self._asked() and any(rule.required_reviewers for rule in self.rules)):
            return True
        approvals = len(graph.holding("APPROVED"))
        if graph.decision:
            return False
        wanted = (max(rule.required_approving_review_count, bool(rule.required_reviewers)) for rule in self.rules)
        by_threads = self._must_resolve() and not all(thread.is_resolved for thread in graph.threads)
        return approvals < max(wanted, default=0) or (bool(self._asked()) and not by_threads)

    def _ejections(self) -> Iterator[Ejection]:
        if not (graph := self.graph):
            return
        removal, disabling = graph.removal or Removal(), graph.disabling
        # A merge also removes it from the queue, a moment before it shows as merged.
        is_on_its_way = bool(graph.queue) or removal.reason.strip().lower() in ("merge", "merged")
        if graph.queue == "UNMERGEABLE":
            yield Ejection(graph.head, "unmergeable")
        if removal.id:
            yield Ejection(removal.id, removal.reason, is_undone=is_on_its_way)
        if disabling:
            yield Ejection(disabling.id, disabling.reason, is_from_queue=False, is_undone=is_on_its_way)

    def _unread(self) -> str:
        if strange := self.states - _KNOWN:
            return f"No verdict follows from the merge state {quote(min(strange), 40)}."
        has_threads = any(remark.kind == "thread" for remark in self.remarks)
        if not self.graph and (self.is_refused or has_threads):
            return "It may be ready, but only a token that may read pull requests through GraphQL can tell."
        return ""
