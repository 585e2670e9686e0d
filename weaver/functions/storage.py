"""The Azure Storage queue that carries one message for each ready node."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from azure.core.exceptions import AzureError, ResourceExistsError, ResourceNotFoundError
from azure.storage.queue import QueueClient, QueueMessage, TextBase64EncodePolicy

from weaver.engines.tsql import sign_in
from weaver.errors import ConfigError, WeaverError
from weaver.run.queues import Message

CONNECTION = "AzureWebJobsStorage"
QUEUE = "weaver-nodes"
POISON_QUEUE = f"{QUEUE}-poison"

# It logs every request, with its address, at the level that the host records.
logging.getLogger("azure.core.pipeline.policies.http_logging_policy").setLevel(logging.WARNING)


class QueueError(WeaverError):
    """The queue could not be reached."""

    transient = True  # even a refusal, since a new role takes some minutes to apply


def queue_client(name: str = QUEUE) -> QueueClient:
    """Uses the host's own settings: a connection string, or else an address and a managed identity."""
    options: dict[str, Any] = {
        "message_encode_policy": TextBase64EncodePolicy(),  # as host.json expects
        "retry_total": 3,  # the default waits over a minute, and the run's watch tries again anyway
        "initial_backoff": 1,
        "increment_base": 2,
        "random_jitter_range": 1,
    }
    if text := os.environ.get(CONNECTION):
        try:
            return QueueClient.from_connection_string(text.strip(), name, **options)
        except ValueError:
            raise ConfigError(f"{CONNECTION} is not a storage connection string. Copy it again.") from None
    account = os.environ.get(f"{CONNECTION}__accountName")
    usual = account and f"https://{account}.queue.core.windows.net"
    address = os.environ.get(f"{CONNECTION}__queueServiceUri") or usual
    if not address:
        raise ConfigError(
            f"There is no queue. Set {CONNECTION}, or {CONNECTION}__queueServiceUri for a managed identity."
        )
    credential = sign_in.default_credential(os.environ.get(f"{CONNECTION}__clientId"))
    return QueueClient(address, name, credential, **options)


class StorageQueue:
    is_shared = True

    def __init__(self) -> None:
        self._client = queue_client()

    def send(self, message: Message, delay: float = 0) -> None:
        put(self._client, message.to_json(), visibility_timeout=math.ceil(delay), time_to_live=-1)


def put(queue: QueueClient, text: str, **options: Any) -> QueueMessage:
    with reaching(queue, "written to"):
        with suppress(ResourceNotFoundError):  # the trigger does not create it
            return queue.send_message(text, **options)
        with suppress(ResourceExistsError):
            queue.create_queue()
        return queue.send_message(text, **options)


@contextmanager
def reaching(queue: QueueClient, verb: str = "read") -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        raise QueueError(
            f"The queue {queue.queue_name} cannot be {verb} ({type(error).__name__}). Check {CONNECTION}, "
            "and that this identity is a Storage Queue Data Contributor."
        ) from None
