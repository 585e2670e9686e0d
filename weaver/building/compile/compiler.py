"""From one declared object to its columns and the SQL that will run. Build and `weaver sql` both use it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Following
from weaver.basics.states import Deletes, Task
from weaver.basics.text import digest
from weaver.building.compile import contract
from weaver.building.compile.checks import checked_query, try_rules
from weaver.building.compile.following import Followers, Installation
from weaver.building.compile.history import Past, history_target
from weaver.building.compile.inputs import InputFinder
from weaver.building.compile.loads import extraction_of, given_to, queries_of, with_cursor_type
from weaver.building.compile.shapes import Shapes
from weaver.building.compile.tracing import trace
from weaver.catalogue.definitions import Definition
from weaver.engines.bodies.base import Bodies, Given, Into
from weaver.engines.dialect import Dialect
from weaver.engines.engine import Engine
from weaver.engines.inventory import NotYet, Refused, folded
from weaver.errors import ConfigError, DatabaseError, MetadataError, Problem, SqlError
from weaver.program import validation
from weaver.program import variables as v
from weaver.program.checks import Rules, samples_table
from weaver.program.cursors import Positions
from weaver.program.feeds import feed_table
from weaver.program.files import ledger_table
from weaver.program.ledger import Ledger
from weaver.program.load import Queries, before_extracting, load_program
from weaver.program.positions import cutoff
from weaver.program.quarantine import quarantine_table
from weaver.program.refresh import Tracing
from weaver.program.rejects import lasting_table
from weaver.program.steps import Extraction, Program, Set, Step, substitute
from weaver.program.strategies import STRATEGIES
from weaver.program.target import REASON, Target
from weaver.project.companions import QUARANTINE
from weaver.project.expansion import expand
from weaver.project.history import history_of
from weaver.project.model import (
    Declared,
    Document,
    Generated,
    History,
    HistoryTable,
    Shortcut,
    Table,
    Validation,
    View,
    Window,
)
from weaver.project.project import Project
from weaver.project.stamps import margin, stamps_in
from weaver.sql.names import normal_form
from weaver.sql.types import START_OF_TIME, Column, Relation, SqlType, TableName, inferred, names


class Compiled(NamedTuple):
    results: tuple[tuple[Column, ...], ...]  # the columns of each of its queries
    relation: Relation | None = None  # as it will be in the database
    target: Target | None = None
    queries: tuple[str, ...] = ()  # a view's SQL, or that of a table's extractions
    program: Program | None = None
    statements: Sequence[str] = ()  # they install the program
    digest: str = ""  # of the program's text
    companions: tuple[Relation, ...] = ()  # those that Build makes, and not the load
    following: Following | None = None  # for an `auto` table
    is_unchecked: bool = False  # its declared columns cannot be held against its body yet


class Compiler:
    def __init__(
        self,
        project: Project,
        shapes: Shapes,
        engine: Engine,
        lakehouses: Mapping[str, str] = {},
        installation: Installation | None = None,
    ) -> None:
        self.project, self.shapes, self.engine = project, shapes, engine
        self.dialect = engine.dialect.with_collation(project.ignores_case)
        self._language = engine.bodies(project.dialect)
        self._lakehouses = lakehouses
        self.unseen: set[ObjectId] = set()  # the tables whose stamps' types could not be looked up
        self.pasts: dict[ObjectId, Past] = {}  # by the table that keeps each history
        self._histories: dict[ObjectId, Target] = {}
        installation = installation or Installation(project.items)
        self._inputs = InputFinder(project, shapes.targets, self.reads, installation.borrowed)
        self._followers = Followers(project, shapes.targets, installation, self._expanded, self.source_of)

    def _expanded(self, declared: Declared) -> Declared:
        if not isinstance(declared, Generated):
            return declared
        columns_of = self.shapes.source_columns
        return expand(self.project, declared, columns_of, has_code_pages=self.dialect.has_code_pages)

    def concrete(self, declared: Declared) -> Declared:
        """Sources and Datasets become ordinary Tables and Views once their sources' columns are known."""
        if isinstance(declared, History):
            return self.history(declared.id).table
        if isinstance(declared, Generated):
            declared = self._expanded(declared)
        elif isinstance(declared, Table) and declared.windows and declared.header.incremental:
            declared = replace(declared, windows=(self._allowing_for_stamps(declared),))
        if not isinstance(declared, Table):
            return declared
        declared = self.with_cursor_type(declared)
        if (
            declared.header.range_by
            and not declared.range_body
            and (name := self._inputs.window_read(declared))
        ):
            cause = f"needs a body that can give all history, but this one reads {name}"
            raise SqlError(
                f"Range by {cause}. Use {{{{DELTA_CUTOFF}}}} on the source.", declared.lines["Range by"]
            )
        fed = frozenset(self._followers.fed.get(declared.id, ()))
        return replace(
            declared, inputs=self._inputs.of(declared), needs=self._inputs.needed(declared), fed=fed
        )

    def with_cursor_type(self, table: Table) -> Table:
        is_known = all(each.found for each in table.cursors)
        return table if is_known else with_cursor_type(table, self._bodies(table))

    def _allowing_for_stamps(self, table: Table) -> Window:
        """A coarse stamp needs a longer lookback, but an append-only table would take the overlap twice."""
        (window,), columns = table.windows, list[Column]()
        stamps = stamps_in(table.body.text, self.project.dialect)
        for name in self.reads(table) if any(stamp.column for stamp in stamps) else ():
            if found := self._visible(table, name):
                columns += found.columns
        needed = margin(stamps, columns)
        if STRATEGIES[table.load].can_reread:
            return window._replace(lookback=window.lookback + needed)
        return window._replace(blind_spot=needed)

    def _visible(self, table: Table, name: TableName) -> Relation | None:
        """An outside Warehouse may be one that a body can read, but Build cannot open."""
        try:
            return self.shapes.find(name, self.shapes.targets[table.id.item])
        except NotYet:
            if name != self.shapes.targets.of(table.id):
                raise
        except DatabaseError as error:
            if error.transient:
                raise
        except (SqlError, ConfigError):  # only a preview meets these, when it has no server to ask
            self.unseen.add(table.id)
        return None

    def reads(self, declared: Declared) -> list[TableName]:
        if isinstance(declared, Shortcut):
            return [self.source_of(declared)]
        database = self.shapes.targets[declared.id.item]
        written = declared.body.reads if isinstance(declared, Document) else ()
        if isinstance(declared, Table):
            queries = filter(None, [*(each.query for each in declared.cursors), declared.range_body])
            written = (*written, *(parts for each in queries for parts in each.reads))
        return list(dict.fromkeys(self.shapes.named(parts, database) for parts in written if len(parts) <= 3))

    def consults(self, declared: Declared) -> list[TableName]:
        """What the rules of its checks read, and what its routines do."""
        rules = declared.checks if isinstance(declared, Table) else ()
        database, written = self.shapes.targets[declared.id.item], [p for each in rules for p in each.reads]
        written += [parts for each in declared.routines for parts in each.reads]
        return list(dict.fromkeys(self.shapes.named(parts, database) for parts in written if len(parts) <= 3))

    def inferred_from(self, declared: Declared, reads: Sequence[TableName]) -> object:
        """All that an object's columns depend on, besides its body and its rules."""
        seen = [self._visible_columns(declared, each) for each in reads]
        inputs: list[object] = [self.dialect.name, self.shapes.targets.of(declared.id), seen]
        if isinstance(declared, Table):
            extracted = [each.columns for each in declared.extracts]
            inputs += [declared.header.columns, declared.known_types, extracted]
            own = self.shapes.targets.of(declared.id)
            inputs += [
                self._visible_columns(declared, each) for each in self.consults(declared) if each != own
            ]
        inputs += [each.file_hash for each in declared.routines if not self._language.as_written]
        return [*inputs, declared.primary_key if isinstance(declared, Document) else ()]

    def _visible_columns(self, reader: Declared, name: TableName) -> object:
        is_outside = name.database not in self.shapes.targets.values()
        if is_outside and not self._language.sees_all_inputs and not isinstance(reader, Shortcut):
            return None
        with suppress(NotYet):
            found = self.shapes.find(name, self.shapes.targets[reader.id.item])
            return found and (found.name, [column[:2] for column in found.columns])
        return "not yet known"

    def compile_anew(self, declared: Declared, live: Relation | None, was: Definition | None) -> Compiled:
        """Infer or check its columns, and write its SQL. Raises `NotYet`."""
        if isinstance(declared, Validation):
            return self.compile(declared, self.result_columns(declared))
        if isinstance(declared, View | Shortcut):
            return self.compile(declared, [self.view_columns(declared)])
        assert isinstance(declared, Table)
        if isinstance(declared, HistoryTable):
            return self.compile(declared, [self.history(declared.id).supplied])
        try:
            checked = self.checked_target(declared, live)
            self._try_rules(checked, live)
            return self.compile(declared, [checked.supplied], was)
        except NotYet:
            if not (target := self.declared_target(declared)):
                raise
            return self.compile(declared, [target.supplied], was)._replace(is_unchecked=True)

    def compile(
        self, declared: Declared, results: Sequence[tuple[Column, ...]], was: Definition | None = None
    ) -> Compiled:
        """Write its SQL for known columns. `was` is the last Build's record, if its file means the same."""
        recorded = was.queries if was else ()
        if isinstance(declared, Validation):
            steps = self._validation(declared, results)
            return self._packaged(Compiled(tuple(results)), declared, Task(declared.kind), steps)
        if isinstance(declared, View | Shortcut):
            query = self.view_query(declared)
            if recorded and self._language.as_written and query != recorded[0]:
                new, old = (normal_form(each, self.project.dialect) for each in (query, recorded[0]))
                query = recorded[0] if new == old else query  # a new comment is no reason to replace a view
            return self.view(declared, results[0], query)
        assert isinstance(declared, Table)
        target = Target(declared, self.shapes.targets.of(declared.id), results[0])
        if isinstance(declared, HistoryTable):
            return Compiled(
                (target.supplied,),
                self.relation(target),
                target,
                companions=companions_of(target, self.dialect),
            )
        if not declared.header.has_load_procedure:
            defaults = self.dialect.audit_defaults(target.name)
            bare = Compiled((target.supplied,), self.relation(target), target)
            return bare._replace(statements=defaults, digest=digest(defaults))
        known = zip_longest(declared.extracts, recorded, was.at_source if was else ())
        extractions = [
            extraction_of(target, each, self.dialect, self.project, query, found, was.exact if was else ())
            for each, query, found in known
            if each
        ]
        return self.load(target, self.queries(target), self.tracing(target), extractions)

    def _packaged(
        self, compiled: Compiled, document: Document, task: Task, steps: list[Step], **more: Any
    ) -> Compiled:
        name, host = self.shapes.targets.of(document.id), self.engine.host
        if routine := host.routine(task, name):
            contract.check_lengths([f"Fence {document.id.local}", routine.name], self.dialect)
        program, statements = host.package(task, name, steps)
        program = program._replace(**more)
        text = [repr(program), statements]
        return compiled._replace(program=program, statements=statements, digest=digest(text))

    def _bodies(self, document: Document, own: Target | None = None) -> Bodies:
        """`own` is for a body that reads its own table."""
        shapes, name = self.shapes, self.shapes.targets.of(document.id)

        def find(wanted: TableName) -> Relation | None:
            if own and folded(wanted) == folded(name):
                return self.relation(own)
            if own and folded(wanted) == folded(QUARANTINE.of(name)) and own.table.has_quarantine:
                return quarantine_table(own)
            return shapes.find(wanted, name.database)

        def probe(script: Sequence[str]) -> list[list[Column]]:
            routines = (shapes.targets.of(each.id) for each in document.routines)
            needed = (*self.reads(document), *self.consults(document), *routines)
            if any(shapes.is_pending(each) for each in needed if each != name):
                raise NotYet
            return shapes.describe(name.database, script)

        item = self.project.items.get(document.id.item)
        return self._language(self.dialect, name.database, find, probe, item.routines if item else {})

    # Tables

    def declared_target(self, table: Table) -> Target | None:
        if table.header.columns is None:
            return None
        declared = table.header.columns.items()
        return self._target(table, [Column(name, self._read_type(table, type)) for name, type in declared])

    def _read_type(self, table: Table, written: str) -> SqlType:
        try:
            return self._bodies(table).read_type(written)
        except SqlError as error:
            raise SqlError(str(error), table.lines.get("Schema", 1)) from None

    def checked_target(self, table: Table, live: Relation | None = None) -> Target:
        """The table's columns, once its body's results have been held against its header."""
        declared, body = self.declared_target(table), table.body
        if table.deletes == Deletes.KEYS_IN_WINDOW:  # its second query is generated, and reads it
            body = replace(body, text=body.text[: body.statements[0].end], statements=body.statements[:1])
        try:
            found = self._bodies(table, declared).shapes(body, given_to(table))
        except Refused:
            # The engine cannot try a body that reads its own table until that has its declared columns.
            stored = set(names(live.columns)) if live else set()
            if declared and declared.name in self.reads(table) and not stored >= set(names(declared.columns)):
                return declared
            raise
        if table.reads_files:
            found[0] = [each for each in found[0] if each.name != REASON.name]
        if 0 in found:
            contract.check_rows(table, found[0])
        elif not declared:
            message = "No result query was reached at Build, so its columns are unknown. Declare Schema."
            raise SqlError(message, table.body.line)
        if 1 in found:
            contract.check_keys(table, found[1])
        if declared:
            return declared
        known = {name: self._read_type(table, type) for name, type in table.known_types.items()}
        kept = partial(inferred, has_code_pages=self.dialect.has_code_pages)
        return self._target(
            table, [Column(name, known.get(name) or kept(type)) for name, type, _ in found[0]]
        )

    def _target(self, table: Table, columns: Sequence[Column]) -> Target:
        required = {*table.primary_key, *table.header.not_null}
        supplied = tuple(Column(column.name, column.type, column.name not in required) for column in columns)
        target = Target(table, self.shapes.targets.of(table.id), supplied)
        contract.check_storable(target, self.dialect)
        return target

    def _try_rules(self, target: Target, live: Relation | None) -> None:
        # The engine cannot try a rule that reads its own table until that has its columns.
        is_there = live and {*names(live.columns)} >= {*names(target.columns)}
        if is_there or target.name not in self.consults(target.table):
            try_rules(target, self._bodies(target.table, target), self.dialect, self.project.dialect)

    def with_history(self, target: Target) -> Target:
        """Its history's columns are worked out here, since its load writes them."""
        if not target.table.header.history:
            return target
        declared = self.project.objects[history_of(target.table.id)]
        assert isinstance(declared, History)
        name, fed = self.shapes.targets.of(declared.id), frozenset(self._followers.fed.get(declared.id, ()))
        history = history_target(target, declared, name, self.pasts.get(target.table.id, Past()), fed)
        contract.check_storable(history, self.dialect)
        self._histories[declared.id] = history
        return replace(target, history=history)

    def history(self, id: ObjectId) -> Target:
        """Raises `NotYet` until its table's columns are known."""
        if id not in self._histories:
            raise NotYet
        return self._histories[id]

    def relation(self, target: Target) -> Relation:
        return Relation(target.name, self.dialect.stored(target))

    def queries(self, target: Target) -> Queries:
        return queries_of(target, self._bodies(target.table, target), self.dialect, self.project.dialect)

    def tracing(self, target: Target) -> Tracing | None:
        if not target.table.is_auto:
            return None
        find = partial(self.shapes.find, reader=target.name.database)
        return trace(target, self._followers, self._bodies(target.table, target), self.dialect, find)

    def load(
        self,
        target: Target,
        queries: Queries,
        tracing: Tracing | None,
        extractions: Sequence[Extraction] = (),
    ) -> Compiled:
        table, sql, target = target.table, self.dialect, self.with_history(target)
        checked = checked_query(target, self._bodies(table, target), sql, self.project.dialect)
        rules = Rules(checked, {id: Task(self.project.objects[id].kind) for id in table.audits})
        extracting = tuple(each.query for each in extractions)
        compiled = Compiled((target.supplied,), self.relation(target), target, extracting)
        return self._packaged(
            compiled._replace(
                companions=companions_of(target, sql), following=tracing.following if tracing else None
            ),
            table,
            Task.LOAD,
            load_program(target, sql, queries, tracing, rules),
            extractions=extractions,
            before_extracting=before_extracting(target, sql) if table.extracts else (),
            memory_limited=table.memory_limited,
            audits=tuple(table.audits),
        )

    # Views and shortcuts

    def view(self, declared: Declared, columns: tuple[Column, ...], query: str) -> Compiled:
        relation = Relation(self.shapes.targets.of(declared.id), columns, is_view=True)
        return Compiled((columns,), relation, queries=(query,))

    def view_columns(self, view: View | Shortcut) -> tuple[Column, ...]:
        if isinstance(view, Shortcut):
            return tuple(Column(each.name, each.type) for each in self._behind(view).columns)
        found = self._bodies(view).shapes(view.body, given_to(view))[0]
        contract.check_named(view, found)
        contract.check_lengths((column.name for column in found), self.dialect)
        return tuple(Column(column.name, column.type) for column in found)

    def view_query(self, view: View | Shortcut) -> str:
        sql, cutoffs = self.dialect, {}
        if isinstance(view, Shortcut):
            # The columns are listed, since SQL Server lets `*` go stale without a word.
            name, columns = self._behind(view)[:2]
            spell = sql.table if name.database == self.shapes.targets[view.id.item] else sql.foreign
            return f"select {sql.listed(columns)}\nfrom {spell(name)}"
        if view.windows_of:
            ledger = Ledger(sql, view.windows_of, self.shapes.targets[view.id.item])
            latest = ledger.latest(view.windows_of, v.BOOKMARK)
            bookmark = f"(select coalesce({latest}, {sql.literal(START_OF_TIME)}) as bookmark) as b"
            for cursor in view.cursors:
                cutoffs[cursor.opening] = Positions(sql, ledger).opening_of(view.windows_of, cursor)
            for window in view.windows:
                cutoffs[window.variable] = f"(select {cutoff(window, 'bookmark', sql)} from {bookmark})"
        query = self._bodies(view).query(view.body, given_to(view))
        return substitute(query, lambda each: cutoffs[each.name])

    def source_of(self, shortcut: Shortcut) -> TableName:
        if not shortcut.logical:
            return shortcut.source
        item = shortcut.source.database
        known = self.shapes.targets if shortcut.source_type == "Warehouse" else self._lakehouses
        if item not in known:
            raise SqlError(
                f"The shortcut {shortcut.id.local} reads {shortcut.source_type}/{item}, which has no target. "
                "Give it one under targets in the configuration, and build it."
            )
        return shortcut.source._replace(database=known[item])

    def _behind(self, shortcut: Shortcut) -> Relation:
        return self.shapes.require(self.source_of(shortcut), self.shapes.targets[shortcut.id.item])

    # Validations

    def result_columns(self, document: Validation) -> list[tuple[Column, ...]]:
        found = self._bodies(document).shapes(document.body, Given())
        if len(found) != len(validation.WORK[document.kind]):
            message = "A query was not reached at Build, so its columns are unknown. Take it out of its IF."
            raise SqlError(message, document.body.line)
        contract.check_present(document, "Primary key", document.primary_key, names(found[0]))
        return [tuple(found[n]) for n in sorted(found)]

    def _validation(self, document: Validation, results: Sequence[Sequence[Column]]) -> list[Step]:
        sql, works = self.dialect, validation.WORK[document.kind]
        staged = validation.staged_shapes(results, sql)
        staged = [[column._replace(type=sql.own_type(column.type)) for column in shape] for shape in staged]
        into = [Into(work, shape, shape, by_position=True) for work, shape in zip(works, staged, strict=True)]
        is_comparable = len(set(map(len, staged))) == 1
        body = self._bodies(document).steps(document.body, Given(), into) if is_comparable else []
        return validation.validation_program(document, staged, sql, body)

    def uninstalled_validation(self, document: Validation, *, diagnose: bool) -> Program:
        steps = self._validation(document, self.result_columns(document))
        suppress_rows = Set(v.SUPPRESS_ROWS, int(not diagnose))
        return self.engine.host.standalone(Task(document.kind), [suppress_rows, *steps])


def companions_of(target: Target, sql: Dialect) -> tuple[Relation, ...]:
    tables = [feed_table(target), quarantine_table(target), samples_table(target), ledger_table(target)]
    return tuple(filter(None, [*tables, lasting_table(target, sql)]))


@contextmanager
def located(declared: Declared) -> Iterator[None]:
    """Give a fault in SQL its file and line."""
    try:
        yield
    except SqlError as error:
        line = error.line or (declared.body.line if isinstance(declared, Document) else 1)
        if isinstance(declared, Shortcut | Generated):  # its SQL is ours, and has no lines in the file
            line = next(iter(declared.lines.values()), 1)
        raise MetadataError([Problem(declared.path, line, str(error))]) from None
