"""An incremental table with no key: each load adds the rows that it read."""

from weaver.program import variables as v
from weaver.program.feeds import Rows
from weaver.program.steps import Step
from weaver.program.strategies.base import Strategy
from weaver.program.target import ROW_INSERTED


class Append(Strategy):
    is_rebuildable = can_reread = False

    def find_changes(self) -> list[Step]:
        return [self.count_staged(), *self.guard_empty()]

    def write(self) -> list[Step]:
        write = [self.insert_staged()]
        if not self.target.fed:
            return list(write)
        if self.feed.is_staged:
            return self.feed.around(write, [Rows(self.target.fed, self.staged_rows())], [])
        written = f"{self.table} as s\nwhere {self.sql.column(ROW_INSERTED, 's')} = {v.STAMP}"
        return self.feed.around(write, [], [Rows(self.target.fed, written)])
