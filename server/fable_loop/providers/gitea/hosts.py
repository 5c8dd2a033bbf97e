"""Gitea and Forgejo servers: their APIs, tokens and links."""

import re
from urllib.parse import urlsplit

from fable_loop.providers.forge.hosts import Endpoint, Environ, Forge, web_host

# Most servers are people's own, so a token has no host until its variable names one.
_TOKENS = {"GITEA_HOST": "GITEA_TOKEN", "FORGEJO_HOST": "FORGEJO_TOKEN"}
_OWN_PAGE = re.compile(r"([^/]+/[^/]+)/(pulls/\d.*|src/(?:branch|tag|commit)/.+)")
_ANY_PAGE = re.compile(r"([^/]+/[^/]+)/(.+)")


class Gitea(Forge):
    type, name, public_host = "gitea", "Gitea", "codeberg.org"
    hints = ("gitea", "forgejo")
    pages = (
        *("pulls/PR", "actions/runs/RUN", "(?:src/|commits/)?commit/COMMIT"),
        *("(?:(?:src|commits)/(?:branch|tag)|releases/tag)/REF", "actions"),
    )
    url_variables = host_variables = tuple(_TOKENS)
    token_variables = tuple(_TOKENS.values())
    api_path = "/api/v1"

    def endpoint(self, host: str, environ: Environ) -> Endpoint:
        urls = self._urls_at(host, environ)
        root = next(iter(urls.values()), f"https://{host}")
        tokens = tuple(_TOKENS[variable] for variable, url in urls.items() if url == root)
        return Endpoint(root + self.api_path, tokens, host_variable=" or ".join(_TOKENS))

    def split_page(self, host: str, path: str, *, is_remote: bool, is_home: bool) -> tuple[str, str] | None:
        if is_home and (found := re.fullmatch(r"([^/]+/[^/]+)[#!](\d+)", path)):
            return found[1], f"pulls/{found[2]}"
        found = None if is_remote or not host else (_ANY_PAGE if is_home else _OWN_PAGE).fullmatch(path)
        return (found[1], found[2]) if found else None

    def default_host(self, environ: Environ) -> str:
        return web_host(self.configured_url(environ)) or self.public_host

    def is_at(self, host: str, environ: Environ) -> bool:
        return host == self.public_host or bool(self._urls_at(host, environ))

    def path_prefix(self, host: str, environ: Environ) -> str:
        return urlsplit(next(iter(self._urls_at(host, environ).values()), "")).path.strip("/")

    def _urls_at(self, host: str, environ: Environ) -> dict[str, str]:
        """By variable. An SSH remote does not tell the web's port."""
        urls = {name: self.configured_url(environ, name) for name in _TOKENS if _names(environ.get(name, ""), host)}
        return {name: url for name, url in urls.items() if url}


def _names(written: str, host: str) -> bool:
    try:
        named = web_host(written.strip())
    except ValueError:
        return False
    return host in (named, re.sub(r":\d+$", "", named))
