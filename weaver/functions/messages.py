"""The queue's handlers."""

import logging
from contextlib import ExitStack

import azure.functions as func

from weaver.catalogue.records import NewerFormat
from weaver.errors import CommandError, WeaverError
from weaver.functions import examinations
from weaver.functions.app import App
from weaver.functions.storage import StorageQueue
from weaver.run import recovery
from weaver.run.log import log
from weaver.run.queues import Message
from weaver.run.runs import Timing

_POISONED = (
    "Its message was delivered as often as host.json allows, and no worker finished with it. "
    "Look for this workflow in the app's logs, then resume the run."
)


def execute_node(app: App, message: func.QueueMessage) -> None:
    """If this raises, the host delivers the message again."""
    try:
        _handle(app, message)
    except NewerFormat as error:  # in a rolling update, another delivery may reach the newer code
        log("message_deferred", logging.WARNING, message_id=message.id, reason=str(error))
        raise
    except CommandError as error:
        _drop(message, error)


def fail_node(app: App, message: func.QueueMessage) -> None:
    try:
        _handle(app, message, _POISONED)
    except (CommandError, NewerFormat) as error:
        _drop(message, error)


def _handle(app: App, message: func.QueueMessage, poison: str | None = None) -> None:
    named = Message.from_json(message.get_body())
    if named.doctor:
        return examinations.carry_out(app, named, poison)
    if named.watch:
        return _watch(app, named)
    with app.worker(recheck=False) as worker:
        worker.handle(named, poison)


def _watch(app: App, message: Message) -> None:
    with ExitStack() as stack:
        try:
            worker = stack.enter_context(app.worker(recheck=False))
        except WeaverError as error:  # the host's few deliveries would not outlast an outage
            return recovery.watch_later(StorageQueue(), Timing.from_settings(), message, error)
        if recovery.watch(worker, message):
            app.prune()  # while the Warehouse is still awake from the run


def _drop(message: func.QueueMessage, error: WeaverError) -> None:
    """Log a message that cannot be understood. Delivering it again would not help."""
    log("message_refused", logging.ERROR, message_id=message.id, reason=str(error))
