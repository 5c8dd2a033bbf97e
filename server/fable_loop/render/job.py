"""Jobs as text."""

import json

from fable_loop.core.durations import show_duration
from fable_loop.core.jobs import LOST, Job
from fable_loop.core.text import quote, quote_block
from fable_loop.render.result import QUOTED, Record


def job_line(job: Record) -> str:
    if job["status"] == "lost":
        how = "lost, with no exit status"
    elif job["status"] == "running":
        how = f"running for {show_duration(job['elapsed_seconds'])}"
    else:
        how = f"{job['status']} ({job['ending']}) after {show_duration(job['elapsed_seconds'])}"
    return f"{job['job_id']} {quote(job['command'], 100)}: {how}"


def job_text(job: Record) -> str:
    lines = [f"{job_line(job)}.", f"Started {job['started_at'][:19]}Z in {quote(job['cwd'], 300)}."]
    if job["status"] == "lost":
        lines.append(LOST)
    if job["last_lines"]:
        lines += [f"Its output ends ({QUOTED}):", quote_block("\n".join(job["last_lines"]))]
    if job["status"] == "running":
        lines.append(how_to_wait(job["job_id"]))
    return "\n".join(lines)


def how_to_wait(job_id: str, **more: str) -> str:
    call = {"probe": {"type": "job", "job": job_id}, **more, "budget": {"timeout": "20m"}, "run": True}
    flags = "".join(f" --{name} {value}" for name, value in more.items())
    return f"To wait: define_loop {json.dumps(call)}, or `fable-loop job {job_id}{flags} --timeout 20m`."


def already_running(job: Record) -> str:
    return (
        f"ALREADY RUNNING: this command has run here for {show_duration(job['elapsed_seconds'])} as {job['job_id']}, "
        f"so no second was started. It may not see later edits: to start afresh, `fable-loop stop {job['job_id']}`."
    )


def in_foreground(job: Job, client: str) -> str:
    ports = " Nothing outside this command can reach its ports." if job.hidden_ports and job.awaits_ready else ""
    return (
        f"{job.id} stays in the foreground until it ends, as {client}'s sandbox kills what a command leaves behind. "
        f"If it takes long, run this in your client's background mode.{ports} "
        f"{how_to_wait(job.id, until='ready') if job.awaits_ready else how_to_wait(job.id)}"
    )


def stopped(job: Record) -> str:
    if not job["had_processes"]:
        return f"Nothing to stop: no process of it can be seen. {job_line(job)}."
    if job["status"] == "stopped":
        return f"{job_line(job)}."
    return f"Stopped what it had left running. {job_line(job)}."


def not_a_loop(job_id: str) -> str:
    return f"{job_id} is a job, not a loop. {how_to_wait(job_id)} To end it: `fable-loop stop {job_id}` in your shell."
