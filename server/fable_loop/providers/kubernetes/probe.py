"""The Kubernetes provider: pins one object and one pod template, and follows them to the end."""

import os
from contextlib import suppress
from dataclasses import replace

import anyio

from fable_loop.admission.policy import Admission
from fable_loop.admission.programs import find_program
from fable_loop.config.grants import Grant
from fable_loop.core.durations import show_duration
from fable_loop.core.endings import RECENT
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import LookFailed, Observation, probe_error, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.text import quote
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look
from fable_loop.probing.spawn import spawn
from fable_loop.providers.kubernetes import revisions
from fable_loop.providers.kubernetes.evidence import failed_parts
from fable_loop.providers.kubernetes.kubectl import Kubectl
from fable_loop.providers.kubernetes.memory import KubernetesMemory
from fable_loop.providers.kubernetes.objects import (
    GRACE,
    ROLLOUTS,
    Object,
    at,
    has_image,
    holds,
    images_in,
    is_owned_by,
    is_stale,
    kind_of,
    pods_wanted,
    rolls_out,
    selector_of,
    template_digest,
)
from fable_loop.providers.kubernetes.pods import with_trouble, worst_trouble
from fable_loop.providers.kubernetes.target import KubernetesTarget
from fable_loop.providers.kubernetes.verdicts import judge_status

_PIN_SECONDS = 10
_PLACE = r'--output=jsonpath={.current-context}{"\n"}{.contexts[0].context.namespace}'
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, RecursionError, OverflowError)
_STALE = Observation("pending", "new spec not yet observed", detail="Its status still describes the previous spec.")


class KubernetesProbe(Probe[KubernetesTarget, KubernetesMemory]):
    target_model = KubernetesTarget
    memory_model = KubernetesMemory

    def admit(self, admission: Admission) -> tuple[KubernetesTarget, Permit]:
        admission.check_remote("allow_commands", "run kubectl")
        target, asker = self.target, admission.asker
        cwd = os.path.realpath(asker.project)
        program = find_program("kubectl", cwd, asker.project, admission.environ)
        if not program.doubt:
            return target, admission.permit("the kubernetes provider only reads", program.path)
        grant = Grant(command=(program.path, "get", target.resource), cwd=cwd, unattended=asker.unattended)
        reason = f"{quote(program.path)} {program.doubt}, so it is not taken for kubectl."
        return target, admission.granted({grant: reason}, program.path)

    async def pin(self, context: Context) -> KubernetesTarget:
        """Fix the context and namespace, so that `kubectl config use-context` cannot move the wait elsewhere."""
        target = self.target
        if self.definition.until and (target.image or target.condition):
            raise Refusal("until: gone waits for the object to be deleted: remove image and condition.")
        if target.kind == "cronjob" and not self.definition.until:
            raise Refusal("A CronJob never completes. Wait on one of its Jobs, as job/NAME.")
        if target.context and target.namespace:
            return target
        argv = [context.permit.resolved, "config", "view", "--minify", _PLACE]
        # With no kubeconfig, as inside a cluster, there is nothing to pin. Other faults show at the first look.
        with suppress(LookFailed, TimeoutError, Refusal):
            with anyio.fail_after(_PIN_SECONDS):
                done = await spawn(
                    [*argv, *[f"--context={target.context}"] * bool(target.context)], None, context.environ
                )
            if done.code == 0:
                current, _, namespace = done.stdout.decode(errors="replace").partition("\n")
                place = {"context": current.strip() or None, "namespace": namespace.strip() or None}
                return KubernetesTarget.parse(place | target.as_json())
        return target

    async def look(self, look: Look[KubernetesMemory]) -> Observation:
        kubectl = Kubectl(look, self.target)
        item = await kubectl.get()
        if item is None:
            return replace(self._missing(look), transport="exit 1", absent=True)
        try:
            return replace(await self._present(kubectl, item), transport="exit 0")
        except _MALFORMED:
            return unknown("kubectl printed JSON that does not have the form of this kind of object.", "exit 0")

    def subject(self, memory: KubernetesMemory) -> Subject:
        target = self.target
        scope = target.changed(image=None, condition=None).family
        run = f"{memory.uid or target.key}/{memory.template}"
        return Subject(target.describe(), scope=scope, run=run)

    async def evidence(self, look: Look[KubernetesMemory], output: str) -> Evidence:
        kubectl = Kubectl(look, self.target)
        with suppress(LookFailed, *_MALFORMED):
            if look.memory.uid and (item := await kubectl.get()):
                return Evidence(await failed_parts(kubectl, item, await _current_pods(kubectl, item) or []))
        return await super().evidence(look, output)

    def _missing(self, look: Look[KubernetesMemory]) -> Observation:
        if self.definition.until:
            return Observation("success", "gone")
        if look.memory.expires:
            detail = "The job was deleted between looks, perhaps by ttlSecondsAfterFinished: its outcome is unknown."
            return Observation("unknown", "deleted", detail=detail, stop="unknown_state")
        if look.memory.followed:
            return Observation("cancelled", "deleted", detail="It was deleted.")
        now = look.now()
        look.memory.missing_since = look.memory.missing_since or now
        if (left := GRACE - (now - look.memory.missing_since)) > 0:
            return Observation("pending", "not found yet", look_again_in=left)
        return probe_error(f"It did not appear within {show_duration(GRACE)}. Check its name, namespace and context.")

    async def _present(self, kubectl: Kubectl, item: Object) -> Observation:
        look, memory, metadata = kubectl.look, kubectl.look.memory, item["metadata"]
        if memory.followed and metadata["uid"] != memory.uid:
            return _superseded("replaced", "It was deleted, and another object now has its name.")
        memory.uid, memory.namespace, memory.missing_since = metadata["uid"], metadata.get("namespace"), None
        if not (seen_before := memory.followed):
            # Until the image shows, this may be the object that the awaited one will replace.
            if self.target.image and not has_image(item.get("spec"), self.target.image):
                return await self._without_image(kubectl, item, self.target.image)
            memory.followed, memory.since = True, look.now()
        if self.definition.until:
            return _not_gone(metadata)
        if _is_being_deleted(item, seen_before=seen_before):
            return Observation("cancelled", "terminating", detail="It is being deleted.")
        memory.expires = kind_of(item) == "Job" and "ttlSecondsAfterFinished" in item["spec"]
        changed = await self._changed(kubectl, item) or self._without_pods(memory, item)
        return changed or await self._by_status(kubectl, item)

    def _without_pods(self, memory: KubernetesMemory, item: Object) -> Observation | None:
        """With no pods to run every count is met, which proves nothing of a rollout."""
        wanted = pods_wanted(item)
        memory.had_pods |= bool(wanted)
        if wanted != 0:
            return None
        if memory.had_pods:
            return Observation("cancelled", "scaled to zero", detail="It lost all its pods before the rollout ended.")
        unproven = Observation("blocked", "scaled to zero", detail="No pod is asked for, so the image is not live.")
        return unproven if self.target.image else None

    async def _by_status(self, kubectl: Kubectl, item: Object) -> Observation:
        if is_stale(item):
            return _STALE
        seen = judge_status(item, self.target.condition, kubectl.look.now() - kubectl.look.memory.since)
        if seen.classification == "pending" or (seen.classification == "success" and kind_of(item) != "Job"):
            seen = await _with_pods(kubectl, item, seen)
        if seen.classification == "success" and kind_of(item) in ROLLOUTS:
            return replace(seen, detail=f"Rolled out {_version(item)}. {seen.detail}".strip())
        return seen

    async def _without_image(self, kubectl: Kubectl, item: Object, image: str) -> Observation:
        memory = kubectl.look.memory
        memory.earlier_set = revisions.named_set(item)
        checked = item["metadata"]["uid"], item["metadata"].get("generation")
        if kind_of(item) in ROLLOUTS and not is_stale(item) and memory.checked != checked:
            history = await _history(kubectl, item) or []
            undone = None
            if revisions.went_back_from(image, item, history):
                undone = revisions.revision_of(revisions.current_entry(item, history) or {})
                if memory.checked and undone != memory.undone:
                    return _rolled_back(item)
            if not memory.checked:
                memory.retry_due = _retry_due(kubectl.look, item)
            memory.checked, memory.undone = checked, undone
        detail = f"It has {_version(item)}, not {quote(image, 120)}."
        if memory.undone is None:
            return Observation("pending", "image not in the spec", detail=detail)
        detail += " That image was rolled back before this wait, and has not been applied again."
        if (left := memory.retry_due - kubectl.look.now()) <= 0:
            return Observation("terminal_failure", "rolled back", detail=detail)
        return Observation("pending", "image not in the spec", detail=detail, look_again_in=left)

    async def _changed(self, kubectl: Kubectl, item: Object) -> Observation | None:
        """The verdict, if what we follow is no longer what the object asks for."""
        memory, image = kubectl.look.memory, self.target.image
        if kind_of(item) not in ROLLOUTS:
            return _other_changed(memory, item, image)
        template = template_digest(item)
        memory.template = memory.template or template
        if memory.template == template:
            _note_earlier_set(memory, item)
            return None
        # Only a ReplicaSet can be matched to a template before its controller has numbered it.
        if is_stale(item) and kind_of(item) != "Deployment":
            return _STALE
        history = await _history(kubectl, item)
        if not history:
            return _changed_without_history(item, memory.earlier_set)
        if revisions.went_back(item, history):
            return _rolled_back(item)
        if not (image and has_image(item["spec"], image)):
            return _superseded("superseded", f"A newer rollout replaced this one. It now has {_version(item)}.")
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
    detail = f"It was rolled back or updated, and now has {_version(item)}."
    return _superseded("image replaced" if image else "template changed", detail) if lost else None


def _not_gone(metadata: Object) -> Observation:
    waits_for = f"Finalizers: {quote(', '.join(metadata['finalizers']))}." if metadata.get("finalizers") else ""
    return Observation("pending", "terminating" if metadata.get("deletionTimestamp") else "present", detail=waits_for)


def _is_being_deleted(item: Object, *, seen_before: bool) -> bool:
    # A job with a short ttlSecondsAfterFinished is deleted as it ends, and its result still counts.
    just_ended = seen_before and kind_of(item) == "Job" and (holds(item, "Complete") or holds(item, "Failed"))
    return bool(item["metadata"].get("deletionTimestamp")) and not just_ended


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
        return _STALE
    if earlier_set and earlier_set == revisions.named_set(item):
        return _rolled_back(item)
    detail = f"It now has {_version(item)}. Its history cannot be listed, so this may be a rollback."
    return _superseded("template changed", detail)


async def _with_pods(kubectl: Kubectl, item: Object, seen: Observation) -> Observation:
    memory, now = kubectl.look.memory, kubectl.look.now()
    pods = await _current_pods(kubectl, item)
    if pods is None:
        return replace(seen, detail=f"{seen.detail} Its pods could not be listed, so crashes go unseen.".strip())
    trouble = worst_trouble(pods, now, may_retry=kind_of(item) == "Job")
    if not (trouble and trouble.severity == "may_heal"):
        memory.stuck_since = None
        return with_trouble(seen, trouble, 0) if trouble else seen
    memory.stuck_since = memory.stuck_since or now
    return with_trouble(seen, trouble, now - memory.stuck_since)


async def _current_pods(kubectl: Kubectl, item: Object) -> list[Object] | None:
    """Pods of an earlier revision may well be broken: that is often why there is a new one."""
    kind, memory = kind_of(item), kubectl.look.memory
    if kind in ("Pod", "custom"):
        return [item] if kind == "Pod" else []
    terms = [selector_of(item)]
    if kind == "StatefulSet":
        terms.append(f"controller-revision-hash={at(item, 'status', 'updateRevision')}")
    elif kind != "Job":
        template, label = memory.pods
        if template != template_digest(item):
            if (history := await _history(kubectl, item)) is None:
                return None
            if not (label := revisions.pod_label(item, history) or ""):
                return []
            memory.pods = template_digest(item), label
        terms.append(label)
    return await kubectl.list("pods", f"--selector={','.join(terms)}")


async def _history(kubectl: Kubectl, item: Object) -> list[Object] | None:
    entries = await kubectl.list(revisions.history_kind(item), f"--selector={selector_of(item)}")
    return entries and [entry for entry in entries if is_owned_by(entry, item)]


def _version(item: Object) -> str:
    images = images_in(item.get("spec"))
    return f"image {quote(', '.join(images), 160)}" if images else "no image"


def _rolled_back(item: Object) -> Observation:
    detail = f"It was rolled back to {_version(item)}, however healthy it now looks."
    return Observation("terminal_failure", "rolled back", detail=detail)


def _superseded(state: str, detail: str) -> Observation:
    return Observation("cancelled", state, detail=detail, stop="superseded")
