"""The words about monitors, shared by every front."""

from collections.abc import Iterator
from datetime import datetime

from fable_loop.core.durations import show_duration
from fable_loop.core.text import count, one_line, quote
from fable_loop.render.calls import CallStyle, tool_call
from fable_loop.render.result import QUOTED, Record, evidence, headline

_CONDITIONS = {
    "passing": "passing",
    "failing": "FAILING",
    "flapping": "FLAPPING",
    "unmet": "NOT MET",
    "cancelled": "cancelled at the target",
    "unseen": "CANNOT SEE it",
}
_QUOTED_IN_LIST = 4


def created_text(monitor: Record, call: CallStyle = tool_call) -> str:
    look, name, worker = monitor["first_look"], monitor["monitor_id"], monitor["worker"]
    is_blind = "trouble" in monitor or (look and look["outcome"] == "error")
    if monitor["stop_reason"]:
        first = f"NOT MONITORING: {name} has already ended ({monitor['stop_reason']})."
        last = look["next_action"]["text"] if look and not monitor["repeat"] else "Tell the user."
        return "\n".join([first, *_first_look(monitor, call), f"Next: {last}"])
    if not look and worker["status"] != "running":
        first, last = f"NOT WATCHING YET: {name} is stored, but no worker is running.", "Tell the user."
    elif is_blind:
        first = f"CANNOT SEE: {name} is set up, but the worker could not look."
        last = f"Fix the cause, and it recovers by itself; or stop it: {call('cancel_loop', {'loop_id': name})}"
    elif not look or look.get("last_classification") in (None, "unknown", "retryable_error"):
        first = f"MONITORING, UNPROVEN: {name} is set up, but has had no answer that it understands yet."
        last = f"If the probe or its states are wrong, define it again, after {call('cancel_loop', {'loop_id': name})}"
    else:
        first = f"MONITORING: {name} watches {one_line(monitor['label'])}."
        last = f"Nothing to wait for. To stop it: {call('cancel_loop', {'loop_id': name})}"
    lines = [first, *_first_look(monitor, call), *_plan(monitor), *_destinations(monitor), _lifetime(worker)]
    if others := monitor["other_monitors"]:
        lines.append(f"{', '.join(others[-3:])} also watches this loop: cancel that, or its news comes twice.")
    if worker["status"] != "running":
        lines.append(worker_text(worker))
    return "\n".join([*lines, f"Next: {last}"])


def _first_look(monitor: Record, call: CallStyle) -> Iterator[str]:
    look = monitor["first_look"]
    if "trouble" in monitor:
        yield monitor["trouble"]
    elif look and look["stop_reason"]:
        yield f"First look, by the worker ({look['loop_id']}): {headline(look)}"
    elif look and "last_classification" in look:
        yield f"First look, by the worker ({look['loop_id']}): {look['last_classification']}."
    elif look and "retry_at" in look:
        yield f"No look yet: the target asked for none before {look['retry_at']}."
    else:
        yield "The first look has no answer yet, so the probe is not known to work."
    if look:
        yield from evidence(look)
        if "logs" in look and look["outcome"] == "failure":
            yield f"Its log: {call('read_log', {'loop_id': look['loop_id']})}"


def _plan(monitor: Record) -> Iterator[str]:
    if "machine" in monitor:
        yield f"Only a worker on {quote(monitor['machine'])} runs it, as its probe means that machine."
    times = ", ".join(map(_moment, monitor["next_times"]))
    upcoming = f" Next times: {times}." if times else "" if monitor["stop_reason"] else " None falls before it expires."
    yield f"{'Runs' if monitor['repeat'] else 'Looks'} {monitor['schedule']}.{upcoming}"
    yield f"Expires {_moment(monitor['expires'])} ({monitor['timezone']})."
    if not monitor["repeat"]:
        yield "It tells once, when the loop ends or the monitor expires."
    elif monitor["every_time"]:
        yield "It tells after every run, and on expiry."
    elif monitor["definition"].get("until") == "changed":
        yield "It tells of each change, when it cannot look, and on expiry."
    else:
        twice = " (a state must be seen twice in a row) or flaps" if monitor["damped"] else ""
        yield f"It tells if the first run is no success, when the outcome changes{twice}, and on expiry."
    if left := monitor.get("budget_left"):
        limits = ", ".join(f"{name} {value}" for name, value in left.items())
        yield f"Left for the whole monitor, which ends early if one runs out: {limits}."


def _destinations(monitor: Record) -> Iterator[str]:
    inbox = "the inbox that list_loops shows"
    if monitor.get("wakes"):
        inbox += ", and wakes you while this conversation is open"
    if monitor["notify"]:
        yield f"News goes to {', '.join(map(quote, monitor['notify']))} and to {inbox}."
    elif monitor.get("channels"):
        yield f"News goes only to {inbox}; notify could name {one_line(', '.join(map(quote, monitor['channels'])))}."
    else:
        yield f"News goes only to {inbox}. For chat, e-mail or phone, a person runs `fable-loop channel add NAME`."
    for channel, problem in monitor.get("channel_problems", {}).items():
        yield f"The worker could NOT use the channel {quote(channel)} at the start: {problem}."


def _lifetime(worker: Record) -> str:
    if worker.get("is_shared"):
        return "It is kept in the shared database, and looks while a worker that may run it is up."
    if worker["survives_reboot"]:
        reboot = "It survives a reboot."
    elif worker.get("resident"):
        reboot = "It survives a reboot only if whatever runs `fable-loop worker` starts it again."
    else:
        reboot = "After a reboot it waits for the next use of fable-loop; `fable-loop worker install` fixes that."
    return (
        f"{reboot} It looks only while this machine is awake; "
        "the alternative is an always-on server (`fable-loop serve --http`)."
    )


def _moment(written: str) -> str:
    moment = datetime.fromisoformat(written)
    return f"{moment:%a %Y-%m-%d %H:%M}" + (f":{moment:%S}" if moment.second else "")


def monitor_text(monitor: Record) -> str:
    spent = [count(monitor["polls"], "poll"), count(monitor["requests"], "request")]
    spent += [f"cost {monitor['cost']}"] if "cost" in monitor else []
    runs = f"{count(monitor['occurrences'], 'run')}; " if monitor["repeat"] else ""
    lines = [f"{monitor['monitor_id']} {one_line(monitor['label'])}: {_standing(monitor, monitor['worker'])}."]
    if not monitor["stop_reason"]:
        lines += [*_plan(monitor), *_destinations(monitor)]
    lines.append(f"So far: {runs}{', '.join(spent)}, counting {monitor['source_loop_id']}.")
    for gap in monitor.get("gaps", ())[-3:]:
        merged = f"; {count(gap['missed_runs'], 'missed run')} merged into one" if "missed_runs" in gap else ""
        lines.append(f"Not watched for {show_duration(gap['seconds'])} from {gap['from']}{merged}.")
    if monitor["loops"]:
        endings = (f"{loop['loop_id']} {loop['stop_reason'] or 'running'}" for loop in monitor["loops"])
        lines.append(f"Latest loops, newest first: {', '.join(endings)}.")
    lines += event_lines("Events", monitor["events"])
    if not monitor["stop_reason"] or monitor["worker"]["failing_channels"]:
        lines.append(worker_text(monitor["worker"]))
    return "\n".join(lines)


def overview_text(overview: Record) -> str:
    """Empty when there is nothing to say of monitors."""
    worker, lines = overview["worker"], event_lines("Unread events", overview["events"])
    if more := overview["more_unread_events"]:
        lines.append(f"{count(more, 'more unread event')}: list again to read on.")
    if overview["monitors"]:
        lines.append("Monitors:")
    for monitor in overview["monitors"]:
        line = f"{monitor['monitor_id']} {one_line(monitor['label'], 80)}: {_standing(monitor, worker)}"
        if "next_look_in_seconds" in monitor and worker["status"] == "running":
            line += f"; next look in {show_duration(monitor['next_look_in_seconds'])}"
        if not monitor["stop_reason"]:
            line += f"; expires in {show_duration(monitor['expires_in_seconds'])}"
        lines.append(line)
    if more := overview["more_live_monitors"]:
        lines.append(f"… and {count(more, 'more live monitor')}.")
    if lines or worker["status"] != "idle":
        lines.append(worker_text(worker))
    return "\n".join(lines)


def worker_text(worker: Record) -> str:
    ago = worker["heartbeat_seconds_ago"]
    beat = "no heartbeat yet" if ago is None else f"last heartbeat {show_duration(ago)} ago"
    if worker["status"] == "running":
        line = f"Worker: running{' as process ' + str(worker['pid']) if 'pid' in worker else ''}, {beat}."
    elif worker["status"] == "idle":
        line = "Worker: not running, as it has nothing to do."
    elif worker["status"] == "starting":
        line = f"Worker: was NOT RUNNING ({beat}), and is being started. List again to see that it has."
    else:
        log = f"; if this stays, {worker['log']} may say why" if "log" in worker else ""
        again = "Listing loops starts it again, as does `fable-loop worker start`"
        line = f"Worker: NOT RUNNING ({beat}), so nothing is being watched. {again}{log}."
    failing = (
        f"Channel {quote(each['channel'])} is FAILING, with {count(each['waiting'], 'event')} waiting: {each['error']}."
        for each in worker["failing_channels"]
    )
    return "\n".join([line, *failing])


def _standing(monitor: Record, worker: Record) -> str:
    if monitor["stop_reason"]:
        return f"stopped, {monitor['stop_reason']}"
    if worker["status"] != "running":
        return "NOT WATCHED, as no worker is running"
    if "trouble" in monitor:
        return f"CANNOT RUN: {quote(monitor['trouble'], 200)}"
    if "condition" in monitor:
        return f"live, {_CONDITIONS[monitor['condition']]}"
    return f"live, last seen {quote(monitor['state'], 60)}" if "state" in monitor else "live, no answer yet"


def event_lines(title: str, events: list[Record]) -> list[str]:
    lines = [f"{title} (lines with > are {QUOTED}):"] if events else []
    for event in events:
        ids = ", ".join(filter(None, (event["stop_reason"], event["monitor_id"], event.get("loop_id"))))
        sent = "".join(f" {quote(channel)}: {status}." for channel, status in event.get("deliveries", {}).items())
        link = f" {event['link']}" if event["link"] and event["link"] not in event["label"] else ""
        lines.append(f"{event['at'][:19]}Z {event['title']} {event['label']}: {event['text']} ({ids}){link}{sent}")
        lines += (f"> {line}" for line in event["quoted"][:_QUOTED_IN_LIST])
    return lines
