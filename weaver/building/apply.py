"""Carrying a plan out. Each object is certified once it is whole, so the next Build can finish this one."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from graphlib import TopologicalSorter

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.retries import until_stuck
from weaver.basics.states import Verb
from weaver.building.change import Change, Reset
from weaver.building.compile.compiler import located
from weaver.building.lanes import Lanes
from weaver.building.mirroring.copies import Copier
from weaver.building.plan import BuildPlan
from weaver.building.render import Action
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import uncertify
from weaver.catalogue.installed import recording, setting_aside
from weaver.catalogue.migrations import latest_format, migrate
from weaver.catalogue.mirror import Original
from weaver.catalogue.statuses import BuildJournal, forgetting, write_reset
from weaver.catalogue.workflows import Workflow
from weaver.engines.inventory import Inventory, folded
from weaver.errors import BuildError, DatabaseError, WeaverError
from weaver.program.ledger import FENCE, Receipt
from weaver.project.model import Declared
from weaver.sql.types import START_OF_TIME, TableName

# A Build that dies has to redo no more objects than this.
_RECORDED_TOGETHER = 200


def copy_first(
    plan: BuildPlan, workflow: Workflow, check: Callable[[], None], tell: Callable[[Change], None]
) -> None:
    """In a mirror, so that the Build then does to these tables what it would do to the original's."""
    catalogue, changes = plan.snapshot.catalogue, {each.id: each for each in plan.changes}
    original, journal = Original.of(catalogue), BuildJournal(catalogue, workflow)
    assert original
    catalogue.write(*uncertify(catalogue, plan.copies))
    for id in Copier(original, catalogue, plan.planner.compiler.shapes.targets).copy(plan.copies, journal):
        check()
        tell(changes[id])
    journal.flush()


class Applier:
    def __init__(
        self, plan: BuildPlan, workflow: Workflow, check: Callable[[], None], tell: Callable[[Change], None]
    ) -> None:
        """`check` raises an error if this Build has lost its turn. `tell` hears of each change made."""
        self._plan, self._workflow, self._check, self._tell = plan, workflow, check, tell
        self._catalogue, self._shapes = plan.snapshot.catalogue, plan.planner.compiler.shapes
        self._sql, self._journal = self._catalogue.dialect, BuildJournal(self._catalogue, workflow)
        self.failures: list[tuple[Change, WeaverError]] = []
        self.skipped = 0
        self._unfinished: set[ObjectId] = set()  # those that failed, and those that read one that did
        self._routines = {each.change.id: each for each in plan.procedures}  # those yet to be installed
        # The views that are yet to be replaced, and which of them read each table or view as they are now.
        self._standing: dict[TableName, ObjectId] = {}
        self._readers: dict[TableName, list[TableName]] = defaultdict(list)
        for change in plan.changes:
            live, was = change.found.relation, change.found.definition or change.definition
            if (
                live
                and live.is_view
                and (change.reshapes or change.is_deferred)
                and not self._sql.alters_views
            ):
                self._standing[change.name] = change.id
                declared = plan.request.project.objects.get(change.id)
                called = [self._shapes.targets.of(each.id) for each in declared.routines] if declared else []
                for name in (*(was.reads if was else ()), *called):
                    self._readers[folded(name)].append(change.name)

    def _target(self, name: str) -> Database:
        return self._catalogue.beside(name)

    def apply(self) -> None:
        plan, catalogue = self._plan, self._catalogue
        # The catalogue goes first, so that an earlier release stops before it can meet a migrated target.
        migrate(catalogue, "Gate", plan.snapshot.format or latest_format())
        for target, format, statements in plan.preparations:
            migrate(target, "Target", format)
            target.write(*statements)
        self._shapes.prepared()
        touched = [each.id for each in plan.changes if each.is_work and each.id in plan.snapshot.facts]
        forget_moved = forgetting(catalogue, self._workflow, plan.snapshot.moved)
        catalogue.write(*forget_moved, *plan.bindings(), *uncertify(catalogue, touched))
        removals = [action for action in plan.removals if action.change.is_work]
        self.failures += [(action.change, error) for action, error in until_stuck(removals, self._remove)]
        self._install(plan.objects, plan.request.concurrency)
        self._install([*self._routines.values()], 1)
        self._journal.flush()
        catalogue.write(*plan.publication(self._unfinished))
        self._drop_empty_schemas()

    def _install(self, actions: list[Action], most: int | None) -> None:
        """Only the statements run side by side. This thread does the planning, and records each outcome."""
        plan = self._plan
        with Lanes(most, plan.request.warehouse_concurrency) as lanes:
            for place, change in enumerate(action.change for action in actions):
                declared = plan.request.project.objects.get(change.id)
                lanes.finish(plan.upstream.get(change.id, ()))
                if not change.is_work:
                    continue
                called = [each.id for each in declared.routines] if declared else []
                if declared and called and self._unfinished.isdisjoint(declared.parents):
                    self._install([self._routines.pop(id) for id in called if id in self._routines], 1)
                if declared and not self._unfinished.isdisjoint([*declared.parents, *called]):
                    self.skipped += 1
                    self._unfinished.add(change.id)
                    continue
                self._check()
                try:
                    if declared and change.is_deferred:
                        actions[place] = self._plan_again(declared)
                except WeaverError as error:
                    self._fail(change, error)
                else:
                    self._start(actions[place], lanes)
                self._journal.flush(at_least=_RECORDED_TOGETHER)

    def _start(self, action: Action, lanes: Lanes) -> None:
        change = action.change

        def note(outcome: Callable[[], Receipt | None]) -> None:
            try:
                self._record(change, outcome())
            except WeaverError as error:
                self._fail(change, error)

        # To drop a view takes locks on what it reads, and to replace a record takes a DELETE.
        drops_views = change.name in self._standing or (
            change.disturbs_views and self._readers_of(change.name)
        )
        is_alone = bool(drops_views or (self._sql.conflicts_by_table and change.found.signature))
        lanes.start(change.id, change.name.database, partial(self._write, action), note, is_alone=is_alone)

    def _fail(self, change: Change, error: WeaverError) -> None:
        self.failures.append((change, error))
        self._unfinished.add(change.id)

    def _plan_again(self, declared: Declared) -> Action:
        with located(declared):
            action = self._plan.planner.plan(declared)
        if not action.change.definition:
            raise BuildError(f"The columns of {declared.id} are unknown, since what it reads was not built.")
        return action

    def _remove(self, action: Action) -> None:
        self._check()
        self._record(action.change, self._write(action))

    def _write(self, action: Action) -> Receipt | None:
        change, receipt = action.change, None
        if change.refusal:
            raise BuildError(change.refusal)
        target = self._target(change.name.database)
        is_routine = not (change.kind or change.found.relation)
        is_in_the_way = change.disturbs_views or change.does(Verb.DROP) or is_routine
        drops = self._drop_readers(change.name) if is_in_the_way else []
        statements = [*drops, *action.statements]
        if change.definition or change.does(Verb.FORGET):
            is_first = self._sql.conflicts_by_table and not change.found.signature
            statements += recording(target, change.id, change.definition, is_first=is_first)
        if action.receipt is None:
            target.write(*statements)
        else:
            fence = self._sql.fence(change.name)
            if fence.name not in tables.TARGET_TABLES and not self._plan.snapshot.held.find(fence):
                target.write(*tables.create_table(target, fence.name, FENCE))
            receipt = write_reset(target, self._workflow, change.id, action.receipt, statements)
        for statement in action.afterwards:
            target.write(statement)
        return receipt

    def _record(self, change: Change, receipt: Receipt | None) -> None:
        journal, result = self._journal, change.result
        if receipt:
            journal.bookmark(change.id, receipt)
            was_cut_short = change.found.facts and not change.found.facts.certified
            if change.reset == Reset.NOWHERE and was_cut_short and receipt.bookmark != START_OF_TIME:
                result = None  # the Build that died had not reset it
        self._shapes.applied(change.name)
        self._standing.pop(change.name, None)

        if (result or change.retires) and (facts := change.facts or change.found.facts):
            journal.status(change.id, facts, result)
        if change.facts and change.definition and change.compiled:
            journal.certify(change.id, change.facts, change.definition, change.compiled.program)
        elif change.does(Verb.FORGET):
            journal.forget(change.id)
        if change.verbs:
            self._tell(change)

    def _readers_of(self, name: TableName) -> list[TableName]:
        return [view for view in self._readers.get(folded(name), ()) if view in self._standing]

    def _drop_readers(self, name: TableName) -> list[str]:
        """Some engines will not change what a view reads. Those views are made again later in the plan.

        The ones in other Warehouses are dropped here. The statements that it gives drop the rest.
        """
        graph = {each: self._readers_of(each) for each in reach([name], self._readers_of)}
        views = [view for view in TopologicalSorter(graph).static_order() if view != name]
        for view in (view for view in views if view.database != name.database):
            self._target(view.database).write(*self._drop_view(view))
        return [each for view in views if view.database == name.database for each in self._drop_view(view)]

    def _drop_view(self, name: TableName) -> list[str]:
        """Its grants are stored with the drop, since this Build may die before it makes the view again."""
        attached = self._plan.snapshot.attachments(name)
        aside = setting_aside(self._target(name.database), self._standing[name], attached)
        return [self._sql.drop(name, "view"), *aside]

    def _drop_empty_schemas(self) -> None:
        """Only those that the item had, or that this Build has emptied."""
        plan, now = self._plan, Inventory(self._catalogue.server)
        dropped = [action.change.name for action in plan.removals if action.change.does(Verb.DROP)]
        for item, database in plan.request.bindings.items():
            ours = {name.lower() for name, *_ in plan.snapshot.published.rows("SchemaDictionary", item)}
            ours |= {name.schema.lower() for name in dropped if name.database == database}
            ours -= {"_", *map(str.lower, plan.request.project.items[item].schemas)}
            for schema in (
                each for each in plan.snapshot.held.user_schemas(database) if each.lower() in ours
            ):
                if all(each.name.schema.lower() != schema.lower() for each in now.relations(database)):
                    with suppress(DatabaseError):  # it may hold something else, such as a function
                        self._target(database).write(self._sql.drop_schema(database, schema))
