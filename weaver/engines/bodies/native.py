"""Bodies in the engine's own language."""

from collections.abc import Sequence

from weaver.engines.bodies.base import MARKER, Bodies, Given, Into, Results, at_line
from weaver.engines.executor import Executor
from weaver.program import variables as v
from weaver.program.steps import Run, Step
from weaver.sql.names import replace_variables
from weaver.sql.splitter import split
from weaver.sql.statements import CURSOR_FROM, CURSOR_TO, Body, Statement

# DuckDB answers every statement with rows: a count, or a word on its success.
_ACKNOWLEDGEMENTS = ((), ("Count",), ("Success",))


class NativeBodies(Bodies):
    def shapes(self, body: Body, given: Given) -> Results:
        sql = self._sql
        nulls = {each.name: sql.null(each.type) for each in given.variables}
        script = self._create_given(given)
        for statement in body.statements:
            text = replace_variables(statement.text, nulls, sql.name)
            if statement.result is not None:
                script.append(f"select 0 as {MARKER}{statement.result}")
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
            rows = f"(\n{text}\n) as {alias}{work.where(values)}"
            steps += fill(statement, f"select {self._selection(work, values)}\nfrom {rows}")
        return steps

    def query(self, body: Body, given: Given) -> str:
        return self._marked(body.statements[0], given)

    def _marked(self, statement: Statement, given: Given) -> str:
        marks = {each.name: str(each) for each in given.variables if each not in v.FLAGS}
        # A cursor's bound may be null, which has no type of its own.
        bounds = (each for each in given.variables if each.name.startswith((CURSOR_FROM, CURSOR_TO)))
        marks |= {each.name: f"cast({each} as {self._sql.type_name(each.type)})" for each in bounds}
        return replace_variables(statement.text, marks, self._sql.name)

    def run_script(self, executor: Executor, text: str) -> None:
        for statement in split(text, self._sql.name):
            with at_line(statement.line):
                for found in executor.session.results(statement.text):
                    if statement.kind == "query" or tuple(found.columns) not in _ACKNOWLEDGEMENTS:
                        executor.results.append(found)
