"""Reading a cluster through the user's kubectl, which exits 1 for every error and explains it in words."""

import re
from dataclasses import dataclass, replace

from fable_loop.core.command_rules import Completed, trouble_in
from fable_loop.core.content import MAX_BODY, Content, Unreadable
from fable_loop.core.observation import LookFailed, Observation, probe_error, retryable, unknown
from fable_loop.core.text import digest, quote
from fable_loop.probing.look import Look
from fable_loop.probing.slow_lane import read_content
from fable_loop.providers.kubernetes.memory import KubernetesMemory
from fable_loop.providers.kubernetes.objects import Object
from fable_loop.providers.kubernetes.target import KubernetesTarget

_LOG_LINES = 2000
_SERVER_REASON = re.compile(r"^Error from server \((\w+)\)", re.MULTILINE)
_PASSING = ("TooManyRequests", "InternalError", "ServiceUnavailable", "Timeout", "ServerTimeout")
_PASSING_WORDS = re.compile(
    r"etcdserver:|unable to handle the request|has prevented the request from succeeding|deadline exceeded"
    r"|has asked (?:us|the client) to try again|unable to return a response|connection lost|: EOF\b"
)
_CLIENT_LOG = re.compile(r"[EWI]\d{4} \d\d:|Warning: ")
_CAUSES = {
    "authentication": "The cluster did not accept your login, or it lacks permission",
    "certificate": "The cluster's certificate was refused",
    "cannot_run": "kubectl does not know this kind or context",
    "not_found": "kubectl could not find what it needs",
}


@dataclass(frozen=True)
class Kubectl:
    look: Look[KubernetesMemory]
    target: KubernetesTarget

    async def get(self) -> Object | None:
        """The target, or None if the cluster says that this very object does not exist."""
        done = await self._run("get", self.target.resource, "--output=json")
        if done.code and says_missing(done, self.target.name):
            return None
        # An object goes with its namespace, but a namespace that was never there is a typing mistake.
        namespace = self._namespace
        if done.code and namespace and self.look.memory.uid and says_missing(done, namespace):
            return None
        return await _parsed(done)

    async def list(self, kind: str, selector: str) -> list[Object] | None:
        """None if they are not ours to list, or too many: the target's own status must then do."""
        done = await self._run("get", kind, selector, "--output=json")
        try:
            items = (await _parsed(done)).get("items", {})
        except LookFailed as failed:
            if failed.observation.classification == "retryable_error" and not failed.observation.failure:
                raise
            return None
        return None if isinstance(items, dict) else list(items or [])

    async def log(self, pod: str, container: str, *, previous: bool) -> Completed:
        flags = [f"--container={container}", f"--tail={_LOG_LINES}", *["--previous"] * previous]
        return await self._run("logs", f"pod/{pod}", *flags)

    @property
    def _namespace(self) -> str | None:
        return self.target.namespace or self.look.memory.namespace

    async def _run(self, *arguments: str) -> Completed:
        place = {"context": self.target.context, "namespace": self._namespace}
        flags = [f"--{name}={value}" for name, value in place.items() if value]
        return await self.look.run([self.look.context.permit.resolved, *arguments, *flags])


def says_missing(done: Completed, name: str) -> bool:
    """A proxy's 404 and an unknown kind are also "not found", but they do not name the object."""
    pattern = rf'^Error from server \(NotFound\): \S+ "{re.escape(name)}" not found\s*$'
    return bool(re.search(pattern, done.errors, re.MULTILINE))


def error_text(done: Completed) -> str:
    """Without the client's own log lines, which repeat the error with a time of day."""
    lines = done.errors.strip().splitlines()
    return "\n".join([line for line in lines if not _CLIENT_LOG.match(line)][-3:] or lines[-1:])


def judge_failure(done: Completed) -> Observation:
    text = error_text(done)
    said = f"kubectl said {quote(text, 300)}."
    reason = found[1] if (found := _SERVER_REASON.search(text)) else ""
    # Quoted names are left out, since a deployment may well be called "rate-limiter".
    trouble = trouble_in(re.sub(r'"[^"\s]*"', '""', text))
    if reason in _PASSING or trouble in ("rate_limit", "network") or (not trouble and _PASSING_WORDS.search(text)):
        return retryable(f"The cluster could not answer. {said}", done.transport)
    if trouble:
        return probe_error(f"{_CAUSES[trouble]}. {said}", done.transport)
    return replace(retryable(said, done.transport), failure=digest(text), output=text)


async def _parsed(done: Completed) -> Object:
    if done.code:
        raise LookFailed(judge_failure(done))
    if done.truncated:
        raise LookFailed(unknown(f"kubectl printed more than {MAX_BODY // 2**20} MB.", done.transport))
    try:
        document = await read_content(Content(done.stdout), lambda content: content.document)
    except Unreadable:
        document = None
    # What it printed is not shown, because a spec can hold passwords.
    if not isinstance(document, dict):
        raise LookFailed(unknown("kubectl did not print a JSON object.", done.transport))
    return document
