"""Bringing a Source's rows from another server into a working table of its load."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from weaver.engines.session import Session
from weaver.errors import ConfigError, DatabaseError
from weaver.program.steps import Extraction, Variable
from weaver.program.target import REASON
from weaver.sources.base import SourceReader
from weaver.sources.values import typed_rows
from weaver.sql.statements import CUTOFF
from weaver.sql.types import widens


def extract(
    source: SourceReader, extraction: Extraction, session: Session, variables: Mapping[Variable, Any]
) -> None:
    _check_as_built(source, extraction)
    sql, columns = session.dialect, [*extraction.columns, REASON]
    table = sql.work(extraction.work)
    session.run(sql.create_work(extraction.work, columns))
    window = {name: value for name, value in variables.items() if name.name.startswith(CUTOFF)}
    # Only a number with more digits than any engine's decimal has can have been given too few.
    exact = {each.name for each in extraction.inferred if each.at_source.type.size == 38}
    try:
        with TemporaryDirectory() as folder, closing(source.read(extraction, window, Path(folder))) as files:
            for file in files:
                session.take(table, columns, typed_rows(file, extraction.columns, exact, sql))
    except OSError as error:
        cause = f"A batch of rows could not be kept in the temporary folder: {error.strerror}."
        raise DatabaseError(f"{cause} Make room there, or name another in TMPDIR.") from None
    if not extraction.takes_rejects and (
        reason := session.rows(f"select max({REASON.name}) from {table}")[0][0]
    ):
        raise DatabaseError(
            f"{'.'.join(extraction.table)} has a {reason}. Correct it, or declare another Type."
        )


def _check_as_built(source: SourceReader, extraction: Extraction) -> None:
    if source.kind != extraction.engine:
        raise ConfigError(
            f"WEAVER_SOURCE_{extraction.connection.upper()} is now {source}, "
            f"but this Source was built for {extraction.engine}. Run weaver build."
        )
    tables = source.columns(extraction.table) if extraction.inferred else []
    now = {column.name: column.type for table in tables[:1] for column in table.columns}
    for _, (name, then, _) in extraction.inferred:
        if now.get(name, then) != then and not widens(now[name], then):
            cause = f'"{name}" of {".".join(extraction.table)} was {then} at the last Build, and is now {now[name]}.'
            raise DatabaseError(f"{cause} Run weaver build, so that its values arrive whole.")
