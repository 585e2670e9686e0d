"""A small Function App for the tests of the stand-in host. It writes what it is given to TOY_JOURNAL."""

import json
import os
import time
from pathlib import Path

import azure.functions as func

app = func.FunctionApp()
JOURNAL = Path(os.environ["TOY_JOURNAL"])


def note(line):
    with JOURNAL.open("a") as journal:
        journal.write(line + "\n")


@app.route("echo/{word}", methods=["POST"])
def echo(req):
    given = {"word": req.route_params["word"], "query": dict(req.params), "body": req.get_json()}
    return func.HttpResponse(json.dumps(given), status_code=202, headers={"Location": req.url})


@app.route("open", auth_level=func.AuthLevel.ANONYMOUS)
def open_to_all(req):
    return func.HttpResponse("hello")


@app.timer_trigger("timer", schedule="0 * * * * *")
def sweep(timer):
    note(f"swept late={timer.past_due}")


@app.queue_trigger("message", "jobs", "AzureWebJobsStorage")
def work(message):
    job = message.get_body().decode()
    note(f"{job} #{message.dequeue_count}")
    while job.startswith("wait") and not JOURNAL.with_name("go").exists():
        time.sleep(0.01)
    if job == "fail":
        raise RuntimeError("failed on purpose")


@app.queue_trigger("message", "jobs-poison", "AzureWebJobsStorage")
def give_up(message):
    note(f"poisoned {message.get_body().decode()}")
