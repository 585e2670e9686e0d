"""Validations run straight from their files, and recorded nowhere."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path

from weaver.basics.identity import ObjectId, warehouse_name
from weaver.basics.states import EventKind, NodeStatus, Result, Task
from weaver.basics.text import iso
from weaver.building.compile.compiler import Compiler
from weaver.building.compile.shapes import Shapes
from weaver.building.mirroring.guard import only_called, refuse_protected, refuse_writes
from weaver.catalogue.workflows import Event
from weaver.config.patterns import matching
from weaver.engines.inventory import Inventory, NotYet
from weaver.errors import DatabaseError, SqlError, ValidationError
from weaver.operations.bounds import out_of_bounds
from weaver.operations.check import project_folder
from weaver.operations.scope import PathLike, Scope
from weaver.program import variables as v
from weaver.project.model import Declared, Validation
from weaver.project.project import Project
from weaver.project.reader import configured_project, read_programmables, read_validation
from weaver.run.attempts import Outcome, outcome_of
from weaver.run.calls import Call
from weaver.run.plan import Node, Options, node_id
from weaver.run.reports import ValidationRunReport
from weaver.run.summary import validation_node, validation_report


def run_from_source(
    scope: Scope, options: Options, paths: Sequence[str], source: PathLike | None, *, dry_run: bool
) -> ValidationRunReport:
    configuration, started = scope.configuration, datetime.now(UTC)
    items = [warehouse_name(item) for item in options.items] or list(configuration.targets)
    dialect = configuration.dialect
    if paths:
        found = [read_validation(path, _item_of(path, items), configuration) for path in _files(paths)]
        script = "\n".join(each.body.text for each in found)
        named = {each.id.item for each in found}
        own = {
            item: read_programmables(project_folder(source), item, configuration, script) for item in named
        }
        project = Project(Path.cwd(), dialect, own, {}, ignores_case=configuration.ignores_case)
    else:
        project = configured_project(project_folder(source), configuration)
        found = [o for o in project.objects.values() if isinstance(o, Validation) and o.id.item in items]
    chosen = matching(options.names, {each.id for each in found}, "validation")
    validations = sorted((each for each in found if each.id in chosen), key=lambda each: str(each.id))
    nodes = []
    with scope.connected() as server:
        project = _guarded(scope, project, validations)
        shapes = Shapes(partial(Inventory, server), configuration.catalogue or "", configuration.targets)
        compiler = Compiler(project, shapes, server.engine)
        for validation in validations:
            target = configuration.targets.get(validation.id.item)
            if not target:
                raise ValidationError(f"Warehouse/{validation.id.item} has no target. Add it under targets.")
            task = Task(validation.kind)
            node = Node(node_id(task, target, validation.id), task, validation.id, target)
            if dry_run:
                nodes.append(validation_node(node, None, NodeStatus.PLANNED))
                continue
            outcome = _evaluate(compiler, validation, node, options)
            event = Event(EventKind.SETTLED, node.id, datetime.now(UTC), None, *outcome[:4])
            nodes.append(validation_node(node, event, NodeStatus.PENDING, outcome.diagnostics))
    return validation_report(nodes, None, iso(started), iso(datetime.now(UTC)))


def _guarded(scope: Scope, project: Project, validations: Sequence[Validation]) -> Project:
    """In a mirror, refuse what Build would refuse."""
    protected, items = out_of_bounds(scope), sorted({each.id.item for each in validations})
    refuse_protected(filter(None, map(scope.configuration.targets.get, items)), protected)
    script = "\n".join(each.body.text for each in validations)
    project = replace(
        project, items={name: only_called(each, script, protected) for name, each in project.items.items()}
    )
    run: dict[ObjectId, Declared] = {each.id: each for each in validations}
    refuse_writes(replace(project, objects=run), run, items, protected)
    return project


def _files(paths: Sequence[str]) -> list[Path]:
    files: list[Path] = []
    for text in paths:
        named = [Path(text)] if Path(text).exists() else [*map(Path, glob.glob(text, recursive=True))]
        found = [f for path in named for f in (path.rglob("*.[sS][qQ][lL]") if path.is_dir() else [path])]
        if not found:
            raise ValidationError(f"{text} names no file. Give a .sql file, a folder or a pattern.")
        files += sorted(found)
    return list(dict.fromkeys(files))


def _item_of(path: Path, items: Sequence[str]) -> str:
    folders = path.resolve().parts
    within = [item for kind, item in pairwise(folders) if kind == "Warehouse" and item in items]
    if not within and len(items) != 1:
        raise ValidationError(
            f"{path} is in no item's folder. Say which item to run it in: weaver test Warehouse/Name --file …"
        )
    return within[-1] if within else items[0]


def _evaluate(compiler: Compiler, validation: Validation, node: Node, options: Options) -> Outcome:
    started = datetime.now(UTC)
    try:
        program = compiler.uninstalled_validation(validation, diagnose=options.diagnose)
        with compiler.shapes.server.session(node.target, scratch=True) as session:
            call = Call(compiler.engine.host, program, {v.SUPPRESS_ROWS: int(not options.diagnose)})
            call.run(session)
            return outcome_of(call, session, node, started)
    except SqlError as error:
        line = error.line or validation.body.line
        return Outcome(Result.ERROR, f"{validation.path}:{line}: {error}", started)
    except DatabaseError as error:
        return Outcome(Result.ERROR, str(error), started)
    except NotYet:
        return Outcome(Result.ERROR, f"Warehouse/{node.target} does not exist. Run weaver build.", started)
