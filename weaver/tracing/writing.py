"""Trails as SQL, in the language of the body, so that values compare as they do in the author's query."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from weaver.sql.names import quoted
from weaver.sql.standard import wrapped
from weaver.sql.types import Column, Relation, TableName
from weaver.tracing.facts import Cell, Missing, Row, kind_of
from weaver.tracing.spelling import Spelling
from weaver.tracing.trails import Link, Term, Trail


class Feed(NamedTuple):
    """An input's feed. Both conditions are SQL."""

    table: Relation
    is_unread: Callable[[str], str]  # of a row, given its alias and a dot
    has_unread: str


class Writer:
    def __init__(self, spelling: Spelling, key: Sequence[Column], feeds: Mapping[TableName, Feed]) -> None:
        """`key` has the scope's columns. An input with no feed is known not to have changed."""
        self._spelling, self._key, self._feeds = spelling, key, feeds

    def _quote(self, name: str) -> str:
        return quoted(name, dialect=self._spelling.language)

    def affected(self, trail: Trail) -> str:
        """A query for the scope's values that the unread changes give by this trail."""
        lookups, feed = trail.lookups([each.name for each in self._key]), self._feeds[trail.start.read.input]
        aliases, used = _aliases("changed", trail, lookups), cells(trail, [each.name for each in self._key])
        values = [f"{self._keyed(trail, each, aliases)} as {self._quote(each.name)}" for each in self._key]
        lines = [
            f"select distinct {wrapped(values)}",
            f"from {self._spelling.table(feed.table.name)} as changed",
        ]
        for row, links in lookups:
            rows = self._now_or_before(row.read.input, [each.column for each in used if each.row is row])
            lines.append(f"join {rows} as {aliases[row]} on {self._all(links, aliases)}")
        return "\n".join([*lines, f"where {feed.has_unread} and {feed.is_unread('changed.')}"])

    def _now_or_before(self, input: TableName, columns: Sequence[Column]) -> str:
        table, listed = self._spelling.table, ", ".join(self._quote(each.name) for each in columns)
        if not (feed := self._feeds.get(input)):
            return table(input)
        before = f"select {listed} from {table(feed.table.name)}\n    where {feed.is_unread('')}"
        return f"(\n    select {listed} from {table(input)}\n    union all\n    {before}\n)"

    def relevant(self, trail: Trail, columns: Sequence[Column]) -> str:
        """Whether the row `kept` can affect the scope by this trail, judged by some of its columns."""
        lookups = trail.lookups([each.name for each in columns])
        aliases, spelling = _aliases("kept", trail, lookups), self._spelling
        tables = [f"{spelling.table(row.read.input)} as {aliases[row]}" for row, _ in lookups]
        tests = [self._all(links, aliases) for _, links in lookups]
        for column in columns:
            term, scoped = trail.keys[column.name], f"scoped.{self._quote(column.name)}"
            is_never_null = len(term.parts) == 1 and any(not each.column.nullable for each in term.cells)
            value = self._keyed(trail, column, aliases, exactly=not is_never_null)
            sides = [spelling.comparable(each, column.type) for each in (value, scoped)]
            tests.append(" = ".join(sides) if is_never_null else spelling.same_or_null(*sides))
        source, test = ", ".join([f"{spelling.scope} as scoped", *tables]), "\n            and ".join(tests)
        return f"exists (\n        select 1 from {source}\n        where {test})"

    def _keyed(
        self, trail: Trail, column: Column, aliases: Mapping[Row, str], *, exactly: bool = False
    ) -> str:
        """A key column's value, converted as the load converts it unless that would change nothing."""
        term, wanted = trail.keys[column.name], column.type
        type = term.cells[0].column.type if len(term.parts) == 1 and term.cells else None
        is_alike = type and kind_of(type) and kind_of(type) == kind_of(wanted) and not type.is_national
        if type and (type == wanted or (is_alike and (wanted.is_text or not exactly))):
            return self._sql(term, aliases)
        value = "null" if term.is_null else self._sql(term, aliases)
        return f"cast({value} as {self._spelling.type_name(wanted)})"

    def _all(self, links: Sequence[Link], aliases: Mapping[Row, str]) -> str:
        sides = [[self._operand(each, aliases) for each in link[:2]] for link in links]
        tests = zip(links, sides, strict=True)
        same_or_null = self._spelling.same_or_null
        return " and ".join(
            dict.fromkeys(same_or_null(a, b) if link.or_both_null else f"{a} = {b}" for link, (a, b) in tests)
        )

    def _operand(self, term: Term, aliases: Mapping[Row, str]) -> str:
        return self._sql(term, aliases) if len(term.parts) == 1 else f"({self._sql(term, aliases)})"

    def _sql(self, term: Term, aliases: Mapping[Row, str]) -> str:
        def text(part: str | Cell | Missing) -> str:
            if isinstance(part, Missing):
                return f"cast(null as {self._spelling.type_name(part.type)})" if part.type else "null"
            return part if isinstance(part, str) else f"{aliases[part.row]}.{self._quote(part.column.name)}"

        return "".join(map(text, term.parts))


def _aliases(first: str, trail: Trail, lookups: Sequence[tuple[Row, object]]) -> dict[Row, str]:
    return {trail.start: first} | {row: f"lookup_{number}" for number, (row, _) in enumerate(lookups, 1)}


def cells(trail: Trail, columns: Sequence[str]) -> list[Cell]:
    """Every column of an input that the trail uses to compute these key columns."""
    sides = [
        side for _, links in trail.lookups(columns) for link in links for side in (link.left, link.right)
    ]
    return list(
        dict.fromkeys(each for term in (*sides, *(trail.keys[c] for c in columns)) for each in term.cells)
    )
