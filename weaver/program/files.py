"""What a load does about its files: it lets the last one win a key, and keeps a ledger of those that it read.

The caller lists them in a working table, beside their rows. A version in the ledger counts only while the
table's bookmark has not gone back before that load's, so a reset or a reload reads the files again.
"""

from weaver.basics.files import SOURCE_FILE
from weaver.basics.states import ErrorNumber
from weaver.program import variables as v
from weaver.program.ledger import Ledger
from weaver.program.steps import Assign, Comment, Run, Step, Variable, when
from weaver.program.target import REASON, Target
from weaver.program.throwing import check
from weaver.program.vocabulary import Vocabulary
from weaver.project.companions import FILES
from weaver.project.model import Extract
from weaver.sql.types import BIGINT, INT, START_OF_TIME, Column, Relation, SqlType

_VERSION = Column("version", SqlType("varchar", 100))
_SEVERAL, _UNREAD = Variable("has_several_files", BIGINT), Variable("later_files", BIGINT)


def listing_columns(name: SqlType) -> list[Column]:
    """`place` is a file's among all, by name. One that is not read is listed if it outranks one that is."""
    note = Column("note", name)
    return [Column("name", name), _VERSION, Column("place", BIGINT), Column("is_read", INT), note]


def ledger_table(target: Target) -> Relation | None:
    if not (target.table.listed and target.table.header.incremental):
        return None
    [(_, type, _)] = target.named([SOURCE_FILE])
    columns = Column("source", type), Column("name", type), _VERSION, FILES.marker
    return Relation(FILES.of(target.name), columns)


class FileSteps:
    def __init__(self, target: Target, sql: Vocabulary, ledger: Ledger) -> None:
        self._target, self._sql, self._ledger, self._listed = target, sql, ledger, target.table.listed
        self._table = sql.table(found.name) if (found := ledger_table(target)) else ""
        self._file = sql.quote(SOURCE_FILE)

    def before_extracting(self) -> list[Step]:
        if not self._table:
            return []
        first, bookmark = self._sql.literal(START_OF_TIME), self._ledger.latest(self._ledger.id, v.BOOKMARK)
        reads_on = f"coalesce({v.RELOAD}, 0) = 0 and {v.RANGE_FROM} is null"
        return [Assign([v.EXTRACT_WINDOW], [f"coalesce(case when {reads_on} then {bookmark} end, {first})"])]

    def known(self, extract: Extract) -> str:
        """A query for each file in the ledger, with its version if that is not to be read again."""
        if not (self._table and extract.listing):
            return ""
        counts = f"{FILES.marker.name} <= {v.EXTRACT_WINDOW}"
        counts += f" and {v.EXTRACT_WINDOW} > {self._sql.literal(START_OF_TIME)}"
        return f"select name, case when {counts} then version end\n{self._rows_of(extract)}"

    def _rows_of(self, extract: Extract) -> str:
        return f"from {self._table}\nwhere source = {self._sql.literal(extract.source)}"

    def verify(self) -> list[Step]:
        fault = self._sql.literal(f"The bookmark of {self._ledger.id} went back as it read. Load it again.")
        test = f"case when {v.SINCE} < {v.EXTRACT_WINDOW}\n    then {fault} end"
        return check(ErrorNumber.FENCE_MOVED, test) if self._table else []

    def has_stored(self, alias: str = "") -> str:
        """Whether a row came from a file that this load reads."""
        return (
            "(" + "\n    or ".join(self._is_from(each, alias, "is_read = 1") for each in self._listed) + ")"
        )

    def _is_from(self, extract: Extract, alias: str, wanted: str) -> str:
        [file] = self._target.named([SOURCE_FILE])
        names = f"select name from {self._sql.work(extract.listing)} where {wanted}"
        return f"{self._sql.column(file, alias)} in ({names}){self._has_source(extract, alias)}"

    def _has_source(self, extract: Extract, alias: str) -> str:
        """Two Sources of a union may have files of the same name."""
        columns = self._target.named([self._target.table.source_column])
        return "".join(
            f" and {self._sql.column(c, alias)} = {self._sql.literal(extract.source)}" for c in columns
        )

    def settle(self) -> list[Step]:
        """After the body."""
        steps: list[Step] = []
        for extract in self._listed:
            values = {
                _SEVERAL: "case when sum(is_read) > 1 then 1 else 0 end",
                _UNREAD: "count(case when is_read = 0 then 1 end)",
                v.WARNING: f"coalesce({v.WARNING}, max(note))",
            }
            steps.append(
                Assign(list(values), list(values.values()), f"from {self._sql.work(extract.listing)}")
            )
            if self._target.key:
                steps += [
                    Comment("Of one key, the file that sorts last wins, even if an earlier load read it."),
                    when(_SEVERAL, then=[self._outrank(extract, self._sql.work("staging"), is_read=1)]),
                    when(
                        _UNREAD, then=[self._outrank(extract, self._sql.table(self._target.name), is_read=0)]
                    ),
                ]
        return steps

    def _outrank(self, extract: Extract, rivals: str, *, is_read: int) -> Step:
        sql, key, listing = self._sql, self._target.key, self._sql.work(extract.listing)
        columns = sql.listed(dict.fromkeys([*key, *self._target.named([SOURCE_FILE])]), "r")
        losers = f"""(
    select distinct {columns}
    from {sql.work("staging")} as r
    join {listing} as own on own.name = r.{self._file}{self._has_source(extract, "r")}
    join {rivals} as w on {sql.same(key, "w", "r")} and w.{self._file} <> r.{self._file}
    join {listing} as f on f.name = w.{self._file} and f.is_read = {is_read} and f.place > own.place
)"""
        match = f"{sql.same(key, 's', 't')} and s.{self._file} = t.{self._file} and t.{REASON.name} is null"
        return Run(sql.delete(sql.work("staging"), losers, match))

    def record(self) -> list[Step]:
        """After a clean load has moved the bookmark."""
        if not self._table:
            return []
        is_void = f"{FILES.marker.name} > {v.SINCE} or {v.LOADED} = 0"
        steps: list[Step] = [
            Comment("Note the version of each file that was read."),
            Run(f"update {self._table} set version = null\nwhere version is not null and ({is_void})"),
        ]
        for extract in self._listed:
            read = f"from {self._sql.work(extract.listing)} where is_read = 1"
            columns = f"source, name, version, {FILES.marker.name}"
            values = f"{self._sql.literal(extract.source)}, name, version, {v.BOOKMARK}"
            steps += [
                Run(f"delete {self._rows_of(extract)} and name in (select name {read})"),
                Run(f"insert into {self._table} ({columns})\nselect {values}\n{read}"),
            ]
        return steps
