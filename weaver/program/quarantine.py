"""The rows that wait for a check to pass, while the rest of their load goes ahead.

A staged row that is to wait has a reason that starts with `HELD`. It counts as read, so its key's stored row
stays. A load that reads every key finds those rows again by itself; any other takes them from the quarantine.
"""

from weaver.basics.states import Deletes
from weaver.program import scopes
from weaver.program import variables as v
from weaver.program.steps import Assign, Comment, Jump, Loop, Not, Run, Step, Variable, when
from weaver.program.target import REASON, Target, unique_reason
from weaver.program.vocabulary import Vocabulary
from weaver.project.companions import QUARANTINE
from weaver.sql.types import BIGINT, Relation

HELD = "quarantined: "
IS_HELD = f"{REASON.name} like '{HELD}%'"
CARRIED = Variable("carried", BIGINT)  # the waiting rows whose keys this load did not read
_WAITED, _HELD_BACK = Variable("waited", BIGINT), Variable("held_back", BIGINT)


def quarantine_table(target: Target) -> Relation | None:
    columns = (*(each._replace(nullable=True) for each in target.supplied), QUARANTINE.marker)
    return Relation(QUARANTINE.of(target.name), columns) if target.table.has_quarantine else None


def takes_waiting_rows(target: Target) -> bool:
    return target.table.has_quarantine and target.table.header.incremental


def waited(target: Target) -> str:
    """Null for a staged row, unless it comes from the quarantine."""
    return f"case when {IS_HELD} then 1 end" if target.table.marks_rejects else REASON.name


def stage_waiting(target: Target, sql: Vocabulary, files: scopes.Part | None) -> list[Step]:
    """After the body. They are staged with a reason already, which tells them from the rows that it read."""
    if not takes_waiting_rows(target):
        return []

    def is_in(work: str) -> str:
        return f"exists (select 1 from {sql.work(work)} as s where {sql.same(target.key, 's', 'q')})"

    tests = [f"not {is_in('staging')}"] if target.key else []
    if deletes := target.table.deletes:
        tests.append(is_in("keys") if deletes == Deletes.SURVIVING_KEYS else f"not {is_in('keys')}")
    tests += [f"case when {files.has_stored('q')} then 1 else 0 end = 0"] if files else []
    insert = f"""\
insert into {sql.work("staging")} ({sql.listed([*target.supplied, REASON])})
select {sql.listed(target.supplied, "q")}, '{HELD}'
from {sql.table(QUARANTINE.of(target.name))} as q"""
    where = "\nwhere " + "\n    and ".join(tests) if tests else ""
    comment = "The waiting rows are judged again" + (
        ", unless their key was read anew or deleted." if tests else "."
    )
    usual = [Not(v.RELOAD), *([Not(v.IS_RANGED)] if target.table.header.range_by else [])]
    return [Comment(comment), when(*usual, then=[Run(insert + where, CARRIED)])]


def wait_for_values(target: Target, sql: Vocabulary) -> list[Step]:
    """After the verdicts. A clash of unique values that the quarantine caused must not stop every load."""
    if not (target.table.has_quarantine and target.key and target.unique_keys):
        return []
    staging, key = sql.work("staging"), target.key
    holder = f"select 1 from {staging} as h where {sql.same(key, 'h', 'stored')}"
    is_ours = f"exists ({holder} and h.{IS_HELD})"
    if takes_waiting_rows(target):
        waited = f"select 1 from {sql.table(QUARANTINE.of(target.name))} as q where {sql.same(key, 'q', 'r')}"
        is_ours = f"({is_ours}\n            or exists ({waited}))"
    steps: list[Step] = []
    for unique in target.unique_keys:
        blocked = f"""(
    select distinct {sql.listed(key, "r")} from {staging} as r
    join {sql.table(target.name)} as stored on {sql.same(unique, "r", "stored")}
    where r.{REASON.name} is null
        and not exists ({holder} and h.{REASON.name} is null)
        and {is_ours}
)"""
        reason = f"{REASON.name} = {sql.literal(HELD + unique_reason(unique))}"
        hold = sql.update(staging, reason, blocked, f"{sql.same(key, 's', 't')} and t.{REASON.name} is null")
        steps += [Run(hold, _HELD_BACK), when(_HELD_BACK, then=[Jump("continue")])]
    return [
        Comment("A row waits for a unique value that a stored row keeps, and so may make another wait."),
        Loop([*steps, Jump("break")]),
    ]


def has_rows(target: Target, sql: Vocabulary) -> str:
    return f"exists (select 1 from {sql.table(QUARANTINE.of(target.name))})"


def widen_scope(target: Target, sql: Vocabulary, scope: scopes.Scope) -> list[Step]:
    if not target.table.has_quarantine:
        return []
    columns, waiting = sql.listed(scope.columns), sql.table(QUARANTINE.of(target.name))
    rows = f"select distinct {columns}\nfrom {waiting} as q\nwhere not {scope.has_stored('q')}"
    return [
        Comment("The waiting rows are computed again too."),
        Run(f"insert into {sql.work(scopes.WORK)} ({columns})\n{rows}"),
    ]


def keep(target: Target, sql: Vocabulary, range: scopes.Part | None) -> list[Step]:
    """In the transaction of a load that was not refused."""
    if not (table := quarantine_table(target)):
        return []
    name, reason = sql.table(table.name), f"substring({REASON.name}, {len(HELD) + 1}, {REASON.type.size})"
    rows = f"select {sql.listed(target.supplied)}, {reason}\nfrom {sql.work('staging')}\nwhere {IS_HELD}"
    clear: Step = Run(f"delete from {name}")
    recount: list[Step] = []
    if range:
        anew = (
            [Run(sql.delete(name, sql.work("staging"), sql.same(target.key, "s", "t")))] if target.key else []
        )
        within = Run(f"delete from {name}\nwhere {range.has_stored('')}")
        clear = when(v.IS_RANGED, then=[within, *anew], otherwise=[clear])
        recount = [when(v.IS_RANGED, then=[Assign([v.ROWS_QUARANTINED], [sql.count_rows], f"from {name}")])]
    return [
        Comment("The quarantine now holds just the rows that still fail."),
        Assign([_WAITED], [sql.count_rows], f"from {name}"),
        when(_WAITED, then=[clear]),
        when(v.ROWS_QUARANTINED, then=[Run(f"insert into {name} ({sql.listed(table.columns)})\n{rows}")]),
        *recount,
    ]
