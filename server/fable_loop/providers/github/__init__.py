"""GitHub: workflow runs, check runs and commit statuses, judged together."""

from fable_loop.providers.forge.probe import ForgeProbe
from fable_loop.providers.github.reader import GitHubReader


class GitHubProbe(ForgeProbe):
    reader = GitHubReader
