"""The command line's queue: in memory, and served by threads."""

import bisect
import threading
import time
from collections import Counter

from weaver.basics.retries import back_off
from weaver.errors import DatabaseError
from weaver.run.queues import Message
from weaver.run.runs import Run
from weaver.run.worker import Worker

MOST_DELIVERIES = 12  # enough to outlast a failover of the catalogue


class LocalQueue:
    """Hands out the most urgent message that concurrency allows. `fault` is the error that stopped it."""

    is_shared = False

    def __init__(self, run: Run) -> None:
        self._plan, self._options = run.plan, run.options
        self._waiting: list[Message] = []  # the most urgent first
        self._due: dict[Message, float] = {}
        self._busy: Counter[str] = Counter()  # by Warehouse
        self._failures: Counter[Message] = Counter()
        self._changed = threading.Condition()
        self.fault: BaseException | None = None

    def send(self, message: Message, delay: float = 0) -> None:
        with self._changed:
            if message not in self._due:
                self._due[message] = time.monotonic() + delay
                bisect.insort(self._waiting, message, key=lambda each: self._plan.priority[each.node])
                self._changed.notify()

    def start(self, worker: Worker) -> list[threading.Thread]:
        """The threads end when nothing is waiting or running, or at a fault."""
        targets = Counter(node.target for node in self._plan.order)
        slots = sum(min(nodes, self._options.warehouse_concurrency) for nodes in targets.values())
        count = min(slots, self._options.concurrency or slots)
        threads = [threading.Thread(target=self._serve, args=[worker], daemon=True) for _ in range(count)]
        for thread in threads:
            thread.start()
        return threads

    def _serve(self, worker: Worker) -> None:
        while message := self._take():
            try:
                worker.handle(message)
            except BaseException as error:
                self._failures[message] += 1
                transient = isinstance(error, DatabaseError) and error.transient
                if transient and self._failures[message] < MOST_DELIVERIES:
                    self.send(message, back_off(self._failures[message], first=1, longest=15))
                else:
                    self.fault = error
            with self._changed:
                self._busy[self._plan.nodes[message.node].target] -= 1

    def _take(self) -> Message | None:
        with self._changed:
            while not self.fault and (self._waiting or self._busy.total()):
                now = time.monotonic()
                for message in self._waiting:
                    target = self._plan.nodes[message.node].target
                    if self._due[message] <= now and self._busy[target] < self._options.warehouse_concurrency:
                        self._waiting.remove(message)
                        del self._due[message]
                        self._busy[target] += 1
                        return message
                self._changed.wait(0.1)
            self._changed.notify_all()
            return None
