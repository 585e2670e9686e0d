"""Writing the queries of Raw tables, Stage views and Datasets, in the project's dialect."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sqlglot import exp
from sqlglot.errors import SqlglotError

from weaver.project.companions import REJECTS
from weaver.project.datasets.declarations import Dataset, Source
from weaver.project.datasets.shapes import SOURCE_ID_TYPE, Carried, Shape, Staged
from weaver.project.model import Cursor
from weaver.sql.names import quoted
from weaver.sql.statements import CUTOFF, NEAR_RANGE
from weaver.sql.types import START_OF_TIME, Column, parse_type

ROWVERSION = parse_type("rowversion")
_PLAIN_TYPES = {"bit": "boolean", "float": "double precision", "real": "real", "tinyint": "smallint"}
_PLAIN_TYPES |= dict.fromkeys(("datetime", "datetime2", "smalldatetime"), "timestamp")


def cutoffs(dataset: Dataset) -> dict[str, str]:
    """The name of each Source's cutoff variable. A full Dataset reads all history, and so has none."""
    windowed = [source.name for source in dataset.sources if source.is_windowed and dataset.is_incremental]
    return {name: f"{CUTOFF}_{number}" if number > 1 else CUTOFF for number, name in enumerate(windowed, 1)}


def cursors(dataset: Dataset) -> dict[str, Cursor]:
    """By Source ID, with no types yet."""
    named = [source.name for source in dataset.sources if source.keys.cursor and dataset.is_incremental]
    return {name: Cursor(name, number) for number, name in enumerate(named, 1)}


class Selects:
    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def name(self, *parts: str) -> str:
        return quoted(*parts, dialect=self.dialect)

    def at_source(self, column: Carried, *, is_extracted: bool = False) -> str:
        """The SQL that reads a column. A time that loses its offset becomes UTC, to compare with cutoffs."""
        has_offset = column.found and column.found.name == "datetimeoffset"
        # An extract is converted as it arrives, where a value that does not fit can be rejected.
        keeps_it = ("datetimeoffset", "datetime2") if is_extracted else ("datetimeoffset",)
        loses_it = has_offset and parse_type(column.type or "").name not in keeps_it
        name = self.name(column.at_source)
        return self._cast(f"{name} at time zone 'UTC'", column.type) if loses_it else name

    def extracted(self, into: str) -> str:
        return f"#{into}" if self.dialect == "tsql" else into

    def select(self, outputs: Mapping[str, str], table: str, conditions: Sequence[str] = ()) -> str:
        """`outputs` maps each column's name to its value."""
        aliases = {self.name(name): sql for name, sql in outputs.items()}
        items = [sql if sql == alias else f"{sql} as {alias}" for alias, sql in aliases.items()]
        where = "\nwhere " + "\n  and ".join(conditions) if conditions else ""
        return "select\n    " + ",\n    ".join(items) + f"\nfrom {table}{where}"

    def from_source(
        self,
        source: Source,
        outputs: Mapping[str, str],
        spellings: Sequence[str],
        cutoff: str | None,
        *more: str,
    ) -> str:
        """A query of its table, with its filters and `more`. With no `cutoff`, no Increment filter."""
        names = self.columns(spellings)
        filters = [source.static.written(names)] if source.static else []
        if source.increment and cutoff:
            filters.append(source.increment.written(names, cutoff))
        return self.select(
            outputs, self.name(*source.keys.table), [f"({each})" for each in (*filters, *more)]
        )

    def from_files(
        self, source: Source, outputs: Mapping[str, str], columns: Sequence[Carried], into: str
    ) -> str:
        """A row that could not be read is kept for its reason, whatever the filter makes of its nulls."""
        names = {each.at_source: self.name(each.name) for each in columns}
        static = (
            [f"({source.static.written(names)}) or {REJECTS.marker.name} is not null"]
            if source.static
            else []
        )
        return self.select(outputs, self.extracted(into), static)

    def unread(self, column: Column, cursor: Cursor) -> str:
        """A Cursor's filter. A row that commits later may share a time, so that is read again."""
        name, opening = self.name(column.name), f"@{cursor.opening}"
        bound = f"cast({opening} as binary(8))" if column.type == ROWVERSION else opening
        return f"{name} {'>=' if cursor.has_clock else '>'} {bound} or {opening} is null or {name} is null"

    def appended(self, name: str, cursor: Cursor, type: str | None) -> str:
        """The rows that an append-only Dataset takes. One with a null is read, to be rejected."""
        value, opening = self.name(name), f"@{cursor.opening}"
        value = f"cast({value} as bigint)" if parse_type(type or "").is_binary else value
        window = f"({value} > {opening} or {opening} is null) and {value} <= @{cursor.closing}"
        return f"({window} or {value} is null)"

    def bounds(self, source: Source, column: Column, cursor: Cursor) -> str:
        """A query of the cursor's columns. A row that leaves the Static filter must not lower them."""
        name = self.name(column.name)
        greatest = f"select max({name}) from {self.name(*source.keys.table)}"
        # No open transaction can commit a rowversion below the lowest that is in use.
        latest = (
            "cast(min_active_rowversion() as bigint) - 1" if column.type == ROWVERSION else f"({greatest})"
        )
        values = [f"{latest} as latest"]
        values += [f"({greatest} where {name} <= @{cursor.clock}) as settled"] if cursor.has_clock else []
        values += [f"@{cursor.opening} as opening"] if source.keys.connection else []
        return "select " + ",\n    ".join(values)

    def near_range(self, column: Carried) -> str:
        value, (low, high) = self.name(column.at_source), NEAR_RANGE
        return f"{value} >= @{low} and {value} < @{high}"

    def stage(self, dataset: Dataset, shape: Shape, queries: Mapping[str, str], *more: str) -> str:
        """`queries` give each Source's rows, with the `shape` and `more` columns."""
        ctes: dict[str, str] = {}
        names = [*shape.names, *more]
        if dataset.keys.combine == "ranked" and len(queries) > 1:
            ctes = {f"rank_{number}": sql for number, sql in enumerate(queries.values(), 1)}
            query = self._ranked(list(ctes), names, shape.key)
        else:
            query = "\nunion all\n".join(queries.values())
        for number, level in enumerate(_levels(dataset), 1):
            ctes[f"step_{number}"] = query
            derived = {name: dataset.derived[name].written(self.columns(names)) for name in level}
            query = self.select(self.columns(names) | derived, f"step_{number}")
            names += level
        defined = ",\n".join(f"{name} as (\n{sql}\n)" for name, sql in ctes.items())
        return f"with {defined}\n{query}" if ctes else query

    def columns(self, names: Sequence[str]) -> dict[str, str]:
        return {name: self.name(name) for name in names}

    def keys_in_window(self, dataset: Dataset, shape: Shape, suffix: str = "") -> str:
        """With a `suffix`, those in a companion."""
        scopes = []
        for source in (each for each in dataset.sources if not each.files):
            tests = []
            if dataset.keys.combine == "union":
                tests.append(f"{self.name(shape.key[-1])} = {self._text(source.name)}")
            variable = cutoffs(dataset).get(source.name)
            if source.increment:
                stored = {own: self.name(name) for own, name in shape.staged_as(source).items()}
                cutoff = self._delete_cutoff(source, shape, variable)
                tests.append(f"({source.increment.written(stored, cutoff)})")
            if variable:  # a first or reset load keeps the rows that it did not read
                tests.append(f"@{variable} > {self._time(START_OF_TIME + timedelta(days=1))}")
            if tests:
                scopes.append(" and ".join(tests))
        where = ["\n   or ".join(f"({each})" for each in scopes)] if len(scopes) > 1 else scopes
        return self.select(
            self.columns(shape.key), self.name(dataset.id.schema, dataset.id.name + suffix), where
        )

    def _delete_cutoff(self, source: Source, shape: Shape, variable: str | None) -> str:
        """The cutoff, moved later if timestamps are stored rounded.

        A row from just before the cutoff was not read. If it rounded up into the window, it would be deleted.
        """
        filtered = {name.casefold() for name in source.increment_columns}
        types = [
            (carried.found, parse_type(each.type or ""))
            for each in shape.columns
            if (carried := each.inputs.get(source.name)) and carried.at_source.casefold() in filtered
        ]
        coarse = [(found, kept) for found, kept in types if "datetime" in kept.name and (kept.size or 0) < 6]
        if all(found == kept for found, kept in coarse):
            return f"@{variable}"
        margin = 30 if any(kept.name == "smalldatetime" for _, kept in types) else 1
        if self.dialect == "tsql":
            return f"dateadd(second, {margin}, @{variable})"
        return f"(@{variable} + interval '{margin} seconds')"

    def outputs(self, source: Source, columns: Sequence[Staged], is_stored: bool) -> dict[str, str]:
        """Stage's columns, from a table with Raw's names and types if `is_stored`, else from the source."""
        outputs = {}
        for column in columns:
            carried = column.inputs.get(source.name)
            if not column.inputs:
                outputs[column.name] = self._cast(self._text(source.name), SOURCE_ID_TYPE)
            elif not carried:
                outputs[column.name] = self._cast("null", column.type)
            else:
                value = self.name(carried.raw) if is_stored else self.at_source(carried)
                if _converts(carried, column, is_stored):
                    value = self._cast(value, column.type)
                outputs[column.name] = value
        return outputs

    def no_reason(self) -> str:
        return self._cast("null", str(REJECTS.marker.type))

    def input(
        self,
        dataset: Dataset,
        source: Source,
        outputs: Mapping[str, str],
        spellings: Sequence[str],
        *more: str,
    ) -> str:
        """A Source's rows for a Dataset. `more` filter one that has no Raw table."""
        if source.keys.raw_table:
            return self.select(outputs, self.name(source.raw.schema, source.raw.name))
        variable = cutoffs(dataset).get(source.name)
        return self.from_source(
            source, outputs, spellings, f"@{variable}" if variable else self.first_day(), *more
        )

    def first_day(self) -> str:
        return self._time(START_OF_TIME)

    def _ranked(self, tables: Sequence[str], names: Sequence[str], key: Sequence[str]) -> str:
        """Each key's rows from the first table that has it. ROW_NUMBER would hide a duplicate key."""
        queries = []
        for rank, table in enumerate(tables):
            outranked = []
            for higher in tables[:rank]:
                same = " and ".join(f"{higher}.{self.name(name)} = {table}.{self.name(name)}" for name in key)
                outranked.append(f"not exists (select 1 from {higher} where {same})")
            queries.append(self.select(self.columns(names), table, outranked))
        return "\nunion all\n".join(queries)

    def _text(self, value: str) -> str:
        prefix = "N" if self.dialect == "tsql" and not value.isascii() else ""
        return prefix + "'" + value.replace("'", "''") + "'"

    def _time(self, day: datetime) -> str:
        return self._cast(f"'{day.date()}'", "datetime2(6)")

    def _cast(self, value: str, written: str | None) -> str:
        return f"cast({value} as {written if self.dialect == 'tsql' else self._native(written or '')})"

    def _native(self, written: str) -> str:
        """A T-SQL type as a cast in the project's dialect spells it."""
        kind = parse_type(written)
        if kind.is_text or kind.is_binary:
            return "varchar" if kind.is_text else "bytea"
        if kind.name in _PLAIN_TYPES:
            return _PLAIN_TYPES[kind.name]
        try:
            return exp.DataType.build(str(kind), "tsql").sql(self.dialect).lower()
        except SqlglotError:
            return written


def _converts(carried: Carried, column: Staged, is_stored: bool) -> bool:
    wanted = parse_type(column.type or "")
    if is_stored:
        return parse_type(carried.type or "") != wanted
    # A cast to text would cut a long value silently, where the load refuses it and names the column.
    return carried.found != wanted and not (wanted.is_text or wanted.is_binary)


def _levels(dataset: Dataset) -> list[list[str]]:
    """The derived columns in groups, where each may use only those of earlier groups."""
    levels: list[list[str]] = []
    for name, expression in dataset.derived.items():
        used = set(map(str.casefold, expression.columns))
        if not levels or used & set(map(str.casefold, levels[-1])):
            levels.append([])
        levels[-1].append(name)
    return levels
