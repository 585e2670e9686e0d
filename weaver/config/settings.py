"""A configuration once it has been read and checked."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

BodyDialect = Literal["tsql", "duckdb", "postgres"]


class Schedule(NamedTuple):
    cron: str
    options: Mapping[str, Any]  # those of a request to start a run


class Configuration(NamedTuple):
    """`catalogue` and `targets` hold bare names, with no "Warehouse/"."""

    workspace: str
    catalogue: str | None = None
    targets: Mapping[str, str] = {}
    lakehouse_targets: Mapping[str, str] = {}  # for logical shortcuts into a Lakehouse
    warehouse_concurrency: int = 4
    connection: str | None = None
    dialect: BodyDialect = "tsql"
    retention_days: int = 30
    schedules: Mapping[str, Schedule] = {}

    def __repr__(self) -> str:
        return f"<configuration of {self.workspace}>"  # not its connection, which may hold a password
