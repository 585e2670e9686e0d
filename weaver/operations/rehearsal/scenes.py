"""A small project with each kind of load, and the rows that each table has to end with.

It is built, loaded, changed, built and loaded again. `Scratch` stands for the schema.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from weaver.engines.session import Row
from weaver.operations.rehearsal.trials import TOWNS, Trial

LODZ, TOKYO, HELLO = TOWNS
# Id, Town and Seats. There are enough of them for a few changes to be a small share.
FIRST = [(1, LODZ, 10), (2, TOKYO, 20), (3, HELLO, 30), *((id, f"Town {id}", 1) for id in range(100, 200))]
# Then the seats of the second change, the third is cancelled, and these arrive.
LATER = [(4, LODZ + TOKYO, -5), (5, None, 50)]
_NOW = [(1, LODZ, 10), (2, TOKYO, 25), (4, LODZ + TOKYO, -5)]
_ALL = [(1, LODZ, 10), (2, TOKYO, 20), (3, HELLO, 30), (4, LODZ + TOKYO, -5)]

AUDITED = "Audited"  # the one table whose second load is meant to be refused
_FEED = "select Id, Town, Seats from Scratch.Feed"
_KEPT = f"{_FEED} where Gone = 0 and Town is not null"
_NEW = "Changed > {{DELTA_CUTOFF}}"
_OUTSIDE = "Dependencies: []\n"


class Scene(NamedTuple):
    trial: Trial
    table: str
    header: str
    body: str
    rows: Sequence[Row]  # those with an Id below 100
    query: str = "select Id, {town}, Seats from Scratch.{table} where Id < 100 order by Id, Seats"
    later: tuple[str, str] | None = None  # what the second Build replaces in its file
    others: Sequence[tuple[str, str]] = ()  # more files, by their paths

    def files(self, *, later: bool) -> dict[str, str]:
        prose = "Description: Part of a rehearsal.\nLineage: Made up."
        text = f"/*\nTable ID: Scratch.{self.table}\n{prose}\n{self.header}\n*/\n{self.body}\n"
        text = text.replace(*self.later) if later and self.later else text
        return ({f"Scratch.{self.table}.sql": text} if self.body else {}) | dict(self.others)


def _kind(name: str, holds: str, which: str) -> Trial:
    return Trial(name, holds, f"{which} will fail, or give wrong rows.")


_NONE_OWED = """/*
Assumption ID: Scratch.NoneOwed
Description: Part of a rehearsal.
*/
select Id from Scratch.Audited where Seats < 0
"""


_APPENDS = f"{_OUTSIDE}Incremental: true"
_ARRIVED = f"{_FEED} where Arrived > {{{{DELTA_CUTOFF}}}} and Town is not null"
_ALL_COLUMNS = "select Id, {town}, Seats"
SCENES = [
    Scene(
        _kind("Replace", "A table with no key is replaced.", "Full tables with no key"),
        "Replaced",
        _OUTSIDE,
        _KEPT,
        _NOW,
    ),
    Scene(
        _kind("Full merge", "Rows are inserted, updated and deleted by a text key.", "Keyed tables"),
        "Keyed",
        f"{_OUTSIDE}Primary key: Town",
        _KEPT,
        _NOW,
    ),
    Scene(
        _kind("Append", "New rows are appended once.", "Append-only tables"),
        "Appended",
        _APPENDS,
        _ARRIVED,
        _ALL,
    ),
    Scene(
        _kind("Incremental", "A window of changes and deletes is merged.", "Keyed incremental tables"),
        "Merged",
        f"{_APPENDS}\nPrimary key: Id",
        f"{_KEPT} and {_NEW};\nselect Id from Scratch.Feed where Gone = 1 and {_NEW}",
        _NOW,
    ),
    Scene(
        _kind("Auto", "An auto table follows the changes of its input.", "Tables with Incremental: auto"),
        "Followed",
        "Primary key: Id\nIncremental: auto",
        "select Id, max(Town) as Town, sum(Seats) as Seats from Scratch.Keyed group by Id",
        _NOW,
    ),
    Scene(
        _kind("History", "Each version of a row is kept.", "Tables with History"),
        "Kept",
        f"{_OUTSIDE}Primary key: Id\nHistory: true",
        _KEPT,
        sorted([*_ALL, (2, TOKYO, 25)]),
        f"{_ALL_COLUMNS} from Scratch.Kept_History where Id < 100 order by Id, Seats",
    ),
    Scene(
        _kind("Quarantine", "A row that fails a check waits.", "Tables with Checks"),
        "Checked",
        f"{_OUTSIDE}Primary key: Id\nChecks:\n  Positive: {{Rule: Seats > 0, Otherwise: quarantine}}",
        _KEPT,
        _NOW[2:],
        f"{_ALL_COLUMNS} from Scratch.Checked_Quarantine",
    ),
    Scene(
        _kind("Audit", "An audit inside the load's transaction undoes it.", "Tables with Audits"),
        AUDITED,
        f"{_OUTSIDE}Primary key: Id\nAudits: [Scratch.NoneOwed]",
        _KEPT,
        _ALL[:3],
        others=[("assumptions/Scratch.NoneOwed.sql", _NONE_OWED)],
    ),
    Scene(
        _kind(
            "Rejects", "A bad row is set aside, also after the table has changed.", "Tables that reject rows"
        ),
        "Strict",
        f"{_OUTSIDE}Primary key: Id\nNot null: [Town]",
        "select Id, nullif(Town, 'Town 100') as Town, Seats from Scratch.Feed",
        [(5, None, 50, 0)],
        f"{_ALL_COLUMNS}, Gone from Scratch.Strict_Reject where Id < 100",
        later=("Seats from", "Seats, Gone from"),
    ),
    Scene(
        _kind("Cursor", "Rows are read on from a growing number.", "Tables with a Cursor"),
        "Numbered",
        f"{_APPENDS}\nCursor: select max(Id) from Scratch.Feed where Id < 5",
        f"{_FEED} where Id > coalesce({{{{CURSOR_FROM}}}}, 0) and Id <= {{{{CURSOR_TO}}}}",
        _ALL,
    ),
    Scene(
        _kind("File", "A seed's rows are loaded from its file.", "Seeds and Files"),
        "Seeded",
        "",
        "",
        _ALL[:3],
        others=[
            (
                "seeds/Scratch.Seeded.csv",
                "Id,Town,Seats\n" + "".join("{},{},{}\n".format(*r) for r in _ALL[:3]),
            )
        ],
    ),
    Scene(
        Trial(
            "Widening",
            "A table with an Identity is widened, and its numbers stay unique.",
            "A Build that widens such a table will fail, or its numbers will repeat.",
        ),
        "Widened",
        f"{_OUTSIDE}Primary key: Id\nIdentity: Line\nSchema: {{Id: int, Seats: int}}",
        "select Id, Seats from Scratch.Feed",
        [(len(FIRST) + len(LATER),) * 2],
        "select count(*), count(distinct Line) from Scratch.Widened",
        later=("Seats: int", "Seats: bigint"),
    ),
    Scene(
        Trial(
            "Zoned times",
            "A time with an offset is stored as a time.",
            "Such a column would be inferred as text. Cast it to datetime2(6).",
        ),
        "Zoned",
        _OUTSIDE,
        "select cast('2030-01-02' as datetime2(6)) at time zone 'UTC' as Seen",
        [(datetime(2030, 1, 2),)],
        "select Seen from Scratch.Zoned",
    ),
]
# These are loaded in ways of their own.
RIVALS = Scene(
    Trial("Rival attempts", "Of two attempts at one load, one applies.", "A load could be applied twice."),
    "Raced",
    _APPENDS,
    _ARRIVED,
    [(1, LODZ, 10), (2, TOKYO, 25), (3, HELLO, 30), (4, LODZ + TOKYO, -5)],
)
TWICE = Scene(
    Trial(
        "One connection",
        "A second load runs on the connection of the first.",
        "A caller in SQL has to connect again for each load.",
    ),
    "Twice",
    f"{_OUTSIDE}Primary key: Id",
    _KEPT,
    _NOW,
)
RANGE = Scene(
    _kind("Range", "A range is made equal to the query, and the rest stays.", "Loads with --from and --to"),
    "Ranged",
    f"{_APPENDS}\nRange by: Id",
    f"{_ARRIVED} and Gone = 0",  # the third is cancelled, but lies outside the range
    RIVALS.rows,
)
RELOAD = Scene(
    _kind("Reload", "A table is emptied and filled in one transaction.", "Loads with --reload"),
    "Reloaded",
    _APPENDS,
    _ARRIVED,
    RIVALS.rows,
)
