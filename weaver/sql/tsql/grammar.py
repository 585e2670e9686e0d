"""Reading a T-SQL statement into one of the records of `forms`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlglot import exp

from weaver.errors import SqlError
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import refusal, room_to_nest
from weaver.sql.tsql.parser import Reader
from weaver.sql.types import Column, SqlType

# The harmless settings change no value. The default ones are accepted only with the value that Fabric has.
HARMLESS_SETTINGS = ("nocount", "xact_abort", "statistics", "transaction isolation", "lock_timeout")
DEFAULT_SETTINGS = (
    *(f"{name} on" for name in ("ansi_nulls", "ansi_padding", "ansi_warnings", "arithabort")),
    *("concat_null_yields_null on", "quoted_identifier on", "numeric_roundabort off"),
    *("language us_english", "language english", "rowcount 0"),
)
DATE_SETTINGS = (*(f"datefirst {day}" for day in range(1, 8)), "dateformat mdy", "dateformat dmy")


def read_unrefused(r: Reader) -> forms.Form:
    r.accept(";")
    ctes = r.ctes()
    if r.sees("select", "("):
        query = r.query()
        query.set("with_", ctes)
        form: forms.Form = forms.Select(query)
    elif verb := r.accept(*CHANGES):
        form = CHANGES[verb](r, ctes)
        r.skip_hints()
    elif not ctes and (verb := r.accept(*STATEMENTS)):
        form = STATEMENTS[verb](r)
    else:
        length = 2 if r.sees("create", "alter", "drop") else 1
        raise refusal(f"The statement {' '.join(r.sql.split()[:length]).upper()}")
    r.finish()
    return form


def read_statement(r: Reader) -> forms.Form:
    """A statement that is to be translated. One that has no effect there, such as PRINT, gives None."""
    try:
        form = read_unrefused(r)
    except SqlError:
        if not r.refusals:  # a refusal came first, and says more than a syntax error after it
            raise
    if r.refusals:
        raise r.refusals[0]
    return form


def read_scalar(r: Reader) -> exp.Expr:
    """The whole of the reader's text, as one expression."""
    tree = r.scalar()
    r.finish()
    return tree


@room_to_nest()
def parsed(r: Reader, read: Callable[[Reader], Any] = read_unrefused) -> Any:
    """For a caller that only inspects the SQL, so nothing is refused. None if the parser cannot read it."""
    try:
        return read(r)
    except Exception:  # on malformed input sqlglot can raise more than its own errors
        return None


def _declare(r: Reader) -> forms.Declare:
    def one() -> tuple[str, SqlType | forms.TableLayout, exp.Expr | None]:
        name = r.name().lower()
        r.accept("as")
        if not name.startswith("@") or r.sees("cursor"):
            raise refusal("A cursor", "Use a set-based statement or WHILE.")
        if r.accept("table"):
            return name, _layout(r), None
        return name, r.data_type(), r.scalar() if r.accept("=") else None

    return forms.Declare(r.several(one))


def _set(r: Reader) -> forms.SetVariable | forms.Setting | None:
    if r.word.startswith("@"):
        return forms.SetVariable(*r.assignment())
    if setting := r.accept(*DATE_SETTINGS):
        return forms.Setting(*setting.split())
    if not r.accept(*HARMLESS_SETTINGS, *DEFAULT_SETTINGS):
        raise refusal(" ".join(r.sql.upper().rstrip("; ").split()))
    r.skip_to()
    return None


def _target(r: Reader) -> exp.Table:
    table = r.table_name()
    r.trees.append(table)
    r.skip_hints()
    return table


def _output(r: Reader) -> None:
    while r.accept("output"):
        r.refuse("The OUTPUT clause", "Select the rows in a statement of their own.")
        r.several(r.projection)
        if r.accept("into"):
            r.table_name()
            _column_list(r)


def _column_list(r: Reader) -> list[str]:
    return r.bracketed(r.name) if r.sees("(") and not r.sees("( select", "( (") else []


def _top(r: Reader) -> exp.Expr | None:
    top = r.bracketed(r.scalar)[0] if r.accept("top") else None
    if r.accept("percent"):
        r.refuse("TOP PERCENT in an UPDATE or DELETE")
    return top


def _insert(r: Reader, ctes: exp.Expr | None) -> forms.Insert:
    if r.sees("top"):
        r.refuse("INSERT TOP", "Put TOP in the query.")
        _top(r)
    r.accept("into")
    table, columns = _target(r), _column_list(r)
    _output(r)
    if r.sees("exec", "execute"):
        raise refusal("INSERT … EXEC")
    if r.accept("default values"):
        return forms.Insert(ctes, table, columns, [])
    rows = r.several(lambda: r.bracketed(r.scalar)) if r.accept("values") else r.query()
    return forms.Insert(ctes, table, columns, rows)


def _change(verb: str, r: Reader, ctes: exp.Expr | None) -> forms.Change:
    top = _top(r)
    if verb == "delete":
        r.accept("from")
    table, sets = _target(r), []
    if verb == "update":
        r.expect("set")
        sets = r.several(r.assignment)
    _output(r)
    source = r.source() if r.accept("from") else None
    return forms.Change(ctes, top, table, sets, source, r.scalar() if r.accept("where") else None)


def _merge(r: Reader, ctes: exp.Expr | None) -> forms.Merge:
    r.accept("into")
    table = _target(r)
    if r.accept("as") or not r.sees("using"):
        table.set("alias", exp.TableAlias(this=exp.to_identifier(r.name())))
    r.expect("using")
    source = r.source(joins=False)
    r.expect("on")
    on, whens = r.scalar(), []
    while r.accept("when"):
        whens.append(_when(r))
    _output(r)
    return forms.Merge(ctes, table, source, on, r.need(whens, "WHEN"))


def _when(r: Reader) -> forms.When:
    case = r.expect("matched", "not matched by source", "not matched by target", "not matched")
    case = case.removesuffix(" by target")
    condition = r.scalar() if r.accept("and") else None
    r.expect("then")
    action = r.expect("insert") if case == "not matched" else r.expect("update set", "delete")
    if action == "delete":
        return forms.When(case, condition, action, [], [])
    if action == "insert":
        columns = _column_list(r)
        r.expect("values")
        return forms.When(case, condition, action, columns, r.bracketed(r.scalar))
    sets = r.several(r.assignment)
    columns, values = [column.name for column, _ in sets], [value for _, value in sets]
    return forms.When(case, condition, "update", columns, values)


def _layout(r: Reader) -> forms.TableLayout:
    layout = forms.TableLayout()
    r.bracketed(lambda: None if r.sees(")") else _element(r, layout))
    return layout


def _element(r: Reader, layout: forms.TableLayout) -> None:
    if r.sees("constraint", "primary key", "unique", "foreign key", "check", "index"):
        _constraint(r, layout, [])
        return
    name = r.name()
    kind = SqlType("computed") if r.sees("as") else r.data_type()
    nullable, default, identity = True, None, None
    while not (r.done or r.sees(",", ")")):
        if r.accept("constraint"):
            r.name()
        elif r.accept("as"):
            r.refuse("A computed column", "Compute it in a view or query.")
            r.skip_to(",", ")")
        elif said := r.accept("not null", "null"):
            nullable = said == "null"
        elif r.accept("default"):
            default = r.operand()
        elif r.accept("identity"):
            nullable = False
            identity = r.bracketed(r.scalar) if r.sees("(") else []
        elif r.accept("collate"):
            r.trees.append(exp.Collate(this=exp.Null(), expression=exp.var(r.name())))
        elif option := r.accept("sparse", "rowguidcol", "not for replication"):
            r.refuse(f"The column option {option.upper()}")
        else:
            _constraint(r, layout, [name])
    layout.columns.append(forms.ColumnDefinition(Column(name, kind, nullable), default, identity))


def _constraint(r: Reader, layout: forms.TableLayout, columns: list[str]) -> None:
    if r.accept("constraint"):
        r.name()
    kind = r.expect("primary key", "unique", "foreign key", "references", "check", "index")
    if kind == "check":
        layout.checks += r.bracketed(r.scalar)
    elif kind in ("primary key", "unique"):
        r.accept("clustered", "nonclustered")
        r.accept("asc", "desc")
        if r.sees("("):
            columns = r.bracketed(lambda: _key_column(r))
        _storage(r)
        if not r.accept("not enforced"):
            layout.keys.append((kind, columns))
    else:
        r.skip_to(",", ")", "not enforced")
        if not r.accept("not enforced") and kind != "index":
            r.refuse("An enforced foreign key", "Add NOT ENFORCED, as Fabric requires.")


def _storage(r: Reader) -> None:
    """Skip `WITH (options)` and `ON filegroup`, which only say how a table or an index is stored."""
    r.skip_hints()
    while r.accept("on", "textimage_on"):
        r.name()
        r.skip_hints()


def _create_table(r: Reader) -> forms.CreateTable:
    table = r.table_name()
    layout = _layout(r) if r.sees("(") else None
    _storage(r)
    if layout:
        return forms.CreateTable(table, layout)
    r.expect("as")
    return forms.CreateTable(table, r.query())


def _view(r: Reader, replace: bool) -> forms.CreateView:
    table, columns = r.table_name(), _column_list(r)
    r.accept("with schemabinding")
    r.expect("as")
    return forms.CreateView(table, columns, r.query(), replace)


def _create_schema(r: Reader) -> forms.CreateSchema:
    name = r.name()
    if r.accept("authorization"):
        r.name()
    return forms.CreateSchema(name)


def _key_column(r: Reader) -> str:
    name = r.name()
    r.accept("asc", "desc")
    return name


def _drop(kind: str, r: Reader) -> forms.Drop:
    if_exists = bool(r.accept("if exists"))
    return forms.Drop(kind, r.several(r.table_name), if_exists)


def _alter_table(r: Reader) -> forms.Form:
    table = r.table_name()
    if r.accept("add"):
        layout = forms.TableLayout()
        r.several(lambda: _element(r, layout))
        return forms.AddColumns(table, layout)
    if r.accept("alter column"):
        name, kind = r.name(), r.data_type()
        return forms.AlterColumn(table, Column(name, kind, r.accept("not null", "null") != "not null"))
    if r.accept("drop column"):
        if_exists = bool(r.accept("if exists"))
        return forms.DropColumns(table, r.several(r.name), if_exists)
    raise refusal(f"ALTER TABLE … {r.word.upper()}", "Columns can be added, altered and dropped.")


def _execute(r: Reader) -> forms.Execute:
    if r.sees("("):
        return forms.Execute("", r.bracketed(r.scalar))
    name = r.table_name().name.lower()
    if name not in ("sp_executesql", "sp_rename"):
        raise refusal(f"EXEC {name}")
    return forms.Execute(name, r.several(r.scalar))


def _throw(r: Reader) -> forms.Raise:
    arguments = r.several(r.scalar)
    r.need(len(arguments) == 3, "a number, a message and a state")
    return forms.Raise(arguments[0], arguments[1])


def _raiserror(r: Reader) -> forms.Raise:
    message, *rest = r.bracketed(r.scalar)
    r.need(len(rest) >= 2, "a message, a severity and a state")
    r.accept("with nowait", "with log")
    return forms.Raise(exp.Literal.number(50000), message, rest[0], len(rest) > 2)


def _control(action: str, r: Reader) -> forms.Control:
    r.accept("transaction", "tran", "work")
    if not r.done:
        r.scalar()  # a transaction's name, or a return code
    return forms.Control(action)


CHANGES: dict[str, Callable[[Reader, exp.Expr | None], forms.Form]] = {
    "insert": _insert,
    "update": partial(_change, "update"),
    "delete": partial(_change, "delete"),
    "merge": _merge,
}
STATEMENTS: dict[str, Callable[[Reader], forms.Form]] = {
    "declare": _declare,
    "set": _set,
    "create table": _create_table,
    "create view": partial(_view, replace=False),
    **dict.fromkeys(["create or alter view", "alter view"], partial(_view, replace=True)),
    "create schema": _create_schema,
    **{f"drop {kind}": partial(_drop, kind) for kind in ("table", "view", "schema")},
    "alter table": _alter_table,
    "truncate table": lambda r: forms.Truncate(r.table_name()),
    "exec": _execute,
    "execute": _execute,
    "throw": _throw,
    "raiserror": _raiserror,
    "begin transaction": partial(_control, "begin"),
    "begin tran": partial(_control, "begin"),
    **{word: partial(_control, word) for word in ("commit", "rollback", "break", "continue", "return")},
    **dict.fromkeys(["print", "create statistics", "create index", "drop index"], Reader.skip_to),
    **dict.fromkeys(["create clustered index", "create nonclustered index"], Reader.skip_to),
}
