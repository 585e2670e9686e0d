"""One line of `weaver doctor`'s report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from weaver.basics.redaction import redact
from weaver.basics.report import Report
from weaver.errors import WeaverError


@dataclass(frozen=True)
class Checkup(Report):
    check: str
    status: Literal["ok", "warning", "fault", "skipped"]
    message: str


def examine(check: str, look: Callable[[], str]) -> Checkup:
    """`look` returns what it found, or raises the error that a run would meet, which gives the remedy."""
    try:
        return Checkup(check, "ok", look())
    except WeaverError as error:
        return Checkup(check, "fault", redact(str(error)))
