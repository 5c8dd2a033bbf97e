"""A pull request's three lists on GitHub, as remarks."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fable_loop.providers.forge.memory import Name
from fable_loop.providers.forge.replies import Shape
from fable_loop.providers.forge.snapshot import epoch
from fable_loop.providers.github.shapes import Account
from fable_loop.providers.pulls.review import Author, Remark

CODEX = "chatgpt-codex-connector"
# Anyone can register a lookalike, so these count only for an account of the type "Bot".
REVIEW_BOTS = frozenset(
    f"{CODEX} claude codeant-ai coderabbitai copilot copilot-pull-request-reviewer cubic-dev-ai cursor "
    "devin-ai-integration ellipsis-dev gemini-code-assist github-actions github-advanced-security greptile-apps "
    "qodo-code-review qodo-merge-pro sourcery-ai".split()
)
_OPINIONS: dict[str, Literal["approved", "requested changes"]] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "requested changes",
}


class Written(Shape):
    """A review, an inline comment or a plain comment."""

    id: int
    user: Account | None = None
    author_association: Name = ""
    body: Name = ""
    html_url: Name = ""
    created_at: datetime | None = None
    state: Name = ""
    submitted_at: datetime | None = None
    path: Name = ""
    line: int | None = None
    original_line: int | None = None
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None

    @property
    def login(self) -> str:
        return self.user.login if self.user else ""

    @property
    def thread(self) -> int:
        return self.in_reply_to_id or self.id

    @property
    def at(self) -> float:
        return epoch(self.submitted_at or self.created_at) or 0.0


@dataclass(frozen=True)
class Conversation:
    inline: Sequence[Written] = ()
    reviews: Sequence[Written] = ()
    comments: Sequence[Written] = ()

    def opinions(self) -> dict[str, Written]:
        """Each reviewer's last approval, request for changes, or dismissed review."""
        return {review.login: review for review in self.reviews if review.state in (*_OPINIONS, "DISMISSED")}

    def threads_of(self, comment_ids: Container[int]) -> set[int]:
        return {comment.thread for comment in self.inline if comment.id in comment_ids}

    def remarks(self, author_of: Callable[[Written], Author], resolved: Container[int]) -> list[Remark]:
        """`resolved` holds threads, by their first comments."""
        comments = (
            Remark("comment", str(each.id), author_of(each), each.body, each.html_url, each.at)
            for each in self.comments
        )
        return [*self._reviews(author_of, resolved), *self._inline(author_of, resolved), *comments]

    def _reviews(self, author_of: Callable[[Written], Author], resolved: Container[int]) -> Iterator[Remark]:
        opinions, all_resolved = self.opinions(), dict[int | None, bool]()
        for comment in self.inline:
            review_id = comment.pull_request_review_id
            all_resolved[review_id] = all_resolved.get(review_id, True) and comment.thread in resolved
        for review in self.reviews:
            is_withdrawn = review.state == "CHANGES_REQUESTED" and opinions[review.login].state != review.state
            if review.state not in ("PENDING", "DISMISSED") and not is_withdrawn:
                yield Remark(
                    kind="review",
                    id=str(review.id),
                    author=author_of(review),
                    text=review.body,
                    link=review.html_url,
                    at=review.at,
                    resolved=all_resolved.get(review.id, False),
                    opinion=_OPINIONS.get(review.state, ""),
                )

    def _inline(self, author_of: Callable[[Written], Author], resolved: Container[int]) -> Iterator[Remark]:
        reviews = {review.id: review for review in self.reviews}
        for comment in sorted(self.inline, key=lambda comment: (comment.thread, comment.id)):
            review, line = reviews.get(comment.pull_request_review_id or 0), comment.line or comment.original_line
            if not (review and review.state == "PENDING"):
                yield Remark(
                    kind="reply" if comment.in_reply_to_id else "thread",
                    id=str(comment.id),
                    author=author_of(comment),
                    text=comment.body,
                    link=comment.html_url,
                    at=max(comment.at, review.at if review else 0.0),
                    place=f"{comment.path}:{line}" if line else comment.path,
                    outdated=bool(line and not comment.line),
                    resolved=comment.thread in resolved,
                )


def bot_name(login: str) -> str:
    return login.lower().removesuffix("[bot]")


def is_review_bot(account: Account | None) -> bool:
    return bool(account and account.type == "Bot" and bot_name(account.login) in REVIEW_BOTS)
