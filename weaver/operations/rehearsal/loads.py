"""Playing the scenes with the real Build and the real run."""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shutil import rmtree
from typing import Any

from weaver.basics.identity import ObjectId
from weaver.basics.states import NodeStatus
from weaver.building.plan import Request
from weaver.catalogue.database import Sql
from weaver.catalogue.definitions import PROGRAM, read_programs
from weaver.config.configuration import Configuration
from weaver.engines.scripts import run_script
from weaver.engines.server import Server
from weaver.engines.session import Row
from weaver.errors import DatabaseError, ProjectError
from weaver.operations.build import build_project
from weaver.operations.checkup import Checkup
from weaver.operations.load import options_for
from weaver.operations.rehearsal.scenes import (
    AUDITED,
    FIRST,
    LATER,
    RANGE,
    RELOAD,
    RIVALS,
    SCENES,
    TWICE,
    Scene,
)
from weaver.operations.rehearsal.scratch import Scratch
from weaver.operations.rehearsal.trials import Trial, Unmet, Untried, expect
from weaver.operations.scope import Scope
from weaver.program import variables as v
from weaver.project.reader import read_project
from weaver.run.attempts import is_conflict
from weaver.run.calls import Call
from weaver.run.local import drive
from weaver.run.observer import Observer
from weaver.run.runs import Runs
from weaver.sql.types import DATETIME, INT, Column, TableName, parse_type

_ITEM = "Rehearsal"
_LOADED = (NodeStatus.SUCCEEDED, NodeStatus.SUCCEEDED_WITH_REJECTS, NodeStatus.SKIPPED)
_BUILD = Trial(
    "Build", "A catalogue and a project are installed.", "Nothing can be built, so no load was tried."
)


@dataclass(frozen=True)
class _ScratchScope(Scope):
    scratch: Server | None = None

    @property
    def server(self) -> Server:
        assert self.scratch
        return self.scratch


class Stage:
    def __init__(self, server: Scratch, database: str, folder: Path) -> None:
        self._server, self._database, self._folder, self._sql = server, database, folder, server.dialect
        configuration = Configuration(_ITEM, database, {_ITEM: database})
        self._scope = _ScratchScope(configuration, folder, None, Observer(), scratch=server)
        self._scenes = [*SCENES, RANGE, RELOAD, RIVALS, TWICE]
        self._faults: dict[str, str] = {}  # by table: the first thing that went wrong

    def play(self) -> Iterator[Checkup]:
        yield (built := _BUILD.verdict(self._begin))
        if built.status != "ok":
            return
        try:
            self._go_on()
        except Exception as error:
            self._faults = {each.table: str(error) for each in self._scenes} | self._faults
        last_steps: dict[str, Callable[[Scene], None]] = {
            RANGE.table: partial(self._load_alone, range_from="2", range_to="3"),
            RELOAD.table: partial(self._load_alone, reload=True),
            RIVALS.table: self._race,
            TWICE.table: self._load_twice,
        }
        for scene in self._scenes:
            yield scene.trial.verdict(partial(self._judge, scene, last_steps.get(scene.table)))

    def _begin(self) -> None:
        sql = self._sql
        town = Column("Town", sql.own_type(parse_type("nvarchar(40)")))
        columns = [Column("Id", INT), town, Column("Seats", INT), Column("Gone", INT)]
        columns += [Column("Arrived", DATETIME), Column("Changed", DATETIME)]
        self._scope.catalogue.write(
            sql.create_table(self._feed, columns), *sql.remember_types(self._feed, columns)
        )
        self._arrive(FIRST)
        self._build(later=False)

    def _go_on(self) -> None:
        loaded = [*SCENES, RANGE, RELOAD]
        self._load(loaded)
        catalogue, feed = self._scope.catalogue, Sql(self._sql.table(self._feed))
        changes = ("[Seats] = 25 where [Id] = 2", "[Gone] = 1 where [Id] = 3")
        catalogue.write(
            *(catalogue.sql(f"update {{t}} set [Changed] = {{now}}, {c}", t=feed) for c in changes)
        )
        self._arrive(LATER)
        self._build(later=True)
        self._load(loaded)

    # The source

    @property
    def _feed(self) -> TableName:
        return TableName(self._database, self._server.schema, "Feed")

    def _arrive(self, rows: Sequence[Row]) -> None:
        now = self._sql.now
        values = ",\n".join(f"({', '.join(map(self._sql.literal, row))}, 0, {now}, {now})" for row in rows)
        self._scope.catalogue.write(f"insert into {self._sql.table(self._feed)} values\n{values}")

    # Building and loading

    def _build(self, *, later: bool) -> None:
        """A scene that is refused would stop the whole Build, so it is noted and left out of the next."""
        while True:
            scenes = self._write(
                [each for each in self._scenes if each.table not in self._faults], later=later
            )
            try:
                project = read_project(self._folder, "tsql")
                request = Request(project, _ITEM, {_ITEM: self._database}, may_drop=self._names(self._faults))
                faults = [
                    (each["source"], each["message"]) for each in build_project(self._scope, request).errors
                ]
            except ProjectError as error:
                faults = [(each.path, each.message) for each in error.problems]
            if not faults:
                return self._stop_if_cancelled()
            for path, message in faults:
                if path not in scenes:
                    raise Unmet(message)
                self._faults.setdefault(scenes[path].table, message)

    def _write(self, scenes: Sequence[Scene], *, later: bool) -> dict[str, Scene]:
        """Gives the scene of each file."""
        rmtree(self._folder / "Warehouse", ignore_errors=True)
        written = {}
        for scene in scenes:
            for name, text in scene.files(later=later).items():
                written[path := f"Warehouse/{_ITEM}/{self._placed(name)}"] = scene
                (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / path).write_text(self._placed(text), encoding="utf-8")
        return written

    def _placed(self, text: str) -> str:
        return text.replace("Scratch.", f"{self._server.schema}.")

    def _id(self, table: str) -> ObjectId:
        return ObjectId(_ITEM, self._server.schema, table)

    def _names(self, tables: Iterable[str]) -> list[str]:
        return [str(self._id(each)) for each in tables]

    def _load(self, scenes: Sequence[Scene], **options: Any) -> None:
        if not (only := self._names(each.table for each in scenes if each.table not in self._faults)):
            return
        request = options_for(self._scope, only=only, fault_tolerant=True, **options)
        report = drive(Runs(self._scope.catalogue), request, Observer())
        self._stop_if_cancelled()
        for node in report.nodes:
            table = node.logical_id.rpartition(".")[2]
            is_meant = table == AUDITED and node.rows and node.rows.is_refusal
            if node.status not in _LOADED and not is_meant:
                self._faults.setdefault(
                    table, " ".join(each.message for each in node.messages) or node.status
                )

    def _stop_if_cancelled(self) -> None:
        """A run takes Ctrl-C to be meant for itself alone. So does the one that fills a Build's seeds."""
        if self._scope.catalogue.read("select 1 from _.WorkflowEvent where [Event] = 'cancelled'"):
            raise KeyboardInterrupt

    def _load_alone(self, scene: Scene, **options: Any) -> None:
        self._load([scene], **options)

    def _call(self, scene: Scene, workflow: str) -> Call:
        id = self._id(scene.table)
        program = PROGRAM.decode(read_programs(self._scope.catalogue, [id])[id])
        return Call(self._server.engine.host, program, {v.RELOAD: 0, v.WORKFLOW: workflow})

    def _race(self, scene: Scene) -> None:
        workflow, ready = uuid.uuid4().hex, threading.Barrier(2)

        def attempt() -> None:
            call = self._call(scene, workflow)
            with self._server.session(self._database, scratch=True) as session:
                try:
                    ready.wait(60)
                    call.run(session)
                except DatabaseError as error:
                    session.abandon()
                    if not is_conflict(error):
                        raise

        with ThreadPoolExecutor(2) as threads:
            for each in [threads.submit(attempt) for _ in range(2)]:
                each.result()

    def _load_twice(self, scene: Scene) -> None:
        if not self._server.engine.host.runs_procedures:
            raise Untried("only a procedure can be called from SQL.")
        with self._server.session(self._database, scratch=True) as session:
            for _ in range(2):
                self._call(scene, uuid.uuid4().hex).run(session)

    def _judge(self, scene: Scene, last_step: Callable[[Scene], None] | None) -> None:
        if last_step and scene.table not in self._faults:
            last_step(scene)
        if fault := self._faults.get(scene.table):
            raise Unmet(fault)
        query = self._placed(scene.query.format(town="cast(Town as nvarchar(40))", table=scene.table))
        found = run_script(self._server, self._database, query)
        expect([tuple(row) for row in found.rows] if found else [], list(scene.rows))
