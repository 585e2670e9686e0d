"""A Build's whole plan, worked out from a snapshot before anything changes."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import Verb
from weaver.basics.text import digest
from weaver.building.change import Change, Classification
from weaver.building.compile.compiler import Compiler, located
from weaver.building.compile.following import Installation
from weaver.building.compile.shapes import Shapes
from weaver.building.consent import Consent
from weaver.building.diff.grants import revoking, spelled
from weaver.building.diff.objects import procedure_changes
from weaver.building.diff.readers import Reading, held_up
from weaver.building.diff.removals import removals
from weaver.building.mirroring.borrowing import take_over
from weaver.building.mirroring.guard import protected_warehouses, refuse_protected, refuse_writes
from weaver.building.planner import Planner
from weaver.building.render import Action, permissions, render, render_procedure
from weaver.building.snapshot import Snapshot
from weaver.catalogue import dictionaries, setup, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Definition
from weaver.catalogue.installed import recording
from weaver.catalogue.migrations import latest_format
from weaver.catalogue.views import EXPOSED
from weaver.engines.inventory import Inventory, folded
from weaver.errors import BuildError, ConfigError, MetadataError, Problem, ProjectError, SqlError
from weaver.project.calls import called
from weaver.project.model import Declared
from weaver.project.project import Item, Project
from weaver.sql.effects import has_star
from weaver.sql.names import normal_form
from weaver.sql.types import TEXT, TableName, names


class Request(NamedTuple):
    project: Project
    workspace: str
    bindings: Mapping[str, str]  # each item to build, and its target
    lakehouses: Mapping[str, str] = {}
    may_drop: Collection[str] = ()  # as the user names them
    forward_only: Collection[ObjectId] = ()
    concurrency: int | None = None  # the most objects to install at once
    warehouse_concurrency: int = 2  # the same, in one target
    mirror: str | None = None  # the catalogue that the configuration says this one mirrors


class Preparation(NamedTuple):
    """What a target needs before the project's own objects."""

    target: Database
    format: int  # that it has to be migrated from
    statements: list[str]


@dataclass(frozen=True)
class BuildPlan:
    request: Request
    snapshot: Snapshot
    planner: Planner  # for the actions that are deferred
    preparations: list[Preparation]
    removals: list[Action]
    objects: list[Action]
    procedures: list[Action]
    notices: list[str]
    upstream: Mapping[ObjectId, Collection[ObjectId]]  # for each object, those that are installed before it
    copies: Collection[ObjectId]  # in a mirror, the tables to copy first. Then it has to be planned again

    @property
    def changes(self) -> list[Change]:
        return [action.change for action in (*self.removals, *self.objects, *self.procedures)]

    @property
    def refusals(self) -> list[Change]:
        return [change for change in self.changes if change.refusal]

    @property
    def is_empty(self) -> bool:
        migrates = {self.snapshot.format, *(each.format for each in self.preparations)} != {latest_format()}
        has_work = any(each.statements for each in self.preparations) or any(c.is_work for c in self.changes)
        return not (migrates or has_work or self.bindings() or self.publication())

    def bindings(self) -> list[str]:
        """The statements that record where each item is built."""
        workspace = self.request.workspace
        rows = {tables.OWN_ITEM: dictionaries.own_rows(workspace, self.snapshot.catalogue.name)}
        rows |= {item: dictionaries.installation(workspace, at) for item, at in self.request.bindings.items()}
        return [statement for pair in rows.items() for statement in self.snapshot.published.changes(*pair)]

    def publication(self, unfinished: Collection[ObjectId] = ()) -> list[str]:
        """The statements that bring the dictionaries up to date."""
        project, published, statements = self.request.project, self.snapshot.published, []
        rebuilt = [action.change.id for action in self.objects if action.statements or action.change.installs]
        finished = [each for id, each in self.planner.concrete.items() if id not in unfinished]
        for name in self.request.bindings:
            item = project.items[name]
            # A procedure that failed stays listed, with no signature, so that it is tried again or dropped.
            listed = item.programmables if self.planner.compiler.engine.host.runs_procedures else ()
            programmables = tuple(p._replace(file_hash="") if p.id in unfinished else p for p in listed)
            built = [each for each in finished if each.id.item == name]
            rows = dictionaries.item_rows(replace(item, programmables=programmables), built, project.objects)
            for table, borrowed in published.about(
                name, self.snapshot.borrowed.keys() & project.objects
            ).items():
                rows[table] += borrowed
            statements += published.changes(name, rows, [id for id in rebuilt if id.item == name])
        return statements


def plan_build(catalogue: Database, request: Request) -> BuildPlan:
    project, engine = request.project, catalogue.server.engine
    protected = protected_warehouses(catalogue, request.mirror)
    refuse_protected(request.bindings.values(), protected)
    snapshot = Snapshot(catalogue, request.bindings)
    latest = dict(snapshot.definitions)
    trial = _compiler(request, snapshot, latest)
    upstream = _in_order(request, trial)
    takeover = take_over(snapshot, upstream, trial, protected)
    snapshot.make_local(takeover.reasons)
    refuse_writes(
        project, [id for id in upstream if id not in snapshot.borrowed], request.bindings, protected
    )
    compiler = _compiler(request, snapshot, latest)
    shapes = compiler.shapes
    consent = Consent(snapshot, request.may_drop)
    planner = Planner(compiler, snapshot, consent, latest, request.forward_only)
    preparations = [
        _preparation(project.items[item], project.objects, snapshot, shapes) for item in request.bindings
    ]
    routines = _routine_changes(request, snapshot, shapes) if engine.host.runs_procedures else []
    objects = _objects(project, upstream, planner)
    preparations += _upstream_migrations(request, snapshot, objects, protected)
    read, removed = _everything_read(request, snapshot, compiler), []
    declared, notices = [action.change for action in objects], project.notices()
    for item, target in request.bindings.items():
        strays = snapshot.strays(item, project.objects)
        recorded = {
            id: each.rules.kind
            for id, each in snapshot.definitions.items()
            if id.item == item and id not in strays
        }
        places = {id: shapes.targets.of(id) for id in recorded if id not in project.objects}
        gone = [Change(id, name, found=snapshot.found(id, name, recorded[id])) for id, name in places.items()]
        own, held = [each for each in declared if each.id.item == item], snapshot.held.relations(target)
        for change in removals(gone, own, held, read, item, engine.dialect.system_schemas):
            removed.append(render(revoking(consent.ask(change), snapshot.principals(target)), snapshot))
        notices += catalogue.server.collation_cautions(target, ignores_case=project.ignores_case)
    if not any(change.is_deferred for change in declared):
        notices += consent.unused()
    if snapshot.format and snapshot.format < latest_format():
        notices.append(
            f"Build migrates the catalogue from format {snapshot.format} to {latest_format()}, which earlier "
            "releases cannot read. The Function App must have been upgraded first."
        )
    removed, objects = _checking_readers(snapshot, removed, objects)
    _check_hashing(declared, snapshot.held)
    objects = [_as_copy(each) if each.change.id in takeover.copied else each for each in objects]
    return BuildPlan(
        request,
        snapshot,
        planner,
        preparations,
        removed,
        objects,
        _routine_actions(routines, project, snapshot, shapes),
        notices,
        upstream,
        takeover.copied,
    )


def _compiler(request: Request, snapshot: Snapshot, latest: Mapping[ObjectId, Definition]) -> Compiler:
    catalogue = snapshot.catalogue
    shapes = Shapes(lambda: snapshot.held, catalogue.name, _targets(snapshot.targets, request.bindings))
    shapes.built = snapshot.definitions
    installation = Installation(request.bindings, snapshot.facts, latest, snapshot.borrowed)
    return Compiler(request.project, shapes, catalogue.server.engine, request.lakehouses, installation)


def _as_copy(action: Action) -> Action:
    reasons = (*action.change.reasons, "it starts from the original's rows")
    return Action(replace(action.change, verbs=(Verb.COPY,), reasons=reasons))


def _preparation(
    item: Item, declared: Mapping[ObjectId, Declared], snapshot: Snapshot, shapes: Shapes
) -> Preparation:
    """The schemas, receipts, catalogue views and entry procedures that an item's target lacks."""
    catalogue, held = snapshot.catalogue, snapshot.held
    target = catalogue.beside(shapes.targets[item.name])
    format, signature = setup.target_state(target, held) or (latest_format(), None)
    is_new = snapshot.targets.get(item.name) != target.name
    statements = setup.prepare_target(target, catalogue, held, new=is_new)
    for name in (*EXPOSED, "Receipt") if statements else ():
        shapes.expect(target.table(name))
    statements += [
        each for id in snapshot.strays(item.name, declared) for each in recording(target, id, None)
    ]
    present = {*map(str.lower, held.schemas(target.name))}
    for schema in (each for each in item.schemas if each.lower() not in present):
        statements += target.dialect.create_schema(target.name, schema)
    statements += _open_schemas(
        target, [each for id, each in declared.items() if id.item == item.name], snapshot
    )
    reached = catalogue.name if shapes.reaches(catalogue.name, target.name) else None
    entries = catalogue.server.engine.host.entry_points(item.name, target.name, reached)
    install = [statement for each in entries.values() for statement in each]
    is_missing = any(folded(name) not in held.routines(target.name) for name in entries)
    if install and (is_missing or signature != digest(install)):
        install_again = [*install, *(each for name in entries for each in permissions(name, snapshot))]
        statements += [
            *install_again,
            target.sql("update _.Target set [Signature] = {new}", new=digest(install)),
        ]
    return Preparation(target, format, statements)


def _open_schemas(target: Database, objects: Sequence[Declared], snapshot: Snapshot) -> list[str]:
    """These grants are never revoked, since someone else's grant on a table may have come to need them."""
    sql, wanted = target.dialect, {(each.id.schema, grant) for each in objects for grant in each.grants}
    if not (wanted and sql.open_schemas_query):
        return []
    principals = snapshot.principals(target.name)
    named = {(schema, each.principal) for schema, grant in wanted for each in spelled([grant], principals)}
    lacking = named.difference(snapshot.held.rows(target.name, sql.open_schemas_query))
    return [sql.open_schema(*each) for each in sorted(lacking)]


def _upstream_migrations(
    request: Request, snapshot: Snapshot, objects: Sequence[Action], protected: Collection[str]
) -> Iterator[Preparation]:
    """A load reads its inputs' receipts, which must be in this format even if their item is not built."""
    inputs = {
        each.database
        for action in objects
        if action.change.facts
        for each in (*action.change.facts.inputs, *action.change.facts.followed)
    }
    for name in sorted(inputs - {*request.bindings.values()}):
        target = snapshot.catalogue.beside(name)
        if name.casefold() not in protected and (state := setup.target_state(target, snapshot.held)):
            yield Preparation(target, state[0], [])


def _objects(
    project: Project, ordered: Mapping[ObjectId, Collection[ObjectId]], planner: Planner
) -> list[Action]:
    actions: list[Action] = []
    problems: list[Problem] = []
    broken: set[ObjectId] = set()
    for id, upstream in ordered.items():
        declared = project.objects[id]
        if broken.isdisjoint(upstream):  # below a faulty object, faults would only repeat its own
            try:
                with located(declared):
                    actions.append(planner.plan(declared))
                continue
            except ProjectError as error:
                problems += error.problems
        broken.add(declared.id)
    if problems:
        raise MetadataError(problems)
    return actions


def _in_order(request: Request, compiler: Compiler) -> dict[ObjectId, list[ObjectId]]:
    """Producers first, by what is really read: `Dependencies: []` may hide a shortcut."""
    objects = {id: each for id, each in request.project.objects.items() if id.item in request.bindings}
    at = {folded(compiler.shapes.targets.of(id)): id for id in objects}
    declared = {id: [parent for parent in each.parents if parent in objects] for id, each in objects.items()}
    read = {id: [at[name] for name in _reads(each, compiler) if name in at] for id, each in objects.items()}
    upstream = {id: [*declared[id], *(each for each in read[id] if each != id)] for id in objects}
    with suppress(CycleError):
        return {id: upstream[id] for id in TopologicalSorter(upstream).static_order()}
    return declared


def _reads(declared: Declared, compiler: Compiler) -> list[TableName]:
    with suppress(SqlError, KeyError):  # an item with no target is reported where that matters
        return [*map(folded, (*compiler.reads(declared), *compiler.consults(declared)))]
    return []


def _everything_read(request: Request, snapshot: Snapshot, compiler: Compiler) -> set[TableName]:
    """By the project's files, and by the items that this Build leaves as they are."""
    project, shapes = request.project, compiler.shapes
    read = [name for each in project.objects.values() for name in _reads(each, compiler)]
    untouched = [each for id, each in snapshot.definitions.items() if id.item not in request.bindings]
    read += [name for each in untouched for name in each.reads]
    for item in project.items.values():
        named = [each.keys.table for each in item.sources.values() if not each.is_extracted]
        read += [shapes.named(parts, shapes.targets.get(item.name, "")) for parts in named]
    return {*map(folded, read)}


def _routine_changes(request: Request, snapshot: Snapshot, shapes: Shapes) -> list[Change]:
    """A body that calls one of those which change cannot be tried until that is installed."""
    changes, at = [], shapes.targets
    for item in (request.project.items[name] for name in request.bindings):
        rows = snapshot.published.rows("Registry", item.name)
        known = {ObjectId(item.name, *name): sign for *name, _, role, sign in rows if role == "Programmable"}
        ordered = dict.fromkeys(
            [*called([each.text for each in item.programmables], item.programmables), *item.programmables]
        )
        changes += procedure_changes([*ordered], known, snapshot.held.routines(at[item.name]), at)
    for each in (each for each in changes if each.verbs):
        shapes.expect(each.name)
    return changes


def _routine_actions(
    changes: Sequence[Change], project: Project, snapshot: Snapshot, shapes: Shapes
) -> list[Action]:
    declared, actions = {each.id: each for item in project.items.values() for each in item.programmables}, []
    for change in changes:
        routine = declared.get(change.id)
        if routine and routine.is_function and has_star(normal_form(routine.text)) and not change.verbs:
            reads = (shapes.named(parts, change.name.database) for parts in routine.reads if len(parts) <= 3)
            if any(map(shapes.is_pending, reads)):  # a star stands for the columns that there were then
                change = change.plus(
                    Verb.INSTALL, "what it reads changes", classification=Classification.IMPACTED
                )
        actions.append(render_procedure(change, routine.text if routine else None, snapshot))
    return actions


def _checking_readers(snapshot: Snapshot, *groups: list[Action]) -> list[list[Action]]:
    """Build drops its own views as it needs to. Any other view stays, and may be in the way."""
    changes, sql = [action.change for group in groups for action in group], snapshot.catalogue.dialect
    own = {folded(each.name) for each in changes if each.kind or each.does(Verb.DROP)}
    readings = [
        Reading(what, TableName(target, *parts[:2]), TableName(target, *parts[2:]), column)
        for target in {each.name.database for each in changes if each.is_work}
        for what, *parts, column in snapshot.held.rows(target, sql.dependants_query)
    ]
    foreign = [each for each in readings if folded(each.view) not in own]

    def checked(change: Change) -> Change:
        columns = change.columns
        return held_up(
            change,
            foreign,
            [*columns.retyped(sql), *names(columns.removed)] if columns else (),
            copies=sql.widens_by_copying,
        )

    return [[action._replace(change=checked(action.change)) for action in group] for group in groups]


def hashes_as_utf8(held: Inventory, database: str) -> bool:
    sql, sample = held.server.dialect, "Zoë 蜂"
    query = f"select {sql.hashed([sql.key_text(sql.literal(sample), TEXT)], sql.literal(''))}"
    wanted = hashlib.sha256(f"8:{sample}".encode()).hexdigest()
    return all(found == wanted for (found,) in held.rows(database, query))


def _check_hashing(changes: Sequence[Change], held: Inventory) -> None:
    """A database that does not hold text as UTF-8 would give other keys than every other engine."""
    hashing = {each.name.database for each in changes if each.is_work and each.facts and each.facts.peppered}
    for database in (each for each in hashing if not hashes_as_utf8(held, each)):
        raise BuildError(
            f"Warehouse/{database} does not hash text as UTF-8, so its surrogate keys would differ "
            "from other engines'. Give it a UTF-8 collation, such as Latin1_General_100_BIN2_UTF8."
        )


def _targets(installed: Mapping[str, str], bindings: Mapping[str, str]) -> dict[str, str]:
    targets = {**installed, **bindings}
    for item, target in bindings.items():
        for other in (each for each in targets if each != item and targets[each].lower() == target.lower()):
            raise ConfigError(
                f"Warehouse/{item} and Warehouse/{other} would share the target Warehouse/{target}. "
                "Give each its own, or wipe that target first."
            )
    return targets
