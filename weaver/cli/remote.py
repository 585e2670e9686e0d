"""`--app URL`: start, show, resume and cancel runs through the Function App."""

import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import requests
from pydantic import TypeAdapter

from weaver.basics.retries import back_off
from weaver.cli import console
from weaver.errors import CommandError, ConfigError
from weaver.functions.replies import Accepted, Examination, Refusal, RunList
from weaver.operations.checkup import Checkup
from weaver.operations.runs import RunSummary
from weaver.run.queues import WORKFLOW_ID
from weaver.run.rejected import Rejects
from weaver.run.reports import LIVE, LoadRunReport

T = TypeVar("T")
MOST_TRIES = 6
_TIMEOUT_SECONDS = (10, 240)  # to connect, and for a reply; Azure's front end gives up at 230
_TRANSIENT = (429, 502, 503, 504)
# How many seconds a doctor's report may go without a new line. An idle app has to start an instance first.
_SILENCES = {
    "waiting": ("No worker took the app's message.", 300),
    "running": ("The app's worker has said nothing for half an hour.", 1800),
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _address(app: str) -> str:
    """The errors do not repeat the address, since it may hold a key."""
    try:
        url = urlsplit(app.strip())
        is_plain = bool(url.hostname) and url.port != 0 and not (url.query or url.fragment or url.username)
    except ValueError:
        is_plain = False
    if not is_plain or url.scheme not in ("http", "https"):
        raise CommandError(
            "--app takes the app's address alone, as in https://NAME.azurewebsites.net. "
            "Its key goes in WEAVER_APP_KEY."
        )
    if url.scheme == "http" and url.hostname not in _LOOPBACK:
        raise CommandError("With http://, the key would travel in the clear. Give --app an https:// address.")
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix('/api')}"


class RemoteApp:
    """The methods of `LocalRuns`, and `load`. Each is safe to repeat, so transient faults are retried."""

    def __init__(self, app: str) -> None:
        self._address, self._session = _address(app), requests.Session()
        key = os.environ.get("WEAVER_APP_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ConfigError("WEAVER_APP_KEY has characters that no function key has. Copy it again.")
        if key:  # a host on a laptop asks for none
            self._session.headers["x-functions-key"] = key
        console.line(f"Using the Function App at {self._address}", err=True)

    def load(self, request: Mapping[str, Any]) -> LoadRunReport:
        body = {name: value for name, value in request.items() if value}
        if request["dry_run"]:
            return self._call(LoadRunReport, "POST", "runs", body)
        return self._start("runs", body)

    def recent(self, most: int) -> list[RunSummary]:
        return self._call(RunList, "GET", f"runs?limit={most}").runs

    def show(self, id: str | None) -> tuple[LoadRunReport, list[Rejects]]:
        """The list of rejects is empty, since the app never returns a table's rows."""
        return self._call(LoadRunReport, "GET", self._path(id)), []

    def resume(self, id: str | None) -> LoadRunReport:
        return self._start(f"{self._path(id)}/resume", {})

    def cancel(self, id: str) -> LoadRunReport:
        return self._call(LoadRunReport, "POST", f"{self._path(id)}/cancel")

    def doctor(self, *, rehearse: bool) -> Iterator[Checkup]:
        report = self._call(Examination, "POST", f"doctor?rehearse={str(rehearse).lower()}")
        polls, told, last_news = 0, list[Checkup](), time.monotonic()
        while report.status in ("waiting", "running"):
            cause, patience = _SILENCES[report.status]
            if time.monotonic() - last_news > patience:
                remedy = "Check that its function execute_node is enabled, and read its logs."
                yield Checkup("Queue function", "fault", f"{cause} {remedy}")
                return
            time.sleep(back_off(polls := polls + 1, first=0.25, longest=5))
            report = self._call(Examination, "GET", f"doctor/{quote(report.id, safe='')}")
            # By value, since the report starts again if its worker dies.
            if news := [each for each in report.checks if each not in told]:
                told, last_news = told + news, time.monotonic()
                yield from news

    def _path(self, id: str | None) -> str:
        id = id or next((each.workflow_id for each in self.recent(1)), "")
        if not WORKFLOW_ID.fullmatch(id):
            raise CommandError("There is no such run. weaver runs list shows their IDs.")
        return f"runs/{id}"

    def _start(self, path: str, body: Mapping[str, Any]) -> LoadRunReport:
        id = self._call(Accepted, "POST", path, {**body, "idempotency_key": uuid.uuid4().hex}).workflow_id
        console.line(f"Started {id}", err=True)
        polls, told = 0, None
        try:
            while (report := self.show(id)[0]).status in LIVE:
                if (counts := report.counts()) != told:
                    tally = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
                    console.line(f"  {tally or report.status}", err=True)
                polls, told = polls + 1, counts
                time.sleep(back_off(polls, first=0.25, longest=5))
        except (KeyboardInterrupt, CommandError):
            command = f"weaver runs show {id} --app {self._address}"
            console.line(f"The run goes on. See it with: {command}", err=True)
            raise
        return report

    def _call(self, reply: type[T], method: str, path: str, body: Mapping[str, Any] | None = None) -> T:
        response = self._send(method, path, body)
        if response.status_code in (200, 202, 500):  # a run that failed is a 500 with its report
            with suppress(ValueError):
                return TypeAdapter(reply).validate_json(response.content)
        with suppress(ValueError):
            raise CommandError(Refusal.model_validate_json(response.content).error.message)
        if response.status_code in (401, 403):
            raise ConfigError(f"{self._address} refused the key. Set WEAVER_APP_KEY to one of its host keys.")
        what = "a redirect, which is not followed" if response.is_redirect else f"HTTP {response.status_code}"
        raise CommandError(
            f"{self._address} answered with {what}, and not as a Weaver app does. "
            "Check the address, and that the app is deployed and running."
        )

    def _send(self, method: str, path: str, body: Mapping[str, Any] | None) -> requests.Response:
        url, tries = f"{self._address}/api/{path}", 0
        while True:
            tries += 1
            try:
                # A redirect would take the key to wherever it led.
                response = self._session.request(
                    method, url, json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False
                )
                if response.status_code not in _TRANSIENT or tries == MOST_TRIES:
                    return response
            except (requests.RequestException, ValueError) as error:
                if tries == MOST_TRIES or isinstance(error, ValueError | requests.exceptions.SSLError):
                    cause = f"{self._address} cannot be reached ({type(error).__name__})."
                    raise CommandError(f"{cause} Check the address and the network.") from None
            time.sleep(back_off(tries, first=0.25, longest=5))
