"""Carrying a plan out. Each object is certified once it is whole, so the next Build can finish this one."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from graphlib import TopologicalSorter
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.building.actions import Action
from weaver.building.compile.compiler import located
from weaver.building.plan import BuildPlan
from weaver.catalogue import definitions, statuses, tables
from weaver.catalogue.database import Database
from weaver.catalogue.statuses import Record, forgetting
from weaver.catalogue.workflows import Workflow
from weaver.engines.inventory import Inventory, folded
from weaver.errors import BuildError, DatabaseError, WeaverError
from weaver.program.ledger import FENCE
from weaver.project.model import Declared
from weaver.run.observer import Observer
from weaver.sql.types import TableName

# A Build that dies has to redo no more objects than this.
_RECORDED_TOGETHER = 200


class Failure(NamedTuple):
    action: Action
    error: WeaverError


class Applier:
    def __init__(
        self, plan: BuildPlan, workflow: Workflow, check: Callable[[], None], observer: Observer
    ) -> None:
        """`check` raises if this Build has lost its turn."""
        self._plan, self._workflow, self._check, self._observer = plan, workflow, check, observer
        self._catalogue, self._sql = plan.catalogue, plan.catalogue.dialect
        self._record = Record(plan.catalogue, workflow)
        self.failures: list[Failure] = []
        self.skipped: list[Action] = []
        # The views that are yet to be replaced, and which of them read each table or view as they stand.
        self._standing: set[TableName] = set()
        self._readers: dict[TableName, list[TableName]] = defaultdict(list)
        for action in plan.actions:
            live = plan.shapes.live.find(action.name)
            if live and live.is_view and (action.reshapes or action.is_deferred):
                self._standing.add(action.name)
                for name in action.reads:
                    self._readers[folded(name)].append(action.name)

    def _target(self, name: str) -> Database:
        return Database(self._catalogue.server, name)

    def apply(self) -> None:
        plan, catalogue = self._plan, self._catalogue
        for item, statements in plan.preparations.items():
            self._target(plan.request.bindings[item]).write(*statements)
        plan.shapes.prepared()
        touched = [action.id for action in plan.everything if action.is_work and action.id in plan.facts]
        catalogue.write(
            *forgetting(catalogue, self._workflow, plan.moved),
            *plan.bindings(),
            *definitions.uncertify(catalogue, touched),
        )
        self._remove([action for action in plan.removals if action.is_work])
        unfinished = self._install(plan.actions) | self._install(plan.procedures)
        self._record.flush()
        catalogue.write(*plan.publication(unfinished))
        self._drop_empty_schemas()

    def _install(self, actions: list[Action]) -> set[ObjectId]:
        """Gives the objects that failed, and those that were skipped since they read one that did."""
        unfinished: set[ObjectId] = set()
        for place, action in enumerate(actions):
            if not action.is_work:
                continue
            declared = self._plan.request.project.objects.get(action.id)
            if declared and not unfinished.isdisjoint(declared.parents):
                self.skipped.append(action)
                unfinished.add(action.id)
                continue
            self._check()
            try:
                if declared and action.is_deferred:
                    actions[place] = action = self._decide_again(declared)
                self._carry_out(action)
            except WeaverError as error:
                self.failures.append(Failure(action, error))
                unfinished.add(action.id)
            self._record.flush(at_least=_RECORDED_TOGETHER)
        return unfinished

    def _decide_again(self, declared: Declared) -> Action:
        with located(declared):
            action = self._plan.planner.decide(declared)
        if not action.definition:
            raise BuildError(f"The columns of {declared.id} are unknown, since what it reads was not built.")
        return action

    def _remove(self, removals: list[Action]) -> None:
        """An undeclared view may be read by another, so what fails is tried again while anything succeeds."""
        while True:
            failures = []
            for action in removals:
                self._check()
                try:
                    self._carry_out(action)
                except DatabaseError as error:
                    failures.append(Failure(action, error))
            if len(failures) in (0, len(removals)):
                self.failures += failures
                return
            removals = [failure.action for failure in failures]

    def _carry_out(self, action: Action) -> None:
        if action.refusal:
            raise BuildError(action.refusal)
        target = self._target(action.name.database)
        makes_way = action.reshapes or "drop" in action.verbs
        statements = [*(self._make_way(action.name) if makes_way else ()), *action.statements]
        if action.in_force is None:
            target.write(*statements)
        else:
            fence = self._sql.fence(action.name)
            if fence.name not in tables.TARGET_TABLES and not self._plan.shapes.live.find(fence):
                target.write(*tables.create_table(target, fence.name, FENCE))
            receipt = statuses.seal(target, self._workflow, action.id, action.in_force, statements)
            self._record.bookmark(action.id, receipt)
        self._plan.shapes.applied(action.name)
        self._standing.discard(action.name)

        known = self._plan.facts.get(action.id)
        if action.status is not None and (facts := action.facts or known):
            self._record.status(action.id, facts, action.status or None)
        if action.facts and action.definition:
            text, keeps_program = action.definition.to_json(), not action.verbs or "record" in action.verbs
            self._record.certify(action.id, action.facts, text, action.program, keeps_program=keeps_program)
        elif known and "forget" in action.verbs:
            self._record.forget(action.id)
        if action.verbs:
            self._observer.built(str(action.id), action.verbs, "; ".join(action.reasons))

    def _make_way(self, name: TableName) -> list[str]:
        """Some engines will not change what a view reads. Those views are in the plan, and come back in turn.

        The ones in other Warehouses are dropped here; the statements given drop the rest.
        """
        reads: dict[TableName, list[TableName]] = {}
        frontier = [name]
        while frontier:
            each = frontier.pop()
            if each not in reads:
                reads[each] = [view for view in self._readers.get(folded(each), ()) if view in self._standing]
                frontier += reads[each]
        views = [view for view in TopologicalSorter(reads).static_order() if view != name]
        for view in (view for view in views if view.database != name.database):
            self._target(view.database).write(self._sql.drop(view, "view"))
        return [self._sql.drop(view, "view") for view in views if view.database == name.database]

    def _drop_empty_schemas(self) -> None:
        plan, inventory = self._plan, Inventory(self._catalogue.server)
        for item, database in plan.request.bindings.items():
            wanted = {"_", *map(str.lower, plan.request.project.items[item].schemas)}
            spare = [
                schema for schema in plan.existing.user_schemas(database) if schema.lower() not in wanted
            ]
            used = (
                {relation.name.schema.lower() for relation in inventory.relations(database)}
                if spare
                else set()
            )
            for schema in (schema for schema in spare if schema.lower() not in used):
                # It may hold something that is not ours to drop, such as a function.
                with suppress(DatabaseError):
                    self._target(database).write(self._sql.drop_schema(database, schema))
