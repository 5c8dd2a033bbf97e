"""Whether a definition may run. No argument from a model grants anything: only `Asker` and the config do."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fable_loop.admission import credentials
from fable_loop.admission.files import OWN_FILE, absolute, is_own_file, own_file_in, why_private
from fable_loop.admission.programs import find_program
from fable_loop.admission.readers import reader_for, steering_variable, why_no_reader
from fable_loop.admission.requests import WATCH_INSTEAD, hosts_of, how_it_only_reads, refuse_host
from fable_loop.admission.secrets import REFERENCE, Secrets
from fable_loop.admission.variables import is_secret_variable
from fable_loop.admission.writers import known_change
from fable_loop.config.grants import Grant, shell_line
from fable_loop.config.settings import Config
from fable_loop.core.errors import Refusal
from fable_loop.core.permit import LOCAL, Permit
from fable_loop.core.targets.plain import HttpTarget
from fable_loop.core.text import quote

# A person must be able to read all that they agree to.
LONGEST_COMMAND = 8000
LONGEST_HEADERS = 64_000
LONGEST_PATH = 4096


@dataclass(frozen=True)
class Asker:
    project: Path
    person: int = LOCAL
    # A monitor, which runs with nobody there.
    unattended: bool = False
    # What a person has just agreed to, for this loop alone.
    granted: tuple[Grant, ...] = ()
    # The command line's --idempotent: every grant that this run needs.
    vouched: bool = False
    # The loop is only stored, for another process to run.
    for_later: bool = False

    @property
    def remote(self) -> bool:
        """Came over HTTP, so the `[http]` settings apply."""
        return self.person != LOCAL

    @property
    def outlives_process(self) -> bool:
        return self.unattended or self.for_later


class NeedsGrant(Refusal):
    def __init__(self, reason: str, grants: tuple[Grant, ...]) -> None:
        lines = "\n".join(grant.allow_line() for grant in grants)
        super().__init__(f"{reason} A person can allow it by running this in their own terminal:\n{lines}")
        self.reason = reason
        self.grants = grants


def _is_granted(grant: Grant, config: Config) -> bool:
    return grant.is_covered_by(config.grants) or grant.is_covered_by(credentials.with_placeholders(config.grants))


def withdrawn(permit: Permit, config: Config) -> str | None:
    """What config.toml allowed when the loop was admitted, and no longer does."""
    for grant in map(Grant.parse, permit.grants):
        if not _is_granted(grant, config):
            return f"config.toml no longer has the grant to {grant.describe()}."
    off = next((setting for setting in permit.settings if not getattr(config.http, setting)), None)
    return off and f"http.{off} is no longer set in this server's config."


@dataclass(frozen=True)
class Admission:
    """The checks from which each probe makes its rule. They raise `Refusal`, or `NeedsGrant` if a person could help."""

    asker: Asker
    config: Config
    environ: Mapping[str, str]
    secrets: Secrets
    used_grants: list[Grant] = field(default_factory=list)
    used_settings: list[str] = field(default_factory=list)

    def permit(self, idempotency: str, resolved: str = "") -> Permit:
        """`idempotency` says how we know that it only reads."""
        grants, asker = [grant.as_json() for grant in self.used_grants], self.asker
        return Permit(
            idempotency,
            str(asker.project),
            resolved=resolved,
            remote=asker.remote,
            token=asker.person,
            grants=grants,
            settings=self.used_settings,
        )

    def granted(self, needs: Mapping[Grant, str], resolved: str = "") -> Permit:
        """`needs` gives the reason for each grant."""
        return replace(self.permit(f"granted by a person {self._require(needs)}", resolved), granted=True)

    def request(self, target: HttpTarget) -> Permit:
        if sum(map(len, target.headers.values())) > LONGEST_HEADERS:
            raise Refusal(f"The headers are at most {LONGEST_HEADERS} characters in all.")
        stored = credentials.storable_request(target, self.secrets, outlives_process=self.asker.outlives_process)
        hosts = hosts_of(target)
        for host in hosts:
            self.check_host(host)
        reads = how_it_only_reads(target)
        names = dict.fromkeys(REFERENCE.findall("\n".join([target.url, *target.headers.values(), target.body or ""])))
        if names:
            self.check_remote("allow_credentials", "send secrets")
        needs = {
            Grant(secret=name, host=host): f"Sending ${{{name}}} to {quote(host)} needs a grant."
            for name in names
            for host in hosts
        }
        if not reads:
            needs[Grant(post=stored.url)] = (
                f"A POST may start work on every look. If this one does: {WATCH_INSTEAD} "
                "If it only reads, it needs a grant."
            )
            return self.granted(needs)
        self._require(needs)
        return self.permit(reads)

    def command(self, argv: tuple[str, ...], cwd: str, env: Mapping[str, str] | None = None) -> Permit:
        env = dict(env or {})
        if not argv[0].strip():
            raise Refusal("The first word of argv must name a program.")
        if sum(map(len, (*argv, *env.values()))) > LONGEST_COMMAND:
            raise Refusal(f"A command is at most {LONGEST_COMMAND} characters long. Put it in a script.")
        stored = credentials.storable_command(argv, self.secrets, outlives_process=self.asker.outlives_process)
        self._check_variables(env)
        if own := own_file_in((*argv, *env.values()), cwd):
            raise Refusal(f"{quote(own)} {OWN_FILE}.")
        if change := known_change(stored) or known_change(argv):
            raise Refusal(
                f"{quote(change.what, 80)} would change something on every look. "
                f"Run it once yourself, then {change.instead}."
            )
        program = find_program(argv[0], cwd, self.asker.project, {**self.environ, **env})
        shape = reader_for(argv)
        if shape and not program.doubt and not steering_variable(env):
            return replace(self.permit(f"`{shape.words}` is a known status reader", program.path), reader=True)
        reason = why_no_reader(argv, program, env)
        grant = Grant(command=stored, cwd=cwd, env=env or None, unattended=self.asker.unattended)
        if wider := grant.widened():
            reason += f" With --prefix, a grant of {quote(shell_line(wider.command or ()), 80)} covers any tests."
        return self.granted({grant: reason}, program.path if program.found else argv[0])

    def _check_variables(self, env: Mapping[str, str]) -> None:
        for name, value in env.items():
            if REFERENCE.search(value):
                raise Refusal(f"env.{name} is not expanded: write its value. The command inherits the environment.")
            if is_secret_variable(name, value) or self.secrets.appears_in(value):
                raise Refusal(
                    f"env.{name} looks like a secret, and definitions are stored. Set it in the environment that "
                    "fable-loop starts in, which the command inherits."
                )

    def file(self, path: str) -> Permit:
        real = os.path.realpath(path)
        if is_own_file(real):
            raise Refusal(f"{quote(real)} {OWN_FILE}.")
        for name, source in self.config.secrets.items():
            if source.file and real == os.path.realpath(os.path.expanduser(source.file)):
                raise Refusal(f"{quote(real)} holds the secret {name}, so no probe may read it.")
        if reason := why_private(real, self.asker.project):
            return self.granted({Grant(path=real): f"{quote(real)} {reason}."}, real)
        return self.permit("a file in the project or temp folder is only read", real)

    def _require(self, needs: Mapping[Grant, str]) -> str:
        """Where the grants came from."""
        missing = [grant for grant in needs if not _is_granted(grant, self.config)]
        if not self.asker.vouched:
            self.used_grants.extend(grant for grant in needs if grant not in missing)
        if not missing:
            return "in config.toml"
        if self.asker.vouched:
            return "with --idempotent"
        if missing := [grant for grant in missing if not grant.is_covered_by(self.asker.granted)]:
            alone = " A monitor runs it with nobody there, which the grant must say." * missing[0].unattended
            raise NeedsGrant(" ".join(needs[grant] for grant in missing) + alone, tuple(missing))
        return "for this loop"

    def check_host(self, host: str) -> None:
        refuse_host(host, public_only=self.asker.remote and not self.config.http.allow_private_network)

    def check_remote(self, setting: str, action: str) -> None:
        if not self.asker.remote:
            return
        if not getattr(self.config.http, setting):
            raise Refusal(f"Without http.{setting} in this server's config, a request over HTTP may not {action}.")
        self.used_settings.append(setting)

    def absolute(self, path: str) -> str:
        if len(path) > LONGEST_PATH:
            raise Refusal(f"A path is at most {LONGEST_PATH} characters long.")
        return absolute(path, self.asker.project)
