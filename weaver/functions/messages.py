"""The queue's handlers."""

import logging

import azure.functions as func

from weaver.catalogue.records import NewerFormat
from weaver.errors import CommandError, WeaverError
from weaver.functions import examinations
from weaver.functions.app import App
from weaver.run import recovery
from weaver.run.log import log
from weaver.run.queues import Message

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
    with app.worker(recheck=False) as worker:
        if not named.watch:
            worker.handle(named, poison)
        elif recovery.watch(worker, named):
            app.prune()  # while the Warehouse is still awake from the run


def _drop(message: func.QueueMessage, error: WeaverError) -> None:
    """Log a message that cannot be understood. Delivering it again would not help."""
    log("message_refused", logging.ERROR, message_id=message.id, reason=str(error))
