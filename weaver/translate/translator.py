"""T-SQL as the steps of a program. Other packages start here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from weaver.errors import SqlError
from weaver.program import steps as step
from weaver.program.steps import Step, Variable, substitute
from weaver.sql.statements import Statement, walk
from weaver.sql.tsql import forms, grammar
from weaver.sql.tsql.faults import fault, placed, room_to_nest
from weaver.sql.tsql.parser import Reader
from weaver.sql.tsql.routines import is_routine, routine_of
from weaver.sql.types import Column, Relation, SqlType, TableName, names
from weaver.translate import allowed, inlining, procedures, queries
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import conversions, moments
from weaver.translate.scopes import QueryShape
from weaver.translate.statements import Statements, into, refuse_seventh_digit
from weaver.translate.tables import Surroundings, Tables
from weaver.translate.values import FAMILIES, NULL, Value
from weaver.translate.variables import Variables


class Query(NamedTuple):
    """A translated query. The SQL uses a column's name only if it is unique. An unnamed column has ""."""

    sql: str
    columns: tuple[Column, ...]


class _OnlyNull(SqlType):
    """The type of a column that is the literal NULL: an int, unless it is assigned to something else."""


Deliver = Callable[[Statement, Query], list[Step]]


def _as_result(statement: Statement, query: Query) -> list[Step]:
    return [step.Output(query.sql, names(query.columns))]


class Translator:
    """Translates one script, remembering its variables and tables from call to call.

    `find` looks a table up whatever its case. `variables` and `temporary` tables exist before it starts.
    """

    def __init__(
        self,
        e: Functions,
        database: str,
        find: Callable[[TableName], Relation | None],
        variables: Sequence[Variable] = (),
        temporary: Mapping[str, tuple[Column, ...]] = {},
        routines: Mapping[str, str] = {},
    ) -> None:
        self._tables = Tables(e, database, find, temporary, routines)
        self._variables = Variables(e, variables)

    @room_to_nest()
    def steps(
        self, statements: Sequence[Statement], deliver: Deliver = _as_result, *, has_lines: bool = True
    ) -> list[Step]:
        """`deliver` gives the steps for each query whose rows the script returns."""
        self._tables.forget_skipped_changes()
        self._tables.calls = 0
        self._variables.mind_identities(statements)
        steps = self._statements(deliver, has_lines).steps(statements)
        first = self._variables.initial_steps()
        return [*([step.Authored(first)] if first else []), *steps]

    @room_to_nest()
    def query(self, text: str, line: int = 1) -> Query:
        """One query, as for a view."""
        with placed(line):
            reader = Reader(text, line)
            form = grammar.read_statement(reader)
            if not isinstance(form, forms.Select) or into(form.query):
                raise fault("A query is expected here.")
            found = _finished(queries.query(form.query, self._statements(_as_result, True).scope(reader)))
            refuse_seventh_digit(found)
            substitute(found.sql, self._variables.outside_a_script)
            return found

    def start_batch(self, statements: Sequence[Statement]) -> None:
        """For a batch that is then translated a statement at a time. GO forgets the variables."""
        self._variables.forget()
        self._variables.mind_identities(statements)

    def _statements(self, deliver: Deliver, has_lines: bool) -> Statements:
        def delivered(statement: Statement, rows: QueryShape) -> list[Step]:
            return deliver(statement, _finished(rows))

        return Statements(self._tables, self._variables, delivered, has_lines=has_lines)


def assign(e: Functions, sql: str, source: SqlType, target: SqlType) -> str:
    """The conversion that INSERT makes of the engine expression `sql`. Text that is too long is an error."""
    if source == target or source.name not in FAMILIES or target.name not in FAMILIES:
        return sql
    value = Value(moments.from_stored(e, sql, source), NULL if isinstance(source, _OnlyNull) else source)
    with placed(1):
        converted = conversions.stored(e, value, target).sql
    stored_as = e.dialect.type_name(target)
    return converted if e.type_name(target) == stored_as else f"cast({converted} as {stored_as})"


@room_to_nest()
def unsupported(statements: Sequence[Statement], surroundings: Surroundings | None = None) -> list[SqlError]:
    """Syntax errors and constructs off the allow-list, as far as they show without any table's shape."""
    return sorted(_unsupported(statements, surroundings or Surroundings()), key=lambda error: error.line)


def _unsupported(statements: Sequence[Statement], surroundings: Surroundings) -> Iterator[SqlError]:
    for statement in (each for each in walk(statements) if each.kind not in ("block", "try")):
        try:
            with placed(statement.line):
                if is_routine(statement):
                    routine = routine_of(statement.text, statement.line)
                    yield from (
                        *inlining.unsupported(routine),
                        *_unsupported(routine.statements, surroundings),
                    )
                    continue
                reader, form = grammar.read(statement)
                errors = list(allowed.faults(reader.trees, surroundings))
                if statement in statements:  # under an IF, it is an error only if it is reached
                    errors += procedures.unknown(form, surroundings)
        except SqlError as error:
            errors = [error]
        yield from (SqlError(str(each), each.line or statement.line) for each in errors)


def _finished(found: QueryShape) -> Query:
    columns = (c._replace(type=_OnlyNull("int")) if c.type == NULL else c for c in found.columns)
    return Query(found.sql, tuple(columns))
