"""Reading a merge request's reviews from GitLab."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from fable_loop.core.text import quote
from fable_loop.providers.forge.memory import Name
from fable_loop.providers.forge.replies import Denied, Shape
from fable_loop.providers.forge.snapshot import epoch
from fable_loop.providers.gitlab import GitLabProbe
from fable_loop.providers.gitlab.reader import GitLabReader
from fable_loop.providers.gitlab.units import MergeRequest, User
from fable_loop.providers.pulls.probe import PullProbe, ReviewReader
from fable_loop.providers.pulls.resting import Resting
from fable_loop.providers.pulls.review import BEHIND, CONFLICT, Author, Ejection, Remark, Review

# Values of `detailed_merge_status`, which names only the first check that fails.
_COMPUTING = ("unchecked", "checking", "preparing", "approvals_syncing", "not_open")
_AWAITED = {
    "ci_still_running": "GitLab to see the pipeline pass",
    "ci_must_pass": "GitLab to see the pipeline pass",
    "security_policy_pipeline_check": "the security policy's pipelines",
    "status_checks_must_pass": "external status checks",
    "merge_time": "the time set for the merge",
}
_FAULTS = {
    "conflict": CONFLICT,
    "need_rebase": BEHIND,
    "commits_status": "The source branch is missing or has no commits.",
    "title_regex": "The title does not match the project's pattern.",
    "jira_association_missing": "The title or description must name a Jira issue.",
    "security_policy_violations": "It violates a security policy.",
}
_OBSTACLES = {
    "merge_request_blocked": "Another merge request must be merged first.",
    "locked_paths": "It changes paths that someone else has locked.",
    "locked_lfs_files": "It changes LFS files that someone else has locked.",
    "discussions_not_resolved": "Its threads must be resolved.",
}
_KNOWN = {
    *_COMPUTING,
    *_AWAITED,
    *_FAULTS,
    *_OBSTACLES,
    "mergeable",
    "not_approved",
    "requested_changes",
    "draft_status",
}
# Earlier names, and the values of `merge_status`, which is all that servers before 15.6 have.
_OLD_STATUSES = {
    "blocked_status": "merge_request_blocked",
    "broken_status": "conflict",
    "external_status_checks": "status_checks_must_pass",
    "policies_denied": "security_policy_violations",
    "can_be_merged": "mergeable",
    "cannot_be_merged": "conflict",
    "cannot_be_merged_recheck": "checking",
}
_DEVELOPER = 30
# GitLab reserves this name for its own reviewer.
_DUO = "GitLabDuo"
_APP = re.compile(r"(?i)(?:project|group)_\d+_bot.*|service_account_.*|.*\[bot\]|coderabbit(?:ai)?|gitlabduo")
# Anchored, since other system notes repeat titles and commit messages.
_ABOUT_MERGING = re.compile(
    r"(?s)(?:\w+ )?(?:(?P<off>removed|aborted|cancell?ed)|added|started|enabled) [\w \[]{0,40}?"
    r"(?:(?P<train>(?:the|a) \[?merge train)|automatic (?:merge|add))(?:.*? because (?P<reason>.*))?"
)


class _Position(Shape):
    new_path: Name = ""
    old_path: Name = ""
    new_line: int | None = None
    old_line: int | None = None

    @property
    def place(self) -> str:
        path, line = (
            (self.old_path, self.old_line) if self.old_line and not self.new_line else (self.new_path, self.new_line)
        )
        return f"{path}:{line}" if line else path


class _Note(Shape):
    id: int
    body: Name = ""
    author: User | None = None
    system: bool = False
    resolvable: bool = False
    resolved: bool | None = None
    position: _Position | None = None
    created_at: datetime | None = None


class _Discussion(Shape):
    individual_note: bool = False
    notes: list[_Note]


class _Party(Shape):
    user: User
    state: Name = ""


class _Rule(Shape):
    name: Name = ""


class _Approvals(Shape):
    # `approved` means one thing in the Community Edition and another elsewhere.
    approvals_left: int | None = None
    approved_by: list[_Party] | None = None
    suggested_approvers: list[User] | None = None
    approval_rules_left: list[_Rule] | None = None


class _Member(Shape):
    access_level: int = 0


class _Car(Shape):
    status: Name = ""


@dataclass(frozen=True)
class _Standing:
    approvals: _Approvals
    reviewers: list[_Party]
    is_on_train: bool


@dataclass
class GitLabReviews(ReviewReader[GitLabReader]):
    _user: User | None = None
    # By id: the developers, as their profiles have them, and None for anyone else.
    _developers: dict[int, User | None] = field(default_factory=dict)
    _roles_unread: bool = False
    _standing: Resting[_Standing] = field(default_factory=Resting)

    async def read(self, reader: GitLabReader, *, fully: bool) -> Review:
        api = reader.api
        path = f"{reader.root}/merge_requests/{reader.memory.pr}"
        request = await api.get(path, MergeRequest)
        if request.as_pull().state != "open":
            return Review(request.as_pull())
        afresh = bool(reader.memory.review.unconfirmed)
        discussions = await api.private_list(f"{path}/discussions", _Discussion, afresh=afresh)
        notes = [note for discussion in discussions for note in discussion.notes]
        # An approval, a request for changes and a move of the train each leave a system note.
        read, about = partial(_read_standing, reader, path), (request, len(notes))
        standing = await self._standing.get(read, api.look.now(), fully=fully, about=about)
        reviewers = standing.reviewers
        objectors = [each.user for each in reviewers if each.state == "requested_changes"]
        await self._learn_roles(
            reader, [*(note.author for note in notes if note.author and not note.system), *objectors]
        )
        objectors = [user for user in objectors if self._author(user).trusted]
        remarks = [*self._objections(request, objectors, notes)]
        remarks += (remark for discussion in discussions for remark in self._remarks(discussion, request.web_url))
        ejections = () if standing.is_on_train else _ejections(notes)
        return replace(
            _readiness(request, standing.approvals),
            remarks=tuple(remarks),
            objectors=tuple(user.username for user in objectors),
            roles_unread=self._roles_unread,
            queued=standing.is_on_train,
            ejections=tuple(each for each in ejections if each.is_from_queue or self.until_merged),
            bots=tuple(_DUO for each in reviewers if (each.user.username, each.state) == (_DUO, "review_started")),
        )

    async def _learn_roles(self, reader: GitLabReader, users: Sequence[User]) -> None:
        api = reader.api
        if users and not self._user:
            self._user = (await api.maybe("/user", User) if await api.has_token() else None) or User()
        for user in users:
            if user.id not in self._developers:
                self._developers[user.id] = await self._as_developer(reader, user)

    async def _as_developer(self, reader: GitLabReader, user: User) -> User | None:
        if not await reader.api.has_token():
            self._roles_unread = True
            return None
        try:
            member = await reader.api.get(f"{reader.root}/members/all/{user.id}", _Member)
        except Denied as denied:
            self._roles_unread |= denied.status != 404
            return None
        if member.access_level < _DEVELOPER:
            return None
        # Only a profile says whether it is a bot.
        return await reader.api.optional(f"/users/{user.id}", User) or user

    def _author(self, user: User | None) -> Author:
        if not user:
            return Author("ghost")
        is_own = bool(self._user and self._user.id and self._user.id == user.id)
        developer = self._developers.get(user.id)
        is_app = user.bot or (developer or user).bot or bool(_APP.fullmatch(user.username))
        return Author(user.username, is_own or bool(developer) or user.username == _DUO, is_app, is_own)

    def _remarks(self, discussion: _Discussion, link: str) -> Iterator[Remark]:
        notes = [note for note in discussion.notes if not note.system]
        resolvable = [note for note in notes if note.resolvable]
        resolved = bool(resolvable) and all(note.resolved for note in resolvable)
        is_thread = resolved or (bool(resolvable) and not discussion.individual_note)
        for note in notes:
            position = note.position or notes[0].position
            yield Remark(
                kind="comment" if not is_thread else "thread" if note is notes[0] else "reply",
                id=str(note.id),
                author=self._author(note.author),
                text=note.body,
                link=f"{link}#note_{note.id}",
                at=epoch(note.created_at),
                place=position.place if position else "",
                resolved=resolved,
            )

    def _objections(self, request: MergeRequest, objectors: Sequence[User], notes: Sequence[_Note]) -> Iterator[Remark]:
        """A request for changes has no text, and only its system note tells it from the one before."""
        said = [note for note in notes if note.system and note.body.startswith("requested changes")]
        authors = [self._author(user) for user in objectors]
        if not authors and request.detailed_merge_status == "requested_changes":
            authors = [Author(said[-1].author.username if said and said[-1].author else "a reviewer", trusted=True)]
        for author in authors:
            last = max((note.id for note in said if note.author and note.author.username == author.name), default=0)
            yield Remark("review", f"{author.name} {last}", author, "", request.web_url, opinion="requested changes")


async def _read_standing(reader: GitLabReader, path: str) -> _Standing:
    approvals = await reader.api.maybe(f"{path}/approvals", _Approvals)
    reviewers = await reader.api.maybe(f"{path}/reviewers?per_page=100", list[_Party])
    car = await reader.api.maybe(f"{reader.root}/merge_trains/merge_requests/{reader.memory.pr}", _Car)
    is_on_train = bool(car and car.status in ("idle", "fresh", "stale", "merging"))
    return _Standing(approvals or _Approvals(), reviewers or [], is_on_train)


def _readiness(request: MergeRequest, approvals: _Approvals) -> Review:
    status = request.detailed_merge_status or request.merge_status
    status = _OLD_STATUSES.get(status, status)
    has_conflicts = request.has_conflicts and status not in (*_COMPUTING, "need_rebase", "commits_status")
    approvers = tuple(each.user.username for each in approvals.approved_by or ())
    people = (user.username for user in request.reviewers or approvals.suggested_approvers or ())
    asked = tuple(name for name in people if name not in (*approvers, _DUO))
    return Review(
        pull=request.as_pull(),
        draft=request.draft or status == "draft_status",
        faults=tuple(dict.fromkeys(filter(None, (CONFLICT * has_conflicts, _FAULTS.get(status))))),
        computing=status in _COMPUTING,
        waits_for=_AWAITED.get(status, ""),
        obstacle=_OBSTACLES.get(status, ""),
        unread="" if status in _KNOWN else f"No verdict follows from the merge status {quote(status, 40)}.",
        needs_approval=status in ("not_approved", "requested_changes") or bool(approvals.approvals_left),
        asked=asked or tuple(rule.name for rule in approvals.approval_rules_left or () if rule.name),
        approvers=approvers,
        must_resolve=status == "discussions_not_resolved" or request.blocking_discussions_resolved is False,
    )


def _ejections(notes: Sequence[_Note]) -> Iterator[Ejection]:
    """By the last word on the merge train or auto-merge, since joining again undoes a removal."""
    found = {note.id: said for note in notes if note.system and (said := _ABOUT_MERGING.match(note.body))}
    if found and (last := found[max(found)])["off"]:
        yield Ejection(str(max(found)), last["reason"] or "", is_from_queue=bool(last["train"]))


class GitLabPullProbe(PullProbe, GitLabProbe):
    review_reader = GitLabReviews
