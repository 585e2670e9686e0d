"""Virtual time, processes that take turns in it, and the faults that strike them. All from one seed."""

import heapq
import random
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from greenlet import getcurrent, greenlet

from weaver.errors import WeaverError

EPOCH = datetime(2030, 1, 1)
TICK = 2e-6  # no two things happen at the same instant
STORM_SECONDS = 1200

# Each fault's highest rate. A seed has about half of them, so that no one fault hides the others.
FAULTS = {
    "crash": 0.02,  # at each statement and send, before it and after
    "stall": 0.015,  # one thread hangs, while its lease is still renewed
    "freeze": 0.03,  # the whole process hangs, and its lease lapses
    "lost connection": 0.03,
    "lost reply": 0.1,
    "compaction": 0.3,
    "refusal": 0.02,  # an error that no retry cures
    "outage": 0.3,
    "partition": 0.02,  # a request hangs on its way to a target that nobody can reach meanwhile
    "duplicate message": 0.5,
    "late message": 0.2,
    "lost message": 0.1,
    "lost watch": 0.6,
    "failed send": 0.2,
}


class Killed(BaseException):
    """Raised at whatever a dead process tries next, so none of its handlers has any effect."""


class Broken(BaseException):
    """A promise was broken. It is no `Exception`, so that the worker cannot report it as a node's error."""


@dataclass
class Process:
    dead: bool = False
    frozen_until: float = 0


class World:
    def __init__(self, seed, faults=tuple(FAULTS)):
        self.random = random.Random(seed)
        self.now = 0.0
        self.seen = Counter()
        self.rates = {
            name: FAULTS[name] * self.random.random() if self.random.random() < 0.5 else 0 for name in faults
        }
        self.latency = self.random.choice([0.05, 0.5, 2])
        self._due, self._order, self._scheduler = [], count(), getcurrent()

    def stamp(self):
        return (EPOCH + timedelta(seconds=self.now)).isoformat(timespec="microseconds")

    @property
    def process(self):
        return getcurrent().process

    @property
    def is_busy(self):
        """Whether anything but the caller has yet to happen."""
        return bool(self._due)

    # Taking turns

    def spawn(self, work, *, after=0.0, process=None):
        def live():
            # A command would print the error, and a function's would be logged by its host.
            with suppress(Killed, WeaverError):
                work()

        actor = greenlet(live, self._scheduler)
        actor.process = process or Process()
        heapq.heappush(self._due, (self.now + after, next(self._order), actor))

    def run(self, until):
        """Until nothing is left to happen, or time is up."""
        try:
            while self._due and self._due[0][0] < until:
                due, _, actor = heapq.heappop(self._due)
                self.now = max(self.now + TICK, due)
                actor.switch()
        finally:
            while self._due:
                actor = self._due.pop()[2]
                actor.process.dead = True
                if actor:
                    actor.throw(Killed)

    def sleep(self, seconds):
        process = self.process
        while not process.dead:
            wake = self.now + seconds + TICK
            heapq.heappush(self._due, (wake, next(self._order), getcurrent()))
            self._scheduler.switch()
            seconds = process.frozen_until - self.now
            if seconds <= 0:
                break
        if process.dead:
            raise Killed

    # Faults

    def strikes(self, fault):
        rate = self.rates.get(fault)
        if rate and self.now < STORM_SECONDS and self.random.random() < rate:
            self.seen[fault] += 1
            return True
        return False

    def travel(self):
        """A request, or its reply, crosses the network. Meanwhile anything may befall the process."""
        seconds = self.latency * self.random.random() ** 2
        if self.strikes("crash"):
            self.process.dead = True
        elif self.strikes("stall"):
            seconds = self.random.uniform(5, 400)
        elif self.strikes("freeze"):
            self.process.frozen_until = self.now + self.random.uniform(60, 900)
        self.sleep(seconds)

    @contextmanager
    def keeping(self, renew, lease, limit=None, stop=lambda: None):
        """`weaver.run.keeper.keeping`, in virtual time."""
        done, late, began = [], threading.Event(), self.now

        def keep():
            while not done:
                if limit and self.now - began >= limit:
                    self.seen["timeout"] += not late.is_set()
                    late.set()
                    stop()
                with suppress(WeaverError):
                    renew()
                self.sleep(lease.total_seconds() / 3)

        self.spawn(keep, after=lease.total_seconds() / 3, process=self.process)
        try:
            yield late
        finally:
            done.append(True)
