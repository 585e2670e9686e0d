"""Append-only, keyed and `auto` tables that follow a source by clock, cursor or file, and each other."""

from contextlib import suppress

from tests.support.datasets import dataset, source
from weaver.errors import DatabaseError

ROWS = 200
DROP = "_ignore/drop"
TABLES = ("Log.Weighing", "Log.Copy", "Log.Last", "Log.Numbered", "Log.Filed")
TABLES += ("Keep.Bin", "Keep.Copy", "Keep.Last", "Keep.Auto")
_TOTALS = ("Keep.Total", "Keep.Racer")
_TOTAL = "select Kilos, count(*) as Bins from {} where Kilos >= 0 group by Kilos"

_APPEND = "Incremental: true\nSchema: {Id: int, Kilos: int}"
_KEYED = f"Primary key: Id\n{_APPEND}"
_COLUMNS = "Columns: {Id: int, Kilos: int}"
_OUTSIDE = "\nDependencies: []"
_KEPT = """
History: true
Checks: {Not thirteen: {Rule: Kilos % 1000 <> 13, Otherwise: quarantine}}
Audits: Keep.InStep"""
# One statement, so that it sees one moment.
_OUT_OF_STEP = """
    select Id from Keep.Bin as b
    where not exists (
        select 1 from Keep.Bin_History as h where h.Id = b.Id and h.Kilos = b.Kilos and h.[Is current] = 1)
    union all
    select Id from Keep.Bin_History as h
    where h.[Is current] = 1
        and not exists (select 1 from Keep.Bin as b where b.Id = h.Id and b.Kilos = h.Kilos)"""
_PASSED = "(select * from Feed.Bin where Kilos % 1000 <> 13) as passed"
_CHANGED = "Changed > {{DELTA_CUTOFF}}"


class Mill:
    def __init__(self, estate, monkeypatch):
        monkeypatch.setenv("WEAVER_SOURCE_DROP", str(estate.folder / DROP))
        self._estate, self._rounds = estate, 0
        estate.feed("Number", "N int", ", ".join(f"({n})" for n in range(ROWS)))
        estate.feed("Weighing", "Id int, Kilos int, Changed datetime2(6)")
        estate.feed("Bin", "Id int, Kilos int, Changed datetime2(6)")
        estate.table(
            "Log.Weighing", _APPEND + _OUTSIDE, f"select Id, Kilos from Feed.Weighing where {_CHANGED}"
        )
        estate.table(
            "Keep.Bin",
            _KEYED + _OUTSIDE + _KEPT,
            f"""select Id, Kilos from Feed.Bin where {_CHANGED} and Kilos >= 0
            select Id from Feed.Bin where {_CHANGED} and Kilos < 0""",
        )
        for name, parent, header in [
            ("Log.Copy", "Log.Weighing", _APPEND),
            ("Log.Last", "Log.Copy", _APPEND),
            ("Keep.Copy", "Keep.Bin", f"{_KEYED}\nHandle deletes: Keep.Bin"),
            ("Keep.Last", "Keep.Copy", f"{_KEYED}\nHandle deletes: Keep.Copy"),
        ]:
            estate.table(
                name,
                header,
                f"select Id, Kilos from {parent} where [Row update datetime] > {{{{DELTA_CUTOFF}}}}",
            )
        source(estate, "Feed.Weighing", "Feed.Weighing", "Cursor: Id", _COLUMNS)
        dataset(estate, "Log.Numbered", "Feed.Weighing", "Incremental strategy: append")
        files = f"Source ID: Drop.Weighing\nConnection: DROP\nFiles: '*.csv'\n{_COLUMNS}"
        estate.write("Warehouse/Mill/sources/Drop.Weighing.yml", files)
        dataset(estate, "Log.Filed", "Drop.Weighing", "Incremental strategy: append")
        estate.document("Assumption", "Keep.InStep", "", _OUT_OF_STEP)
        auto = "Incremental: auto\nPrimary key: "
        estate.table(
            "Keep.Auto",
            f"{auto}Id",
            "select b.Id, b.Kilos from Keep.Bin as b join Log.Weighing as w on w.Id = b.Id",
        )
        for name in _TOTALS:
            estate.table(name, f"{auto}Kilos", _TOTAL.format("Keep.Auto"))
        estate.build()

    def race(self):
        """Load one `auto` table as a caller from SQL does, whatever is happening to its input."""
        with suppress(DatabaseError):
            self._estate.call("Keep.Racer")

    def change(self):
        """New rows in both sources, and a few of the last round's bins refilled or withdrawn."""
        first, self._rounds = self._rounds * ROWS, self._rounds + 1
        self._estate.write(
            f"{DROP}/{first}.csv", "Id,Kilos\n" + "".join(f"{first + n},{n}\n" for n in range(ROWS))
        )
        last_round = f"Id >= {first - ROWS} and Id < {first}"
        refilled = f"{last_round} and Id % 20 = 0"
        self._estate.query(f"""
            insert into Feed.Weighing select {first} + N, N, sysutcdatetime() from Feed.Number;
            insert into Feed.Bin select {first} + N, N, sysutcdatetime() from Feed.Number;
            update Feed.Bin set Kilos = Kilos + 1000, Changed = sysutcdatetime() where {refilled};
            update Feed.Bin set Kilos = -1, Changed = sysutcdatetime() where {last_round} and Id % 100 = 1
        """)

    def check(self):
        """Every table equals its source, and the counts on record add up to its rows."""
        estate = self._estate
        counted = dict(
            estate.query(
                """select concat([Schema name], '.', [Object name]), sum([Rows inserted] - [Rows deleted])
                from [_].[LoadStatistic] group by [Schema name], [Object name]""",
                estate.catalogue,
            )
        )
        for table in TABLES:
            origin = "Feed.Weighing" if table.startswith("Log") else _PASSED
            rows = estate.query(f"select Id, Kilos from {table} order by Id")
            assert rows == estate.query(f"select Id, Kilos from {origin} where Kilos >= 0 order by Id"), table
            assert counted[table] == len(rows) > 0, table
        for table in _TOTALS:
            rows = estate.query(f"select Kilos, Bins from {table}")
            assert sorted(rows) == sorted(estate.query(_TOTAL.format(_PASSED))), table
        self.check_companions()
        assert self.count("Workflow") == self.count("WorkflowEvent", "[Event] = 'ended'")

    def check_companions(self):
        """At any moment, a table's rows, history and quarantine are those of its position."""
        bookmark = "(select [Bookmark datetime] from [_].[Bookmark] where [Object name] = 'Bin')"
        faults = self._estate.query(f"""
            {_OUT_OF_STEP}
            union all
            select Id from Keep.Bin_History group by Id
            having count(*) <> max(Version) or count(*) <> count(distinct Kilos)
            union all
            select f.Id from Feed.Bin as f
            left join Keep.Bin as b on b.Id = f.Id and b.Kilos = f.Kilos
            left join Keep.Bin_Quarantine as q on q.Id = f.Id
            where f.Kilos >= 0 and case when f.Changed <= {bookmark} then 1 else 0 end
                <> case when b.Id is null and q.Id is null then 0 else 1 end
            union all
            select Id from Keep.Bin_Quarantine group by Id having count(*) > 1
            union all
            select count(*) from Log.Filed
            having count(*) <> {ROWS} * (select count(*) from [_].[Log.Filed files])
            union all
            select count(*) from Log.Numbered
            having count(*) <> (
                select isnull(max([To number]) + 1, 0) from [_].[Cursor] where [Object name] = 'Numbered')""")
        assert faults == []

    def count(self, table, where="1 = 1"):
        return self._estate.query(
            f"select count(*) from [_].[{table}] where {where}", self._estate.catalogue
        )[0][0]
