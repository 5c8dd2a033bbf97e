"""A pull request's feedback and readiness, in terms that suit every forge."""

import re
from dataclasses import dataclass
from typing import Literal

from fable_loop.core.text import digest
from fable_loop.providers.forge.judge import QUIET
from fable_loop.providers.forge.snapshot import Pull

CONFLICT = "It has a merge conflict with its base: merge or rebase, resolve it and push."
BEHIND = "The branch is behind its base and must be updated: merge or rebase, and push."
_MACHINE_USER = re.compile(r"(?i).*[-_.](?:ro)?bot")


@dataclass(frozen=True)
class Author:
    name: str
    # May write to the repository, is a known review bot, or owns the token. Nobody else is quoted.
    trusted: bool = False
    # The forge says that it is no person.
    is_app: bool = False
    # The token's login, which is both the agent and the person that it works for.
    is_own: bool = False

    @property
    def is_bot(self) -> bool:
        """A project's own bot may have a person's account. A stranger's name shows nothing."""
        return self.is_app or (self.trusted and bool(_MACHINE_USER.fullmatch(self.name)))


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
    """The last time that it left the merge queue unmerged, or that auto-merge was turned off."""

    id: str
    reason: str
    is_from_queue: bool = True
    # It is in the queue again.
    is_undone: bool = False

    @property
    def key(self) -> str:
        return digest(f"ejection {self.id}")


@dataclass(frozen=True)
class Review:
    """It is ready only if nothing here speaks against it, so a reader must say what it could not read."""

    pull: Pull
    remarks: tuple[Remark, ...] = ()
    draft: bool = False
    # Our sentences on what the agent must mend, such as `CONFLICT`.
    faults: tuple[str, ...] = ()
    # The forge is still working out whether it merges, and for how many seconds other news waits for that.
    computing: bool = False
    computing_takes: float = QUIET
    # Anything else that time will settle, in words that follow "waiting for".
    waits_for: str = ""
    # Our sentences on why the forge refuses to merge it, and on what could not be read or understood.
    obstacle: str = ""
    unread: str = ""
    # Nobody is trusted for their role, as roles could not be read.
    roles_unread: bool = False
    needs_approval: bool = False
    # Who was asked and has not answered, whose request for changes stands, and who approved.
    asked: tuple[str, ...] = ()
    objectors: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    must_resolve: bool = False
    queued: bool = False
    ejections: tuple[Ejection, ...] = ()
    # Those that show that they are reviewing, other than by a check.
    bots: tuple[str, ...] = ()
    caveat: str = ""

    @property
    def open_threads(self) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind == "thread" and not remark.resolved]
