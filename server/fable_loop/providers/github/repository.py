"""What surrounds a commit on GitHub: its branch, its pull request, and what the base branch requires."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote as escape
from urllib.parse import urlencode

from fable_loop.core.observation import LookFailed, Observation, retryable
from fable_loop.providers.forge.judge import QUIET
from fable_loop.providers.forge.memory import Relation
from fable_loop.providers.forge.places import is_repo
from fable_loop.providers.forge.reader import NoSuchCommit, Reader
from fable_loop.providers.forge.replies import Denied
from fable_loop.providers.forge.snapshot import Pull
from fable_loop.providers.github import shapes
from fable_loop.providers.github.excuses import is_left_out
from fable_loop.providers.github.memory import GitHubMemory, Rules

_QUEUE_QUERY = (
    "query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) "
    "{ pullRequest(number: $number) { mergeQueueEntry { state headCommit { oid } } } } }"
)
_RELATIONS: dict[str, Relation] = {"ahead": "newer", "behind": "older"}


class RepositoryReader(Reader):
    memory: GitHubMemory
    headers: ClassVar[dict[str, str]] = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    @property
    def root(self) -> str:
        """A renamed repository redirects to its number, which is used from then on."""
        named, renamed = f"/repos/{self.memory.repo}", self.memory.renamed
        for asked, answered in self.api.moved.items():
            if f"{named}/" in f"{asked}/" and (found := re.search(r"/repositories/\d+", answered)):
                renamed[named] = found[0]
        return renamed.get(named, named)

    @property
    def pull(self) -> Pull:
        """As it was last read. Only for a wait that has located one."""
        assert self.memory.pull
        return self.memory.pull

    async def locate(self) -> Pull | None:
        memory, target = self.memory, self.target
        if target.run_id:
            run = await self._new_run(target.run_id)
            memory.sha, memory.branch = run.head_sha, run.head_branch or ""
            return None
        if not memory.sha and (target.ref or not target.pr):
            await self._resolve_ref()
        if not target.pr:
            return await self.find_pull()
        if target.upstream:
            with suppress(Denied):
                return self._adopt(await self._pull_request(f"/repos/{target.upstream}"), target.upstream)
        return self._adopt(await self._pull_request(self.root), memory.repo)

    async def find_pull(self, *, lazily: bool = False) -> Pull | None:
        memory, target = self.memory, self.target
        if target.upstream and (pull := await self._search(target.upstream, lazily)):
            return pull
        if pull := await self._search(memory.repo, lazily):
            return pull
        if memory.branch and not memory.default_branch and not (lazily and memory.parent is not None):
            asked_as = self._current_name(memory.repo)
            await self._read_repository()
            # The search goes by the owner's name, which a transfer changes.
            if self._current_name(memory.repo) != asked_as and (pull := await self._search(memory.repo, lazily)):
                return pull
        parent = memory.parent
        return await self._search(parent, lazily) if parent and parent != target.upstream else None

    async def read_pull(self, last: Pull, *, urgent: bool) -> Pull:
        """Its ETag changes with the repository's counters, so the free read of its head stands in between verdicts."""
        if not urgent and not self.memory.no_pull_ref:
            ref = await self.api.optional(f"{self.root}/git/ref/pull/{last.number}/head", shapes.Ref, lazily=True)
            self.memory.no_pull_ref = ref is None
            urgent = bool(ref and {ref.object.sha, last.head} != {self.memory.sha})
            rest = 300 if self.memory.pull_at - self.memory.began < 300 else 900
            if ref and not urgent and self.api.look.now() - self.memory.pull_at < rest:
                return last
        return self._adopt(await self._pull_request(self.root, lazily=not urgent), self.memory.repo)

    async def branch_head(self, *, fully: bool) -> str | None:
        if not self.memory.branch or (self.memory.commit.no_branch and not fully):
            return None
        head = await self._head_of(self.memory.branch, lazily=not fully)
        self.memory.commit.no_branch = head is None
        return head

    async def relation(self, head: str) -> Relation:
        # Files are listed on the first page only, and can be very many.
        path = f"{self.root}/compare/{self.memory.sha}...{head}?per_page=1&page=2"
        compared = await self.api.optional(path, shapes.Comparison)
        return _RELATIONS.get(compared.status, "apart") if compared else "unknown"

    async def run_ids(self, sha: str) -> list[int]:
        page = await self.api.maybe(f"{self.runs_path(f'head_sha={sha}')}&per_page=100", shapes.Listing[shapes.Run])
        return [run.id for run in page.items] if page else []

    def runs_path(self, query: str) -> str:
        return f"{self.root}/actions/runs?{query}&exclude_pull_requests=true"

    def run_path(self, run_id: int) -> str:
        return f"{self.root}/actions/runs/{run_id}?exclude_pull_requests=true"

    def jobs_path(self, run_id: int) -> str:
        return f"{self.root}/actions/runs/{run_id}/jobs"

    def is_wanted(self, run: shapes.Run) -> bool:
        """Whether it may count."""
        return bool(self.target.run_id or self.target.checks or self.target.earlier) or not is_left_out(run)

    async def graphql(self, query: str, variables: dict[str, object]) -> shapes.Answer:
        """With `$owner` and `$name` set. The answer is empty if there is no token, or it is refused."""
        owner, name = self._current_name(self.memory.repo).split("/")
        body = {"query": query, "variables": {"owner": owner, "name": name, **variables}}
        url = f"{self.api.session.endpoint.api.removesuffix('/v3')}/graphql"
        with suppress(Denied):
            if await self.api.has_token():
                return await self.api.post(url, body, shapes.Answer)
        return shapes.Answer()

    async def rules(self) -> Rules:
        memory = self.memory
        base = memory.pull.base if memory.pull else memory.branch
        if not memory.pr and self.target.required_only:
            base = memory.default_branch or await self._read_repository()
        if not base:
            return Rules()
        if memory.rules.of != (memory.repo, base):
            memory.rules = await self._read_rules(base)
        return memory.rules

    async def rulesets(self, branch: str) -> list[shapes.Parameters] | None:
        """None if they may not be read."""
        with suppress(Denied):
            pages = await self.api.pages(f"{self.root}/rules/branches/{escape(branch)}", list[shapes.Rule])
            return [rule.parameters for page in pages for rule in page if rule.parameters]
        return None

    async def queue_state(self) -> str:
        if self.memory.no_queue:
            return ""
        answer = await self.graphql(_QUEUE_QUERY, {"number": self.memory.pr})
        match answer.data:
            case {"repository": {"pullRequest": {"mergeQueueEntry": entry}}} if not answer.errors:
                match entry:
                    case {"headCommit": {"oid": str(oid)}} if oid.isalnum():
                        self.memory.commit.queue_sha = oid
                return str(entry.get("state")) if isinstance(entry, dict) else ""
        if self.memory.commit.was_queued or any(error.get("type") == "RATE_LIMITED" for error in answer.errors or ()):
            raise LookFailed(retryable("The merge queue could not be read.", "GraphQL error", 60))
        self.memory.no_queue = True
        return ""

    async def _resolve_ref(self) -> None:
        memory = self.memory
        ref = (memory.branch or self.target.ref or await self._read_repository() or "HEAD").removeprefix("refs/heads/")
        if head := await self._head_of(ref):
            memory.sha, memory.branch = head, "" if len(ref) >= 7 and head.startswith(ref.lower()) else ref
            return
        commit = await self.api.optional(f"{self.root}/commits/{escape(ref)}?per_page=1", shapes.Commit)
        memory.sha = commit.sha if commit else await self._commit_by_status(ref) or ""
        if not memory.sha:
            await self._require_repository()
            raise NoSuchCommit

    async def _new_run(self, run_id: int) -> shapes.Run:
        """A run can be unknown for a moment after its dispatch."""
        try:
            return await self.api.get(self.run_path(run_id), shapes.Run)
        except Denied as denied:
            if denied.status != 404 or (left := QUIET + self.memory.began - self.api.look.now()) <= 0:
                raise
        await self._require_repository()
        raise LookFailed(Observation("pending", "run not found yet", look_again_in=left))

    async def _require_repository(self) -> None:
        """Stops with the reason if it is the repository that is out of reach."""
        if not await self._read_repository():
            await self.api.get(self.runs_path("per_page=1"), shapes.Listing[shapes.Run])

    async def _read_repository(self) -> str:
        repository = await self.api.optional(self.root, shapes.Repository)
        self.memory.default_branch = repository.default_branch if repository else ""
        if repository and is_repo(repository.full_name) and repository.full_name.lower() != self.memory.repo.lower():
            self.memory.current_names[self.memory.repo] = repository.full_name
        self.memory.parent = repository.parent.full_name if repository and repository.parent else ""
        return self.memory.default_branch

    def _current_name(self, repo: str) -> str:
        return self.memory.current_names.get(repo, repo)

    async def _head_of(self, branch: str, *, lazily: bool = False) -> str | None:
        try:
            found = await self.api.get(f"{self.root}/branches/{escape(branch)}", shapes.Branch, lazily=lazily)
            if found.commit:
                return found.commit.sha
        except Denied as denied:
            if denied.status != 403:
                return None
        return await self._commit_by_status(branch, lazily=lazily)

    async def _commit_by_status(self, ref: str, *, lazily: bool = False) -> str | None:
        """For a token that may not read the repository's contents."""
        try:
            return (await self.api.get(f"{self.root}/commits/{escape(ref)}/status", shapes.Commit, lazily=lazily)).sha
        except Denied as denied:
            if denied.status == 403:
                raise
            return None

    async def _pull_request(self, root: str, *, lazily: bool = False) -> shapes.PullRequest:
        return await self.api.get(f"{root}/pulls/{self.memory.pr}", shapes.PullRequest, lazily=lazily)

    async def _search(self, repo: str, lazily: bool) -> Pull | None:
        memory, local = self.memory, self.target.local
        root, branch = self.root if repo == memory.repo else f"/repos/{repo}", memory.branch
        owner = self._current_name(local.repo if local and local.branch == branch else memory.repo).partition("/")[0]
        query = urlencode({"head": f"{owner}:{branch}", "state": "all" if self.until_merged else "open"})
        path = f"{root}/pulls?{query}" if branch else f"{root}/commits/{memory.sha}/pulls"
        listed = await self.api.optional(path, list[shapes.PullRequest], lazily=lazily)
        memory.pulls_unseen = listed is None
        for pull in sorted(listed or (), key=lambda pull: (pull.state != "open", pull.head.sha != memory.sha)):
            is_ours = pull.head.sha == memory.sha
            # Other people's forks have branches of the same name.
            source = pull.head.repo.full_name.partition("/")[0] if pull.head.repo else owner
            same_branch = (source.lower(), pull.head.ref) == (owner.lower(), branch)
            if (is_ours or same_branch) if pull.state == "open" else (is_ours and self.until_merged):
                return self._adopt(pull, repo)
        return None

    def _adopt(self, found: shapes.PullRequest, repo: str) -> Pull:
        memory = self.memory
        number = found.number or memory.pr or 0
        pull = replace(found.as_pull(), number=number, branch=found.head.ref or memory.branch)
        if found.is_from_base_repository or pull.source == self._current_name(memory.repo):
            # By the name that the checkout knows it by.
            pull = replace(pull, source=repo if found.is_from_base_repository else memory.repo)
        memory.repo, memory.pr, memory.branch, memory.sha = repo, number, pull.branch, memory.sha or pull.head
        memory.pull, memory.pull_at = pull, self.api.look.now()
        return pull

    async def _read_rules(self, base: str) -> Rules:
        branch = await self.api.maybe(f"{self.root}/branches/{escape(base)}", shapes.Branch)
        checks = branch.required_checks if branch else []
        parameters = await self.rulesets(base)
        checks += [check for each in parameters or () for check in each.required_status_checks]
        return Rules(
            of=(self.memory.repo, base),
            checks=[(check.context, check.app_id if (check.app_id or 0) > 0 else None) for check in checks],
            workflows=[file.path for each in parameters or () for file in each.workflows],
            complete=bool(branch and parameters is not None),
        )
