"""What a checkout, a link and the environment are taken to mean. Nothing here touches the network."""

import asyncio
from types import SimpleNamespace

import pytest

from fable_loop.admission.secrets import Secrets
from fable_loop.config.settings import Config
from fable_loop.core.errors import Refusal
from fable_loop.core.permit import Permit
from fable_loop.core.targets.ci import CiChoice
from fable_loop.probing.context import Context
from fable_loop.providers.checkout import forge_of
from fable_loop.providers.forge.api import Api
from fable_loop.providers.forge.connection import Session
from fable_loop.providers.forge.hosts import forges
from fable_loop.providers.registry import probe_for, read_definition
from tests.providers.forges import GIT_ENVIRON, checkout, commit, git, program

SHA = "ab" * 20
CLOUD, SERVER = ("GH_TOKEN", "GITHUB_TOKEN"), ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
GITLAB = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN")


def probe(target):
    return probe_for(read_definition({"probe": target, "budget": {"timeout": 60}}))


def pin(folder, environ=None, remote=False, **choice):
    environ = {**GIT_ENVIRON, "PATH": f"{folder}/bin:{GIT_ENVIRON['PATH']}", **(environ or {})}
    context = Context(
        Permit("", str(folder), remote=remote), None, Config(), environ, Secrets(environ), None, None, None
    )

    async def resolve():
        kind = choice.get("type") or await forge_of(CiChoice.parse(choice), context, None)
        return await probe({"type": kind, **choice}).pin(context)

    return asyncio.run(resolve())


@pytest.mark.parametrize(
    ("remote", "forge", "host", "repo"),
    [
        ("https://user:secret@GitHub.com/o/r.git/", "github", "github.com", "o/r"),
        ("git@github.com:o/r.js.git", "github", "github.com", "o/r.js"),
        ("ssh://git@github.corp.example:2222/o/r", "github", "github.corp.example", "o/r"),
        ("git@github.com-work:o/r.git", "github", "github.com", "o/r"),
        ("work:o/r.git", "github", "github.com", "o/r"),
        ("https://acme.ghe.com/o/r", "github", "acme.ghe.com", "o/r"),
        ("git@gitlab.com:g/sub/actions.git", "gitlab", "gitlab.com", "g/sub/actions"),
        ("https://gitlab.corp.example:8443/g/r", "gitlab", "gitlab.corp.example:8443", "g/r"),
    ],
)
def test_the_remote_gives_forge_host_and_repository(tmp_path, remote, forge, host, repo):
    sha = checkout(tmp_path, remote)
    program(tmp_path, "ssh", 'if [ "$2" = work ]; then echo hostname github.com; else echo hostname "$2"; fi')
    target = pin(tmp_path)
    assert (target.type, target.host, target.repo, target.branch, target.sha) == (forge, host, repo, "feature", sha)


@pytest.mark.parametrize(
    ("choice", "meant"),
    [
        ({"url": " https://github.com/o/r/pull/12/checks?x=1#top "}, {"type": "github", "repo": "o/r", "pr": 12}),
        ({"url": "github.com/o/r/actions/runs/9/job/4"}, {"run_id": 9, "min_attempt": None}),
        ({"url": "https://code.example/o/r/actions/runs/9/attempts/2"}, {"host": "code.example", "min_attempt": 2}),
        ({"ref": f"https://www.github.com/o/r/commit/{SHA.upper()}"}, {"host": "github.com", "sha": SHA}),
        ({"url": "https://u:secret@github.com/o/r/tree/fix/a%23b"}, {"ref": "fix/a#b", "url": None}),
        ({"repo": "g/sub/actions"}, {"type": "gitlab", "repo": "g/sub/actions"}),
        ({"type": "gitlab", "host": "gitlab.com", "repo": "g.x/sub/r"}, {"host": "gitlab.com", "repo": "g.x/sub/r"}),
        ({"repo": "o/r#12"}, {"repo": "o/r", "pr": 12}),
        ({"url": "https://code.example/g/s/r/-/merge_requests/3/diffs"}, {"type": "gitlab", "repo": "g/s/r", "pr": 3}),
        ({"url": "https://gitlab.com/g/r/-/pipelines/8"}, {"type": "gitlab", "run_id": 8}),
        ({"repo": "gitlab.com/g/r", "pr": " !3"}, {"type": "gitlab", "repo": "g/r", "pr": 3}),
    ],
)
def test_pasted_links_need_no_checkout(tmp_path, choice, meant):
    target = pin(tmp_path, **choice)
    assert {name: getattr(target, name) for name in meant} == meant


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({}, "not a git checkout"),
        ({"cwd": "nowhere"}, "not a folder"),
        ({"repo": "app"}, "neither a repository"),
        ({"repo": "o/.."}, "neither a repository"),
        ({"url": "https://github.com/o/r/issues/3"}, "neither a repository"),
        ({"url": "https://github.com/o/r/pull/1", "pr": 2}, "keep one"),
        ({"url": "https://github.com/o/r/pull/1", "repo": "o/other"}, "keep one"),
        ({"repo": "o/r", "ref": "../../user"}, "not a branch"),
        ({"repo": "o/r", "pr": 1, "run_id": 2}, "one run"),
        ({"repo": "code.example/o/r"}, "GH_HOST or GITLAB_HOST"),
        ({"repo": "gitlab.com/g/r", "required_only": True}, "no required checks"),
        ({"type": "github", "repo": "gitlab.com/g/r"}, 'probe type "gitlab"'),
        ({"type": "github", "repo": "o/r", "host": "a b"}, "not a host"),
    ],
)
def test_what_cannot_be_meant_is_refused_with_its_cause(tmp_path, choice, words):
    with pytest.raises(Refusal, match=words):
        pin(tmp_path, **choice)


def test_several_worktrees_need_something_to_choose_by(tmp_path):
    main, other = tmp_path / "main", tmp_path / "other"
    checkout(main, "git@github.com:o/r.git")
    git(main, "worktree", "add", "-b", "second", str(other))
    sha = commit(other, "origin/second")
    with pytest.raises(Refusal, match="2 worktrees"):
        pin(main)
    assert (pin(main, cwd=str(other)).branch, pin(main, cwd="../other").sha) == ("second", sha)
    assert pin(main, ref="second").local.sha == sha and pin(main, pr=3).pr == 3


def test_a_fork_is_where_the_branch_was_pushed_and_not_what_it_tracks(tmp_path):
    checkout(tmp_path, "git@github.com:o/r.git", "main")
    git(tmp_path, "remote", "rename", "origin", "upstream")
    git(tmp_path, "remote", "add", "mine", "git@github.com:me/r.git")
    git(tmp_path, "checkout", "-b", "fix", "--track", "upstream/main")
    commit(tmp_path, "mine/fix")
    target = pin(tmp_path)
    assert (target.repo, target.upstream, target.branch) == ("me/r", "o/r", "fix")
    assert pin(tmp_path, url="https://github.com/me/r/pull/1").upstream is None
    assert pin(tmp_path, repo="o/r").repo == "o/r"


def test_a_branch_pushed_under_another_name_goes_by_that_name(tmp_path):
    checkout(tmp_path, "git@github.com:o/r.git", "main")
    git(tmp_path, "checkout", "-b", "scratch")
    commit(tmp_path, "origin/fix/typo")
    assert pin(tmp_path).branch == "fix/typo"


def test_commits_are_resolved_in_the_checkout_and_belong_to_no_branch(tmp_path):
    first = checkout(tmp_path, "git@github.com:o/r.git")
    second = commit(tmp_path)
    assert [pin(tmp_path, ref=ref).sha for ref in ("HEAD", "HEAD~1", first[:8])] == [second, first, first]
    git(tmp_path, "checkout", "--detach")
    assert (pin(tmp_path).sha, pin(tmp_path).branch) == (second, None)


def test_another_repository_takes_nothing_from_the_checkout(tmp_path):
    sha = checkout(tmp_path, "git@github.com:o/r.git")
    assert (pin(tmp_path, repo="o/other").sha, pin(tmp_path, repo="O/R").sha) == (None, sha)


def test_a_remote_caller_gets_no_checkout(tmp_path):
    checkout(tmp_path, "git@github.com:o/r.git")
    assert pin(tmp_path, remote=True, repo="o/r").sha is None
    with pytest.raises(Refusal, match="allow_files"):
        pin(tmp_path, remote=True, cwd=".")


def test_a_repeating_monitor_takes_the_branchs_head_from_the_forge_each_time(tmp_path):
    checkout(tmp_path, "git@github.com:o/r.git")
    again = pin(tmp_path, **probe(pin(tmp_path).as_json()).unpinned().as_json())
    assert (again.branch, again.sha, again.local) == ("feature", None, None)
    assert pin(tmp_path, **probe(pin(tmp_path, ref=SHA).as_json()).unpinned().as_json()).sha == SHA


@pytest.mark.parametrize(
    ("forge", "host", "environ", "api", "tokens"),
    [
        ("github", "github.com", {}, "https://api.github.com", CLOUD),
        ("github", "github.com", {"GITHUB_API_URL": "https://api.github.com"}, "https://api.github.com", CLOUD),
        ("github", "github.com", {"GITHUB_API_URL": "http://127.0.0.1:9/"}, "http://127.0.0.1:9", CLOUD),
        ("github", "github.com", {"GITHUB_API_URL": "https://a.example/api/v3"}, "https://api.github.com", ()),
        (
            "github",
            "a.example",
            {"GITHUB_API_URL": "https://a.example/api/v3"},
            "https://a.example/api/v3",
            SERVER + CLOUD,
        ),
        ("github", "a.example", {"GH_HOST": "A.example"}, "https://a.example/api/v3", SERVER),
        (
            "github",
            "b.example",
            {"GH_HOST": "a.example", "GITHUB_API_URL": "https://b.example/api/v3"},
            "https://b.example/api/v3",
            CLOUD,
        ),
        ("github", "b.example", {"GH_HOST": "a.example"}, "https://b.example/api/v3", ()),
        ("github", "b.example", {"GITHUB_API_URL": "http://127.0.0.1:9"}, "https://b.example/api/v3", ()),
        ("github", "github.com.example", {}, "https://github.com.example/api/v3", ()),
        ("github", "127.0.0.1:9", {}, "https://127.0.0.1:9/api/v3", ()),
        ("github", "acme.ghe.com", {}, "https://api.acme.ghe.com", ()),
        ("github", "acme.ghe.com", {"GH_HOST": "acme.ghe.com"}, "https://api.acme.ghe.com", CLOUD),
        ("gitlab", "gitlab.com", {}, "https://gitlab.com/api/v4", GITLAB),
        ("gitlab", "gitlab.example", {}, "https://gitlab.example/api/v4", ()),
        ("gitlab", "gitlab.com", {"GITLAB_HOST": "a.example"}, "https://gitlab.com/api/v4", ()),
        ("gitlab", "a.example", {"GITLAB_HOST": "https://a.example/code/"}, "https://a.example/code/api/v4", GITLAB),
    ],
)
def test_a_token_goes_only_to_the_host_that_the_environment_gives_it(forge, host, environ, api, tokens):
    found = forges()[forge].endpoint(host, environ)
    assert (found.api, found.token_names) == (api, tokens)


@pytest.mark.parametrize(("script", "token"), [("echo shared", ""), ('echo "token$5"', "tokengitlab.example")])
async def test_glabs_token_for_every_host_is_not_a_strange_hosts_own(tmp_path, script, token):
    program(tmp_path, "glab", script)
    environ = {"PATH": f"{tmp_path}/bin"}
    context = Context(Permit("", str(tmp_path)), None, Config(), environ, Secrets(environ), None, None, None)
    api = Api(Session(forges()["gitlab"].endpoint("gitlab.example", environ), {}), SimpleNamespace(context=context))
    assert await api._find_token() == token


@pytest.mark.parametrize(("forge", "name"), [("github", "GITHUB_API_URL"), ("gitlab", "GITLAB_HOST")])
def test_plain_http_is_for_loopback_only(forge, name):
    with pytest.raises(Refusal, match="loopback"):
        forges()[forge].endpoint("a.example", {name: "http://a.example"})
