"""From what is known of the affected rows to a way of computing their keys: joins that start at a change."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from weaver.basics.graphs import reach
from weaver.sql.types import Column
from weaver.tracing.facts import (
    TEXT,
    Cell,
    Change,
    Choice,
    Either,
    Equal,
    Facts,
    Loose,
    Missing,
    Part,
    Row,
    Value,
    kind_of,
)

_MOST_CASES = 64  # for one change. Beyond that, the remaining choices stay unknown
_Chosen = Mapping[Choice, Value | None]


class Term(NamedTuple):
    """A value with every choice made."""

    parts: tuple[str | Cell | Missing, ...]

    @property
    def cells(self) -> list[Cell]:
        return [each for each in self.parts if isinstance(each, Cell)]

    @property
    def rows(self) -> set[Row]:
        return {each.row for each in self.cells}

    @property
    def is_null(self) -> bool:
        return len(self.parts) == 1 and isinstance(self.parts[0], Missing)


class Link(NamedTuple):
    left: Term
    right: Term
    or_both_null: bool
    is_alike: bool  # the sides are of one kind, so either can stand for the other

    @property
    def rows(self) -> set[Row]:
        return self.left.rows | self.right.rows


class Trail(NamedTuple):
    """One way in which a change to `start` affects rows."""

    start: Row
    links: list[Link]
    routes: dict[Row, set[Row]]  # each row that can be looked up, in order, with all those on the way to it
    keys: dict[str, Term]  # those of the table's key columns that can be computed
    has_key: bool  # whether any could be, given every input's row

    def lookups(self, columns: Collection[str]) -> list[tuple[Row, list[Link]]]:
        """The joins that these key columns need, each with its conditions."""
        needed = {way for name in columns for row in self.keys[name].rows for way in self.routes[row]}
        joins, joined = [], {self.start}
        for row in (each for each in self.routes if each in needed):
            joined.add(row)
            joins.append((row, [link for link in self.links if row in link.rows and link.rows <= joined]))
        return joins


class Trails:
    def __init__(self, key: Mapping[Column, Value | None], *, pads_text: bool, through_nulls: bool) -> None:
        """`pads_text` if 'a ' equals 'a'. `through_nulls` works out keys from optional sides too."""
        self._key, self._pads_text, self._through_nulls = key, pads_text, through_nulls

    def of(self, change: Change) -> list[Trail]:
        """Together they cover every affected row."""
        return [self._trail(change.row, *case) for case in self._cases(change.facts, {}, 1)]

    def _cases(self, facts: Facts, chosen: _Chosen, width: int) -> Iterator[tuple[Facts, _Chosen]]:
        """Take each option of an `Either` in turn, if the key or an equality depends on it."""
        in_key = {each for value in self._key.values() for each in _open(value, chosen)}
        in_links = {each for f in facts if isinstance(f, Equal) for v in f[:2] for each in _open(v, chosen)}
        for either in (each for each in facts if isinstance(each, Either)):
            wanted = in_links | in_key if self._through_nulls or not either.is_outer_join else in_links
            if wanted.isdisjoint(either.options[0].chosen):
                continue
            rest = tuple(each for each in facts if each is not either)
            cases = [(rest + each.facts, {**chosen, **each.chosen}) for each in either.options]
            cases = [case for case in cases if self._is_possible(*case)]
            if width * len(cases) <= _MOST_CASES:
                for case in cases:
                    yield from self._cases(*case, width * len(cases))
                return
        yield facts, chosen

    def _is_possible(self, facts: Facts, chosen: _Chosen) -> bool:
        sides = (v for f in facts if isinstance(f, Equal) and not f.or_both_null for v in (f.left, f.right))
        return not any(term and term.is_null for term in (self._term(each, chosen) for each in sides))

    def _term(self, value: Value | None, chosen: _Chosen, *, is_nested: bool = False) -> Term | None:
        if not value:
            return None
        parts: list[str | Cell | Missing] = []
        is_whole = len(value.parts) == 1
        for part in value.parts:
            if not (term := self._part(part, chosen, is_nested=is_nested or not is_whole)):
                return None
            parts += term.parts if is_whole or len(term.parts) == 1 else ("(", *term.parts, ")")
        return Term(tuple(parts))

    def _part(self, part: Part, chosen: _Chosen, *, is_nested: bool) -> Term | None:
        if isinstance(part, Choice):
            return self._term(chosen.get(part), chosen, is_nested=is_nested)
        if isinstance(part, Loose):
            # An expression may tell apart values that compare equal, as `Name + '!'` does.
            term = self._term(part.value, chosen, is_nested=is_nested)
            kinds = {kind_of(cell.column.type) for cell in term.cells} if term else set()
            return None if is_nested and (None in kinds or (TEXT in kinds and self._pads_text)) else term
        return None if is_nested and part == Missing(None) else Term((part,))

    def _trail(self, start: Row, facts: Facts, chosen: _Chosen) -> Trail:
        links = []
        for fact in (each for each in facts if isinstance(each, Equal)):
            left, right = (self._term(each, chosen) for each in (fact.left, fact.right))
            if left and right and left.rows and right.rows:
                is_alike = fact.or_both_null or (
                    fact.left.kind is not None and fact.left.kind == fact.right.kind
                )
                links.append(Link(left, right, fact.or_both_null, is_alike))
        routes, keys, has_key = _routes(start, links), {}, False
        for column, value in self._key.items():
            term = self._term(value, chosen)
            # Equal values of some types are different keys, so only the very value will do.
            is_exact = kind_of(column.type) is None
            if not term or (is_exact and not self._term(value, chosen, is_nested=True)):
                continue
            has_key |= bool(term.rows)
            known = [
                each for each in ([term] if is_exact else _equals(term, links)) if each.rows <= routes.keys()
            ]
            if known:
                keys[column.name] = min(
                    known, key=lambda each: len({w for r in each.rows for w in routes[r]})
                )
        return Trail(start, links, routes, keys, has_key)


def _open(value: Value | None, chosen: _Chosen) -> Iterator[Choice]:
    for part in value.parts if value else ():
        if isinstance(part, Loose):
            yield from _open(part.value, chosen)
        elif isinstance(part, Choice):
            yield from _open(chosen[part], chosen) if part in chosen else [part]


def _routes(start: Row, links: list[Link]) -> dict[Row, set[Row]]:
    routes: dict[Row, set[Row]] = {start: set()}
    sides = [pair for link in links for pair in ((link.left, link.right), (link.right, link.left))]
    while steps := [
        (near.rows, row)
        for near, far in sides
        for row in far.rows
        if len(far.rows) == 1 and row not in routes and near.rows <= routes.keys()
    ]:
        for near, row in steps:
            routes.setdefault(row, {row, *(way for each in near for way in routes[each])})
    return routes


def _equals(term: Term, links: list[Link]) -> list[Term]:
    pairs = [pair for each in links if each.is_alike for pair in (each[:2], (each.right, each.left))]
    return reach([term], lambda known: [other for one, other in pairs if one == known])
