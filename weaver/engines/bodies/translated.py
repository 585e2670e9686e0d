"""T-SQL bodies on an engine that does not speak T-SQL."""

from collections.abc import Sequence
from typing import ClassVar

from weaver.engines.bodies.base import Bodies, Given, Into, Results, Routines, at_line
from weaver.engines.dialect import Dialect
from weaver.engines.executor import Executor
from weaver.errors import SqlError, did_you_mean
from weaver.program.steps import Step
from weaver.sql.names import quoted
from weaver.sql.splitter import batches, split
from weaver.sql.statements import Body, Statement
from weaver.sql.types import TYPE_NAMES, SqlType, TableName, names, parse_type
from weaver.tracing.spelling import Spelling
from weaver.translate.engine_functions import Functions
from weaver.translate.tables import Surroundings
from weaver.translate.translator import Query, Translator, assign, unsupported


class TranslatedBodies(Bodies):
    functions: ClassVar[type[Functions]]
    as_written = False

    def _translator(self, given: Given) -> Translator:
        return Translator(self.functions(self._sql), self._database, self._find, *given, self._routines)

    def shapes(self, body: Body, given: Given) -> Results:
        shapes: Results = {}

        def note(statement: Statement, query: Query) -> list[Step]:
            if statement.result is not None:
                shapes.setdefault(statement.result, query.columns)
            return []

        self._translator(given).steps(body.statements, note)
        return shapes

    def steps(self, body: Body, given: Given, into: Sequence[Into]) -> list[Step]:
        first, fill = self._filling(body, into)
        functions = self.functions(self._sql)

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
                    value = assign(functions, f"q.c{place}", query.columns[place].type, column.type)
                except SqlError as error:
                    remedy = "Cast it in the query, or declare another type."
                    raise SqlError(f'"{column.name}": {error} {remedy}', statement.line) from None
                values[column.name] = f"cast({value} as {self._sql.type_name(column.type)})"
            numbered = ", ".join(f"c{place}" for place in range(len(found)))
            rows = f"(\n{query.sql}\n) as q ({numbered}){work.where(values)}"
            return fill(statement, f"select {self._selection(work, values)}\nfrom {rows}")

        has_lines = body.line > 1  # an author's body comes after a header
        return [*first, *self._translator(given).steps(body.statements, deliver, has_lines=has_lines)]

    def spelling(self, language: str, scope: str) -> Spelling:
        def table(name: TableName) -> str:
            return quoted(*name[1:] if name.database == self._database else name)

        same_or_null = "{} is not distinct from {}".format
        return Spelling(language, f"#weaver_{scope}", table, str, lambda value, _: value, same_or_null)

    def query(self, body: Body, given: Given) -> str:
        return self._translator(given).query(body.statements[0].text, body.statements[0].line).sql

    def run_script(self, executor: Executor, text: str) -> None:
        translator = self._translator(Given())
        for batch in [split(batch, "tsql", line) for batch, line in batches(text)]:
            translator.start_batch(batch)
            for statement in batch:  # one at a time, since each may make what the next reads
                with at_line(statement.line):
                    if not executor.run(translator.steps([statement])):
                        break
            executor.emulation.end_batch()

    @classmethod
    def unsupported(
        cls, statements: Sequence[Statement], dialect: Dialect, routines: Routines
    ) -> list[SqlError]:
        return unsupported(statements, Surroundings(routines, dialect.ignores_case))

    def read_type(self, written: str) -> SqlType:
        # An unknown name is refused, since the engine might take it for a type of its own.
        found = parse_type(written)
        if found.name not in TYPE_NAMES:
            hint = did_you_mean(found.name, TYPE_NAMES) or " Use one that Fabric can store."
            raise SqlError(f'"{written}" is not a T-SQL type that can be stored here.{hint}')
        return found
