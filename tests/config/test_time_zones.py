"""A schedule in a time zone, with Azure's timer ticking in UTC."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from weaver.config.configuration import read_configuration
from weaver.config.schedules import Schedule
from weaver.errors import ConfigError

DEPLOYED = datetime(2030, 1, 1, tzinfo=UTC)


def runs(cron, zone, first, days, late=0.0):
    """The local time of each run that the ticks of some days start."""
    schedule, start = Schedule(cron=cron, time_zone=zone), datetime.fromisoformat(first).replace(tzinfo=UTC)
    ticks = takewhile(lambda at: at < start + timedelta(days), CronSim(schedule.timer(DEPLOYED), start))
    due = (schedule.due(tick + timedelta(seconds=late)) for tick in ticks)
    return [each.astimezone(ZoneInfo(zone)).strftime("%d %H:%M") for each in due if each]


@pytest.mark.parametrize("late", [0, -0.2, 40])
@pytest.mark.parametrize(
    ("cron", "zone", "first", "expected"),
    [
        ("0 0 6 * * *", "Europe/Oslo", "2030-03-30", ["30 06:00", "31 06:00", "01 06:00"]),
        ("0 30 2 * * *", "Europe/Oslo", "2030-03-30", ["30 02:30", "31 03:00", "01 02:30"]),  # it is skipped
        ("0 30 2 * * *", "Europe/Oslo", "2030-10-26", ["26 02:30", "27 02:30", "28 02:30"]),  # it comes twice
        ("30 1 * * *", "America/Chicago", "2030-11-02", ["02 01:30", "03 01:30", "04 01:30"]),
        ("0 15 2 * * *", "Australia/Lord_Howe", "2030-10-04", ["05 02:15", "06 02:30", "07 02:15"]),
        ("0 0 0 * * *", "America/Santiago", "2030-09-07", ["07 00:00", "08 01:00", "09 00:00"]),
        ("0 0 0 * * Mon", "Asia/Kathmandu", "2030-01-05", ["07 00:00"]),
        ("0 0 9 1-7 * Sunday", "Asia/Tokyo", "2030-01-05", ["06 09:00"]),
    ],
)
def test_a_daily_schedule_fires_once_across_a_change_of_the_clocks(cron, zone, first, expected, late):
    assert runs(cron, zone, first, 3, late) == expected


@pytest.mark.parametrize("first", ["2030-03-30", "2030-10-26"])
def test_an_hourly_schedule_fires_every_hour_that_passes(first):
    assert len(runs("0 10 * * * *", "Europe/Oslo", first, 3)) == 72


def test_a_tick_that_catches_up_starts_the_run_that_was_missed():
    schedule, day = Schedule(cron="0 0 6 * * *", time_zone="Europe/Oslo"), datetime(2030, 7, 1, tzinfo=UTC)
    assert schedule.due(day.replace(hour=9), expected=day.replace(hour=4)) == day.replace(hour=4)
    assert schedule.due(day.replace(hour=9), expected=day.replace(hour=5)) is None


@pytest.mark.parametrize("hour", [4, 5])
def test_a_tick_that_comes_early_is_taken_for_the_one_that_the_host_meant(hour):
    schedule = Schedule(cron="0 0 6 * * *", time_zone="Europe/Oslo")
    meant = datetime(2030, 7, 1, hour, tzinfo=UTC)
    assert schedule.due(meant - timedelta(seconds=5), meant) == (meant if hour == 4 else None)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('cron: "0 0 6 * * *", time_zone: Europe/Olso', "Use an IANA name"),
        ('cron: "0 0 6 31 2 *", time_zone: Europe/Oslo', "names no time"),
    ],
)
def test_a_schedule_that_can_never_fire_is_refused(tmp_path, keys, said):
    (tmp_path / "c.yml").write_text(f"workspace: Test\nschedules:\n  daily: {{{keys}}}")
    with pytest.raises(ConfigError, match=rf"c\.yml:3.*{said}"):
        read_configuration(tmp_path / "c.yml")
