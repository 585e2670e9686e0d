"""A run that a timer starts.

Azure's timers know only UTC. For another zone, the timer ticks at every time in UTC that the schedule could
mean, in summer or in winter, and each tick works out whether a run is due.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from weaver.config.options import RunOptions, flag
from weaver.errors import CommandError
from weaver.reading.keys import Keys, time_zone

SAFETY_SWEEP = "0 0 */6 * * *"
_EARLY = timedelta(seconds=0.5)  # a timer may fire a moment before its time
_CLOCK_DRIFT = timedelta(seconds=30)  # a host that expects its tick later than this was triggered by hand
_SECOND = timedelta(seconds=1)
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "sunday monday tuesday wednesday thursday friday saturday"
_FIELDS = (
    ("second", 0, 59, ""),
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day", 1, 31, ""),
    ("month", 1, 12, _MONTHS),
    ("weekday", 0, 6, _DAYS),
)
_TERM = re.compile(r"(?:\*|(\w{1,9})(?:-(\w{1,9}))?)(?:/0?[1-9][0-9]?)?", re.ASCII)


def _cron(text: str) -> str:
    fields = text.split()
    if len(fields) not in (5, 6):
        raise ValueError('needs six fields (second minute hour day month weekday), as in "0 30 2 * * *".')
    for field, (unit, low, high, names) in zip(fields, _FIELDS[-len(fields) :], strict=True):
        for term in field.lower().split(","):
            match = _TERM.fullmatch(term)
            if not match or not all(_is_value(each, low, high, names) for each in match.groups() if each):
                raise ValueError(
                    f'has "{term}" for the {unit}. Use *, {low} to {high}, a range (1-5) or a step (*/2).'
                )
    return " ".join(fields)


def _sweep(text: str) -> str:
    try:
        return "" if text.lower() == "off" else _cron(text)
    except ValueError as error:
        raise ValueError(f"{error} For no sweep, write off.") from None


def _is_value(text: str, low: int, high: int, names: str) -> bool:
    if text.isdigit():
        return low <= int(text) <= high
    return len(text) >= 3 and any(name.startswith(text) for name in names.split())


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,118}", text):
        raise ValueError('names an Azure function, so use at most 118 letters, digits, "_" and "-".')
    return text


ScheduleName = Annotated[str, AfterValidator(_name)]
_Zone = Annotated[str, AfterValidator(time_zone)]
Sweep = Annotated[str, AfterValidator(_sweep)]


class Schedule(Keys, RunOptions):
    cron: Annotated[str, AfterValidator(_cron)]
    time_zone: _Zone | None = None

    def check(self, spell: Callable[[str], str] = flag) -> None:
        super().check(spell)
        if self.time_zone:
            try:
                next(self._times(datetime.now(UTC)))
            except (CronSimError, StopIteration):
                remedy = "Write each range from low to high, and name a day that exists."
                raise CommandError(f'"{self.cron}" names no time in {self.time_zone}. {remedy}') from None

    def timer(self, now: datetime | None = None) -> str:
        """The cron expression for Azure."""
        if not self.time_zone:
            return self.cron
        now, zone = now or datetime.now(UTC), ZoneInfo(self.time_zone)
        weeks = (now + timedelta(weeks=n) for n in range(-1, 105))
        offsets = {
            (each.astimezone(zone).utcoffset() or timedelta()) // timedelta(minutes=1) for each in weeks
        }
        local = self._times(now)
        times = {
            (60 * h + m - offset) % 1440 for h in local.hours for m in local.minutes for offset in offsets
        }
        fields = (local.seconds, {each % 60 for each in times}, {each // 60 for each in times})
        return " ".join([*(",".join(map(str, sorted(each))) for each in fields), "* * *"])

    def due(self, now: datetime, expected: datetime | None = None) -> datetime | None:
        """The time, in UTC, of the run that a tick is to start. `expected` is when it should have come."""
        if expected and now < expected <= now + _CLOCK_DRIFT:
            now = expected
        ticks = CronSim(self.timer(now), min(expected or now, now).astimezone(UTC) + _EARLY, reverse=True)
        _, since = next(ticks), next(ticks)
        second, late = sorted(self._times(now).seconds), None
        # Whole minutes, since only for those does the library see that a daily time comes once a day.
        for minute in self._times(since - timedelta(minutes=1), seconds=False):
            if minute > now + _EARLY:
                break
            times = (minute.astimezone(UTC) + each * _SECOND for each in second)
            late = max((each for each in times if since < each <= now + _EARLY), default=late)
        return late

    def _times(self, after: datetime, *, seconds: bool = True) -> CronSim:
        fields = re.sub("([A-Za-z]{3})[A-Za-z]+", r"\1", self.cron).split()
        # Azure's weekdays end at 6, so a step never comes round to Sunday again.
        fields[-1] = re.sub(r"(^|,)(\w+)/", r"\1\2-6/", fields[-1])
        times = CronSim(
            " ".join(fields if seconds else fields[-5:]), after.astimezone(ZoneInfo(self.time_zone or "UTC"))
        )
        times.day_and = True  # as in Azure, the day and the weekday both have to match
        return times
