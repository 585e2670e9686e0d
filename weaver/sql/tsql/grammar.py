"""Reading a T-SQL statement into one of the records of `forms`."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlglot import exp

from weaver.errors import SqlError
from weaver.sql.statements import Statement
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import refusal, room_to_nest
from weaver.sql.tsql.nodes import Variable
from weaver.sql.tsql.parser import Reader
from weaver.sql.types import Column, SqlType

# The harmless settings change no value. The default ones are accepted only with the value that Fabric has.
HARMLESS_SETTINGS = ("nocount", "statistics", "transaction isolation", "lock_timeout", "deadlock_priority")
DEFAULT_SETTINGS = (
    *(f"{name} on" for name in ("ansi_nulls", "ansi_padding", "ansi_warnings", "arithabort")),
    *("concat_null_yields_null on", "quoted_identifier on", "numeric_roundabort off"),
    *("language us_english", "language english", "fmtonly off", "noexec off", "implicit_transactions off"),
)
SETTINGS = (
    *(f"datefirst {day}" for day in range(1, 8)),
    *("dateformat mdy", "dateformat dmy", "xact_abort on", "xact_abort off"),
)
_CURSOR_OPTIONS = ("local", "global", "forward_only", "fast_forward", "static", "insensitive", "read_only")
_OTHER_CURSOR_OPTIONS = ("scroll", "keyset", "dynamic", "scroll_locks", "optimistic", "type_warning")


def read(statement: Statement) -> tuple[Reader, forms.Form]:
    """Of an IF or WHILE, only the condition is read. It is the reader's last tree, and has no form."""
    if statement.kind == "label":
        raise refusal("A label for GOTO", "Use IF or WHILE.")
    if statement.condition:
        reader = Reader(statement.condition, statement.condition_line)
        read_scalar(reader)
        return reader, None
    reader = Reader(statement.text, statement.line)
    return reader, read_statement(reader)


def read_unrefused(r: Reader) -> forms.Form:
    r.accept(";")
    ctes = r.ctes()
    if r.sees("select", "("):
        query = r.query()
        query.set("with_", ctes)
        form: forms.Form = forms.Select(query)
    elif not r.sees("update statistics") and (verb := r.accept(*CHANGES)):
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
    """A statement to be translated. One that has no effect there, such as CREATE INDEX, gives None."""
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


def _declare(r: Reader) -> forms.Declare | forms.Cursor:
    def one() -> tuple[str, SqlType | forms.TableLayout, exp.Expr | None]:
        name = r.name().lower()
        r.accept("as")
        if r.accept("table"):
            return name, _layout(r), None
        return name, r.data_type(), r.scalar() if r.accept("=") else None

    if not r.word.startswith("@"):
        return _cursor(r.name().lower(), r)
    return forms.Declare([each for each in r.several(one) if each[1] != SqlType("cursor")])


def _cursor(name: str, r: Reader) -> forms.Cursor:
    options = list(iter(lambda: r.accept("cursor", *_CURSOR_OPTIONS, *_OTHER_CURSOR_OPTIONS), ""))
    r.need("cursor" in options, "CURSOR")
    for option in sorted({*options} & {*_OTHER_CURSOR_OPTIONS}):
        r.refuse(f"The cursor option {option.upper()}", "Use FAST_FORWARD or STATIC.")
    r.expect("for")
    ctes, query = r.ctes(), r.query()
    query.set("with_", ctes)
    if query.args.get("for_") and query.args["for_"].text("kind") == "READ":
        query.set("for_", None)
    scope = "variable" if name.startswith("@") else "local" if "local" in options else "global"
    return forms.Cursor("declare", name, query, scope)


def _use_cursor(action: str, r: Reader) -> forms.Cursor:
    if action == "fetch" and (direction := r.accept("prior", "first", "last", "absolute", "relative")):
        raise refusal(f"FETCH {direction.upper()}", "Use FETCH NEXT.")
    r.accept("next from", "from")
    r.accept("global")
    if r.sees("symmetric", "master", "all"):
        raise refusal(f"The statement {action.upper()} of a key")
    name = r.name().lower()
    if action == "fetch" and not r.accept("into"):
        raise refusal("FETCH with no INTO")
    return forms.Cursor(
        action, name, into=[n.lower() for n in r.several(r.name)] if action == "fetch" else ()
    )


def _set(r: Reader) -> forms.Form:
    if (name := r.word).startswith("@"):
        if r.sees(f"{name} = cursor") and r.accept(f"{name} ="):
            return _cursor(name, r)
        return forms.SetVariable(*r.assignment())
    if setting := r.accept(*SETTINGS, "nocount , xact_abort on", "xact_abort , nocount on"):
        return forms.Setting(*setting.split()) if "," not in setting else forms.Setting("xact_abort", "on")
    if r.accept("rowcount") and r.word.isdigit():
        return forms.Setting("rowcount", str(int(r.take())))
    if not r.accept(*HARMLESS_SETTINGS, *DEFAULT_SETTINGS):
        raise refusal(" ".join(r.sql.upper().rstrip("; ").split()))
    r.skip_to()
    return None


def _target(r: Reader) -> exp.Table:
    table = r.table_name()
    r.trees.append(table)
    r.skip_hints()
    return table


def _outputs(r: Reader) -> list[forms.Output]:
    found = []
    while r.accept("output"):
        columns, into = r.several(r.projection), r.table_name() if r.accept("into") else None
        r.trees += [exp.Into(this=into)] if into else []
        found.append(forms.Output(columns, into, _column_list(r) if into else []))
    return found


def _column_list(r: Reader) -> list[str]:
    def name() -> str:
        """A column may have its table's name before it, which counts for nothing."""
        found = r.name()
        return name() if r.accept(".") else found

    return r.bracketed(name) if r.sees("(") and not r.sees("( select", "( (") else []


def _top(r: Reader) -> exp.Expr | None:
    top = r.bracketed(r.scalar)[0] if r.accept("top") else None
    if r.accept("percent"):
        r.refuse("TOP PERCENT in a change")
    return top


def _insert(r: Reader, ctes: exp.Expr | None) -> forms.Insert:
    top, nested = _top(r), []
    r.accept("into")
    form = forms.Insert(ctes, _target(r), _column_list(r), [], _outputs(r), top)
    if r.accept("exec", "execute"):
        return form._replace(rows=_execute(r))
    if r.accept("default values"):
        return form
    r.read_nested = lambda: nested.append(CHANGES[r.take()](r, None))
    rows = r.several(lambda: r.bracketed(r.scalar)) if r.accept("values") else r.query()
    return form._replace(rows=rows, nested=next(iter(nested), None))


def _change(verb: str, r: Reader, ctes: exp.Expr | None) -> forms.Change:
    top = _top(r)
    if verb == "delete":
        r.accept("from")
    table, sets = _target(r), []
    if verb == "update":
        r.expect("set")
        sets = r.several(r.assignment)
    outputs = _outputs(r)
    source = r.source() if r.accept("from") else None
    if r.sees("where current of"):
        raise refusal("WHERE CURRENT OF", "Fetch the row's key, and name that.")
    return forms.Change(ctes, top, table, sets, source, r.scalar() if r.accept("where") else None, outputs)


def _merge(r: Reader, ctes: exp.Expr | None) -> forms.Merge:
    if _top(r):
        r.refuse("MERGE TOP")
    r.accept("into")
    table = _target(r)
    if r.accept("as") or not r.sees("using"):
        table.set("alias", exp.TableAlias(this=exp.to_identifier(r.name())))
    r.expect("using")
    source, whens = r.source(), []
    last = next(reversed(source.args.get("joins") or ()), None)
    if last and last.args.get("on") and not r.sees("on"):  # a CROSS JOIN or APPLY has taken the MERGE's own
        r.trees.append(on := last.args["on"].pop())
    else:
        r.expect("on")
        on = r.scalar()
    while r.accept("when"):
        whens.append(_when(r))
    return forms.Merge(ctes, table, source, on, r.need(whens, "WHEN"), _outputs(r))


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
        if r.sees("default values"):
            raise refusal("DEFAULT VALUES in a MERGE")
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
    if r.sees("period for"):
        raise refusal("A temporal table", "Use History.")
    if r.sees("constraint", "primary key", "unique", "foreign key", "check", "index", "default"):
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
        elif option := r.accept(
            "generated always", "masked", "encrypted", "filestream", "column_set", "with values"
        ):
            raise refusal(f"The column option {option.upper()}")
        elif not r.accept("sparse", "rowguidcol", "not for replication"):
            _constraint(r, layout, [name])
    layout.columns.append(forms.ColumnDefinition(Column(name, kind, nullable), default, identity))


def _constraint(r: Reader, layout: forms.TableLayout, columns: list[str]) -> None:
    if r.accept("constraint"):
        r.name()
    kind = r.expect("primary key", "unique", "foreign key", "references", "check", "index", "default")
    if kind == "default":
        value = r.operand()
        r.expect("for")
        layout.defaults[r.name()] = value
    elif kind == "check":
        r.accept("not for replication")
        layout.checks += r.bracketed(r.scalar)
    elif kind in ("primary key", "unique"):
        r.accept("clustered", "nonclustered hash", "nonclustered")
        r.accept("asc", "desc")
        if r.sees("("):
            columns = r.bracketed(lambda: _key_column(r))
        _storage(r)
        if re.search(r"(?i)\bignore_dup_key\s*=\s*on\b", r.sql):
            r.refuse("IGNORE_DUP_KEY", "Insert only the keys that are not there.")
        if not r.accept("not enforced"):
            layout.keys.append((kind, columns))
    else:
        r.skip_to(",", ")", "not enforced")
        if not r.accept("not enforced") and kind != "index":
            r.refuse("An enforced foreign key", "Add NOT ENFORCED, as Fabric requires.")


def _storage(r: Reader) -> None:
    """Skip `WITH (options)` and `ON filegroup`, which only say how a table or an index is stored."""
    r.skip_hints()
    while r.accept("on", "textimage_on", "filestream_on"):
        r.name()
        r.skip_brackets()  # the column that it is partitioned by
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
    if r.accept("with nocheck"):
        r.refuse("ALTER TABLE … WITH NOCHECK")
    r.accept("with check")
    if r.accept("check constraint", "rebuild"):
        r.skip_to()
        return None
    if r.accept("add"):
        layout = forms.TableLayout()
        r.several(lambda: _element(r, layout))
        return forms.AddColumns(table, layout)
    if r.accept("alter column"):
        name = r.name()
        if r.sees("add", "drop"):
            raise refusal(f"ALTER COLUMN … {r.word.upper()}")
        kind = r.data_type()
        if r.accept("collate"):
            r.trees.append(exp.Collate(this=exp.Null(), expression=exp.var(r.name())))
        return forms.AlterColumn(table, Column(name, kind, r.accept("not null", "null") != "not null"))
    if r.accept("drop column"):
        if_exists = bool(r.accept("if exists"))
        return forms.DropColumns(table, r.several(r.name), if_exists)
    raise refusal(f"ALTER TABLE … {r.word.upper()}", "Columns can be added, altered and dropped.")


def _execute(r: Reader) -> forms.Execute:
    def argument() -> forms.Argument:
        name = r.accept(f"{r.word} =") if r.word.startswith("@") else ""
        return forms.Argument(
            name.removesuffix(" ="), forms.as_argument(r.operand()), bool(r.accept("output", "out"))
        )

    if r.sees("as"):
        raise refusal("EXECUTE AS")
    if r.sees("("):
        form = forms.Execute(None, [forms.Argument("", each) for each in r.bracketed(r.scalar)])
    else:
        status = r.accept(f"{r.word} =").removesuffix(" =") if r.word.startswith("@") else ""
        if r.word.startswith("@"):
            raise refusal("EXEC of a variable")
        procedure, arguments = r.table_name(), [] if r.done or r.sees("with") else r.several(argument)
        form = forms.Execute(procedure, arguments, Variable(this=status) if status else None)
    r.accept("with recompile")
    if clause := r.accept("with result", "at", "as"):
        raise refusal(f"EXEC … {clause.upper()}")
    return form


def _throw(r: Reader) -> forms.Raise:
    if r.done:
        return forms.Raise([])
    number, *rest = r.several(r.scalar)
    r.need(len(rest) == 2, "a number, a message and a state")
    return forms.Raise([number, rest[0], exp.Literal.number(16), rest[1]])


def _raiserror(r: Reader) -> forms.Raise:
    parts = r.bracketed(r.scalar)
    r.need(len(parts) >= 3, "a message, a severity and a state")
    if r.accept("with"):
        r.several(lambda: r.expect("nowait", "log", "seterror"))
    return forms.Raise([exp.Literal.number(50000), *parts], formats=True)


def _control(action: str, r: Reader) -> forms.Control:
    if action == "return":
        return forms.Control(action, None if r.done else r.scalar())
    r.skip_to()  # the word TRANSACTION, and a name. SAVE is refused, so that is no savepoint's
    return forms.Control(action)


def _drop_routine(r: Reader) -> forms.DropRoutine:
    r.accept("if exists")
    return forms.DropRoutine(r.several(r.table_name))


CHANGES: dict[str, Callable[[Reader, exp.Expr | None], forms.Insert | forms.Change | forms.Merge]] = {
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
    **{word: partial(_use_cursor, word) for word in ("open", "fetch", "close", "deallocate")},
    **dict.fromkeys(["drop procedure", "drop proc", "drop function"], _drop_routine),
    **dict.fromkeys(
        ["print", "create statistics", "update statistics", "alter index", "drop index"], Reader.skip_to
    ),
    **dict.fromkeys(
        [
            f"create {kind}{how}index"
            for kind in ("", "clustered ", "nonclustered ")
            for how in ("", "columnstore ")
        ],
        Reader.skip_to,
    ),
}
