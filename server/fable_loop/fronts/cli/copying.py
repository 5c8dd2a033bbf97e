"""`fable-loop copy-store`."""

from pathlib import Path

from fable_loop.api import copying
from fable_loop.core.text import count


def copy_store(file: Path | None = None, /) -> None:
    """Copy a SQLite store, whole, into the empty PostgreSQL database at FABLE_LOOP_DATABASE_URL.

    Parameters
    ----------
    file
        The store. By default, this user's.
    """
    rows = copying.copy_store(file)
    copied = ", ".join(count(rows[f"{name}s"], name) for name in ("loop", "monitor", "event", "token"))
    print(f"Copied {copied}. The file is kept: run nothing more on it, or its monitors will run twice.")
    print("Next: start the servers, and `fable-loop worker` on each machine, with the same FABLE_LOOP_DATABASE_URL.")
