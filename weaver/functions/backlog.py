"""The checks that `weaver doctor` makes of the app's two queues."""

import os
from collections.abc import Iterator
from contextlib import suppress

from azure.core.exceptions import ResourceNotFoundError

from weaver.basics.text import counted
from weaver.functions.storage import CONNECTION, POISON_QUEUE, QUEUE, QueueError, queue_client, reaching
from weaver.operations.checkup import Checkup, examine


def examine_queues() -> Iterator[Checkup]:
    """Only where there are storage settings: a run from the command line needs no queue."""
    if any(name.lower().startswith(CONNECTION.lower()) and value for name, value in os.environ.items()):
        yield (verdict := examine("Queue", lambda: f"{QUEUE} holds {counted(_length(QUEUE), 'message')}."))
        if verdict.status == "ok":
            yield examine("Poison queue", _poison)


def _poison() -> str:
    if waiting := _length(POISON_QUEUE):
        raise QueueError(
            f"{POISON_QUEUE} holds {counted(waiting, 'message')} that the app has not dealt with. "
            "Check that its function fail_node is enabled, and read its logs."
        )
    return f"{POISON_QUEUE} is empty."


def _length(name: str) -> int:
    with reaching(queue := queue_client(name)), suppress(ResourceNotFoundError):  # the first message makes it
        return queue.get_queue_properties(retry_total=0).approximate_message_count or 0
    return 0
