"""Generated families of pipelines: the verdict agrees with the states that GitLab works out for them."""

import random

import pytest

from tests.fakes.gitlab import FakeGitLab, Job
from tests.providers.forges import scripted

ENDINGS = {"failed": "terminal_failure", "canceled": "target_cancelled", "manual": "blocked"}


def generated(lab, sha, chance, depth=0):
    """The pipeline, and the endings that it and those it triggers call for."""
    jobs, endings = [Job("build")], set()
    for number in range(chance.randint(1, 3)):
        job = Job(f"job {depth}.{number}", chance.choice([0, 25]), allow_failure=chance.random() < 0.3)
        if depth < 2 and chance.random() < 0.3:
            job.downstream, below = generated(lab, sha, chance, depth + 1)
        else:
            job.status = chance.choices(["success", "skipped", *ENDINGS], [8, 1, 1, 1, 1])[0]
            job.posted = job.status in ("success", "failed") and chance.random() < 0.3
            below = {ENDINGS[job.status]} if job.status in ENDINGS else set()
        jobs.append(job)
        endings |= set() if job.allow_failure else below
    return lab.pipeline(sha, jobs, source="parent_pipeline" if depth else "push"), endings


@pytest.mark.parametrize("seed", range(25))
@scripted(FakeGitLab)
async def test_green_only_if_every_pipeline_that_counts_is(lab, wait, seed):
    head, endings = generated(lab, lab.push("feature"), random.Random(seed))
    lab.merge_request(3, "feature", head_pipeline=head)
    assert (await wait(pr=3, timeout="2m", grace=30)).reason in (endings or {"condition_met"})
