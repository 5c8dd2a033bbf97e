"""The ids of loops, monitors and jobs: the kind, then twelve hexadecimal digits."""

import re


def id_pattern(*kinds: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(kinds)})_[0-9a-f]{{12}}")


def plain_id(written: str) -> str:
    return written.strip().lower()


def is_job(some_id: str) -> bool:
    return plain_id(some_id).startswith("job_")


def is_monitor(some_id: str) -> bool:
    return plain_id(some_id).startswith("monitor_")
