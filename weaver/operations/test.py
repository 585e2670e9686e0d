"""`weaver test`: run Tests and Assumptions, as installed or straight from their files; or play examples."""

import os
from dataclasses import replace

from weaver.basics.states import NodeStatus, RunStatus
from weaver.errors import CommandError
from weaver.operations.check import open_project
from weaver.operations.examples.run import run_examples
from weaver.operations.load import options_for, run_here
from weaver.operations.scope import Names, PathLike, find_scope, listed
from weaver.operations.validation_files import run_from_source
from weaver.run.observer import Observer
from weaver.run.reports import ValidationRunReport


def test(
    items: Names = None,
    *,
    names: Names = None,
    files: Names | PathLike = None,
    source: PathLike | None = None,
    workspace: str | None = None,
    catalogue: str | None = None,
    environment: str | None = None,
    workspace_config: PathLike | None = None,
    connection: str | None = None,
    dry_run: bool = False,
    concurrency: int | None = None,
    session: Observer | None = None,
    examples: bool = False,
) -> ValidationRunReport:
    """Findings never raise. With `names` or `files`, each node also has the rows that it found.

    With `examples`, it plays those instead, and uses no connection.
    """
    if examples:
        if files:
            raise CommandError("--file cannot be combined with --examples. Choose examples with --name.")
        return run_examples(
            open_project(source, workspace_config), listed(items), listed(names), dry_run=dry_run
        )
    scope = find_scope(workspace, catalogue, workspace_config, connection, session, source)
    paths = listed(os.fspath(files) if isinstance(files, os.PathLike) else files)
    diagnose = bool(names or paths)
    options = options_for(
        scope, items, names, load=False, test=True, diagnose=diagnose, concurrency=concurrency
    )
    if paths or not scope.configuration.catalogue:
        return run_from_source(scope, options, paths, source, dry_run=dry_run)
    with scope.installed() as installed:
        report = run_here(scope, installed, options, dry_run=dry_run)
    assert report.test
    if report.status == RunStatus.FAILED:
        return replace(report.test, status=NodeStatus.INVALID)
    return report.test


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would run it in any module that imports it
