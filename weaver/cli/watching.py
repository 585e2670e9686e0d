"""Showing a run as it goes, and its report when it ends."""

import time
from collections.abc import Callable

from weaver.cli import console, progress, reports
from weaver.cli.options import Invocation
from weaver.errors import LoadError
from weaver.run.reports import LoadRunReport


def watch(call: Invocation, title: str, run: Callable[[], LoadRunReport]) -> bool:
    """Do a run and report it in one way, whether it is new or resumed, here or in an app."""
    started = time.monotonic()
    if not call.as_json:
        console.line(title)
    try:
        report = run()
    except LoadError as error:
        report = error.report
    if not call.as_json:
        progress.timed(f"{'✓' if report.succeeded else '✗'} {title}", started)
        reports.load_report(report.to_mapping())
    if failure := report.failure():
        raise failure
    if call.as_json:
        console.emit(report.to_mapping())
    return report.succeeded
