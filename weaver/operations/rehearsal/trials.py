"""One thing that a rehearsal tries, and its line in the report."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from weaver.errors import WeaverError
from weaver.operations.checkup import Checkup

TOWNS = ("Łódź", "東京都", "Привет")  # no one code page holds them all


class Unmet(WeaverError):
    """The engine answered, but not as the product assumes."""


class Untried(WeaverError):
    """It does not apply here, or this identity may not try it."""


class Trial(NamedTuple):
    name: str
    holds: str  # what is so, if it passes
    otherwise: str  # what follows, if it fails
    severity: Literal["warning", "fault"] = "fault"

    def verdict(self, attempt: Callable[[], object]) -> Checkup:
        try:
            attempt()
        except Untried as reason:
            return Checkup(self.name, "skipped", f"Not tried: {reason}")
        except Exception as error:  # an answer that the product cannot make sense of is a finding too
            found = str(error) if isinstance(error, WeaverError) else repr(error)
            return Checkup(self.name, self.severity, f"{self.otherwise} Found: {found}")
        return Checkup(self.name, "ok", self.holds)


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Unmet(f"{str(found)[:150]}, and not {str(wanted)[:150]}.")
