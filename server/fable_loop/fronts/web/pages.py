"""The dashboard's pages. Looking changes nothing: news stays unread for the next chat."""

from datetime import datetime

import jinja2

from fable_loop.api.service import Service, is_monitor
from fable_loop.core.durations import show_duration
from fable_loop.core.text import count
from fable_loop.fronts.web.timeline import meters_of, timeline_of
from fable_loop.render import monitor as monitor_text
from fable_loop.render import result as text

_POLLS_DRAWN = 300


class Pages:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        self._templates.filters.update(duration=show_duration, count=count, moment=_moment)
        self._templates.globals.update(worker_text=monitor_text.worker_text)

    def named(self, name: str) -> str:
        if name == "style.css":
            return self._render(name)
        if not name:
            return self._index()
        if is_monitor(name):
            monitor = self._service.monitors.record(name)
            return self._render("monitor.html", monitor=monitor, live=not monitor["stop_reason"])
        return self._loop(name)

    def problem(self, why: str) -> str:
        return self._render("problem.html", why=why)

    def _index(self) -> str:
        merged = self._service.peek()
        # A loop that was defined only to be handed off has nothing to show.
        merged["loops"] = [loop for loop in merged["loops"] if loop["polls"] or loop["stop_reason"] != "handed_off"]
        return self._render("index.html", live=True, **merged)

    def _loop(self, loop_id: str) -> str:
        service = self._service
        record = service.summary(loop_id)
        polls = service.latest_iterations(loop_id, _POLLS_DRAWN)
        return self._render(
            "loop.html",
            record=record,
            live=not service.lifetime(loop_id).finished,
            headline=text.headline(record),
            evidence=list(text.evidence(record)),
            timeline=polls and timeline_of(record, polls),
            meters=meters_of(record, service.given(loop_id)["budget"]),
            runs=service.folded_iterations(loop_id),
        )

    def _render(self, template: str, **values: object) -> str:
        return self._templates.get_template(template).render(values)


def _moment(at: str | float) -> str:
    """In this machine's time zone."""
    moment = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at)
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
