"""Judging the staged rows, and keeping those that are rejected."""

from collections.abc import Sequence
from textwrap import indent

from weaver.basics.redaction import CUT
from weaver.basics.states import ErrorNumber, Otherwise
from weaver.program import quarantine
from weaver.program import variables as v
from weaver.program.checks import judged, sample_warnings
from weaver.program.steps import Assign, Comment, Not, Output, Run, Set, Step, Throw, Variable, when
from weaver.program.strategies import STRATEGIES
from weaver.program.target import REASON, Target, unique_reason
from weaver.program.vocabulary import Vocabulary
from weaver.project.companions import REJECTS
from weaver.project.model import RawTable
from weaver.sql.types import BIGINT, Column, Relation, SqlType

KEPT_BY_A_REFUSED_RELOAD = 10_000
_SHOWN_CHARACTERS = 60
_UNKEYED = Variable("unkeyed", BIGINT)
_SUSPECTS, _CAUSE = Variable("suspects", BIGINT), Variable("cause", v.FAULT.type)


def staging_columns(target: Target, sql: Vocabulary) -> list[Column]:
    return [*(Column(column.name, sql.staged_type(column.type)) for column in target.columns), REASON]


def judge(target: Target, sql: Vocabulary, checked: str) -> list[Step]:
    """One query counts the rows and looks for trouble. Reasons are only worked out if it finds some.

    `checked` is the query that applies the checks, if there are any.
    """
    rows = f"(\n{indent(checked, '    ')}\n) as checked" if checked else sql.work("staging")
    waiting = f" - count({quarantine.waited(target)})" if quarantine.takes_waiting_rows(target) else ""
    found = {v.ROWS_READ: sql.count_rows + waiting}
    found |= {each.failures: f"count({each.flag})" for each in judged(target)}
    steps: list[Step] = []
    if target.table.has_quarantine:
        found[v.ROWS_QUARANTINED] = "0"
    if misfit := _case(_misfits(target, sql)):
        found[v.FAULT] = f"max({misfit})"
        steps.append(when(v.FAULT, then=[Throw(ErrorNumber.DOES_NOT_FIT, v.FAULT)]))
    steps += sample_warnings(target, sql, rows)
    if suspects := _suspects(target, sql):
        found[_SUSPECTS] = suspects
        steps.append(when(_SUSPECTS, then=_reject(target, sql, rows)))
    return [
        Comment("Count the rows, and look for values that do not fit and rows to reject."),
        Assign(list(found), list(found.values()), f"from {rows}"),
        *steps,
    ]


def hand_over(target: Target, sql: Vocabulary) -> list[Step]:
    return [
        Comment("The rollback takes the rejects with it, so the caller is handed them to keep."),
        when(v.ROWS_REJECTED, then=[Output(sql.first(KEPT_BY_A_REFUSED_RELOAD, _rejected(target, sql)))]),
    ]


def _table(target: Target) -> Relation:
    columns = (*(column._replace(nullable=True) for column in target.supplied), REASON)
    return Relation(REJECTS.of(target.name), columns)


def lasting_table(target: Target, sql: Vocabulary) -> Relation | None:
    """Where it has readers, Build makes the table of rejects, since a load that did would lose its grants."""
    has_readers = target.table.header.has_load_procedure and any(
        g.is_for_reading for g in target.table.grants
    )
    return _table(target) if has_readers and sql.grants_query and _suspects(target, sql) else None


def keep(target: Target, sql: Vocabulary) -> list[Step]:
    """Replace the table of rejects. After a refused reload it is left empty, for the caller to fill."""
    if not _suspects(target, sql):
        return []
    (name, columns, *_), lasts = _table(target), lasting_table(target, sql)
    drop = Run(f"{'delete from' if lasts else 'drop table if exists'} {sql.table(name)}")
    fill = Run(f"insert into {sql.table(name)} ({sql.listed(columns)})\nselect {_rejected(target, sql)}")
    create: list[Step] = [
        drop,
        *([] if lasts else [Run(sql.create_table(name, columns))]),
        when(Not(v.UNDONE), then=[fill]),
        Set(v.HAS_REJECTS, 1),
    ]
    usual = [Not(v.IS_RANGED)] if target.table.header.range_by else []  # a range has not read them all
    clear = when(v.HAS_REJECTS, *usual, then=[drop, Set(v.HAS_REJECTS, 0)])
    replace = when(v.ROWS_REJECTED, then=create, otherwise=[clear])
    return [Comment("The table of rejects lasts until the next load."), replace]


def _rejected(target: Target, sql: Vocabulary) -> str:
    columns = sql.listed([*target.supplied, REASON])
    return f"{columns}\nfrom {sql.work('staging')}\nwhere {_is_rejected(target)}"


def _is_rejected(target: Target) -> str:
    return f"{REASON.name} is not null" + (
        f" and not ({quarantine.IS_HELD})" if target.table.has_quarantine else ""
    )


def _case(arms: Sequence[tuple[str, str]]) -> str:
    whens = "".join(f"\n    when {test} then {result}" for test, result in arms)
    return f"case{whens}\nend" if arms else ""


def _misfits(target: Target, sql: Vocabulary) -> list[tuple[str, str]]:
    limited = (each for each in target.supplied if each.type.limit)
    arms = [(sql.is_too_long(sql.column(c), c.type), _too_long(c, target, sql)) for c in limited]
    for column in () if _rejects_nulls(target) else target.not_null:
        cause = f'"{column.name}" of {target.table.id.local} is null in some rows, but is Not null.'
        remedy = "Give them a value, or take the column out of Not null."
        arms.append((f"{sql.column(column)} is null", sql.literal(f"{cause} {remedy}")))
    return arms


def _too_long(column: Column, target: Target, sql: Vocabulary) -> str:
    cause = f'A value is too long for "{column.name}" of {target.table.id.local}, which is {column.type}.'
    parts = [sql.literal(cause)]
    if column.type.is_text:
        parts += [sql.literal(' It starts with "'), _start_of(column, sql), sql.literal('".')]
    key = [each for each in target.key if not each.type.is_binary]
    for place, each in enumerate(key):
        parts += [
            sql.literal(f'{", and" if place else " One such row has"} "{each.name}" = '),
            _start_of(each, sql),
        ]
    parts.append(sql.literal(f"{'.' if key else ''} Widen the column or shorten the value."))
    return f"concat({', '.join(parts)})"


def _start_of(column: Column, sql: Vocabulary) -> str:
    value = sql.column(column)
    if not column.type.is_text:
        return value
    is_cut = f"{sql.length(value, SqlType('nvarchar'))} > {_SHOWN_CHARACTERS}"
    return f"left({value}, {_SHOWN_CHARACTERS}), case when {is_cut} then '{CUT}' end"


def blank(columns: Sequence[Column], sql: Vocabulary) -> str:
    tests = [f"{sql.column(column)} is null" for column in columns]
    tests += [f"{sql.comparable(sql.column(c), c.type)} = ''" for c in columns if c.type.is_text]
    return " or ".join(tests)


def repeated_keys(work: str, key: Sequence[Column], sql: Vocabulary) -> str:
    groups = f"select 1 as n from {sql.work(work)} group by {sql.grouped(key)} having count(*) > 1"
    return f"from ({groups}) as repeats"


def _rejects_nulls(target: Target) -> bool:
    """A value that could not be read is null too, and must not hide its reason."""
    return STRATEGIES[target.table.load].rejects_rows or target.table.marks_rejects


def _row_faults(target: Target, sql: Vocabulary) -> list[tuple[str, str]]:
    arms = [(blank(target.key, sql), "blank_primary_key")] if target.key else []
    if _rejects_nulls(target):
        arms += [(f"{sql.column(c)} is null", f"null_column: {c.name}") for c in target.not_null]
    arms += [(f"{each.flag} = 1", each.reason) for each in judged(target, Otherwise.REJECT)]
    marked = [(_is_rejected(target), REASON.name)] if target.table.marks_rejects else []
    return [*marked, *((test, sql.literal(reason)) for test, reason in arms)]


def _unique_keys(target: Target) -> list[tuple[Column, ...]]:
    return target.unique_keys if STRATEGIES[target.table.load].rejects_rows else []


def _suspects(target: Target, sql: Vocabulary) -> str:
    """Above zero if any row may have to be rejected. Empty where none ever can be."""
    faults = _case(_row_faults(target, sql))
    terms = [f"count({faults})"] if faults else []
    terms += [f"count({each.flag})" for each in judged(target, Otherwise.QUARANTINE)]
    terms += [f"count({REASON.name})"] if quarantine.takes_waiting_rows(target) else []
    for key in filter(None, [target.key, *_unique_keys(target)]):
        if len(key) == 1:
            terms.append(f"count({sql.column(key[0])}) - count(distinct {sql.grouped(key)})")
        else:
            terms.append(f"(select count(*) {repeated_keys('staging', key, sql)})")
    return "\n+ ".join(terms)


def _reasons(target: Target, sql: Vocabulary, rows: str) -> str:
    """Each test sees only the rows that passed the earlier ones, so a row has one reason."""
    reason, carried = REASON.name, sql.listed(target.columns)
    faults, first = _case(_row_faults(target, sql)) or sql.null(REASON.type), carried
    held = _case(
        [
            (f"{c.flag} = 1", sql.literal(quarantine.HELD + c.reason))
            for c in judged(target, Otherwise.QUARANTINE)
        ]
    )
    verdicts = (
        [_repeats("duplicate_primary_key", target.key, _ordering(target.supplied, sql), sql)]
        if target.key
        else []
    )
    if held:
        first, carried = f"{first}, {held} as _weaver_held", f"{carried}, _weaver_held"
        verdicts.append(f"coalesce({reason}, _weaver_held)")
    order = _ordering(target.key or target.supplied, sql)
    if waits := quarantine.takes_waiting_rows(target):
        first += f", case when {quarantine.waited(target)} is null then 0 else 1 end as _weaver_waited"
        carried, order = f"{carried}, _weaver_waited", f"_weaver_waited, {order}"
    verdicts += [_repeats(unique_reason(key), key, order, sql) for key in _unique_keys(target)]
    if waits:  # no load would read that row again, so it is never rejected
        stays = f"_weaver_waited = 1 and {_is_rejected(target)}"
        verdicts.append(f"case when {stays} then concat('{quarantine.HELD}', {reason}) else {reason} end")
    query = f"select {first}, {faults} as {reason}\nfrom {rows}"
    for verdict in verdicts:
        query = f"select {carried},\n    {verdict} as {reason}\nfrom (\n{indent(query, '    ')}\n) as checked"
    return (
        f"select {sql.listed([*target.columns, REASON])}\nfrom (\n{query}\n) as checked"
        if held or waits
        else query
    )


def _repeats(name: str, key: Sequence[Column], order: str, sql: Vocabulary) -> str:
    window = f"partition by {REASON.name}, {sql.grouped(key)}\n        order by {order}"
    place = f"row_number() over (\n        {window})"
    repeated = " and ".join([*(f"{sql.column(column)} is not null" for column in key), f"{place} > 1"])
    return f"coalesce({REASON.name}, case when {repeated} then {sql.literal(name)} end)"


def _reject(target: Target, sql: Vocabulary, rows: str) -> list[Step]:
    staging, reason = sql.work("staging"), REASON.name
    listed = f"{sql.listed(target.columns)}, {reason}"
    rejects = f"{target.table.id.schema}.{REJECTS.of(target.name).name}"
    refuse, refused = Set(v.REFUSAL, ErrorNumber.REJECTED), f"so nothing was loaded. See {rejects}."
    respond: list[Step]
    if isinstance(target.table, RawTable) and target.table.adopted:
        # Its Datasets would take a missing row for a deleted one.
        remedy = "Correct them at the source, leave them out with a Static filter, or declare another Type."
        respond = [_say(f"{refused} {remedy}", sql), refuse]
    elif STRATEGIES[target.table.load].can_reread:
        remedy = "Correct them at the source, or load the other rows with --fault-tolerant."
        tolerated = f"and the others loaded. See {rejects}. The bookmark stays until they are corrected."
        respond = [_say(f"{refused} {remedy}", sql), refuse]
        respond = [when(v.FAULT_TOLERANT, then=[_say(tolerated, sql)], otherwise=respond)]
        if target.table.header.range_by:  # no later load would read those rows again
            strict = [_say(f"{refused} Correct them at the source, and load the range again.", sql), refuse]
            respond = [when(v.IS_RANGED, then=strict, otherwise=respond)]
        if _may_lose_keys(target):
            remedy = "Correct them at the source: a row whose key cannot be read would count as deleted."
            unread = f"from {staging}\nwhere {reason} like 'bad%' and ({blank(target.key, sql)})"
            strict = [_say(f"{refused} {remedy}", sql), refuse]
            respond = [
                Assign([_UNKEYED], [sql.count_rows], unread),
                when(_UNKEYED, then=strict, otherwise=respond),
            ]
    else:
        remedy = "Correct them at the source: an append-only table would take the other rows twice."
        respond = [_say(f"{refused} {remedy}", sql), refuse]
    unheld, held = "", []
    if target.table.has_quarantine:
        unheld = f"\nwhere {_is_rejected(target)}"
        held = [Assign([v.ROWS_QUARANTINED], [sql.count_rows], f"from {staging}\nwhere {quarantine.IS_HELD}")]
    return [
        Comment("Give each rejected row the first reason that applies."),
        *sql.stage("judged", staging_columns(target, sql), _reasons(target, sql, rows)),
        Run(f"delete from {staging}"),
        Run(f"insert into {staging} ({listed})\nselect {listed}\nfrom {sql.work('judged')}"),
        *quarantine.wait_for_values(target, sql),
        Assign(
            [v.ROWS_REJECTED, _CAUSE], [f"count({reason})", _cause(target, sql)], f"from {staging}{unheld}"
        ),
        *held,
        when(v.ROWS_REJECTED, then=respond),
    ]


def _may_lose_keys(target: Target) -> bool:
    table = target.table
    deletes = table.deletes or table.replaces_files or not table.header.incremental
    return bool(target.key and table.reads_files and deletes)


def _cause(target: Target, sql: Vocabulary) -> str:
    """A sentence with one of the reasons. The stored reason for a blank key does not name its column."""
    blanks = [
        (blank([c], sql), sql.literal(f' In some, the key column "{c.name}" is blank.')) for c in target.key
    ]
    if target.table.marks_rejects:  # a key that could not be read is blank too
        blanks = [(f"{REASON.name} = 'blank_primary_key' and ({test})", said) for test, said in blanks]
    other = (f"{REASON.name} is not null", f"concat(' One reason is ', {REASON.name}, '.')")
    return f"min({_case([*blanks, other])})"


def _ordering(columns: Sequence[Column], sql: Vocabulary) -> str:
    """T-SQL sorts text without its trailing spaces, so their number only breaks a tie."""
    values = (sql.ordered(sql.comparable(sql.column(c), c.type), c.type) for c in columns)
    return ", ".join([*values, *(sql.byte_length(sql.column(c)) for c in columns if c.type.is_text)])


def _say(consequence: str, sql: Vocabulary) -> Step:
    count = f"{v.ROWS_REJECTED}, ' of ', {v.ROWS_READ}"
    said = sql.literal(f" rows were rejected, {consequence}")
    return Assign([v.MESSAGE], [f"concat({count}, {said}, {_CAUSE})"])
