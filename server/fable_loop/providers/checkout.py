"""From what the caller wrote, and the git checkout, to the repository and commit that are meant."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from fable_loop.core.errors import Refusal
from fable_loop.core.observation import LookFailed
from fable_loop.core.targets.ci import CiChoice, CiTarget, Local
from fable_loop.core.text import quote
from fable_loop.probing.context import Context
from fable_loop.probing.earlier import FindEarlier
from fable_loop.probing.spawn import spawn
from fable_loop.providers.forge.hosts import forge_at, forges, usual_forge, web_host
from fable_loop.providers.forge.places import Place, is_host, is_ref, is_repo, parse_place

_PROGRAM_SECONDS = 10
_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_RELATIVE = re.compile(r"(?:HEAD|@)(?:[~^@].*)?|.+[~^]\d*")
_PULL_REF = re.compile(r"refs/(?:pull|merge-requests)/(\d+)/(?:head|merge)")
_NAME_IT = 'Give cwd (the checkout), or repo ("owner/name") with ref, pr or run_id, or url.'


async def output_of(argv: tuple[str, ...], cwd: str | None, environ: Mapping[str, str]) -> str:
    """What a local helper prints; empty if it is missing, fails or hangs."""
    try:
        with anyio.fail_after(_PROGRAM_SECONDS):
            done = await spawn(argv, cwd, environ)
    except (LookFailed, TimeoutError):
        return ""
    return "" if done.code else done.stdout.decode(errors="replace").strip()


@dataclass
class Checkout:
    folder: str
    environ: Mapping[str, str]
    config: dict[str, str]
    # The checked-out branch; empty when HEAD is detached.
    branch: str
    # Those on a forge, the one that the branch is pushed to first.
    remotes: dict[str, Place]

    @property
    def base(self) -> Place | None:
        """Where pull requests go, if that is marked."""
        chosen = (name for name in self.remotes if self.config.get(f"remote.{name}.gh-resolved") == "base")
        return self.remotes.get(next(chosen, "upstream"))

    async def git(self, *args: str) -> str:
        return await output_of(("git", *args), self.folder, self.environ)

    async def commit(self, ref: str) -> str:
        return await self.git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    async def pushed_as(self, branch: str, sha: str) -> tuple[Place, str]:
        """The remote and the name under which a local branch is, or would be, published."""
        listed = await self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/remotes")
        tips = {name: tip for name, _, tip in (line.partition(" ") for line in listed.splitlines())}
        namesakes = [remote for remote in self.remotes if f"{remote}/{branch}" in tips]
        if namesakes:
            return self.remotes[min(namesakes, key=lambda remote: tips[f"{remote}/{branch}"] != sha)], branch
        tracked = self.config.get(f"branch.{branch}.merge", "").removeprefix("refs/heads/")
        for remote, place in self.remotes.items():
            names = [name.removeprefix(f"{remote}/") for name in tips if tips[name] == sha]
            if names := [name for name in names if f"{remote}/{name}" in tips and name != "HEAD"]:
                return place, tracked if tracked in names else names[0]
        return next(iter(self.remotes.values())), branch

    async def require_one_worktree(self) -> None:
        entries = (await self.git("worktree", "list", "--porcelain")).split("\n\n")
        live = [entry for entry in entries if not re.search(r"^(bare|prunable)\b", entry, re.MULTILINE)]
        if len(live) > 1:
            folders = ", ".join(quote(entry.splitlines()[0].removeprefix("worktree ")) for entry in live[:5])
            raise Refusal(f"This repository has {len(live)} worktrees ({folders}). Give cwd, ref or pr to choose.")


async def forge_of(choice: CiChoice, context: Context, find: FindEarlier) -> str:
    known = forges()
    if choice.after and not choice.names_a_subject:
        # If it is no forge's, the probe says so.
        earlier: str = find(choice.after).given["probe"]["type"]
        return earlier if earlier in known else next(iter(known))
    place, _ = await _locate(choice, None, context)
    if kind := place.forge or (forge_at(place.host, context.environ) if place.host else None):
        return kind
    if not place.host:
        return usual_forge(place.repo, context.environ)
    variables = " or ".join(forge.host_variables[0] for forge in known.values())
    raise Refusal(
        f"Cannot tell whether {quote(place.host)} is {_names()}. Set {variables} to it where "
        "fable-loop runs, or give the url of a pull request or run there. For other CI systems, use a preset."
    )


def _names() -> str:
    return " or ".join(forge.name for forge in forges().values())


async def pin_target(target: CiTarget, context: Context) -> CiTarget:
    place, checkout = await _locate(target, target.host, context)
    forge = forges()[target.type]
    host = place.host or forge.default_host(context.environ)
    if (found := place.forge or forge_at(host, context.environ)) not in (None, target.type):
        raise Refusal(f'{quote(host)} is not {forge.name}: use the probe type "{found}".')
    repo_is_named = bool(target.repo or target.url or "://" in (target.ref or ""))
    target = _with_place(target, replace(place, host=host))
    if checkout and not (target.sha or target.run_id or target.branch):
        target = await _from_checkout(target, checkout, repo_is_named)
        base = checkout.base
        if base and not repo_is_named and base.host == target.host and base.repo != target.repo:
            target = target.changed(upstream=base.repo)
    if target.ref and not target.sha and len(target.ref) in (40, 64) and _COMMIT.fullmatch(target.ref):
        target = target.changed(sha=target.ref.lower())
    forge.endpoint(host, context.environ)
    return _checked(target)


async def _locate(choice: CiChoice, host: str | None, context: Context) -> tuple[Place, Checkout | None]:
    """The repository that is meant, and the checkout if it is one of that repository."""
    if host and choice.repo and is_repo(choice.repo) and not choice.url:
        # A pinned target: the checkout has had its say.
        return Place(host.lower(), choice.repo), None
    named = _written_place(choice, context)
    checkout = await _open(choice.cwd, context)
    remotes = list(checkout.remotes.values()) if checkout else []
    if named:
        same = (each for each in remotes if each.repo.lower() == named.repo.lower() and named.host in ("", each.host))
        if not (remote := next(same, None)):
            return named, None
        at_remote = None if named.host else forge_at(remote.host, context.environ)
        named = replace(named, host=remote.host, forge=at_remote or named.forge)
    elif checkout and remotes:
        named = remotes[0]
    elif default := context.environ.get("GH_REPO") or context.environ.get("GITHUB_REPOSITORY"):
        return _named(default, context), None
    else:
        lacks = f"has no remote on {_names()}" if checkout else "is not a git checkout that can be read"
        raise Refusal(f"{quote(choice.cwd or str(context.project))} {lacks}. {_NAME_IT}")
    if checkout and not any((choice.cwd, choice.ref, choice.pr, choice.run_id, named.pr, named.run_id, named.ref)):
        await checkout.require_one_worktree()
    return named, checkout


def _written_place(choice: CiChoice, context: Context) -> Place | None:
    link = choice.url or (choice.ref if choice.ref and "://" in choice.ref else None)
    linked, repo = (_named(each, context) if each else None for each in (link, choice.repo))
    if linked and repo and linked.repo.lower() != repo.repo.lower():
        raise Refusal(f"url names {linked.repo}, but repo is {repo.repo}: keep one.")
    return linked or repo


def _named(written: str, context: Context) -> Place:
    if not (place := parse_place(written, context.environ)):
        raise Refusal(
            f'{quote(written)} is neither a repository ("owner/name") nor a link to a pull request, run, '
            "pipeline, commit or branch."
        )
    return place


async def _open(cwd: str | None, context: Context) -> Checkout | None:
    if context.permit.remote and not context.config.http.allow_files:
        if cwd:
            raise Refusal("This server's config has no http.allow_files, so cwd is not read. Give repo or url.")
        return None
    folder = context.project / Path(cwd or ".").expanduser()
    if cwd and not folder.is_dir():
        raise Refusal(f"cwd {quote(cwd)} is not a folder. {_NAME_IT}")
    checkout = Checkout(str(folder), context.environ, {}, "", {})
    listed, expanded, head = await anyio.gather(
        checkout.git("config", "--list", "-z"),
        checkout.git("remote", "-v"),
        checkout.git("rev-parse", "--git-dir", "--symbolic-full-name", "HEAD"),
    )
    if not (head or expanded):
        return None
    checkout.config = {key: value for key, _, value in (entry.partition("\n") for entry in listed.split("\0"))}
    checkout.branch = head.partition("\nrefs/heads/")[2]
    addresses: dict[str, list[str]] = {}
    for name, url in re.findall(r"^(\S+)\t(\S+)", expanded, re.MULTILINE):
        addresses.setdefault(name, [checkout.config.get(f"remote.{name}.url", "")]).insert(0, url)
    keys = (f"branch.{checkout.branch}.pushremote", "remote.pushdefault", f"branch.{checkout.branch}.remote")
    preferred = [name for key in keys if (name := checkout.config.get(key))]
    for name in dict.fromkeys([*preferred, "origin", *addresses]):
        # A branch can name an address in place of a remote.
        places = (parse_place(url, context.environ) for url in addresses.get(name, [name]))
        if place := next((place for place in places if place and place.host), None):
            checkout.remotes[name] = await _unaliased(place, context.environ)
    return checkout


async def _unaliased(place: Place, environ: Mapping[str, str]) -> Place:
    """An SSH remote can name an entry of the user's SSH config, such as "github-work"."""
    named, public = place.host, [forge.public_host for forge in forges().values()]
    if not place.over_ssh or named in public:
        return place
    for host in public:
        if re.fullmatch(rf"({re.escape(host)}|{host.partition('.')[0]})([-_][\w-]+)?", named):
            place = replace(place, host=host)
    found = re.search(r"^hostname (\S+)", await output_of(("ssh", "-G", named), None, environ), re.MULTILINE)
    host = web_host(found[1]) if found else named
    return replace(place, host=host) if host != named and forge_at(host, environ) else place


def _with_place(target: CiTarget, place: Place) -> CiTarget:
    ref = None if target.ref and "://" in target.ref else target.ref
    for name, given, linked in (("pr", target.pr, place.pr), ("run_id", target.run_id, place.run_id)):
        if given and linked and given != linked:
            raise Refusal(f"url names {linked}, but {name} is {given}: keep one.")
    # The link is dropped, as it may hold a password.
    fields = {
        **target.as_json(),
        "url": None,
        "host": place.host,
        "repo": place.repo,
        "ref": ref or place.ref,
        "pr": target.pr or place.pr,
        "run_id": target.run_id or place.run_id,
        "min_attempt": target.min_attempt or place.attempt,
    }
    return type(target).parse(fields)


async def _from_checkout(target: CiTarget, checkout: Checkout, repo_is_named: bool) -> CiTarget:
    ref = None if target.ref in ("HEAD", "@") else target.ref
    if ref and (_COMMIT.fullmatch(ref) or _RELATIVE.fullmatch(ref)) and not await checkout.commit(f"refs/heads/{ref}"):
        sha = await checkout.commit(ref)
        return target.changed(ref=sha, sha=sha) if sha else target
    remote, _, name = (ref or "").partition("/")
    if name and remote in checkout.remotes:
        return target.changed(ref=name, repo=checkout.remotes[remote].repo, host=checkout.remotes[remote].host)
    return await _from_branch(target, checkout, ref, repo_is_named)


async def _from_branch(target: CiTarget, checkout: Checkout, ref: str | None, repo_is_named: bool) -> CiTarget:
    branch = ref.removeprefix("refs/heads/") if ref else checkout.branch
    sha = await checkout.commit(f"refs/heads/{branch}" if branch else "HEAD")
    if not sha:
        if ref or target.pr:
            return target
        raise Refusal(f"{quote(checkout.folder)} has no commit yet. Commit and push, then wait.")
    # In a pull request's own job, HEAD is a trial merge that has no checks.
    in_job = checkout.environ.get("GITHUB_REF", "") if checkout.environ.get("GITHUB_SHA") == sha else ""
    if not ref and (pull := _PULL_REF.fullmatch(in_job)):
        return target.changed(ref=None, pr=target.pr or int(pull[1]))
    if branch:
        place, name = await checkout.pushed_as(branch, sha)
        target = target.changed(local=Local(repo=place.repo, branch=branch if ref else name, sha=sha))
        if not repo_is_named:
            target = target.changed(repo=place.repo, host=place.host)
    if ref or (target.pr and not target.ref):
        return target
    if pull := _PULL_REF.fullmatch(checkout.config.get(f"branch.{branch}.merge", "")):
        return target.changed(ref=None, sha=sha, pr=target.pr or int(pull[1]))
    return target.changed(ref=None, sha=sha, branch=target.local.branch if target.local else None)


def _checked(target: CiTarget) -> CiTarget:
    """A caller can write every field, and each becomes part of an address."""
    if not is_host(target.host or ""):
        raise Refusal(f"{quote(target.host)} is not a host name.")
    forge = forges()[target.type]
    for repo in filter(None, (target.repo, target.upstream, target.local.repo if target.local else None)):
        if not is_repo(repo) or not (forge.has_subgroups or repo.count("/") == 1):
            raise Refusal(f'{quote(repo)} is not a {forge.name} repository: write "owner/name".')
    for ref in filter(None, (target.ref, target.branch)):
        if not is_ref(ref):
            raise Refusal(f"{quote(ref)} is not a branch, tag or commit. Give its name or its SHA.")
    return target
