"""Tests and Assumptions as programs."""

from collections.abc import Sequence

from weaver.basics.states import Kind, TestErrorNumber
from weaver.program import variables as v
from weaver.program.rejects import blank, repeated_keys
from weaver.program.steps import Assign, Comment, Not, Output, Step, when
from weaver.program.throwing import check, fail
from weaver.program.vocabulary import Vocabulary
from weaver.project.model import Validation
from weaver.sql.standard import wrapped
from weaver.sql.types import MAX, Column, SqlType, storable

MOST_DIAGNOSTIC_ROWS = 1000
WORK = {Kind.TEST: ("expected", "actual"), Kind.ASSUMPTION: ("violations",)}

ResultColumns = Sequence[Sequence[Column]]  # the columns of each result


def staged_shapes(found: ResultColumns, sql: Vocabulary) -> list[list[Column]]:
    """The columns in which the queries' rows are staged: the first query's names, and comparable types."""
    if len(set(map(len, found))) > 1:
        return [staged_shapes([shape], sql)[0] for shape in found]
    shapes: list[list[Column]] = [[] for _ in found]
    taken: set[str] = set()
    for place, columns in enumerate(zip(*found, strict=True), 1):
        given = columns[0].name
        name = given if given and given.lower() not in taken else f"Column {place}"
        taken.add(name.lower())
        # Text and bits take the other side's type, as they do in a comparison.
        others = [c.type for c in columns if not c.type.is_text and c.type.name != "bit"]
        others = others or [c.type for c in columns if not c.type.is_text]
        for shape, column in zip(shapes, columns, strict=True):
            type = others[0] if others and (column.type.is_text or column.type.name == "bit") else column.type
            shape.append(Column(name, SqlType("nvarchar", MAX) if type.is_text else storable(type)))
    return shapes


def validation_program(
    validation: Validation, shapes: ResultColumns, sql: Vocabulary, body: Sequence[Step]
) -> list[Step]:
    """`body` fills the working tables that `WORK` names."""
    if validation.kind == Kind.ASSUMPTION:
        rows = f"from {sql.work('violations')}"
        diagnose = Output(sql.first(MOST_DIAGNOSTIC_ROWS, f"* {rows}"))
        count = Assign([v.VIOLATIONS], [sql.count_rows], rows)
        return [*body, count, when(Not(v.SUPPRESS_ROWS), then=[diagnose])]
    expected, actual = shapes
    if len(expected) != len(actual):
        cause = f"The first query has {len(expected)} columns and the second {len(actual)}."
        message = f"{cause} Make them match."
        return fail(TestErrorNumber.COLUMNS_DIFFER, message)
    key = [column for name in validation.primary_key for column in expected if column.name == name]
    values = wrapped(f"{sql.comparable(sql.column(c), c.type)} as {sql.column(c)}" for c in expected)
    wanted, found = (f"select {values} from {sql.work(side)}" for side in WORK[Kind.TEST])
    return [
        *body,
        *(step for side in WORK[Kind.TEST] for step in _check_key(side, key, sql)),
        Comment("Find the rows that only one side has."),
        *sql.stage("missing", expected, f"{wanted}\nexcept\n{found}", v.MISSING),
        *sql.stage("unexpected", actual, f"{found}\nexcept\n{wanted}", v.UNEXPECTED),
        when(Not(v.SUPPRESS_ROWS), then=[_diagnose(expected, key, sql)]),
    ]


def _check_key(side: str, key: Sequence[Column], sql: Vocabulary) -> list[Step]:
    if not key:
        return []
    rows, remedy = f"from {sql.work(side)}", "Correct the query, or the Test's Primary key."
    repeats = repeated_keys(side, key, sql)
    is_blank = sql.literal(f"The key is blank in some {side} rows. {remedy}")
    is_repeated = sql.literal(f"The key is repeated in some {side} rows. {remedy}")
    return [
        *check(TestErrorNumber.BLANK_KEY, f"max(case when {blank(key, sql)} then {is_blank} end)", rows),
        *check(TestErrorNumber.REPEATED_KEY, f"case when count(*) > 0 then {is_repeated} end", repeats),
    ]


def _diagnose(columns: Sequence[Column], key: Sequence[Column], sql: Vocabulary) -> Step:
    order = ", ".join(sql.ordered(sql.column(column), column.type) for column in key or columns)
    number, order = ("dense_rank()", order) if key else ("row_number()", f"_weaver_side desc, {order}")
    selection = f"""\
_weaver_side, {number} over (order by {order}) as _weaver_sk, {sql.listed(columns)}
from (
    select cast('expected' as varchar(8)) as _weaver_side, {sql.listed(columns)} from {sql.work("missing")}
    union all
    select cast('actual' as varchar(8)), {sql.listed(columns)} from {sql.work("unexpected")}
) as differences
order by _weaver_sk, _weaver_side desc"""
    return Output(sql.first(MOST_DIAGNOSTIC_ROWS, selection))
