"""Refusing, before anything runs, whatever would make a mirror write to what it mirrors."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.catalogue.database import Database
from weaver.catalogue.mirror import Original, mirrored_warehouses
from weaver.catalogue.tables import OWN_ITEM
from weaver.errors import ConfigError, DatabaseError, MetadataError, Problem, WeaverError
from weaver.project.calls import called
from weaver.project.model import Declared, Document, Shortcut, View
from weaver.project.project import Item, Project
from weaver.sql.writes import writes_to


def protected_warehouses(catalogue: Database, configured: str | None) -> set[str]:
    """In lower case, the original's catalogue and targets. `configured` is the configuration's `mirror`."""
    recorded = mirrored_warehouses(catalogue)
    names = {*recorded.values(), *filter(None, [configured])}
    for name in filter(None, {configured, recorded.get(OWN_ITEM)}):
        try:
            names |= {*Original(catalogue.beside(name)).estate.targets.values()}
        except WeaverError as error:  # it may be gone, or be a catalogue of Weaver's own
            if isinstance(error, DatabaseError) and error.transient:
                raise
    return {name.casefold() for name in names}


def refuse_protected(names: Iterable[str], protected: Collection[str]) -> None:
    for name in (each for each in names if each.casefold() in protected):
        raise ConfigError(
            f"Warehouse/{name} belongs to the estate that is mirrored, and a mirror never writes to that. "
            "Name a Warehouse of the mirror's own."
        )


def only_called(item: Item, script: str, protected: Collection[str]) -> Item:
    """For SQL that runs with no Build. Its other programmables are not checked, and so cannot be run."""
    return replace(item, programmables=called([script], item.programmables)) if protected else item


def refuse_writes(
    project: Project, built: Collection[ObjectId], items: Iterable[str], protected: Collection[str]
) -> None:
    """`built` are the objects that are to be local. Even to plan them may run their bodies."""
    problems = []
    for item in items if protected else ():
        views = {
            (id.schema.casefold(), id.name.casefold())
            for id in _windows(project, built, protected)
            if id.item == item
        }
        scripts = [(each.path, each.text, "tsql", 1) for each in project.items[item].programmables]
        documents = (project.objects[id] for id in built if id.item == item)
        scripts += [
            (d.path, d.body.text, project.dialect, d.body.line) for d in documents if isinstance(d, Document)
        ]
        for path, text, dialect, first_line in scripts:
            for name, line in writes_to(text, dialect, first_line, protected, views):
                cause = f"In a mirror, this may write to {name}, which is in the estate that is mirrored."
                problems.append(Problem(path, line, f"{cause} Write to a table of this Warehouse instead."))
    if problems:
        raise MetadataError(problems)


def _windows(project: Project, built: Collection[ObjectId], protected: Collection[str]) -> list[ObjectId]:
    """The local views and shortcuts of the original's tables. In T-SQL a write passes through them."""
    views = [each for id in built if isinstance(each := project.objects[id], View | Shortcut)]

    def databases(view: Declared) -> Iterator[str]:
        if isinstance(view, Shortcut) and not view.logical:
            yield view.source.database
        elif isinstance(view, View):
            yield from (parts[-3] for parts in view.body.reads if len(parts) > 2)

    direct = [each.id for each in views if any(name.casefold() in protected for name in databases(each))]
    return reach(direct, lambda id: [each.id for each in views if id in each.parents])
