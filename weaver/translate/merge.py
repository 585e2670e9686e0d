"""MERGE. One query decides which WHEN applies to each row, and the engine's own MERGE carries that out."""

from collections.abc import Iterable
from typing import NamedTuple

from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import refusal
from weaver.sql.types import INT, Column
from weaver.translate import ctes, identities, queries, sources
from weaver.translate.changes import Changed, mark_changed, new_values, origin_of, row_of
from weaver.translate.engine_functions import Functions
from weaver.translate.expressions import condition
from weaver.translate.output import ALIAS, Staging
from weaver.translate.scopes import NameScope, lines, nested, select
from weaver.translate.sources import ROW
from weaver.translate.tables import KnownTable


class _Arm(NamedTuple):
    """One WHEN clause: the SQL of its condition, and of the value for each column that it writes."""

    number: int
    when: forms.When
    test: str
    values: dict[str, str]

    @property
    def labels(self) -> dict[str, str]:
        return {name: f"c{self.number}_{position}" for position, name in enumerate(self.values)}


def merge(form: forms.Merge, scope: NameScope) -> Changed:
    if queries.limit(scope, None):
        raise refusal("MERGE after SET ROWCOUNT")
    e, context = scope.e, scope.context
    mark_changed(form.table, None, form.ctes)
    prefix = ctes.with_clause(form.ctes, scope)
    (into, [target]), (using, found) = sources.read(form.table, scope), sources.read(form.source, scope)
    origin, row = origin_of(target), row_of(target, e)
    table, every = (
        origin.table,
        [*filter(lambda name: name != origin.table.identity, origin.columns.values())],
    )
    is_whole = every == [each.name for each in table.columns if each.name != table.identity]
    on = condition(form.on, NameScope(context, [target, *found]))
    matches = f"select 1 from {using} where {on}"
    cases = {  # the sources that each kind of WHEN sees, and its rows
        "matched": ([target, *found], f"from {into}\ninner join {using} on {on}"),
        "not matched": (found, f"from {using}\nleft join {into} on {on}\nwhere {row} is null"),
        "not matched by source": ([target], f"from {into}\nwhere not exists ({matches})"),
    }
    arms, staging, omitted = [], Staging(form.outputs, table, target, found, scope), {}
    for number, when in enumerate(form.whens):
        visible = NameScope(context, cases[when.case][0])
        names = origin.stored(when.columns) or ([] if is_whole else every)
        values = new_values(table, names, when.values, visible) if when.values else {}
        if when.action == "insert":
            values = {name: sql for name, sql in values.items() if sql != "default"}
            identities.check_omitted(table, [*values], scope)
            omitted = staging.omitted([*values])
            values |= omitted
        elif "default" in values.values():
            raise refusal("Setting a column to DEFAULT in a MERGE")
        test = condition(when.condition, visible) if when.condition else "true"
        arms.append(_Arm(number, when, test, values))
    decided = "\nunion all\n".join(
        select([f"{row} as {ROW}", *_decision(e, table, case, arms), *staging.carried(items)], rest)
        for case, (items, rest) in cases.items()
        if any(when.case == case for when in form.whens)
    )
    twice = f"{ROW} is not null and count(*) over (partition by {ROW}) > 1"
    checked = e.fail_if(
        twice, "Msg 8672: MERGE matched a target row to more than one source row.", "arm", INT
    )
    acted_on = f"from {nested(decided)} as decided\nwhere arm is not null"
    changes = select(["*", f"{checked} as weaver_arm"], acted_on)
    sql = lines(
        f"merge into {table.sql} as weaver_target",
        f"using {nested(staging.staged(lines(prefix, changes)))} as {ALIAS}",
        f"on weaver_target.{e.row_id} = {ALIAS}.{ROW}",
        *(_clause(e, arm) for arm in arms),
    )
    for arm in (each for each in arms if each.when.action == "insert"):
        staging.fill_defaults({name: arm.labels[name] for name in omitted}, f"arm = {arm.number}")

    def by_arm(values: Iterable[str]) -> str:
        arms = " ".join(f"when {number} then {sql}" for number, sql in enumerate(values))
        return f"case {ALIAS}.arm {arms} end"

    def new(column: Column, old: str) -> str:
        kept = {"update": old, "delete": "null", "insert": "null"}
        labels = [arm.labels.get(column.name) for arm in arms]
        return by_arm(
            f"{ALIAS}.{label}" if label else kept[arm.when.action]
            for label, arm in zip(labels, arms, strict=True)
        )

    action = by_arm(f"'{arm.when.action.upper()}'" for arm in arms)
    return Changed(table, sql, staging.steps, staging.results(new, action))


def _decision(e: Functions, table: KnownTable, case: str, arms: list[_Arm]) -> list[str]:
    """The number of the first arm that applies, then a column for each value of every arm."""
    tests = [f"when {arm.test} then {arm.number}" for arm in arms if arm.when.case == case]
    chosen = f"case {' '.join(tests)} end"
    outputs = [f"{chosen} as arm"]
    for arm in arms:
        for name, label in arm.labels.items():
            if arm.when.case == case:
                outputs.append(f"case when {chosen} = {arm.number} then {arm.values[name]} end as {label}")
            else:
                outputs.append(f"cast(null as {table.type_name(e, table.column(name).type)}) as {label}")
    return outputs


def _clause(e: Functions, arm: _Arm) -> str:
    values = {e.quote(name): f"weaver_change.{label}" for name, label in arm.labels.items()}
    action = {
        "insert": f"insert ({', '.join(values)}) values ({', '.join(values.values())})",
        "update": "update set " + ", ".join(f"{name} = {value}" for name, value in values.items()),
        "delete": "delete",
    }[arm.when.action]
    case = "not matched" if arm.when.action == "insert" else "matched"
    return f"when {case} and weaver_change.weaver_arm = {arm.number} then {action}"
