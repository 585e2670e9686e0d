"""The HTTP routes. A pipeline reads only the status code, and needs a JSON object in every reply."""

import functools
import hmac
import json
import logging
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlsplit

from azure.functions import HttpRequest, HttpResponse
from pydantic import BaseModel, ValidationError

from weaver.basics.redaction import redact
from weaver.catalogue.workflows import Workflow
from weaver.config.options import RunRequest, refuse_empty_selection
from weaver.errors import CommandError, IdentityError, WeaverError, did_you_mean
from weaver.functions import examinations
from weaver.functions.app import App, is_transient, start
from weaver.functions.replies import Accepted, Fault, Progress, Refusal, RunList
from weaver.operations import runs
from weaver.operations.health import assess
from weaver.operations.load import options_for
from weaver.program.variables import COUNTS
from weaver.run.log import log
from weaver.run.reports import LIVE, LoadRunReport
from weaver.run.summary import preview

MOST_REQUEST_BYTES = 256 * 1024
POLL_SECONDS = "10"
Route = Callable[[App, HttpRequest], HttpResponse]


def _reply(code: int, body: BaseModel | dict[str, Any], location: str | None = None) -> HttpResponse:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    if location and code == 202:
        headers |= {"Location": location, "Retry-After": POLL_SECONDS}
    text = json.dumps(body.model_dump() if isinstance(body, BaseModel) else body)
    return HttpResponse(text, status_code=code, headers=headers, mimetype="application/json")


def _refuse(code: int, message: str, field: str | None = None) -> HttpResponse:
    return _reply(code, Refusal(error=Fault(message=redact(message), field=field)))


def _route(handler: Route) -> Route:
    @functools.wraps(handler)
    def guarded(app: App, request: HttpRequest) -> HttpResponse:
        try:
            return handler(app, request)
        except runs.UnknownRun as error:
            return _refuse(404, str(error))
        except runs.RunIsLive as error:
            return _refuse(409, str(error))
        except CommandError as error:
            return _refuse(400, str(error), error.field)
        except IdentityError as error:
            return _refuse(400, str(error), "items")
        except WeaverError as error:
            log("request_failed", logging.ERROR, reason=str(error))
            return _refuse(503 if is_transient(error) else 500, str(error))

    return guarded


def _request(request: HttpRequest) -> RunRequest:
    body = request.get_body()
    if len(body) > MOST_REQUEST_BYTES:
        message = f"The body is over {MOST_REQUEST_BYTES:,} bytes. Send only the run's options."
        raise CommandError(message, "body")
    try:
        text = body.decode("utf-8-sig").strip() or "{}"
        asked = RunRequest.model_validate_json(text)
        refuse_empty_selection(json.loads(text) | {"reload": asked.reload})
        return asked
    except UnicodeDecodeError:
        message = "The body is not UTF-8. Send it as application/json; charset=utf-8."
        raise CommandError(message, "body") from None
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = str(first["loc"][0])[:100] if first["loc"] else "body"
        if first["type"] == "extra_forbidden":
            hint = did_you_mean(field, RunRequest.model_fields) or " Leave it out."
            raise CommandError(f'"{field}" is not an option.{hint}', field) from None
        hint = ". Send a JSON object, such as {}." if field == "body" else ""
        raise CommandError(f"{field}: {first['msg'].removeprefix('Value error, ')}{hint}", field) from None


def _status_url(request: HttpRequest, id: str, token: str) -> str:
    url = urlsplit(request.url)
    prefix = re.split(r"/(?:runs|status)(?:/|$)", url.path, flags=re.IGNORECASE)[0]
    return f"{url.scheme}://{url.netloc}{prefix}/status/{quote(id)}?token={quote(token)}"


def _accepted(request: HttpRequest, workflow: Workflow) -> HttpResponse:
    address = _status_url(request, workflow.id, workflow.token)
    return _reply(202, Accepted(workflow_id=workflow.id, status_url=address), address)


def _code(report: LoadRunReport) -> int:
    return 202 if report.status in LIVE else 200 if report.succeeded else 500


@_route
def start_run(app: App, request: HttpRequest) -> HttpResponse:
    asked = _request(request)
    options = options_for(app.scope, **asked.run_options())
    with app.worker() as worker:
        if asked.dry_run:
            return _reply(200, preview(options, worker.runs.plan(options)).to_mapping())
        return _accepted(request, start(worker, options, key=asked.idempotency_key))


@_route
def list_runs(app: App, request: HttpRequest) -> HttpResponse:
    limit = request.params.get("limit", "20")
    if not re.fullmatch("[0-9]{1,4}", limit) or not 0 < int(limit) <= runs.MOST_LISTED:
        raise CommandError(f"limit must be a number from 1 to {runs.MOST_LISTED}.", "limit")
    with app.worker() as worker:
        return _reply(200, RunList(runs=runs.recent(worker.runs, int(limit))))


@_route
def show_run(app: App, request: HttpRequest) -> HttpResponse:
    with app.worker() as worker:
        workflow = runs.find(worker.runs, request.route_params["id"])
        report = runs.show(worker.runs, workflow)
    return _reply(_code(report), report.to_mapping(), _status_url(request, workflow.id, workflow.token))


@_route
def run_status(app: App, request: HttpRequest) -> HttpResponse:
    """Anyone can call this, so it gives no names or messages, and a wrong token looks like an unknown run."""
    id, token = request.route_params["id"], request.params.get("token", "")
    unknown = _refuse(404, "There is no such run.")
    try:
        with app.worker(recheck=False) as worker:
            workflow = runs.find(worker.runs, id)
            if not hmac.compare_digest(token.encode(errors="replace"), workflow.token.encode()):
                return unknown
            report = runs.show(worker.runs, workflow)
    except runs.UnknownRun:
        return unknown
    except WeaverError as error:
        log("request_failed", logging.ERROR, reason=str(error))
        if is_transient(error):  # a 500 would fail a pipeline whose run is fine
            return _reply(202, Progress(workflow_id=id, status="unknown"), _status_url(request, id, token))
        return _refuse(500, "The catalogue cannot be read. See the app's logs.")
    rows = {name: sum(getattr(node.rows, name, 0) or 0 for node in report.nodes) for name in COUNTS}
    progress = Progress(workflow_id=id, status=report.status, counts=report.counts(), rows=rows)
    return _reply(_code(report), progress, _status_url(request, id, token))


@_route
def resume_run(app: App, request: HttpRequest) -> HttpResponse:
    asked = _request(request)
    if field := min(asked.model_fields_set - {"idempotency_key"}, default=None):
        raise CommandError(f"A resumed run keeps its options. Leave out {field}, or start a new run.", field)
    with app.worker() as worker:
        options = runs.left_to_do(worker, runs.find(worker.runs, request.route_params["id"]))
        return _accepted(request, start(worker, options, key=asked.idempotency_key))


@_route
def cancel_run(app: App, request: HttpRequest) -> HttpResponse:
    with app.worker() as worker:
        workflow = runs.find(worker.runs, request.route_params["id"])
        report = runs.cancel(worker, workflow)
    address = _status_url(request, workflow.id, workflow.token)
    return _reply(202 if report.status in LIVE else 200, report.to_mapping(), address)


@_route
def start_doctor(app: App, request: HttpRequest) -> HttpResponse:
    rehearse = request.params.get("rehearse", "false")
    if rehearse not in ("true", "false"):
        raise CommandError("rehearse must be true or false.", "rehearse")
    return _reply(202, examinations.ask("rehearse" if rehearse == "true" else "check"))


@_route
def show_doctor(app: App, request: HttpRequest) -> HttpResponse:
    if not (found := examinations.find(request.route_params["id"])):
        return _refuse(404, "There is no such report. Each is kept for an hour.")
    return _reply({"succeeded": 200, "failed": 500}.get(found.status, 202), found)


@_route
def health(app: App, request: HttpRequest) -> HttpResponse:
    with app.worker() as worker:
        return _reply(200, assess(worker.runs.catalogue, app.configuration.targets).to_mapping())
