"""GitHub: workflow runs, check runs and commit statuses, judged together."""

from fable_loop.providers.forge.probe import ForgeProbe
from fable_loop.providers.github.hosts import GitHub
from fable_loop.providers.github.memory import GitHubMemory
from fable_loop.providers.github.reader import GitHubReader


class GitHubProbe(ForgeProbe):
    forge = GitHub()
    memory_model = GitHubMemory
    reader = GitHubReader
    pull_probe = f"{__name__}.pulls:GitHubPullProbe"
