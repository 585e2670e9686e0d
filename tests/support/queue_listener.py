"""One queue trigger, as the Functions host runs it."""

import base64
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError
from azure.functions.queue import QueueMessage
from azure.storage.queue import QueueClient
from azure.storage.queue import QueueMessage as StoredMessage

_POLL_AFTER_A_HIT = 0.1
_LONGEST_SHUFFLE_DELAY = 0.3


@dataclass(frozen=True)
class QueueRules:
    """host.json's `extensions.queues`, with times in seconds, and the faults that a test asks for."""

    batch_size: int
    new_batch_threshold: int
    max_polling_interval: float
    visibility_timeout: int
    max_dequeue_count: int
    is_base64: bool
    hidden: int
    twice: bool
    shuffle: int | None


@dataclass(eq=False)
class _Delivery:
    stored: StoredMessage
    body: bytes
    is_copy: bool
    due: float
    hidden_at: float
    outcome: Future | None = None


class QueueListener:
    """Only the listening thread touches the queue, so a renewal never races a delete for the receipt."""

    def __init__(self, connection_string: str, name: str, invoke: Callable, rules: QueueRules) -> None:
        self._queue = QueueClient.from_connection_string(connection_string, name)
        self._poison = None
        if not name.endswith("-poison"):
            self._poison = QueueClient.from_connection_string(connection_string, f"{name}-poison")
        self._invoke = invoke
        self._rules = rules
        self._random = random.Random(rules.shuffle)
        self._in_hand: list[_Delivery] = []
        self._stopping = threading.Event()
        self._slots = ThreadPoolExecutor(rules.batch_size + rules.new_batch_threshold, name)
        self._thread = ThreadPoolExecutor(1, f"{name} listener")
        self._listening = self._thread.submit(self._listen)

    def is_idle(self) -> bool:
        if self._listening.done():
            self._listening.result()
        with suppress(ResourceNotFoundError):
            if self._queue.get_queue_properties().approximate_message_count:
                return False
        return not self._in_hand

    def stop(self) -> None:
        """Take no more messages, and finish those in hand."""
        self._stopping.set()
        self._thread.shutdown()
        self._slots.shutdown()
        self._listening.result()

    def _listen(self) -> None:
        next_poll, wait = 0.0, _POLL_AFTER_A_HIT
        while self._in_hand or not self._stopping.is_set():
            running = sum(delivery.outcome is not None for delivery in self._in_hand)
            has_room = running <= self._rules.new_batch_threshold
            if has_room and time.monotonic() >= next_poll and not self._stopping.is_set():
                hit = self._receive()
                wait = _POLL_AFTER_A_HIT if hit else min(wait * 2, self._rules.max_polling_interval)
                next_poll = time.monotonic() + wait
            for delivery in sorted(self._in_hand, key=lambda each: each.due):
                self._attend(delivery)
            time.sleep(0.01)

    def _receive(self) -> bool:
        rules = self._rules
        try:
            pages = self._queue.receive_messages(
                messages_per_page=rules.batch_size, visibility_timeout=rules.hidden
            ).by_page()
            batch = list(next(pages, []))
        except ResourceNotFoundError:  # A trigger does not create its queue.
            return False
        for stored in batch:
            body = self._decode(stored.content or "")
            if body is None or stored.dequeue_count > rules.max_dequeue_count:
                self._move_to_poison(stored)
                continue
            now = time.monotonic()
            for is_copy in [False, True] if rules.twice else [False]:
                delay = 0 if rules.shuffle is None else self._random.uniform(0, _LONGEST_SHUFFLE_DELAY)
                self._in_hand.append(_Delivery(stored, body, is_copy, now + delay, now))
        return bool(batch)

    def _decode(self, content: str) -> bytes | None:
        try:
            return base64.b64decode(content, validate=True) if self._rules.is_base64 else content.encode()
        except ValueError:
            return None

    def _attend(self, delivery: _Delivery) -> None:
        stored, now = delivery.stored, time.monotonic()
        if delivery.outcome is None and now >= delivery.due:
            message = QueueMessage(
                id=stored.id,
                body=delivery.body,
                dequeue_count=stored.dequeue_count,
                insertion_time=stored.inserted_on,
                expiration_time=stored.expires_on,
                time_next_visible=stored.next_visible_on,
                pop_receipt=stored.pop_receipt,
            )
            delivery.outcome = self._slots.submit(self._invoke, message)
        elif delivery.outcome is not None and delivery.outcome.done():
            if not delivery.is_copy:
                self._settle(stored, failed=delivery.outcome.exception() is not None)
            self._in_hand.remove(delivery)
        elif not delivery.is_copy and now - delivery.hidden_at >= self._rules.hidden / 2:
            self._hide(stored, self._rules.hidden)
            delivery.hidden_at = now

    def _settle(self, stored: StoredMessage, failed: bool) -> None:
        if not failed:
            self._delete(stored)
        elif stored.dequeue_count >= self._rules.max_dequeue_count:
            self._move_to_poison(stored)
        else:
            self._hide(stored, self._rules.visibility_timeout)

    def _move_to_poison(self, stored: StoredMessage) -> None:
        if self._poison:
            with suppress(ResourceExistsError):
                self._poison.create_queue()
            self._poison.send_message(stored.content)
            self._delete(stored)

    # Both fail if the message has meanwhile gone to another worker, whose it then is.

    def _hide(self, stored: StoredMessage, seconds: int) -> None:
        with suppress(HttpResponseError):
            renewed = self._queue.update_message(stored.id, stored.pop_receipt, visibility_timeout=seconds)
            stored.pop_receipt = renewed.pop_receipt

    def _delete(self, stored: StoredMessage) -> None:
        with suppress(HttpResponseError):
            self._queue.delete_message(stored)
