"""A Table as it is stored: its physical name and its columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from weaver.basics.files import SOURCE_FILE
from weaver.basics.states import DELETED, INSERTED, SIGNATURE, UPDATED, LoadKind
from weaver.project.companions import EVERY_COLUMN, REJECTS
from weaver.sql.types import BIGINT, DATETIME, Column, SqlType, TableName

if TYPE_CHECKING:  # a run imports this module, and needs no model
    from weaver.project.model import Table

HASH = SqlType("varchar", 64)
REASON = REJECTS.marker
ACTION = Column("_weaver_action", SqlType("varchar", 6))
ROW_INSERTED, ROW_UPDATED, ROW_DELETED = (
    Column(name, DATETIME, False) for name in (INSERTED, UPDATED, DELETED)
)
AUDIT = (ROW_INSERTED, ROW_UPDATED, ROW_DELETED)
ROW_SIGNATURE = Column(SIGNATURE, SqlType("varbinary", 32), nullable=False)


@dataclass(frozen=True)
class Target:
    table: "Table"
    name: TableName
    supplied: tuple[Column, ...]  # the columns that the body's first query gives
    history: "Target | None" = None

    @property
    def hashed(self) -> tuple[Column, ...]:
        return tuple(Column(key.name, HASH) for key in self.table.hashed_keys)

    @property
    def columns(self) -> tuple[Column, ...]:
        """What a load writes, apart from the audit columns."""
        return (*self.hashed, *self.supplied)

    @property
    def key(self) -> tuple[Column, ...]:
        return self.named(self.table.primary_key)

    @property
    def values(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.name not in self.table.primary_key)

    @property
    def compared(self) -> tuple[Column, ...]:
        chosen = self.table.header.comparison_columns
        if chosen and self.table.listed:  # a stored row's file decides which files can replace it
            chosen = (*chosen, SOURCE_FILE)
        return tuple(c for c in self.values if chosen is None or c.name in chosen or c in self.hashed)

    @property
    def identity(self) -> tuple[Column, ...]:
        name = self.table.header.identity
        return (Column(name, BIGINT, nullable=False),) if name else ()

    @property
    def range_column(self) -> Column | None:
        return next(iter(self.named([self.table.header.range_by or ""])), None)

    @property
    def unique_keys(self) -> list[tuple[Column, ...]]:
        """Those that a load can break. One that includes the identity never repeats."""
        header = self.table.header
        return [self.named(key) for key in header.unique_keys if header.identity not in key]

    @property
    def not_null(self) -> tuple[Column, ...]:
        header = self.table.header
        timed = [header.history_time] if header.history and header.history_time else []
        return self.named(dict.fromkeys([*header.not_null, *timed]))

    @property
    def fed(self) -> tuple[Column, ...]:
        """The columns of its feed. A table that is replaced has none, since every load changes every row."""
        stored = () if self.table.load == LoadKind.REPLACE else self.stored(signed=False)
        wanted = [*self.columns, *self.identity] if EVERY_COLUMN in self.table.fed else []
        return tuple(each for each in stored if each in wanted or each.name.casefold() in self.table.fed)

    def named(self, names: Iterable[str]) -> tuple[Column, ...]:
        """The columns with these names. A header may also name the identity, which no load supplies."""
        by_name = {column.name: column for column in self.columns}
        return tuple(by_name[name] for name in names if name in by_name)

    def stored(self, *, signed: bool, defaults: bool = True) -> tuple[Column, ...]:
        """Every column of the table, in order. Only a load, or `defaults`, can fill the audit columns."""
        is_loaded = self.table.header.has_load_procedure
        audit = (each._replace(nullable=not (is_loaded or defaults)) for each in AUDIT)
        signature = [ROW_SIGNATURE] if signed and is_loaded and self.table.primary_key else []
        return (*self.identity, *self.columns, *audit, *signature)


def unique_reason(key: Iterable[Column]) -> str:
    return f"duplicate_unique_key: {', '.join(each.name for each in key)}"
