"""INSERT, UPDATE and DELETE.

The engines cannot join in an UPDATE or DELETE as T-SQL does. So a subquery selects the engine's id of each
row to change, with its new values, and the statement joins the table to that.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from weaver.program.steps import Step
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.tsql.forms import is_default
from weaver.sql.tsql.nodes import Variable, is_bare, is_temporary
from weaver.sql.types import INT, Column
from weaver.translate import ctes, identities, queries, sets, sources
from weaver.translate.engine_functions import Functions
from weaver.translate.expressions import condition, scalar
from weaver.translate.output import ALIAS, Staging
from weaver.translate.rules.conversions import stored
from weaver.translate.scopes import FromItem, NameScope, Origin, QueryShape, lines, nested, over, select
from weaver.translate.tables import KnownTable
from weaver.translate.values import NULL, Value


def written(e: Functions, table: KnownTable, column: Column, value: Value) -> Value:
    """The value, converted for storing in this column."""
    value, stored_as = stored(e, value, column.type), table.type_name(e, column.type)
    if stored_as == e.type_name(column.type):
        return value
    return replace(value, sql=f"cast({value} as {stored_as})")


class Changed(NamedTuple):
    table: KnownTable
    sql: str
    before: Sequence[Step] = ()
    outputs: Sequence[QueryShape] = ()  # the rows of each OUTPUT clause, to be read afterwards


def written_columns(table: KnownTable, names: Sequence[str], given: int, scope: NameScope) -> list[Column]:
    if not names and not table.identity and given == len(table.columns) - 1:
        table = replace(table, identity=identities.presumed(table, scope))
    columns = [table.column(name) for name in names] or [c for c in table.columns if c.name != table.identity]
    if len(columns) != given:
        raise fault(f"{given} values are given for {len(columns)} columns. Name the columns to be written.")
    if len(set(columns)) < len(columns):
        raise fault("A column is named twice.")
    if table.identity in [column.name for column in columns]:
        raise fault(f'"{table.identity}" is an identity column, and cannot be written.')
    return columns


def _writable(table: KnownTable) -> KnownTable:
    if table.is_view:
        raise refusal("Changing rows through a view", "Change its table.")
    return table


def _insert_into(e: Functions, table: KnownTable, columns: Sequence[Column]) -> str:
    return f"insert into {table.sql} ({', '.join(e.quote(column.name) for column in columns)})"


def insert(form: forms.Insert, scope: NameScope) -> Changed:
    e, table = scope.e, _writable(scope.context.tables.get(form.table))
    prefix, rows = ctes.with_clause(form.ctes, scope), form.rows
    assert not isinstance(rows, forms.Execute)
    if form.columns or rows == []:
        identities.check_omitted(table, form.columns, scope)
    if isinstance(rows, list) and not (form.outputs or queries.limit(scope, form.top)):
        return Changed(table, lines(prefix, _insert_values(form, rows, table, scope)))
    names, found = (
        _listed(form, rows, table, scope)
        if isinstance(rows, list)
        else (form.columns, queries.query(rows, scope))
    )
    found = queries.capped(replace(found, sql=lines(prefix, found.sql)), scope, form.top)
    if not form.outputs:
        return Changed(table, fill(table, names, found, scope))
    staging = Staging(form.outputs, table, None, [], scope)
    fields, rest = over(scope.context, found)
    columns = written_columns(table, names, len(fields), scope) if rows else []
    values = {c.name: written(e, table, c, each.value).sql for c, each in zip(columns, fields, strict=False)}
    omitted = staging.omitted([*values])
    labels = {name: f"new_{number}" for number, name in enumerate(values | omitted)}
    staged = staging.staged(
        select([f"{sql} as {labels[name]}" for name, sql in (values | omitted).items()] or ["1"], rest)
    )
    staging.fill_defaults({name: labels[name] for name in omitted})
    into = _insert_into(e, table, [*map(table.column, labels)])
    sql = lines(into, staged) if labels else f"insert into {table.sql} default values"
    return Changed(table, sql, staging.steps, staging.results(lambda c, _: f"{ALIAS}.{labels.get(c.name)}"))


def _listed(
    form: forms.Insert, rows: list[list[exp.Expr]], table: KnownTable, scope: NameScope
) -> tuple[list[str], QueryShape]:
    """VALUES as a query, without the columns that take their defaults."""
    if not rows:
        return [], QueryShape("select 1 as c1", (Column("", INT),), ("c1",))
    columns = zip(
        written_columns(table, form.columns, len(rows[0]), scope), zip(*rows, strict=False), strict=True
    )
    given = {column.name: nodes for column, nodes in columns if not all(map(is_default, nodes))}
    if not given or any(is_default(node) for nodes in given.values() for node in nodes):
        raise refusal("DEFAULT in this form, with OUTPUT or TOP,", "Leave the column out.")
    values = sources.unified([*zip(*given.values(), strict=True)], scope)
    sql = [[(scope.e.null(INT) if value.type == NULL else value).sql for value in row] for row in values]
    return [*given], sources.table_of(sql, [value.type for value in values[0]])


def _insert_values(
    form: forms.Insert, rows: list[list[exp.Expr]], table: KnownTable, scope: NameScope
) -> str:
    e = scope.e
    if not rows:
        return f"insert into {table.sql} default values"
    for size in {len(row) for row in rows}:
        columns = written_columns(table, form.columns, size, scope)
    values: Sequence[Sequence[Value | None]]
    if len(rows) > 1 and not any(is_default(node) for row in rows for node in row):
        values = sources.unified(rows, scope)  # the rows are given a common type before the table's
    else:
        values = [[None if is_default(node) else scalar(node, scope) for node in row] for row in rows]
    listed = []
    for each in values:
        pairs = zip(columns, each, strict=True)
        listed.append(", ".join(written(e, table, c, v).sql if v else "default" for c, v in pairs))
    return lines(_insert_into(e, table, columns), "values (" + "),\n    (".join(listed) + ")")


def numbered(found: QueryShape) -> QueryShape:
    """With a name for each column that has none of its own, since the reader names them all."""
    columns = zip(found.columns, found.labels, strict=True)
    return replace(found, columns=tuple(column._replace(name=label) for column, label in columns))


def fill(table: KnownTable, names: Sequence[str], found: QueryShape, scope: NameScope) -> str:
    columns = written_columns(table, names, len(found.columns), scope)
    conversions = [partial(written, scope.e, table, column) for column in columns]
    return lines(_insert_into(scope.e, table, columns), sets.converted(scope.context, found, conversions).sql)


def change(form: forms.Change, scope: NameScope) -> Changed:
    """UPDATE or DELETE."""
    e = scope.e
    mark_changed(form.table, form.source, form.ctes)
    prefix = ctes.with_clause(form.ctes, scope)
    sql, found = sources.read(form.source, scope) if form.source else ("", [])
    target = _target(form.table, found, scope)
    if target is None:
        own, [target] = sources.read(form.table, scope)
        sql, found = ", ".join(filter(None, [own, sql])), [target, *found]
    inner, origin = NameScope(scope.context, found, scope), origin_of(target)
    where = f"where {condition(form.where, inner)}" if form.where else ""
    values = _assigned(origin, form.assignments, inner)
    limit, table = queries.limit(scope, form.top), origin.table
    if not (form.source or limit or form.outputs) and sql.startswith(table.sql):
        settings = ", ".join(f"{e.quote(name)} = {value}" for name, value in values.items())
        return Changed(
            table, lines(prefix, f"update {sql}\nset {settings}" if values else f"delete from {sql}", where)
        )
    row, staging = row_of(target, e), Staging(form.outputs, table, target, found, scope)
    new = {name: f"new_{number}" for number, name in enumerate(values)}
    outputs = [f"distinct on ({row}) {row} as {sources.ROW}", *staging.carried(found)]
    outputs += [f"{value} as {new[name]}" for name, value in values.items() if value != "default"]
    staged = staging.staged(lines(prefix, select(outputs, lines(f"from {sql}", where, limit))))
    new = {
        name: "default" if values[name] == "default" else f"{ALIAS}.{label}" for name, label in new.items()
    }
    if form.outputs and "default" in new.values():
        raise refusal("Setting a column to DEFAULT, with OUTPUT,")
    changes, changed = f"{nested(staged)} as {ALIAS}", f"{table.sql} as weaver_target"
    match = f"where weaver_target.{e.row_id} = {ALIAS}.{sources.ROW}"
    if not values:
        return Changed(
            table,
            lines(f"delete from {changed}", f"using {changes}", match),
            staging.steps,
            staging.results(None),
        )
    settings = ", ".join(f"{e.quote(name)} = {value}" for name, value in new.items())
    sql = lines(f"update {changed}", f"set {settings}", f"from {changes}", match)
    return Changed(table, sql, staging.steps, staging.results(lambda column, old: new.get(column.name, old)))


def mark_changed(table: exp.Table, source: exp.Expr | None, with_: exp.Expr | None) -> None:
    """If the target is a CTE or a subquery, have it carry its table's row identifier."""
    name = table.name.casefold()
    if not is_bare(table):
        return
    for node in source.find_all(exp.Table, exp.Subquery) if source else ():
        if node.alias.casefold() == name and isinstance(node, exp.Subquery):
            node.this.meta[queries.CHANGED] = True
        elif node.alias.casefold() == name and isinstance(node, exp.Table) and is_bare(node):
            name = node.name.casefold()
    for cte in with_.expressions if with_ else ():
        if cte.alias.casefold() == name:
            cte.this.meta[queries.CHANGED] = True


def _target(node: exp.Table, found: Sequence[FromItem], scope: NameScope) -> FromItem | None:
    """The source that an UPDATE or DELETE names, by its alias or as the one use of its table."""
    if is_bare(node):
        for source in found:
            if source.name.casefold() == node.name.casefold() and not _is_bare_temporary(source):
                return source
    table = scope.context.tables.lookup(node)
    same = [s for s in found if isinstance(s.node, exp.Table) and s.origin and s.origin.table == table]
    if len(same) > 1:
        same = [source for source in same if source.node and not source.node.alias]
        if len(same) != 1:
            message = f'The table "{node.name}" is in FROM more than once. Name the target by its alias.'
            raise fault(message, node)
    return same[0] if same else None


def _is_bare_temporary(source: FromItem) -> bool:
    return isinstance(source.node, exp.Table) and is_temporary(source.node) and not source.node.alias


def origin_of(target: FromItem) -> Origin:
    if target.origin is None:
        raise refusal(f'Changing rows through "{target.name}"', "Join the table to that query.")
    _writable(target.origin.table)
    return target.origin


def row_of(target: FromItem, e: Functions) -> str:
    if e.row_id in [column.name.lower() for column in origin_of(target).table.columns]:
        raise refusal(f'A joined change to a table with a column called "{e.row_id}"', "Rename the column.")
    return target.row


def _assigned(origin: Origin, assignments: forms.Assignments, scope: NameScope) -> dict[str, str]:
    if any(isinstance(target, Variable) for target, _ in assignments):
        raise refusal("An UPDATE that sets a variable")
    names = origin.stored([target.name for target, _ in assignments])
    return new_values(origin.table, names, [value for _, value in assignments], scope) if assignments else {}


def new_values(
    table: KnownTable, names: list[str], nodes: list[exp.Expr], scope: NameScope
) -> dict[str, str]:
    pairs = zip(written_columns(table, names, len(nodes), scope), nodes, strict=True)
    return {
        column.name: "default"
        if is_default(node)
        else written(scope.e, table, column, scalar(node, scope)).sql
        for column, node in pairs
    }
