"""The statements of one batch or procedure, as steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from sqlglot import exp

from weaver.program import script_variables as v
from weaver.program import steps as step
from weaver.program.steps import Step, Variable
from weaver.sql.statements import Statement, walk
from weaver.sql.tsql import forms, grammar, nodes
from weaver.sql.tsql.faults import fault, placed, refusal
from weaver.sql.tsql.parser import Reader
from weaver.sql.tsql.routines import is_routine, routine_of
from weaver.sql.types import INT, TEXT, Column, names
from weaver.translate import allowed, changes, definitions, identities, inlining, merge, procedures, queries
from weaver.translate.assumed import expectations
from weaver.translate.control import Control
from weaver.translate.cursors import cursor_steps
from weaver.translate.expressions import condition, scalar
from weaver.translate.rules.conversions import convert
from weaver.translate.rules.date_text import seventh_digit
from weaver.translate.scopes import Context, NameScope, QueryShape
from weaver.translate.tables import NotThere, Tables, routine_key
from weaver.translate.values import SEVENTH_DIGIT
from weaver.translate.variables import RETURNED, Variables

Deliver = Callable[[Statement, QueryShape], list[Step]]  # gives the steps for a query whose rows are returned

_CHANGES: dict[type, Callable[[Any, NameScope], changes.Changed]] = {
    forms.Insert: changes.insert,
    forms.Change: changes.change,
    forms.Merge: merge.merge,
}
_DEFINITIONS: dict[type, Callable[[Any, NameScope], list[str]]] = {
    forms.CreateTable: definitions.create_table,
    forms.CreateView: definitions.create_view,
    forms.CreateSchema: definitions.create_schema,
    forms.Drop: definitions.drop,
    forms.AddColumns: definitions.add_columns,
    forms.AlterColumn: definitions.alter_column,
    forms.DropColumns: definitions.drop_columns,
}


class Statements:
    def __init__(self, tables: Tables, variables: Variables, deliver: Deliver, *, has_lines: bool) -> None:
        """Without `has_lines`, the SQL was generated, and its lines are in no file."""
        self._e, self._tables, self._variables = tables.e, tables, variables
        self._deliver, self._has_lines = deliver, has_lines
        self._control = Control(tables, variables, self.steps)

    def steps(self, statements: Sequence[Statement]) -> list[Step]:
        steps: list[Step] = []
        for statement in statements:
            with placed(statement.line):
                try:
                    steps += self._statement(statement)
                except NotThere as error:
                    if not self._tables.conditional:
                        raise
                    steps.append(
                        self._authored(statement, [step.Set(v.MESSAGE, str(error)), step.Raise([v.MESSAGE])])
                    )
        return steps

    def scope(self, reader: Reader) -> NameScope:
        for error in allowed.faults(reader.trees, self._tables.surroundings):
            raise error
        calls = inlining.value_of, inlining.rows_of
        return NameScope(
            Context(self._e, self._tables, self._variables.value, queries.query, reader.max_recursion, *calls)
        )

    def _statement(self, statement: Statement) -> list[Step]:
        if statement.kind == "block":
            return self.steps(statement.then)
        if statement.kind == "try":
            return self._control.attempt(statement)
        if is_routine(statement):
            self._tables.routines[str(routine_of(statement.text)).casefold()] = statement.text
            return []
        reader, form = grammar.read(statement)
        recount = partial(self._variables.rowcount_steps, reader.trees)
        scope, steps = self.scope(reader), [*recount()]
        if statement.condition:
            sql = f"case when {condition(reader.trees[-1], scope)} then 1 else 0 end"
            test = self._authored(statement, [step.Assign([v.TEST], [sql])], reader)
            if statement.kind == "while":
                return [*steps, *self._control.loop(statement, test, recount)]
            return [*steps, *self._control.branch(statement, test)]
        if isinstance(form, forms.Execute):
            return [self._authored(statement, [*steps, *self._execute(form, scope, statement)])]
        if type(form) in _CHANGES and any(
            each.name == v.TRANCOUNT.name for tree in reader.trees for each in tree.find_all(nodes.Variable)
        ):  # the statement's own transaction counts there
            raise refusal("@@TRANCOUNT inside a change", "Put it in a variable first.")
        steps += self._simple(form, scope, partial(self._deliver, statement), statement)
        return [self._authored(statement, steps, reader, form)] if steps else []

    def _authored(
        self, statement: Statement, steps: list[Step], reader: Reader | None = None, form: forms.Form = None
    ) -> Step:
        refuse_seventh_digit(steps)
        steps = [*expectations(self._tables, statement.condition or statement.text, form), *steps]
        named = [
            table.name for tree in (reader.trees if reader else ()) for table in tree.find_all(exp.Table)
        ]
        uses: Literal["", "tables", "table variables"] = ""
        if any(name.startswith("@") for name in named):
            uses = "table variables"
        elif named or type(form) in _DEFINITIONS or isinstance(form, forms.Truncate):
            uses = "tables"
        line = statement.line if self._has_lines else 0
        return step.Authored(steps, line, self._variables.routine, uses, bool(getattr(form, "outputs", ())))

    def _simple(
        self,
        form: forms.Form,
        scope: NameScope,
        deliver: Callable[[QueryShape], list[Step]],
        statement: Statement,
    ) -> list[Step]:
        variables, steps = self._variables, list[Step]()
        match form:
            case forms.Select(query):
                return self._select(query, scope, deliver)
            case forms.Insert(rows=forms.Execute() as called):
                return self._insert_results(form, called, scope, statement)
            case forms.Insert() | forms.Change() | forms.Merge():
                return self._change(form, scope, deliver)
            case forms.Declare():
                return variables.declare(form, scope)
            case forms.SetVariable(variable, value):
                return variables.assign(variable.name, value, scope)
            case forms.Cursor():
                return cursor_steps(form, scope, variables)
            case forms.Raise():
                steps = self._raise(form, scope)
            case forms.Setting("xact_abort", value):
                steps = [step.Set(v.XACT_ABORT, int(value == "on"))]
            case forms.Setting(name, value):
                if self._tables.conditional and self._e.settings[name] != value:
                    raise refusal(f"SET {name.upper()} inside an IF or WHILE", "Set it before.")
                self._e.settings[name] = value
                steps = [step.Set(variables.setting(name), value)] if "try" in self._control.around else []
            case forms.Control():
                steps = self._jump(form, scope)
            case forms.Truncate():
                steps = definitions.truncate(form, scope)
            case forms.DropRoutine(names):
                self._tables.routines.update(dict.fromkeys((routine_key(each.parts) for each in names), ""))
            case _ if form is not None:
                steps = [*map(step.Run, _DEFINITIONS[type(form)](form, scope))]
        variables.count_rows(0)
        return steps

    def _select(
        self, node: exp.Expr, scope: NameScope, deliver: Callable[[QueryShape], list[Step]]
    ) -> list[Step]:
        if isinstance(node, exp.Select) and isinstance(node.expressions[0], exp.PropertyEQ):
            return self._variables.select(node, scope)
        table, found = into(node), queries.query(node, scope)
        if table:
            *first, last = definitions.select_into(table, found, scope, [*identities.copied(node, scope)])
            self._variables.count_rows(None)
            return [*map(step.Run, first), step.Run(last, v.ROWCOUNT)]
        found = queries.capped(found, scope)
        self._variables.count_rows(found.sql)
        return deliver(found)

    def _change(
        self,
        form: forms.Insert | forms.Change | forms.Merge,
        scope: NameScope,
        deliver: Callable[[QueryShape], list[Step]],
    ) -> list[Step]:
        def keep(rows: QueryShape) -> list[Step]:
            table = exp.Table(this=exp.to_identifier(forms.NESTED))
            self._tables.forget(table)
            return [*map(step.Run, definitions.select_into(table, changes.numbered(rows), scope))]

        steps = (
            self._change(form.nested, scope, keep) if isinstance(form, forms.Insert) and form.nested else []
        )
        changed = _CHANGES[type(form)](form, scope)
        steps += [*changed.before, step.Run(changed.sql, v.ROWCOUNT)]
        if not isinstance(form, forms.Change):
            steps += self._variables.note_identity(changed.table)
        for output, rows in zip(form.outputs, changed.outputs, strict=True):
            steps += [self._fill(output.into, output.names, rows, scope)] if output.into else deliver(rows)
        self._variables.count_rows(None)
        return [*_checks(scope), *steps]

    def _fill(self, table: exp.Table, names: Sequence[str], rows: QueryShape, scope: NameScope) -> step.Run:
        known = self._tables.get(table)
        if names:
            identities.check_omitted(known, names, scope)
        return step.Run(changes.fill(known, names, rows, scope))

    def _insert_results(
        self, form: forms.Insert, called: forms.Execute, scope: NameScope, statement: Statement
    ) -> list[Step]:
        if form.outputs or form.top:
            raise refusal("INSERT … EXEC with OUTPUT or TOP")
        table = self._tables.get(form.table)  # before the procedure can hide it
        expected, columns = [*expectations(self._tables, statement.text, form)], list[Column]()
        # The rows wait until the procedure has ended, so that it cannot see them, and a failure leaves none.
        name = self._e.quote(f"weaver_results_{len(self._tables.running)}")
        waiting = replace(table, sql=self._e.temporary(name))

        def deliver(_: Statement, rows: QueryShape) -> list[Step]:
            columns[:] = changes.written_columns(table, form.columns, len(rows.columns), scope)
            insert = changes.fill(waiting, names(columns), rows, scope)
            return [*_checks(scope), step.Run(insert)]

        steps = self._execute(called, scope, statement, deliver)
        self._variables.count_rows(None if columns else 0)
        if not columns:
            return steps
        identities.check_omitted(table, names(columns), scope)
        listed, drop = self._e.dialect.listed(columns), step.Run(f"drop table if exists {waiting.sql}")
        return [
            *expected,
            *_checks(scope),
            drop,
            step.Run(f"create temporary table {name} as select {listed} from {table.sql} where false"),
            *steps,
            step.Run(f"insert into {table.sql} ({listed}) select * from {waiting.sql}", v.ROWCOUNT),
            *self._variables.note_identity(table),
            drop,
        ]

    def _execute(
        self, form: forms.Execute, scope: NameScope, statement: Statement, deliver: Deliver | None = None
    ) -> list[Step]:
        def translate(statements: Sequence[Statement], variables: Variables) -> list[Step]:
            def as_the_callers(_: Statement, rows: QueryShape) -> list[Step]:
                return (deliver or self._deliver)(statement, rows)

            variables.mind_identities(statements)
            has_lines = self._has_lines or bool(variables.routine)
            steps = Statements(self._tables, variables, as_the_callers, has_lines=has_lines).steps(statements)
            if any(each.kind == "return" for each in walk(statements)):
                variables.lose_count()
            return steps

        return procedures.execute(form, scope, self._variables, translate, statement.line)

    def _raise(self, form: forms.Raise, scope: NameScope) -> list[Step]:
        if not form.parts:
            if "catch" not in self._control.around:
                raise fault("THROW with no arguments belongs inside a CATCH.")
            return [step.Raise()]
        if form.formats and form.parts[2].is_int and int(form.parts[2].name) <= 10:
            return []  # at this severity it only prints a message
        values = [scalar(each, scope) for each in form.parts]
        if values[1].type.is_integer:
            raise refusal("RAISERROR with a message's number", "Give its text.")
        types = [INT, TEXT, INT, INT, *(each.type if each.type.is_integer else TEXT for each in values[4:])]
        parts = [Variable(f"@@raised {number}") for number in range(len(values))]
        sql = [convert(self._e, value, type).sql for value, type in zip(values, types, strict=True)]
        return [step.Assign(parts, sql), step.Raise(parts, form.formats)]

    def _jump(self, form: forms.Control, scope: NameScope) -> list[Step]:
        if form.action in ("begin", "commit", "rollback"):
            return [step.Nest(form.action)]
        if form.action != "return" and "while" not in self._control.around:
            raise fault(f"{form.action.upper()} belongs inside a WHILE.")
        if not (form.value and self._tables.running):
            return [step.Jump(form.action)]
        return [*self._variables.set(RETURNED, scalar(form.value, scope)), step.Jump(form.action)]


def _checks(scope: NameScope) -> list[Step]:
    checks, scope.context.checks = scope.context.checks, []
    return [step.Assign([v.TEST], [each]) for each in checks]


def refuse_seventh_digit(steps: object) -> None:
    # The repr shows the SQL of every step, however deeply it is nested, with the mark escaped.
    if repr(SEVENTH_DIGIT)[1:-1] in repr(steps):
        raise seventh_digit()


def into(node: exp.Expr) -> exp.Table | None:
    while isinstance(node, exp.SetOperation | exp.Subquery):
        node = node.this
    return node.args["into"].this if node.args.get("into") else None
