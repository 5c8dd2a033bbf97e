"""A Kubernetes object. Its values become kubectl's arguments, so each is held to the form of a name."""

import re
from typing import Literal, Self

from pydantic import field_validator, model_validator

from fable_loop.core.model import Text
from fable_loop.core.targets.base import Target

_SPELLINGS = {
    "deployment": r"deploy|deployments?(?:\.apps)?",
    "statefulset": r"sts|statefulsets?(?:\.apps)?",
    "daemonset": r"ds|daemonsets?(?:\.apps)?",
    "job": r"jobs?(?:\.batch)?",
    "cronjob": r"cj|cronjobs?(?:\.batch)?",
    "pod": r"po|pods?",
}


def _matching(pattern: str, text: str, expected: str) -> str:
    if not re.fullmatch(pattern, text := text.strip(), re.ASCII):
        raise ValueError(f"must be {expected}")
    return text


class KubernetesTarget(Target):
    type: Literal["kubernetes"] = "kubernetes"
    resource: Text
    namespace: Text | None = None
    context: Text | None = None
    image: Text | None = None
    # For a pod, "ready" or "completed". For a custom resource, a condition's type, with "=False" to invert it.
    condition: Text | None = None

    has_own_states = True
    untils = ("gone",)
    default_success = "it is ready or complete"
    help = "resource, namespace, context, image, condition"
    field_help = {"resource": 'Such as "deployment/web" or "job/migrate".', "image": "The image that must be live."}

    @field_validator("resource")
    @classmethod
    def _one_object(cls, resource: str) -> str:
        written = "/".join(resource.lower().replace("/", " ").split())
        expected = 'the kind and name of one object, such as "deployment/web"'
        kind, name = _matching(r"[a-z][a-z0-9.-]*/[a-z0-9][\w.:-]{0,252}", written, expected).split("/")
        if kind.partition(".")[0] in ("secret", "secrets"):
            raise ValueError("secrets are never read; watch the object that makes or uses this one")
        usual = next((usual for usual, pattern in _SPELLINGS.items() if re.fullmatch(pattern, kind)), kind)
        return f"{usual}/{name}"

    @field_validator("namespace")
    @classmethod
    def _namespace_name(cls, namespace: str) -> str:
        return _matching(r"[a-z0-9][a-z0-9-]{0,62}", namespace.lower(), "a name of letters, digits and hyphens")

    @field_validator("context")
    @classmethod
    def _context_name(cls, context: str) -> str:
        return _matching(r"\w[ -~]{0,252}", context, "the name of a context in your kubeconfig")

    @field_validator("image")
    @classmethod
    def _image_name(cls, image: str) -> str:
        return _matching(r"\w[\w./:@-]{0,500}", image, 'an image, such as "web:1.4.2"')

    @field_validator("condition")
    @classmethod
    def _condition_name(cls, condition: str) -> str:
        return _matching(r"[a-z][\w./-]{0,100}(?:=(?:true|false))?", condition.lower(), 'a type, such as "Ready"')

    @model_validator(mode="after")
    def _condition_fits(self) -> Self:
        if not self.condition or self.kind not in _SPELLINGS:
            return self
        if self.kind == "pod" and self.condition not in ("ready", "completed"):
            raise ValueError('condition for a pod is "ready" or "completed"')
        if self.kind != "pod":
            raise ValueError(f"a {self.kind} is judged by its whole status, not by one condition: remove condition")
        return self

    @property
    def kind(self) -> str:
        return self.resource.partition("/")[0]

    @property
    def name(self) -> str:
        return self.resource.partition("/")[2]

    def describe(self) -> str:
        place = "/".join(filter(None, (self.context, self.namespace)))
        return f"{self.resource} in {place}" if place else self.resource
