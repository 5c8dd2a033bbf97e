"""Which files a probe may read without a grant."""

import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fable_loop.config.paths import Paths
from fable_loop.core.masking import SECRET_NAME
from fable_loop.core.permit import Permit
from fable_loop.core.text import quote

_KEY_FILE = re.compile(
    r"\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|gpg|env|tfstate|tfvars)"
    r"(?:\.(?:bak|backup|old|orig|local|json))?$"
    r"|^(?:id_(?:rsa|dsa|ecdsa|ed25519)|ssh_host_|krb5cc|kubeconfig|client_secret|service[-_]?account|_netrc)"
    rf"|(?:^|[._-])(?:{SECRET_NAME}s?|kubeconfig|cookies)(?:\.(?!log$)\w+)?$",
    re.IGNORECASE,
)
# Most hidden folders hold a tool's login, so those that hold its output are listed.
_OUTPUT_FOLDER = re.compile(
    r"(?:^|/)\.(?:next|nuxt|output|nitro|svelte-kit|astro|angular|docusaurus|vite|vitepress|vuepress|parcel-cache|turbo"
    r"|nx|webpack|open-next|react-router|dart_tool|stack-work|zig-cache|cxx|tox|nox|pytest_cache|mypy_cache|nyc_output"
    r"|coverage|build|dist|out|artifacts|reports|logs?|tmp|temp|vercel/output|cache/(?:build|logs?))(?=/|$)"
)
# Dotfiles that tell how work is going.
_STATUS_FILE = re.compile(
    r"\.(?:log|pid|tsbuildinfo)$|^\.(?:\w+[-_.])*(?:done|ready|built|complete|completed|finished|success|failed"
    r"|stamp|status)$",
    re.IGNORECASE,
)
# Next.js writes its preview and encryption keys, and the build's variables, among its output.
_KEYS_IN_OUTPUT = re.compile(r"(?:prerender|server-reference|middleware)-manifest\.js|required-server-files\.js")
_STORE = Paths.under(Path()).store.name
_OWN_NAME = re.compile(rf"{re.escape(_STORE)}.*|\.?(?:config\.toml|http-token).*", re.IGNORECASE)
OWN_FILE = "is one of fable-loop's own files, which no probe may read, with or without a grant"


def absolute(path: str, project: Path) -> str:
    """Links are left in place, so that each look follows them anew."""
    return str(project / os.path.expanduser(path))


def below(path: str, folder: str | Path) -> Path | None:
    """The part of a real path under the folder. The home folder and those above it hold too much to count."""
    root = Path(os.path.realpath(folder))
    if root == root.parent or Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(root):
        return None
    return Path(path).relative_to(root) if Path(path).is_relative_to(root) else None


def why_private(path: str, project: str | Path) -> str | None:
    """Why the file at this real path needs a grant."""
    folders = (project, tempfile.gettempdir(), *(["/tmp"] if os.name == "posix" else []))
    inside = next((rest for folder in folders if (rest := below(path, folder)) is not None), None)
    if inside is None:
        if Path(path).is_relative_to(os.path.realpath(project)):
            return "is outside the temp folder, and the home or root folder does not count as a project"
        return "is outside the project and temp folders"
    if _is_hidden(inside):
        return "is a dotfile or in a hidden folder"
    if _KEY_FILE.search(inside.name) or _KEY_FILE.search(_as_opened(inside.name)):
        return "is named like a file of keys"
    return None


def _is_hidden(inside: Path) -> bool:
    is_status = _STATUS_FILE.search(inside.name) and not inside.name.lower().startswith(".env")
    rest, in_output = _OUTPUT_FOLDER.subn("", (inside.with_name("status") if is_status else inside).as_posix())
    return (rest != "." and "/." in f"/{rest}") or bool(in_output and _KEYS_IN_OUTPUT.match(inside.name))


def _as_opened(name: str) -> str:
    """Windows opens "a.pem." and "a.pem::$DATA" as "a.pem"."""
    return name.partition(":")[0].rstrip(". ")


def is_own_file(path: str) -> bool:
    """Whether this real path is a config, token or store of ours, under its own name or a hard link's."""
    folder, name = os.path.split(path)
    if _OWN_NAME.fullmatch(_as_opened(name)) and os.path.exists(os.path.join(folder, _STORE)):
        return True
    paths = Paths.of_user()
    # Compared without opening them, since closing the store's file would drop this process's locks on it.
    own = {_identity(file) for file in (paths.config, *_own_files(paths.state), *_own_files(paths.config.parent))}
    return path == os.path.realpath(paths.config) or _identity(Path(path)) in own - {None}


def _own_files(folder: Path) -> Iterable[Path]:
    with suppress(OSError):
        return [folder / name for name in os.listdir(folder) if _OWN_NAME.fullmatch(name)]
    return []


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        info = path.stat()
        return (info.st_dev, info.st_ino) if info.st_ino else None
    return None


def own_file_in(argv: Iterable[str], cwd: str) -> str | None:
    """The first of our own files that a command names. What a program opens unasked cannot be known."""
    words = {piece for word in argv for piece in (word, *re.split(r"file://|[\s=<@'\";|&()]", word)) if piece}
    paths = (os.path.realpath(absolute(word, Path(cwd))) for word in sorted(words))
    return next((path for path in paths if os.path.isfile(path) and is_own_file(path)), None)


def check_file(path: str, permit: Permit) -> str | None:
    """Why the real path that a look has just opened may not be read."""
    if is_own_file(path):
        return f"The path now leads to {quote(path)}, which {OWN_FILE}."
    # Another process may have another temp folder, so what was admitted is not judged again.
    if path == permit.resolved:
        return None
    reason = why_private(path, permit.project)
    return reason and f"The path now leads to {quote(path)}, which {reason}."
