"""What every way of running an author's SQL has to do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import ClassVar, NamedTuple

from weaver.engines.dialect import Dialect
from weaver.engines.executor import Executor
from weaver.engines.script_errors import ScriptError
from weaver.errors import DatabaseError, SqlError
from weaver.program.steps import Run, Step, Variable
from weaver.sql.statements import Body, Statement
from weaver.sql.types import Column, Relation, SqlType, TableName
from weaver.tracing.spelling import Spelling

Results = dict[int, Sequence[Column]]  # the columns of each result, by its ordinal
Find = Callable[[TableName], Relation | None]
Describe = Callable[[Sequence[str]], list[list[Column]]]
Routines = Mapping[str, str]  # the SQL of each of the item's programmables, by its name in lower case
MARKER = "weaver_result_"


class Into(NamedTuple):
    """The working table for a result. Columns that the query does not supply start as null."""

    work: str
    columns: Sequence[Column]
    supplied: Sequence[Column]
    by_position: bool = False
    within: Callable[[Mapping[str, str]], str] | None = None  # whether a row is wanted, given its values

    def where(self, values: Mapping[str, str]) -> str:
        return f"\nwhere {self.within(values)}" if self.within else ""


class Given(NamedTuple):
    """What exists before a body starts."""

    variables: Sequence[Variable] = ()
    temporary: Mapping[str, tuple[Column, ...]] = {}


class Bodies(ABC):
    """`find` looks a table up. `describe` runs statements, undoes them, and gives their results' columns."""

    as_written: ClassVar[bool] = True  # if so, only the engine can tell a query's columns
    sees_all_inputs: ClassVar[bool] = True  # false if a body may name a database that Build cannot open

    def __init__(
        self,
        dialect: Dialect,
        database: str,
        find: Find,
        describe: Describe,
        routines: Mapping[str, str] = {},
    ) -> None:
        self._routines = routines
        self._sql, self._database, self._find, self._describe = dialect, database, find, describe

    @abstractmethod
    def shapes(self, body: Body, given: Given) -> Results:
        """The columns of each result."""

    @abstractmethod
    def steps(self, body: Body, given: Given, into: Sequence[Into]) -> list[Step]: ...

    @abstractmethod
    def query(self, body: Body, given: Given) -> str:
        """A body that is one query, with its variables marked."""

    @abstractmethod
    def run_script(self, executor: Executor, text: str) -> None:
        """Run a user's script, leaving its results with the executor. Faults are raised as `SqlError`."""

    @classmethod
    def unsupported(
        cls, statements: Sequence[Statement], dialect: Dialect, routines: Routines
    ) -> list[SqlError]:
        """What cannot be run, as far as that shows without a database."""
        return []

    def read_type(self, written: str) -> SqlType:
        return self._sql.read_type(written)

    def spelling(self, language: str, scope: str) -> Spelling:
        """For SQL that is generated in the language of bodies. `scope` names a working table."""
        sql = self._sql

        def table(name: TableName) -> str:
            return sql.table(name) if name.database == self._database else sql.foreign(name)

        return Spelling(language, sql.work(scope), table, sql.type_name, sql.comparable, sql.same_or_null)

    def _filling(
        self, body: Body, into: Sequence[Into]
    ) -> tuple[list[Step], Callable[[Statement, str], list[Step]]]:
        """The first steps, and a function that fills a result's table. A query under IF may never run."""
        sql = self._sql
        certain = {statement.result for statement in body.statements}
        uncertain = [each for n, each in enumerate(into) if n not in certain]
        first: list[Step] = [Run(sql.create_work(each.work, each.columns)) for each in uncertain]

        def fill(statement: Statement, query: str) -> list[Step]:
            work, columns = into[statement.result or 0][:2]
            if statement.result in certain:
                return sql.stage(work, columns, query)
            return [Run(f"insert into {sql.work(work)} ({sql.listed(columns)})\n{query}")]

        return first, fill

    def _create_given(self, given: Given) -> list[str]:
        return [self._sql.create_work(name.removeprefix("weaver_"), c) for name, c in given.temporary.items()]

    def _marked_results(self, script: Sequence[str]) -> Results:
        """Setup may return rows too, so each result query follows a marker that gives its ordinal."""
        pairs = [(marker[0].name, columns) for marker, columns in pairwise(self._describe(script)) if marker]
        return {int(name.removeprefix(MARKER)): columns for name, columns in pairs if name.startswith(MARKER)}

    def _selection(self, into: Into, values: Mapping[str, str]) -> str:
        sql = self._sql
        staged = {c: sql.collated(values.get(c.name) or sql.null(c.type), c.type) for c in into.columns}
        items = (f"{value} as {sql.column(column)}" for column, value in staged.items())
        return ",\n    ".join(items)


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except ScriptError as error:
        is_own = error.line and not error.routine
        raise SqlError(error.text if is_own else str(error), error.line if is_own else line) from None
    except DatabaseError as error:
        raise SqlError(str(error), line) from None
