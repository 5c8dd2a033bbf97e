"""A Kubernetes object."""

from typing import ClassVar, Literal

from fable_loop.core.model import Text
from fable_loop.core.targets.base import Target


class KubernetesTarget(Target):
    type: Literal["kubernetes"] = "kubernetes"
    resource: Text
    namespace: Text | None = None
    context: Text | None = None
    image: Text | None = None
    condition: Text | None = None

    has_own_states: ClassVar[bool] = True
    untils: ClassVar[tuple[str, ...]] = ("gone",)

    def describe(self) -> str:
        return f"kubernetes {self.resource}"
