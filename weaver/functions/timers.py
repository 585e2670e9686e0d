"""The timers: one for each schedule, and the safety sweep."""

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

import azure.functions as func

from weaver.basics.retries import back_off
from weaver.config.schedules import SAFETY_SWEEP
from weaver.errors import ConfigError, WeaverError
from weaver.functions.app import App, is_transient, start
from weaver.operations.load import options_for
from weaver.run import recovery
from weaver.run.log import log
from weaver.run.notify import announce_unstarted
from weaver.run.runs import Timing

Handler = Callable[[func.TimerRequest], None]


def add_timers(functions: func.FunctionApp, app: App) -> None:
    try:
        schedules, sweep = app.configuration.schedules, app.configuration.safety_sweep
    except ConfigError as error:  # the routes still load, and answer with this
        log("configuration_refused", logging.ERROR, reason=str(error))
        schedules, sweep = {}, SAFETY_SWEEP
    timers = [("sweep", sweep, _sweep(app))] if sweep else []
    timers += [(f"schedule_{name}", each.timer(), _tick(app, name)) for name, each in schedules.items()]
    for name, cron, handler in timers:
        functions.function_name(name)(functions.timer_trigger("timer", cron)(handler))


def _tick(app: App, name: str) -> Handler:
    def tick(timer: func.TimerRequest) -> None:
        schedule, key = app.configuration.schedules[name], uuid.uuid4().hex
        if schedule.time_zone:
            if not (due := schedule.due(datetime.now(UTC), _expected(timer))):
                return
            key = f"schedule {name} at {due.isoformat()}"
        try:
            _start_patiently(app, name, key)
        except WeaverError as error:
            # A timer has no caller to see the error, so the webhook is told.
            announce_unstarted(name, app.configuration.workspace, str(error))
            raise

    return tick


def _expected(timer: func.TimerRequest) -> datetime | None:
    """When the host meant to tick. It keeps no record of a timer that ticks more than once a minute."""
    with suppress(KeyError, TypeError, ValueError):
        expected = datetime.fromisoformat(getattr(timer, "schedule_status", {})["Next"])
        return expected.replace(tzinfo=expected.tzinfo or UTC)
    return None


def _start_patiently(app: App, name: str, key: str) -> None:
    """The host never repeats a tick that fails. With the key, no two tries make two runs."""
    timing, request = Timing.from_settings(), app.configuration.schedules[name].run_options()
    until = time.monotonic() + timing.patience.total_seconds()
    for tries in count(1):
        try:
            with app.worker() as worker:
                start(worker, options_for(app.scope, **request), schedule=name, key=key)
            return
        except WeaverError as error:
            if not is_transient(error) or time.monotonic() >= until:
                raise
            log("tick_retry", logging.WARNING, schedule=name, reason=str(error))
            time.sleep(back_off(tries, first=2.5 * timing.first_retry, longest=timing.watch))


def _sweep(app: App) -> Handler:
    def sweep(timer: func.TimerRequest) -> None:
        with app.worker() as worker:
            recovery.sweep(worker)
            app.prune()

    return sweep
