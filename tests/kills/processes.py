"""Real processes to kill. They are forked from a parent that has done the importing, to start at once."""

import multiprocessing
import os
import random
import signal
import threading
import time
from contextlib import suppress

from tests.support.app import APP
from tests.support.host import Host
from weaver.cli.main import cli
from weaver.run.calls import Call

_forks = multiprocessing.get_context("forkserver")
# Not weaver.run, which gives a process its identity on import.
_forks.set_forkserver_preload(
    [
        *("azure.functions", "azure.storage.queue", "click", "pytest", "regex", "rich.console"),
        *("weaver.engines.duckdb.server", "weaver.engines.postgres.server", "weaver.config.configuration"),
    ]
)


def fork(work, *arguments):
    process = _forks.Process(target=_enter, args=[dict(os.environ), work, *arguments], daemon=True)
    process.start()
    return process


def _enter(environment, work, *arguments):
    os.environ.clear()
    os.environ.update(environment)
    work(*arguments)


def worker(storage, doom=None):
    """The app's queue functions and its sweep, until killed."""
    if doom is not None:
        _die_in_a_load(doom, among=2)
    with Host(APP, storage, slots=2, hidden=2) as host:
        host.start()
        while True:
            time.sleep(1)
            with suppress(Exception):  # as a real host, which logs it and goes on to the next tick
                host.tick("sweep")


def load(doom, tables):
    _die_in_a_load(doom, among=tables)
    cli(["load", "--json"])


def _die_in_a_load(seed, among):
    """SIGKILL this process at a random moment of one of its first loads, or of the settling just after."""
    chance, run = random.Random(seed), Call.run
    spared, took = iter(range(chance.randrange(among), -1, -1)), [0.05]

    def doomed(call, session):
        if next(spared, None) == 0:
            delay = chance.uniform(0, 1.5 * took[-1])
            threading.Timer(delay, os.kill, [os.getpid(), signal.SIGKILL]).start()
        started = time.monotonic()
        run(call, session)
        took.append(time.monotonic() - started)

    Call.run = doomed


def die_before_settling(name):
    run = Call.run

    def doomed(call, session):
        run(call, session)
        os.kill(os.getpid(), signal.SIGKILL)

    Call.run = doomed
    cli(["load", "--json", "--name", name])
