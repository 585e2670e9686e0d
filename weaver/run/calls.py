"""An installed program, and one call of it."""

import json
from collections.abc import Sequence
from contextlib import closing, nullcontext
from typing import Any, NamedTuple

from weaver.engines.executor import Executor
from weaver.engines.server import Rows, Session
from weaver.engines.servers import open_source
from weaver.errors import CatalogueStateError, ConfigError
from weaver.program.signature import LOAD, VALIDATIONS, parameter
from weaver.program.steps import Step, pack, unpack
from weaver.sql.types import Column, TableName, parse_type

FORMAT = 1


class Extraction(NamedTuple):
    """A query on another server, whose rows fill a working table before the program runs."""

    connection: str
    table: tuple[str, ...]
    engine: str
    query: str
    work: str
    columns: Sequence[Column]


class Program(NamedTuple):
    """Either the name of a procedure in schema `_`, or the steps themselves."""

    kind: str  # "Load", "Test" or "Assumption"
    procedure: str | None = None
    steps: Sequence[Step] = ()
    extractions: Sequence[Extraction] = ()
    before_extracting: Sequence[Step] = ()
    frugal: bool = False  # run in little memory, where the engine is in this process

    @property
    def leaves_tables(self) -> bool:
        """Whether its session is left with temporary tables. A procedure's own go when it returns."""
        return bool(self.steps or self.extractions)

    def to_json(self) -> str:
        extractions = [
            [*each[:-1], [[c.name, str(c.type)] for c in each.columns]] for each in self.extractions
        ]
        stored = self._asdict() | {
            "steps": pack(self.steps),
            "before_extracting": pack(self.before_extracting),
        }
        return json.dumps({"format": FORMAT, **stored, "extractions": extractions}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Program":
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise CatalogueStateError(
                f"This program is in format {stored['format']}, and this release runs up to {FORMAT}. "
                "Upgrade weaver-functions."
            )
        extractions = [
            Extraction(
                connection, tuple(table), engine, query, work, [Column(n, parse_type(t)) for n, t in columns]
            )
            for connection, table, engine, query, work, columns in stored["extractions"]
        ]
        steps, before = unpack(stored["steps"]), unpack(stored["before_extracting"])
        return cls(stored["kind"], stored["procedure"], steps, extractions, before, stored["frugal"])


class Call:
    """Afterwards, `variables` holds the program's outputs and `results` any rows that it returned."""

    def __init__(self, session: Session, program: Program, inputs: dict[str, Any]) -> None:
        self._session, self._program = session, program
        self._executor = Executor(session, dict(inputs))
        self._sessions = [session]
        self.variables, self.results = self._executor.variables, self._executor.results

    def run(self) -> None:
        with self._session.limit_memory() if self._program.frugal else nullcontext():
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
        dialect, kind = self._session.dialect, self._program.kind
        signature = LOAD if kind == "Load" else VALIDATIONS[kind]
        given = {name: value for name in signature.inputs if (value := self.variables.get(name)) is not None}
        declared = [f"@{name} {type}" for name, type in signature.outputs.items()]
        declared += [f"@{name} {signature.inputs[name][0]}" for name in given]
        values = [
            f"@{name} = {'?' if name == 'pepper' else dialect.literal(value)}"
            for name, value in given.items()
        ]
        arguments = [f"{parameter(name)} = @{name}" for name in given]
        arguments += [f"{parameter(name)} = @{name} output" for name in signature.outputs]
        batch = f"""\
declare {", ".join(declared)};
select {", ".join(values)};
exec {dialect.table(TableName(self._session.database, "_", procedure))} {", ".join(arguments)};
select {", ".join(f"@{name}" for name in signature.outputs)};"""
        results: list[Rows] = self._session.results(batch, given.get("pepper"))
        self.variables.update(zip(signature.outputs, results.pop().rows[0], strict=True))
        self.results += results
