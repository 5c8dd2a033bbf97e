"""Reads that both the verdict and its evidence need."""

from urllib.parse import quote as escape

from fable_loop.providers.forge.api import Api
from fable_loop.providers.gitlab.units import Job


def project_path(project: object) -> str:
    return f"/projects/{escape(str(project), safe='')}"


async def jobs_at(api: Api, path: str, *, lazily: bool = False) -> list[Job]:
    """The last try of each."""
    jobs = (job for page in await api.pages(path, list[Job], lazily=lazily) for job in page)
    return list({job.name: job for job in sorted(jobs, key=lambda job: job.id)}.values())
