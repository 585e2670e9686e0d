"""The project whose life is played, and the rows that each of its tables should hold.

    Feed.Sack -+-> Grain.Sack (full) ---+-> Grain.Heavy (view) -> Grain.Total (full)
               |                        |                      -> Grain.Weight (auto)
               |                        +-> Grain.Arrival (append-only)
               +-> Grain.Recent (incremental) -> Grain.Copy (incremental, with Handle deletes)
               |                              -> Grain.Mirror (auto)
               +-> Raw.Feed_Sack -> Core.Sack (a Dataset)
               +-> Raw.Feed_Stamp -> Core.Stamp (by a Cursor on the stamp)
               +-> Grain.Number (append-only, by a Cursor on the ID)
    Its rows as files -> Core.Filed (merge), Core.Listed (append)

Where the engine reads across databases, a second item has its own Arrival, Copy and Weight, by shortcuts.
"""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from tests.support.building import add_bakery
from tests.support.datasets import dataset, source


class Sack(NamedTuple):
    kilos: int
    field: int  # it never changes, so an append-only table can keep it
    changed: datetime
    is_gone: bool = False


class Design(NamedTuple):
    """All that an edit can change. Each is one of `CHOICES`."""

    sack_kilos: int = 1  # a factor, as are the next four
    sack_field: int = 1
    heavy_kilos: int = 1
    recent_kilos: int = 1
    arrival_field: int = 1
    sack_extra: bool = False  # a column that no reader uses
    recent_extra: bool = False
    sack_key: str = "int"  # one way it is widened, and the other way recreated
    sack_filter: bool = False


CHOICES = {int: (1, 10, 100), bool: (False, True), str: ("int", "bigint")}
SOURCE = "Id int, Kilos int, Field int, Changed datetime2(6), Gone int"
DROP, FILES = "_ignore/drop", 3
WINDOW = "Changed >= {{DELTA_CUTOFF}}"


class Table(NamedTuple):
    root: str  # the table that reads the source for it
    columns: str
    rows: object  # (design, the source's live sacks) -> rows
    appends: bool = False


def _sacks(design, sacks):
    return {id: sack for id, sack in sacks.items() if not (design.sack_filter and id % 3 == 0)}


def _sack(design, sacks):
    return [
        (id, s.kilos * design.sack_kilos, s.field * design.sack_field)
        for id, s in _sacks(design, sacks).items()
    ]


def _recent(design, sacks):
    return [(id, sack.kilos * design.recent_kilos) for id, sack in sacks.items()]


def _total(design, sacks):
    rows = _sack(design, sacks)
    return [(len(rows), sum(kilos for _, kilos, _ in rows) * design.heavy_kilos)]


def _weight(design, sacks):
    return list(Counter(kilos * design.heavy_kilos for _, kilos, _ in _sack(design, sacks)).items())


def _arrival(design, sacks):
    return [(id, field * design.arrival_field) for id, _, field in _sack(design, sacks)]


def _bakery_arrival(design, sacks):
    return [(id, field) for id, _, field in _sack(design, sacks)]


TABLES = {
    "Mill/Grain.Sack": Table("Grain.Sack", "Id, Kilos, Field", _sack),
    "Mill/Grain.Total": Table("Grain.Sack", "Sacks, Kilos", _total),
    "Mill/Grain.Arrival": Table("Grain.Sack", "Id, Field", _arrival, appends=True),
    "Mill/Grain.Recent": Table("Grain.Recent", "Id, Kilos", _recent),
    "Mill/Grain.Copy": Table("Grain.Recent", "Id, Kilos", _recent),
    "Mill/Core.Sack": Table("Core.Sack", "Id, Kilos", lambda _, sacks: _recent(Design(), sacks)),
    **{
        f"Mill/{name}": Table(name, "Id, Kilos", lambda _, sacks: _recent(Design(), sacks))
        for name in ("Core.Stamp", "Core.Filed", "Core.Listed")
    },
    "Mill/Grain.Number": Table(
        "Grain.Number", "Id, Field", lambda _, sacks: _bakery_arrival(Design(), sacks), appends=True
    ),
    "Mill/Grain.Weight": Table("Grain.Sack", "Kilos, Sacks", _weight),
    "Mill/Grain.Mirror": Table("Grain.Recent", "Id, Kilos", _recent),
    "Bakery/Dough.Weight": Table("Grain.Sack", "Kilos, Sacks", _weight),
    "Bakery/Dough.Arrival": Table("Grain.Sack", "Id, Field", _bakery_arrival, appends=True),
    "Bakery/Dough.Copy": Table("Grain.Recent", "Id, Kilos", _recent),
}


def create(estate):
    """The files that no edit changes. Gives each item's target."""
    estate.configure(execution={"run": {"warehouse_concurrency": 1}})  # so that a seed tells one story
    estate.feed("Sack", SOURCE)
    source(
        estate,
        "Feed.Sack",
        "Feed.Sack",
        "Natural key: Id",
        f"Increment filter: {WINDOW}",
        "Static filter: Gone = 0",
    )
    dataset(estate, "Core.Sack", "Feed.Sack", "Handle deletes: true", "Delete scope: all keys")
    source(estate, "Feed.Stamp", "Feed.Sack", "Natural key: Id", "Cursor: Changed", "Static filter: Gone = 0")
    dataset(estate, "Core.Stamp", "Feed.Stamp", "Handle deletes: true")
    estate.table(
        "Grain.Number",
        "Incremental: true\nDependencies: []\nCursor: select max(Id) from Feed.Sack",
        "select Id, Field from Feed.Sack where Id > isnull({{CURSOR_FROM}}, 0) and Id <= {{CURSOR_TO}}",
    )
    for name, key, strategy in [
        ("Filed", "Natural key: Id", "merge\nHandle deletes: true"),
        ("Listed", "", "append"),
    ]:
        keys = f"Connection: DROP\nFiles: '*.csv'\nColumns: {{Id: int, Kilos: int}}\n{key}"
        estate.write(f"Warehouse/Mill/sources/Drop.{name}.yml", f"Source ID: Drop.{name}\n{keys}")
        dataset(estate, f"Core.{name}", f"Drop.{name}", f"Incremental strategy: {strategy}")
    drop_files(estate, {})
    estate.table(
        "Grain.Total", "", "select count(*) as Sacks, coalesce(sum(Kilos), 0) as Kilos from Grain.Heavy"
    )
    _copy(estate, "Grain.Copy", "Grain.Recent", "Mill")
    _weights(estate, "Grain.Weight", "Grain.Heavy", "Mill")
    estate.table("Grain.Mirror", "Primary key: Id\nIncremental: auto", "select Id, Kilos from Grain.Recent")
    if not estate.server.reads_across_databases:
        return {"Mill": estate.target}
    bakery = add_bakery(
        estate, {"Mill.Sack": "Grain.Sack", "Mill.Recent": "Grain.Recent", "Mill.Heavy": "Grain.Heavy"}
    )
    _weights(estate, "Dough.Weight", "Mill.Heavy", "Bakery")
    _follow_inserts(estate, "Dough.Arrival", "Mill.Sack", 1, "Bakery")
    _copy(estate, "Dough.Copy", "Mill.Recent", "Bakery")
    return {"Mill": estate.target, "Bakery": bakery}


def drop_files(estate, sacks):
    """A file is written only when its rows change, so that loads can pass over the others."""
    for number in range(FILES):
        rows = [f"{id},{s.kilos}\n" for id, s in sacks.items() if id % FILES == number and not s.is_gone]
        file, text = estate.folder / DROP / f"{number}.csv", "".join(["Id,Kilos\n", *rows])
        if not file.exists() or file.read_text() != text:
            estate.write(file, text)


def write(estate, design):
    estate.table(
        "Grain.Sack",
        "Primary key: Id\nDependencies: []",
        f"""select cast(Id as {design.sack_key}) as Id, Kilos * {design.sack_kilos} as Kilos,
            Field * {design.sack_field} as Field {", Id + 1 as Extra" * design.sack_extra}
        from Feed.Sack where Gone = 0 {"and Id % 3 <> 0" * design.sack_filter}""",
    )
    estate.table(
        "Grain.Recent",
        "Primary key: Id\nIncremental: true\nDependencies: []",
        f"""select Id, Kilos * {design.recent_kilos} as Kilos {", Field" * design.recent_extra}
        from Feed.Sack where {WINDOW} and Gone = 0;
        select Id from Feed.Sack where {WINDOW} and Gone = 1""",
    )
    estate.view("Grain.Heavy", f"select Id, Kilos * {design.heavy_kilos} as Kilos from Grain.Sack")
    _follow_inserts(estate, "Grain.Arrival", "Grain.Sack", design.arrival_field, "Mill")


def _follow_inserts(estate, name, parent, factor, item):
    window = "[Row insert datetime] > {{DELTA_CUTOFF}}"
    body = f"select Id, Field * {factor} as Field from {parent} where {window}"
    estate.table(name, "Incremental: true", body, item)


def _copy(estate, name, parent, item):
    body = f"select Id, Kilos from {parent} where [Row update datetime] > {{{{DELTA_CUTOFF}}}}"
    estate.table(name, f"Primary key: Id\nIncremental: true\nHandle deletes: {parent}", body, item)


def _weights(estate, name, parent, item):
    body = f"select Kilos, count(*) as Sacks from {parent} group by Kilos"
    estate.table(name, "Primary key: Kilos\nIncremental: auto", body, item)
