"""Which API serves a host, and which tokens belong to it. Only the environment can tie a token to a host."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from fable_loop.core.addresses import is_loopback
from fable_loop.core.errors import Refusal
from fable_loop.core.targets.ci import Forge

Environ = Mapping[str, str]
NAMES: dict[Forge, str] = {"github": "GitHub", "gitlab": "GitLab"}
_PUBLIC: dict[Forge, str] = {"github": "github.com", "gitlab": "gitlab.com"}
_CLOUD_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_GITLAB_TOKENS = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN")
# `gh` and `glab` print these for whatever host they are asked about, so they must not see them.
TOKEN_VARIABLES = (*_CLOUD_TOKENS, *_SERVER_TOKENS, *_GITLAB_TOKENS, "OAUTH_TOKEN", "CI_JOB_TOKEN")


@dataclass(frozen=True)
class Endpoint:
    api: str
    token_names: tuple[str, ...]
    # The command that prints the login stored for this very host.
    login: tuple[str, ...]
    # Prints the token that `login` falls back to for any host, and that so does not belong to this one.
    any_login: tuple[str, ...] = ()


def endpoint(forge: Forge, host: str, environ: Environ) -> Endpoint:
    return _github(host, environ) if forge == "github" else _gitlab(host, environ)


def default_host(forge: Forge, environ: Environ) -> str:
    if forge == "github" and (named := _gh_host(environ)):
        return named
    url = _configured(forge, environ)
    return web_host(url) if url and not _is_local(url) else _PUBLIC[forge]


def forge_at(host: str, environ: Environ) -> Forge | None:
    for forge, public in _PUBLIC.items():
        url = _configured(forge, environ)
        if host in (public, default_host(forge, environ), url and web_host(url)):
            return forge
    if host.endswith(".ghe.com"):
        return "github"
    return next((forge for forge in _PUBLIC if forge in host), None)


def web_host(url: str) -> str:
    """The name that people see, given an API's or a remote's address."""
    host = urlsplit(url if "://" in url else f"//{url}").netloc.rpartition("@")[2].lower().removesuffix(":443")
    if host.endswith((".github.com", ".gitlab.com")) or (host.count(".") == 3 and host.endswith(".ghe.com")):
        return host.partition(".")[2]
    return host


def path_prefix(host: str, environ: Environ) -> str:
    """The folder that a self-managed GitLab lives under, which is no part of a project's path."""
    url = _configured("gitlab", environ)
    return urlsplit(url).path.strip("/") if url and web_host(url) == host else ""


def _github(host: str, environ: Environ) -> Endpoint:
    url, named = _configured("github", environ), _gh_host(environ)
    if url and _serves(url, "github", host, environ):
        # Inside Actions the URL is set for us, and the server that GH_HOST names keeps its own tokens.
        is_server = not _is_cloud(host) and (named in ("", host) or _is_cloud(named))
        names = (*_SERVER_TOKENS, *_CLOUD_TOKENS) if is_server else _CLOUD_TOKENS
        return Endpoint(url, names, ("gh", "auth", "token", "--hostname", web_host(url)))
    is_named = host == named
    login = ("gh", "auth", "token", "--hostname", host)
    if not _is_cloud(host):
        return Endpoint(f"https://{host}/api/v3", _SERVER_TOKENS if is_named else (), login)
    owns_tokens = not url and (is_named or host == _PUBLIC["github"])
    return Endpoint(f"https://api.{host}", _CLOUD_TOKENS if owns_tokens else (), login)


def _gitlab(host: str, environ: Environ) -> Endpoint:
    url = _configured("gitlab", environ) or f"https://{_PUBLIC['gitlab']}"
    is_home = _serves(url, "gitlab", host, environ)
    root = url if is_home else f"https://{host}"
    login = ("glab", "config", "get", "token", "--host", web_host(root))
    return Endpoint(f"{root}/api/v4", _GITLAB_TOKENS if is_home else (), login, () if is_home else login[:-2])


def _serves(url: str, forge: Forge, host: str, environ: Environ) -> bool:
    # No remote names a server on loopback, so one stands in for the usual host.
    return host == web_host(url) or (_is_local(url) and host == default_host(forge, environ))


def _configured(forge: Forge, environ: Environ) -> str:
    names = ("GITHUB_API_URL",) if forge == "github" else ("GITLAB_HOST", "GITLAB_URI", "CI_SERVER_URL")
    name = next((name for name in names if environ.get(name, "").strip()), None)
    if not name:
        return ""
    written = environ[name].strip().rstrip("/").removesuffix("/api/v4")
    url = written if "://" in written else f"https://{written}"
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Refusal(f"{name} is not a valid address.") from None
    if not parts.hostname or not (parts.scheme == "https" or (parts.scheme == "http" and _is_local(url))):
        raise Refusal(f"{name} must be an https:// address: plain HTTP is allowed on loopback only.")
    return url


def _gh_host(environ: Environ) -> str:
    return web_host(environ.get("GH_HOST", "").strip())


def _is_cloud(host: str) -> bool:
    return host == _PUBLIC["github"] or host.endswith(".ghe.com")


def _is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")
