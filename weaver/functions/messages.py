"""The queue's handlers."""

import logging

import azure.functions as func

from weaver.catalogue.records import NewerFormat
from weaver.errors import CommandError, WeaverError
from weaver.functions.app import App
from weaver.run.log import log
from weaver.run.queues import Message

_POISONED = (
    "Its message was delivered as often as host.json allows, and no worker finished with it. "
    "Look for this workflow in the app's logs, then resume the run."
)


def execute_node(app: App, message: func.QueueMessage) -> None:
    """If this raises, the host delivers the message again."""
    try:
        named = Message.from_json(message.get_body())
        with app.worker(recheck=False) as worker:
            worker.handle(named)
    except NewerFormat as error:  # in a rolling update, another delivery may reach the newer code
        log("message_deferred", logging.WARNING, message_id=message.id, reason=str(error))
        raise
    except CommandError as error:
        _drop(message, error)


def fail_node(app: App, message: func.QueueMessage) -> None:
    try:
        named = Message.from_json(message.get_body())
        with app.worker(recheck=False) as worker:
            worker.poisoned(named, _POISONED)
    except (CommandError, NewerFormat) as error:
        _drop(message, error)


def _drop(message: func.QueueMessage, error: WeaverError) -> None:
    """Log a message that cannot be understood. Delivering it again would not help."""
    log("message_refused", logging.ERROR, message_id=message.id, reason=str(error))
