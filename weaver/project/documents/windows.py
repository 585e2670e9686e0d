"""A Table's `Cursor` and `Range by`, and what they ask of its body."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from decimal import Decimal

from weaver.basics.text import digest
from weaver.errors import SqlError
from weaver.project.documents import bodies
from weaver.project.documents.columns import KeyFault
from weaver.project.header.documents import TableHeader
from weaver.project.header.fields import NEEDS_UNIT
from weaver.project.model import Cursor
from weaver.reading.problems import Problems
from weaver.sql.names import normal_form, relations
from weaver.sql.ordered import described, is_of, ordered_type
from weaver.sql.statements import Body, walk
from weaver.sql.types import DATETIME, SqlType


def read_cursor(
    header: TableHeader, line: int, path: str, dialect: str, problems: Problems
) -> tuple[Cursor, ...]:
    if not header.cursor:
        return ()
    try:
        text, placeholders = bodies.with_variables(header.cursor, dialect, line)
        query = bodies.body_of(text, dialect, line)
    except SqlError as error:
        problems.add(path, line, f"Cursor is not valid SQL. {error}")
        return ()
    if placeholders or [each.kind for each in query.statements] != ["query"]:
        example = "select max(Id) from Schema.Object"
        problems.add(path, line, f'Cursor must be one query with no placeholder, such as "{example}".')
        return ()
    return (Cursor(lookback=header.lookback, query=query, signature=digest(normal_form(text, dialect))),)


def cursor_faults(header: TableHeader, placeholders: Mapping[str, int]) -> Iterator[KeyFault]:
    if not header.cursor:
        for name in sorted(placeholders.keys() - {"DELTA_CUTOFF"})[:1]:
            yield "", f"{{{{{name}}}}} needs a Cursor in the header: a query for the source's greatest value."
    elif not header.incremental:
        yield "Cursor", 'needs "Incremental: true", or each load would delete the rows of earlier windows.'
    elif "CURSOR_FROM" not in placeholders:
        yield "Cursor", "has no effect, since the body has no {{CURSOR_FROM}}. Use it, or remove Cursor."
    elif not header.primary_key and "CURSOR_TO" not in placeholders:
        cause = "would append some rows twice, since the body does not stop at {{CURSOR_TO}}."
        yield "Cursor", f"{cause} Use that, or add a Primary key."


def cursor_type_faults(found: SqlType, lookback: timedelta | Decimal | None) -> Iterator[KeyFault]:
    type = ordered_type(found)
    if not type:
        yield "Cursor", f"is {found}, but has to be a whole number, a decimal, a time or a rowversion."
    elif type == DATETIME and isinstance(lookback, Decimal):
        yield "Lookback", NEEDS_UNIT
    elif (
        type != DATETIME
        and lookback is not None
        and not (isinstance(lookback, Decimal) and is_of(lookback, type))
    ):
        yield "Lookback", f"must be {described(type)} with no unit, since the Cursor is {found}."


def range_faults(
    header: TableHeader, body: Body, placeholders: Mapping[str, int], dialect: str
) -> Iterator[KeyFault]:
    if not header.range_by:
        return
    leaves = [each for each in walk(body.statements) if not (each.then or each.otherwise)]
    read = {".".join(r.parts).casefold() for s in leaves if s.result != 1 for r in relations(s.text, dialect)}
    if header.is_auto:
        yield "Range by", "has no use with auto, whose every load leaves all of the table right. Remove it."
    elif header.incremental and ".".join(header.id).casefold() in read:
        yield "Range by", "needs a body that can give all history, but this one reads its own table."
    elif header.incremental and not header.primary_key and "DELTA_CUTOFF" in placeholders and len(leaves) > 1:
        yield "Range by", "needs a body of one query in an append-only table. Use CTEs, or add a Primary key."
