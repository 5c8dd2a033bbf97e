"""A pull request's feedback and readiness, in terms that suit every forge."""

from dataclasses import dataclass
from typing import Literal

from fable_loop.core.text import digest
from fable_loop.providers.forge.snapshot import Pull

CONFLICT = "It has a merge conflict with its base: merge or rebase, resolve it and push."
BEHIND = "The branch is behind its base and must be updated: merge or rebase, and push."


@dataclass(frozen=True)
class Author:
    name: str
    # May write to the repository, is a known review bot, or owns the token. Nobody else is quoted.
    trusted: bool = False
    is_bot: bool = False
    # The token's login, which is both the agent and the person that it works for.
    is_own: bool = False


@dataclass(frozen=True)
class Remark:
    """Something that was submitted: a review's body, a thread's first comment, a reply, or a plain comment."""

    kind: Literal["review", "thread", "reply", "comment"]
    id: str
    author: Author
    # As it was written, whoever wrote it. It is never shown or stored.
    text: str
    link: str = ""
    # By the forge's clock.
    at: float | None = None
    # "path:line".
    place: str = ""
    outdated: bool = False
    # Its thread is resolved. For a review: it has threads, and all are.
    resolved: bool = False
    opinion: Literal["", "approved", "requested changes"] = ""
    # What may be quoted of it: see `feedback.sort_out`.
    shown: str = ""

    @property
    def key(self) -> str:
        """A person's edit is news, and a bot's is not."""
        return digest(f"{self.kind} {self.id} {'' if self.author.is_bot else self.text}")


@dataclass(frozen=True)
class Ejection:
    """The last time that it left the merge queue unmerged."""

    id: str
    reason: str


@dataclass(frozen=True)
class Review:
    """It is ready only if nothing here speaks against it, so a reader must say what it could not read."""

    pull: Pull
    remarks: tuple[Remark, ...] = ()
    draft: bool = False
    # Our sentences on what the agent must mend, such as `CONFLICT`.
    faults: tuple[str, ...] = ()
    # The forge is still working out whether it merges.
    computing: bool = False
    # Anything else that time will settle, in words that follow "waiting for".
    waits_for: str = ""
    # Our sentences on why the forge refuses to merge it, and on what could not be read or understood.
    obstacle: str = ""
    unread: str = ""
    needs_approval: bool = False
    # Who was asked and has not answered, whose request for changes stands, and who approved.
    asked: tuple[str, ...] = ()
    objectors: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    must_resolve: bool = False
    queued: bool = False
    ejection: Ejection | None = None
    # Those that show that they are reviewing, other than by a check.
    bots: tuple[str, ...] = ()
    caveat: str = ""

    @property
    def open_threads(self) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind == "thread" and not remark.resolved]
