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
from weaver.project.companions import FILES, QUARANTINE
from weaver.project.model import Extract
from weaver.sql.types import BIGINT, START_OF_TIME, Column, Relation, SqlType

_VERSION = Column("version", SqlType("varchar", 100))
_FILES = Variable("files_read", BIGINT)
_SEVERAL = Variable("has_several_files", BIGINT)


def listing_columns(name: SqlType) -> list[Column]:
    """A row for each file that was read, and one for any warning."""
    return [Column("name", name), _VERSION, Column("warning", name)]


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
        """A query for the name and version of each file that is not to be read again."""
        if not (self._table and extract.listing):
            return ""
        counts = f"{FILES.marker.name} <= {v.EXTRACT_WINDOW}"
        counts += f" and {v.EXTRACT_WINDOW} > {self._sql.literal(START_OF_TIME)}"
        return f"select name, version\n{self._rows_of(extract)} and {counts}"

    def _rows_of(self, extract: Extract) -> str:
        return f"from {self._table}\nwhere source = {self._sql.literal(extract.source)}"

    def verify(self) -> list[Step]:
        fault = self._sql.literal(f"The bookmark of {self._ledger.id} went back as it read. Load it again.")
        test = f"case when {v.SINCE} < {v.EXTRACT_WINDOW}\n    then {fault} end"
        return check(ErrorNumber.FENCE_MOVED, test) if self._table else []

    def has_stored(self, alias: str = "") -> str:
        """Whether a row came from a file that this load reads."""
        return "(" + "\n    or ".join(self._is_from(each, alias) for each in self._listed) + ")"

    def _is_from(self, extract: Extract, alias: str) -> str:
        [file] = self._target.named([SOURCE_FILE])
        names = f"select name from {self._sql.work(extract.listing)} where name is not null"
        return f"{self._sql.column(file, alias)} in ({names}){self._has_source(extract, alias)}"

    def _has_source(self, extract: Extract, alias: str) -> str:
        """Two Sources of a union may have files of the same name."""
        columns = self._target.named([self._target.table.source_column])
        return "".join(
            f" and {self._sql.column(c, alias)} = {self._sql.literal(extract.source)}" for c in columns
        )

    def settle(self) -> list[Step]:
        """After the body."""
        sql, steps, target = self._sql, list[Step](), self._target
        earlier = [target.name] if self._table else []
        earlier += [QUARANTINE.of(target.name)] if self._table and target.table.has_quarantine else []
        for extract in self._listed:
            values = {
                _FILES: "count(name)",
                _SEVERAL: "case when count(name) > 1 then 1 else 0 end",
                v.WARNING: f"coalesce({v.WARNING}, max(warning))",
            }
            steps.append(Assign(list(values), list(values.values()), f"from {sql.work(extract.listing)}"))
            if target.key:
                is_unread = f"\n        and not ({self._is_from(extract, 'w')})"
                stored = [self._outrank(extract, sql.table(each), is_unread) for each in earlier]
                steps += [
                    Comment("Of one key, the file that sorts last wins, even if an earlier load read it."),
                    when(_SEVERAL, then=[self._outrank(extract, sql.work("staging"))]),
                    *([when(_FILES, then=stored)] if stored else []),
                ]
        return steps

    def _outrank(self, extract: Extract, rivals: str, only: str = "") -> Step:
        """Drop each staged row `r` for which there is a winner `w`."""
        sql, key, staging = self._sql, self._target.key, self._sql.work("staging")
        columns = sql.listed(dict.fromkeys([*key, *self._target.named([SOURCE_FILE])]), "r")
        losers = f"""(
    select distinct {columns}
    from {staging} as r
    join {rivals} as w on {sql.same(key, "w", "r")}
    where w.{self._file} > {sql.by_code_point(f"r.{self._file}")}{self._has_source(extract, "r")}{only}
)"""
        match = f"{sql.same(key, 's', 't')} and s.{self._file} = t.{self._file} and t.{REASON.name} is null"
        return Run(sql.delete(staging, losers, match))

    def record(self) -> list[Step]:
        """After a clean load has moved the bookmark."""
        if not self._table:
            return []
        is_void = f"{FILES.marker.name} > {v.SINCE} or {v.LOADED} = 0"
        steps: list[Step] = [
            Comment("Note the version of each file that was read."),
            Run(f"delete from {self._table}\nwhere {is_void}"),
        ]
        for extract in self._listed:
            read = f"from {self._sql.work(extract.listing)} where name is not null"
            columns = f"source, name, version, {FILES.marker.name}"
            values = f"{self._sql.literal(extract.source)}, name, version, {v.BOOKMARK}"
            steps += [
                Run(f"delete {self._rows_of(extract)} and name in (select name {read})"),
                Run(f"insert into {self._table} ({columns})\nselect {values}\n{read}"),
            ]
        return steps
