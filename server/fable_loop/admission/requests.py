"""Which HTTP requests only read."""

import posixpath
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from fable_loop.admission.graphql import effect_of_body, effect_of_document
from fable_loop.core.addresses import forbidden
from fable_loop.core.errors import Refusal
from fable_loop.core.targets.plain import HttpTarget
from fable_loop.core.text import quote

WATCH_INSTEAD = "Send it once yourself, then watch the status URL of what it started with GET."

_JENKINS_ACTIONS = "build|buildwithparameters|polling|stop|term|kill|dodelete|dowipeoutworkspace|disable|enable|rebuild"
# Each pattern is searched for in "host/path?query", decoded and in lower case.
_TRIGGERS = {
    "a Jenkins action": (
        rf"^[^?]*/job/[^/?]+(?:/\d+|/last[a-z]+build)?/(?:{_JENKINS_ACTIONS})[/?]"
        r"|^[^?]*/(?:buildwithparameters|buildbytoken|notifycommit|generic-webhook-trigger|saferestart|quietdown)[/?]"
    ),
    "a GitLab pipeline trigger": r"^[^?]*/trigger/pipeline\?",
    "a TeamCity trigger": r"/action\.html\?.*add2queue=",
    "a deploy hook": (
        r"^api\.vercel\.com/v\d+/integrations/deploy/|^api\.render\.com/deploy/"
        r"|^[^?]*/(?:build|deploy)_hooks/[^?]|/api/v1/deploy\?.*(?:uuid|tag)="
    ),
    "a webhook": r"^hooks\.zapier\.com/|^maker\.ifttt\.com/trigger/|^hook\.[\w.]*make\.com/|^hc-ping\.com/",
    "a call that sends a message": r"^slack\.com/api/chat\.(?!get)|^api\.telegram\.org/bot[^/]*/send",
    "an AWS action that is no read": r"^[^/]*\.amazonaws\.com/.*[?&]action=(?!describe|get|list)",
}
_METADATA_NAMES = re.compile(r"metadata\.google\.internal|metadata\.goog|instance-data(?:\.[\w.-]+\.internal)?")
_HOST_HEADERS = ("host", "x-forwarded-host")
# With these a server or proxy would see another request than the one that was admitted.
_DISGUISES = re.compile(
    r"(?:x-)?(?:http-)?method(?:-override)?|x-(?:original|rewrite|forwarded)-(?:url|uri|method)"
    r"|content-length|transfer-encoding|upgrade"
)
_GRAPHQL_PATH = re.compile(r"/(?:[\w-]*graphql[\w.-]*|gql|graph|query)(?:/v\d+\w*)?$")


def starts_work(url: str) -> str | None:
    """Why even a GET of this URL changes something."""
    try:
        parts = urlsplit(url)
        address = f"{(parts.hostname or '').rstrip('.')}{_plain_path(parts.path)}?{unquote(parts.query).lower()}"
    except ValueError:
        return None
    what = next((what for what, pattern in _TRIGGERS.items() if re.search(pattern, address)), None)
    what = what or _change_in_form(parts.query)
    return what and f"The URL is {what}, so every look would start work or change something"


def refuse_host(host: str, *, public_only: bool) -> None:
    host = host.lower().rstrip(".")
    if _METADATA_NAMES.fullmatch(host):
        raise Refusal(f"{host} is a cloud metadata address, which is never probed.")
    if reason := forbidden(host, public_only=public_only):
        raise Refusal(f"{reason}.")


def hosts_of(target: HttpTarget) -> list[str]:
    """The URL's host, and any that a header asks a proxy to pass the request on to."""
    named = [value for name, value in target.headers.items() if _plain_name(name) in _HOST_HEADERS]
    try:
        hosts = [urlsplit(f"//{value}").hostname or "" for value in named]
    except ValueError:
        hosts = [""]
    if not all(re.fullmatch(r"[\w.:-]+", host) for host in hosts) or any("@" in value for value in named):
        raise Refusal("A Host header must be a plain host name, with or without a port.")
    return list(dict.fromkeys(host.rstrip(".") for host in (target.host, *hosts)))


def how_it_only_reads(target: HttpTarget) -> str | None:
    """None for a POST that a person must vouch for. A request that changes things is refused."""
    if target.method not in ("GET", "HEAD", "POST"):
        known = target.method in ("PUT", "PATCH", "DELETE")
        fault = "would change something on every look" if known else "is not GET, HEAD or POST"
        raise Refusal(f"The method {quote(target.method, 20)} {fault}. {WATCH_INSTEAD}")
    if reason := starts_work(target.url):
        raise Refusal(f"{reason}. {WATCH_INSTEAD}")
    for name in target.headers:
        if _DISGUISES.fullmatch(_plain_name(name)):
            raise Refusal(f"The header {quote(name)} can turn a read into another request. Remove it.")
    if target.method != "POST":
        if target.body:
            raise Refusal(f"A {target.method} takes no body. Remove it, or set method to POST.")
        return f"HTTP {target.method} only reads"
    body = target.body or ""
    effect = effect_of_body(body)
    if change := "a GraphQL mutation" if effect == "mutates" else _change_in_form(body):
        raise Refusal(f"The body is {change}, which would change something on every look. {WATCH_INSTEAD}")
    return "a GraphQL request with queries only" if effect == "reads" and _goes_to_graphql(target) else None


def _goes_to_graphql(target: HttpTarget) -> bool:
    """Any other endpoint may ignore the body, and act on the POST alone."""
    parts = urlsplit(target.url)
    types = [value.lower() for name, value in target.headers.items() if _plain_name(name) == "content-type"]
    as_written = all(re.fullmatch(r"application/(?:json|graphql)(?:; ?charset=utf-8)?", kind) for kind in types)
    path = _plain_path(parts.path)
    named = _GRAPHQL_PATH.search(path) or (path == "/" and target.host.startswith(("graphql.", "gql.")))
    return bool(named) and as_written and not parts.query


def _change_in_form(form: str) -> str | None:
    for name, value in parse_qsl(form):
        overrides = name.lower() in ("_method", "_httpmethod", "x-http-method-override")
        if overrides and value.upper() not in ("GET", "HEAD"):
            return "a request for another method"
        if name.lower() == "query" and "mutation" in value and effect_of_document(value) == "mutates":
            return "a GraphQL mutation"
    return None


def _plain_path(path: str) -> str:
    """As a server reads it: decoded, and without dot segments, doubled slashes or ;parameters."""
    # An encoded slash or question mark is part of a name, as in a branch's.
    segments = (re.sub(r"[/?]", "_", unquote(segment.partition(";")[0])) for segment in re.split(r"[/\\]", path))
    return posixpath.normpath("/" + "/".join(filter(None, segments))).lower()


def _plain_name(header: str) -> str:
    return header.lower().replace("_", "-")
