"""Comparing the rows of two tables that one session can read. Only counts and samples leave the database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from weaver.basics.redaction import redact_row
from weaver.engines.session import Session
from weaver.sql.types import MAX, Column, SqlType, names

_LARGE_TEXT = ("text", "ntext", "xml", "json")  # the engines cannot compare these as they are
_MOST_SAMPLED_COLUMNS = 100


class Pair(NamedTuple):
    """A column that both sides have."""

    before: Column
    after: Column


@dataclass
class RowChanges:
    rows_before: int = 0
    rows_after: int = 0
    added: int = 0
    removed: int = 0
    changed: int = 0
    key: list[str] = field(default_factory=list)  # empty where whole rows were matched
    by_column: dict[str, int] = field(default_factory=dict)  # how many rows changed in each that has any
    added_rows: list[dict[str, Any]] = field(default_factory=list)
    removed_rows: list[dict[str, Any]] = field(default_factory=list)
    changed_rows: list[dict[str, Any]] = field(default_factory=list)  # each with its key, before and after


def _family(type: SqlType) -> str:
    if type.is_integer or type.name in ("decimal", "money", "smallmoney", "float", "real"):
        return "number"
    if type.name in ("date", "datetime", "datetime2", "smalldatetime"):
        return "moment"
    return "text" if type.is_text else "binary" if type.is_binary else type.name


class Comparison:
    """In its SQL the sides are `b` and `a`, and the columns go by their numbers."""

    def __init__(
        self, session: Session, before: str, after: str, pairs: Sequence[Pair], samples: int
    ) -> None:
        self._session, self._sql, self._samples = session, session.dialect, samples
        self._names: dict[Column, str] = {}
        old, new = ["1 as present"], ["1 as present"]
        for number, pair in enumerate(pairs):
            # Values of two kinds, such as 7 and '7', are compared as text.
            as_text = len({_family(each.type) for each in pair}) > 1 or pair.after.type.name in _LARGE_TEXT
            column = Column(f"c{number}", SqlType("nvarchar", MAX) if as_text else pair.after.type)
            self._names[column] = pair.after.name
            for side, each in zip((old, new), pair, strict=True):
                value = self._sql.column(each)
                side.append(f"{self._text(value, each.type) if as_text else value} as {column.name}")
        self._columns = list(self._names)
        self._before, self._after = (
            f"(select {', '.join(side)} from {table})" for side, table in ((old, before), (new, after))
        )

    def _text(self, value: str, type: SqlType) -> str:
        if type.is_text or type.name in _LARGE_TEXT:
            return f"cast({value} as {self._sql.type_name(self._sql.own_type(SqlType('nvarchar', MAX)))})"
        return self._sql.key_text(value, type)

    def identifies(self, key: Sequence[str]) -> bool:
        """Whether these columns tell the rows apart, on both sides."""
        columns = self._named(key)
        nulls = " or ".join(f"{each.name} is null" for each in columns)
        has_nulls = f"max(case when {nulls} then 1 else 0 end) = 1"
        for side in (self._before, self._after):
            groups = (
                f"from {side} as s group by {self._sql.grouped(columns)} having count(*) > 1 or {has_nulls}"
            )
            if self._session.rows(self._sql.first(1, f"1 as found {groups}")):
                return False
        return True

    def by_key(self, key: Sequence[str]) -> RowChanges:
        sql, columns = self._sql, self._named(key)
        joined = f"from {self._before} as b\nfull join {self._after} as a on {sql.same(columns, 'b', 'a')}"
        both = "b.present = 1 and a.present = 1"
        differs = {each: f"{both} and ({sql.differ([each], 'b', 'a')})" for each in self._columns}
        tests = ["b.present = 1", "a.present = 1", "b.present is null", "a.present is null"]
        tests += [f"{both} and ({sql.differ(self._columns, 'b', 'a')})", *differs.values()]
        sums = ",\n".join(f"sum(cast(case when {each} then 1 else 0 end as bigint))" for each in tests)
        counts = [int(each or 0) for each in self._session.rows(f"select {sums}\n{joined}")[0]]
        changed = {column: count for column, count in zip(self._columns, counts[5:], strict=True) if count}
        before, after, added, removed, altered = counts[:5]
        by_column = {self._names[column]: count for column, count in changed.items()}
        found = RowChanges(before, after, added, removed, altered, list(key), by_column)

        def sample(values: Sequence[str], test: str, side: str) -> list[tuple[Any, ...]]:
            return self._sample(values, f"{joined}\nwhere {test}", columns, side)

        if found.added:
            found.added_rows = self._rows(sample(self._of("a"), "b.present is null", "a"))
        if found.removed:
            found.removed_rows = self._rows(sample(self._of("b"), "a.present is null", "b"))
        if shown := list(changed)[:_MOST_SAMPLED_COLUMNS]:
            values = [f"a.{each.name}" for each in columns]
            values += [
                v for c in shown for v in (f"case when {differs[c]} then 1 end", f"b.{c.name}", f"a.{c.name}")
            ]
            for row in sample(values, f"{both} and ({sql.differ(shown, 'b', 'a')})", "a"):
                cells = {self._names[c]: row[len(key) + 3 * n :][:3] for n, c in enumerate(shown)}
                old, new = ({name: cell[at] for name, cell in cells.items() if cell[0]} for at in (1, 2))
                found.changed_rows.append(
                    {"key": dict(zip(key, row, strict=False)), "before": old, "after": new}
                )
        return found

    def as_bags(self) -> RowChanges:
        """A changed row is one removed and one added, and a repeated row counts each time."""
        sql, listed = self._sql, names(self._columns)
        sides = [
            f"select {', '.join([f'{old} as was', f'{1 - old} as has', *listed])} from {side} as s"
            for old, side in ((1, self._before), (0, self._after))
        ]
        terms = ", ".join(term for each in self._columns for term in sql.exactly(each.name, each.type))
        sums = ", ".join([*(f"sum(cast({each} as bigint)) as {each}" for each in ("was", "has")), *listed])
        groups = f"select {sums} from ({' union all '.join(sides)}) as u" + (
            f" group by {terms}" if terms else ""
        )
        surplus = "sum(case when {0} > {1} then {0} - {1} else 0 end)"
        totals = f"sum(was), sum(has), {surplus.format('has', 'was')}, {surplus.format('was', 'has')}"
        [counts] = self._session.rows(f"select {totals} from ({groups}) as g")
        before, after, added, removed = (int(each or 0) for each in counts)
        found = RowChanges(before, after, added, removed)
        for count, test, rows in (
            (found.added, "has > was", found.added_rows),
            (found.removed, "was > has", found.removed_rows),
        ):
            if count and listed:
                rows += self._rows(
                    self._sample(self._of("g"), f"from ({groups}) as g where {test}", self._columns, "g")
                )
        return found

    def _sample(
        self, values: Sequence[str], rest: str, order: Sequence[Column], side: str
    ) -> list[tuple[Any, ...]]:
        if not self._samples:
            return []
        listed = ", ".join(f"{value} as v{number}" for number, value in enumerate(values))
        by = ", ".join(self._sql.ordered(f"{side}.{each.name}", each.type) for each in order)
        query = self._sql.first(self._samples, f"{listed}\n{rest}\norder by {by}")
        return [redact_row(row) for row in self._session.rows(query)]

    def _named(self, key: Sequence[str]) -> list[Column]:
        return [column for name in key for column in self._columns if self._names[column] == name]

    def _of(self, side: str) -> list[str]:
        return [f"{side}.{each.name}" for each in self._columns]

    def _rows(self, rows: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
        return [dict(zip(self._names.values(), row, strict=True)) for row in rows]
