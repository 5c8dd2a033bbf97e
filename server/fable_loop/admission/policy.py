"""Whether a definition may run. No argument from a model grants anything: only `Asker` and the config do."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from fable_loop.admission import credentials
from fable_loop.admission.files import absolute, why_private
from fable_loop.admission.grants import Grant
from fable_loop.admission.programs import find_program
from fable_loop.admission.readers import nearest_reader, reader_for
from fable_loop.admission.requests import WATCH_INSTEAD, hosts_of, how_it_only_reads, refuse_host
from fable_loop.admission.secrets import REFERENCE, Secrets
from fable_loop.admission.writers import known_change
from fable_loop.config import Config
from fable_loop.core.definition import AnyTarget, Definition
from fable_loop.core.permit import Permit
from fable_loop.core.targets.ci import CiTarget
from fable_loop.core.targets.kubernetes import KubernetesTarget
from fable_loop.core.targets.plain import CommandTarget, FileTarget, HttpTarget, ProcessTarget, TcpTarget
from fable_loop.core.text import quote
from fable_loop.errors import Refusal

# A person must be able to read all that they agree to.
LONGEST_COMMAND = 8000
LONGEST_HEADERS = 64_000
LONGEST_PATH = 4096


@dataclass(frozen=True)
class Asker:
    project: Path
    # Came over HTTP, so the `[http]` settings apply.
    remote: bool = False
    # A monitor, which runs with nobody there.
    unattended: bool = False
    # What a person has just agreed to, for this loop alone.
    granted: tuple[Grant, ...] = ()
    # The command line's --idempotent: every grant that this run needs.
    vouched: bool = False


class NeedsGrant(Refusal):
    def __init__(self, reason: str, grants: tuple[Grant, ...]) -> None:
        lines = "\n".join(grant.allow_line() for grant in grants)
        super().__init__(f"{reason} A person can allow it by running this in their own terminal:\n{lines}")
        self.reason = reason
        self.grants = grants


def admit(
    definition: Definition, asker: Asker, config: Config, environ: Mapping[str, str], secrets: Secrets
) -> tuple[Definition, Permit]:
    """The definition with absolute paths, and its permit. Raises `Refusal`, or `NeedsGrant` if a person could help."""
    admission = _Admission(asker, config, environ, secrets)
    target, permit = admission.of(definition.probe)
    grants = [grant.as_json() for grant in admission.used_grants]
    return definition.changed(probe=target), replace(permit, grants=grants, settings=admission.used_settings)


def withdrawn(permit: Permit, config: Config) -> str | None:
    """What config.toml allowed when the loop was admitted, and no longer does."""
    for grant in map(Grant.parse, permit.grants):
        if not grant.is_covered_by(config.grants):
            return f"config.toml no longer has the grant to {grant.describe()}."
    off = next((setting for setting in permit.settings if not getattr(config.http, setting)), None)
    return off and f"http.{off} is no longer set in this server's config."


@dataclass(frozen=True)
class _Admission:
    asker: Asker
    config: Config
    environ: Mapping[str, str]
    secrets: Secrets
    used_grants: list[Grant] = field(default_factory=list)
    used_settings: list[str] = field(default_factory=list)

    def of(self, target: AnyTarget) -> tuple[AnyTarget, Permit]:
        match target:
            case HttpTarget():
                return target, self._request(target)
            case TcpTarget():
                self._check_host(target.host)
                return target, self._permit("a TCP connection that sends nothing")
            case CommandTarget():
                self._check_remote("allow_commands", "run commands")
                cwd = os.path.realpath(self._absolute(target.cwd or "."))
                return target.changed(cwd=cwd), self._command(target.argv, cwd)
            case KubernetesTarget():
                self._check_remote("allow_commands", "run kubectl")
                return target, self._kubectl(target)
            case FileTarget():
                self._check_remote("allow_files", "read files")
                path = self._absolute(target.path)
                return target.changed(path=path), self._file(path)
            case ProcessTarget():
                self._check_remote("allow_files", "watch processes")
                if not target.log:
                    return target, self._permit("a process is only looked at")
                log = self._absolute(target.log)
                return target.changed(log=log), self._file(log)
            case CiTarget():
                return self._ci(target), self._permit(f"the {target.type} provider only reads")

    def _request(self, target: HttpTarget) -> Permit:
        if sum(map(len, target.headers.values())) > LONGEST_HEADERS:
            raise Refusal(f"The headers are at most {LONGEST_HEADERS} characters in all.")
        credentials.refuse_in_request(target, self.secrets)
        hosts = hosts_of(target)
        for host in hosts:
            self._check_host(host)
        reads = how_it_only_reads(target)
        names = dict.fromkeys(REFERENCE.findall("\n".join([target.url, *target.headers.values(), target.body or ""])))
        if names:
            self._check_remote("allow_credentials", "send secrets")
        needs = {
            Grant(secret=name, host=host): f"Sending ${{{name}}} to {quote(host)} needs a grant."
            for name in names
            for host in hosts
        }
        if not reads:
            needs[Grant(post=target.url)] = (
                f"A POST may start work on every look. If this one does: {WATCH_INSTEAD} "
                "If it only reads, it needs a grant."
            )
        source = self._require(needs)
        return self._permit(reads) if reads else self._granted(source)

    def _command(self, argv: tuple[str, ...], cwd: str) -> Permit:
        if not argv[0].strip():
            raise Refusal("The first word of argv must name a program.")
        if sum(map(len, argv)) > LONGEST_COMMAND:
            raise Refusal(f"A command is at most {LONGEST_COMMAND} characters long. Put it in a script.")
        credentials.refuse_in_command(argv, self.secrets)
        if change := known_change(argv):
            raise Refusal(
                f"{quote(change.what, 80)} would change something on every look. "
                f"Run it once yourself, then {change.instead}."
            )
        program = find_program(argv[0], cwd, self.asker.project, self.environ)
        shape = reader_for(argv)
        if shape and not program.doubt:
            return replace(
                self._permit(f"`{shape.words}` is a known status reader"), reader=True, resolved=program.path
            )
        if shape:
            reason = f"{quote(program.path)} {program.doubt}, so it is not taken for the status reader of that name."
        elif near := nearest_reader(argv):
            flags = ", ".join(names.split()[-1] for names in near.flags) or "no flags"
            reason = f"`{near.words}` is a status reader only for plain status values, and with {flags}."
        else:
            reason = f"{quote(argv[0], 80)} is not a known status reader, so repeating it needs a grant."
        source = self._require({Grant(command=argv, cwd=cwd, unattended=self.asker.unattended): reason})
        return self._granted(source, program.path if program.found else argv[0])

    def _kubectl(self, target: KubernetesTarget) -> Permit:
        cwd = os.path.realpath(self.asker.project)
        program = find_program("kubectl", cwd, self.asker.project, self.environ)
        if not program.doubt:
            return replace(self._permit("the kubernetes provider only reads"), resolved=program.path)
        grant = Grant(command=(program.path, "get", target.resource), cwd=cwd, unattended=self.asker.unattended)
        source = self._require({grant: f"{quote(program.path)} {program.doubt}, so it is not taken for kubectl."})
        return self._granted(source, program.path)

    def _file(self, path: str) -> Permit:
        real = os.path.realpath(path)
        if reason := why_private(real, self.asker.project):
            return self._granted(self._require({Grant(path=real): f"{quote(real)} {reason}."}), real)
        return replace(self._permit("a file in the project or temp folder is only read"), resolved=real)

    def _ci(self, target: CiTarget) -> CiTarget:
        for address in filter(None, (target.url, target.repo, target.host and f"//{target.host}")):
            try:
                credentials.refuse_in_address(address, self.secrets)
                self._check_host(urlsplit(address).hostname or "")
            except ValueError:
                raise Refusal(f"{quote(address)} is not a valid address.") from None
        if not target.cwd:
            return target
        self._check_remote("allow_files", "read a checkout: give repo and ref in place of cwd")
        return target.changed(cwd=self._absolute(target.cwd))

    def _require(self, needs: Mapping[Grant, str]) -> str:
        """Where the grants came from. `needs` gives the reason for each."""
        missing = [grant for grant in needs if not grant.is_covered_by(self.config.grants)]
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

    def _check_host(self, host: str) -> None:
        refuse_host(host, public_only=self.asker.remote and not self.config.http.allow_private_network)

    def _check_remote(self, setting: str, action: str) -> None:
        if not self.asker.remote:
            return
        if not getattr(self.config.http, setting):
            raise Refusal(f"Without http.{setting} in this server's config, a request over HTTP may not {action}.")
        self.used_settings.append(setting)

    def _absolute(self, path: str) -> str:
        if len(path) > LONGEST_PATH:
            raise Refusal(f"A path is at most {LONGEST_PATH} characters long.")
        return absolute(path, self.asker.project)

    def _permit(self, idempotency: str) -> Permit:
        return Permit(idempotency, str(self.asker.project), remote=self.asker.remote)

    def _granted(self, source: str, resolved: str = "") -> Permit:
        return replace(self._permit(f"granted by a person {source}"), granted=True, resolved=resolved)
