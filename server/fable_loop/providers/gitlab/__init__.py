"""GitLab: a commit's pipelines, those of its merge request, and the pipelines that they trigger."""

from fable_loop.core.errors import Refusal
from fable_loop.core.targets.ci import CiTarget
from fable_loop.probing.context import Context
from fable_loop.providers.forge.probe import ForgeProbe
from fable_loop.providers.gitlab.hosts import GitLab
from fable_loop.providers.gitlab.memory import GitLabMemory
from fable_loop.providers.gitlab.reader import GitLabReader


class GitLabTarget(CiTarget):
    pull_sign, run_word = "!", "pipeline"


class GitLabProbe(ForgeProbe):
    forge = GitLab()
    target_model = GitLabTarget
    memory_model = GitLabMemory
    reader = GitLabReader
    pull_probe = f"{__name__}.pulls:GitLabPullProbe"

    async def pin(self, context: Context) -> CiTarget:
        target = await super().pin(context)
        if target.required_only:
            raise Refusal("GitLab has no required checks: remove required_only, or name jobs in checks.")
        if (target.min_attempt or 1) > 1:
            raise Refusal("GitLab has no attempts, as a retry reopens the same pipeline: give after, not min_attempt.")
        return target
