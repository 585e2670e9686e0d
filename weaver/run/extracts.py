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
from weaver.sql.types import inferred, names, widens


def extract(
    source: SourceReader, extraction: Extraction, session: Session, variables: Mapping[Variable, Any]
) -> None:
    _check_as_built(source, extraction)
    sql = session.dialect
    staged = [each._replace(type=sql.staged_type(each.type)) for each in extraction.columns]
    table, columns = sql.work(extraction.work), [*staged, REASON]
    session.run(sql.create_work(extraction.work, columns))
    window = {name: value for name, value in variables.items() if name.name.startswith(CUTOFF)}
    # A source's number may have more digits than the widest decimal, which is what it was then given.
    pairs = zip(extraction.columns, extraction.at_source, strict=False)
    exact = {kept.name for kept, found in pairs if kept.type == found.type and kept.type.size == 38}
    try:
        with TemporaryDirectory() as folder, closing(source.read(extraction, window, Path(folder))) as files:
            for file in files:
                session.take(table, columns, typed_rows(file, staged, exact, sql))
    except OSError as error:
        cause = f"A batch of rows could not be kept in the temporary folder: {error.strerror}."
        raise DatabaseError(f"{cause} Make room there, or name another in TMPDIR.") from None
    _check_as_built(source, extraction)  # it may have changed just before the read
    if not extraction.takes_rejects:
        _refuse_bad_values(extraction, session)


def _refuse_bad_values(extraction: Extraction, session: Session) -> None:
    [(reason,)] = session.rows(f"select max({REASON.name}) from {session.dialect.work(extraction.work)}")
    if reason:
        remedy = "Correct it, or declare another Type."
        raise DatabaseError(f"{'.'.join(extraction.table)} has a {reason}. {remedy}")


def _check_as_built(source: SourceReader, extraction: Extraction) -> None:
    if source.kind != extraction.engine:
        raise ConfigError(
            f"WEAVER_SOURCE_{extraction.connection.upper()} is now {source}, "
            f"but this Source was built for {extraction.engine}. Run weaver build."
        )
    built = extraction.at_source
    found = source.columns_named(extraction.table, names(built)) if built else []
    for (_, kept, _), (name, then, _), (_, now, _) in zip(extraction.columns, built, found, strict=False):
        if not (widens(now, then) or widens(now, kept) or widens(inferred(now), kept)):
            raise DatabaseError(
                f'"{name}" of {".".join(extraction.table)} was {then} at the last Build, and is now {now}, '
                f"which {kept} cannot hold. Run weaver build, with a new type in Columns if it has one there."
            )
