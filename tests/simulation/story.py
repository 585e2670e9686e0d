"""One seed's story: who starts what, and when. Everything that they call is the product's own code."""

import random
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache, partial

import pytest

from tests.simulation import mill
from tests.simulation.promises import Promises, require
from tests.simulation.warehouse import Store, Warehouses
from tests.simulation.world import FAULTS, STORM_SECONDS, Broken, Killed, World
from weaver.basics import deadlines
from weaver.basics.states import WorkflowKind
from weaver.catalogue import statuses
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import PROGRAM, read_programs
from weaver.catalogue.workflows import copy_bookmark
from weaver.errors import WeaverError
from weaver.functions.app import start
from weaver.program import variables as v
from weaver.run import keeper, local, notify, recovery
from weaver.run.calls import Call
from weaver.run.log import logger
from weaver.run.plan import Options
from weaver.run.queues import NoQueue
from weaver.run.runs import Runs, Timing
from weaver.run.summary import report_of
from weaver.run.worker import Worker
from weaver.sql.types import START_OF_TIME

TIMING = Timing(patience=timedelta(minutes=2))
SWEEP_SECONDS = 1800
ENDED_BY = STORM_SECONDS + 4 * 3600
_decode_program = cache(PROGRAM.decode)  # for speed: every story has the same few


class SharedQueue:
    """Azure's queue and the host that reads it: at least once, in no order, and then the poison queue."""

    is_shared = True

    def __init__(self, world, runs):
        self._world, self._most_deliveries = world, world.random.choice([1, 2, 5])
        self.workers = [Worker(runs, self), Worker(runs, self)]

    def send(self, message, delay=0):
        world = self._world
        world.travel()
        if world.strikes("failed send"):
            raise WeaverError("The queue cannot be reached.")
        # A message that is sent round again and again would double each time, as none does in Azure.
        copies = 1 + (not delay and world.strikes("duplicate message"))
        for _ in range(0 if world.strikes("lost watch" if message.watch else "lost message") else copies):
            late = world.random.uniform(0, 600 if world.strikes("late message") else 3)
            world.spawn(partial(self._deliver, message, 1), after=delay + late)
        world.travel()

    def _deliver(self, message, count):
        world, worker = self._world, self._world.random.choice(self.workers)
        try:
            if message.watch:
                recovery.watch(worker, message)
            elif count <= self._most_deliveries:
                worker.handle(message)
            else:
                world.seen["poison"] += 1
                worker.handle(message, "Its message was poisoned.")
        except (Killed, WeaverError) as error:
            if count < 2 * self._most_deliveries and world.now < ENDED_BY:
                hidden = world.random.uniform(10, 600) if isinstance(error, Killed) else 10
                world.spawn(partial(self._deliver, message, count + 1), after=hidden)


class CommandQueue:
    """A command's own queue, whose threads die with it."""

    is_shared = False

    def __init__(self, world, runs):
        self._world, self.worker, self.unfinished = world, Worker(runs, self), set()

    def send(self, message, delay=0):
        def serve():
            self.unfinished.discard(message)
            self.unfinished.add(running := object())
            with suppress(WeaverError):
                self.worker.handle(message)
            self.unfinished.remove(running)

        if message not in self.unfinished:
            self.unfinished.add(message)
            self._world.spawn(serve, after=delay, process=self._world.process)


class Story:
    def __init__(self, seed, images, faults=tuple(FAULTS), *, app_only=False):
        self.world = world = World(seed, faults)
        self.promises, self._app_only = Promises(), app_only
        catalogue, targets = Store(images[0], self._note), Store(images[1], self.promises.committed)
        self.server = Warehouses(world, {"Catalogue": catalogue, "Mill": targets, "Shop": targets})
        self.runs = Runs(Database(self.server, "Catalogue"), TIMING)
        self.queue = SharedQueue(world, self.runs)
        self.live, self.reports, self._tickets = [], [], iter(range(10_000))

    def _note(self, connection, written):
        query = """select "Workflow ID" from "Catalogue._.Workflow" where "Workflow ID" not in (
            select "Workflow ID" from "Catalogue._.WorkflowEvent" where Event = 'ended')"""
        if '"Catalogue._.Gate"' in written:
            self.live = sorted(id for (id,) in connection.execute(query))

    def play(self):
        world, chance = self.world, self.world.random
        cast = [self._app_run] * 3 + (
            [] if self._app_only else [self._command_run, self._build, self._cancel, self._race]
        )
        spread = chance.choice([20 * world.latency, 60 * world.latency, 300])
        with self._patched():
            for act in [self._app_run, *chance.choices(cast, k=chance.randint(1, 3))]:
                moment = chance.uniform(0, spread)
                world.spawn(self._feed, after=moment)
                world.spawn(act, after=moment + 2)
            world.spawn(self._outages)
            world.spawn(self._sweeper, after=chance.uniform(0, SWEEP_SECONDS))
            world.run(until=ENDED_BY)
            require(not self.live, "Ends", *self.live, "did not end")

            world.rates.clear()
            self.server.down_until = dict.fromkeys(self.server.down_until, 0)
            for act in (self._last_run, self._remedy, self._read_reports):
                world.spawn(act)
                world.run(until=2 * ENDED_BY)
        self.server.close_idle()
        require(
            self.reports and self.reports[0].status == "succeeded", "Ends", "a run in calm weather failed"
        )
        for report in self.reports:
            self.promises.reported(report)
        return self

    @contextmanager
    def _patched(self):
        """The clock, chance, threads and the webhook: all that the product takes from outside."""
        world, state = self.world, random.getstate()
        replaced = {
            "keeping": (keeper.keeping, world.keeping),
            "within": (deadlines.within, lambda seconds, work: work()),
            "announce": (
                notify.announce,
                lambda report: self.promises.announced.update([report.workflow_id]),
            ),
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(logger, "disabled", True)
            patch.setattr(PROGRAM, "decode", _decode_program)
            patch.setattr(time, "sleep", world.sleep)
            patch.setattr(time, "time", lambda: world.now)
            patch.setattr(time, "monotonic", lambda: world.now)
            patch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=world.random.getrandbits(128)))
            for module in [module for name, module in sys.modules.items() if name.startswith("weaver.")]:
                for name, (real, simulated) in replaced.items():
                    if vars(module).get(name) is real:
                        patch.setattr(module, name, simulated)
            random.seed(world.random.random())
            try:
                yield
            finally:
                random.setstate(state)

    def _options(self):
        chance = self.world.random
        some = chance.sample(list(mill.LOADS), chance.randint(1, 3))
        chosen = chance.choice(
            [None, some, [mill.SACK, mill.DELIVERY], [mill.MOVEMENT, mill.STOCK], mill.AUTO]
        )
        only = chosen and list(map(str, chosen))
        return Options(
            only=only,
            reload=not only and chance.random() < 0.25,
            fault_tolerant=chance.random() < 0.5,
            test=chance.random() < 0.3,
            warehouse_concurrency=chance.choice([1, 2, 4, 8]),
            concurrency=chance.choice([None, None, None, 2]),
        )

    # The cast

    def _feed(self):
        chance = self.world.random
        sacks = {sack: chance.choice(["null", *range(1000)[::200]]) for sack in chance.sample(range(4), 3)}
        with self.server.session("Mill") as session:
            session.at_once(
                f"delete from {mill.quoted(mill.FEED_SACK)} where Sack in {tuple(sacks)}",
                f"insert into {mill.quoted(mill.FEED_SACK)} values "
                + ", ".join(f"({sack}, {weight}, now())" for sack, weight in sacks.items()),
                f"insert into {mill.quoted(mill.FEED_DELIVERY)} values "
                + ", ".join(f"({next(self._tickets)}, {sack}, now())" for sack in sacks),
            )

    def _app_run(self):
        """A schedule's tick, or a caller who may repeat the request with its idempotency key."""
        chance, options = self.world.random, self._options()
        begin = partial(start, chance.choice(self.queue.workers), options)
        if chance.random() < 0.3:
            return begin(schedule="hourly")
        key, found = uuid.uuid4().hex, set()

        def call():
            found.add(begin(key=key).id)
            require(len(found) == 1, "Once", "one idempotency key gave two runs")

        if chance.random() < 0.3:
            self.world.spawn(call, after=chance.uniform(0, 3))
        return call()

    def _command_run(self):
        self.world.seen["command"] += 1
        queue = CommandQueue(self.world, self.runs)
        with local.turn(self.runs, WorkflowKind.LOAD, self._options(), lambda _: None) as workflow:
            while not self.runs.run_events(workflow).run("ended"):
                queue.worker.advance(workflow)
                self.world.sleep(10)
                while queue.unfinished:
                    self.world.sleep(10)

    def _build(self):
        """A changed definition resets a table and its descendants, and empties an append-only one."""
        catalogue = self.runs.catalogue
        with local.exclusive(self.runs, WorkflowKind.BUILD, lambda _: None) as (workflow, check):
            for id in (mill.SACK, mill.MOVEMENT, mill.STOCK):
                check()
                emptying = [] if mill.LOADS[id].key else [f"delete from {mill.quoted(id)}"]
                receipt = statuses.write_reset(
                    Database(self.server, id.item), workflow, id, {v.BOOKMARK: START_OF_TIME}, emptying
                )
                catalogue.write(*copy_bookmark(catalogue, workflow, id, receipt))
                self.world.seen["reset"] += 1

    def _race(self):
        """Callers from SQL load the `auto` tables and their input, with nothing to order them."""
        world, self.promises.has_raced = self.world, True

        def call(id):
            program = PROGRAM.decode(read_programs(self.runs.catalogue, [id])[id])
            with self.server.session(id.item, scratch=True) as session:
                Call(self.server.engine.host, program, {v.RELOAD: 0, v.WORKFLOW: uuid.uuid4().hex}).run(
                    session
                )
            world.seen["race"] += 1

        for _ in range(3):
            self._feed()
            for id in (mill.BIN, *mill.AUTO):
                world.spawn(partial(call, id), after=world.random.uniform(0, 40 * world.latency))
            world.sleep(world.random.uniform(20, 80) * world.latency)

    def _cancel(self):
        chance = self.world.random
        self.world.sleep(chance.uniform(0, 30))
        workflow = self.live and self.runs.workflows.find(chance.choice(self.live))
        if workflow and workflow.kind.is_run:
            worker = chance.choice([self.queue.workers[0], Worker(self.runs, NoQueue())])
            recovery.cancel(worker, workflow, "It was cancelled on request.")

    def _outages(self):
        world = self.world
        for _ in range(4):
            world.sleep(world.random.expovariate(1 / 40))
            if world.strikes("outage"):
                name = world.random.choice(["Catalogue", "Mill", "Shop", "Shop"])
                self.server.down_until[name] = world.now + world.random.uniform(5, 450)

    def _sweeper(self):
        while self.live or self.world.is_busy:
            if self.live:
                self.world.spawn(lambda: recovery.sweep(self.queue.workers[0]))
            self.world.sleep(SWEEP_SECONDS)

    def _last_run(self):
        self._feed()
        start(self.queue.workers[0], Options())

    def _remedy(self):
        """A reload that failed half-way leaves an append-only reader refused, until it is reloaded too."""
        if self.promises.is_half_reloaded:
            self.world.seen["remedy"] += 1
            start(self.queue.workers[0], Options(only=[str(mill.MOVEMENT)], reload=True))
            self._last_run()

    def _read_reports(self):
        for summary, _ in self.runs.workflows.recent_runs(100):
            run, state = self.runs.read(self.runs.workflows.find(summary.id))
            self.reports.append(report_of(run, state))
            self.world.seen.update(f"run {event.kind}" for event in state.all(None, "abandoned", "revived"))
            self.world.seen.update(
                f"node {event.kind}" for id in run.plan.nodes for event in state.all(id, "unknown", "retry")
            )
            self.world.seen.update(f"auto {node.refresh}" for node in self.reports[-1].nodes if node.refresh)
            self.world.seen[f"run {self.reports[-1].status}"] += 1


def play(seed, images, *arguments, **options):
    try:
        return Story(seed, images, *arguments, **options).play()
    except Broken as broken:
        raise AssertionError(f"{broken} (seed {seed})") from broken
