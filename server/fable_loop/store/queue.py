"""Jobs in Procrastinate's tables, written on the store's connection so that each joins the change that needs it.

Every live monitor has a job at all times. A job that is taken from a worker gets a new id, so that a worker which
comes back from a freeze cannot finish its successor's.
"""

from fable_loop.core.text import digest
from fable_loop.store.database import Database
from fable_loop.store.loops import encode

MONITOR, CHANNEL = "monitor", "channel"
ANY_MACHINE = "any"
# Moving a monitor costs as much as several looks, so a worker keeps up to this many times its share.
_UNEVEN = 1.1
_INSERT = "INSERT INTO procrastinate_jobs (queue_name, task_name, priority, lock, queueing_lock, args, scheduled_at)"


def queue_of(machine: str) -> str:
    """Procrastinate names a channel after it, and PostgreSQL allows those only 63 bytes."""
    return f"on {digest(machine)}" if machine else ANY_MACHINE


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, task: str, name: str, machine: str = "", at: float | None = None) -> None:
        """Unless one is waiting already. Jobs of one name run one at a time, and messages go before monitors."""
        self._database.run(
            f"{_INSERT} VALUES (?1, ?2, ?3, ?4, ?4, ?5, to_timestamp(?6)) ON CONFLICT DO NOTHING",
            *(queue_of(machine), task, task == CHANNEL, f"{task} {name}", encode({"name": name}), at),
        )

    def has_worker(self, worker: int) -> bool:
        """False once it has been taken for dead."""
        return bool(self._database.one("SELECT 1 FROM procrastinate_workers WHERE id = ?", worker))

    def has_more_than_its_share(self, worker: int | None) -> bool:
        own, running, workers = self._database.one(
            "SELECT count(*) FILTER (WHERE worker_id = ?), count(*), (SELECT count(*) FROM procrastinate_workers)"
            " FROM procrastinate_jobs WHERE status = 'doing'",
            worker,
        )
        return bool((own - 1) * workers > _UNEVEN * running)

    def drop_worker(self, worker: int) -> None:
        self._database.run("SELECT procrastinate_unregister_worker_v1(?)", worker)

    def retry_stalled(self, seconds: float) -> int:
        """Queue again the jobs of workers that have left, or been silent for this long. Returns how many."""
        self._database.run("SELECT procrastinate_prune_stalled_workers_v1(?)", seconds)
        return self._database.run(
            "WITH stalled AS (DELETE FROM procrastinate_jobs WHERE id IN (SELECT id FROM procrastinate_jobs"
            " WHERE status = 'doing' AND worker_id IS NULL FOR UPDATE SKIP LOCKED) RETURNING *)"
            f" {_INSERT} SELECT queue_name, task_name, priority, lock, lock, args, NULL FROM stalled"
            " ON CONFLICT DO NOTHING"
        )

    def has_work_for(self, machine: str) -> bool:
        """Work that no other machine may do."""
        return bool(
            self._database.one("SELECT 1 FROM procrastinate_jobs WHERE queue_name = ? LIMIT 1", queue_of(machine))
        )
