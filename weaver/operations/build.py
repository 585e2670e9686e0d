"""`weaver build`: install a project's tables, views and loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from weaver.basics.identity import ObjectId, find_object, warehouse_name
from weaver.basics.report import Report
from weaver.basics.states import NodeStatus, Verb, WorkflowKind
from weaver.basics.text import counted
from weaver.building.apply import Applier, copy_first
from weaver.building.change import Change
from weaver.building.plan import BuildPlan, Request, plan_build
from weaver.catalogue import setup
from weaver.catalogue.definitions import Estate
from weaver.errors import BuildError, CommandError, ConfigError, did_you_mean
from weaver.operations.bookmark import read_bookmarks
from weaver.operations.check import project_folder, require_runnable
from weaver.operations.load import options_for
from weaver.operations.scope import Names, PathLike, Scope, find_scope, listed
from weaver.project.model import Table
from weaver.project.project import Project
from weaver.project.reader import configured_project
from weaver.run.local import drive, exclusive
from weaver.run.observer import Observer
from weaver.run.runs import Runs
from weaver.sql.types import START_OF_TIME


@dataclass(frozen=True)
class BuildResult(Report):
    source: str
    items: list[str]
    bundle_id: str | None  # the workflow's ID; none if there was nothing to do
    installation: bool
    bundle_path: None
    status: str
    errors: list[dict[str, Any]]
    actions: dict[str, int]
    report_path: None
    dry_run: bool
    preview: dict[str, list[dict[str, Any]]]
    warnings: list[str]

    @property
    def succeeded(self) -> bool:
        return self.status == "succeeded"


def build(
    source: PathLike | None = None,
    *,
    items: Names = None,
    workspace: str | None = None,
    catalogue: str | None = None,
    environment: str | None = None,
    workspace_config: PathLike | None = None,
    connection: str | None = None,
    allow_drop: Names = None,
    dry_run: bool = False,
    concurrency: int | None = None,
    session: Observer | None = None,
    forward_only: Names = None,
) -> BuildResult:
    """A refused Build changes nothing, and its result lists the reasons."""
    if concurrency is not None and concurrency < 1:
        raise CommandError("concurrency must be 1 or more.", "concurrency")
    scope = find_scope(workspace, catalogue, workspace_config, connection, session, source)
    configuration = scope.configuration
    project = configured_project(project_folder(source), configuration)
    bindings = _bindings(project, scope, listed(items))
    require_runnable(scope.catalogue.server.engine, project.dialect)
    lakehouses = configuration.lakehouse_targets
    request = Request(
        project,
        configuration.workspace,
        bindings,
        lakehouses,
        listed(allow_drop),
        _forward(project, listed(forward_only)),
        concurrency,
        configuration.build_concurrency,
        scope.mirrored,
    )
    return build_project(scope, request, dry_run=dry_run)


def build_project(scope: Scope, request: Request, *, dry_run: bool = False) -> BuildResult:
    database = scope.catalogue

    def tell(change: Change) -> None:
        scope.observer.built(str(change.id), change.verbs, "; ".join(change.reasons))
        scope.observer.explained(change.explanation)

    with scope.connected():
        plan = plan_build(database, request)
        if dry_run or plan.refusals:
            return _result(plan, dry_run=dry_run)
        kept = [change for change in plan.changes if change.does(Verb.KEEP) and change.rows_at_risk]
        if kept and scope.observer.may_drop({str(change.name): change.rows_at_risk for change in kept}):
            request = request._replace(may_drop=[*request.may_drop, *(str(change.id) for change in kept)])
            plan = plan_build(database, request)
        if plan.is_empty:
            return _seeded(scope, plan, _result(plan))
        for target in request.bindings.values():
            database.server.create(target)
        if not plan.snapshot.format:
            setup.create_catalogue(database)
        with exclusive(Runs(database), WorkflowKind.BUILD, scope.observer.say) as (workflow, check):
            # Rows may have arrived, or another Build finished, while this one waited for its turn.
            plan = plan_build(database, request) if plan.snapshot.is_stale() else plan
            if plan.copies and not plan.refusals:
                copy_first(plan, workflow, check, tell)
                plan = plan_build(database, request)
            if plan.refusals:
                return _result(plan)
            applier = Applier(plan, workflow, check, tell)
            applier.apply()
        return _seeded(scope, plan, _result(plan, workflow=workflow.id, applier=applier))


def _forward(project: Project, names: Sequence[str]) -> set[ObjectId]:
    ids = {find_object(name, project.objects) for name in names}
    for id in sorted(ids):
        declared, dataset = project.objects[id], project.items[id.item].datasets.get(id.local)
        if dataset and not dataset.is_view and not dataset.sources[0].is_seed:
            is_auto = dataset.keys.incremental_strategy == "auto"
        elif isinstance(declared, Table) and declared.header.has_load_procedure:
            is_auto = declared.header.is_auto
        else:
            raise CommandError(f"--forward-only is for a Table or Dataset with a load, and {id} is not one.")
        if is_auto:
            raise CommandError(
                f"{id} is auto, so all of its rows follow its query. Leave out --forward-only."
            )
    return ids


def _seeded(scope: Scope, plan: BuildPlan, result: BuildResult) -> BuildResult:
    """Fill each seed that waits for it. One whose checks read other tables waits for a run to load those."""
    seeds = {
        each.id: each for each in plan.changes if each.facts and each.facts.is_seed and not each.facts.parents
    }
    if not (seeds and result.succeeded):
        return result
    bookmarks = read_bookmarks(scope.catalogue, Estate(scope.catalogue))
    if not (waiting := [str(id) for id in seeds if bookmarks.get(id) == START_OF_TIME]):
        return result
    options = options_for(scope, result.items, only=waiting, ignore_stability_threshold=True)
    nodes = drive(Runs(scope.catalogue), options, Observer()).nodes
    errors = []
    for id, change in seeds.items():
        for node in (each for each in nodes if each.logical_id == str(id)):
            if node.status == NodeStatus.SUCCEEDED:
                scope.observer.built(
                    str(id), (Verb.FILL,), counted((node.rows and node.rows.rows_read) or 0, "row")
                )
            elif node.status != NodeStatus.PENDING:
                errors.append(_error(change, "LoadError", " ".join(each.message for each in node.messages)))
    actions = result.actions | {"total": result.actions["total"] + len(nodes), "failed": len(errors)}
    actions["succeeded"] += len(nodes) - len(errors)
    return replace(result, status="failed" if errors else "succeeded", errors=errors, actions=actions)


def _bindings(project: Project, scope: Scope, requested: Sequence[str]) -> dict[str, str]:
    configured, bindings = scope.configuration.targets, {}
    for text in requested or [f"Warehouse/{item}" for item in configured]:
        logical, _, physical = text.partition("=")
        item = warehouse_name(logical)
        if item not in project.items:
            hint = did_you_mean(item, project.items) or " Make that folder, or correct the name."
            raise CommandError(f"{project.folder} has no folder Warehouse/{item}.{hint}")
        if not physical and item not in configured:
            raise ConfigError(
                f"Warehouse/{item} has no target. "
                f"Add it under targets, or write --item {logical}=Warehouse/Name."
            )
        bindings[item] = warehouse_name(physical) if physical else configured[item]
    if not bindings:
        raise BuildError("No item has a target. List each under targets in the configuration, or use --item.")
    return bindings


def _result(
    plan: BuildPlan, *, dry_run: bool = False, workflow: str | None = None, applier: Applier | None = None
) -> BuildResult:
    if applier:
        errors = [_error(change, type(error).__name__, str(error)) for change, error in applier.failures]
    else:
        errors = [_error(change, "BuildError", change.refusal or "") for change in plan.refusals]
    total = len([change for change in plan.changes if change.is_work or change.refusal])
    if not total and (applier or (dry_run and not plan.is_empty)):
        total = 1  # publishing the dictionaries is the only action
    skipped = applier.skipped if applier else total - len(errors)
    succeeded = total - skipped - len(errors)
    return BuildResult(
        source=str(plan.request.project.folder),
        items=[f"Warehouse/{item}" for item in plan.request.bindings],
        bundle_id=workflow,
        installation=not dry_run,
        bundle_path=None,
        status="failed" if errors else "succeeded",
        errors=errors,
        actions={"total": total, "succeeded": succeeded, "skipped": skipped, "failed": len(errors)},
        report_path=None,
        dry_run=dry_run,
        preview={"objects": [_previewed(change) for change in plan.changes]},
        warnings=[*plan.notices, *(change.warning for change in plan.changes if change.warning)],
    )


def _error(change: Change, kind: str, message: str) -> dict[str, Any]:
    id, name = str(change.id), str(change.name)
    return {"id": id, "type": kind, "message": message, "artefact": name, "source": change.path}


def _previewed(change: Change) -> dict[str, Any]:
    return {
        "identity": str(change.id),
        "classification": change.classification.value,
        "reason": "; ".join(change.reasons),
        "actions": [verb.value for verb in change.verbs],
        "refusal": change.refusal,
        "following": [*change.explanation],
    }
