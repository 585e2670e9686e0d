"""The queue's handlers."""

import logging
from collections.abc import Callable

import azure.functions as func

from weaver.errors import CommandError
from weaver.functions.app import App
from weaver.run.log import log
from weaver.run.queues import Message
from weaver.run.worker import Worker

_POISONED = (
    "Its message was delivered as often as host.json allows, and no worker finished with it. "
    "Look for this workflow in the app's logs, then resume the run."
)


def execute_node(app: App, message: func.QueueMessage) -> None:
    """Any other error is left to the host, which delivers the message again."""
    _handle(app, message, Worker.handle)


def fail_node(app: App, message: func.QueueMessage) -> None:
    _handle(app, message, lambda worker, named: worker.poisoned(named, _POISONED))


def _handle(app: App, message: func.QueueMessage, act: Callable[[Worker, Message], None]) -> None:
    try:
        named = Message.from_json(message.get_body())
        with app.worker(recheck=False) as worker:
            act(worker, named)
    except CommandError as error:  # another delivery would not make more sense of it
        log("message_refused", logging.ERROR, message_id=message.id, reason=str(error))
