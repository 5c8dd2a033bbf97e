"""Reading a pull request's reviews from GitHub. Unchanged lists are free, and GraphQL is asked when they change."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from urllib.parse import quote as escape

from fable_loop.core.observation import LookFailed
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.judge import LAG, QUIET
from fable_loop.providers.forge.replies import Denied, Shape
from fable_loop.providers.forge.snapshot import epoch
from fable_loop.providers.github import GitHubProbe, readiness, shapes
from fable_loop.providers.github.conversation import CODEX, Conversation, Written, bot_name, is_review_bot
from fable_loop.providers.github.merge_state import Accounts
from fable_loop.providers.github.pull_watch import PullWatch
from fable_loop.providers.github.readiness import Readiness
from fable_loop.providers.github.repository import RepositoryReader
from fable_loop.providers.pulls.feedback import may_matter
from fable_loop.providers.pulls.probe import PullProbe, ReviewReader
from fable_loop.providers.pulls.review import Author, Remark, Review

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
# No free read shows a thread's resolution or the merge queue, so GraphQL is also asked this often.
_IF_QUEUED, _IF_HELD, _OTHERWISE = 20.0, 60.0, 300.0


class _Permission(Shape):
    permission: str = ""


class _Reaction(Shape):
    content: str
    user: shapes.Account | None = None
    created_at: datetime | None = None


@dataclass
class GitHubReviews(ReviewReader[RepositoryReader]):
    _login: str | None = None
    _writers: dict[str, bool] = field(default_factory=dict)
    _pull: PullWatch = field(default_factory=PullWatch)
    _conversation: Conversation = field(default_factory=Conversation)
    _graph: Readiness | None = None
    _is_refused: bool = False
    _failing_since: float | None = None
    _retry_in: float = 0.0
    # What had been read when GraphQL was last asked, and when.
    _asked_at: float = 0.0
    _asked_about: object = None
    _asked_in: Api | None = None
    _rules: list[shapes.Parameters] | None = None
    _is_behind: bool = False
    _codex_at_work: bool = False

    async def read(self, reader: RepositoryReader, *, fully: bool) -> Review:
        before, self._conversation = self._conversation, await self._lists(reader)
        pull, rest = await self._pull.read(
            reader,
            urgent=fully or before.opinions() != self._conversation.opinions(),
            is_in_doubt=self._is_in_doubt,
            was_commented_on=before != self._conversation,
        )
        if pull.state != "open":
            return Review(pull)
        await self._ask_if_due(reader, rest, fully=fully)
        remarks = await self._remarks(reader, rest)
        rules = self._rules or ()
        review = Accounts(pull, rest, self._graph, remarks, rules, self._is_behind, self._is_refused).review()
        # With feedback to tell, no verdict depends on it.
        if (fully and not reader.memory.review.burst) or self._codex_at_work:
            self._codex_at_work = await self._is_codex_at_work(reader)
        waits_for = "a new thread to be listed" if self._has_unlisted_thread() else ""
        waits_for = "GitHub's GraphQL to answer" if self._failing_since else waits_for
        return replace(review, bots=(*review.bots, *[CODEX] * self._codex_at_work), waits_for=waits_for)

    @property
    def _is_in_doubt(self) -> bool:
        """Without a review decision, only the merge state shows that a wait for reviewers is over."""
        return not self._graph or (self._graph.merge_state == "BLOCKED" and not self._graph.decision)

    async def _lists(self, reader: RepositoryReader) -> Conversation:
        # Inline comments come first, so that the review of each is known, and whether it was sent.
        number = reader.memory.pr
        paths = (f"pulls/{number}/comments", f"pulls/{number}/reviews", f"issues/{number}/comments")
        read = partial(reader.api.private_list, shape=Written, afresh=bool(reader.memory.review.unconfirmed))
        return Conversation(*[await read(f"{reader.root}/{path}") for path in paths])

    async def _ask_if_due(self, reader: RepositoryReader, rest: shapes.PullRequest, *, fully: bool) -> None:
        api, conversation = reader.api, self._conversation
        about = (
            (rest.head.sha, rest.base.ref, rest.draft, rest.mergeable, rest.mergeable_state, rest.auto_merge),
            [(each.id, each.state) for each in conversation.opinions().values()],
            # A new thread is open, but a reply may have reopened an old one.
            [each.id for each in conversation.inline if each.in_reply_to_id],
        )
        is_due = fully or api.look.now() >= self._asked_at + self._interval(reader, rest)
        if about == self._asked_about and (self._asked_in is api or not is_due):
            return
        self._graph = graph = await self._ask(reader)
        accounts = Accounts(reader.pull, rest, graph, ())
        self._is_behind = "blocked" in accounts.states and await self._is_behind_unseen(reader, rest.base.ref)
        if graph and graph.removal and graph.removal.commit.isalnum():
            reader.memory.commit.queue_sha = graph.removal.commit
        if graph and (graph.head, graph.state) != (rest.head.sha, "OPEN"):
            self._pull.expire()
        self._asked_about, self._asked_in, self._asked_at = about, api, api.look.now()

    async def _ask(self, reader: RepositoryReader) -> Readiness | None:
        """Once an outage has lasted, what was last heard stands in, so that other news is still told."""
        now, graph = reader.api.look.now(), None
        try:
            if (graph := await readiness.ask(reader)) and self.until_merged:
                graph = graph.model_copy(update={"disabling": await readiness.last_disabling(reader)})
            self._is_refused = False
        except readiness.Refused:
            self._is_refused = True
        except LookFailed as failed:
            self._failing_since = self._failing_since or now
            if failed.observation.classification != "retryable_error" or now - self._failing_since < LAG:
                raise
            reader.api.setback = failed.observation.transport
            self._retry_in = max(LAG, failed.observation.wait_at_least)
            return self._graph
        self._failing_since = None
        return graph

    def _interval(self, reader: RepositoryReader, rest: shapes.PullRequest) -> float:
        if self._failing_since:
            return self._retry_in
        graph = self._graph
        states = Accounts(reader.pull, rest, graph, ()).states
        if ("unknown" in states and rest.mergeable is not None) or self._has_unlisted_thread():
            return QUIET
        if graph and graph.queue:
            return _IF_QUEUED
        return _IF_HELD if self.until_merged or self.has_untold_resolved else _OTHERWISE

    async def _is_behind_unseen(self, reader: RepositoryReader, base: str) -> bool:
        if self._rules is None:
            self._rules = await reader.rulesets(base) or []
        if not any(rule.strict_required_status_checks_policy and rule.required_status_checks for rule in self._rules):
            return False
        head = reader.pull.head
        path = f"{reader.root}/compare/{escape(base)}...{head}?per_page=1&page=2"
        compared = await reader.api.optional(path, shapes.Comparison)
        return bool(compared and compared.status in ("behind", "diverged"))

    def _has_unlisted_thread(self) -> bool:
        # GraphQL shows the threads of the token's own unsent review, which REST may never list.
        if any(review.state == "PENDING" for review in self._conversation.reviews):
            return False
        listed, threads = {each.id for each in self._conversation.inline}, self._graph.threads if self._graph else ()
        return any(not thread.is_resolved and thread.first_comment not in listed for thread in threads)

    async def _remarks(self, reader: RepositoryReader, rest: shapes.PullRequest) -> list[Remark]:
        api, conversation = reader.api, self._conversation
        if self._login is None and conversation != Conversation([], [], []):
            user = await api.maybe("/user", shapes.Account) if await api.has_token() else None
            self._login = user.login if user else ""
        # An app's token has no user, and then the agent is most likely the pull request's author.
        author_of = partial(self._author, own=self._login or (rest.user.login if rest.user else ""))
        threads = self._graph.threads if self._graph else ()
        resolved = conversation.threads_of({thread.first_comment or 0 for thread in threads if thread.is_resolved})
        if self._failing_since and not self._graph:
            # Any may be resolved, so none is told until that is known.
            resolved = {comment.thread for comment in conversation.inline}
        await self._learn_writers(reader, conversation.remarks(author_of, resolved))
        return conversation.remarks(author_of, resolved)

    async def _learn_writers(self, reader: RepositoryReader, remarks: Sequence[Remark]) -> None:
        """A private member of the organisation shows as a mere contributor."""
        # GraphQL names a bot without its suffix, and that name can be a person's.
        namesakes = {bot_name(remark.author.name) for remark in remarks if remark.author.is_app}
        opinions = self._graph.opinions if self._graph else ()
        self._writers |= {each.login: True for each in opinions if each.login.lower() not in namesakes}
        for author in (remark.author for remark in remarks if (remark.text or remark.opinion) and may_matter(remark)):
            if not (author.trusted or author.is_bot or author.name in self._writers) and await reader.api.has_token():
                path = f"{reader.root}/collaborators/{escape(author.name, safe='')}/permission"
                found = await reader.api.maybe(path, _Permission)
                self._writers[author.name] = bool(found and found.permission in ("admin", "maintain", "write"))

    def _author(self, written: Written, own: str) -> Author:
        login, user = written.login, written.user
        if not (user and login):
            return Author("ghost")
        is_app = user.type == "Bot" or login.endswith("[bot]")
        is_insider = written.author_association in _INSIDERS or self._writers.get(login) or login == self._login
        return Author(login, bool(is_insider) or is_review_bot(user), is_app, is_own=login == own)

    async def _is_codex_at_work(self, reader: RepositoryReader) -> bool:
        """It shows only by a reaction, on the pull request or on the comment that called it."""
        conversation = self._conversation
        calls = [
            each.id for each in conversation.comments if "@codex" in each.body.lower() and not is_review_bot(each.user)
        ]
        reactions: list[_Reaction] = []
        for path in (f"issues/{reader.memory.pr}", *(f"issues/comments/{call}" for call in calls[-1:])):
            with suppress(Denied):
                reactions += await reader.api.private_list(f"{reader.root}/{path}/reactions", _Reaction)
        its = [(r.content, epoch(r.created_at) or 0.0) for r in reactions if r.user and r.user.login == f"{CODEX}[bot]"]
        answers = [each.at for each in (*conversation.reviews, *conversation.comments) if each.login == f"{CODEX}[bot]"]
        answered = max([*answers, *(at for content, at in its if content == "+1")], default=-1.0)
        return any(content == "eyes" and at >= answered for content, at in its)


class GitHubPullProbe(PullProbe, GitHubProbe):
    review_reader = GitHubReviews
