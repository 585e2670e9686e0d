"""The scope of a query: which values of the table's key the changes in its inputs can affect."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from weaver.sql.types import Column, TableName, names
from weaver.tracing.facts import Change, Rows
from weaver.tracing.narrowing import Narrowing
from weaver.tracing.rules import Rules
from weaver.tracing.spelling import Spelling
from weaver.tracing.survey import Query, Read
from weaver.tracing.syntax import UNCOVERED
from weaver.tracing.trails import Trail, Trails
from weaver.tracing.writing import Feed, Writer, cells


class Scope(NamedTuple):
    columns: tuple[Column, ...]  # some of the key's. With none, no input is traced
    through: dict[TableName, list[TableName]]  # each traced input, with the inputs that are looked up for it
    untraced: dict[TableName, str]  # why not
    affected: str = ""  # a query for the scope's values
    narrowed: str = ""  # the body, which gives the same rows within the scope and any rows outside it
    filtered: tuple[TableName, ...] = ()  # the inputs that `narrowed` reads only part of


def scope_of(
    query: Query,
    key: Sequence[Column],
    inputs: Mapping[TableName, Sequence[Column]],
    feeds: Mapping[TableName, Feed | str],
    spelling: Spelling,
) -> Scope:
    """Text in `feeds` says why that input has none. Raises `Untraceable`."""
    rules = Rules(spelling.language, inputs.__getitem__)
    rows = rules.of(query)
    planned = partial(_Plan, query, rows, key, rules.obstacles, spelling)
    plan = planned(through_nulls=False)
    if len(plan.traced) < len(inputs):  # the other way gives longer SQL, so it has to trace more
        plan = max(plan, planned(through_nulls=True), key=lambda each: len(each.traced))
    untraced = {name: plan.obstacle(name) for name in inputs if name not in plan.traced}
    used = {
        cell
        for name in plan.traced
        for trail in plan.trails_of(name)
        for cell in cells(trail, names(plan.key))
    }
    for name in plan.traced:
        feed, needed = feeds[name], {each.column.name for each in used if each.row.read.input == name}
        if isinstance(feed, str):
            untraced[name] = feed
        elif lacking := sorted(needed - {*names(feed.table.columns)}):
            untraced[name] = f'its feed lacks "{lacking[0]}"'
    fed = {name: feed for name, feed in feeds.items() if name not in untraced and isinstance(feed, Feed)}
    if not fed:
        return Scope((), {}, untraced)
    writer, arms, through = Writer(spelling, plan.key, fed), [], {}
    for name in fed:
        trails = plan.trails_of(name)
        through[name] = [
            *dict.fromkeys(row.read.input for t in trails for row, _ in t.lookups(names(plan.key)))
        ]
        arms += [
            f"-- By the changes in {name.schema}.{name.name}\n{each}"
            for each in dict.fromkeys(map(writer.affected, trails))
        ]
    narrowing = Narrowing(spelling.language, spelling.table, plan.filters(writer))
    filtered = tuple(dict.fromkeys(each.input for each in narrowing.narrowed(query)))
    return Scope(plan.key, through, untraced, "\nunion\n".join(arms), narrowing.text(query), filtered)


class _Plan:
    """The trails of every occurrence, and the key columns that let the most inputs be traced."""

    def __init__(
        self,
        query: Query,
        rows: Rows,
        key: Sequence[Column],
        obstacles: Mapping[Read, str],
        spelling: Spelling,
        *,
        through_nulls: bool,
    ) -> None:
        found = {c: [f.value for f in rows.fields if f.name.casefold() == c.name.casefold()] for c in key}
        values = {column: each[0] if len(each) == 1 else None for column, each in found.items()}
        trails = Trails(values, pads_text=spelling.language == "tsql", through_nulls=through_nulls)
        self._obstacles, self._reads = obstacles, defaultdict[TableName, list[Read]](list)
        self._trails = defaultdict[Read, list[tuple[Change, Trail]]](list)
        for read in query.beneath():
            self._reads[read.input].append(read)
        for change in rows.changes:
            self._trails[change.row.read] += [(change, each) for each in trails.of(change)]
        choices = {frozenset(names(key))}
        for known in (self._known(name, key) for name in self._reads):
            choices |= {known & each for each in choices}
        ordered = sorted([column for column in key if column.name in each] for each in choices)
        self.key = tuple(max(ordered, key=lambda each: (len(self._traced_by(each)), len(each))))
        self.traced = self._traced_by(self.key)

    def trails_of(self, input: TableName) -> list[Trail]:
        return [trail for read in self._reads[input] for _, trail in self._trails[read]]

    def _known(self, input: TableName, key: Sequence[Column]) -> frozenset[str]:
        is_reached = all(self._trails[read] for read in self._reads[input])
        trails = self.trails_of(input)
        return frozenset(c.name for c in key if is_reached and all(c.name in each.keys for each in trails))

    def _traced_by(self, key: Sequence[Column]) -> list[TableName]:
        """A scope of constants alone would hold every row."""
        return [
            name
            for name in self._reads
            if self._known(name, key) == {*names(key)}
            and any(trail.keys[column.name].rows for trail in self.trails_of(name) for column in key)
        ]

    def obstacle(self, input: TableName) -> str:
        for read in self._reads.get(input, ()):
            stuck = [
                c.obstacle for c, trail in self._trails[read] if not any(t.rows for t in trail.keys.values())
            ]
            if not self._trails[read]:
                stuck = [self._obstacles.get(read, UNCOVERED)]
            for each in filter(None, stuck):
                return f"it is read through {each}"
        if any(trail.has_key for trail in self.trails_of(input)):
            return "no equality leads from it to the key"
        return "the key cannot be worked out from the inputs' rows"

    def filters(self, writer: Writer) -> dict[Read, Callable[[str], str]]:
        """To leave out a row is a change like any other, so a row with no trail into the scope may go."""
        filters: dict[Read, Callable[[str], str]] = {}
        for read, trails in self._trails.items():
            usable = [(trail, self._filtered_by(change, trail)) for change, trail in trails]
            if usable and all(columns for _, columns in usable):
                # An engine skips blocks of rows by a number or a date, but not if text is compared too.
                quick = [(trail, [c for c in columns if not c.type.is_text]) for trail, columns in usable]
                is_useful = all(any(trail.keys[c.name].rows for c in columns) for trail, columns in quick)
                tests = [
                    " or ".join(dict.fromkeys(writer.relevant(*each) for each in stage))
                    for stage in ([quick, usable] if is_useful else [usable])
                ]
                filters[read] = partial(_subquery, [*dict.fromkeys(tests)])
        return filters

    def _filtered_by(self, change: Change, trail: Trail) -> list[Column]:
        """Those that need no lookup, since an engine does well enough with a join to a filtered table."""
        known = [each for each in self.key if each.name in trail.keys]
        direct = [each for each in known if not trail.lookups([each.name])]
        for columns in [direct, known] if change.is_walled else [direct]:
            if any(trail.keys[each.name].rows for each in columns):
                return columns
        return []


def _subquery(tests: Sequence[str], table: str) -> str:
    rows = f"(\n{_subquery(tests[:-1], table)}\n    )" if len(tests) > 1 else table
    return f"    select * from {rows} as kept\n    where {tests[-1]}"
