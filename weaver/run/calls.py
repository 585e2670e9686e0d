"""One call of an installed program."""

from collections.abc import Mapping
from contextlib import closing, nullcontext
from typing import Any

from weaver.engines.executor import Executor
from weaver.engines.hosts import Host
from weaver.engines.session import Session
from weaver.errors import ConfigError
from weaver.program.steps import Extraction, Program, Variable
from weaver.sources.base import SourceReader
from weaver.sources.registry import open_source
from weaver.sql.statements import CUTOFF


class Call:
    """Afterwards, `variables` holds the program's outputs and `results` any rows that it returned."""

    def __init__(
        self, host: Host, session: Session, program: Program, inputs: Mapping[Variable, Any]
    ) -> None:
        self._host, self._session, self._program = host, session, program
        self._executor = Executor(session, dict(inputs))
        self._source: SourceReader | None = None
        self.variables, self.results = self._executor.variables, self._executor.results

    def run(self) -> None:
        with self._session.limit_memory() if self._program.memory_limited else nullcontext():
            self._executor.run(self._program.before_extracting)
            for extraction in self._program.extractions:
                self._extract(extraction)
            self._host.call(self._program, self._executor)

    def cancel(self) -> None:
        self._executor.cancelled = True
        self._session.cancel()
        if self._source:
            self._source.cancel()

    def _extract(self, extraction: Extraction) -> None:
        self._source = source = open_source(extraction.connection, extraction.table)
        if source.kind != extraction.engine:
            raise ConfigError(
                f"WEAVER_SOURCE_{extraction.connection.upper()} is now {source}, "
                f"but this Source was built for {extraction.engine}. Run weaver build."
            )
        dialect = self._session.dialect
        self._session.run(dialect.create_work(extraction.work, extraction.columns))
        window = {name: value for name, value in self.variables.items() if name.name.startswith(CUTOFF)}
        with closing(source.read(extraction, window)) as batches:
            self._session.fill(dialect.work(extraction.work), extraction.columns, batches)
