"""A scope: the part of a table that a load computes, while the other rows stay as they are."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from weaver.program.vocabulary import Vocabulary
from weaver.sql.types import Column

WORK = "scope"


class Part(Protocol):
    """Some keys, a range or some files. A stored row within it that the load did not read is deleted."""

    def has_stored(self, alias: str) -> str: ...


class Scope(NamedTuple):
    """The rows whose values in some of the key's columns are listed in the working table `WORK`."""

    columns: tuple[Column, ...]
    sql: Vocabulary

    def has_stored(self, alias: str) -> str:
        sql = self.sql
        return f"exists (select 1 from {sql.work(WORK)} as k where {sql.same(self.columns, 'k', alias)})"

    def has_read(self, values: Mapping[str, str]) -> str:
        """A row with a null in its key has to be read too, so that it is rejected."""
        sql, tests = self.sql, []
        for column in self.columns:
            sides = (
                sql.comparable(each, column.type) for each in (sql.column(column, "k"), values[column.name])
            )
            tests.append(sql.same_or_null(*sides))
        both = "\n        and ".join(tests)
        return f"exists (\n    select 1 from {sql.work(WORK)} as k\n    where {both})"
