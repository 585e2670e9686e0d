"""The variables of a batch or a procedure, the system's, and @@ROWCOUNT."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count

from sqlglot import exp

from weaver.errors import did_you_mean
from weaver.program import script_variables as v
from weaver.program.script_variables import ROWCOUNT
from weaver.program.steps import Assign, Branch, Generate, Run, Set, Step, Variable
from weaver.sql.statements import Statement
from weaver.sql.tsql import forms, nodes
from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.tsql.routines import Routine
from weaver.sql.types import INT, SqlType
from weaver.translate import definitions, queries, sets
from weaver.translate.engine_functions import Functions
from weaver.translate.expressions import scalar
from weaver.translate.rules import system
from weaver.translate.rules.conversions import implicit
from weaver.translate.scopes import NameScope, nested
from weaver.translate.tables import KnownTable
from weaver.translate.values import NULL, Value, checked

RETURNED = "return"  # the variable for what a procedure returns
_IDENTITIES = ("scope_identity", v.IDENTITY.name)
_KEPT = {each.name: each for each in (ROWCOUNT, v.TRANCOUNT, v.XACT_STATE, v.IDENTITY, *v.OF_THE_ERROR)}
_ZERO_AT_FIRST = {each.name: each for each in (v.ERROR, v.FETCH_STATUS)}


def held(e: Functions, variable: Variable) -> Value:
    return Value("null", NULL) if variable.type == NULL else e.cast_value(variable, variable.type)


def assignments(node: exp.Expr) -> tuple[list[tuple[str, exp.Expr]], exp.Expr | None]:
    """For SELECT @a = …, @b = …: each variable with its value, and the query of those if it has a FROM."""
    if not all(isinstance(each, exp.PropertyEQ) for each in node.expressions):
        raise fault("A SELECT that assigns variables cannot also return rows.")
    pairs = [(each.this.name, each.expression) for each in node.expressions]
    if not any(part for key, part in node.args.items() if key != "expressions"):
        return pairs, None
    written, reads = dict(pairs), (read for _, value in pairs for read in value.find_all(nodes.Variable))
    if node.args.get("from_") and any(read.name in written for read in reads):
        raise refusal("A SELECT that reads a variable while assigning it", "Use SUM or STRING_AGG.")
    node.set("expressions", [value for _, value in pairs])
    return pairs, node


class Variables:
    def __init__(self, e: Functions, given: Sequence[Variable] = ()) -> None:
        self.e = e
        self._given = {f"@{each.name.lower()}": each for each in given}
        self._declared = dict(self._given)  # by the name that the script uses
        self._initial: list[Step] = []
        self._suffix, self._calls = "", count(1)  # they keep a procedure's names apart from its caller's
        self.routine = ""
        self.cursors: dict[str, tuple[Variable, list[Variable]]] = {}  # each with the variables for a row
        self.allocated: set[str] = set()  # the cursors whose last statement so far is not DEALLOCATE
        self.texts: dict[str, Value] = {}  # those that surely hold a constant text here
        self._are_constants = False
        self._minded: set[str] = set()  # of `_IDENTITIES`, those that are asked for
        # The steps that set @@ROWCOUNT, run only if it is read. INSERT and the like set it themselves.
        self._rowcount: list[Step] | None = [Set(ROWCOUNT, 0)]

    def inner(self, routine: Routine) -> "Variables":
        """For what an EXEC runs."""
        made = Variables(self.e)
        made._suffix, made._calls, made.cursors = f" {next(self._calls)}", self._calls, dict(self.cursors)
        made._minded = self._minded & {v.IDENTITY.name}
        made.routine = str(routine) if routine.name else ""
        return made

    def forget(self) -> None:
        self._declared, self.texts = dict(self._given), {}

    def initial_steps(self) -> list[Step]:
        """Steps that empty the newly declared variables. They go first, so that a loop cannot repeat them."""
        steps, self._initial = self._initial, []
        return steps

    def value(self, written: str) -> Value:
        e = self.e
        if self._are_constants and written in self.texts:
            return self.texts[written]
        if not written.startswith("@@"):
            return held(e, self.lookup(written))
        if written == "@@scope_identity":
            return held(e, self._scope_identity)
        if written in _KEPT:
            return held(e, _KEPT[written])
        if written in _ZERO_AT_FIRST:
            return e.cast_value(f"coalesce({_ZERO_AT_FIRST[written]}, 0)", INT)
        if written.startswith("@@cursor_status "):
            _, scope, name = written.split(" ", 2)
            return e.cast_value(f"coalesce({self.cursor(name, scope)}, -3)", SqlType("smallint"))
        return system.variable(e, written, self.routine)

    def outside_a_script(self, variable: Variable) -> str:
        """A query that stands alone has only the variables that it was given."""
        if variable not in self._given.values():
            raise refusal(
                f"{variable.name.upper()} in a view or a Source's query", "Use it in a Table's body."
            )
        return str(variable)

    @property
    def _scope_identity(self) -> Variable:
        return Variable(f"scope_identity{self._suffix}", v.IDENTITY.type)

    def mind_identities(self, statements: Sequence[Statement]) -> None:
        """To note an insert's identity takes a query, so it is done only for a script that asks for one."""
        self._minded |= {name for name in _IDENTITIES for each in statements if name in each.text.lower()}

    def note_identity(self, table: KnownTable) -> list[Step]:
        current = f"select 'select curr' || substr(o.value, 5) {table.identities(self.e)}"
        noted = [
            v.IDENTITY if name == v.IDENTITY.name else self._scope_identity for name in sorted(self._minded)
        ]
        forget = [Set(v.IDENTITY, None)] if v.IDENTITY in noted else []  # the table may have no identity
        steps: list[Step] = [*forget, *(Generate(current, each) for each in noted)]
        return [Branch([ROWCOUNT], [], steps)] if steps else []

    def setting(self, name: str) -> Variable:
        """Within a TRY, it has the value that was last SET."""
        return Variable(f"setting {name}{self._suffix}")

    def cursor(self, name: str, scope: str) -> Variable:
        return Variable(f"@@cursor {name}" if scope == "global" else f"cursor {name}{self._suffix}")

    @contextmanager
    def as_constants(self) -> Iterator[None]:
        self._are_constants = True
        try:
            yield
        finally:
            self._are_constants = False

    def add(self, name: str, type: SqlType) -> None:
        self._declared[name] = Variable(name + self._suffix, checked(type))

    def lookup(self, written: str) -> Variable:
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
                self._initial += map(
                    Run, definitions.create_table(forms.CreateTable(table, type), scope, anew=True)
                )
                continue
            self.add(name, type)
            if initial is None or scope.context.tables.may_be_skipped:
                self._initial.append(Set(self._declared[name], None))
            if initial is not None:
                steps += self.assign(name, initial, scope)
        return steps

    def assign(self, written: str, node: exp.Expr, scope: NameScope) -> list[Step]:
        """If the value is a constant text, an EXEC can then run it."""
        reads = {each.name for each in node.find_all(nodes.Variable)}
        is_joined = all(
            isinstance(each, exp.Add | exp.Paren | exp.Literal | exp.National | nodes.Variable)
            for each in node.dfs()
        )
        with self.as_constants() if is_joined and reads <= self.texts.keys() else nullcontext():
            return self.set(written, scalar(node, scope))

    def set(self, written: str, value: Value) -> list[Step]:
        variable = self.lookup(written)
        value = implicit(self.e, value, variable.type)
        self.texts.pop(written, None)
        if isinstance(value.constant, str):
            self.texts[written] = value
        self.count_rows(1)
        return [Assign([variable], [value.sql])]

    def select(self, query: exp.Expr, scope: NameScope) -> list[Step]:
        pairs, node = assignments(query)
        if not node:
            return [step for name, value in pairs for step in self.assign(name, value, scope)]
        variables = [self.lookup(name) for name, _ in pairs]
        self.texts = {name: text for name, text in self.texts.items() if name not in dict(pairs)}
        conversions = [partial(implicit, self.e, target=each.type) for each in variables]
        found = sets.converted(scope.context, queries.capped(queries.query(node, scope), scope), conversions)
        self.count_rows(None)
        counted = f"select *, count(*) over () from {nested(found.sql)} as assigned"
        return [Set(ROWCOUNT, 0), Assign([*variables, ROWCOUNT], [], counted)]

    def count_rows(self, rows: int | str | None) -> None:
        """Say what @@ROWCOUNT now is: a number, the size of a query, or None if a step has set it."""
        if isinstance(rows, str):
            self._rowcount = [Assign([ROWCOUNT], ["count(*)"], f"from {nested(rows)} as counted")]
        else:
            self._rowcount = [] if rows is None else [Set(ROWCOUNT, rows)]

    def count_as(self, other: "Variables") -> None:
        self._rowcount = other._rowcount

    def settled_count(self) -> list[Step] | None:
        """The steps that set @@ROWCOUNT where branches meet. None if it is unknown, or would take a query."""
        steps = self._rowcount
        return steps if steps is not None and all(isinstance(each, Set) for each in steps) else None

    def lose_count(self) -> None:
        self._rowcount = None

    def rowcount_steps(self, trees: Iterable[exp.Expr]) -> list[Step]:
        """The steps that must run before `trees`, if they read @@ROWCOUNT."""
        if not any(each.name == ROWCOUNT.name for tree in trees for each in tree.find_all(nodes.Variable)):
            return []
        if self._rowcount is None:
            remedy = "Save it in a variable straight after the change."
            raise refusal("@@ROWCOUNT at this point", remedy)
        return self._rowcount
