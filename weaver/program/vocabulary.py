"""The statements of a load in standard SQL. An engine's dialect may override any of them."""

from collections.abc import Mapping, Sequence

from weaver.program import variables as v
from weaver.program.steps import Run, Step, Variable, when
from weaver.program.target import ROW_DELETED, ROW_INSERTED, ROW_UPDATED, Target
from weaver.sql.standard import StandardSql, wrapped
from weaver.sql.types import END_OF_TIME, MAX, Column, SqlType, TableName


class Vocabulary(StandardSql):
    grants_query: str | None = None  # schema, object, privilege, user or role, and whether it is denied
    signs_rows = False  # whether a keyed table stores `Row signature`
    rewrites_rows = False  # whether a changed row is deleted and inserted again

    def signature(self, target: Target) -> str:
        """A row's `Row signature`, on an engine that signs rows."""
        raise NotImplementedError

    def changed(self, target: Target) -> str:
        """True where the incoming row `s` differs from the stored row `t`."""
        return self.differ(target.compared, "s", "t")

    def differ(self, columns: Sequence[Column], left: str, right: str) -> str:
        """True where two rows differ at all in these columns, if only by case or trailing spaces."""
        pairs = ((self.column(column, left), self.column(column, right)) for column in columns)
        return " or ".join(map(" is distinct from ".join, pairs)) or "1 = 0"

    def exactly(self, value: str, type: SqlType) -> list[str]:
        """The terms of a GROUP BY that keeps apart the values which `differ`."""
        return [value]

    def work(self, name: str) -> str:
        """The name of a working table, which is private to one attempt."""
        return f"weaver_{name}"

    def staged_type(self, type: SqlType) -> SqlType:
        """A type that holds over-long values too, so that the load can name their column."""
        return SqlType("varchar" if type.is_text else "varbinary", MAX) if type.limit else type

    def stage(
        self, name: str, columns: Sequence[Column], query: str, count: Variable | None = None
    ) -> list[Step]:
        return [Run(f"create temporary table {self.work(name)} as\n{query}", count)]

    def adopt(self, name: str, columns: Sequence[Column], filled: str) -> list[Step]:
        """Stage the rows of a working table that the caller has filled, and that has the same columns."""
        return [Run(f"alter table {self.work(filled)} rename to {self.work(name)}")]

    def prepare_work(self) -> list[Step]:
        """The last point before a load may need its working tables."""
        return []

    def unstage(self, name: str) -> Step:
        """Make way for a working table to be staged again."""
        return Run(f"drop table if exists {self.work(name)}")

    def create_work(self, name: str, columns: Sequence[Column]) -> str:
        types = ", ".join(f"{self.column(column)} {self.column_type(column.type)}" for column in columns)
        return f"create temporary table {self.work(name)} ({types})"

    def fence(self, name: TableName) -> TableName:
        """The table that holds a table's fence."""
        return TableName(name.database, "_", "Fence")

    def written(self, target: Target, alias: str = "") -> dict[str, str]:
        """Each column that an insert sets, with its value."""
        stamps = dict.fromkeys([ROW_INSERTED, ROW_UPDATED], str(v.STAMP))
        stamps[ROW_DELETED] = self.literal(END_OF_TIME)
        stored = [column for column in target.stored(signed=self.signs_rows) if column not in target.identity]
        return {self.column(column): stamps.get(column) or self.column(column, alias) for column in stored}

    def updated(self, target: Target) -> str:
        """The assignments of an update from the row `s`."""
        kept = set(map(self.column, [ROW_INSERTED, ROW_DELETED, *target.key]))
        values = self.written(target, "s")
        return ",\n    ".join(f"{column} = {values[column]}" for column in values if column not in kept)

    def insert(self, target: Target, source: str) -> str:
        """Insert the rows of `from <source>`, with the load's stamp."""
        return self._insert(target, self.written(target), source)

    def _insert(self, target: Target, values: Mapping[str, str], source: str) -> str:
        into = f"insert into {self.table(target.name)} ({wrapped(values)})"
        return f"{into}\nselect {wrapped(values.values())}\nfrom {source}"

    def apply_changes(self, target: Target, changes: str) -> list[Step]:
        """Delete, update and insert, as each row of the working table says."""
        name, match = self.table(target.name), self.same(target.key, "s", "t")
        update = self.update(name, self.updated(target), changes, f"{match} and {acts('update')}")
        return [
            when(v.ROWS_DELETED, then=[Run(self.delete(name, changes, f"{match} and {acts('delete')}"))]),
            when(v.ROWS_UPDATED, then=[Run(update)]),
            when(v.ROWS_INSERTED, then=[Run(self.insert(target, f"{changes} as s\nwhere {acts('insert')}"))]),
        ]

    def delete(self, table: str, source: str, match: str) -> str:
        """Delete each row `t` that matches a row `s`."""
        return f"delete from {table} as t\nusing {source} as s\nwhere {match}"

    def update(self, table: str, assignments: str, source: str, match: str) -> str:
        """Update each row `t` that matches a row `s`."""
        return f"update {table} as t\nset {assignments}\nfrom {source} as s\nwhere {match}"

    def revise(self, table: str, values: Mapping[str, str], source: str, match: str) -> list[Step]:
        """The same as `update`, by whichever statements the engine is quickest with."""
        assignments = ",\n    ".join(f"{column} = {value}" for column, value in values.items())
        return [Run(self.update(table, assignments, source, match))]

    def throw_refusal(self) -> list[Step]:
        """How a load ends for a caller who does not read its outputs. Only a procedure has such callers."""
        return []


def acts(action: str) -> str:
    return f"s._weaver_action = '{action}'"
