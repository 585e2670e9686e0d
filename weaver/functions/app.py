"""What the handlers share in one process: the settings, the catalogue and the worker."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path

from weaver.basics.states import EventKind, RunStatus
from weaver.catalogue import tables
from weaver.catalogue.retention import prune_if_due
from weaver.catalogue.workflows import Workflow
from weaver.config.configuration import Configuration, read_configuration
from weaver.errors import ConfigError, DatabaseError, WeaverError
from weaver.functions.storage import QueueError, StorageQueue
from weaver.operations.scope import CONFIGURATION, Scope
from weaver.run import recovery
from weaver.run.log import log, logger
from weaver.run.notify import announce
from weaver.run.observer import Observer
from weaver.run.plan import Options
from weaver.run.runs import Runs
from weaver.run.summary import report_of
from weaver.run.worker import Worker


class App:
    """Nothing is read or connected until a handler needs it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / (os.environ.get("WEAVER_CONFIG") or CONFIGURATION)
        logger.setLevel(logger.level or logging.INFO)  # the alerts read these records

    @cached_property
    def configuration(self) -> Configuration:
        if not self.path.is_file():
            raise ConfigError(
                f"The app has no {self.path.name}. Deploy it with weaver package, or set WEAVER_CONFIG."
            )
        return read_configuration(self.path)

    @cached_property
    def scope(self) -> Scope:
        if not (os.environ.get("WEAVER_CONNECTION") or self.configuration.connection):
            raise ConfigError("The app has no connection. Set WEAVER_CONNECTION, for instance to fabric://.")
        for name, value in os.environ.items():
            # Azure hands over the reference itself, which would otherwise serve as the pepper.
            if name.startswith("WEAVER_") and value.startswith("@Microsoft.KeyVault("):
                raise ConfigError(
                    f"{name} is a Key Vault reference that Azure could not resolve. "
                    "Check the secret's name, and that the app is a Key Vault Secrets User."
                )
        # An outage is waited out by the host, the timers and the callers, so that no request hangs.
        return Scope(self.configuration, self.path.parent, None, Observer(), patience=0)

    @cached_property
    def _worker(self) -> Worker:
        tables.require(self.scope.catalogue)
        return Worker(Runs(self.scope.catalogue, targets=self.configuration.targets), StorageQueue())

    @contextmanager
    def worker(self, *, recheck: bool = True) -> Iterator[Worker]:
        """`recheck` notices a catalogue that has been wiped or upgraded since this process began."""
        with self.scope.server.held():
            if recheck:
                tables.require(self.scope.catalogue)
            yield self._worker

    def prune(self) -> None:
        prune_if_due(self._worker.runs.workflows, timedelta(days=self.configuration.retention_days))


def is_transient(error: WeaverError) -> bool:
    return isinstance(error, DatabaseError | QueueError) and error.transient


def start(
    worker: Worker, options: Options, *, schedule: str | None = None, key: str | None = None
) -> Workflow:
    """Record a run and queue its first nodes."""
    watch = partial(recovery.begin_watch, worker)
    workflow, is_new = worker.runs.start(options.kind, options, schedule=schedule, key=key, watch=watch)
    try:
        if is_new:
            _queue_first_nodes(worker, workflow)
    except WeaverError as error:  # its watch will run it, so its caller must not be told that it failed
        log("queueing_failed", logging.ERROR, workflow=workflow.id, reason=str(error))
    return workflow


def _queue_first_nodes(worker: Worker, workflow: Workflow) -> None:
    state = worker.runs.run_events(workflow)
    if ended := state.run(EventKind.ENDED):
        if ended.result == RunStatus.SKIPPED:  # any other end is announced by the worker that records it
            announce(report_of(*worker.runs.read(workflow)))
            recovery.sweep(worker)  # the run in its way may have stalled, with no watch
    elif state.run(EventKind.STARTED):
        worker.advance(workflow)
    else:
        worker.wake_waiting()  # the run that it waits for may have ended before this one was recorded
