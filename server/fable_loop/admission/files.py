"""Which files a probe may read without a grant."""

import os
import re
import tempfile
from pathlib import Path

from fable_loop.core.permit import Permit
from fable_loop.core.text import SECRET_NAME, quote

_KEY_FILE = re.compile(
    r"\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|gpg|env|tfstate|tfvars)"
    r"(?:\.(?:bak|backup|old|orig|local|json))?$"
    r"|^(?:id_(?:rsa|dsa|ecdsa|ed25519)|ssh_host_|krb5cc|kubeconfig|client_secret|service[-_]?account|_netrc)"
    rf"|(?:^|[._-])(?:{SECRET_NAME}s?|kubeconfig|cookies)(?:\.(?!log$)\w+)?$",
    re.IGNORECASE,
)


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
    if any(part.startswith(".") for part in inside.parts):
        return "is a dotfile or in a hidden folder"
    # Windows opens "a.pem." and "a.pem::$DATA" as "a.pem".
    if any(_KEY_FILE.search(name) for name in (inside.name, inside.name.partition(":")[0].rstrip(". "))):
        return "is named like a file of keys"
    return None


def check_file(path: str, permit: Permit) -> str | None:
    """Why the real path that a look has just opened may not be read."""
    if permit.granted and path == permit.resolved:
        return None
    reason = why_private(path, permit.project)
    return reason and f"The path now leads to {quote(path)}, which {reason}."
