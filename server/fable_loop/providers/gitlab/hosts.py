"""gitlab.com and self-managed servers: their APIs, tokens and links."""

import re
from urllib.parse import urlsplit

from fable_loop.providers.forge.hosts import Endpoint, Environ, Forge, web_host

_TOKENS = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN")


class GitLab(Forge):
    type, name, public_host = "gitlab", "GitLab", "gitlab.com"
    hints = ("gitlab",)
    pages = ("merge_requests/PR", "pipelines/RUN", "commits?/COMMIT", "(?:tree|commits|tags)/REF", "pipelines")
    url_variables = ("GITLAB_HOST", "GITLAB_URI", "CI_SERVER_URL")
    host_variables = ("GITLAB_HOST",)
    token_variables = _TOKENS
    login_variables = ("OAUTH_TOKEN", "CI_JOB_TOKEN")
    api_path = "/api/v4"
    has_subgroups = True

    def endpoint(self, host: str, environ: Environ) -> Endpoint:
        url = self.configured_url(environ) or f"https://{self.public_host}"
        is_home = self.serves(url, host, environ)
        root = url if is_home else f"https://{host}"
        login = ("glab", "config", "get", "token", "--host", web_host(root))
        return Endpoint(root + self.api_path, _TOKENS * is_home, login, () if is_home else login[:-2], "GITLAB_HOST")

    def split_page(self, host: str, path: str, *, is_remote: bool, is_home: bool) -> tuple[str, str] | None:
        repo, marker, page = re.sub(r"!(\d+)$", r"/-/merge_requests/\1", path).partition("/-/")
        # The names of other forges' pages can be names of projects here.
        return (repo, page) if marker or (is_home and host) else None

    def path_prefix(self, host: str, environ: Environ) -> str:
        url = self.configured_url(environ)
        return urlsplit(url).path.strip("/") if url and web_host(url) == host else ""
