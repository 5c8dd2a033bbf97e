"""Gitea and Forgejo: a commit's statuses and Actions runs."""

from fable_loop.core.errors import Refusal
from fable_loop.core.targets.ci import CiTarget
from fable_loop.probing.context import Context
from fable_loop.providers.forge.probe import ForgeProbe
from fable_loop.providers.gitea.hosts import Gitea
from fable_loop.providers.gitea.memory import GiteaMemory, GiteaTarget
from fable_loop.providers.gitea.reader import GiteaReader


class GiteaProbe(ForgeProbe):
    forge = Gitea()
    target_model = GiteaTarget
    memory_model = GiteaMemory
    reader = GiteaReader
    pull_probe = f"{__name__}.pulls:GiteaPullProbe"

    async def pin(self, context: Context) -> CiTarget:
        target = await super().pin(context)
        if (target.min_attempt or 1) > 1:
            raise Refusal("Gitea does not count a run's attempts: give after, not min_attempt.")
        is_linked = target.run_id and (self.target.url or not self.target.run_id)
        return target.changed(run_is_linked=True) if is_linked else target
