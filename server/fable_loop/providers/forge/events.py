"""The webhooks' events that concern a commit's CI."""

from fable_loop.core.topics import Repository, Topics
from fable_loop.providers.forge.memory import ForgeMemory


def ci_topics(forge: str, memory: ForgeMemory, *, minds_pushes: bool, minds_jobs: bool) -> Topics:
    repository = Repository(forge, memory.repo)
    news, rare, minor = [repository.commit(memory.sha)], list[str](), list[str]()
    if memory.pr:
        news.append(repository.pull_checks(memory.pr))
        rare.append(repository.pull(memory.pr))
    elif minds_pushes:
        rare.append(repository.branch(memory.branch))
    # When the last job passes, its run ends a moment later, and one look will do for both.
    (news if minds_jobs else minor).append(repository.passed_job(memory.sha))
    return Topics(tuple(news), tuple(rare), tuple(minor), repository.checks())
