"""`weaver sql`: the SQL that really runs for an object."""

from contextlib import ExitStack
from functools import cache

from weaver.basics.identity import ObjectId, find_object
from weaver.building.compile.compiler import located
from weaver.building.compile.preview import Preview
from weaver.engines.listing import commented
from weaver.errors import MetadataError
from weaver.operations.check import engine_named, project_folder, require_runnable
from weaver.operations.scope import PathLike, Scope
from weaver.project.model import Declared, Generated
from weaver.project.project import Project
from weaver.project.reader import configured_project


def preview(scope: Scope, name: str, dialect: str | None = None, source: PathLike | None = None) -> str:
    """It connects only for columns that the project's files do not give."""
    named = engine_named(dialect) if dialect else None
    configuration = scope.configuration
    project = configured_project(project_folder(source), configuration)
    engine = named or scope.server.engine
    require_runnable(engine, project.dialect)
    targets = {item: item for item in project.items} | dict(configuration.targets)
    sections = []
    with ExitStack() as stack:
        connect = cache(lambda: stack.enter_context(scope.connected()))
        lakehouses = configuration.lakehouse_targets
        shown = Preview(project, engine, targets, lakehouses, lambda: scope.server, connect)
        path = _shown_for(project, name)
        for declared in path:
            try:
                with located(declared):
                    text = shown.of(declared)
            except MetadataError as error:
                if declared is path[0]:
                    raise
                text = commented(f"Not shown: {error}")  # the steps before it are still worth seeing
            sections.append(f"{commented(f'{declared.id}, for {engine.dialect.title}')}\n{text}\n")
    return engine.host.separator.join(sections)


def _shown_for(project: Project, name: str) -> list[Declared]:
    """A Source or a Dataset is shown with all its steps: extraction, Stage, then merge and delete."""
    items = project.items.values()
    sources = [each for item in items for each in item.sources.values() if not each.is_seed]
    raw = {ObjectId.parse(each.name, each.item): each.raw for each in sources if each.keys.raw_table}
    for dataset in (each for item in items for each in item.datasets.values()):
        raw = {ObjectId.parse(s.name, s.item): dataset.id for s in dataset.sources if not s.is_seed} | raw
    id = find_object(name, {**raw, **project.objects})
    id = id if id in project.objects else raw[id]
    declared, shown = project.objects[id], {id}
    if isinstance(declared, Generated) and declared.layer != "stage":
        for dataset in project.items[id.item].datasets.values():
            extracts = {each.raw for each in dataset.sources}
            if id in (dataset.id, *extracts):
                shown |= {dataset.id, dataset.stage, *extracts}
    return [each for each in project.objects.values() if each.id in shown]
