"""What became of an example. It is reported as a validation is, with its findings added."""

from dataclasses import asdict, dataclass, field
from typing import Any

from weaver.run.reports import LoadResult, ValidationNode


@dataclass(frozen=True)
class Difference:
    side: str  # "missing" or "unexpected"
    line: int | None  # of a row that was expected
    values: dict[str, Any]


@dataclass(frozen=True)
class Finding:
    path: str
    line: int
    message: str
    rows: list[Difference] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


@dataclass(frozen=True)
class Load:
    step: int
    logical_id: str
    status: str
    refresh: str | None
    rows: LoadResult | None


@dataclass(frozen=True)
class ExampleNode(ValidationNode):
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what may explain them
    loads: list[Load] = field(default_factory=list)  # those that ran for real

    def to_mapping(self) -> dict[str, Any]:
        absent = ("physical_target", "primitive_kind", "dispatch_location", "violation_count", "diagnostics")
        return {name: value for name, value in asdict(self).items() if name not in absent}
