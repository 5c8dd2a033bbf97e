"""github.com, Enterprise Cloud and Enterprise Server: their APIs, tokens and links."""

import re

from fable_loop.providers.forge.hosts import Endpoint, Environ, Forge, web_host

_CLOUD_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_LOGIN = ("gh", "auth", "token", "--hostname")
_PAGE = re.compile(r"([^/]+/[^/]+)/((?:pulls?|actions|commits?|tree|releases|runs|issues|blob)(?:/.*)?)")


class GitHub(Forge):
    type, name, public_host = "github", "GitHub", "github.com"
    hints = ("github",)
    pages = ("pulls?/PR", "actions/runs/RUN", "commits?/COMMIT", "(?:tree|commits|releases/tag)/REF", "actions")
    url_variables = ("GITHUB_API_URL",)
    host_variables = ("GH_HOST", "GITHUB_API_URL")
    token_variables = (*_CLOUD_TOKENS, *_SERVER_TOKENS)

    def endpoint(self, host: str, environ: Environ) -> Endpoint:
        url, named, variable = self.configured_url(environ), _gh_host(environ), self.url_variables[0]
        if url and self.serves(url, host, environ):
            # Inside Actions the URL is set for us, and the server that GH_HOST names keeps its own tokens.
            is_server = not _is_cloud(host) and (named in ("", host) or _is_cloud(named))
            names = (*_SERVER_TOKENS, *_CLOUD_TOKENS) if is_server else _CLOUD_TOKENS
            return Endpoint(url, names, (*_LOGIN, web_host(url)), (), variable)
        if not _is_cloud(host):
            return Endpoint(f"https://{host}/api/v3", _SERVER_TOKENS * (host == named), (*_LOGIN, host), (), variable)
        owns_tokens = not url and host in (named, self.public_host)
        return Endpoint(f"https://api.{host}", _CLOUD_TOKENS * owns_tokens, (*_LOGIN, host), (), variable)

    def split_page(self, host: str, path: str, *, is_remote: bool, is_home: bool) -> tuple[str, str] | None:
        if found := re.fullmatch(r"([^/]+/[^/]+)#(\d+)", path):
            return found[1], f"pull/{found[2]}"
        found = None if is_remote or not host or "/-/" in path else _PAGE.fullmatch(path)
        # GitHub only redirects from "pulls/", so such a link was copied elsewhere.
        return (found[1], found[2]) if found and (is_home or not found[2].startswith("pulls/")) else None

    def default_host(self, environ: Environ) -> str:
        return _gh_host(environ) or super().default_host(environ)

    def shown_host(self, host: str) -> str:
        return host.partition(".")[2] if host.count(".") == 3 and _is_cloud(host) else super().shown_host(host)

    def is_at(self, host: str, environ: Environ) -> bool:
        return super().is_at(host, environ) or _is_cloud(host)


def _gh_host(environ: Environ) -> str:
    return web_host(environ.get("GH_HOST", "").strip())


def _is_cloud(host: str) -> bool:
    return host == GitHub.public_host or host.endswith(".ghe.com")
