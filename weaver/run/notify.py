"""Telling the log, and the webhook, how a run ended."""

import html
import logging
import os

from weaver.connections.secrets import redact
from weaver.run.log import log
from weaver.run.reports import LoadRunReport

_MOST_NODES = 10


def announce(report: LoadRunReport) -> None:
    event = "tick_skipped" if report.status == "skipped" else "run_ended"
    fields = {"workflow": report.workflow_id, "status": report.status, "schedule": report.schedule}
    level = logging.INFO if report.status == "succeeded" else logging.WARNING
    log(event, level, succeeded=report.succeeded, **fields)
    if report.status != "succeeded":
        _post(report.troubles()[:_MOST_NODES], workspace=report.workspace, counts=report.counts(), **fields)


def announce_unstarted(schedule: str, reason: str) -> None:
    """A schedule could not even record its run."""
    log(
        "run_ended",
        logging.ERROR,
        workflow=None,
        status="failed",
        succeeded=False,
        schedule=schedule,
        reason=reason,
    )
    _post([{"node": "run", "message": redact(reason)}], None, "failed", schedule=schedule)


def _post(problems: list[dict[str, str]], workflow: str | None, status: str | None, **fields: object) -> None:
    url = os.environ.get("WEAVER_NOTIFY_URL")
    if not url:
        return
    import requests
    from requests.adapters import HTTPAdapter, Retry

    logging.getLogger("urllib3").setLevel(logging.ERROR)  # it would log the address, which is a secret
    headline = f"Weaver run {workflow or fields['schedule']}: {status}"
    text = "\n".join([headline, *(f"{each['node']}: {each['message']}" for each in problems)])
    # Chat tools show "text", and read these three characters as markup.
    body = {
        "text": html.escape(text, quote=False),
        "workflow_id": workflow,
        "status": status,
        **fields,
        "problems": problems,
    }
    retry = Retry(2, backoff_factor=0.5, allowed_methods=None, status_forcelist=(429, 500, 502, 503, 504))
    try:
        with requests.Session() as http:
            for scheme in ("http://", "https://"):
                http.mount(scheme, HTTPAdapter(max_retries=retry.new(respect_retry_after_header=False)))
            http.post(url, json=body, timeout=10, allow_redirects=False).raise_for_status()
    except (requests.RequestException, ValueError) as error:
        # Only its kind: the error's text holds the address.
        log("notify_failed", logging.ERROR, workflow=workflow, reason=type(error).__name__)
