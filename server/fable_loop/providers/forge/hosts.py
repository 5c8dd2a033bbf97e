"""Which forge and API serve a host, and which tokens belong to it. Only the environment can tie a token to a host."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, cast
from urllib.parse import urlsplit

from fable_loop.core.addresses import is_loopback
from fable_loop.core.errors import Refusal
from fable_loop.providers.registry import FORGES, probe_class

Environ = Mapping[str, str]


@dataclass(frozen=True)
class Endpoint:
    api: str
    token_names: tuple[str, ...]
    # The command that prints the login stored for this very host. It ends with the host. Empty if there is none.
    login: tuple[str, ...] = ()
    # Prints the token that `login` falls back to for any host, and that so does not belong to this one.
    any_login: tuple[str, ...] = ()
    # The variable that ties a host to the tokens.
    host_variable: str = ""


class Forge:
    """How one kind of forge is found and addressed. Its probe has one of these as `forge`."""

    type: ClassVar[str]
    name: ClassVar[str]
    public_host: ClassVar[str]
    # Words in a host's name that give it away.
    hints: ClassVar[tuple[str, ...]]
    # Patterns for what follows the repository in a link. PR, RUN, COMMIT and REF mark what it names.
    pages: ClassVar[tuple[str, ...]]
    # Variables that give its address, the first that is set winning; all that name a host of it; and its tokens'.
    url_variables: ClassVar[tuple[str, ...]]
    host_variables: ClassVar[tuple[str, ...]]
    token_variables: ClassVar[tuple[str, ...]]
    # Tokens that only its login command reads.
    login_variables: ClassVar[tuple[str, ...]] = ()
    api_path: ClassVar[str] = ""
    # Whether a repository's path can have more than two parts.
    has_subgroups: ClassVar[bool] = False

    def endpoint(self, host: str, environ: Environ) -> Endpoint:
        raise NotImplementedError

    def split_page(self, host: str, path: str, *, is_remote: bool, is_home: bool) -> tuple[str, str] | None:
        """The repository and the rest, if it is a page of this kind of forge.

        Unless the host `is_home` to this kind, the form of the path must show that.
        """
        return None

    def default_host(self, environ: Environ) -> str:
        url = self.configured_url(environ)
        return web_host(url) if url and not _is_local(url) else self.public_host

    def shown_host(self, host: str) -> str:
        """The name that people see, for one of its hosts for the API or SSH."""
        return host.partition(".")[2] if host.endswith(f".{self.public_host}") else host

    def is_at(self, host: str, environ: Environ) -> bool:
        url = self.configured_url(environ)
        return host in (self.public_host, self.default_host(environ), url and web_host(url))

    def path_prefix(self, host: str, environ: Environ) -> str:
        """The folder that a server lives under, which is no part of a repository's path."""
        return ""

    def configured_url(self, environ: Environ, *only: str) -> str:
        name = next((name for name in only or self.url_variables if environ.get(name, "").strip()), None)
        if not name:
            return ""
        written = environ[name].strip().rstrip("/").removesuffix(self.api_path)
        url = written if "://" in written else f"https://{written}"
        try:
            parts = urlsplit(url)
        except ValueError:
            raise Refusal(f"{name} is not a valid address.") from None
        if not parts.hostname or not (parts.scheme == "https" or (parts.scheme == "http" and _is_local(url))):
            raise Refusal(f"{name} must be an https:// address: plain HTTP is allowed on loopback only.")
        return url

    def serves(self, url: str, host: str, environ: Environ) -> bool:
        # No remote names a server on loopback, so one stands in for the usual host.
        return host == web_host(url) or (_is_local(url) and host == self.default_host(environ))


def forges() -> dict[str, Forge]:
    return {kind: cast(Any, probe_class(kind)).forge for kind in FORGES}


def without_tokens(environ: Environ) -> dict[str, str]:
    """`gh` and `glab` print these for whatever host they are asked about, so they must not see them."""
    names = {name for forge in forges().values() for name in (*forge.token_variables, *forge.login_variables)}
    return {name: value for name, value in environ.items() if name not in names}


def forge_at(host: str, environ: Environ) -> str | None:
    known = (kind for kind, forge in forges().items() if forge.is_at(host, environ))
    hinted = (kind for kind, forge in forges().items() if any(hint in host for hint in forge.hints))
    return next(known, None) or next(hinted, None)


def usual_forge(repo: str, environ: Environ) -> str:
    """For a repository that is named without a host."""
    fitting = [forge for forge in forges().values() if forge.has_subgroups or repo.count("/") <= 1]
    return next((each for each in fitting if any(map(environ.get, each.host_variables))), fitting[0]).type


def web_host(url: str) -> str:
    """The name that people see, given an API's or a remote's address."""
    host = urlsplit(url if "://" in url else f"//{url}").netloc.rpartition("@")[2].lower().removesuffix(":443")
    return next((shown for forge in forges().values() if (shown := forge.shown_host(host)) != host), host)


def _is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")
