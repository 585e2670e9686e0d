"""A script's variables, and @@ROWCOUNT."""

from collections.abc import Iterable, Sequence
from functools import partial

from sqlglot import exp

from weaver.errors import did_you_mean
from weaver.program.steps import Assign, Run, Set, Step, Variable
from weaver.sql.tsql import forms, nodes
from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import INT
from weaver.translate import definitions, queries, sets
from weaver.translate.engine_functions import Functions
from weaver.translate.expressions import scalar
from weaver.translate.rules.conversions import implicit
from weaver.translate.scopes import NameScope, nested
from weaver.translate.values import Value, checked

ROWCOUNT = Variable("@@rowcount", INT)


class Variables:
    def __init__(self, e: Functions, given: Sequence[Variable]) -> None:
        self.e = e
        self._given = {f"@{each.name.lower()}": each for each in given}
        self._declared = dict(self._given)  # by the name that the script uses
        self._initial: list[Step] = []
        self.has_table = False
        # The steps that set @@ROWCOUNT, run only if it is read. INSERT and the like set it themselves.
        self._rowcount: list[Step] | None = [Set(ROWCOUNT, 0)]

    def forget(self) -> None:
        self._declared, self.has_table = dict(self._given), False

    def initial_steps(self) -> list[Step]:
        """Steps that empty the newly declared variables. They go first, so that a loop cannot repeat them."""
        steps, self._initial = self._initial, []
        return steps

    def value(self, written: str) -> Value:
        if written == "@@datefirst":
            return Value(self.e.settings["datefirst"], INT)
        variable = ROWCOUNT if written == ROWCOUNT.name else self._lookup(written)
        return Value(self.e.cast(variable, variable.type), variable.type)

    def _lookup(self, written: str) -> Variable:
        if written not in self._declared:
            raise fault(f"The variable {written} is not declared.{did_you_mean(written, self._declared)}")
        return self._declared[written]

    def declare(self, form: forms.Declare, scope: NameScope) -> list[Step]:
        steps: list[Step] = []
        for name, type, initial in form.variables:
            if name in self._declared:
                raise fault(f"The variable {name} is declared twice.")
            if isinstance(type, forms.TableLayout):
                table = exp.Table(this=exp.to_identifier(name))
                scope.context.tables.record(table, None)
                made = map(Run, definitions.create_table(forms.CreateTable(table, type), scope))
                if scope.context.tables.conditional:
                    self._initial += made
                else:
                    steps += made
                self.has_table = True
                continue
            self._declared[name] = Variable(name, checked(type))
            if initial is None or scope.context.tables.conditional:
                self._initial.append(Set(self._declared[name], None))
            if initial is not None:
                steps += self.set(name, scalar(initial, scope))
        return steps

    def set(self, written: str, value: Value) -> list[Step]:
        variable = self._lookup(written)
        self.count_rows(1)
        return [Assign([variable], [implicit(self.e, value, variable.type).sql])]

    def select(self, node: exp.Select, scope: NameScope) -> list[Step]:
        """SELECT @a = …, @b = …"""
        if not all(isinstance(each, exp.PropertyEQ) for each in node.expressions):
            raise fault("A SELECT that assigns variables cannot also return rows.")
        written = [each.this.name for each in node.expressions]
        values = [each.expression for each in node.expressions]
        if not any(part for key, part in node.args.items() if key != "expressions"):
            pairs = zip(written, values, strict=True)
            return [step for name, value in pairs for step in self.set(name, scalar(value, scope))]
        if any(read.name in written for value in values for read in value.find_all(nodes.Variable)):
            raise refusal("A SELECT that reads a variable while assigning it", "Use SUM or STRING_AGG.")
        node.set("expressions", values)
        variables = [self._lookup(name) for name in written]
        conversions = [partial(implicit, self.e, target=each.type) for each in variables]
        found = sets.converted(scope.context, queries.query(node, scope), conversions)
        self.count_rows(None)
        counted = f"select *, count(*) over () from {nested(found.sql)} as assigned"
        return [Set(ROWCOUNT, 0), Assign([*variables, ROWCOUNT], [], counted)]

    def count_rows(self, rows: int | str | None) -> None:
        """Say what @@ROWCOUNT now is: a number, the size of a query, or None if a step has set it."""
        if isinstance(rows, str):
            self._rowcount = [Assign([ROWCOUNT], ["count(*)"], f"from {nested(rows)} as counted")]
        else:
            self._rowcount = [] if rows is None else [Set(ROWCOUNT, rows)]

    def lose_count(self) -> None:
        """Note that @@ROWCOUNT is unknown, because it depends on which branch runs."""
        self._rowcount = None

    def rowcount_steps(self, trees: Iterable[exp.Expr]) -> list[Step]:
        """The steps that must run before `trees`, if they read @@ROWCOUNT."""
        if not any(each.name == ROWCOUNT.name for tree in trees for each in tree.find_all(nodes.Variable)):
            return []
        if self._rowcount is None:
            remedy = "Save it in a variable straight after the change."
            raise refusal("@@ROWCOUNT after an IF or WHILE", remedy)
        return self._rowcount
