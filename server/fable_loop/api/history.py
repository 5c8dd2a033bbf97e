"""Finding what happened, among loops and jobs. It needs only the store, so that `fable-loop list` starts quickly."""

import os
from contextlib import closing
from functools import cache
from heapq import merge
from pathlib import Path
from typing import TYPE_CHECKING

from fable_loop.api import jobs
from fable_loop.api.overview import open_store
from fable_loop.config.paths import Paths
from fable_loop.core.permit import LOCAL
from fable_loop.core.search import PER_PAGE, Query, read_query
from fable_loop.core.types import Json
from fable_loop.monitors.overview import revive_worker
from fable_loop.store.job_folder import Jobs
from fable_loop.store.listing import found_loops
from fable_loop.store.search import matching
from fable_loop.store.store import Store

if TYPE_CHECKING:
    from fable_loop.admission.secrets import Secrets


def find(store: Store, query: Query, found_jobs: list[Json], *, person: int | None) -> Json:
    """One page of the loops and the jobs together, newest first."""
    before = (query.page - 1) * PER_PAGE
    # However the two interleave, this many loops are on earlier pages.
    skipped = max(0, before - len(found_jobs))
    keys = matching(store.database, query, skipped, before - skipped + PER_PAGE + 1, person=person)
    loops = found_loops(store.database, store.clock.wall(), keys, query)
    rest = list(merge(loops, found_jobs, key=lambda each: each["created_at"], reverse=True))[before - skipped :]
    shown = rest[:PER_PAGE]
    return {
        "loops": [each for each in shown if "loop_id" in each],
        "jobs": [each for each in shown if "job_id" in each],
        "page": query.page,
        "next_page": query.page + 1 if rest[PER_PAGE:] else None,
    }


def search(text: str | None, outcome: str | None, since: str | None, page: int) -> Json:
    with closing(open_store(paths := Paths.of_user())) as store:
        revive_worker(store, paths)
        query = read_query(text, outcome, since, page, store.clock.wall())
        return find(store, query, jobs.matching(Jobs.of(paths, Path.cwd()), query, _redact), person=LOCAL)


def _redact(text: str) -> str:
    return _secrets().redact(text)


@cache
def _secrets() -> "Secrets":
    from fable_loop.admission.secrets import Secrets

    return Secrets(os.environ)
