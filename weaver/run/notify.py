"""Telling the log, and the webhook, how a run ended."""

import html
import logging
import os
from collections.abc import Mapping, Sequence
from importlib import import_module

from weaver.basics.redaction import redact
from weaver.basics.states import RunStatus
from weaver.run.log import log
from weaver.run.reports import CHECK_FAILED, LOAD_WARNING, LoadRunReport

_MOST_PROBLEMS, _MOST_CHECKS, _LONGEST_MESSAGE = 10, 50, 1000  # chat tools refuse a large post


def announce(report: LoadRunReport) -> None:
    event = "tick_skipped" if report.status == RunStatus.SKIPPED else "run_ended"
    run = {"workflow": report.workflow_id, "status": report.status, "schedule": report.schedule}
    has_warnings = any(
        note.code in (LOAD_WARNING, CHECK_FAILED) for node in report.nodes for note in node.messages
    )
    is_quiet = report.status == RunStatus.SUCCEEDED and not has_warnings
    log(event, logging.INFO if is_quiet else logging.WARNING, succeeded=report.succeeded, **run)
    if not is_quiet:
        failed = [
            {"node": n.logical_id, **c.to_mapping()} for n in report.nodes for c in n.checks if c.failures
        ]
        _notify(run, report.workspace, report.counts(), report.troubles(), failed[:_MOST_CHECKS])


def announce_unstarted(schedule: str, workspace: str, reason: str) -> None:
    """A schedule could not even record its run."""
    run = {"workflow": None, "status": RunStatus.FAILED, "schedule": schedule}
    log("run_ended", logging.ERROR, succeeded=False, **run, reason=reason)
    _notify(run, workspace, {}, [{"node": "run", "message": reason}])


def _notify(
    run: dict[str, str | None],
    workspace: str | None,
    counts: dict[str, int],
    troubles: list[dict[str, str]],
    checks: Sequence[Mapping[str, object]] = (),
) -> None:
    workflow, status, schedule = run["workflow"], run["status"], run["schedule"]
    url = os.environ.get("WEAVER_NOTIFY_URL", "").strip()
    if not url:
        return
    problems = [p | {"message": redact(p["message"])[:_LONGEST_MESSAGE]} for p in troubles[:_MOST_PROBLEMS]]
    headline = f"Weaver run {workflow or schedule}: {status}"
    text = "\n".join([headline, *(f"{each['node']}: {each['message']}" for each in problems)])
    body = {
        "text": html.escape(text, quote=False),  # chat tools show this key, and read <, > and & as markup
        "workflow_id": workflow,
        "status": status,
        "schedule": schedule,
        "workspace": workspace,
        "counts": counts,
        "problems": problems,
        "checks": checks,
    }
    # The HTTP client is slow to import, so a run with no webhook goes without it.
    if failure := import_module("weaver.run.webhook").post(url, body):
        log("notify_failed", logging.ERROR, workflow=workflow, reason=f"{failure}. Check WEAVER_NOTIFY_URL.")
