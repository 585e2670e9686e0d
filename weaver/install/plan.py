"""A Build's plan: every action, in order, worked out before anything changes."""

import hashlib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from weaver.catalogue import dictionaries, setup, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate, read_definitions
from weaver.catalogue.entry_procedures import entry_procedures
from weaver.catalogue.views import EXPOSED
from weaver.connections.inventory import folded
from weaver.dialects.tsql import TSql
from weaver.errors import BuildError, ConfigError, MetadataError, Problem, ProjectError, SqlError
from weaver.install.actions import Action
from weaver.install.compiler import Compiler, located
from weaver.install.existing import Existing
from weaver.install.planner import Planner
from weaver.install.prune import removals
from weaver.install.shapes import Shapes
from weaver.project.identity import ObjectId
from weaver.project.model import Declared, Project
from weaver.tsql.statements import batches
from weaver.tsql.types import TEXT, TableName


class Request(NamedTuple):
    project: Project
    workspace: str
    bindings: Mapping[str, str]  # each item to build, and its target
    lakehouses: Mapping[str, str] = {}
    may_drop: Collection[ObjectId] = ()


class BuildPlan:
    def __init__(self, catalogue: Database, request: Request) -> None:
        self.catalogue, self.request = catalogue, request
        self.has_catalogue = tables.is_installed(catalogue)
        self.estate = Estate(catalogue) if self.has_catalogue else None
        self._installed_in = {
            i: t for i, t in (self.estate.targets if self.estate else {}).items() if i != tables.OWN_ITEM
        }
        self.shapes = Shapes(catalogue.server, catalogue.name, _targets(self._installed_in, request.bindings))
        self.existing = Existing(catalogue, self.shapes)
        self.compiler = Compiler(request.project, self.shapes, catalogue.dialect, request.lakehouses)
        installed = read_definitions(catalogue) if self.has_catalogue else {}
        self.planner = Planner(self.compiler, self.existing, self.estate, installed, request.may_drop)
        self.published = dictionaries.Published(catalogue, exists=self.has_catalogue)
        self.notices = not_built(request.project)

        self.preparations = {item: self._preparation(item) for item in request.bindings}
        self.actions = self._declared_actions()
        read = self._everything_read()
        self.removals = [
            action
            for item in request.bindings
            for action in removals(
                request.project, item, self.estate, self.shapes, self.existing, read, request.may_drop
            )
        ]
        self.procedures = {item: self._procedures(item) for item in request.bindings}
        self._check_hashing()

    @property
    def refusals(self) -> list[Action]:
        return [action for action in self.actions if action.refusal]

    @property
    def is_empty(self) -> bool:
        work = any(action.is_work for action in (*self.actions, *self.removals))
        statements = [*self.preparations.values(), *self.procedures.values()]
        return self.has_catalogue and not (work or any(statements) or self.bindings() or self.publication(()))

    def _preparation(self, item: str) -> list[str]:
        """The schemas, receipts and catalogue views that an item's target lacks."""
        target = Database(self.catalogue.server, self.request.bindings[item])
        is_new = self._installed_in.get(item) != target.name
        statements = setup.prepare_target(target, self.catalogue, self.shapes.live, new=is_new)
        for name in (*EXPOSED, "Receipt") if statements else ():
            self.shapes.expect(target.table(name))
        present = {*map(str.lower, self.existing.schemas(target.name))}
        for schema in self.request.project.items[item].schemas:
            if schema.lower() not in present and not (
                schema.lower() in target.dialect.system_schemas and not is_new
            ):
                statements += target.dialect.create_schema(target.name, schema)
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
        objects = {**self.request.project.objects, **self.planner.concrete}
        return {name for each in objects.values() for name in self._reads(each)}

    def _procedures(self, item: str) -> list[str]:
        """The entry procedures and the programmables."""
        sql, target = self.catalogue.dialect, Database(self.catalogue.server, self.request.bindings[item])
        programmables = self.request.project.items[item].programmables
        if not isinstance(sql, TSql):
            self.notices += [
                f"{each.path} is skipped: {sql.title} has no T-SQL procedures." for each in programmables
            ]
            return []
        present, statements = self.existing.routines(target.name), []
        is_rebound = bool(self.published.changes(item, self._installation(item)))
        for name, text in entry_procedures(target, self.catalogue, item).items():
            if is_rebound or folded(target.table(name)) not in present:
                statements += sql.install_procedure(target.table(name), text)
        known = {row[:2]: row[4] for row in self.published.rows("Registry", item) if row[3] == "Programmable"}
        for each in programmables:
            at = self.shapes.physical(each.id)
            if (
                known.pop(each.id[1:], None) != dictionaries.signature(each.file_hash)
                or folded(at) not in present
            ):
                for text, _ in batches(each.text):
                    plain, found = re.subn(r"(?i)\bcreate\s+or\s+alter\s+(?=proc)", "create ", text)
                    statements += sql.install_procedure(at, plain) if found else [text]
        return [*(sql.drop(TableName(target.name, *name), "procedure") for name in known), *statements]

    def _check_hashing(self) -> None:
        """A database that does not hold text as UTF-8 would give other keys than every other engine."""
        sql, sample = self.catalogue.dialect, "Zoë 蜂"
        hashing = {a.name.database for a in self.actions if a.is_work and a.facts and a.facts.peppered}
        query = f"select {sql.hashed([sql.key_text(sql.literal(sample), TEXT)], sql.literal(''))}"
        for database in filter(self.catalogue.server.exists, hashing):
            with self.catalogue.server.session(database) as session:
                if session.rows(query)[0][0] != hashlib.sha256(f"8:{sample}".encode()).hexdigest():
                    raise BuildError(
                        f"Warehouse/{database} does not hash text as UTF-8, so its surrogate keys would differ from "
                        "other engines'. Give it a UTF-8 collation, such as Latin1_General_100_BIN2_UTF8."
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

    def publication(self, unfinished: Collection[ObjectId]) -> list[str]:
        """The statements that bring the dictionaries up to date."""
        project, statements = self.request.project, []
        for name in self.request.bindings:
            item = project.items[name]
            if not self.catalogue.dialect.has_procedures:
                item = replace(item, programmables=())
            built = [
                each for id, each in self.planner.concrete.items() if id.item == name and id not in unfinished
            ]
            statements += self.published.changes(name, dictionaries.item_rows(item, built, project.objects))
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
