"""Whether what an object asks for is still what is awaited: rollbacks, newer rollouts and scaling to zero."""

from fable_loop.core.endings import RECENT
from fable_loop.core.observation import Observation
from fable_loop.core.text import quote
from fable_loop.probing.look import Look
from fable_loop.providers.kubernetes import revisions
from fable_loop.providers.kubernetes.kubectl import Kubectl
from fable_loop.providers.kubernetes.memory import KubernetesMemory
from fable_loop.providers.kubernetes.objects import (
    GRACE,
    ROLLOUTS,
    Object,
    has_image,
    images_in,
    is_owned_by,
    is_stale,
    kind_of,
    pods_wanted,
    rolls_out,
    selector_of,
    template_digest,
)

STALE = Observation("pending", "new spec not yet observed", detail="Its status still describes the previous spec.")


def without_pods(memory: KubernetesMemory, item: Object, image: str | None) -> Observation | None:
    """With no pods to run every count is met, which proves nothing of a rollout."""
    wanted = pods_wanted(item)
    memory.had_pods |= bool(wanted)
    if wanted != 0:
        return None
    if memory.had_pods:
        return Observation("cancelled", "scaled to zero", detail="It lost all its pods before the rollout ended.")
    unproven = Observation("blocked", "scaled to zero", detail="No pod is asked for, so the image is not live.")
    return unproven if image else None


async def without_image(kubectl: Kubectl, item: Object, image: str) -> Observation:
    memory = kubectl.look.memory
    memory.earlier_set = revisions.named_set(item)
    checked = item["metadata"]["uid"], item["metadata"].get("generation")
    if kind_of(item) in ROLLOUTS and not is_stale(item) and memory.checked != checked:
        history = await history_of(kubectl, item) or []
        undone = None
        if revisions.went_back_from(image, item, history):
            undone = revisions.revision_of(revisions.current_entry(item, history) or {})
            if memory.checked and undone != memory.undone:
                return _rolled_back(item)
        if not memory.checked:
            memory.retry_due = _retry_due(kubectl.look, item)
        memory.checked, memory.undone = checked, undone
    detail = f"It has {version_of(item)}, not {quote(image, 120)}."
    if memory.undone is None:
        return Observation("pending", "image not in the spec", detail=detail)
    detail += " That image was rolled back before this wait, and has not been applied again."
    if (left := memory.retry_due - kubectl.look.now()) <= 0:
        return Observation("terminal_failure", "rolled back", detail=detail)
    return Observation("pending", "image not in the spec", detail=detail, look_again_in=left)


async def if_changed(kubectl: Kubectl, item: Object) -> Observation | None:
    """The verdict, if what we follow is no longer what the object asks for."""
    memory, image = kubectl.look.memory, kubectl.target.image
    if kind_of(item) not in ROLLOUTS:
        return _other_changed(memory, item, image)
    template = template_digest(item)
    memory.template = memory.template or template
    if memory.template == template:
        _note_earlier_set(memory, item)
        return None
    # Only a ReplicaSet can be matched to a template before its controller has numbered it.
    if is_stale(item) and kind_of(item) != "Deployment":
        return STALE
    history = await history_of(kubectl, item)
    if not history:
        return _changed_without_history(item, memory.earlier_set)
    if revisions.went_back(item, history):
        return _rolled_back(item)
    if not (image and has_image(item["spec"], image)):
        return superseded("superseded", f"A newer rollout replaced this one. It now has {version_of(item)}.")
    memory.template = template
    return None


def _retry_due(look: Look[KubernetesMemory], item: Object) -> float:
    """After a rollback just before the wait the image must soon return. After an older one it may take long."""
    now, moved = look.now(), revisions.last_moved(item)
    margin = min(GRACE, (look.deadline - now) / 2)
    return look.deadline - margin / 4 if moved and now - moved > RECENT else now + margin


def _other_changed(memory: KubernetesMemory, item: Object, image: str | None) -> Observation | None:
    if image:
        lost = not has_image(item.get("spec"), image)
    else:
        template = template_digest(item) if rolls_out(item) else ""
        memory.template = memory.template or template
        lost = memory.template != template
    detail = f"It was rolled back or updated, and now has {version_of(item)}."
    return superseded("image replaced" if image else "template changed", detail) if lost else None


def _note_earlier_set(memory: KubernetesMemory, item: Object) -> None:
    """A stale status still names the rollout before ours."""
    if not is_stale(item):
        memory.observed = True
        if memory.earlier_set == revisions.named_set(item):
            memory.earlier_set = None
    elif not memory.observed:
        memory.earlier_set = revisions.named_set(item)


def _changed_without_history(item: Object, earlier_set: str | None) -> Observation:
    if earlier_set and is_stale(item):
        return STALE
    if earlier_set and earlier_set == revisions.named_set(item):
        return _rolled_back(item)
    detail = f"It now has {version_of(item)}. Its history cannot be listed, so this may be a rollback."
    return superseded("template changed", detail)


async def history_of(kubectl: Kubectl, item: Object) -> list[Object] | None:
    entries = await kubectl.list(revisions.history_kind(item), f"--selector={selector_of(item)}")
    return entries and [entry for entry in entries if is_owned_by(entry, item)]


def version_of(item: Object) -> str:
    images = images_in(item.get("spec"))
    return f"image {quote(', '.join(images), 160)}" if images else "no image"


def _rolled_back(item: Object) -> Observation:
    detail = f"It was rolled back to {version_of(item)}, however healthy it now looks."
    return Observation("terminal_failure", "rolled back", detail=detail)


def superseded(state: str, detail: str) -> Observation:
    return Observation("cancelled", state, detail=detail, stop="superseded")
