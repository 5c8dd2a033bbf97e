"""The webhooks' events that concern a commit's CI."""

from fable_loop.core.topics import Repository, Topics
from fable_loop.providers.forge.memory import ForgeMemory


def ci_topics(forge: str, memory: ForgeMemory, *, minds_pushes: bool) -> Topics:
    repository = Repository(forge, memory.repo)
    news, rare = [repository.commit(memory.sha)], []
    if memory.pr:
        news.append(repository.pull_checks(memory.pr))
        rare.append(repository.pull(memory.pr))
    elif minds_pushes:
        rare.append(repository.branch(memory.branch))
    return Topics(tuple(news), tuple(rare), repository.checks())
