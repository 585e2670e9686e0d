"""T-SQL statements as the steps of a program. Other packages start here."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from weaver.errors import SqlError
from weaver.program import steps as step
from weaver.program.steps import Step, Variable
from weaver.sql.splitter import split
from weaver.sql.statements import Statement, walk
from weaver.sql.tsql import forms, grammar
from weaver.sql.tsql.faults import fault, placed, refusal, room_to_nest
from weaver.sql.tsql.parser import Reader
from weaver.sql.types import TEXT, Column, Relation, SqlType, TableName, names
from weaver.translate import allowed, changes, definitions, merge, queries
from weaver.translate.engine_functions import Functions
from weaver.translate.expressions import condition, scalar
from weaver.translate.rules import conversions, moments
from weaver.translate.rules.date_text import seventh_digit
from weaver.translate.rules.registry import literal_int, literal_text
from weaver.translate.scopes import Context, NameScope, QueryShape
from weaver.translate.tables import Tables, UnknownTable
from weaver.translate.values import FAMILIES, NULL, SEVENTH_DIGIT, Value
from weaver.translate.variables import ROWCOUNT, Variables

_TEST, _MESSAGE = Variable("@@test"), Variable("@@message")

_CHANGES: dict[type, Callable[[Any, NameScope], str]] = {
    forms.Insert: changes.insert,
    forms.Change: changes.change,
    forms.Merge: merge.merge,
}
_DEFINITIONS: dict[type, Callable[[Any, NameScope], list[str]]] = {
    forms.CreateTable: definitions.create_table,
    forms.CreateView: definitions.create_view,
    forms.CreateSchema: definitions.create_schema,
    forms.Drop: definitions.drop,
    forms.Truncate: definitions.truncate,
    forms.AddColumns: definitions.add_columns,
    forms.AlterColumn: definitions.alter_column,
    forms.DropColumns: definitions.drop_columns,
}


class Query(NamedTuple):
    """A translated query. The SQL uses a column's name only if it is unique. An unnamed column has ""."""

    sql: str
    columns: tuple[Column, ...]


class _OnlyNull(SqlType):
    """The type of a column that is the literal NULL: an int, unless it is assigned to something else."""


Deliver = Callable[[Statement, Query], list[Step]]


def _as_result(statement: Statement, query: Query) -> list[Step]:
    return [step.Output(query.sql, names(query.columns))]


class Translator:
    """Translates one script, remembering its variables and tables from call to call.

    `find` looks a table up whatever its case. `variables` and `temporary` tables exist before it starts.
    """

    def __init__(
        self,
        e: Functions,
        database: str,
        find: Callable[[TableName], Relation | None],
        variables: Sequence[Variable] = (),
        temporary: Mapping[str, tuple[Column, ...]] = {},
    ) -> None:
        self._e = e
        self._tables = Tables(self._e, database, find, temporary)
        self._variables = Variables(self._e, variables)
        self._in_transaction = False
        self._in_loop = False

    @room_to_nest()
    def steps(self, statements: Sequence[Statement], deliver: Deliver = _as_result) -> list[Step]:
        """`deliver` gives the steps for each query whose rows the script returns."""
        self._tables.forget_skipped_changes()
        steps = self._sequence(statements, deliver)
        return [*self._variables.initial_steps(), *steps]

    @room_to_nest()
    def query(self, text: str, line: int = 1) -> Query:
        """One query, as for a view."""
        with placed(line):
            reader = Reader(text, line)
            form = grammar.read_statement(reader)
            if not isinstance(form, forms.Select) or _into(form.query):
                raise fault("A query is expected here.")
            found = _finished(queries.query(form.query, self._scope(reader)))
            _refuse_seventh_digit(found)
            return found

    def next_batch(self) -> None:
        """GO forgets the variables."""
        self._variables.forget()

    def _sequence(self, statements: Sequence[Statement], deliver: Deliver) -> list[Step]:
        steps: list[Step] = []
        for statement in statements:
            with placed(statement.line):
                try:
                    steps += self._statement(statement, deliver)
                except UnknownTable as error:
                    if not self._tables.conditional:
                        raise
                    steps += [step.Set(_MESSAGE, str(error)), step.Throw(208, _MESSAGE)]
        return steps

    def _statement(self, statement: Statement, deliver: Deliver) -> list[Step]:
        if statement.kind == "block":
            return self._sequence(statement.then, deliver)
        reader, form = _parse(statement)
        if statement.condition:
            return self._control(statement, reader, deliver)
        scope, steps = self._scope(reader), [*self._variables.rowcount_steps(reader.trees)]
        if isinstance(form, forms.Select):
            steps += self._select(form.query, scope, lambda query: deliver(statement, query))
        elif isinstance(form, forms.Execute):
            steps += self._execute(form, scope, statement, deliver)
        else:
            steps += self._simple(form, scope)
        _refuse_seventh_digit(steps)
        return steps

    def _scope(self, reader: Reader) -> NameScope:
        for error in allowed.faults(reader.trees):
            raise error
        context = Context(self._e, self._tables, self._variables.value, queries.query, reader.max_recursion)
        return NameScope(context)

    def _control(self, statement: Statement, reader: Reader, deliver: Deliver) -> list[Step]:
        variables, looping = self._variables, statement.kind == "while"
        sql = condition(reader.trees[-1], self._scope(reader))
        test = step.Assign([_TEST], [f"case when {sql} then 1 else 0 end"])
        _refuse_seventh_digit(test)
        first = variables.rowcount_steps(reader.trees)
        before = self._tables.conditional, self._in_loop
        self._tables.conditional, self._in_loop = True, self._in_loop or looping
        try:
            variables.count_rows(0)
            then = self._sequence(statement.then, deliver)
            again = variables.rowcount_steps(reader.trees) if looping else []
            variables.count_rows(0)
            otherwise = self._sequence(statement.otherwise, deliver)
        finally:
            self._tables.conditional, self._in_loop = before
        variables.lose_count()
        if looping:
            return [*first, step.Loop([test, step.Branch([], [_TEST], [step.Jump("break")]), *then, *again])]
        return [*first, test, step.Branch([_TEST], [], then, otherwise)]

    def _select(self, node: exp.Expr, scope: NameScope, deliver: Callable[[Query], list[Step]]) -> list[Step]:
        if isinstance(node, exp.Select) and isinstance(node.expressions[0], exp.PropertyEQ):
            return self._variables.select(node, scope)
        into, found = _into(node), queries.query(node, scope)
        if into:
            return self._counted(definitions.select_into(into, found, scope))
        self._variables.count_rows(found.sql)
        return deliver(_finished(found))

    def _counted(self, statements: Sequence[str]) -> list[Step]:
        """Run the statements. The last one sets @@ROWCOUNT."""
        self._variables.count_rows(None)
        return [*map(step.Run, statements[:-1]), step.Run(statements[-1], ROWCOUNT)]

    def _simple(self, form: forms.Form, scope: NameScope) -> list[Step]:
        if type(form) in _CHANGES:
            sql = _CHANGES[type(form)](form, scope)
            return [*(step.Assign([_TEST], [each]) for each in scope.context.checks), *self._counted([sql])]
        if isinstance(form, forms.Declare):
            return self._variables.declare(form, scope)
        if isinstance(form, forms.SetVariable):
            return self._variables.set(form.variable.name, scalar(form.value, scope))
        steps: list[Step] = []
        if isinstance(form, forms.Raise):
            steps = self._raise(form, scope)
        elif isinstance(form, forms.Setting):
            if self._tables.conditional and self._e.settings[form.name] != form.value:
                raise refusal(f"SET {form.name.upper()} inside an IF or WHILE", "Set it before.")
            self._e.settings[form.name] = form.value
        elif isinstance(form, forms.Control):
            steps = [self._jump(form.action)]
        elif form is not None:
            steps = list(map(step.Run, _DEFINITIONS[type(form)](form, scope)))
        self._variables.count_rows(0)
        return steps

    def _raise(self, form: forms.Raise, scope: NameScope) -> list[Step]:
        if form.severity and literal_int(scalar(form.severity, scope), "A severity") <= 10:
            return []  # at this severity it only prints a message
        if form.substitutes:
            raise refusal("RAISERROR with arguments to substitute", "Build the message in a variable.")
        message = conversions.convert(self._e, scalar(form.message, scope), TEXT)
        number = literal_int(scalar(form.number, scope), "An error number")
        return [step.Assign([_MESSAGE], [message.sql]), step.Throw(number, _MESSAGE)]

    def _jump(self, action: str) -> Step:
        if action in ("break", "continue", "return"):
            if action != "return" and not self._in_loop:
                raise fault(f"{action.upper()} belongs inside a WHILE.")
            return step.Jump(action)
        if action == "begin" and self._in_transaction:
            raise refusal("A nested transaction", "Commit the first one before beginning another.")
        if action == "rollback" and self._variables.has_table:  # in T-SQL it would keep its rows
            raise refusal("ROLLBACK in a batch that has a table variable", "Use a #temp table.")
        self._in_transaction = action == "begin"
        return step.Transaction(action)

    def _execute(
        self, form: forms.Execute, scope: NameScope, statement: Statement, deliver: Deliver
    ) -> list[Step]:
        arguments = [scalar(each, scope) for each in form.arguments]
        if form.procedure == "sp_rename":
            return list(map(step.Run, definitions.rename(arguments, scope)))
        if len(arguments) > 1:
            raise refusal("Dynamic SQL with parameters", "Write the statement out in place.")
        text, settings = literal_text(arguments[0], "EXEC of text"), dict(self._e.settings)
        steps = self._sequence(split(text, line=statement.line), deliver)
        self._e.settings = settings  # a SET lasts only as long as the EXEC
        return steps


def assign(e: Functions, sql: str, source: SqlType, target: SqlType) -> str:
    """The conversion that INSERT makes of the engine expression `sql`. Text that is too long is an error."""
    if source == target or source.name not in FAMILIES or target.name not in FAMILIES:
        return sql
    value = Value(moments.from_stored(e, sql, source), NULL if isinstance(source, _OnlyNull) else source)
    with placed(1):
        converted = conversions.stored(e, value, target).sql
    stored_as = e.dialect.type_name(target)
    return converted if e.type_name(target) == stored_as else f"cast({converted} as {stored_as})"


@room_to_nest()
def unsupported(statements: Sequence[Statement]) -> list[SqlError]:
    """Syntax errors and constructs off the allow-list, as far as they show without any table's shape."""
    found = []
    for statement in walk(statements):
        if statement.kind == "block":
            continue
        try:
            with placed(statement.line):
                reader, _ = _parse(statement)
                errors = list(allowed.faults(reader.trees))
        except SqlError as error:
            errors = [error]
        found += [SqlError(str(each), each.line or statement.line) for each in errors]
    return sorted(found, key=lambda error: error.line)


def _parse(statement: Statement) -> tuple[Reader, forms.Form]:
    """Of an IF or WHILE, only the condition is read. It is the reader's last tree, and has no form."""
    if statement.kind == "try":
        raise refusal("TRY … CATCH", "An error ends the transaction here. Test first, as with TRY_CAST.")
    if statement.kind == "label":
        raise refusal("A label for GOTO", "Use IF or WHILE.")
    if statement.condition:
        reader = Reader(statement.condition, statement.condition_line)
        grammar.read_scalar(reader)
        return reader, None
    reader = Reader(statement.text, statement.line)
    return reader, grammar.read_statement(reader)


def _refuse_seventh_digit(steps: object) -> None:
    # The repr shows the SQL of every step, however deeply it is nested, with the mark escaped.
    if repr(SEVENTH_DIGIT)[1:-1] in repr(steps):
        raise seventh_digit()


def _into(node: exp.Expr) -> exp.Table | None:
    while isinstance(node, exp.SetOperation | exp.Subquery):
        node = node.this
    return node.args["into"].this if node.args.get("into") else None


def _finished(found: QueryShape) -> Query:
    columns = (c._replace(type=_OnlyNull("int")) if c.type == NULL else c for c in found.columns)
    return Query(found.sql, tuple(columns))
