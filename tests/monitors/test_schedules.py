from datetime import UTC, date, datetime, timedelta
from itertools import pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest

from fable_loop.core.cron import fires, next_fire
from fable_loop.core.errors import Refusal
from fable_loop.core.monitor_request import MonitorRequest

ZONES = ["America/New_York", "Europe/London", "Asia/Tokyo"]
DAYS = [date(2027, 1, 1) + timedelta(days) for days in range(365)]
# The hour that the clocks leave out in 2027, by the published rules.
LEFT_OUT = {"America/New_York": (date(2027, 3, 14), 2), "Europe/London": (date(2027, 3, 28), 1)}


def year_of(expression, zone):
    """As a monitor asks: anew after each run, a little late."""
    at, end = (datetime(year, 1, 1, tzinfo=ZoneInfo(zone)).timestamp() - 1 for year in (2027, 2028))
    while (at := next_fire(expression, zone, at + 0.3)) <= end:
        yield datetime.fromtimestamp(at, ZoneInfo(zone))


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    ("expression", "hours", "minute", "weekdays"),
    [
        ("0 9 * * MON-FRI", [9], 0, range(5)),
        ("30 1 * * *", [1], 30, range(7)),
        ("30 2 * * *", [2], 30, range(7)),
        ("15 */2 * * *", range(0, 24, 2), 15, range(7)),
        ("*/60 1 * * sun", [1], 0, [6]),
    ],
)
def test_a_year_of_runs_has_none_doubled_or_skipped(zone, expression, hours, minute, weekdays):
    expected = [
        (day, hour + 1, 0) if LEFT_OUT.get(zone) == (day, hour) else (day, hour, minute)
        for day in DAYS
        if day.weekday() in weekdays
        for hour in hours
    ]
    assert [(at.date(), at.hour, at.minute) for at in year_of(expression, zone)] == expected


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("expression", ["10 * * * *", "10 0-23 * * *"])
def test_an_hourly_schedule_runs_every_real_hour_all_year(zone, expression):
    start = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
    times = takewhile(lambda at: at < start + 365 * 86400, fires(expression, zone, start))
    assert {later - earlier for earlier, later in pairwise(times)} == {3600}


def test_nine_in_the_morning_follows_daylight_saving():
    def utc_hours(zone):
        return [at.astimezone(UTC).hour for at in year_of("0 9 15 1,7 *", zone)]

    assert [utc_hours(zone) for zone in ZONES] == [[14, 13], [9, 8], [0, 0]]


def test_asking_inside_the_repeated_hour_does_not_run_it_again():
    second_pass = datetime(2027, 11, 7, 6, 10, tzinfo=UTC).timestamp()
    assert next_fire("30 1 * * *", ZONES[0], second_pass) == datetime(2027, 11, 8, 6, 30, tzinfo=UTC).timestamp()


def request(**given):
    return MonitorRequest.parse({"loop_id": "loop_1", "expires": "1d", **given})


def test_schedules_are_read_as_people_type_them():
    given = request(cron=" @Daily ", timezone=" america/new york", repeat=True, notify="team")
    assert (given.cron, given.timezone, given.notify) == ("0 0 * * *", "America/New_York", ("team",))
    assert request(expires="2030-01-31").expires == datetime(2030, 1, 31, 23, 59, 59)
    assert request(expires="2030-01-31t10:00z").expires == datetime(2030, 1, 31, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"expires": None}, "expires is required"),
        ({"expires": "never"}, "not a duration"),
        ({"expires": "2030-02-31"}, "a date"),
        ({"every": "1h"}, "state repeat"),
        ({"cron": "0 9 * * *"}, "state repeat"),
        ({"repeat": True}, "needs a schedule"),
        ({"every_time": True}, "needs repeat"),
        ({"every": "1h", "cron": "0 9 * * *", "repeat": True}, "not both"),
        ({"cron": "0 0 9 * * *", "repeat": True}, "5 fields, not 6"),
        ({"cron": "0 25 * * *", "repeat": True}, "bad hour"),
        ({"cron": "0 0 30 2 *", "repeat": True}, "bad day-of-month"),
        ({"cron": "0 0 */31 2 1#2", "repeat": True}, "never comes"),
        ({"timezone": "Tokyo"}, 'did you mean "Asia/Tokyo"'),
        ({"timezone": "PST"}, "write one such as"),
        ({"timezone": "Europe/Londn"}, 'did you mean "Europe/London"'),
        ({"timezone": "../../etc/passwd"}, "not an IANA time zone"),
    ],
)
def test_a_request_with_no_single_meaning_is_refused(given, said):
    with pytest.raises(Refusal, match=said):
        request(**given)
