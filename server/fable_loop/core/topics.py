"""What a webhook's event is about. An event and a loop meet on a topic, and nothing else of a payload is kept."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from fable_loop.core.text import digest

_COMMITS = ("workflow_run.head_sha", "workflow_job.head_sha", "check_run.head_sha", "check_suite.head_sha")
# Forgejo's runs, a status, and a deployment that awaits approval.
_COMMITS_TOO = ("run.commit_sha", "sha", "deployment.sha")
_UNDER_WAY = ("queued", "in_progress", "created", "pending", "preparing", "running", "waiting_for_resource")
_PASSED = ("success", "skipped")
_ID_NAME = re.compile(r"(?:^|_)(?:uu)?id$|I[Dd]$")
_MOST_IDS, _DEEPEST_ID = 20, 3


@dataclass(frozen=True)
class Topics:
    """What one loop listens for."""

    news: tuple[str, ...] = ()
    # Worth a look that also reads what rarely changes.
    rare_news: tuple[str, ...] = ()
    # Worth a look in a moment, as more is likely to follow.
    minor_news: tuple[str, ...] = ()
    # Events on this one show that the loop's own would arrive too.
    sign_of_life: str = ""

    @property
    def any_news(self) -> tuple[str, ...]:
        return (*self.news, *self.rare_news, *self.minor_news)


@dataclass(frozen=True)
class Repository:
    forge: str
    name: str

    def commit(self, sha: str) -> str:
        # Without the repository, which may be a fork or have been renamed.
        return digest(f"commit {sha}")

    def passed_job(self, sha: str) -> str:
        return digest(f"job of {sha}")

    def checks(self) -> str:
        return self._topic("checks")

    def branch(self, name: str) -> str:
        return self._topic(f"branch {name}")

    def pull(self, number: object) -> str:
        return self._topic(f"pull {number}")

    def pull_checks(self, number: object) -> str:
        return self._topic(f"checks of {number}")

    def reviews(self, number: object) -> str:
        return self._topic(f"reviews of {number}")

    def _topic(self, what: str) -> str:
        return digest(f"{self.forge} {self.name.lower()} {what}")


def topics_of_url(url: str) -> Topics:
    """An event concerns an address that holds one of its ids."""
    parts = urlsplit(url)
    words = [*map(unquote, parts.path.split("/")), *(value for _, value in parse_qsl(parts.query))]
    return Topics(tuple(_id_topic(word) for word in words if word))


def topics_of_event(kind: str, payload: object) -> list[str]:
    """Nothing for an event of a shape that is not known."""
    if kind == "standard":
        return _of_ids(payload)
    return _of_gitlab(payload) if kind == "gitlab" else _of_github(kind, payload)


def _of_github(forge: str, payload: object) -> list[str]:
    """Gitea's events have the same shapes."""
    repository = Repository(forge, _at(payload, "repository.full_name", "run.repository.full_name"))
    if number := _at(payload, "pull_request.number", "issue.number"):
        is_talk = _part(payload, "review") or _part(payload, "comment")
        return [repository.reviews(number) if is_talk else repository.pull(number)]
    if sha := _at(payload, *_COMMITS, *_COMMITS_TOO):
        # Another app's check is no job: no run's event follows it.
        job = "check_run" if _at(payload, "check_run.app.slug") == "github-actions" else "workflow_job"
        return _of_ci(repository, sha, _at(payload, f"{job}.conclusion", f"{job}.status"))
    return _of_push(repository, payload)


def _of_gitlab(payload: object) -> list[str]:
    repository = Repository("gitlab", _at(payload, "project.path_with_namespace"))
    kind, number = _at(payload, "object_kind"), _at(payload, "merge_request.iid")
    if kind == "merge_request":
        return [repository.pull(_at(payload, "object_attributes.iid"))]
    if kind == "note":
        return [repository.reviews(number)]
    if kind not in ("pipeline", "build"):
        return _of_push(repository, payload)
    # A merged-results pipeline runs on a commit of its own.
    of_pull = [repository.pull_checks(number)] if number else []
    return [*_of_ci(repository, _at(payload, "object_attributes.sha", "sha"), _at(payload, "build_status")), *of_pull]


def _of_ci(repository: Repository, sha: str, job_state: str) -> list[str]:
    # That a job has been queued or begun ends no wait, so it is not worth the quota.
    if job_state in _UNDER_WAY:
        return [repository.checks()]
    return [repository.checks(), repository.passed_job(sha) if job_state in _PASSED else repository.commit(sha)]


def _of_push(repository: Repository, payload: object) -> list[str]:
    ref = _at(payload, "ref")
    return [repository.branch(ref.removeprefix("refs/heads/"))] if ref else []


def _of_ids(payload: object) -> list[str]:
    """The outermost first. A job's id may be `id`, `data.job_id` or `data.job.uuid`, or end a name: batches/7."""
    ids, parts = list[str](), [payload]
    for _ in range(_DEEPEST_ID):
        fields = [field for part in parts if isinstance(part, dict) for field in part.items()]
        ids += [str(value) for name, value in fields if _ID_NAME.search(name) and isinstance(value, str | int)]
        parts = [value for _, value in fields]
    return [_id_topic(each.rpartition("/")[2]) for each in ids if each][:_MOST_IDS]


def _id_topic(word: str) -> str:
    return digest(f"id {word}")


def _part(payload: object, path: str) -> object:
    for name in path.split("."):
        payload = payload.get(name) if isinstance(payload, dict) else None
    return payload


def _at(payload: object, *paths: str) -> str:
    """The first of them that is a word or a number."""
    return next((str(value) for path in paths if isinstance(value := _part(payload, path), str | int)), "")
