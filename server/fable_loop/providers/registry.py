"""Every type of probe. Its class supplies the rest: the target's model and help, the admission rule and the look."""

import pkgutil
from functools import cache
from typing import Any, cast

from fable_loop.admission.inheritance import with_environment
from fable_loop.admission.policy import Admission
from fable_loop.core.definition import Definition
from fable_loop.core.permit import Permit
from fable_loop.core.targets.base import Target
from fable_loop.core.targets.ci import reads_reviews
from fable_loop.probing.base import Probe

# Those that `wait_for_ci` chooses among. The first is the default.
FORGES = {
    "github": "fable_loop.providers.github:GitHubProbe",
    "gitlab": "fable_loop.providers.gitlab:GitLabProbe",
    "gitea": "fable_loop.providers.gitea:GiteaProbe",
}
# By name, so that a wait imports only the one that it uses.
PROBES = {
    "http": "fable_loop.probing.http:HttpProbe",
    "command": "fable_loop.probing.command:CommandProbe",
    "tcp": "fable_loop.probing.tcp:TcpProbe",
    "file": "fable_loop.probing.file:FileProbe",
    "process": "fable_loop.probing.process:ProcessProbe",
    "job": "fable_loop.probing.job:JobProbe",
    **FORGES,
    "kubernetes": "fable_loop.providers.kubernetes.probe:KubernetesProbe",
    "all": "fable_loop.providers.group:GroupProbe",
    "first": "fable_loop.providers.group:GroupProbe",
}


def target_model(kind: object) -> type[Target]:
    if not isinstance(kind, str) or kind not in PROBES:
        found = "is required" if kind is None else f"{str(kind)[:40]!r} is unknown"
        raise ValueError(f"type {found}; choose one of {', '.join(PROBES)}")
    return probe_class(kind).target_model


def probe_class(kind: str) -> type[Probe[Any, Any]]:
    return _probe_class(PROBES[kind])


def target_models() -> dict[str, type[Target]]:
    return {kind: target_model(kind) for kind in PROBES}


def read_definition(given: object) -> Definition:
    return Definition.parse(given, target_model)


def probe_for(definition: Definition) -> Probe[Any, Any]:
    chosen = probe_class(definition.probe.type)
    if reads_reviews(definition.probe, definition.until):
        # A forge's probe names the one that takes its place, so that a wait on CI does not import it.
        chosen = _probe_class(cast(Any, chosen).pull_probe)
    probe = chosen(definition)
    if not definition.served_by:
        return probe
    from fable_loop.probing.served_by import Served

    return Served(definition, probe, definition.served_by)


def admit(definition: Definition, admission: Admission) -> tuple[Definition, Permit]:
    if definition.served_by:
        from fable_loop.probing.served_by import admit_server

        definition = definition.changed(served_by=admit_server(definition.served_by, admission))
    target, permit = probe_for(definition).admit(admission)
    return definition.changed(probe=target), with_environment(permit, definition, admission)


@cache
def _probe_class(name: str) -> type[Probe[Any, Any]]:
    return cast(type[Probe[Any, Any]], pkgutil.resolve_name(name))
