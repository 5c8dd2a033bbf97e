"""Repositories, pull requests and runs, as remotes and pasted links name them."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from fable_loop.providers.forge.hosts import Environ, forge_at, forges, usual_forge, web_host

_SCP = re.compile(r"(?:[^@/:]+@)?([^@/:]{2,}):(?!//|\d+/)(.+)")
_HOST = re.compile(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?(:\d{1,5})?")
_REPO = re.compile(r"(?!.*(?:^|/)\.+(?:/|$))[\w.-]+(?:/[\w.-]+)+", re.ASCII)
_REF = re.compile(r"(?!.*\.\.)(?!.*(?:^|/)\.)[^\x00-\x20\x7f~^:?*\[\\/-][^\x00-\x20\x7f~^:?*\[\\]{0,254}")
_PARTS = {
    "PR": r"(?P<pr>[1-9]\d{0,17})(?:/.*)?",
    "RUN": r"(?P<run>[1-9]\d{0,17})(?:/attempts/(?P<attempt>[1-9]\d{0,5}))?(?:/.*)?",
    "COMMIT": r"(?P<ref>[0-9a-fA-F]{7,64})(?:/.*)?",
    "REF": r"(?P<ref>.+)",
}


@dataclass(frozen=True)
class Place:
    host: str
    repo: str
    # Set when the form of the link gives the forge away.
    forge: str | None = None
    pr: int | None = None
    run_id: int | None = None
    attempt: int | None = None
    ref: str | None = None
    over_ssh: bool = False


def parse_place(written: str, environ: Environ) -> Place | None:
    """Reads OWNER/NAME, HOST/OWNER/NAME, OWNER/NAME#12, a remote's address or a link to a page."""
    try:
        host, path, over_ssh = _split(written.strip().strip("<>"))
    except ValueError:
        return None
    path, is_remote = path.strip("/"), over_ssh or path.rstrip("/").endswith(".git")
    prefixes = () if over_ssh else (each.path_prefix(host, environ) for each in forges().values())
    path = path.removeprefix(f"{next(filter(None, prefixes), '')}/")
    forge, repo, page = _split_page(host, path, is_remote, environ)
    repo = repo.removesuffix(".git")
    named = _read_page(page, forges()[forge].pages) if forge and page else {}
    if named is None or not is_repo(repo) or (host and not is_host(host)):
        return None
    pr, run_id, attempt = (int(named[key]) if named.get(key) else None for key in ("pr", "run", "attempt"))
    return Place(host, repo, forge, pr, run_id, attempt, named.get("ref"), over_ssh)


def is_host(host: str) -> bool:
    return bool(_HOST.fullmatch(host))


def is_repo(repo: str) -> bool:
    return len(repo) < 500 and bool(_REPO.fullmatch(repo))


def is_ref(ref: str) -> bool:
    return bool(_REF.fullmatch(ref))


def _split_page(host: str, path: str, is_remote: bool, environ: Environ) -> tuple[str | None, str, str]:
    home = forge_at(host, environ) if host else usual_forge(path, environ)
    # Some forms are common to several kinds of forge.
    for kind in sorted(forges(), key=lambda kind: kind != home):
        if found := forges()[kind].split_page(host, path, is_remote=is_remote, is_home=kind == home):
            return kind, *found
    return None, path, ""


def _read_page(page: str, forms: tuple[str, ...]) -> dict[str, str] | None:
    patterns = (re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], form) for form in forms)
    return next((found.groupdict() for pattern in patterns if (found := re.fullmatch(pattern, page))), None)


def _split(text: str) -> tuple[str, str, bool]:
    if "://" in text:
        parts = urlsplit(text)
        if not parts.hostname:
            raise ValueError(text)
        over_ssh = parts.scheme not in ("http", "https")
        return web_host(parts.hostname if over_ssh else text), unquote(parts.path), over_ssh
    if found := _SCP.fullmatch(text):
        return web_host(found[1]), found[2], True
    if text.startswith(("/", ".")):
        raise ValueError(text)
    first, _, rest = text.partition("/")
    return _split(f"https://{text}") if "/" in rest.strip("/") and re.search(r"[.:]", first) else ("", text, False)
