"""The column contract: a body's results against its header, and names against the engine's limits."""

from collections import Counter
from collections.abc import Iterable, Sequence

from weaver.engines.dialect import Dialect
from weaver.errors import SqlError, did_you_mean
from weaver.program.target import AUDIT, REASON, ROW_SIGNATURE, Target
from weaver.project.companions import QUARANTINE, REJECTS
from weaver.project.documents.columns import named_columns
from weaver.project.model import Document, HistoryTable, Table
from weaver.sql.ordered import ordered_type
from weaver.sql.statements import walk
from weaver.sql.types import MAX_COLUMNS, Column, names


def result_line(document: Document, result: int) -> int:
    return next((each.line for each in walk(document.body.statements) if each.result == result), 1)


def check_named(document: Document, found: Sequence[Column]) -> None:
    line = result_line(document, 0)
    for place, column in enumerate(found, 1):
        if not column.name:
            raise SqlError(f"Column {place} of the query has no name. Give it one with AS.", line)
    for name, times in Counter(name.lower() for name in names(found)).items():
        if times > 1:
            raise SqlError(f'The query has {times} columns called "{name}", in some case. Rename one.', line)


def check_rows(table: Table, found: Sequence[Column]) -> None:
    check_named(table, found)
    line, given = result_line(table, 0), names(found)
    keys = [*filter(None, [table.header.identity]), *(key.name for key in table.hashed_keys)]
    managed = {name.lower() for name in (*names([*AUDIT, ROW_SIGNATURE, REASON]), *keys)}
    for name in given:
        if name.lower() in managed:
            cause = f'The query returns "{name}", which loads fill in.'
            raise SqlError(f"{cause} Leave it out, or rename it.", line)
    if table.header.columns is not None:
        _check_same(given, list(table.header.columns), "Schema", line)
        return
    named = [each for each in named_columns(table.header, table.primary_key) if each[0] != "Former names"]
    named += [("References", name) for key in table.hashed_keys for name in key.columns]
    for key, name in named:
        check_present(table, key, [name], [*given, *keys])


def check_present(document: Document, key: str, named: Iterable[str], given: Sequence[str]) -> None:
    for name in named:
        if name not in given:
            hint = did_you_mean(name, given) or " Add it to the query, or correct the header."
            line = document.lines.get(key, 1)
            raise SqlError(f'{key} names "{name}", which the query does not return.{hint}', line)


def check_keys(table: Table, found: Sequence[Column]) -> None:
    _check_same(names(found), table.primary_key, "Primary key", result_line(table, 1))


def _check_same(given: Sequence[str], wanted: Sequence[str], key: str, line: int) -> None:
    for name in given:
        if name not in wanted:
            hint = did_you_mean(name, wanted) or f" Leave it out, or add it to {key}."
            raise SqlError(f'The query returns "{name}", which is not in {key}.{hint}', line)
    for name in wanted:
        if name not in given:
            raise SqlError(f'{key} has "{name}", which the query does not return. Add it to the query.', line)


def check_storable(target: Target, dialect: Dialect) -> None:
    stored, line = target.stored(signed=True), target.table.lines.get("Schema", 1)
    if len(stored) > MAX_COLUMNS:
        cause = f"The table would have {len(stored):,} columns; the most is {MAX_COLUMNS:,}."
        raise SqlError(f"{cause} Split it.", line)
    companions = [REJECTS] if not isinstance(target.table, HistoryTable) else []
    companions += [QUARANTINE] if target.table.has_quarantine else []
    check_lengths(
        [target.name.name, *(each.of(target.name).name for each in companions), *names(stored)], dialect
    )
    for name in names(target.supplied) if target.table.checks or target.table.header.history else ():
        if name.lower().startswith("_weaver_") or name.lower() == QUARANTINE.marker.name:
            raise SqlError(f'Loads need the name "{name}" for a column of their own. Rename it.', line)
    for column in target.supplied:
        if refusal := dialect.refuses(column.name, column.type):
            raise SqlError(refusal, line)
    if (ranged := target.range_column) and not ordered_type(ranged.type):
        cause = f'Range by names "{ranged.name}", which is {ranged.type}.'
        raise SqlError(f"{cause} Name a date, a time or a number.", target.table.lines.get("Range by", 1))
    by_name = {column.name: column.type for column in target.supplied}
    for name in (name for key in target.table.hashed_keys for name in key.columns):
        if by_name[name].is_binary or by_name[name].name in ("float", "real"):
            cause = f'"{name}" is {by_name[name]}, which engines print differently.'
            raise SqlError(f"{cause} Hash a decimal or text.", line)


def check_lengths(named: Iterable[str], dialect: Dialect) -> None:
    for name in named:
        if len(name.encode()) > dialect.longest_name:
            limit = f"the {dialect.longest_name} bytes that {dialect.title} allows"
            raise SqlError(f'"{name}" is longer than {limit}. Shorten it.')
