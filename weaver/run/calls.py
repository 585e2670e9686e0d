"""One call of an installed program."""

from contextlib import closing, nullcontext
from typing import Any

from weaver.engines.executor import Executor
from weaver.engines.server import Rows, Session
from weaver.engines.servers import open_source
from weaver.engines.tsql.procedure import parameter
from weaver.errors import ConfigError
from weaver.program import variables as v
from weaver.program.programs import Extraction, Program
from weaver.program.steps import Variable
from weaver.sql.types import TableName


class Call:
    """Afterwards, `variables` holds the program's outputs and `results` any rows that it returned."""

    def __init__(self, session: Session, program: Program, inputs: dict[Variable, Any]) -> None:
        self._session, self._program = session, program
        self._executor = Executor(session, dict(inputs))
        self._sessions = [session]
        self.variables, self.results = self._executor.variables, self._executor.results

    def run(self) -> None:
        with self._session.limit_memory() if self._program.memory_limited else nullcontext():
            self._executor.run(self._program.before_extracting)
            for extraction in self._program.extractions:
                self._extract(extraction)
            if self._program.procedure:
                self._call(self._program.procedure)
            else:
                self._executor.run(self._program.steps)

    def cancel(self) -> None:
        self._executor.cancelled = True
        for session in self._sessions:
            session.cancel()

    def _extract(self, extraction: Extraction) -> None:
        server, database = open_source(extraction.connection, extraction.table)
        if server.dialect.name != extraction.engine:
            raise ConfigError(
                f"WEAVER_SOURCE_{extraction.connection.upper()} is now {server.dialect.title}, "
                f"but this Source was built for {extraction.engine}. Run weaver build."
            )
        dialect = self._session.dialect
        self._session.run(dialect.create_work(extraction.work, extraction.columns))
        with server.session(database) as source:
            self._sessions.append(source)
            query, _ = Executor(source, self.variables).bind(extraction.query)
            with closing(source.stream(query)) as batches:
                self._session.fill(dialect.work(extraction.work), extraction.columns, batches)
            self._sessions.remove(source)

    def _call(self, procedure: str) -> None:
        """One batch, since ODBC has no portable way to bind an output parameter."""
        dialect, signature = self._session.dialect, v.SIGNATURES[self._program.task]
        given = {each: value for each in signature.inputs if (value := self.variables.get(each)) is not None}
        declared = [f"@{each.name} {each.type}" for each in (*signature.outputs, *given)]
        values = [
            f"@{each.name} = {'?' if each == v.PEPPER else dialect.literal(given[each])}" for each in given
        ]
        arguments = [f"{parameter(each)} = @{each.name}" for each in given]
        arguments += [f"{parameter(each)} = @{each.name} output" for each in signature.outputs]
        batch = f"""\
declare {", ".join(declared)};
select {", ".join(values)};
exec {dialect.table(TableName(self._session.database, "_", procedure))} {", ".join(arguments)};
select {", ".join(f"@{each.name}" for each in signature.outputs)};"""
        results: list[Rows] = self._session.results(batch, given.get(v.PEPPER))
        self.variables.update(zip(signature.outputs, results.pop().rows[0], strict=True))
        self.results += results
