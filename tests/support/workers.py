"""The Function App's worker on a real estate, with a queue that the test works by hand."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

from weaver.catalogue.database import Database
from weaver.functions.app import start
from weaver.run.plan import Options
from weaver.run.runs import Runs, Timing
from weaver.run.summary import report_of
from weaver.run.worker import Worker

BRISK = Timing(first_retry=0.02, patience=timedelta(seconds=0.2))


class Workers:
    is_shared = True

    def __init__(self, estate, timing=BRISK):
        self.runs = Runs(Database(estate.server, estate.catalogue), timing)
        self.worker = Worker(self.runs, self)
        self.waiting, self.delays, self.watches = [], [], []

    def send(self, message, delay=0):
        if message.watch:
            return self.watches.append(message)
        self.waiting.append((time.monotonic() + delay, message))
        self.delays.append(delay)

    def start(self, *names, **options):
        return start(self.worker, Options(names=names, **options))

    def take(self, name):
        """The waiting message for a table."""
        entry = next(each for each in self.waiting if each[1].node.endswith(f"/{name}"))
        self.waiting.remove(entry)
        return entry[1]

    def queued(self):
        return sorted(message.node.rpartition("/")[2] for _, message in self.waiting)

    def drain(self):
        while self.waiting:
            self.waiting.sort()
            due, message = self.waiting.pop(0)
            time.sleep(max(due - time.monotonic(), 0))
            self.worker.handle(message)

    def at_once(self, messages):
        with ThreadPoolExecutor(len(messages)) as threads:
            list(threads.map(self.worker.handle, messages))

    def run(self, *names, **options):
        workflow = self.start(*names, **options)
        self.drain()
        return self.report(workflow)

    def report(self, workflow):
        return report_of(*self.runs.read(workflow))


@contextmanager
def intercepted(estate, before):
    """`before(database, sql)` sees each statement on its way to the engine, and may raise or wait."""
    with estate.server.session(estate.catalogue) as session:
        kind = type(session)
    real, inside = {name: getattr(kind, name) for name in ("results", "write")}, threading.local()

    def wrap(method):
        def send(session, sql, pepper=None):
            if getattr(inside, "busy", False):
                return method(session, sql, pepper)
            inside.busy = True
            try:
                before(session.database, sql)
                return method(session, sql, pepper)
            finally:
                inside.busy = False

        return send

    for name, method in real.items():
        setattr(kind, name, wrap(method))
    try:
        yield
    finally:
        for name, method in real.items():
            setattr(kind, name, method)


def is_load_of(name, sql):
    """Whether a statement reads `Feed.<name>`, or calls the procedure that does."""
    return f"Load Grain.{name}]" in sql or f'"Feed"."{name}"' in sql
