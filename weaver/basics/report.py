"""The base of every result that a command returns."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any


@dataclass(frozen=True)
class Report:
    def __post_init__(self) -> None:
        # Callers hand these values to YAML and to database drivers, which treat an enum unlike its text.
        for name, value in vars(self).items():
            if isinstance(value, StrEnum):
                object.__setattr__(self, name, value.value)

    def to_mapping(self) -> dict[str, Any]:
        return asdict(self)

    def report(self) -> dict[str, Any]:
        """Weaver's name for `to_mapping`."""
        return self.to_mapping()
