"""Making, altering and dropping schemas, tables and views."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlglot import exp

from weaver.basics.text import digest
from weaver.program.steps import Generate, Run, Step
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.tsql.nodes import is_temporary
from weaver.sql.tsql.parser import Reader
from weaver.sql.types import INT, Column, column_named, names
from weaver.translate import changes, queries, sources
from weaver.translate.expressions import condition, scalar
from weaver.translate.rules.registry import literal_int
from weaver.translate.rules.system import from_objects
from weaver.translate.scopes import Field, FromItem, NameScope, QueryShape, over, shape
from weaver.translate.tables import Copied, KnownTable
from weaver.translate.values import Value, checked


def create_table(form: forms.CreateTable, scope: NameScope, *, anew: bool = False) -> list[str]:
    if isinstance(form.contents, forms.TableLayout):
        return _create(form.table, form.contents, scope, anew=anew)[1]
    return select_into(form.table, queries.query(form.contents, scope), scope)


def select_into(
    node: exp.Table, found: QueryShape, scope: NameScope, copies: Sequence[Copied] = ()
) -> list[str]:
    columns = [forms.ColumnDefinition(column) for column in sources.as_table(found).columns]
    table, statements = _create(node, forms.TableLayout(columns), scope, copies=copies)
    return [*statements, changes.fill(table, [], queries.capped(found, scope), scope)]


def _create(
    node: exp.Table,
    layout: forms.TableLayout,
    scope: NameScope,
    *,
    anew: bool = False,
    copies: Sequence[Copied] = (),
) -> tuple[KnownTable, list[str]]:
    e, tables = scope.e, scope.context.tables
    is_left_to_the_engine = tables.is_tried and not is_temporary(node)  # a CATCH can then have the error
    if not (anew or is_left_to_the_engine) and tables.surely_exists(node):
        raise fault(f'There is already a table or view called "{node.name}". Drop it first.', node)
    columns = tuple(each.column for each in layout.columns)
    sources.as_table(QueryShape("", columns, ()))  # fails if a name is used twice
    identity = next((each.column.name for each in layout.columns if each.identity is not None), None)
    table = replace(tables.new(node), columns=columns, identity=identity, copies=tuple(copies))
    standing = tables.standing(node)
    if standing and not table.name:
        message = refusal("Hiding a caller's temporary table under a test for it", "Give it another name.")
        return table, [f"select {e.fail(str(message), INT)}"]
    first = _schema_for(table, scope)
    if not table.name:  # an earlier script in this session may have left one of this name
        first.append(f"drop table if exists {table.sql}")
    parts = [_definition(table, each, first, scope) for each in layout.columns]
    listed = ",\n    ".join(parts + _constraints(table, layout, scope))
    what = f"table {table.sql}" if table.name else f"temporary table {e.quote(table.temporary)}"
    create = [f"create {what} (\n    {listed}\n)", *_keys_in_any_case(table, layout, scope)]
    statements = [*first, *create, *_recorded(node, table, columns, scope)]
    if standing:
        tables.record(node, replace(standing, copies=table.copies))
    return table, statements


def _keys_in_any_case(table: KnownTable, layout: forms.TableLayout, scope: NameScope) -> Iterator[str]:
    for _, key in layout.keys if scope.e.ignores_case else ():
        columns = [*map(table.column, key)]
        if any(each.type.is_text for each in columns):
            terms = (f"({scope.e.dialect.comparable(scope.e.quote(c.name), c.type)})" for c in columns)
            name = f"key_{digest([table.sql, key])[:12]}"
            yield f"create unique index {name} on {table.sql} ({', '.join(terms)})"


def _schema_for(table: KnownTable, scope: NameScope) -> list[str]:
    """Create the schema dbo if the table is in it, because T-SQL can assume that it exists."""
    name = table.name
    return scope.e.dialect.create_schema(name.database, "dbo") if name and name.schema == "dbo" else []


def _recorded(node: exp.Table, table: KnownTable, columns: Sequence[Column], scope: NameScope) -> list[str]:
    """Note that the table now has these columns, and give the statements that store their T-SQL types."""
    scope.context.tables.record(node, replace(table, columns=tuple(columns)))
    return scope.e.dialect.remember_types(table.name, columns) if table.name else []


def _column_type(table: KnownTable, column: Column, scope: NameScope) -> str:
    e, type = scope.e, checked(column.type)
    stored_as = table.type_name(e, type)
    return e.dialect.column_type(type) if stored_as == e.dialect.type_name(type) else stored_as


def _definition(table: KnownTable, form: forms.ColumnDefinition, first: list[str], scope: NameScope) -> str:
    """A column's definition. Whatever must exist before it is added to `first`."""
    e, column = scope.e, form.column
    sql = f"{e.quote(column.name)} {_column_type(table, column, scope)}"
    if form.identity is not None:
        seed, step = [literal_int(scalar(each, scope), "IDENTITY") for each in form.identity] or (1, 1)
        schema = table.name.schema if table.name else None
        bounds = (0, 255) if column.type.name == "tinyint" else None  # a wider type may stand for it
        before, clause = e.identity(schema, f"{table.sql}.{sql}", seed, step, bounds)
        first += before
        sql += f" {clause}"
    if form.default:
        sql += f" default ({_default(table, column, form.default, scope)})"
    return sql if column.nullable else f"{sql} not null"


def _default(table: KnownTable, column: Column, node: exp.Expr, scope: NameScope) -> Value:
    with _defining(scope):
        return changes.written(scope.e, table, column, scalar(node, scope))


@contextmanager
def _defining(scope: NameScope) -> Iterator[None]:
    scope.e.is_defining = True
    try:
        yield
    finally:
        scope.e.is_defining = False


def _constraints(table: KnownTable, layout: forms.TableLayout, scope: NameScope) -> list[str]:
    e = scope.e
    row = FromItem("", [Field(c.name, Value(e.quote(c.name), c.type)) for c in table.columns])
    keys = [e.key(kind, e.dialect.listed([*map(table.column, key)])) for kind, key in layout.keys]
    with _defining(scope):
        return keys + [
            f"check ({condition(each, NameScope(scope.context, [row]))})" for each in layout.checks
        ]


def create_view(form: forms.CreateView, scope: NameScope) -> list[str]:
    tables = scope.context.tables
    tables.check_settings()
    found = sources.as_table(queries.query(form.query, scope), form.columns)
    if form.columns:
        found = shape(scope.e, *over(scope.context, found))
    existing = tables.lookup(form.table) if form.replace else None
    view = replace(existing or tables.new(form.table), is_view=True)
    if view.name is None:
        raise fault("A view cannot be temporary.")
    first = _schema_for(view, scope) + ([f"drop view if exists {view.sql}"] if form.replace else [])
    create = scope.e.dialect.create_view(view.name, found.sql)
    return [*first, create, *_recorded(form.table, view, found.columns, scope)]


def create_schema(form: forms.CreateSchema, scope: NameScope) -> list[str]:
    return scope.e.dialect.create_schema(scope.context.tables.database, form.name)


def drop(form: forms.Drop, scope: NameScope) -> list[str]:
    tables, statements = scope.context.tables, []
    for node in form.names:
        if form.kind == "schema":
            name = scope.e.dialect.schema(tables.database, node.name)
        else:  # an earlier load may have left the table
            may_be_unknown = form.if_exists or tables.may_be_skipped
            table = (tables.lookup(node) or tables.new(node)) if may_be_unknown else tables.get(node)
            statements += [_must_exist(table, scope)] if tables.is_tried and not form.if_exists else []
            name = table.sql
            tables.record(node, None)
        statements.append(f"drop {form.kind} {'if exists ' if form.if_exists else ''}{name}")
    return statements


def _must_exist(table: KnownTable, scope: NameScope) -> str:
    """A CATCH gets this error, unlike the one for a missing table in any other statement."""
    e, name = scope.e, table.name.name if table.name else table.temporary
    place = f"lower(o.s) = lower({e.literal(table.name.schema)})" if table.name else "o.d = 'tempdb'"
    found = f"select 1 {from_objects(e)} where {place} and lower(o.n) = lower({e.literal(name)})"
    message = f"Msg 3701: Cannot drop {name}, because it does not exist."
    return f"select {e.fail_if(f'not exists ({found})', message, 0, INT)}"


def truncate(form: forms.Truncate, scope: NameScope) -> list[Step]:
    e, table = scope.e, scope.context.tables.get(form.table)
    may_have_identity = table.identity or (
        table.name and any(c.type.is_integer or c.type.name == "decimal" for c in table.columns)
    )
    reseed = [Generate(e.reseed(table.sql, table.identities(e)))] if may_have_identity else []
    return [*reseed, Run(f"delete from {table.sql}")]


def add_columns(form: forms.AddColumns, scope: NameScope) -> list[str]:
    table, statements = scope.context.tables.get(form.table), list[str]()
    if form.layout.checks:
        raise refusal("Adding a CHECK to a table", "Put it in CREATE TABLE.")
    for name, default in form.layout.defaults.items():
        column = table.column(name)
        value = _default(table, column, default, scope)
        statements.append(
            f"alter table {table.sql} alter column {scope.e.quote(column.name)} set default ({value})"
        )
    for each in form.layout.columns:
        table = replace(table, identity=each.column.name) if each.identity is not None else table
        alter, name = f"alter table {table.sql}", scope.e.quote(each.column.name)
        loose = each._replace(column=each.column._replace(nullable=True))
        definition = _definition(table, loose, statements, scope)
        statements.append(f"{alter} add column {definition}")
        if not each.column.nullable:
            statements.append(f"{alter} alter column {name} set not null")
        elif each.default:  # in T-SQL the existing rows get null, not the default
            statements.append(f"update {table.sql} set {name} = null")
    # To add a column that is there would fail, so that statement is meant to be skipped.
    added = [each.column for each in form.layout.columns if not column_named(table.columns, each.column.name)]
    table = replace(table, columns=(*table.columns, *added))
    statements += [f"alter table {table.sql} add {key}" for key in _constraints(table, form.layout, scope)]
    return [
        *statements,
        *_keys_in_any_case(table, form.layout, scope),
        *_recorded(form.table, table, table.columns, scope),
    ]


def alter_column(form: forms.AlterColumn, scope: NameScope) -> list[str]:
    e, table = scope.e, scope.context.tables.get(form.table)
    old = table.column(form.column.name)
    new, name = form.column._replace(name=old.name), e.quote(old.name)
    alter = f"alter table {table.sql} alter column {name}"
    with _defining(scope):
        value = changes.written(e, table, new, Value(name, old.type))
    statements = []
    if scope.context.tables.is_repeated and new.type != old.type:  # the loop's start has the old type
        raise refusal("Changing a column's type inside a WHILE", "Change it before.")
    if value.sql != name:
        type = _column_type(table, new, scope)
        statements.append(f"{alter} type {type} using {value}")
    if new.nullable != old.nullable:
        statements.append(f"{alter} {'drop' if new.nullable else 'set'} not null")
    columns = [new if column == old else column for column in table.columns]
    return statements + _recorded(form.table, table, columns, scope)


def drop_columns(form: forms.DropColumns, scope: NameScope) -> list[str]:
    table = scope.context.tables.get(form.table)
    known = [name.casefold() for name in names(table.columns)]
    gone = [table.column(name) for name in form.names if name.casefold() in known or not form.if_exists]
    statements = [f"alter table {table.sql} drop column {scope.e.quote(column.name)}" for column in gone]
    return statements + _recorded(form.table, table, [c for c in table.columns if c not in gone], scope)


def rename(arguments: Sequence[str], scope: NameScope) -> list[str]:
    """sp_rename of a column or a table."""
    e, tables, (old, new, kind) = scope.e, scope.context.tables, arguments
    node = Reader(old, 0).table_name()
    *path, last = node.parts
    if kind.lower() == "column" and path:
        node = exp.Table(**dict(zip(("this", "db", "catalog"), reversed(path), strict=False)))
        table = tables.get(node)
        column = table.column(last.name)
        renamed = [c._replace(name=new) if c == column else c for c in table.columns]
        alter = f"alter table {table.sql} rename column {e.quote(column.name)} to {e.quote(new)}"
        return [alter, *_recorded(node, table, renamed, scope)]
    table = tables.get(node)
    tables.record(node, None)
    node.set("this", exp.to_identifier(new))
    moved = tables.new(node)
    tables.record(node, replace(table, sql=moved.sql, name=moved.name))
    statements = [f"alter {'view' if table.is_view else 'table'} {table.sql} rename to {e.quote(new)}"]
    if e.is_read_by_a_view:  # in T-SQL the view would read whatever next has the old name
        message = str(refusal("Renaming a table that a view reads", "Drop the view first."))
        statements.insert(
            0, f"select {e.fail_if(e.is_read_by_a_view(e.literal(table.sql)), message, 0, INT)}"
        )
    return statements
