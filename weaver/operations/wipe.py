"""`weaver wipe`: empty physical Warehouses."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from weaver.basics.identity import warehouse_name
from weaver.basics.report import Report
from weaver.basics.states import WorkflowKind
from weaver.building.mirroring.guard import protected_warehouses, refuse_protected
from weaver.building.wipe import Contents, empty
from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.statuses import forgetting
from weaver.engines.server import Server
from weaver.errors import CommandError, did_you_mean
from weaver.operations.scope import Names, PathLike, find_scope, listed
from weaver.run.local import exclusive
from weaver.run.observer import Observer
from weaver.run.runs import Runs


@dataclass(frozen=True)
class WipeResult(Report):
    workspace: str
    plan: dict[str, Any]
    items: list[dict[str, Any]]
    unbound: list[str]
    dry_run: bool


def wipe(
    targets: Names = (),
    *,
    workspace: str | None = None,
    catalogue: str | None = None,
    environment: str | None = None,
    workspace_config: PathLike | None = None,
    connection: str | None = None,
    unbind: bool = False,
    dry_run: bool = False,
    session: Observer | None = None,
) -> WipeResult:
    """Named targets are emptied and forgotten. With none: every recorded target, and the catalogue last."""
    scope = find_scope(workspace, catalogue, workspace_config, connection, session)
    named, database = [*dict.fromkeys(map(warehouse_name, listed(targets)))], scope.catalogue
    if unbind and not named:
        raise CommandError("--unbind needs the targets to be named. Name them as Warehouse/Name.")
    with scope.connected() as server, ExitStack() as turn:
        exists = tables.format_of(database) is not None
        if exists and not (named == [database.name] and not unbind):  # a copy may still be thrown away
            tables.check_name(database)
        refuse_protected(
            named or _bound(database, exists).values(), protected_warehouses(database, scope.mirrored)
        )
        _check_names(server, named, {database.name, *_bound(database, exists).values()})
        workflow = None
        if exists and not dry_run:
            workflow, _ = turn.enter_context(exclusive(Runs(database), WorkflowKind.WIPE, scope.observer.say))
        bound = _bound(database, exists)
        chosen = named or sorted(set(bound.values()))
        items = [item for item, target in bound.items() if target in chosen]
        # A Warehouse that is both a target and the catalogue keeps the catalogue, which other targets need.
        is_only_catalogue = database.name in named and database.name not in bound.values()
        empties_catalogue = exists and (not named or (is_only_catalogue and not unbind))
        spared = database.name if exists and not empties_catalogue else None
        names = [*chosen, database.name] if empties_catalogue else chosen
        contents = {name: Contents(Database(server, name), spare_catalogue=name == spared) for name in names}
        if workflow:  # first, so that no run loads into a half-empty target
            database.write(*forgetting(database, workflow, items))
        if not dry_run:
            last = [contents[database.name]] if empties_catalogue else []
            empty([each for each in contents.values() if each not in last])
            turn.close()
            empty(last)
    outcomes = [
        {
            "target": f"Warehouse/{name}",
            "outcome": "emptied" if name in contents else "preserved",
            "catalogue": name == database.name,
            "unbound": name in chosen and name in bound.values() and not empties_catalogue,
            "counts": contents[name].counts if name in contents else {},
        }
        for name in [*(each for each in chosen if each != database.name), database.name]
    ]
    plan = {"targets": [f"Warehouse/{name}" for name in chosen], "empties_catalogue": empties_catalogue}
    unbound = [] if empties_catalogue else [f"Warehouse/{item}" for item in items]
    return WipeResult(scope.configuration.workspace, plan, outcomes, unbound, dry_run)


def _bound(catalogue: Database, exists: bool) -> dict[str, str]:
    targets = Estate(catalogue).targets if exists else {}
    return {item: target for item, target in targets.items() if item != tables.OWN_ITEM}


def _check_names(server: Server, named: Sequence[str], known: Collection[str]) -> None:
    """Some servers ignore case, so a name in the wrong case would empty a known Warehouse."""
    for name in (name for name in named if name not in known):
        if name.lower() in map(str.lower, known) or not server.exists(name):
            hint = did_you_mean(name, known) or " Name a physical Warehouse."
            raise CommandError(f"There is no Warehouse/{name} on {server}.{hint}")
        with server.session(name):  # some servers report a missing database only on connecting
            pass
