"""Bringing a Source's files into the working tables of its load: their rows, and a list of them."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from weaver.basics.text import counted
from weaver.engines.batches import batch_rows, line_of, spool
from weaver.engines.executor import Executor
from weaver.engines.session import Session
from weaver.errors import DatabaseError
from weaver.program.files import listing_columns
from weaver.program.steps import Extraction
from weaver.sources.files.conversions import file_rows
from weaver.sources.files.formats import Rows
from weaver.sources.files.reader import FileReader
from weaver.sql.types import Column


def read_files(
    reader: FileReader, extraction: Extraction, executor: Executor, staged: Sequence[Column]
) -> None:
    session, sql = executor.session, executor.session.dialect
    known = set(session.rows(executor.bind(extraction.query)[0])) if extraction.query else set()
    listed, warning = reader.listed(), None
    if not (listed or known):
        warning = f"No file matches {reader.files.pattern[-200:]} in {reader.store.place}"
        if extraction.needs_files:
            remedy = "Correct Files, or declare Allow empty: true."
            raise DatabaseError(f"{warning}, so every row would be deleted. {remedy}")
        warning += ". A folder's name has to be in its own case."

    def take(rows: Rows) -> None:
        query = file_rows(rows, extraction.columns, extraction.at_source, reader.files, sql)
        session.take(sql.work(extraction.work), staged, query)

    unread = [each for each in listed if (each.name, each.version) not in known]
    if empty := reader.read(unread, extraction.at_source, take):
        warning = f"{empty[0].name[-200:]} is empty"
        warning += ", or ends before its header" if reader.files.header_line > 1 else ""
        warning += f", like {counted(len(empty) - 1, 'other')}" if empty[1:] else ""
        if extraction.needs_files:
            remedy = "Wait until it is written, or remove it."
            raise DatabaseError(f"{warning}, so its rows would be deleted. {remedy}")
        warning += ". It is read once it has a header or a row."
    if extraction.listing:
        read = [(each.name, each.version, None) for each in {*unread} - {*empty}]
        _list(extraction, session, [*read, *([(None, None, warning)] if warning else [])])


def _list(extraction: Extraction, session: Session, rows: Sequence[Sequence[object]]) -> None:
    sql, columns = session.dialect, listing_columns(extraction.columns[-1].type)
    session.run(sql.create_work(extraction.listing, columns))
    with TemporaryDirectory() as folder:
        for batch in spool(map(line_of, rows), Path(folder)):
            query = f"select * exclude (t0) from {batch_rows(batch, len(columns))}"
            session.take(sql.work(extraction.listing), columns, query)
