"""`weaver doctor`: whether a run could work from this machine, and if not, what to do."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial

from weaver.basics.text import counted
from weaver.building.inspection import load_doubts
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.installed import require_agreement
from weaver.engines.server import Server
from weaver.errors import ConfigError
from weaver.operations.checkup import Checkup, examine
from weaver.operations.load import options_for
from weaver.operations.scope import Scope
from weaver.project.reader import configured_project
from weaver.run.runs import Runs
from weaver.sources.files.reader import open_store
from weaver.sources.registry import open_source


def doctor(scope: Scope) -> Iterator[Checkup]:
    """A check that depends on a failed one is left out, since it would only repeat the fault."""
    yield from _project(scope)
    with ExitStack() as stack:
        yield (connection := examine("Connection", lambda: _connect(scope, stack)))
        if connection.status == "fault":
            return
        catalogue = scope.catalogue
        yield (installed := examine("Catalogue", lambda: _catalogue(catalogue)))
        estate = Estate(catalogue) if installed.status == "ok" else None
        reached = [catalogue.name] if estate else []
        for item, target in scope.configuration.targets.items():
            yield (verdict := examine("Target", partial(_target, scope.server, item, target, estate)))
            if verdict.status == "ok":
                reached.append(target)
        for database in dict.fromkeys(reached):
            yield from (Checkup("Settings", "warning", each) for each in scope.server.cautions(database))
        for target in (each for each in scope.configuration.targets.values() if each in reached):
            cautions = scope.server.collation_cautions(target, ignores_case=scope.configuration.ignores_case)
            yield from (Checkup("Collation", "warning", each) for each in cautions)
        if estate:
            yield from _contents(catalogue, estate, reached)
            yield examine("Pepper", lambda: _pepper(estate))
            for name in scope.configuration.schedules:
                yield examine(f"Schedule {name}", partial(_schedule, scope, catalogue, name))


def _project(scope: Scope) -> Iterator[Checkup]:
    """A deployed app has a configuration and no project."""
    sources: dict[tuple[str, tuple[str, ...]], tuple[str, ...]] = {}
    patterns: dict[tuple[str, str], None] = {}

    def read() -> str:
        project = configured_project(scope.folder, scope.configuration)
        for keys in (source.keys for item in project.items.values() for source in item.sources.values()):
            if keys.connection and keys.files:
                patterns[keys.connection, keys.files] = None
            elif keys.connection:
                sources[keys.connection, keys.table[:-2]] = keys.table
        return f"{counted(len(project.objects), 'object')}, all valid."

    if (scope.folder / "Warehouse").is_dir():
        yield examine("Project", read)
    for (name, _), table in sources.items():
        yield examine(f"Source {name}", partial(_source, name, table))
    for name, pattern in patterns:
        yield examine(f"Source {name}", partial(_files, name, pattern))


def _files(name: str, pattern: str) -> str:
    store = open_store(name)
    return f"{pattern} matches {counted(len(store.list(pattern)), 'file')} in {store.place}."


def _source(name: str, table: tuple[str, ...]) -> str:
    source = open_source(name, table)
    source.columns(table)
    return f"Signed in to {source}."


def _connect(scope: Scope, stack: ExitStack) -> str:
    name = scope.catalogue.name
    server = stack.enter_context(scope.connected())
    if not server.exists(name):
        return f"The driver loads. Build will make the files of {server}."
    with server.session(name):
        return f"The driver loads, and signs in to {server}."


def _catalogue(catalogue: Database) -> str:
    format = tables.require(catalogue)
    return f"Warehouse/{catalogue.name} is in format {format}, which this release reads."


def _target(server: Server, item: str, target: str, estate: Estate | None) -> str:
    if estate and estate.targets.get(item) != target:
        absent = f"Warehouse/{item} is not installed in Warehouse/{target}. Run weaver build."
        raise ConfigError(estate.misplaced({item: target}).get(item, absent))
    if not estate and not server.exists(target):
        raise ConfigError(f"Warehouse/{target} has not been made yet. Run weaver build.")
    if estate:
        require_agreement(Database(server, target), estate, item)
    with server.session(target):
        return f"Warehouse/{target} can be reached."


def _contents(catalogue: Database, estate: Estate, reached: Collection[str]) -> Iterator[Checkup]:
    objects = [id for id in estate.objects if estate.targets[id.item] in reached]
    if found := list(load_doubts(catalogue, estate, objects, ())):
        id, _, message = found[0]
        more = f" weaver health names {len(found) - 1:,} more." if found[1:] else ""
        yield Checkup("Contents", "warning", f"{id}: {message}{more}")


def _pepper(estate: Estate) -> str:
    hashed = [id for id, facts in estate.objects.items() if facts.peppered]
    if not hashed:
        return "None is needed: no table has hashed keys."
    if not os.environ.get("WEAVER_PEPPER"):
        raise ConfigError(f"{hashed[0]} has hashed keys. Set WEAVER_PEPPER to this environment's secret.")
    return f"WEAVER_PEPPER is set, for {counted(len(hashed), 'table')} with hashed keys."


def _schedule(scope: Scope, catalogue: Database, name: str) -> str:
    schedule = scope.configuration.schedules[name]
    plan = Runs(catalogue).plan(options_for(scope, **schedule.run_options()))
    return f'At "{schedule.cron}" it would run {counted(len(plan.nodes), "node")}.'
