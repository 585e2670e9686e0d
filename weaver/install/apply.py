"""Carrying a plan out. Each object is certified once it is whole, so the next Build can finish this one."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from weaver.catalogue import definitions, statuses, tables
from weaver.catalogue.database import Database
from weaver.catalogue.workflows import Workflow, Workflows
from weaver.connections.inventory import Inventory, folded
from weaver.errors import BuildError, DatabaseError, WeaverError
from weaver.install.actions import Action
from weaver.install.compiler import located
from weaver.install.plan import BuildPlan
from weaver.program.receipts import FENCE
from weaver.project.identity import ObjectId
from weaver.project.model import Shortcut, View
from weaver.run.observer import Observer
from weaver.tsql.types import TableName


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
        self._workflows = Workflows(plan.catalogue)
        self.failures: list[Failure] = []
        self.skipped: list[Action] = []
        # The views that are yet to be replaced, by what they read.
        self._readers: dict[TableName, list[Action]] = defaultdict(list)
        for action in plan.actions:
            declared, live = plan.planner.concrete.get(action.id), plan.shapes.live.find(action.name)
            if (
                declared
                and isinstance(declared, View | Shortcut)
                and action.is_work
                and live
                and live.is_view
            ):
                for name in plan.compiler.reads(declared):
                    self._readers[folded(name)].append(action)

    def _target(self, name: str) -> Database:
        return Database(self._catalogue.server, name)

    def apply(self) -> None:
        plan, catalogue = self._plan, self._catalogue
        known = plan.estate.objects if plan.estate else {}
        touched = [action.id for action in plan.actions if action.is_work and action.id in known]
        for item, statements in plan.preparations.items():
            catalogue.server.create(plan.request.bindings[item])
            self._target(plan.request.bindings[item]).write(*statements)
        plan.shapes.prepared()
        catalogue.write(*plan.bindings(), *(definitions.uncertify(catalogue, id) for id in touched))

        self._remove([action for action in plan.removals if action.is_work])
        unfinished: set[ObjectId] = set()
        for place, action in enumerate(plan.actions):
            if not action.is_work:
                continue
            declared = plan.request.project.objects[action.id]
            if not unfinished.isdisjoint(declared.parents):
                self.skipped.append(action)
                unfinished.add(action.id)
                continue
            self._check()
            try:
                if action.is_deferred:
                    with located(declared):
                        plan.actions[place] = action = plan.planner.decide(declared)
                self._carry_out(action)
            except WeaverError as error:
                self.failures.append(Failure(action, error))
                unfinished.add(action.id)

        for item, statements in plan.procedures.items():
            self._target(plan.request.bindings[item]).write(*statements)
        catalogue.write(*plan.publication(unfinished))
        self._drop_empty_schemas()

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
        if action.is_deferred and not action.definition:
            raise BuildError(
                f"The columns of {action.id} cannot be found, since what it reads was not built."
            )
        catalogue, target = self._catalogue, self._target(action.name.database)
        makes_way = action.reshapes or "drop" in action.verbs
        statements = [*(self._make_way(action.name, target.name) if makes_way else ()), *action.statements]
        recorded: list[str] = []
        if action.in_force is not None:
            fence = self._sql.fence(action.name)
            if fence.name not in tables.TARGET_TABLES and not self._plan.shapes.live.find(fence):
                target.write(*tables.create_table(target, fence.name, FENCE))
            recorded += statuses.reset(
                catalogue, self._workflow, action.id, target.name, action.in_force, statements
            )
        else:
            target.write(*statements)
        self._plan.shapes.applied(action.name)
        for readers in self._readers.values() if action.relation and action.relation.is_view else ():
            readers[:] = [each for each in readers if each.id != action.id]

        facts = action.facts or (self._plan.estate.objects.get(action.id) if self._plan.estate else None)
        if action.status is not None and facts:
            task = facts.kind if facts.is_validation else "load"
            event = statuses.status_event(
                self._workflows, self._workflow, action.id, task, action.status or None
            )
            recorded += catalogue.inserts("WorkflowEvent", [event])
        if action.facts and action.definition:
            recorded += definitions.certify(
                catalogue, action.id, action.facts, action.definition, action.program
            )
        elif facts:
            recorded.append(definitions.forget(catalogue, action.id))
        catalogue.write(*recorded)
        if action.verbs:
            self._observer.built(str(action.id), action.verbs, "; ".join(action.reasons))

    def _make_way(self, name: TableName, database: str) -> list[str]:
        """Some engines will not change what a view reads. Those views are in the plan, and come back in turn."""
        statements = []
        for reader in self._readers.get(folded(name), ()):
            drops = [*self._make_way(reader.name, reader.name.database), self._sql.drop(reader.name, "view")]
            if reader.name.database == database:
                statements += drops
            else:
                self._target(reader.name.database).write(*drops)
        return list(dict.fromkeys(statements))

    def _drop_empty_schemas(self) -> None:
        plan, inventory = self._plan, Inventory(self._catalogue.server)
        for item, database in plan.request.bindings.items():
            wanted = {"_", *map(str.lower, plan.request.project.items[item].schemas)}
            spare = [schema for schema in plan.existing.schemas(database) if schema.lower() not in wanted]
            used = (
                {relation.name.schema.lower() for relation in inventory.relations(database)}
                if spare
                else set()
            )
            for schema in (schema for schema in spare if schema.lower() not in used):
                with suppress(
                    DatabaseError
                ):  # it holds something that is not ours to drop, such as a function
                    self._target(database).write(self._sql.drop_schema(database, schema))
