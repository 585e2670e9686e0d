"""The timers: one for each schedule, and the sweeper."""

import logging
from collections.abc import Callable
from datetime import timedelta

import azure.functions as func

from weaver.catalogue.retention import prune_if_due
from weaver.errors import ConfigError, WeaverError
from weaver.functions.app import App, start
from weaver.operations.load import options_for
from weaver.run import recovery
from weaver.run.log import log
from weaver.run.notify import announce_unstarted

SWEEP_EVERY = "0 * * * * *"


def add_schedules(functions: func.FunctionApp, app: App) -> None:
    try:
        schedules = app.configuration.schedules
    except ConfigError as error:  # the routes still load, and answer with this
        log("configuration_refused", logging.ERROR, reason=str(error))
        return
    for name, schedule in schedules.items():
        timer = functions.timer_trigger("timer", schedule.cron)(_tick(app, name))
        functions.function_name(f"schedule_{name}")(timer)


def _tick(app: App, name: str) -> Callable[[func.TimerRequest], None]:
    def tick(timer: func.TimerRequest) -> None:
        try:
            request = app.configuration.schedules[name].run_options()
            with app.worker() as worker:
                start(worker, options_for(app.scope, **request), schedule=name)
        except WeaverError as error:
            # A timer has no caller to see the error, so the webhook is told.
            announce_unstarted(name, app.configuration.workspace, str(error))
            raise

    return tick


def sweep(app: App) -> None:
    with app.worker() as worker:
        recovery.sweep(worker)
        prune_if_due(worker.runs.workflows, timedelta(days=app.configuration.retention_days))
