"""An incremental table with no key: each load adds the rows that it read."""

from weaver.program import variables as v
from weaver.program.feeds import Rows
from weaver.program.steps import Comment, Copy, Step, when
from weaver.program.strategies.base import Strategy
from weaver.program.target import ROW_INSERTED


class Append(Strategy):
    is_rebuildable = can_reread = False

    def find_changes(self) -> list[Step]:
        return [self.count_staged(), *self.by_part(self.count_part), *self.guard_empty()]

    def write(self) -> list[Step]:
        if not (deletes := self.by_part(self.delete_part)):
            return self._insert()
        comment = Comment("Rows that come back with new stamps begin a new filling, for the table's readers.")
        return [comment, when(v.ROWS_DELETED, then=[*deletes, Copy(v.FILLED, v.STAMP)]), *self._insert()]

    def _insert(self) -> list[Step]:
        write = [self.insert_staged()]
        if not self.target.fed:
            return list(write)
        if self.feed.is_staged:
            return self.feed.around(write, [Rows(self.target.fed, self.staged_rows())], [])
        written = f"{self.table} as s\nwhere {self.sql.column(ROW_INSERTED, 's')} = {v.STAMP}"
        return self.feed.around(write, [], [Rows(self.target.fed, written)])


class FileAppend(Append):
    """A file that is read again takes the place of its own rows."""

    can_reread = True
