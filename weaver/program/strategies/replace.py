"""A full load with no key: the rows that were read take the place of all the stored ones."""

from weaver.program import variables as v
from weaver.program.contents import note_changes
from weaver.program.steps import Assign, Copy, Run, Step, when
from weaver.program.strategies.base import Strategy


class Replace(Strategy):
    is_rebuildable = can_reread = True
    rejects_rows = False

    def find_changes(self) -> list[Step]:
        count_stored = Assign([v.ROWS_DELETED], [self.sql.count_rows], f"from {self.table}")
        in_range = [Copy(v.COUNTED, v.ROWS_DELETED), *self.by_part(self.count_part)] if self.range else []
        return [self.count_staged(), count_stored, *in_range, *self.guard_empty()]

    def write(self) -> list[Step]:
        deletes = self.by_part(self.delete_part, [Run(f"delete from {self.table}")])
        return [when(v.ROWS_DELETED, then=deletes), self.insert_staged()]

    def commit(self) -> list[Step]:
        # Every load stamps every row anew, so it has no fillings. It can still have lacked rows.
        stored = v.COUNTED if self.range else v.ROWS_DELETED
        found = f"{stored} + coalesce({v.CLEARED}, 0)"
        is_short = f"{found} < {v.STORED} or ({found} = 0 and {v.STORED} is null)"
        recovered = f"case when {is_short} then {v.STAMP} else {v.RECOVERED} end"
        before = Assign([v.RECOVERED, v.FILLED, v.STORED], [recovered, "null", str(stored)])
        shrinkage = f"{v.ROWS_DELETED} - {v.ROWS_INSERTED}"
        return [before, *self.write(), *note_changes(self.target, self.sql, self.feed, lost=shrinkage)]
