"""`weaver demo`: the example project, taken through a change on local DuckDB."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from weaver.basics.report import Report
from weaver.errors import BuildError, CommandError, ValidationError, writing
from weaver.operations.build import build
from weaver.operations.init import copy_example, is_unused
from weaver.operations.load import load
from weaver.operations.query import query, read_script
from weaver.operations.scope import CONFIGURATION, find_scope
from weaver.operations.test import test
from weaver.project.model import Shortcut, Validation
from weaver.project.reader import read_project
from weaver.run.observer import Observer

_MARKER = ".weaver-demo"
_NOTICE = "weaver demo made this folder. Running it here again restores its files, and empties .weaver.\n"
_AT_THE_TILL = "select BookingNo, FilmNo, Hall, Seats, Status from Till.Booking order by BookingNo"
_LOADED = "select [Booking no], [Film no], Hall, Seats from Sales.Booking order by [Booking no]"


class Exhibit(NamedTuple):
    caption: str
    columns: list[str]
    rows: list[Any]


@dataclass(frozen=True)
class DemoStep(Report):
    title: str
    command: str  # what a user would type to do the same
    exhibits: list[Exhibit]

    def to_mapping(self) -> dict[str, Any]:
        return super().to_mapping() | {"exhibits": [each._asdict() for each in self.exhibits]}


def play(folder: Path, session: Observer) -> Iterator[DemoStep]:
    """Each step runs when the iterator reaches it."""
    _write_project(folder)
    demo = _Demo(folder, session)
    yield demo.run_script("A box office takes four bookings", "open.sql")
    yield demo.build("Build makes the tables, and a load for each")
    yield demo.load("The first load reads everything")
    yield demo.run_script("Booking 101 grows, 102 is cancelled and 105 is new", "change.sql")
    yield demo.load(
        "The next load reads only the changes, and the auto tables follow them",
        caption="No film changed, and Raw keeps only the latest extract, so it empties",
    )
    yield demo.load("With no change, no row is written, and the auto tables run no query", show_rows=False)
    yield demo.test("A Test and an Assumption check the result")


def _write_project(folder: Path) -> None:
    with writing(folder):
        if not (is_unused(folder) or (folder / _MARKER).is_file()):
            raise CommandError(
                f"{folder} has files in it, and is not an earlier demo. Name a new or empty folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).write_text(_NOTICE)
        if (folder / ".weaver").exists():
            shutil.rmtree(folder / ".weaver")
        copy_example("cinema", folder)


class _Demo:
    def __init__(self, folder: Path, session: Observer) -> None:
        self.folder = folder
        # Both are given explicitly, so that no setting can point the demo at a real warehouse.
        self.place: dict[str, Any] = {
            "workspace_config": folder / CONFIGURATION,
            "connection": f"duckdb:{folder.resolve() / '.weaver'}",
            "session": session,
        }
        self.scope = find_scope(**self.place)

    def _rows(self, caption: str, warehouse: str, select: str) -> Exhibit:
        columns, rows = query(self.scope, f"Warehouse/{warehouse}", select) or ((), ())
        return Exhibit(caption, list(columns), list(rows))

    def run_script(self, title: str, name: str) -> DemoStep:
        query(self.scope, "Warehouse/BoxOffice", read_script(self.folder / "box-office" / name))
        rows = self._rows("Till.Booking, the outside source", "BoxOffice", _AT_THE_TILL)
        return DemoStep(title, f"weaver query Warehouse/BoxOffice --file box-office/{name}", [rows])

    def build(self, title: str) -> DemoStep:
        result = build(self.folder, **self.place)
        if not result.succeeded:
            raise BuildError(result.errors[0]["message"])
        graph = [
            [id.local, ", ".join(parent.local for parent in each.parents), each.path.split("/", 2)[2]]
            for id, each in read_project(self.folder, "tsql").objects.items()
            if not isinstance(each, Shortcut | Validation)
        ]
        return DemoStep(title, "weaver build", [Exhibit("", ["Object", "Reads", "File"], graph)])

    def load(self, title: str, *, caption: str = "", show_rows: bool = True) -> DemoStep:
        counts = []
        for node in load(**self.place).nodes:
            if rows := node.rows:
                moved = (rows.rows_read, rows.rows_inserted, rows.rows_updated, rows.rows_deleted)
                bookmark = (rows.bookmark_datetime or "")[:23].replace("T", " ")
                counts.append([node.logical_id.rpartition("/")[2], *moved, bookmark, node.refresh or ""])
        exhibits = [
            Exhibit(caption, ["Table", "Read", "Inserted", "Updated", "Deleted", "Bookmark", "Auto"], counts)
        ]
        if show_rows:
            exhibits.append(self._rows("Sales.Booking now holds", "Cinema", _LOADED))
        return DemoStep(title, "weaver load", exhibits)

    def test(self, title: str) -> DemoStep:
        report = test(**self.place)
        if not report.succeeded:
            raise ValidationError(f"A validation did not pass. Run weaver test in {self.folder}.")
        results = [[n.logical_id.rpartition("/")[2], n.kind.capitalize(), n.status] for n in report.nodes]
        return DemoStep(title, "weaver test", [Exhibit("", ["Validation", "Kind", "Result"], results)])
