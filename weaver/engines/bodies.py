"""An author's SQL as steps: as written where the engine speaks its dialect, and translated where not."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from weaver.engines.dialect import Dialect
from weaver.engines.tsql.dialect import TSql
from weaver.engines.tsql.procedure import parameter
from weaver.errors import SqlError
from weaver.program import variables as v
from weaver.program.steps import Run, Stage, Step, Variable, Verbatim
from weaver.project.model import Body
from weaver.sql.names import replace_variables
from weaver.sql.queries import parts, without_rows
from weaver.sql.statements import Statement, walk
from weaver.sql.tokens import edited
from weaver.sql.types import Column, Relation, TableName, names
from weaver.translate.translator import Query, Translator, assign

Shapes = dict[int, Sequence[Column]]  # by the result's ordinal
Describe = Callable[[Sequence[str]], list[list[Column]]]
_MARKER = "weaver_result_"


class Into(NamedTuple):
    """The working table for a result. Columns that the query does not supply start as null."""

    work: str
    columns: Sequence[Column]
    supplied: Sequence[Column]
    by_position: bool = False


class Given(NamedTuple):
    """What exists before a body starts."""

    variables: Sequence[Variable] = ()
    temporary: Mapping[str, tuple[Column, ...]] = {}


class Bodies(ABC):
    """`find` looks a table up. `describe` runs statements, undoes them, and gives their results' columns."""

    def __init__(
        self,
        dialect: Dialect,
        database: str,
        find: Callable[[TableName], Relation | None],
        describe: Describe,
    ) -> None:
        self._sql, self._database, self._find, self._describe = dialect, database, find, describe

    @abstractmethod
    def shapes(self, body: Body, given: Given) -> Shapes:
        """The columns of each result."""

    @abstractmethod
    def steps(self, body: Body, given: Given, into: Sequence[Into]) -> list[Step]: ...

    @abstractmethod
    def query(self, body: Body, given: Given) -> str:
        """A body that is one query, with its variables marked."""

    def _filling(
        self, body: Body, into: Sequence[Into]
    ) -> tuple[list[Step], Callable[[Statement, str], list[Step]]]:
        """The steps to start with, and how to fill a result's table. One under IF may never be reached."""
        sql = self._sql
        certain = {statement.result for statement in body.statements}
        first: list[Step] = [
            Run(sql.create_work(each.work, each.columns)) for n, each in enumerate(into) if n not in certain
        ]

        def fill(statement: Statement, query: str) -> list[Step]:
            work, columns = into[statement.result or 0][:2]
            if statement.result in certain:
                return sql.stage(work, columns, query)
            return [Run(f"insert into {sql.work(work)} ({sql.listed(columns)})\n{query}")]

        return first, fill

    def _marked_results(self, script: Sequence[str]) -> Shapes:
        """Setup may return rows too, so each result query follows a marker that gives its ordinal."""
        return {
            int(marker[0].name.removeprefix(_MARKER)): columns
            for marker, columns in pairwise(self._describe(script))
            if marker and marker[0].name.startswith(_MARKER)
        }

    def _selection(self, into: Into, values: Mapping[str, str]) -> str:
        sql = self._sql
        return ",\n    ".join(
            f"{values.get(c.name) or sql.null(c.type)} as {sql.column(c)}" for c in into.columns
        )


def bodies_for(
    dialect: Dialect,
    written_in: str,
    database: str,
    find: Callable[[TableName], Relation | None],
    describe: Describe,
) -> Bodies:
    if written_in not in dialect.reads:
        raise SqlError(
            f'The configuration says "dialect: {written_in}", which {dialect.title} cannot run. '
            "Connect to that engine, or write the bodies in tsql."
        )
    kind = _InProcedure if dialect.has_procedures else _Translated if written_in == "tsql" else _Native
    return kind(dialect, database, find, describe)


class _InProcedure(Bodies):
    """The author's T-SQL, verbatim but for what sends its results to staging."""

    def shapes(self, body: Body, given: Given) -> Shapes:
        def probe(statement: Statement) -> str:
            if statement.result is None:
                return without_rows(statement)
            empty = without_rows(replace(statement, kind="select into"))
            return f"begin select 0 as {_MARKER}{statement.result}; {empty}\nend"

        writes = [each for each in walk(body.statements) if each.kind in ("query", "select into", "insert")]
        script = [f"declare {parameter(each)} {each.type};" for each in given.variables]
        script.append(edited(body.text, [(each.start, each.end, probe(each)) for each in writes]))
        tables = [
            self._sql.create_work(name.removeprefix("weaver_"), c) for name, c in given.temporary.items()
        ]
        whole = ";\n".join([*tables, "\n".join(script)])
        # Within EXEC, so that what the body sets does not outlast it.
        assert isinstance(self._sql, TSql)
        return self._marked_results([self._sql.alone(whole)])

    def steps(self, body: Body, given: Given, into: Sequence[Into]) -> list[Step]:
        results = [each for each in walk(body.statements) if each.result is not None]
        text = edited(
            body.text,
            [(each.start, each.end, self._insert(each, into[each.result or 0])) for each in results],
        )
        return [
            *(Stage(self._sql.create_work(each.work, each.columns)) for each in into),
            Verbatim(text.strip("\n")),
        ]

    def _insert(self, statement: Statement, into: Into) -> str:
        ctes, select, options = parts(statement.text)
        columns = self._sql.listed(into.supplied)
        lines = [
            ctes,
            f"insert into {self._sql.work(into.work)} ({columns})",
            f"select {columns} from (",
            select,
        ]
        return "\n".join(
            filter(None, [*lines, f") as q ({columns})" if into.by_position else ") as q", options])
        )

    def query(self, body: Body, given: Given) -> str:
        return replace_variables(body.statements[0].text, {each.name: str(each) for each in given.variables})


class _Native(Bodies):
    """Bodies in the engine's own dialect."""

    def shapes(self, body: Body, given: Given) -> Shapes:
        sql = self._sql
        nulls = {each.name: sql.null(each.type) for each in given.variables}
        script = [sql.create_work(name.removeprefix("weaver_"), c) for name, c in given.temporary.items()]
        for statement in body.statements:
            text = replace_variables(statement.text, nulls, sql.name)
            if statement.result is not None:
                script.append(f"select 0 as {_MARKER}{statement.result}")
                text = sql.first(0, f"* from (\n{text}\n) as q")
            script.append(text)
        return self._marked_results(script)

    def steps(self, body: Body, given: Given, into: Sequence[Into]) -> list[Step]:
        sql = self._sql
        steps, fill = self._filling(body, into)
        for statement in body.statements:
            text = self._marked(statement, given)
            if statement.result is None:
                steps.append(Run(text))
                continue
            work = into[statement.result]
            values = {c.name: f"cast({sql.column(c, 'q')} as {sql.type_name(c.type)})" for c in work.supplied}
            alias = f"q ({sql.listed(work.supplied)})" if work.by_position else "q"
            steps += fill(statement, f"select {self._selection(work, values)}\nfrom (\n{text}\n) as {alias}")
        return steps

    def query(self, body: Body, given: Given) -> str:
        return self._marked(body.statements[0], given)

    def _marked(self, statement: Statement, given: Given) -> str:
        marks = {each.name: str(each) for each in given.variables if each not in v.FLAGS}
        return replace_variables(statement.text, marks, self._sql.name)


class _Translated(Bodies):
    def _translator(self, given: Given) -> Translator:
        return Translator(self._sql, self._database, self._find, *given)

    def shapes(self, body: Body, given: Given) -> Shapes:
        shapes: Shapes = {}

        def note(statement: Statement, query: Query) -> list[Step]:
            shapes.setdefault(statement.result or 0, query.columns)
            return []

        self._translator(given).steps(body.statements, note)
        return shapes

    def steps(self, body: Body, given: Given, into: Sequence[Into]) -> list[Step]:
        first, fill = self._filling(body, into)

        def deliver(statement: Statement, query: Query) -> list[Step]:
            if statement.result is None:  # from EXEC, whose rows no one reads
                return []
            work, found = into[statement.result], names(query.columns)
            values = {}
            for position, column in enumerate(work.supplied):
                if not work.by_position and column.name not in found:
                    raise SqlError(f'This query has no column "{column.name}". Add it.', statement.line)
                place = position if work.by_position else found.index(column.name)
                try:
                    value = assign(self._sql, f"q.c{place}", query.columns[place].type, column.type)
                except SqlError as error:
                    remedy = "Cast it in the query, or declare another type."
                    raise SqlError(f'"{column.name}": {error} {remedy}', statement.line) from None
                values[column.name] = f"cast({value} as {self._sql.type_name(column.type)})"
            numbered = ", ".join(f"c{place}" for place in range(len(found)))
            return fill(
                statement, f"select {self._selection(work, values)}\nfrom (\n{query.sql}\n) as q ({numbered})"
            )

        return [*first, *self._translator(given).steps(body.statements, deliver)]

    def query(self, body: Body, given: Given) -> str:
        return self._translator(given).query(body.statements[0].text, body.statements[0].line).sql
