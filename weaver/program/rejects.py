"""Judging the staged rows, and keeping those that are rejected."""

from collections.abc import Sequence
from textwrap import indent

from weaver.basics.states import ErrorNumber
from weaver.program.steps import Assign, Comment, Run, Set, Step, Throw, variable, when
from weaver.program.target import REASON, Target
from weaver.program.vocabulary import Vocabulary
from weaver.project.companions import REJECTS
from weaver.sql.types import Column

KEPT_BY_A_REFUSED_RELOAD = 10_000


def staging_columns(target: Target, sql: Vocabulary) -> list[Column]:
    return [*(Column(column.name, sql.staged_type(column.type)) for column in target.columns), REASON]


def judge(target: Target, sql: Vocabulary) -> list[Step]:
    """One query counts the rows and looks for trouble. Reasons are only worked out if it finds some."""
    found = {"rows_read": sql.count_rows}
    steps: list[Step] = []
    if misfit := _case(_misfits(target, sql)):
        found["fault"] = f"max({misfit})"
        steps.append(when("fault", then=[Throw(ErrorNumber.DOES_NOT_FIT, "fault")]))
    if suspects := _suspects(target, sql):
        found["suspects"] = suspects
        steps.append(when("suspects", then=_reject(target, sql)))
    return [
        Comment("Count the rows, and look for values that do not fit and rows to reject."),
        Assign(list(found), list(found.values()), f"from {sql.work('staging')}"),
        *steps,
    ]


def sample(target: Target, sql: Vocabulary) -> str:
    return sql.first(KEPT_BY_A_REFUSED_RELOAD, _rejected(target, sql))


def keep(target: Target, sql: Vocabulary) -> list[Step]:
    """Replace the table of rejects. A refused reload's went with its rollback, so its caller fills it."""
    if not _suspects(target, sql):
        return []
    name = REJECTS.of(target.name)
    columns = [*(column._replace(nullable=True) for column in target.supplied), REASON]
    drop = Run(f"drop table if exists {sql.table(name)}")
    fill = Run(f"insert into {sql.table(name)} ({sql.listed(columns)})\nselect {_rejected(target, sql)}")
    create: list[Step] = [
        drop,
        Run(sql.create_table(name, columns)),
        when("not undone", then=[fill]),
        Set("has_rejects", 1),
    ]
    clear = when("has_rejects", then=[drop, Set("has_rejects", 0)])
    return [
        Comment("The table of rejects lasts until the next load."),
        when("rows_rejected", then=create, otherwise=[clear]),
    ]


def _rejected(target: Target, sql: Vocabulary) -> str:
    columns = sql.listed([*target.supplied, REASON])
    return f"{columns}\nfrom {sql.work('staging')}\nwhere {REASON.name} is not null"


def _case(arms: Sequence[tuple[str, str]]) -> str:
    whens = "".join(f"\n    when {test} then {result}" for test, result in arms)
    return f"case{whens}\nend" if arms else ""


def _misfits(target: Target, sql: Vocabulary) -> list[tuple[str, str]]:
    place = target.table.id.local
    arms = [
        (
            f"{sql.length(sql.column(column), column.type)} > {column.type.limit}",
            f'A value is too long for "{column.name}" of {place}, which is {column.type}. '
            "Widen the column or shorten the value.",
        )
        for column in target.supplied
        if column.type.limit
    ]
    if target.table.load == "replace":
        arms += [
            (
                f"{sql.column(column)} is null",
                f'"{column.name}" of {place} is null in some rows, but is Not null. '
                "Give them a value, or take the column out of Not null.",
            )
            for column in target.named(target.table.header.not_null)
        ]
    return [(test, sql.literal(message)) for test, message in arms]


def blank(columns: Sequence[Column], sql: Vocabulary) -> str:
    tests = [f"{sql.column(column)} is null" for column in columns]
    tests += [f"{sql.comparable(sql.column(c), c.type)} = ''" for c in columns if c.type.is_text]
    return " or ".join(tests)


def _row_faults(target: Target, sql: Vocabulary) -> list[tuple[str, str]]:
    arms = [(blank(target.key, sql), "blank_primary_key")] if target.key else []
    arms += [
        (f"{sql.column(c)} is null", f"null_column: {c.name}")
        for c in target.named(target.table.header.not_null)
    ]
    return [(test, sql.literal(reason)) for test, reason in arms]


def unique_keys(target: Target) -> list[tuple[Column, ...]]:
    """Those that a load can break: one that holds the identity never repeats."""
    return [
        target.named(key)
        for key in target.table.header.unique_keys
        if target.table.header.identity not in key
    ]


def _suspects(target: Target, sql: Vocabulary) -> str:
    """Above zero if any row may have to be rejected. Empty where none ever can be."""
    if target.table.load == "replace":
        return ""
    faults = _case(_row_faults(target, sql))
    terms = [f"count({faults})"] if faults else []
    for key in filter(None, [target.key, *unique_keys(target)]):
        if len(key) == 1:
            terms.append(f"count({sql.column(key[0])}) - count(distinct {sql.grouped(key)})")
        else:
            repeats = (
                f"select 1 as n from {sql.work('staging')} group by {sql.grouped(key)} having count(*) > 1"
            )
            terms.append(f"(select count(*) from ({repeats}) as repeats)")
    return "\n+ ".join(terms)


def _reject(target: Target, sql: Vocabulary) -> list[Step]:
    """Each check sees only the survivors of the one before, so a row has one reason."""
    staging, reason, columns = sql.work("staging"), REASON.name, sql.listed(target.columns)
    faults = _case(_row_faults(target, sql)) or sql.null(REASON.type)
    query = f"select {columns}, {faults} as {reason}\nfrom {staging}"
    checks = [("duplicate_primary_key", target.key, target.supplied)] if target.key else []
    for key in unique_keys(target):
        checks.append(
            (f"duplicate_unique_key: {', '.join(c.name for c in key)}", key, target.key or target.supplied)
        )
    for name, key, order in checks:
        window = f"partition by {reason}, {sql.grouped(key)}\n        order by {_ordering(order, sql)}"
        place = f"row_number() over (\n        {window})"
        repeated = " and ".join([*(f"{sql.column(column)} is not null" for column in key), f"{place} > 1"])
        verdict = f"coalesce({reason}, case when {repeated} then {sql.literal(name)} end)"
        query = f"select {columns},\n    {verdict} as {reason}\nfrom (\n{indent(query, '    ')}\n) as checked"

    judged = sql.work("judged")
    rejects = f"{target.table.id.schema}.{REJECTS.of(target.name).name}"
    refuse: list[Step] = [Set("refusal", ErrorNumber.REJECTED)]
    if target.key:
        remedy = "Correct them at the source, or load the other rows with --fault-tolerant."
        refuse = [_say(f"so nothing was loaded. See {rejects}. {remedy}", sql), *refuse]
        tolerate = _say(
            f"and the others loaded. See {rejects}. The bookmark stays until they are corrected.", sql
        )
        gate: list[Step] = [when("fault_tolerant", then=[tolerate], otherwise=refuse)]
    else:
        remedy = "Correct them at the source: an append-only table would take the other rows twice."
        gate = [_say(f"so nothing was loaded. See {rejects}. {remedy}", sql), *refuse]
    return [
        Comment("Give each rejected row the first reason that applies."),
        *sql.stage("judged", staging_columns(target, sql), query),
        Run(f"delete from {staging}"),
        Run(f"insert into {staging} ({columns}, {reason})\nselect {columns}, {reason}\nfrom {judged}"),
        Assign(["rows_rejected"], [f"count({reason})"], f"from {staging}"),
        when("rows_rejected", then=gate),
    ]


def _ordering(columns: Sequence[Column], sql: Vocabulary) -> str:
    """Trailing spaces settle only what the values leave tied, as they must in T-SQL."""
    values = (sql.ordered(sql.comparable(sql.column(c), c.type), c.type) for c in columns)
    return ", ".join([*values, *(sql.byte_length(sql.column(c)) for c in columns if c.type.is_text)])


def _say(consequence: str, sql: Vocabulary) -> Step:
    count = f"{variable('rows_rejected')}, ' of ', {variable('rows_read')}"
    return Assign(
        ["error_message"], [f"concat({count}, {sql.literal(f' rows were rejected, {consequence}')})"]
    )
