"""Reading one Table, View, Test or Assumption, without regard to the rest of the project."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import Deletes, Kind
from weaver.errors import SqlError
from weaver.project.documents import bodies, columns, windows
from weaver.project.documents.checks import read_checks
from weaver.project.documents.settings import Settings
from weaver.project.header import fields
from weaver.project.header.documents import HEADERS, DocumentHeader, TableHeader, ViewHeader
from weaver.project.model import Document, HashedKey, Table, Validation, View, Window
from weaver.reading.keys import check, parse_mapping
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import Yaml, fold
from weaver.sql.names import Read, quoted, relations
from weaver.sql.statements import CUTOFF, Body, walk

_OPENING = re.compile(r"\s*/\*[ \t]*")


class Draft(NamedTuple):
    """A document whose references are not yet resolved. It may have faults, which have been reported."""

    document: Document
    reads: list[Read]  # what it depends on, as declared or as found in its body


def read_document(text: str, path: str, item: str, settings: Settings, problems: Problems) -> Draft | None:
    opening, dialect = _OPENING.match(text), settings.dialect
    closing = text.find("*/", opening.end()) if opening else -1
    if not opening or closing < 0:
        cause = 'has no closing "*/"' if opening else "must be the first thing in the file"
        problems.add(path, 1, f"The header {cause}. Start with /* Table ID: Schema.Object ... */.")
        return None
    parsed = parse_mapping(text[opening.end() : closing], path, problems, opening[0].count("\n") + 1)
    kind = parsed and _kind(parsed, path, problems)
    if not parsed or not kind:
        return None
    stand_ins = {"Description": "?"} | ({"Lineage": "?"} if kind in (Kind.TABLE, Kind.VIEW) else {})
    checked = check(HEADERS[kind], parsed, path, problems, stand_ins)
    body, placeholders = _body(text, closing + 2, kind, path, settings, problems)
    if not checked:
        return None
    checked = settings.in_header(checked, path, problems)
    header: Any = checked.keys
    lines = checked.lines
    common: dict[str, Any] = {"id": ObjectId(item, *header.id), "path": path}
    common |= {"file_hash": settings.file_hash(text), "lines": lines, "body": body, "header": header}
    reads = [] if "Dependencies" in checked.doubtful else _reads(header, parsed, body, dialect)
    document: Document
    faults: list[columns.KeyFault] = []
    if isinstance(header, TableHeader):
        cutoff_line = placeholders.get("DELTA_CUTOFF")
        faults += _table_faults(header, body, cutoff_line, checked.doubtful)
        if body.text and not checked.doubtful & {"Cursor", "Primary key", "Incremental"}:
            faults += [
                *windows.cursor_faults(header, placeholders),
                *windows.range_faults(header, body, placeholders, dialect),
            ]
        common["cursors"] = windows.read_cursor(header, lines.get("Cursor", 1), path, dialect, problems)
        if header.dependencies is None:
            reads += [Read(name, lines["Cursor"]) for each in common["cursors"] for name in each.query.reads]
        common["checks"] = read_checks(header, parsed, path, dialect, problems)
        document = _table(header, common, cutoff_line is not None, dialect)
        faults += _blind_deletes(document, dialect)
        if header.handle_deletes:
            reads.append(Read(header.handle_deletes, lines["Handle deletes"]))
    elif isinstance(header, ViewHeader):
        faults += columns.key_faults(header, header.primary_key, "Primary key")
        document = View(**common)
    else:
        document = Validation(**common, kind=kind)
    if header.id in (header.dependencies or ()):
        faults.append(("Dependencies", "lists the document itself. Remove that entry."))
    for key, message in faults:
        if key:
            problems.add(path, lines.get(key, 1), f"{key} {message}")
        else:  # the fault is in the body
            problems.add(path, body.line, message)
    return Draft(document, reads)


def _kind(parsed: Yaml, path: str, problems: Problems) -> Kind | None:
    written = set(map(fold, parsed.value))
    kinds = [kind for kind in HEADERS if fold(f"{kind} ID") in written]
    if len(kinds) == 1:
        return kinds[0]
    message = 'The header needs exactly one of "Table ID", "View ID", "Test ID" and "Assumption ID".'
    problems.add(path, parsed.line(f"{kinds[-1]} ID") if kinds else parsed.line(), message)
    return None


def _body(
    text: str, start: int, kind: Kind, path: str, settings: Settings, problems: Problems
) -> tuple[Body, dict[str, int]]:
    line, dialect = text.count("\n", 0, start) + 1, settings.dialect
    try:
        sql, line = bodies.one_batch(text[start:], dialect, line)
        sql, placeholders = bodies.with_variables(settings.in_sql(sql, line), dialect, line)
        body = bodies.body_of(sql, dialect, line)
    except SqlError as error:
        problems.add(path, error.line, str(error))
        return Body("", (), (), line), {}
    for line, message in bodies.faults(body, kind, dialect):
        problems.add(path, line, message)
    for name, line in placeholders.items() if kind != Kind.TABLE else ():
        problems.add(path, line, f"{{{{{name}}}}} needs a bookmark, and this {kind} has none. Remove it.")
    if kind == Kind.VIEW and len(body.statements) == 1:
        body = bodies.body_of(body.statements[0].text, dialect, body.statements[0].line)
    return body, placeholders


def _reads(header: DocumentHeader, parsed: Yaml, body: Body, dialect: str) -> list[Read]:
    if header.dependencies is None:
        return relations(body.text, dialect, body.line)
    return [Read(name, parsed.line("Dependencies", at)) for at, name in enumerate(header.dependencies)]


def _table_faults(
    header: TableHeader, body: Body, cutoff_line: int | None, doubtful: frozenset[str]
) -> Iterator[columns.KeyFault]:
    key = header.primary_key
    yield from columns.key_faults(header, key, "Primary key")
    if header.columns and not doubtful & {"Identity", "Surrogate key"}:
        yield from columns.shape_faults(header, key, header.columns, "Schema")
    if isinstance(header.lookback, Decimal) and not header.cursor and "Cursor" not in doubtful:
        yield "Lookback", fields.NEEDS_UNIT
    elif header.lookback is not None and body.text and cutoff_line is None and not header.cursor:
        yield "Lookback", "has no effect, since the body has no {{DELTA_CUTOFF}}. Use it, or remove Lookback."
    if header.handle_deletes == header.id:
        yield "Handle deletes", "names the Table itself. Name the object that holds every current key."
    for name, value in (
        ("History", header.history),
        ("Checks", header.checks),
        ("Audits", header.audits),
        ("Cursor", header.cursor),
        ("Range by", header.range_by),
    ):
        if value and not header.has_load_procedure:
            yield name, 'needs a load. Remove it, or remove "Has load procedure: false".'
    if doubtful & {"Primary key", "Incremental"}:
        return
    if header.comparison_columns and not key:
        yield "Comparison columns", "needs a Primary key. Add one."
    if header.history and not key:
        yield "History", "needs a Primary key. Add one."
    if header.surrogate_key and not key:
        yield "Surrogate key", "needs a Primary key. Add one."
    if header.lookback is not None and header.incremental and not key:
        yield "Lookback", "would append the same rows again. Add a Primary key, or remove Lookback."
    has_delete_query = bodies.result_count(body.statements) == 2
    if header.is_auto and cutoff_line is not None:
        yield (
            "Incremental",
            'is auto, so the query must give every row. Remove {{DELTA_CUTOFF}}, or write "true".',
        )
    elif header.is_auto and (header.handle_deletes or has_delete_query):
        extra = "Handle deletes" if header.handle_deletes else "the second query"
        yield "Incremental", f"is auto, which finds the rows to delete by itself. Remove {extra}."
    elif header.handle_deletes and has_delete_query:
        yield "Handle deletes", "cannot be combined with a second query of keys to delete. Keep one."
    elif header.handle_deletes and not (key and header.incremental):
        yield "Handle deletes", 'needs a Primary key and "Incremental: true".'
    elif has_delete_query and not (key and header.incremental):
        yield "", 'A second result query, of keys to delete, needs a Primary key and "Incremental: true".'


def _blind_deletes(table: Table, dialect: str) -> Iterator[columns.KeyFault]:
    """A key that only waits is not in the table. It would outlive its delete, and load later."""
    if table.deletes != Deletes.DELETED_KEYS or not table.has_quarantine:
        return
    leaves = [each for each in walk(table.body.statements) if not (each.then or each.otherwise)]
    queries = [each for each in leaves if each.result == 1]
    if not all(relations(each.text, dialect) for each in queries):  # it reads what the setup has made
        queries = [each for each in leaves if each.result != 0]
    own = table.id.local.casefold()
    if any(".".join(read.parts).casefold() == own for q in queries for read in relations(q.text, dialect)):
        cause = "can quarantine a row, which the query of keys to delete would not find in the table."
        yield "Checks", f"{cause} Take those keys from the source alone, or use Handle deletes."


def _table(header: TableHeader, common: dict[str, Any], has_cutoff: bool, dialect: str) -> Table:
    lookback = header.lookback if isinstance(header.lookback, timedelta) else timedelta(0)
    hashed = (HashedKey(header.surrogate_key, header.primary_key),) if header.surrogate_key else ()
    table = Table(**common, windows=(Window(CUTOFF, lookback),) if has_cutoff else (), hashed_keys=hashed)
    if bodies.result_count(table.body.statements) == 2:
        return replace(table, deletes=Deletes.DELETED_KEYS)
    if not (header.handle_deletes and header.primary_key):
        return table
    key = ", ".join(quoted(name, dialect=dialect) for name in header.primary_key)
    surviving = f"select {key} from {quoted(*header.handle_deletes, dialect=dialect)};"
    is_closed = table.body.statements and table.body.text[table.body.statements[-1].end :].startswith(";")
    text = table.body.text + ("\n\n" if is_closed else "\n;\n") + surviving
    return replace(table, body=bodies.body_of(text, dialect, table.body.line), deletes=Deletes.SURVIVING_KEYS)
