"""The dashboard's pages. Looking changes nothing: news stays unread for the next chat."""

import re
from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlencode

import jinja2

from fable_loop.api.service import Service
from fable_loop.core.durations import show_duration
from fable_loop.core.errors import Refusal
from fable_loop.core.ids import is_job, is_monitor
from fable_loop.core.jobs import LOST
from fable_loop.core.stops import EXIT_CODES
from fable_loop.core.text import count
from fable_loop.fronts.web import timeline, words
from fable_loop.render.history import newest_first

ASSETS = {"style.css": "text/css", "live.js": "text/javascript"}
_POLLS_DRAWN = 300
_FILTERS = ("search", "outcome", "since")
_PERIODS = {"1h": "Last hour", "today": "Today", "1d": "Last 24 hours", "7d": "Last 7 days"}


class Pages:
    def __init__(self, service: Service, root: str = "/") -> None:
        self._viewer = service.viewer()
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        self._templates.filters.update(duration=show_duration, count=count, moment=_moment, with_link=words.with_link)
        # An address from outside becomes a link only if it can run no script.
        self._templates.tests["web_address"] = lambda link: bool(link and re.match("https?://", link))
        self._templates.globals.update(root=root, words=words, marks=timeline.MARKS, kind_of=timeline.kind_of)

    def named(self, path: str, asked: Mapping[str, str] = {}) -> str:
        """Raises `Refusal` if there is no such page."""
        viewer = self._viewer
        match path.removesuffix("/").split("/"):
            case [""]:
                return self._index(asked)
            case [name] if name in ASSETS:
                return self._render(name)
            case [name] if is_monitor(name):
                return self._render("monitor.html", monitor=viewer.monitor(name))
            case [name] if is_job(name):
                return self._render("job.html", job=viewer.job(name), lost=LOST)
            case [name]:
                return self._loop(name)
            case [name, "log"] if is_job(name):
                job = viewer.job(name)
                return self._render("log.html", id=job["job_id"], label=job["command"], text=viewer.output(name))
            case [name, "log"]:
                loop, log = viewer.loop(name), viewer.log(name, asked.get("name", ""))
                return self._render("log.html", id=loop["loop_id"], label=words.title(loop), **log)
        raise Refusal("There is no such page.")

    def not_found(self, path: str) -> str:
        return self._render("problem.html", missing=path)

    def problem(self, why: str) -> str:
        return self._render("problem.html", why=why)

    def _index(self, asked: Mapping[str, str]) -> str:
        filters = {name: asked.get(name, "").strip() for name in _FILTERS}
        given = {name: value for name, value in filters.items() if value}
        page = int(asked["page"]) if re.fullmatch("[1-9][0-9]{0,5}", asked.get("page", "")) else 1
        try:
            found, mistake = self._viewer.search(filters["search"], filters["outcome"], filters["since"], page), ""
        except Refusal as refusal:
            found, mistake = {"loops": [], "jobs": [], "next_page": None}, str(refusal)
        return self._render(
            "index.html",
            **self._viewer.current(),
            filters=filters,
            is_searching=bool(given) or page > 1,
            outcomes=EXIT_CODES,
            periods=({given["since"]: given["since"]} if "since" in given else {}) | _PERIODS,
            found=newest_first(found),
            mistake=mistake,
            page=page,
            newer=page > 1 and urlencode({**given, "page": page - 1}),
            older=found["next_page"] and urlencode({**given, "page": page + 1}),
        )

    def _loop(self, loop_id: str) -> str:
        viewer = self._viewer
        loop, polls = viewer.loop(loop_id), viewer.polls(loop_id, _POLLS_DRAWN)
        return self._render(
            "loop.html",
            record=loop,
            polls=polls,
            timeline=polls and timeline.timeline_of(loop, polls),
            meters=timeline.meters_of(loop),
            rows=polls and timeline.rows_of(loop, viewer.runs(loop_id)),
        )

    def _render(self, template: str, **values: object) -> str:
        return self._templates.get_template(template).render(values, now=self._viewer.now())


def _moment(at: str | float) -> str:
    """In this machine's time zone, which it names."""
    moment = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at)
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
