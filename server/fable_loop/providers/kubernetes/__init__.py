"""Rollouts, jobs, pods and custom resources, read through the user's kubectl."""

from fable_loop.providers.kubernetes.probe import KubernetesProbe as PROBE

__all__ = ["PROBE"]
