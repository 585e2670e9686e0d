"""An incremental table with no key: each load adds the rows that it read."""

from weaver.program import variables as v
from weaver.program.steps import Copy, Step
from weaver.program.strategies.base import Strategy


class Append(Strategy):
    is_rebuildable = can_reread = False

    def find_changes(self) -> list[Step]:
        return [Copy(v.ROWS_INSERTED, v.ROWS_READ), *self.guard_empty()]

    def write(self) -> list[Step]:
        return [self.insert_staged()]
