"""`weaver wipe`: empty physical Warehouses."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from weaver.catalogue import tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.errors import CommandError
from weaver.install.wipe import Contents, forget
from weaver.operations.scope import Names, PathLike, find_scope, listed
from weaver.project.identity import warehouse_name
from weaver.run.local import alone
from weaver.run.observer import Observer
from weaver.run.reports import Report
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
        exists = tables.is_installed(database)
        workflow = (
            turn.enter_context(alone(Runs(database), "wipe", scope.observer.say))[0]
            if exists and not dry_run
            else None
        )
        estate = Estate(database) if exists else None
        bound = {
            item: at for item, at in (estate.targets if estate else {}).items() if item != tables.OWN_ITEM
        }
        chosen = named or sorted(set(bound.values()))
        # A catalogue that is also a target stays for the sake of the other targets.
        whole = not named or (database.name in named and database.name not in bound.values() and not unbind)
        items = [item for item, target in bound.items() if target in chosen]
        if estate and workflow:
            forget(database, workflow, estate, items)  # first, so that no run loads into a half-empty target
        outcomes = []
        for name in [*(each for each in chosen if each != database.name), database.name]:
            is_catalogue, counts = name == database.name, {}
            emptied = name in chosen or whole
            if is_catalogue and whole:
                turn.close()
            if emptied:
                if not is_catalogue and not server.exists(name) and name not in bound.values():
                    raise CommandError(
                        f"There is no Warehouse/{name} on {server}. Name a physical Warehouse."
                    )
                contents = Contents(
                    Database(server, name), spare_catalogue=is_catalogue and exists and not whole
                )
                counts = contents.counts
                if not dry_run:
                    contents.drop()
            outcomes.append(
                {
                    "target": f"Warehouse/{name}",
                    "outcome": "emptied" if emptied else "preserved",
                    "catalogue": is_catalogue,
                    "unbound": name in chosen and name in bound.values() and not whole,
                    "counts": counts,
                }
            )
    plan = {"targets": [f"Warehouse/{name}" for name in chosen], "empties_catalogue": whole}
    return WipeResult(
        scope.configuration.workspace,
        plan,
        outcomes,
        [] if whole else [f"Warehouse/{i}" for i in items],
        dry_run,
    )
