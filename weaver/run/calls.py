"""One call of an installed program."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from weaver.engines.executor import Executor
from weaver.engines.hosts import Host
from weaver.engines.session import Rows, Session
from weaver.program.steps import Extraction, Program, Variable
from weaver.run.extracts import judge_rows, read_table, working_table
from weaver.run.files import read_files
from weaver.sources.base import SourceReader
from weaver.sources.files.reader import FileReader
from weaver.sources.registry import open_source


class Call:
    """Afterwards, `variables` holds the program's outputs and `results` any rows that it returned."""

    def __init__(
        self, host: Host, program: Program, inputs: Mapping[Variable, Any], audits: Mapping[str, Program] = {}
    ) -> None:
        self._host, self._program, self.variables, self._audits = host, program, dict(inputs), audits
        self.results: list[Rows] = []
        self._executor: Executor | None = None
        self._source: SourceReader | FileReader | None = None
        self._is_cancelled = False

    def run(self, session: Session) -> None:
        self._executor = executor = Executor(session, self.variables)
        executor.results, executor.cancelled, executor.audits = self.results, self._is_cancelled, self._audits
        try:
            with session.limit_memory() if self._program.memory_limited else nullcontext():
                executor.run(self._program.before_extracting)
                for extraction in self._program.extractions:
                    if executor.holds(extraction.when, extraction.unless):
                        self._extract(extraction, executor)
                self._host.call(self._program, executor)
        finally:
            self._executor = None  # so that a late cancel cannot reach the session's next user

    def _extract(self, extraction: Extraction, executor: Executor) -> None:
        columns = working_table(extraction, executor.session)
        if extraction.files:
            self._source = reader = FileReader(extraction.connection, extraction.files)
            read_files(reader, extraction, executor, columns)
        else:
            self._source = source = open_source(extraction.connection, extraction.table)
            read_table(source, extraction, executor, columns)
        judge_rows(extraction, executor.session)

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
