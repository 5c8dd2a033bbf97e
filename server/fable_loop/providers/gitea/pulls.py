"""Reading a pull request's reviews from Gitea. No field says whether it may merge, so its rules are applied here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, cast
from urllib.parse import quote as escape

from fable_loop.providers.forge.judge import LAG
from fable_loop.providers.forge.replies import Shape
from fable_loop.providers.forge.snapshot import Pull, epoch
from fable_loop.providers.gitea import GiteaProbe
from fable_loop.providers.gitea.reader import GiteaReader
from fable_loop.providers.gitea.shapes import ACTIONS_USER, Branch, Moment, OrEmpty, PullRequest, User
from fable_loop.providers.pulls.probe import PullProbe, ReviewReader
from fable_loop.providers.pulls.resting import Resting
from fable_loop.providers.pulls.review import BEHIND, CONFLICT, Author, Ejection, Remark, Review

_APPROVED, _REJECTED, _ASKED = "APPROVED", "REQUEST_CHANGES", "REQUEST_REVIEW"
_RULES_UNSEEN = "Only an admin can read whether stale approvals, open review requests or an old base bar the merge."


class _Comment(Shape):
    id: int
    body: str = ""
    user: User | None = None
    html_url: str = ""
    created_at: Moment = None
    path: str = ""
    # Line numbers, on the new side and the old.
    position: int = 0
    original_position: int = 0
    resolver: User | None = None

    @property
    def line(self) -> tuple[str, int, int]:
        return self.path, self.position, self.original_position


class _Team(Shape):
    name: str


class _Review(Shape):
    id: int
    state: str
    body: str = ""
    user: User | None = None
    team: _Team | None = None
    html_url: str = ""
    submitted_at: Moment = None
    comments_count: int = 0
    # It counts towards the base branch's rules.
    official: bool = False
    stale: bool = False
    dismissed: bool = False

    @property
    def by(self) -> str:
        return self.user.login if self.user else self.team.name if self.team else "ghost"


class _Rules(Shape):
    ignore_stale_approvals: bool = False
    block_on_official_review_requests: bool = False
    block_on_outdated_branch: bool = False


_Comments = cast(type[list[_Comment]], Annotated[list[_Comment], OrEmpty])


@dataclass
class GiteaReviews(ReviewReader[GiteaReader]):
    _own_id: int | None = None
    _writers: set[int] = field(default_factory=set)
    _assignees: Resting[list[User] | None] = field(default_factory=Resting)
    _roles_unread: bool = False
    _rules: Resting[_Rules | None] = field(default_factory=Resting)
    # By review, as each costs a request.
    _threads: dict[int, Resting[list[_Comment]]] = field(default_factory=lambda: defaultdict(Resting))

    async def read(self, reader: GiteaReader, *, fully: bool) -> Review:
        api = reader.api
        request = await reader.request()
        pull = await reader.pull(request, until_merged=self.until_merged)
        if pull.state != "open":
            return Review(pull)
        listed = await reader.listed(f"{reader.root}/pulls/{pull.number}/reviews", list[_Review], private=True)
        # The token's owner also sees their own drafts.
        reviews = sorted((review for review in listed if review.state != "PENDING"), key=lambda review: review.id)
        comments = await api.private(f"{reader.root}/issues/{pull.number}/comments", _Comments)
        threads = [await self._comments_of(review, reader, fully=fully) for review in reviews]
        if reviews or comments:
            await self._learn_people(reader, reviews, fully=fully)
        standing = _standing(reviews)
        remarks = [*map(partial(self._of_review, standing), reviews, threads), *self._of_threads(threads)]
        remarks += (self._remark(comment) for comment in comments)
        standing = [review for review in standing if review.state == _ASKED or self._author(review.user).trusted]
        base = await reader.branch(pull.base, lazily=not fully)
        rules = await self._rules.get(partial(_rules_of, reader, pull.base, base), api.look.now(), fully=fully)
        review = _readiness(request, pull, standing, base, rules)
        event = await reader.last_on_auto_merge() if self.until_merged else None
        is_cancelled = event and event.type == "pull_cancel_scheduled_merge"
        ejections = (Ejection(str(event.id), "", is_from_queue=False),) if event and is_cancelled else ()
        return replace(review, remarks=tuple(remarks), roles_unread=self._roles_unread, ejections=ejections)

    async def _comments_of(self, review: _Review, reader: GiteaReader, *, fully: bool) -> list[_Comment]:
        if not (count := review.comments_count):
            return []
        read = partial(
            reader.api.private, f"{reader.root}/pulls/{reader.memory.pr}/reviews/{review.id}/comments", _Comments
        )
        comments = await self._threads[review.id].get(read, reader.api.look.now(), fully=fully, about=count)
        return sorted(comments, key=lambda comment: comment.id)

    async def _learn_people(self, reader: GiteaReader, reviews: Sequence[_Review], *, fully: bool) -> None:
        """Only an admin may ask for someone's permission, but those who can be assigned are those who can write."""
        api, writers = reader.api, None
        if await api.has_token():
            read = partial(api.maybe, f"{reader.root}/assignees", list[User])
            writers = await self._assignees.get(read, api.look.now(), fully=fully)
            if self._own_id is None:
                self._own_id = own.id if (own := await api.maybe("/user", User)) else 0
        self._roles_unread = writers is None
        # A request for a review is official whoever is asked.
        official = (review.user for review in reviews if review.official and review.state != _ASKED)
        self._writers |= {user.id for user in (*(writers or ()), *official) if user}

    def _author(self, user: User | None) -> Author:
        if not user:
            return Author("ghost")
        is_own, is_actions = bool(self._own_id) and user.id == self._own_id, user.id == ACTIONS_USER
        return Author(user.login, is_own or is_actions or user.id in self._writers, is_actions, is_own)

    def _remark(self, comment: _Comment) -> Remark:
        author, at = self._author(comment.user), epoch(comment.created_at)
        return Remark("comment", str(comment.id), author, comment.body, comment.html_url, at)

    def _of_review(self, standing: Sequence[_Review], review: _Review, comments: Sequence[_Comment]) -> Remark:
        has_approved = any((each.by, each.state) == (review.by, _APPROVED) for each in standing)
        is_withdrawn = review.dismissed or (review.state == _REJECTED and has_approved)
        text = "" if is_withdrawn else review.body
        said = Remark(
            "review", str(review.id), self._author(review.user), text, review.html_url, epoch(review.submitted_at)
        )
        said = replace(said, resolved=bool(comments) and {each.line for each in comments} == _resolved(comments))
        if is_withdrawn or review.state not in (_APPROVED, _REJECTED):
            return said
        return replace(said, opinion="approved" if review.state == _APPROVED else "requested changes")

    def _of_threads(self, by_review: Sequence[Sequence[_Comment]]) -> Iterator[Remark]:
        """A thread is one review's comments on a line. The API can answer one only with a new review."""
        earlier = set[tuple[str, int, int]]()
        for comments in by_review:
            resolved, begun = _resolved(comments), set[tuple[str, int, int]]()
            for comment in comments:
                is_reply = comment.line in begun or (self._author(comment.user).is_own and comment.line in earlier)
                yield replace(
                    self._remark(comment),
                    kind="reply" if is_reply else "thread",
                    place=f"{comment.path}:{comment.position or comment.original_position}",
                    resolved=comment.line in resolved,
                )
                begun.add(comment.line)
            earlier |= begun


def _resolved(comments: Sequence[_Comment]) -> set[tuple[str, int, int]]:
    return {comment.line for comment in comments if comment.resolver}


def _standing(reviews: Sequence[_Review]) -> list[_Review]:
    """Each reviewer's last opinion, and the requests that nothing has answered."""
    opinions = {review.by: review for review in reviews if review.state in (_APPROVED, _REJECTED)}
    last = {review.by: review for review in reviews}
    asked = (review for review in last.values() if review.state == _ASKED)
    return [review for review in (*opinions.values(), *asked) if not review.dismissed]


async def _rules_of(reader: GiteaReader, name: str, base: Branch | None) -> _Rules | None:
    if not (base and base.protected):
        return _Rules()
    path = f"{reader.root}/branch_protections/{escape(base.effective_branch_protection_name or name, safe='')}"
    return await reader.api.maybe(path, _Rules) if await reader.api.has_token() else None


def _readiness(
    request: PullRequest, pull: Pull, standing: Sequence[_Review], base: Branch | None, rules: _Rules | None
) -> Review:
    known = rules or _Rules()
    approvals, objections, asked = (
        [each for each in standing if each.state == it] for it in (_APPROVED, _REJECTED, _ASKED)
    )
    granted = [each for each in approvals if each.official and not (each.stale and known.ignore_stale_approvals)]
    is_awaited = any(each.official for each in asked)
    is_behind = request.merge_base != (base.commit.sha if base else request.base.sha)
    is_in_doubt = is_behind or is_awaited or any(each.stale for each in granted)
    return Review(
        pull,
        draft=request.draft,
        faults=(CONFLICT,) if pull.conflicts else (BEHIND,) if is_behind and known.block_on_outdated_branch else (),
        computing=pull.conflicts is None,
        computing_takes=LAG,
        unread="" if base else "Its base branch could not be read.",
        needs_approval=len(granted) < (base.required_approvals if base else 0)
        or (is_awaited and known.block_on_official_review_requests),
        asked=tuple(each.by for each in asked),
        objectors=tuple(each.by for each in objections),
        approvers=tuple(each.by for each in granted),
        caveat=_RULES_UNSEEN if is_in_doubt and not rules else "",
    )


class GiteaPullProbe(PullProbe, GiteaProbe):
    review_reader = GiteaReviews
