"""INSERT, UPDATE, DELETE and MERGE.

The engines cannot join in a change as T-SQL does. So a query finds each row to change by its engine's row identifier,
together with its new values, and the change applies that.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from weaver.dialects.translate import grammar, queries, sources
from weaver.dialects.translate.engines.base import Engine
from weaver.dialects.translate.expressions import condition, scalar
from weaver.dialects.translate.faults import fault, refusal
from weaver.dialects.translate.parser import Variable, is_temporary
from weaver.dialects.translate.rules.conversions import stored
from weaver.dialects.translate.scopes import Origin, Scope, Shape, Source, lines, nested, select
from weaver.dialects.translate.tables import Table
from weaver.dialects.translate.values import Value
from weaver.tsql.types import INT, Column


def written(e: Engine, table: Table, column: Column, value: Value) -> Value:
    value = stored(e, value, column.type)
    if table.name and e.type_name(column.type) != e.dialect.type_name(column.type):
        return replace(value, sql=f"cast({value} as {e.dialect.type_name(column.type)})")
    return value


def _is_default(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.this.quoted and node.name.lower() == "default"


def _columns(table: Table, names: Sequence[str], given: int) -> list[Column]:
    columns = [table.column(name) for name in names] or [c for c in table.columns if c.name != table.identity]
    if len(columns) != given:
        raise fault(
            f"{given} values are given for {len(columns)} columns. Name the columns, and give a value for each."
        )
    if len(set(columns)) < len(columns):
        raise fault("A column is named twice.")
    if table.identity in [column.name for column in columns]:
        raise fault(f'"{table.identity}" is an identity column, and cannot be written.')
    return columns


def _writable(table: Table) -> Table:
    if table.is_view:
        raise refusal("Changing rows through a view", "Change its table.")
    return table


def _into(e: Engine, columns: Sequence[Column]) -> str:
    return f"({', '.join(e.quote(column.name) for column in columns)})"


def insert(form: grammar.Insert, scope: Scope) -> str:
    e, table = scope.e, _writable(scope.context.tables.get(form.table))
    prefix, rows = queries.with_clause(form.ctes, scope), form.rows
    if not isinstance(rows, list):
        found = queries.query(rows, scope)
        return fill(table, form.columns, replace(found, sql=lines(prefix, found.sql)), scope)
    if not rows:
        return f"insert into {table.sql} default values"
    columns = [_columns(table, form.columns, len(row)) for row in rows][0]  # noqa: RUF015
    if len(rows) > 1 and not any(_is_default(node) for row in rows for node in row):
        values = sources.unified(rows, scope)  # the rows are given a common type before the table's
    else:
        values = [[None if _is_default(node) else scalar(node, scope) for node in row] for row in rows]
    listed = [
        ", ".join(
            written(e, table, c, value).sql if value else "default"
            for c, value in zip(columns, row, strict=True)
        )
        for row in values
    ]
    return lines(
        prefix, f"insert into {table.sql} {_into(e, columns)}", "values (" + "),\n    (".join(listed) + ")"
    )


def fill(table: Table, names: Sequence[str], found: Shape, scope: Scope) -> str:
    columns = _columns(table, names, len(found.columns))
    rows = queries.converted(
        scope.context, found, [partial(written, scope.e, table, column) for column in columns]
    )
    return lines(f"insert into {table.sql} {_into(scope.e, columns)}", rows.sql)


def change(form: grammar.Change, scope: Scope) -> str:
    """UPDATE or DELETE."""
    e = scope.e
    _mark_changed(form)
    prefix = queries.with_clause(form.ctes, scope)
    sql, found = sources.read(form.source, scope) if form.source else ("", [])
    target = _target(form.table, found, scope)
    if target is None:
        own, [target] = sources.read(form.table, scope)
        sql, found = ", ".join(filter(None, [own, sql])), [target, *found]
    inner, origin = Scope(scope.context, found, scope), _origin(target)
    where = f"where {condition(form.where, inner)}" if form.where else ""
    values = _assigned(origin, form.assignments, inner)
    if not form.source and not form.top and sql.startswith(origin.table.sql):
        sets = ", ".join(f"{e.quote(name)} = {value}" for name, value in values.items())
        return lines(prefix, f"update {sql}\nset {sets}" if values else f"delete from {sql}", where)

    limit = f"limit {queries.rows(scope, scalar(form.top, scope))}" if form.top else ""
    row, table = _row(target, e), f"{origin.table.sql} as weaver_target"
    outputs = [
        f"distinct on ({row}) {row} as {sources.ROW}",
        *(f"{v} as {e.quote(n)}" for n, v in values.items()),
    ]
    changes = nested(lines(prefix, select(outputs, lines(f"from {sql}", where, limit)))) + " as weaver_change"
    match = f"where weaver_target.{e.row_id} = weaver_change.{sources.ROW}"
    if not values:
        return lines(f"delete from {table}", f"using {changes}", match)
    sets = ", ".join(f"{e.quote(name)} = weaver_change.{e.quote(name)}" for name in values)
    return lines(f"update {table}", f"set {sets}", f"from {changes}", match)


def _mark_changed(form: grammar.Change) -> None:
    """If the target is a CTE or a subquery, have it carry its table's row identifier."""
    name = form.table.name.casefold()
    if form.table.db or is_temporary(form.table):
        return
    for node in form.source.find_all(exp.Table, exp.Subquery) if form.source else ():
        if node.alias.casefold() == name and isinstance(node, exp.Subquery):
            node.this.meta[queries.CHANGED] = True
        elif node.alias.casefold() == name and not node.db and not is_temporary(node):
            name = node.name.casefold()
    for cte in form.ctes.expressions if form.ctes else ():
        if cte.alias.casefold() == name:
            cte.this.meta[queries.CHANGED] = True


def _target(node: exp.Table, found: Sequence[Source], scope: Scope) -> Source | None:
    """The source that an UPDATE or DELETE names, by its alias or as the one use of its table."""
    if not node.db and not is_temporary(node):
        for source in found:
            if source.name.casefold() == node.name.casefold() and not _is_bare_temporary(source):
                return source
    table = scope.context.tables.lookup(node)
    same = [
        s for s in found if table and s.origin and isinstance(s.node, exp.Table) and s.origin.table == table
    ]
    if len(same) > 1:
        same = [source for source in same if source.node and not source.node.alias]
        if len(same) != 1:
            raise fault(
                f'The table "{node.name}" is in FROM more than once. Name the target by its alias.', node
            )
    return same[0] if same else None


def _is_bare_temporary(source: Source) -> bool:
    return isinstance(source.node, exp.Table) and is_temporary(source.node) and not source.node.alias


def _origin(target: Source) -> Origin:
    if target.origin is None:
        raise refusal(f'Changing rows through "{target.name}"', "Join the table to that query.")
    _writable(target.origin.table)
    return target.origin


def _row(target: Source, e: Engine) -> str:
    if e.row_id in [column.name.lower() for column in _origin(target).table.columns]:
        raise refusal(f'A joined change to a table with a column called "{e.row_id}"', "Rename the column.")
    return target.row


def _assigned(origin: Origin, assignments: grammar.Assignments, scope: Scope) -> dict[str, str]:
    if any(isinstance(target, Variable) or _is_default(value) for target, value in assignments):
        raise refusal("An UPDATE that sets a variable, or sets a column to DEFAULT,")
    names = [origin.columns.get(target.name.casefold(), target.name) for target, _ in assignments]
    return _values(origin.table, names, [value for _, value in assignments], scope) if assignments else {}


def _values(table: Table, names: Sequence[str], nodes: Sequence[exp.Expr], scope: Scope) -> dict[str, str]:
    pairs = zip(_columns(table, names, len(nodes)), nodes, strict=True)
    return {column.name: written(scope.e, table, column, scalar(node, scope)).sql for column, node in pairs}


def merge(form: grammar.Merge, scope: Scope) -> str:
    """One query decides which WHEN applies to each row, and a native MERGE carries that out."""
    e, context = scope.e, scope.context
    prefix = queries.with_clause(form.ctes, scope)
    (target_sql, [target]), (source_sql, found) = (
        sources.read(form.table, scope),
        sources.read(form.source, scope),
    )
    table, row = _origin(target).table, _row(target, e)
    both = Scope(context, [target, *found], scope)
    on = condition(form.on, both)
    cases = {
        "matched": (both, f"from {target_sql}\ninner join {source_sql} on {on}"),
        "not matched": (
            Scope(context, found),
            f"from {source_sql}\nleft join {target_sql} on {on}\nwhere {row} is null",
        ),
        "not matched by source": (
            Scope(context, [target]),
            f"from {target_sql}\nwhere not exists (select 1 from {source_sql} where {on})",
        ),
    }
    tests, outputs, clauses = [], [], []
    for number, when in enumerate(form.whens):
        visible = cases[when.case][0]
        tests.append(condition(when.condition, visible) if when.condition else "true")
        values = _values(table, when.columns, when.values, visible) if when.values else {}
        labels = {name: f"c{len(outputs) + position}" for position, name in enumerate(values)}
        outputs += [(number, labels[name], sql, table.column(name)) for name, sql in values.items()]
        clauses.append(_merge_clause(e, number, when.action, labels))

    def decided(case: str) -> str:
        own = [number for number, when in enumerate(form.whens) if when.case == case]
        action = f"case {' '.join(f'when {tests[number]} then {number}' for number in own)} end"
        null = "cast(null as {})".format
        columns = [
            f"case when {action} = {number} then {sql} end as {label}"
            if number in own
            else f"{null(e.dialect.type_name(column.type) if table.name else e.type_name(column.type))} as {label}"
            for number, label, sql, column in outputs
        ]
        return select([f"{row} as {sources.ROW}", f"{action} as action", *columns], cases[case][1])

    rows = "\nunion all\n".join(
        decided(case) for case in cases if any(when.case == case for when in form.whens)
    )
    twice = f"{sources.ROW} is not null and count(*) over (partition by {sources.ROW}) > 1"
    checked = e.unless(twice, "MERGE matched a target row to more than one source row.", "action", INT)
    changes = lines(
        prefix,
        f"select *, {checked} as weaver_action",
        f"from {nested(rows)} as decided",
        "where action is not null",
    )
    match = f"on weaver_target.{e.row_id} = weaver_change.{sources.ROW}"
    return lines(
        f"merge into {table.sql} as weaver_target",
        f"using {nested(changes)} as weaver_change",
        match,
        *clauses,
    )


def _merge_clause(e: Engine, number: int, action: str, labels: dict[str, str]) -> str:
    values = {e.quote(name): f"weaver_change.{label}" for name, label in labels.items()}
    if action == "insert":
        action = f"insert ({', '.join(values)}) values ({', '.join(values.values())})"
    elif action == "update":
        action = "update set " + ", ".join(f"{name} = {value}" for name, value in values.items())
    return f"when {'not ' * action.startswith('insert')}matched and weaver_change.weaver_action = {number} then {action}"
