"""A table's checks as one query of its staged rows."""

from collections.abc import Sequence

from weaver.engines.bodies.base import Bodies, Given
from weaver.engines.dialect import Dialect
from weaver.errors import SqlError
from weaver.program.checks import Judged, judged
from weaver.program.rejects import staging_columns
from weaver.program.target import Target
from weaver.project.documents.bodies import body_of
from weaver.project.documents.checks import unknown_columns
from weaver.sql.names import quoted
from weaver.sql.standard import wrapped
from weaver.sql.statements import Body
from weaver.sql.types import names


def checked_query(target: Target, bodies: Bodies, sql: Dialect, language: str) -> str:
    if not target.table.checks:
        return ""
    try:
        return bodies.query(*_query(target, judged(target), bodies, sql, language))
    except SqlError:
        try_rules(target, bodies, sql, language)
        raise


def try_rules(target: Target, bodies: Bodies, sql: Dialect, language: str) -> None:
    """Try each rule by itself, so that a fault names its check. Raises `NotYet`."""
    for line, message in unknown_columns(target.table.checks, names(target.columns)):
        raise SqlError(message, line)
    for each in judged(target):
        try:
            bodies.shapes(*_query(target, [each], bodies, sql, language))
        except SqlError as error:
            raise SqlError(f"Checks > {each.check.name}: {error}", each.check.line) from None


def _query(
    target: Target, checks: Sequence[Judged], bodies: Bodies, sql: Dialect, language: str
) -> tuple[Body, Given]:
    """In the language of bodies. The row has its table's name, so that a subquery can refer to it."""
    columns, row = tuple(staging_columns(target, sql)), quoted(target.table.id.name, dialect=language)
    outputs = [wrapped(quoted(each.name, dialect=language) for each in columns)]
    outputs += [f"case when not ({each.check.rule}) then 1 end as {each.flag}" for each in checks]
    selection, staging = ",\n    ".join(outputs), bodies.spelling(language, "staging").scope
    query = f"select {selection}\nfrom {staging} as {row}"
    return body_of(query, language), Given(temporary={"weaver_staging": columns})
