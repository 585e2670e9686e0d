"""A run that a timer starts."""

import re
from typing import Annotated

from pydantic import AfterValidator

from weaver.config.options import RunOptions
from weaver.reading.keys import Keys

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


def _is_value(text: str, low: int, high: int, names: str) -> bool:
    if text.isdigit():
        return low <= int(text) <= high
    return len(text) >= 3 and any(name.startswith(text) for name in names.split())


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,118}", text):
        raise ValueError('names an Azure function, so use at most 118 letters, digits, "_" and "-".')
    return text


ScheduleName = Annotated[str, AfterValidator(_name)]


class Schedule(Keys, RunOptions):
    cron: Annotated[str, AfterValidator(_cron)]
