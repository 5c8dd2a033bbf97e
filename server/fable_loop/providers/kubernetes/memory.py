"""What is remembered of the object that a loop follows."""

from fable_loop.core.model import Memory


class KubernetesMemory(Memory):
    uid: str | None = None
    namespace: str | None = None
    missing_since: float | None = None
    # It is the awaited object, and has been since then.
    followed: bool = False
    since: float = 0.0
    # A job that is deleted once it has ended.
    expires: bool = False
    # The digest of the followed pod template, and whether the controller has seen it.
    template: str = ""
    observed: bool = False
    # The ReplicaSet of the rollout before ours.
    earlier_set: str | None = None
    # The uid and generation whose history was last searched for a rollback.
    checked: tuple[str, int | None] | None = None
    # The revision of a rollback from the awaited image that came before the wait, and when to give up on a retry.
    undone: int | None = None
    retry_due: float = 0.0
    had_pods: bool = False
    stuck_since: float | None = None
    # A template's digest, and the label that selects its pods.
    pods: tuple[str, str] = ("", "")
