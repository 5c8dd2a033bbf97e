"""The limit on a process's open files. macOS allows only 256 unless it asks for more."""

import sys
from contextlib import suppress


def allow_open_files(wanted: int) -> int:
    """How many of them it may then have."""
    if sys.platform == "win32":
        return wanted
    import resource

    # "No limit" is negative on some systems.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if not 0 <= soft < wanted:
        return wanted
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < wanted else wanted, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
