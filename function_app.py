"""The Function App: each trigger, and the handler that it calls. Importing this touches no network."""

from pathlib import Path

import azure.functions as func

from weaver.functions import messages, routes, timers
from weaver.functions.app import App
from weaver.functions.storage import CONNECTION, POISON_QUEUE, QUEUE

app = func.FunctionApp(http_auth_level=func.AuthLevel.FUNCTION)
weaver = App(Path(__file__).parent)


@app.route("runs", methods=["POST"])
def start_run(req: func.HttpRequest) -> func.HttpResponse:
    return routes.start_run(weaver, req)


@app.route("runs", methods=["GET"])
def list_runs(req: func.HttpRequest) -> func.HttpResponse:
    return routes.list_runs(weaver, req)


@app.route("runs/{id}", methods=["GET"])
def show_run(req: func.HttpRequest) -> func.HttpResponse:
    return routes.show_run(weaver, req)


@app.route("runs/{id}/resume", methods=["POST"])
def resume_run(req: func.HttpRequest) -> func.HttpResponse:
    return routes.resume_run(weaver, req)


@app.route("runs/{id}/cancel", methods=["POST"])
def cancel_run(req: func.HttpRequest) -> func.HttpResponse:
    return routes.cancel_run(weaver, req)


@app.route("status/{id}", methods=["GET"], auth_level=func.AuthLevel.ANONYMOUS)  # the run's token guards it
def run_status(req: func.HttpRequest) -> func.HttpResponse:
    return routes.run_status(weaver, req)


@app.route("health", methods=["GET"])
def health(req: func.HttpRequest) -> func.HttpResponse:
    return routes.health(weaver, req)


@app.route("doctor", methods=["POST"])
def start_doctor(req: func.HttpRequest) -> func.HttpResponse:
    return routes.start_doctor(weaver, req)


@app.route("doctor/{id}", methods=["GET"])
def show_doctor(req: func.HttpRequest) -> func.HttpResponse:
    return routes.show_doctor(weaver, req)


@app.queue_trigger("message", QUEUE, CONNECTION)
def execute_node(message: func.QueueMessage) -> None:
    messages.execute_node(weaver, message)


@app.queue_trigger("message", POISON_QUEUE, CONNECTION)
def fail_node(message: func.QueueMessage) -> None:
    messages.fail_node(weaver, message)


timers.add_timers(app, weaver)
