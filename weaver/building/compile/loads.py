"""A Table's queries as the steps that stage their rows, and its extracts as what a worker fetches."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from weaver.engines.bodies.base import Bodies, Given, Into
from weaver.engines.dialect import Dialect
from weaver.errors import DatabaseError, SqlError
from weaver.program import ranges, rejects
from weaver.program import variables as v
from weaver.program.cursors import cursor_variables
from weaver.program.files import FileSteps
from weaver.program.ledger import Ledger
from weaver.program.load import Queries
from weaver.program.positions import cutoff_variables
from weaver.program.steps import Extraction, Step, when
from weaver.program.target import REASON, Target
from weaver.project.documents.bodies import body_of
from weaver.project.documents.windows import cursor_type_faults
from weaver.project.model import Document, Extract, Table, View
from weaver.project.project import Project
from weaver.sources.registry import open_source
from weaver.sql.types import Column, inferred, widens


def given_to(document: Document, range: ranges.Range | None = None) -> Given:
    if not isinstance(document, Table | View):
        return Given()
    variables = [*cutoff_variables(document), *cursor_variables(document), *(range.near if range else ())]
    if isinstance(document, View):
        return Given(variables)
    tables = {each.into: (*each.columns, *([REASON] if each.files else [])) for each in document.extracts}
    return Given([*v.FLAGS, *variables], tables)


def with_cursor_type(table: Table, bodies: Bodies) -> Table:
    """Raises `NotYet`."""
    [cursor], line = table.cursors, table.lines.get("Cursor", 1)
    assert cursor.query
    try:
        found = bodies.shapes(cursor.query, Given())[0]
    except SqlError as error:
        raise SqlError(f"Cursor: {error}", line) from None
    if len(found) != 1:
        raise SqlError(f"Cursor gives {len(found)} columns. Have it give one value.", line)
    # A Lookback with a unit may be meant for {{DELTA_CUTOFF}} alone.
    is_for_cutoff = table.windows and table.windows[0].lookback and "date" not in found[0].type.name
    lookback = None if is_for_cutoff else cursor.lookback
    for key, fault in cursor_type_faults(found[0].type, lookback):
        raise SqlError(f"{key} {fault}", table.lines.get(key, line))
    return replace(table, cursors=(cursor._replace(found=found[0].type, lookback=lookback),))


def queries_of(target: Target, bodies: Bodies, sql: Dialect, language: str) -> Queries:
    table, range = target.table, ranges.range_of(target, sql)
    given, staging = given_to(table, range), rejects.staging_columns(target, sql)
    supplied = staging[len(target.hashed) : None if table.reads_files else -1]
    rows = Into("staging", staging, supplied, within=range.has_read if range and not table.listed else None)
    cursors = [
        step
        for each in table.cursors
        if each.query
        for step in bodies.steps(
            each.query, given, [Into(each.work, each.columns, each.columns, by_position=True)]
        )
    ]
    if table.adopted:
        return Queries(sql.adopt("staging", staging, table.adopted), cursors)
    body, key = table.body, [column for column in staging if column.name in table.primary_key]
    if table.waiting_keys and table.has_quarantine:  # a key that only waits may be deleted too
        body = body_of(f"{body.text}\nunion all\n{table.waiting_keys}", language)
    usual = rows._replace(within=None) if table.range_body else rows
    steps = bodies.steps(body, given, [usual, *([Into("keys", key, key)] if table.deletes else [])])
    if table.range_body:
        steps = [when(v.IS_RANGED, then=bodies.steps(table.range_body, given, [rows]), otherwise=steps)]
    pending: list[Step] = []
    if range and table.windows and table.header.incremental and not table.primary_key:
        pending = bodies.steps(body, given, [rows._replace(work=ranges.PENDING)])
    return Queries(steps, cursors, pending)


def extraction_of(
    target: Target,
    extract: Extract,
    sql: Dialect,
    project: Project,
    recorded: str | None = None,
    found: Sequence[Column] | None = None,
    was_exact: Collection[str] = (),
) -> Extraction:
    """An unchanged Source that is out of reach is built from what the last Build `recorded` and `found`."""
    table = target.table
    bare = Extraction(extract.connection, extract.table, "files", "", extract.work, extract.columns)._replace(
        when=(v.IS_RANGED,) if extract.is_for_range else (),
        unless=(
            *([v.IS_RANGED] if extract.is_for_range is False else []),
            *([v.LOADED] if table.header.static else []),
        ),
        takes_rejects=bool(extract.files) or extract.work == table.adopted,
    )
    if extract.files:
        is_whole = not (table.header.incremental and extract.listing)
        return bare._replace(
            query=FileSteps(target, sql, Ledger(sql, table.id, target.name.database)).known(extract),
            at_source=extract.in_files,
            files=extract.files,
            listing=extract.listing,
            needs_files=is_whole and (table.seed is not None or not table.header.allow_empty),
        )
    source = open_source(extract.connection, extract.table)
    try:
        bounds = given_to(table, ranges.range_of(target, sql)).variables
        query = source.query(extract.query, project.dialect, bounds, ignores_case=project.ignores_case)
    except (DatabaseError, SqlError):
        if not recorded:
            raise
        query = recorded
    with suppress(DatabaseError):
        found = (source.columns_named(extract.table, extract.at_source) or found) if extract.at_source else ()
    # A type that was chosen to round a source's numbers goes on doing so. Any other must never start to.
    exact = [
        kept.name
        for kept, at in zip(extract.columns, found or (), strict=False)
        if (kept.type.name == "decimal" or kept.type.is_integer)
        and (kept.name in was_exact or at.type.size == 38 or widens(inferred(at.type), kept.type))
    ]
    return bare._replace(engine=source.kind, query=query, at_source=tuple(found or ()), exact=tuple(exact))
