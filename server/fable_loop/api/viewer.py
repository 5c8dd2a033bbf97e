"""What a person may look at. Nothing here changes the store: news stays unread, and no loop is settled."""

from itertools import pairwise
from typing import TYPE_CHECKING

from fable_loop.api import history, jobs
from fable_loop.api.logs import stored_log
from fable_loop.core.durations import show_instant
from fable_loop.core.permit import LOCAL
from fable_loop.core.search import Query, read_query
from fable_loop.core.text import strip_controls
from fable_loop.core.types import Json
from fable_loop.monitors.overview import overview
from fable_loop.runtime.records import folded
from fable_loop.store.job_folder import Jobs
from fable_loop.store.listing import list_loops, status_of
from fable_loop.store.store import Store

if TYPE_CHECKING:
    from fable_loop.api.service import Service


class Viewer:
    """For this machine's user, who also sees what was made over HTTP."""

    def __init__(self, service: "Service", store: Store, own_jobs: Jobs) -> None:
        self._service, self._store, self._jobs = service, store, own_jobs

    def now(self) -> float:
        return self._store.clock.wall()

    def listing(self) -> Json:
        """As `list_loops`, with every person's."""
        seen = self._listing_of(LOCAL)
        for person in self._store.tokens.people():
            seen |= {key: seen[key] + value for key, value in self._listing_of(person).items() if key != "worker"}
        return seen

    def _listing_of(self, person: int) -> Json:
        monitors = overview(self._store, self._service.paths, person=person, mark_read=False)
        return list_loops(self._store.database, self.now(), person=person) | monitors

    def current(self) -> Json:
        """Monitors, unread news, the worker, and the loops and jobs that have not ended."""
        seen = self.listing()
        return seen | {
            "loops": [loop for loop in seen["loops"] if loop["status"] != "stopped"],
            "jobs": [job for job in jobs.listing(self._jobs) if job["status"] == "running"],
        }

    def search(self, text: str, outcome: str, since: str, page: int) -> Json:
        """With no filter, what has ended and is part of nothing else."""
        query = read_query(text, outcome, since, page, self.now())
        if query == Query(page=page):
            query = Query(page=page, only_ended=True)
        found_jobs = jobs.matching(self._jobs, query, self._service.secrets.redact)
        return history.find(self._store, query, found_jobs, person=None)

    def loop(self, loop_id: str) -> Json:
        """Its summary, with whether anyone is watching it and what it belongs to."""
        loop, summary = self._service.find(loop_id), self._service.summary(loop_id)
        members = [member | self._watching(member["loop_id"]) for member in summary.get("members", ())]
        return summary | {
            **self._watching(loop.id),
            **({"members": members} if members else {}),
            "given_budget": loop.given["budget"],
            "handed_to": [monitor.id for monitor in self._store.monitors.of_source(loop.id)],
        }

    def _watching(self, loop_id: str) -> Json:
        status = status_of(self._store.database, self.now(), loop_id)
        return {"status": status, "updated_at": show_instant(self._service.find(loop_id).state.updated_at)}

    def polls(self, loop_id: str, most: int) -> list[Json]:
        loop = self._service.find(loop_id)
        return self._store.loops.iterations(loop.key, max(0, loop.state.polls - most))

    def runs(self, loop_id: str) -> list[Json]:
        """Like polls folded together, each with when it began and, but for the last, when the next did."""
        runs = folded(self._store, loop := self._service.find(loop_id))
        for run in runs:
            if "at" not in run:
                run["at"] = show_instant(self._store.loops.iterations(loop.key, run["n"] - 1, 1)[0]["at"])
        return [run | {"until": following.get("at")} for run, following in pairwise([*runs, {}])]

    def monitor(self, monitor_id: str) -> Json:
        monitor = self._service.monitors.record(monitor_id)
        return monitor | {"loops": [loop | self._watching(loop["loop_id"]) for loop in monitor["loops"]]}

    def job(self, job_id: str) -> Json:
        return self._service.job_record(job_id)

    def output(self, job_id: str) -> str:
        return strip_controls(self._service.secrets.redact(self._jobs.find(job_id)[0].output()))

    def log(self, loop_id: str, name: str) -> Json:
        name, text, names = stored_log(self._store, self._service.find(loop_id), name)
        return {"names": names, "name": name, "text": strip_controls(text)}
