"""Bringing a Source's files into the working tables of its load: their rows, and a list of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from weaver.basics.text import counted
from weaver.engines.batches import batch_rows, line_of, spool
from weaver.engines.executor import Executor
from weaver.errors import DatabaseError
from weaver.program.files import listing_columns
from weaver.program.steps import Extraction
from weaver.sources.files.conversions import typed_rows
from weaver.sources.files.reader import FileReader
from weaver.sources.files.stores import Listed
from weaver.sql.types import Column


def read_files(
    reader: FileReader, extraction: Extraction, executor: Executor, staged: Sequence[Column]
) -> None:
    session, sql, files = executor.session, executor.session.dialect, reader.files
    known: dict[str, str | None] = (
        dict(session.rows(executor.bind(extraction.query)[0])) if extraction.query else {}
    )
    listed = reader.listed()
    if not listed and extraction.needs_files:
        raise DatabaseError(
            f"No file matches {files.pattern} in {reader.store.place}, so every row would be deleted. "
            "Correct Files, or declare Allow empty: true."
        )
    unread, table = (
        [each for each in listed if known.get(each.name) != each.version],
        sql.work(extraction.work),
    )
    empty = reader.read(
        unread,
        extraction.at_source,
        lambda rows: session.take(
            table, staged, typed_rows(rows, extraction.columns, extraction.at_source, files, sql)
        ),
    )
    if empty and extraction.needs_files:
        raise DatabaseError(
            f"{_emptiness(empty)}, so its rows would be deleted. Wait until it is written, or remove it."
        )
    if extraction.listing:
        _list(extraction, executor, {each.name: each.version for each in {*unread} - {*empty}}, known, empty)


def _emptiness(files: Sequence[Listed]) -> str:
    others = f", like {counted(len(files) - 1, 'other')}" if files[1:] else ""
    return f"{files[0].name[-200:]} is empty{others}"


def _list(
    extraction: Extraction,
    executor: Executor,
    read: Mapping[str, str],
    known: Mapping[str, object],
    empty: Sequence[Listed],
) -> None:
    session, sql, first = executor.session, executor.session.dialect, min(read, default=None)
    names = sorted({*read, *(each for each in known if first and each > first)})
    rows: list[Sequence[object]] = [
        (name, read.get(name), n, int(name in read), None) for n, name in enumerate(names)
    ]
    if empty:
        rows.append(
            (None, None, None, None, f"{_emptiness(empty)}. It is read once it has a header or a row.")
        )
    columns = listing_columns(extraction.columns[-1].type)
    session.run(sql.create_work(extraction.listing, columns))
    with TemporaryDirectory() as folder:
        for batch in spool(map(line_of, rows), Path(folder)):
            query = f"select * exclude (t0) from {batch_rows(batch, len(columns))}"
            session.take(sql.work(extraction.listing), columns, query)
