"""A Build's plan: every action, in order, worked out before anything changes."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.building.actions import Action
from weaver.building.compile.compiler import Compiler, located
from weaver.building.compile.shapes import Shapes
from weaver.building.consent import Consent
from weaver.building.definition import Definition
from weaver.building.existing import Existing
from weaver.building.planner import Planner
from weaver.building.prune import Pruner
from weaver.catalogue import dictionaries, setup, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate, Facts, read_definitions
from weaver.catalogue.views import EXPOSED
from weaver.engines.inventory import Inventory, folded
from weaver.errors import BuildError, ConfigError, MetadataError, Problem, ProjectError, SqlError
from weaver.project.model import Declared
from weaver.project.project import Project
from weaver.sql.types import TEXT, TableName


class Request(NamedTuple):
    project: Project
    workspace: str
    bindings: Mapping[str, str]  # each item to build, and its target
    lakehouses: Mapping[str, str] = {}
    may_drop: Collection[str] = ()  # as the user names them


class Installed(NamedTuple):
    """What the catalogue says. It is all empty before the first Build."""

    targets: dict[str, str]
    facts: dict[ObjectId, Facts]
    definitions: dict[ObjectId, str]

    @classmethod
    def read(cls, catalogue: Database) -> "Installed":
        estate = Estate(catalogue)
        targets = {item: target for item, target in estate.targets.items() if item != tables.OWN_ITEM}
        return cls(targets, estate.objects, read_definitions(catalogue))


class BuildPlan:
    def __init__(self, catalogue: Database, request: Request) -> None:
        self.catalogue, self.request = catalogue, request
        self.has_catalogue = tables.is_installed(catalogue)
        self._installed = installed = (
            Installed.read(catalogue) if self.has_catalogue else Installed({}, {}, {})
        )
        self.published = dictionaries.Published(catalogue, exists=self.has_catalogue)
        # What was built in another target says nothing of the tables in this one.
        self.moved = [item for item, at in request.bindings.items() if installed.targets.get(item, at) != at]
        for item in self.moved:
            self.published.forget(item)
        self.facts = {id: facts for id, facts in installed.facts.items() if id.item not in self.moved}
        self.definitions = {id: Definition.from_json(installed.definitions[id]) for id in self.facts}

        self.shapes = Shapes(catalogue.server, catalogue.name, _targets(installed.targets, request.bindings))
        self.existing = Existing(self.shapes)
        self.compiler = Compiler(request.project, self.shapes, catalogue.server.engine, request.lakehouses)
        consent = Consent(self.existing, request.may_drop)
        self.planner = Planner(self.compiler, self.existing, consent, self.facts, self.definitions)

        self.preparations = {item: self._preparation(item) for item in request.bindings}
        self.actions = self._declared_actions()
        pruner = Pruner(request.project, self.shapes, self.existing, consent, self._everything_read())
        self.removals = [action for item in request.bindings for action in pruner.removals(item, self.facts)]
        self.procedures = [action for item in request.bindings for action in self._programmables(item)]
        self.notices = [*not_built(request.project), *self._skipped_programmables()]
        if not any(action.is_deferred for action in self.actions):
            self.notices += consent.unused()
        self._check_hashing()

    @property
    def everything(self) -> list[Action]:
        return [*self.removals, *self.actions, *self.procedures]

    @property
    def refusals(self) -> list[Action]:
        return [action for action in self.actions if action.refusal]

    @property
    def is_empty(self) -> bool:
        work = any(action.is_work for action in self.everything) or any(self.preparations.values())
        return self.has_catalogue and not (work or self.bindings() or self.publication())

    def is_stale(self) -> bool:
        """Whether anything that it rests on has changed since, as it may while a Build waits for its turn."""
        live = Inventory(self.catalogue.server)
        return (
            Installed.read(self.catalogue) != self._installed
            or any(
                live.relations(at) != self.shapes.live.relations(at) for at in self.request.bindings.values()
            )
            or self.existing.is_stale()
        )

    def _preparation(self, item: str) -> list[str]:
        """The schemas, receipts, catalogue views and entry procedures that an item's target lacks."""
        sql, target = self.catalogue.dialect, Database(self.catalogue.server, self.request.bindings[item])
        is_new = self._installed.targets.get(item) != target.name
        statements = setup.prepare_target(target, self.catalogue, self.shapes.live, new=is_new)
        for name in (*EXPOSED, "Receipt") if statements else ():
            self.shapes.expect(target.table(name))
        present = {*map(str.lower, self.existing.schemas(target.name))}
        for schema in self.request.project.items[item].schemas:
            if schema.lower() not in present:
                statements += sql.create_schema(target.name, schema)
        is_rebound = bool(self.published.changes(item, self._installation(item)))
        is_reached = target.name == self.catalogue.name or target.server.reads_across_databases
        for routine, install in self.existing.host.entry_points(
            item, target.name, self.catalogue.name if is_reached else None
        ).items():
            if is_rebound or folded(routine) not in self.existing.routines(target.name):
                statements += install
        return statements

    def _declared_actions(self) -> list[Action]:
        actions: list[Action] = []
        problems: list[Problem] = []
        broken: set[ObjectId] = set()
        for declared, upstream in self._in_order():
            if broken.isdisjoint(upstream):  # otherwise its faults would only be echoes
                try:
                    with located(declared):
                        actions.append(self.planner.decide(declared))
                    continue
                except ProjectError as error:
                    problems += error.problems
            broken.add(declared.id)
        if problems:
            raise MetadataError(problems)
        return actions

    def _in_order(self) -> list[tuple[Declared, Collection[ObjectId]]]:
        """Producers first, by what is really read: `Dependencies: []` may hide a shortcut."""
        objects = {
            id: each for id, each in self.request.project.objects.items() if id.item in self.request.bindings
        }
        at = {folded(self.shapes.physical(id)): id for id in objects}
        declared = {
            id: [parent for parent in each.parents if parent in objects] for id, each in objects.items()
        }
        read = {
            id: [at[name] for name in self._reads(each) if at.get(name, id) != id]
            for id, each in objects.items()
        }
        upstream = {id: [*declared[id], *read[id]] for id in objects}
        with suppress(CycleError):
            return [(objects[id], upstream[id]) for id in TopologicalSorter(upstream).static_order()]
        return [(each, declared[id]) for id, each in objects.items()]

    def _reads(self, declared: Declared) -> list[TableName]:
        with suppress(SqlError, KeyError):  # an item with no target is reported where that matters
            return [*map(folded, self.compiler.reads(declared))]
        return []

    def _everything_read(self) -> set[TableName]:
        """By the project's files, and by the items that this Build leaves as they are."""
        project, bindings = self.request.project, self.request.bindings
        read = [name for each in project.objects.values() for name in self._reads(each)]
        read += [
            name for id, each in self.definitions.items() if id.item not in bindings for name in each.reads
        ]
        for item in project.items.values():
            named = [each.keys.table for each in item.sources.values() if not each.keys.connection]
            read += [self.shapes.named(parts, self.shapes.targets.get(item.name, "")) for parts in named]
        return {*map(folded, read)}

    def _skipped_programmables(self) -> list[str]:
        sql, items = self.catalogue.dialect, self.request.project.items
        skipped = (
            []
            if self.existing.host.runs_procedures
            else [p for item in self.request.bindings for p in items[item].programmables]
        )
        return [f"{each.path} is skipped: {sql.title} has no T-SQL procedures." for each in skipped]

    def _programmables(self, item: str) -> Iterator[Action]:
        sql, database = self.catalogue.dialect, self.request.bindings[item]
        if not self.existing.host.runs_procedures:
            return
        declared = {each.id: each for each in self.request.project.items[item].programmables}
        rows = self.published.rows("Registry", item)
        known = {ObjectId(item, *row[:2]): row[4] for row in rows if row[3] == "Programmable"}
        for id in (id for id in known if id not in declared):
            action = Action(id, self.shapes.physical(id), None, "removed", ["drop"], ["its file is gone"])
            action.statements.append(sql.drop(action.name, "procedure"))
            yield action
        for id, each in declared.items():
            action = Action(id, self.shapes.physical(id), each.path)
            is_there = folded(action.name) in self.existing.routines(database)
            if not is_there or known.get(id) != dictionaries.signature(each.file_hash):
                action.classification = "changed" if is_there else "new"
                action.will("install", "its file changed" if is_there else "it is new")
                action.statements += self.existing.host.install_script(action.name, each.text)
            yield action

    def _check_hashing(self) -> None:
        """A database that does not hold text as UTF-8 would give other keys than every other engine."""
        sql, sample = self.catalogue.dialect, "Zoë 蜂"
        hashing = {a.name.database for a in self.actions if a.is_work and a.facts and a.facts.peppered}
        query = f"select {sql.hashed([sql.key_text(sql.literal(sample), TEXT)], sql.literal(''))}"
        for database in filter(self.catalogue.server.exists, hashing):
            with self.catalogue.server.session(database) as session:
                if session.rows(query)[0][0] != hashlib.sha256(f"8:{sample}".encode()).hexdigest():
                    raise BuildError(
                        f"Warehouse/{database} does not hash text as UTF-8, so its surrogate keys would "
                        "differ from other engines'. Give it a UTF-8 collation, such as "
                        "Latin1_General_100_BIN2_UTF8."
                    )

    def _installation(self, item: str) -> dictionaries.Rows:
        return dictionaries.installation(self.request.workspace, self.request.bindings[item])

    def bindings(self) -> list[str]:
        """The statements that record where each item is built."""
        own = dictionaries.own_rows(self.request.workspace, self.catalogue.name)
        changes = [self.published.changes(item, self._installation(item)) for item in self.request.bindings]
        return [
            statement
            for each in (self.published.changes(tables.OWN_ITEM, own), *changes)
            for statement in each
        ]

    def publication(self, unfinished: Collection[ObjectId] = ()) -> list[str]:
        """The statements that bring the dictionaries up to date."""
        project, statements = self.request.project, []
        rebuilt = {action.id for action in self.actions if action.statements or action.program}
        for name in self.request.bindings:
            item, has_procedures = project.items[name], self.existing.host.runs_procedures
            # One that failed stays listed, with no file's signature, to be tried again or dropped.
            programmables = [
                each._replace(file_hash="") if each.id in unfinished else each
                for each in (item.programmables if has_procedures else ())
            ]
            built = [
                each for id, each in self.planner.concrete.items() if id.item == name and id not in unfinished
            ]
            rows = dictionaries.item_rows(
                replace(item, programmables=tuple(programmables)), built, project.objects
            )
            statements += self.published.changes(name, rows, [id for id in rebuilt if id.item == name])
        return statements


def not_built(project: Project) -> list[str]:
    return [f"{folder} is not built: only Warehouse items are." for folder in project.not_built]


def _targets(installed: Mapping[str, str], bindings: Mapping[str, str]) -> dict[str, str]:
    targets = {**installed, **bindings}
    for item, target in bindings.items():
        for other in (each for each in targets if each != item and targets[each].lower() == target.lower()):
            raise ConfigError(
                f"Warehouse/{item} and Warehouse/{other} would share the target Warehouse/{target}. "
                "Give each its own, or wipe that target first."
            )
    return targets
