"""What the accepted rows change in the target, the guards against too much change, and the writes."""

from weaver.basics.states import ErrorNumber
from weaver.program.ledger import Ledger
from weaver.program.rejects import unique_keys
from weaver.program.steps import Assign, Comment, Run, Set, Step, variable, when
from weaver.program.target import ACTION, AUDIT, REASON, ROW_SIGNATURE, Target
from weaver.program.vocabulary import Vocabulary, wrapped
from weaver.sql.types import Column

EMPTY_LIMIT = 100


def find(target: Target, sql: Vocabulary, ledger: Ledger) -> list[Step]:
    table = target.table
    count_stored = Assign(["stored"], [sql.count_rows], f"from {sql.table(target.name)}")
    if not target.key:
        steps: list[Step] = [Set("rows_inserted", variable("rows_read"))]
        if not table.header.incremental:
            steps.append(count_stored._replace(names=["rows_deleted"]))
        return [*steps, *_guard_empty(target, sql)]

    tests = {"rows_inserted": "= 'insert'", "rows_updated": "= 'update'", "rows_deleted": "= 'delete'"}
    tests["disturbed"] = "<> 'insert'"
    tallies = [f"count(case when {ACTION.name} {test} then 1 end)" for test in tests.values()]
    stability: list[Step] = [
        Comment("The thresholds spare the first load after a reset."),
        Set("guarded", variable("loaded")),
        when("not guarded", then=[ledger.count_partial_loads("guarded")]),
        when("guarded", then=[count_stored, *_guard_stability(target, sql)]),
    ]
    judge = [
        Assign(list(tests), tallies, f"from {sql.work('changes')}"),
        when("disturbed", "not ignore_stability_threshold", then=stability),
        *_guard_unique(target, sql),
    ]
    return [
        Comment("Compare the accepted rows with the stored ones."),
        *sql.stage("changes", _change_columns(target, sql), _changes(target, sql), "changes"),
        when("changes", then=judge),
        *_guard_empty(target, sql),
        *(_count_unread(target, sql) if table.header.incremental else []),
    ]


def write(target: Target, sql: Vocabulary) -> list[Step]:
    if target.key:
        return [when("changes", then=sql.apply_changes(target, sql.work("changes")))]
    fitted = ",\n        ".join(_fitted(target, sql))
    rows = f"(\n    select {fitted}\n    from {sql.work('staging')}\n) as s"
    clear = when("rows_deleted", then=[Run(f"delete from {sql.table(target.name)}")])
    return [
        *([] if target.table.header.incremental else [clear]),
        when("rows_read", then=[Run(sql.insert(target, rows))]),
    ]


def _fitted(target: Target, sql: Vocabulary) -> list[str]:
    values = {sql.column(c): sql.fitted(sql.column(c), c.type) for c in target.columns}
    return [name if value == name else f"{value} as {name}" for name, value in values.items()]


def _carried(target: Target, sql: Vocabulary) -> list[Column]:
    """What a row that is deleted and inserted again has to keep."""
    return [AUDIT[0], *target.identity] if sql.rewrites_rows else []


def _change_columns(target: Target, sql: Vocabulary) -> list[Column]:
    return [ACTION, *target.columns, *([ROW_SIGNATURE] if sql.signs_rows else []), *_carried(target, sql)]


def _changes(target: Target, sql: Vocabulary) -> str:
    """A row for each insert, update and delete. Unchanged rows are left out, so they are never rewritten."""
    incoming = _fitted(target, sql)
    if sql.signs_rows:
        incoming.append(f"{sql.signature(target)} as {sql.column(ROW_SIGNATURE)}")
    is_new, is_gone = (f"{sql.column(target.key[0], side)} is null" for side in "ts")
    # A full load reads every key, so one join finds its deletes too. A rejected row still counts as read.
    is_full = not target.table.header.incremental
    gone = f" when {is_gone} then 'delete'" if is_full else ""
    values = [f"case when {is_new} then 'insert'{gone} else 'update' end as {ACTION.name}"]
    deleted = ["'delete'"]
    for column in _change_columns(target, sql)[1:]:
        stored, staged = sql.column(column, "t"), sql.column(column, "s")
        if column in target.key:
            values.append(f"coalesce({stored}, {staged}) as {sql.column(column)}")
        else:
            values.append(stored if column in _carried(target, sql) else staged)
        deleted.append(stored if column in target.key else sql.null(column.type))
    comma, table = ",\n    ", sql.table(target.name)
    differs = " or ".join([is_new, *([is_gone] if is_full else []), sql.changed(target)])
    upserts = f"""\
select {comma.join(values)}
from (
    select {(comma + "    ").join([*incoming, REASON.name])}
    from {sql.work("staging")}
) as s
{"full" if is_full else "left"} join {table} as t on {sql.same(target.key, "s", "t")}
where s.{REASON.name} is null and ({differs}{_refilled(target, sql)})"""
    if is_full or not target.table.deletes:
        return upserts
    deletes = f"select {comma.join(deleted)}\nfrom {table} as t\nwhere {_rows_to_delete(target, sql)}"
    return f"{upserts}\nunion all\n{deletes}"


def _refilled(target: Target, sql: Vocabulary) -> str:
    """After a reset, a column that is not compared may be new or mean something else, so it counts once."""
    tests = []
    for column in (each for each in target.values if each not in target.compared):
        s, t = sql.column(column, "s"), sql.column(column, "t")
        tests.append(f"{s} <> {t} or ({s} is null and {t} is not null) or ({s} is not null and {t} is null)")
    differs = "\n        or ".join(tests)
    return f"\n    or ({variable('loaded')} = 0 and (\n        {differs}))" if tests else ""


def _holds(work: str, target: Target, sql: Vocabulary) -> str:
    return f"exists (select 1 from {sql.work(work)} as s where {sql.same(target.key, 's', 't')})"


def _rows_to_delete(target: Target, sql: Vocabulary) -> str:
    """The stored rows that the second result deletes. A key that was read stays, even if rejected."""
    negation = "not " if target.table.deletes == "surviving keys" else ""
    return f"{negation}{_holds('keys', target, sql)}\n    and not {_holds('staging', target, sql)}"


def _count_unread(target: Target, sql: Vocabulary) -> list[Step]:
    rest = f"from {sql.table(target.name)} as t\nwhere not {_holds('staging', target, sql)}"
    count = Assign(["rows_unread"], [f"{sql.count_rows} - {variable('rows_deleted')}"], rest)
    return [
        Comment("A load over all history reports the stored rows that it did not see."),
        when("not loaded", "not reload", then=[count]),
    ]


def _refuse(number: int, test: str, *message: str, rest: str = "") -> list[Step]:
    """Refuse if `test` holds, unless something else has already."""
    refusal = Assign(["refusal"], [f"case when {test} then {number} end"], rest)
    say = Assign(["error_message"], [f"concat({wrapped(message)})"])
    return [when("not refusal", then=[refusal, when("refusal", then=[say])])]


def _guard_empty(target: Target, sql: Vocabulary) -> list[Step]:
    if target.table.header.allow_empty:
        return []
    at_risk = f"{variable('rows_deleted')} + coalesce({variable('cleared')}, 0)"
    steps = _refuse(
        ErrorNumber.EMPTY,
        f"{at_risk} >= {EMPTY_LIMIT}",
        sql.literal("The load read nothing and would delete "),
        at_risk,
        sql.literal(
            f" rows of {target.table.id.local}. If the source really is empty, "
            "use --ignore-stability-threshold once, or declare Allow empty: true."
        ),
    )
    if target.table.deletes in ("deleted keys", "surviving keys"):
        steps = [
            Assign(["keys_read"], [sql.count_rows], f"from {sql.work('keys')}"),
            when("not keys_read", then=steps),
        ]
    return [
        Comment("An empty source must not empty the table."),
        when("not rows_read", "not ignore_stability_threshold", then=steps),
    ]


def _guard_stability(target: Target, sql: Vocabulary) -> list[Step]:
    table, stored = target.table, variable("stored")
    steps: list[Step] = []
    for verb, limit in (("delete", table.header.delete_threshold), ("update", table.header.update_threshold)):
        rows = variable(f"rows_{verb}d")
        guard = _refuse(
            ErrorNumber.UNSTABLE,
            f"{stored} >= {table.header.stability_rows} and 100.0 * {rows} > {limit}.0 * {stored}",
            sql.literal(f"The load would {verb} "),
            rows,
            "' rows, '",
            f"cast(100.0 * {rows} / {stored} as decimal(9, 1))",
            "'% of the '",
            stored,
            sql.literal(
                f" in {table.id.local}; the limit is {limit}%. "
                "If that is right, use --ignore-stability-threshold."
            ),
        )
        steps.append(when(f"rows_{verb}d", then=guard))
    return steps


def _guard_unique(target: Target, sql: Vocabulary) -> list[Step]:
    """A row may bring a value that an unread or rejected row holds. One that is itself changing gives way."""
    steps: list[Step] = []
    for key in unique_keys(target):
        clashes = f"""\
from {sql.work("changes")} as c
join {sql.table(target.name)} as t on {sql.same(key, "c", "t")}
where c.{ACTION.name} <> 'delete' and not {_holds("changes", target, sql)}"""
        message = (
            f"A row would take a value of the unique key ({', '.join(column.name for column in key)}) "
            f"that another row of {target.table.id.local} holds. "
        )
        remedy = "Change or delete one of the two at the source."
        steps += _refuse(
            ErrorNumber.UNIQUE_CONFLICT,
            "count(*) > 0",
            sql.literal(message),
            sql.literal(remedy),
            rest=clashes,
        )
    return steps if target.table.header.incremental or not steps else [when("rows_rejected", then=steps)]
