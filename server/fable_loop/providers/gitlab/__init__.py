"""GitLab: a commit's pipelines, those of its merge request, and the pipelines that they trigger."""

from fable_loop.providers.forge.probe import ForgeProbe
from fable_loop.providers.gitlab.memory import GitLabMemory
from fable_loop.providers.gitlab.reader import GitLabReader


class GitLabProbe(ForgeProbe):
    memory_model = GitLabMemory
    reader = GitLabReader
