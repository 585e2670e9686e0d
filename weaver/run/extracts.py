"""Bringing a Source's rows from another server into a working table of its load."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from weaver.engines.executor import Executor
from weaver.engines.session import Session
from weaver.errors import ConfigError, DatabaseError
from weaver.program.steps import Extraction
from weaver.program.target import REASON
from weaver.sources.base import SourceReader
from weaver.sources.values import typed_rows
from weaver.sql.types import Column, inferred, names, national, widens


def working_table(extraction: Extraction, session: Session) -> list[Column]:
    """Create it, and give its columns. The last holds the reason why a row could not be read."""
    sql = session.dialect
    columns = [*(each._replace(type=sql.staged_type(each.type)) for each in extraction.columns), REASON]
    if sql.has_code_pages:
        columns = [each._replace(type=national(each.type)) for each in columns]
    session.run(sql.create_work(extraction.work, columns))
    return columns


def judge_rows(extraction: Extraction, session: Session) -> None:
    """Once they have all arrived."""
    sql, table = session.dialect, session.dialect.work(extraction.work)
    for column in (
        each for each in extraction.columns if sql.has_code_pages and each.type.name in ("char", "varchar")
    ):
        reason = sql.literal(f"bad_value: {column.name} has a character that only an nvarchar can hold here")
        session.run(
            f"update {table} set {REASON.name} = {reason} where {sql.loses_characters(sql.column(column))}"
        )
    if not extraction.takes_rejects and (
        reason := session.rows(f"select max({REASON.name}) from {table}")[0][0]
    ):
        raise DatabaseError(
            f"{'.'.join(extraction.table)} has a {reason}. Correct it, or declare another Type."
        )


def read_table(
    source: SourceReader, extraction: Extraction, executor: Executor, columns: Sequence[Column]
) -> None:
    _check_as_built(source, extraction)
    session, sql = executor.session, executor.session.dialect
    table, staged = sql.work(extraction.work), columns[:-1]
    window = {name: value for name, value in executor.variables.items() if name.name.startswith("weaver_")}
    try:
        with (
            TemporaryDirectory() as folder,
            closing(source.read(extraction, window, Path(folder))) as files,
            ThreadPoolExecutor(1) as fetcher,  # so that the source need not wait for the target
        ):
            coming = fetcher.submit(next, files, None)
            while file := coming.result():
                coming = fetcher.submit(next, files, None)
                session.take(table, columns, typed_rows(file, staged, extraction.exact, sql))
    except OSError as error:
        cause = f"A batch of rows could not be kept in the temporary folder: {error.strerror}."
        raise DatabaseError(f"{cause} Make room there, or name another in TMPDIR.") from None
    _check_as_built(source, extraction)  # it may have changed just before the read


def _check_as_built(source: SourceReader, extraction: Extraction) -> None:
    if source.kind != extraction.engine:
        raise ConfigError(
            f"WEAVER_SOURCE_{extraction.connection.upper()} is now {source}, "
            f"but this Source was built for {extraction.engine}. Run weaver build."
        )
    built = extraction.at_source
    found = source.columns_named(extraction.table, names(built)) if built else []
    if built and not found and (tables := source.columns(extraction.table)):
        there = {each.name.casefold() for each in tables[0].columns}
        gone = next(each.name for each in built if each.name.casefold() not in there)
        remedy = "Take it out of Columns, and run weaver build."
        raise DatabaseError(f'{".".join(extraction.table)} no longer has "{gone}". {remedy}')
    for (_, kept, _), (name, then, _), (_, now, _) in zip(extraction.columns, built, found, strict=False):
        if not (widens(now, then) or widens(now, kept) or widens(inferred(now), kept)):
            raise DatabaseError(
                f'"{name}" of {".".join(extraction.table)} was {then} at the last Build, and is now {now}, '
                f"which {kept} cannot hold. Run weaver build, with a new type in Columns if it has one there."
            )
