"""Keeping up with a pull request cheaply.

In a busy repository its ETag changes with counters that are none of ours. The two branches are then watched in its
place, which is free: a push, a merge and a conflict each move one of them.
"""

from dataclasses import dataclass
from urllib.parse import quote as escape

from fable_loop.providers.forge.snapshot import Pull
from fable_loop.providers.github import shapes
from fable_loop.providers.github.conversation import is_review_bot
from fable_loop.providers.github.repository import RepositoryReader

# This many reads in a row that cost quota and bring nothing show that it is busy.
_BUSY = 2
_SOON, _IF_IN_DOUBT, _OTHERWISE = 10.0, 60.0, 900.0


@dataclass
class PullWatch:
    _last: shapes.PullRequest | None = None
    _read_at: float = 0.0
    _wasted: int = 0
    _tips: tuple[str, str] | None = None
    _tips_at: float = 0.0

    async def read(
        self, reader: RepositoryReader, *, urgent: bool, is_in_doubt: bool, was_commented_on: bool
    ) -> tuple[Pull, shapes.PullRequest]:
        api, last, pull = reader.api, self._last, reader.pull
        if last and not urgent and self._wasted and not await self._is_due(reader, pull, last, is_in_doubt):
            return pull, last
        pull, path = await reader.read_pull(pull, urgent=True), f"{reader.root}/pulls/{pull.number}"
        self._last, self._read_at = await api.get(path, shapes.PullRequest), api.look.now()
        # A comment changes its ETag in a quiet repository too. Where there are no ETags, no read is cheaper.
        if not (urgent or was_commented_on):
            is_costly = api.session.pages[api.session.endpoint.api + path].costly
            self._wasted = self._wasted + (self._last == last) if is_costly else 0
        return pull, self._last

    def expire(self) -> None:
        self._read_at = 0.0

    async def _is_due(self, reader: RepositoryReader, pull: Pull, last: shapes.PullRequest, is_in_doubt: bool) -> bool:
        now = reader.api.look.now()
        if now - self._tips_at >= _SOON:
            # They are read before the pull request is, so that no move falls between the two.
            before, self._tips, self._tips_at = self._tips, await _tips_of(reader, pull), now
            if before != self._tips:
                return True
        if self._wasted < _BUSY or (last.head.sha, last.state) != (pull.head, pull.state):
            return True
        if last.mergeable is None or last.mergeable_state == "unknown":
            return now - self._read_at >= _SOON
        # A fault can be stale, and a bot's request can vanish, with no move of either branch.
        may_pass = last.mergeable_state in ("dirty", "behind") or any(
            map(is_review_bot, last.requested_reviewers or ())
        )
        return now - self._read_at >= (_IF_IN_DOUBT if is_in_doubt or may_pass or not self._tips else _OTHERWISE)


async def _tips_of(reader: RepositoryReader, pull: Pull) -> tuple[str, str] | None:
    base = await reader.api.optional(f"{reader.root}/branches/{escape(pull.base)}", shapes.Branch)
    head = await reader.api.optional(f"{reader.root}/git/ref/pull/{pull.number}/head", shapes.Ref)
    return (base.commit.sha, head.object.sha) if base and base.commit and head else None
