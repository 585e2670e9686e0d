"""`weaver mirror`: a second estate that borrows the first one's rows."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from weaver.basics.identity import ObjectId, find_object, warehouse_name
from weaver.basics.report import Report
from weaver.basics.states import Kind, Verb, WorkflowKind
from weaver.building.mirroring.fork import Fork
from weaver.building.mirroring.guard import refuse_protected
from weaver.building.wipe import Contents, empty
from weaver.catalogue import setup, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate, Locations
from weaver.catalogue.installed import require_agreement
from weaver.catalogue.migrations import latest_format
from weaver.catalogue.mirror import Original
from weaver.config.configuration import Configuration, Mirrored
from weaver.errors import CatalogueStateError, CommandError, ConfigError
from weaver.operations.scope import Names, PathLike, find_scope, listed
from weaver.run.local import exclusive
from weaver.run.observer import Observer
from weaver.run.runs import Runs

_OUT_OF_DATE = "Warehouse/{} was last built by an earlier release. Run weaver build there first."


@dataclass(frozen=True)
class MirrorResult(Report):
    source: str
    catalogue: str
    targets: dict[str, str]  # of each item that is mirrored
    emptied: dict[str, dict[str, int]]  # each destination, with what it held
    borrowed: list[str]
    copied: list[str]
    dry_run: bool


def mirror(
    items: Names = None,
    *,
    no_item: bool = False,
    mirror: str | None = None,
    copy: Names = None,
    workspace: str | None = None,
    catalogue: str | None = None,
    environment: str | None = None,
    workspace_config: PathLike | None = None,
    connection: str | None = None,
    dry_run: bool = False,
    session: Observer | None = None,
) -> MirrorResult:
    """It empties the mirror's catalogue and targets first, and asks no question."""
    scope = find_scope(workspace, None, workspace_config, connection, session)
    source, destination = _catalogues(scope.configuration, mirror, catalogue)
    if no_item and (listed(items) or listed(copy)):
        raise CommandError(
            "--no-item mirrors the catalogue alone. Leave it out, or name no item and no table."
        )
    with scope.connected() as server:
        original, database = Original(Database(server, source)), Database(server, destination)
        targets = Locations() if no_item else _targets(original, scope.configuration.targets, listed(items))
        _check_source(original, targets)
        _check_destinations(original, destination, targets)
        fork = Fork(original, database, targets, [_table(name, original, targets) for name in listed(copy)])
        names = [*(name for name in targets.values() if name != destination), destination]
        contents = [Contents(Database(server, name), spare_catalogue=False) for name in names]
        _refuse_others(database, contents)
        if not dry_run:
            _empty(database, names, scope.observer)
            setup.create_catalogue(database)
            fork.mark(scope.configuration.workspace)
            with exclusive(Runs(database), WorkflowKind.BUILD, scope.observer.say) as (workflow, check):
                fork.fill(
                    workflow,
                    check,
                    lambda id: scope.observer.built(str(id), [Verb.COPY], ""),
                )
    return MirrorResult(
        f"Warehouse/{source}",
        f"Warehouse/{destination}",
        {f"Warehouse/{item}": f"Warehouse/{name}" for item, name in targets.items()},
        {f"Warehouse/{each.target.name}": each.counts for each in contents},
        sorted(map(str, fork.borrowed)),
        sorted(map(str, fork.copied)),
        dry_run,
    )


def _catalogues(configuration: Configuration, mirror: str | None, catalogue: str | None) -> tuple[str, str]:
    """The source and the destination. With no `mirror` anywhere, the configuration's own is the source."""
    named = Mirrored.parse(mirror) if mirror else configuration.mirror
    if named and named.workspace not in (None, configuration.workspace):
        cause = f'The catalogue to mirror is in "{named.workspace}", and no view can read another workspace.'
        raise ConfigError(f"{cause} Put the mirror in that one.")
    source = named.catalogue if named else configuration.catalogue
    destination = warehouse_name(catalogue) if catalogue else named and configuration.catalogue
    if not (source and destination):
        raise ConfigError(
            "A mirror needs two catalogues. Give it a configuration with its own catalogue and targets, and "
            "with the other catalogue under mirror; or use --mirror and --catalogue."
        )
    return source, destination


def _targets(original: Original, configured: Mapping[str, str], requested: Sequence[str]) -> Locations:
    """An item that the original lacks has nothing to mirror, and is left for Build."""
    installed, targets = original.estate.targets, Locations()
    for text in requested or [f"Warehouse/{item}" for item in configured if item in installed]:
        logical, _, physical = text.partition("=")
        [item] = original.estate.items([logical])
        if item == tables.OWN_ITEM or not (physical or item in configured):
            raise ConfigError(
                f"{logical} has no target. Add it under targets, or write --item {logical}=Warehouse/Name."
            )
        targets[item] = warehouse_name(physical) if physical else configured[item]
    if not targets:
        cause = f"Warehouse/{original.catalogue.name} has none of the items under targets."
        raise ConfigError(f"{cause} Correct those, or use --item or --no-item.")
    return targets


def _check_source(original: Original, targets: Locations) -> None:
    catalogue, estate = original.catalogue, original.estate
    if first := Original.of(catalogue):
        raise CommandError(
            f"Warehouse/{catalogue.name} is a mirror itself. Mirror Warehouse/{first.catalogue.name}."
        )
    if tables.format_of(catalogue) != latest_format():
        raise CatalogueStateError(_OUT_OF_DATE.format(catalogue.name))
    for id, facts in sorted(each for each in estate.objects.items() if each[0].item in targets):
        if not facts.certified:
            raise CatalogueStateError(
                f"The last Build of Warehouse/{catalogue.name} did not finish {id}. Finish it first."
            )
        for parent in (each for each in facts.parents if each.item not in targets):
            raise CommandError(
                f"{id} reads {parent}, which would be left out. Mirror Warehouse/{parent.item} too."
            )
    for item in targets:
        target = catalogue.beside(estate.targets[item])
        require_agreement(target, estate, item)
        if target.read("select [Format version] from _.Target") != [(latest_format(),)]:
            raise CatalogueStateError(_OUT_OF_DATE.format(target.name))


def _check_destinations(original: Original, catalogue: str, targets: Locations) -> None:
    estate, names = original.estate, [catalogue, *targets.values()]
    refuse_protected(names, {name.casefold() for name in estate.targets.values()})
    read = {name.database.casefold(): id for name, id in original.readers.items()}
    for name in (each for each in names if each.casefold() in read):
        cause = f"A mirror would empty Warehouse/{name}, which {read[name.casefold()]} reads."
        raise ConfigError(f"{cause} Name a Warehouse of the mirror's own.")
    taken: dict[str, str] = {}
    for item, name in targets.items():
        if (other := taken.setdefault(name.casefold(), item)) != item:
            raise ConfigError(
                f"Warehouse/{item} and Warehouse/{other} would share Warehouse/{name}. Give each its own."
            )


def _refuse_others(catalogue: Database, destinations: Sequence[Contents]) -> None:
    """One slip in a configuration would otherwise empty a real estate."""
    own = [catalogue.name, *Estate(catalogue).targets.values()] if Original.of(catalogue) else []
    for name in (each.target.name for each in destinations if each.counts.get("tables")):
        if name.casefold() not in map(str.casefold, own):
            cause = f"Warehouse/{name} holds tables, and is not part of this mirror."
            raise ConfigError(f"{cause} Name another, or empty it first with: weaver wipe Warehouse/{name}")


def _table(name: str, original: Original, targets: Locations) -> ObjectId:
    id = find_object(name, (id for id in original.estate.objects if id.item in targets))
    if original.estate.objects[id].kind != Kind.TABLE:
        raise CommandError(f"{id} has no rows of its own to copy. Name a table.")
    return id


def _empty(catalogue: Database, names: Sequence[str], observer: Observer) -> None:
    """The catalogue is named last, and is emptied once this has had its turn."""
    server = catalogue.server
    for name in names:
        server.create(name)
    is_live = tables.format_of(catalogue) and not tables.former_name(catalogue)
    with exclusive(Runs(catalogue), WorkflowKind.WIPE, observer.say) if is_live else nullcontext():
        empty([Contents(Database(server, name), spare_catalogue=False) for name in names[:-1]])
    empty([Contents(catalogue, spare_catalogue=False)])
