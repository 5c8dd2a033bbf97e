"""The Kubernetes provider: pins one object and one pod template, and follows them to the end."""

import os
from contextlib import suppress
from dataclasses import replace

import anyio

from fable_loop.admission.policy import Admission
from fable_loop.admission.programs import find_program
from fable_loop.config.grants import Grant
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.evidence import Evidence, Subject
from fable_loop.core.observation import LookFailed, Observation, probe_error, unknown
from fable_loop.core.permit import Permit
from fable_loop.core.text import quote
from fable_loop.probing.base import Probe
from fable_loop.probing.context import Context
from fable_loop.probing.look import Look
from fable_loop.probing.spawn import spawn
from fable_loop.providers.kubernetes import changes, revisions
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
    is_stale,
    kind_of,
    selector_of,
    template_digest,
)
from fable_loop.providers.kubernetes.pods import with_trouble, worst_trouble
from fable_loop.providers.kubernetes.target import KubernetesTarget
from fable_loop.providers.kubernetes.verdicts import judge_status

_PIN_SECONDS = 10
_PLACE = r'--output=jsonpath={.current-context}{"\n"}{.contexts[0].context.namespace}'
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, RecursionError, OverflowError)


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
            return changes.superseded("replaced", "It was deleted, and another object now has its name.")
        memory.uid, memory.namespace, memory.missing_since = metadata["uid"], metadata.get("namespace"), None
        if not (seen_before := memory.followed):
            # Until the image shows, this may be the object that the awaited one will replace.
            if self.target.image and not has_image(item.get("spec"), self.target.image):
                return await changes.without_image(kubectl, item, self.target.image)
            memory.followed, memory.since = True, look.now()
        if self.definition.until:
            return _not_gone(metadata)
        if _is_being_deleted(item, seen_before=seen_before):
            return Observation("cancelled", "terminating", detail="It is being deleted.")
        memory.expires = kind_of(item) == "Job" and "ttlSecondsAfterFinished" in item["spec"]
        changed = await changes.if_changed(kubectl, item) or changes.without_pods(memory, item, self.target.image)
        return changed or await self._by_status(kubectl, item)

    async def _by_status(self, kubectl: Kubectl, item: Object) -> Observation:
        if is_stale(item):
            return changes.STALE
        seen = judge_status(item, self.target.condition, kubectl.look.now() - kubectl.look.memory.since)
        if seen.classification == "pending" or (seen.classification == "success" and kind_of(item) != "Job"):
            seen = await _with_pods(kubectl, item, seen)
        if seen.classification == "success" and kind_of(item) in ROLLOUTS:
            return replace(seen, detail=f"Rolled out {changes.version_of(item)}. {seen.detail}".strip())
        return seen


def _not_gone(metadata: Object) -> Observation:
    waits_for = f"Finalizers: {quote(', '.join(metadata['finalizers']))}." if metadata.get("finalizers") else ""
    return Observation("pending", "terminating" if metadata.get("deletionTimestamp") else "present", detail=waits_for)


def _is_being_deleted(item: Object, *, seen_before: bool) -> bool:
    # A job with a short ttlSecondsAfterFinished is deleted as it ends, and its result still counts.
    just_ended = seen_before and kind_of(item) == "Job" and (holds(item, "Complete") or holds(item, "Failed"))
    return bool(item["metadata"].get("deletionTimestamp")) and not just_ended


async def _with_pods(kubectl: Kubectl, item: Object, seen: Observation) -> Observation:
    memory, now = kubectl.look.memory, kubectl.look.now()
    pods = await _current_pods(kubectl, item)
    if pods is None:
        return seen.noting("Its pods could not be listed, so crashes go unseen.")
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
            if (history := await changes.history_of(kubectl, item)) is None:
                return None
            if not (label := revisions.pod_label(item, history) or ""):
                return []
            memory.pods = template_digest(item), label
        terms.append(label)
    return await kubectl.list("pods", f"--selector={','.join(terms)}")
