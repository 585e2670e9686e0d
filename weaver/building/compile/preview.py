"""The SQL that a Build would install for an object, worked out with little or no help from a server."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from weaver.building.compile.compiler import Compiled, Compiler, companions_of
from weaver.building.compile.loads import extraction_of
from weaver.building.compile.shapes import Shapes, catalogue_view
from weaver.engines.engine import Engine
from weaver.engines.inventory import Inventory, NotYet, folded
from weaver.engines.listing import commented, dollar_name, listing
from weaver.engines.registry import DEFAULT_URL, engine_at
from weaver.engines.server import Server
from weaver.errors import ConfigError, DatabaseError, SqlError
from weaver.program.load import Queries
from weaver.program.steps import Comment, substitute
from weaver.program.target import Target
from weaver.project.companions import FEED
from weaver.project.model import Declared, History, HistoryTable, Shortcut, Table, Validation, View
from weaver.project.project import Project
from weaver.sql.statements import Body
from weaver.sql.types import Column, Relation, TableName

T = TypeVar("T")
_UNKNOWN = (SqlError, DatabaseError, ConfigError)


class _DeclaredShapes(Shapes):
    """The project's own objects come from its files. Only for the rest is the server asked."""

    declared: Callable[[TableName], Relation | None]
    connect: Callable[[], object]

    def _reach(self, database: str) -> bool:
        """A Warehouse that is yet to be made is not worth a connection."""
        if self.server.exists(database):
            self.connect()
            return True
        return False

    def reaches(self, database: str, reader: str) -> bool:
        return True

    def find(self, name: TableName, reader: str) -> Relation | None:
        known = catalogue_view(name) or self.declared(name)
        found = known or (self.live().find(name) if self._reach(name.database) else None)
        return found and found.as_input

    def describe(self, database: str, script: Sequence[str]) -> list[list[Column]]:
        if not self._reach(database):
            raise SqlError(f"Warehouse/{database} does not exist yet. Run weaver build.", 0)
        return super().describe(database, script)


class Preview:
    def __init__(
        self,
        project: Project,
        engine: Engine,
        targets: Mapping[str, str],
        lakehouses: Mapping[str, str],
        server: Callable[[], Server],
        connect: Callable[[], object],
    ) -> None:
        """`connect` is called before each use of the `server`."""
        self._project = project
        self._sql = engine.dialect.with_collation(project.ignores_case)
        self._shapes = _DeclaredShapes(lambda: Inventory(server()), "", targets)
        self._shapes.declared, self._shapes.connect = self._relation, connect
        self._compiler = Compiler(project, self._shapes, engine, lakehouses)
        self._at = {folded(self._shapes.targets.of(id)): each for id, each in project.objects.items()}
        self._owners = {
            folded(FEED.of(self._shapes.targets.of(each.id))): name for name, each in self._at.items()
        }
        self._relations: dict[TableName, Relation | None] = {}

    def of(self, declared: Declared) -> str:
        declared = self._concrete(declared)
        if isinstance(declared, Table):
            return "\n\n".join(self._table(declared))
        if isinstance(declared, Validation):
            shapes = self._inferring(lambda compiler: compiler.result_columns(declared))
            return self._program(self._compiler.compile(declared, shapes))
        assert isinstance(declared, View | Shortcut)
        return f"{self._sql.create_view(self._shapes.targets.of(declared.id), self._query(declared))};"

    def _concrete(self, declared: Declared) -> Declared:
        if isinstance(declared, History):
            table = self._compiler.concrete(self._project.objects[declared.parents[0]])
            assert isinstance(table, Table)
            self._compiler.with_history(self._target(table))
        if isinstance(declared, Table) and declared.cursors:
            declared = self._inferring(partial(Compiler.with_cursor_type, table=declared))
        return self._compiler.concrete(declared)

    def _table(self, table: Table) -> Iterator[str]:
        compiler, target = self._compiler, self._target(table)
        if isinstance(table, HistoryTable):
            yield f"-- The load of {table.parents[0].local} writes it."
            yield from (f"{statement};" for statement in self._sql.create_target(target))
            return
        if not table.header.has_load_procedure:
            yield from (
                f"{statement};"
                for statement in (*self._sql.create_target(target), *self._sql.audit_defaults(target.name))
            )
            return
        try:
            queries = compiler.queries(target)
        except _UNKNOWN as error:
            queries = Queries([Comment(_untranslated(table.body, error))])
        compiled = compiler.load(target, queries, compiler.tracing(target))
        if table.id in compiler.unseen:
            yield "-- Its stamp's type is not known here. For a coarse one, Build moves the cutoff back."
        if compiled.program and (before := compiled.program.before_extracting):
            yield f"-- First, the window to extract.\n{listing(self._sql, before)}"
        for extract in table.extracts:
            if extract.files:
                place = f" in WEAVER_SOURCE_{extract.connection}" if extract.connection else ""
                yield commented(f"The rows of {extract.files.pattern}{place} go into {extract.into}.")
                continue
            try:
                extraction = extraction_of(target, extract, self._sql, self._project)
                query = substitute(extraction.query, dollar_name) + ";"
            except _UNKNOWN as error:
                query = commented(_untranslated(extract.query, error))
            yield f"-- From WEAVER_SOURCE_{extract.connection.upper()}, into {extract.into}:\n{query}"
        yield self._program(compiled)

    def _program(self, compiled: Compiled) -> str:
        assert compiled.program
        return compiled.statements[-1] if compiled.statements else listing(self._sql, compiled.program.steps)

    def _query(self, view: View | Shortcut) -> str:
        compiler = self._compiler
        try:
            return compiler.view_query(view)
        except _UNKNOWN as error:
            if isinstance(view, View):
                return commented(_untranslated(view.body, error)) + "\n"
            why = commented(f"Build lists the columns by name. They are not known here: {error}")
            return f"{why}\nselect *\nfrom {self._sql.foreign(compiler.source_of(view))}"

    # Shapes

    def _target(self, table: Table) -> Target:
        if isinstance(table, HistoryTable):
            return self._compiler.history(table.id)
        declared = self._compiler.declared_target(table)
        return declared or self._inferring(lambda compiler: compiler.checked_target(table))

    def _relation(self, name: TableName) -> Relation | None:
        name = folded(name)
        if name in self._owners:
            self._relation(self._owners[name])
        elif name not in self._relations and name in self._at:
            self._relations[name] = None  # for a body that reads its own table
            declared = self._concrete(self._at[name])
            physical = self._shapes.targets.of(declared.id)
            if isinstance(declared, Table):
                target = self._target(declared)
                self._relations[name] = self._compiler.relation(target)
                self._relations |= {folded(each.name): each for each in companions_of(target, self._sql)}
            elif isinstance(declared, View | Shortcut):
                columns = self._inferring(lambda compiler: compiler.view_columns(declared))
                self._relations[name] = Relation(physical, columns, is_view=True)
        return self._relations.get(name)

    def _inferring(self, infer: Callable[[Compiler], T]) -> T:
        """As Build would on this connection. Failing that, by the translator, which needs no T-SQL engine."""
        project, shapes = self._project, self._shapes
        bodies = self._compiler.engine.bodies(project.dialect)
        if project.dialect != "tsql" or not bodies.as_written:
            return infer(self._compiler)
        with suppress(*_UNKNOWN, NotYet):
            if shapes.server.engine.bodies(project.dialect).as_written:
                return infer(self._compiler)
        return infer(Compiler(project, shapes, engine_at(DEFAULT_URL)))


def _untranslated(body: Body, error: Exception) -> str:
    text = body.text.strip("\n")
    return f"This is shown as written, since it cannot be translated here: {error}\n\n{text}"
