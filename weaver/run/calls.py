"""One call of an installed program."""

from collections.abc import Mapping
from contextlib import closing, nullcontext
from typing import Any

from weaver.engines.executor import Executor
from weaver.engines.hosts import Host
from weaver.engines.session import Rows, Session
from weaver.errors import ConfigError
from weaver.program.steps import Extraction, Program, Variable
from weaver.sources.base import SourceReader
from weaver.sources.registry import open_source
from weaver.sql.statements import CUTOFF


class Call:
    """Afterwards, `variables` holds the program's outputs and `results` any rows that it returned."""

    def __init__(
        self, host: Host, program: Program, inputs: Mapping[Variable, Any], audits: Mapping[str, Program] = {}
    ) -> None:
        self._host, self._program, self.variables, self._audits = host, program, dict(inputs), audits
        self.results: list[Rows] = []
        self._executor: Executor | None = None
        self._source: SourceReader | None = None
        self._is_cancelled = False

    def run(self, session: Session) -> None:
        self._executor = executor = Executor(session, self.variables)
        executor.results, executor.cancelled, executor.audits = self.results, self._is_cancelled, self._audits
        try:
            with session.limit_memory() if self._program.memory_limited else nullcontext():
                executor.run(self._program.before_extracting)
                for extraction in self._program.extractions:
                    self._extract(session, extraction)
                self._host.call(self._program, executor)
        finally:
            self._executor = None  # so that a late cancel cannot reach the session's next user

    def cancel(self) -> None:
        self._is_cancelled = True
        if executor := self._executor:
            executor.cancelled = True
            executor.session.cancel()
        if self._source:
            self._source.cancel()

    def abandon(self) -> None:
        if self._source:
            self._source.sever()

    def _extract(self, session: Session, extraction: Extraction) -> None:
        self._source = source = open_source(extraction.connection, extraction.table)
        if source.kind != extraction.engine:
            raise ConfigError(
                f"WEAVER_SOURCE_{extraction.connection.upper()} is now {source}, "
                f"but this Source was built for {extraction.engine}. Run weaver build."
            )
        dialect = session.dialect
        session.run(dialect.create_work(extraction.work, extraction.columns))
        window = {name: value for name, value in self.variables.items() if name.name.startswith(CUTOFF)}
        with closing(source.read(extraction, window)) as batches:
            session.fill(dialect.work(extraction.work), extraction.columns, batches)
