"""A call of the project's own function, as one expression or one query."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from weaver.errors import SqlError
from weaver.sql.statements import Statement, walk
from weaver.sql.tsql import forms, grammar
from weaver.sql.tsql.faults import fault, placed, refusal
from weaver.sql.tsql.nodes import Call, Variable, is_column, qualified_call
from weaver.sql.tsql.parser import Reader
from weaver.sql.tsql.routines import Routine
from weaver.sql.types import BIT, INT, SqlType
from weaver.translate import allowed, expressions, variables
from weaver.translate.rules.conversions import implicit
from weaver.translate.rules.registry import FUNCTIONS
from weaver.translate.scopes import NameScope, QueryShape, nested, over, select
from weaver.translate.values import Value, checked

_COUNT = "@@rowcount"


def value_of(node: exp.Expr, scope: NameScope) -> Value:
    routine, arguments = _called(node, "scalar function", scope)
    with scope.context.tables.within(routine):
        return _Function(routine, scope).value(arguments)


def rows_of(node: exp.Expr, scope: NameScope) -> QueryShape:
    routine, arguments = _called(node, "table function", scope)
    with scope.context.tables.within(routine):
        return _Function(routine, scope).rows(arguments)


def unsupported(routine: Routine) -> Iterator[SqlError]:
    for each in walk(routine.statements) if routine.kind == "scalar function" else ():
        if each.kind not in ("block", "if", "declare", "set", "select assign", "return"):
            yield SqlError(str(_refusal(each)), each.line)


def _refusal(statement: Statement) -> SqlError:
    construct = "A table variable" if statement.kind == "declare" else statement.kind.upper()
    return refusal(f"{construct} in a function", "Use a query, IF and SET.")


def _aggregates_only_variables(node: exp.Expr) -> bool:
    function = FUNCTIONS.get(node.name) if isinstance(node, Call) else None
    if not function or function.role != "aggregate" or isinstance(node.parent, exp.Window):
        return False
    return bool(node.find(Variable)) and not any(map(is_column, node.dfs()))


def _called(node: exp.Expr, kind: str, scope: NameScope) -> tuple[Routine, list[Value]]:
    parts, given = qualified_call(node) or ((), [])
    if not (routine := scope.context.tables.routine(parts, kind)):
        raise fault(f"{'.'.join(each.name for each in parts)} is not a {kind}.")
    if len(given) != len(routine.parameters):
        raise fault(f"{routine} takes {len(routine.parameters)} arguments, not {len(given)}.")
    values = []
    for parameter, each in zip(routine.parameters, given, strict=True):
        written = parameter.default or exp.Null() if forms.is_default(each) else each
        values.append(implicit(scope.e, expressions.scalar(written, scope), checked(parameter.type)))
    return routine, values


class _Function:
    """Its statements are followed on paper. Each variable stands for the SQL of its latest value."""

    def __init__(self, routine: Routine, caller: NameScope) -> None:
        self._routine, self._e, self._context = routine, caller.e, caller.context
        self._values: dict[str, Value] = {}
        self._bound: dict[str, str] = {}  # the SQL that each name stands for, in order
        self._returns: list[tuple[str, Value]] = []  # each RETURN, with the condition on which it is reached

    def rows(self, arguments: Sequence[Value]) -> QueryShape:
        self._values = {p.name: value for p, value in zip(self._routine.parameters, arguments, strict=True)}
        [statement] = self._routine.statements
        with placed(statement.line):
            reader, form = grammar.read(statement)
            if not isinstance(form, forms.Select):
                raise fault("A query is expected here.")
            return self._context.query(form.query, self._scope(reader))

    def value(self, arguments: Sequence[Value]) -> Value:
        routine, sql = self._routine, self._e.null(checked(self._routine.returns or BIT)).sql
        assert routine.returns
        self._values = {
            p.name: self._named(value) for p, value in zip(routine.parameters, arguments, strict=True)
        }
        if any(_COUNT in each.text.lower() for each in routine.statements):
            self._values[_COUNT] = self._e.null(INT)
            self._count("0", [])
        if routine.passes_nulls and arguments:
            nulls = " or ".join(f"{each} is null" for each in self._values.values())
            self._returns.append((f"({nulls})", self._e.null(routine.returns)))
        self._follow(routine.statements, [])
        for reached, value in reversed(self._returns):
            sql = f"case when {reached} then {value} else {sql} end" if reached else value.sql
        for name, bound in reversed(self._bound.items()):
            sql = self._e.bind(name, bound, sql)
        return Value(sql, routine.returns)

    def _scope(self, reader: Reader, tests: Sequence[str] = ()) -> NameScope:
        for error in allowed.faults(reader.trees, self._context.tables.surroundings):
            raise error
        nodes = [node for tree in reader.trees for node in tree.dfs()]
        if any(map(_aggregates_only_variables, nodes)):  # the engine would take it for the caller's aggregate
            raise refusal("In a function, an aggregate of a variable and no column", "Multiply by COUNT(*).")
        may_query = any(isinstance(node, exp.From) or qualified_call(node) for node in nodes)
        may_be_skipped = bool(tests or self._returns) and may_query

        def variable(name: str) -> Value:
            """DuckDB runs a query for the rows that do not reach it too. With nulls it does no harm."""
            value = self._variable(name)
            return self._if_reached(value, self._e.null(value.type), tests) if may_be_skipped else value

        return NameScope(replace(self._context, variable=variable, ctes={}, max_recursion=100))

    def _variable(self, name: str) -> Value:
        if name.startswith("@@") and name not in self._values:
            return self._context.variable(name)
        if name not in self._values:
            raise fault(f"The variable {name} is not declared.")
        return self._values[name]

    def _named(self, value: Value) -> Value:
        if value.constant is not None or not (name := self._e.name_for(value.sql)):
            return value
        self._bound.setdefault(name, value.sql)
        return replace(value, sql=name)

    def _follow(self, statements: Sequence[Statement], tests: list[str]) -> None:
        """`tests` are those of the IFs around them."""
        for statement in statements:
            with placed(statement.line):
                if statement.kind == "block":
                    self._follow(statement.then, tests)
                elif statement.kind == "if":
                    reader, _ = grammar.read(statement)
                    holds = expressions.condition(reader.trees[-1], self._scope(reader, tests))
                    test = self._if_reached(
                        Value(f"coalesce({holds}, false)", BIT), Value("false", BIT), tests
                    )
                    self._count("0", tests)
                    self._follow(statement.then, [*tests, test.sql])
                    self._follow(statement.otherwise, [*tests, f"not {test}"])
                else:
                    self._statement(statement, tests)

    def _statement(self, statement: Statement, tests: list[str]) -> None:
        reader, form = grammar.read(statement)
        scope = self._scope(reader, tests)
        match form:
            case forms.Declare(declared) if all(isinstance(type, SqlType) for _, type, _ in declared):
                for name, type, initial in declared:
                    assert isinstance(type, SqlType)
                    self._values[name] = self._e.null(checked(type))
                    if initial:
                        self._assign(name, expressions.scalar(initial, scope), tests)
                        self._count("1", tests)
            case forms.SetVariable(variable, value):
                self._assign(variable.name, expressions.scalar(value, scope), tests)
                self._count("1", tests)
            case forms.Select(query) if statement.kind == "select assign":
                self._select(query, scope, tests)
            case forms.Control("return", value) if value and self._routine.returns:
                returned = implicit(self._e, expressions.scalar(value, scope), self._routine.returns)
                self._returns.append((" and ".join(tests), returned))
            case _:
                raise _refusal(statement)

    def _select(self, query: exp.Expr, scope: NameScope, tests: list[str]) -> None:
        pairs, rest = variables.assignments(query)
        if not rest:
            for name, value in pairs:
                self._assign(name, expressions.scalar(value, scope), tests)
            self._count("1", tests)
            return
        if rest.args.get("order") and not rest.args.get("limit"):
            raise refusal("In a function, a SELECT that assigns from ordered rows", "Add TOP (1).")
        found = self._context.query(rest, scope)
        fields, rows = over(self._context, found)
        for (name, _), (_, column) in zip(pairs, fields, strict=True):
            old = self._variable(name)
            last = f"{rows} order by row_number() over () desc limit 1"
            new = nested(select([implicit(self._e, column, old.type).sql], last))
            kept = f"case when exists {nested(found.sql)} then {new} else {old} end"  # with no row, it stays
            self._assign(name, Value(kept, old.type), tests)
        self._count(nested(select(["count(*)"], rows)), tests)

    def _count(self, rows: str, tests: list[str]) -> None:
        if _COUNT in self._values:
            self._assign(_COUNT, self._e.cast_value(rows, INT), tests)

    def _assign(self, name: str, value: Value, tests: list[str]) -> None:
        old = self._variable(name)
        self._values[name] = self._if_reached(implicit(self._e, value, old.type), old, tests)

    def _if_reached(self, value: Value, otherwise: Value, tests: Sequence[str]) -> Value:
        """A statement that is not reached must not be computed, since it might fail."""
        tests = [*tests, *(f"not ({reached or 'true'})" for reached, _ in self._returns)]
        if tests:
            value = Value(f"case when {' and '.join(tests)} then {value} else {otherwise} end", value.type)
        return self._named(value)
