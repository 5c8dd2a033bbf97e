"""Rollouts, jobs, pods and custom resources, read through the user's kubectl.

A look runs kubectl up to four times, and each run counts as a request. Beyond the manual's rules:

- `Available` alone is never a sign of readiness, and a fault in the status outweighs even a named `condition`.
- A StatefulSet need only be updated down to its partition. A Job's failed pods that will be retried are pending, and so
  is a Job that Kueue holds. One that its TTL removes between two looks is `unknown_state`.
- A workload that was already scaled to zero is a success, or `blocked` if `image` is given.
- After a rollback that ended before the wait, `image` has 60 s to be applied again, or the whole wait if the rollback
  is over 5 minutes old.
- A container that has restarted must stay up for 30 s.
- A list of pods or revisions over 5 MB counts as one that may not be read.
"""
