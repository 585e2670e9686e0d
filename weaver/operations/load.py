"""`weaver load`: run the installed loads in this process."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from weaver.catalogue.database import Database
from weaver.catalogue.retention import prune_if_due
from weaver.config.options import RunOptions, bound_text, read_time, refuse_empty_selection
from weaver.errors import DatabaseError
from weaver.operations.scope import Names, PathLike, Scope, find_scope, listed
from weaver.run.local import drive
from weaver.run.observer import Observer
from weaver.run.plan import Options
from weaver.run.reports import LoadRunReport
from weaver.run.runs import Runs
from weaver.run.summary import preview


def load(
    items: Names = None,
    *,
    names: Names = None,
    ancestors: bool = False,
    descendants: bool = False,
    source: PathLike | None = None,
    workspace: str | None = None,
    catalogue: str | None = None,
    environment: str | None = None,
    workspace_config: PathLike | None = None,
    connection: str | None = None,
    fault_tolerant: bool = False,
    dry_run: bool = False,
    reload: bool = False,
    ignore_stability_threshold: bool = False,
    stale: bool = False,
    as_of: datetime | str | None = None,
    concurrency: int | None = None,
    session: Observer | None = None,
    allow_drop: Names = None,
    whole: bool = False,
    range_from: date | int | Decimal | str | None = None,
    range_to: date | int | Decimal | str | None = None,
    keep_going: bool = False,
    test: bool = False,
) -> LoadRunReport:
    """Raises `LoadError`, which holds the report, if a load fails and the run is not `fault_tolerant`.

    With `test`, findings raise nothing: the report's `succeeded` is false.
    """
    items, names = (None if each is None else listed(each) for each in (items, names))
    given = locals()
    refuse_empty_selection(given)
    scope = find_scope(workspace, catalogue, workspace_config, connection, session, source)
    options = options_for(scope, **{name: given[name] for name in RunOptions.model_fields})
    with scope.installed() as installed:
        report = run_here(scope, installed, options, dry_run=dry_run)
    if failure := report.failure():
        raise failure
    return report


def options_for(
    scope: Scope,
    items: Names = None,
    names: Names = None,
    as_of: datetime | str | None = None,
    allow_drop: Names = None,
    **rest: Any,
) -> Options:
    """From the Python API's arguments. A flag takes any truthy or falsy value."""
    rest |= {name: bool(rest[name]) for name in rest if Options.model_fields[name].annotation is bool}
    rest |= {name: bound_text(rest[name]) for name in ("range_from", "range_to") if name in rest}
    options = Options.model_construct(
        items=listed(items),
        names=listed(names),
        allow_drop=listed(allow_drop),
        as_of=read_time(as_of, "as_of") if as_of else None,
        warehouse_concurrency=scope.configuration.warehouse_concurrency,
        workspace=scope.configuration.workspace,
        **rest,
    )
    options.check()
    return options


def run_here(scope: Scope, catalogue: Database, options: Options, *, dry_run: bool = False) -> LoadRunReport:
    runs, observer = Runs(catalogue, targets=scope.configuration.targets), scope.observer
    if dry_run:
        with observer.step("Build run graph"):
            plan = runs.plan(options)
            observer.planned(catalogue.name, options, plan)
        return preview(options, plan)
    report = drive(runs, options, observer)
    with observer.step("Record what the run did"), suppress(DatabaseError):  # the next run will prune instead
        prune_if_due(runs.workflows, timedelta(days=scope.configuration.retention_days))
    return report
