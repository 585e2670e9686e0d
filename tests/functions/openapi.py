"""The OpenAPI description of the routes: `python -m tests.functions.openapi > docs/openapi.json`."""

import json
from typing import Any

from pydantic import TypeAdapter

from weaver import __version__
from weaver.config.options import RunRequest
from weaver.functions.replies import Accepted, Examination, Progress, Refusal, RunList
from weaver.operations.health import HealthReport
from weaver.operations.runs import MOST_LISTED
from weaver.run.queues import WORKFLOW_ID
from weaver.run.reports import LoadRunReport

Json = dict[str, Any]
_MODELS = (RunRequest, Accepted, Progress, RunList, Refusal, LoadRunReport, HealthReport, Examination)
_SCHEMAS = "#/components/schemas/{model}"
_ID = {
    "name": "id",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": f"^{WORKFLOW_ID.pattern}$"},
}
_LIMIT = {
    "name": "limit",
    "in": "query",
    "schema": {"type": "integer", "minimum": 1, "maximum": MOST_LISTED, "default": 20},
}
_TOKEN = {"name": "token", "in": "query", "required": True, "schema": {"type": "string"}}
_POLLING = {
    "Location": {"description": "The address to poll. It needs no key.", "schema": {"type": "string"}},
    "Retry-After": {"description": "Seconds to wait before polling.", "schema": {"type": "integer"}},
}


def _content(*models: type) -> Json:
    schemas = [{"$ref": _SCHEMAS.format(model=model.__name__)} for model in models]
    return {"application/json": {"schema": {"anyOf": schemas} if len(schemas) > 1 else schemas[0]}}


def _reply(description: str, *models: type) -> Json:
    return {"description": description, "content": _content(*models)}


def _operation(name: str, summary: str, replies: dict[int, Json], **more: Any) -> Json:
    """`name` is the function's, in function_app.py."""
    if 202 in replies and "doctor" not in name:
        replies[202] |= {"headers": _POLLING}
    if "security" not in more:
        replies[401] = {"description": "The function key is missing or wrong."}
        replies[503] = _reply("A transient fault. Try again.", Refusal)
    replies.setdefault(500, _reply("The app's settings or its catalogue are at fault.", Refusal))
    responses = {str(code): reply for code, reply in sorted(replies.items())}
    return {"operationId": name, "summary": summary, **more, "responses": responses}


def _by_outcome(model: type) -> dict[int, Json]:
    return {
        200: _reply("The run succeeded.", model),
        202: _reply("The run is waiting or running.", model),
        404: _reply("There is no such run.", Refusal),
        500: _reply("The run ended in any other way, or cannot be read.", model, Refusal),
    }


def _paths(schemas: Json) -> Json:
    bad, unknown = _reply("The request is at fault.", Refusal), _reply("There is no such run.", Refusal)
    key_alone = {
        "type": "object",
        "properties": {"idempotency_key": schemas["RunRequest"]["properties"]["idempotency_key"]},
        "additionalProperties": False,
    }
    start = _operation(
        "start_run",
        "Start a run",
        {200: _reply("A dry run's plan.", LoadRunReport), 202: _reply("It has started.", Accepted), 400: bad},
        requestBody={"content": _content(RunRequest)},
    )
    recent = _operation(
        "list_runs", "List runs", {200: _reply("The newest first.", RunList), 400: bad}, parameters=[_LIMIT]
    )
    show = _operation("show_run", "Report on a run", _by_outcome(LoadRunReport), parameters=[_ID])
    resume = _operation(
        "resume_run",
        "Start a new run of what did not succeed",
        {
            202: _reply("The new run has started.", Accepted),
            400: bad,
            404: unknown,
            409: _reply("The run has not ended.", Refusal),
        },
        parameters=[_ID],
        requestBody={"content": {"application/json": {"schema": key_alone}}},
    )
    cancel = _operation(
        "cancel_run",
        "Cancel a run",
        {
            200: _reply("The run has ended.", LoadRunReport),
            202: _reply("Its running loads are finishing.", LoadRunReport),
            404: unknown,
        },
        parameters=[_ID],
    )
    status = _operation(
        "run_status", "Poll a run by its token", _by_outcome(Progress), parameters=[_ID, _TOKEN], security=[]
    )
    health = _operation("health", "Report on health", {200: _reply("Whatever its colour.", HealthReport)})
    examine = _operation(
        "start_doctor",
        "Start weaver doctor inside the app",
        {202: _reply("It is queued.", Examination), 400: bad},
        parameters=[{"name": "rehearse", "in": "query", "schema": {"type": "boolean", "default": False}}],
    )
    examined = _operation(
        "show_doctor",
        "Read its report",
        {
            200: _reply("It found no fault.", Examination),
            202: _reply("The checks so far.", Examination),
            404: _reply("There is no such report, or it is over an hour old.", Refusal),
            500: _reply("It found a fault, or cannot be read.", Examination, Refusal),
        },
        parameters=[_ID],
    )
    return {
        "/runs": {"post": start, "get": recent},
        "/runs/{id}": {"get": show},
        "/runs/{id}/resume": {"post": resume},
        "/runs/{id}/cancel": {"post": cancel},
        "/status/{id}": {"get": status},
        "/health": {"get": health},
        "/doctor": {"post": examine},
        "/doctor/{id}": {"get": examined},
    }


def describe() -> Json:
    adapters = [(model, "validation", TypeAdapter(model)) for model in _MODELS]
    schemas = TypeAdapter.json_schemas(adapters, ref_template=_SCHEMAS)[1]["$defs"]  # type: ignore[arg-type]
    totals = {"type": "object", "additionalProperties": {"type": "integer"}}
    schemas["ValidationRunReport"]["properties"]["totals"] = totals  # a method of the report, not a field
    return {
        "openapi": "3.1.0",
        "info": {"title": "Weaver Functions", "version": __version__},
        "servers": [
            {"url": "https://{app}.azurewebsites.net/api", "variables": {"app": {"default": "NAME"}}}
        ],
        "security": [{"functionKey": []}],
        "paths": _paths(schemas),
        "components": {
            "securitySchemes": {"functionKey": {"type": "apiKey", "in": "header", "name": "x-functions-key"}},
            "schemas": schemas,
        },
    }


if __name__ == "__main__":
    print(json.dumps(describe(), indent=2))
