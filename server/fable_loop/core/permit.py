"""What admission decided about a loop. It is stored with the loop, and binds whichever process runs it."""

from dataclasses import dataclass, field
from typing import Any

# What is stored belongs to a person, known by number: this machine's user, or the holder of a token over HTTP.
# The default token is the one in the server's own file. Those from `fable-loop token add` are numbered after it.
LOCAL, DEFAULT_TOKEN = 0, 1


def may_see(person: int, owner: int) -> bool:
    return person in (LOCAL, owner)


@dataclass(frozen=True)
class Permit:
    # How read-only was established, for the record.
    idempotency: str
    # The folder that the request came from.
    project: str
    # A person vouched for it.
    granted: bool = False
    # A command from the table of status readers: only selected values and error text are kept.
    reader: bool = False
    # The absolute path of the program, or the real path of the file, that was admitted.
    resolved: str = ""
    # The real path of the test report that a sampled command writes.
    report: str = ""
    # Defined over HTTP, so the `[http]` settings limit it.
    remote: bool = False
    # The number of the token that defined it, if it is remote. 0.1.0 had only one.
    token: int = DEFAULT_TOKEN
    # The grants and `[http]` settings in config.toml that it relies on, and which a person may take back.
    grants: list[dict[str, Any]] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    # Its maker's environment variables. With None, as stored by 0.1.0, it uses those of the process that runs it.
    environ: dict[str, str] | None = None
    # The maker's variables that hold secrets, each with a digest by which another process knows it has the same.
    secret_digests: dict[str, str] = field(default_factory=dict)
    # The key under which the process that admitted it holds the credentials that were written into it.
    held: str = ""
    # For `all` and `first`: the permit of each member, or None for one that was given by its id.
    members: list[dict[str, Any] | None] = field(default_factory=list)
    # Where several machines share the store: the only one that may run it, if its probe means one.
    machine: str = ""

    @property
    def person(self) -> int:
        return self.token if self.remote else LOCAL
