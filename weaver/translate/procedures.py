"""EXEC. What it runs is translated in its place, with variables and temporary tables of its own."""

from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from weaver.errors import SqlError, did_you_mean
from weaver.program import steps as step
from weaver.program.steps import Step
from weaver.sql.splitter import split
from weaver.sql.statements import Statement
from weaver.sql.tsql import forms
from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.tsql.parser import Reader
from weaver.sql.tsql.routines import Parameter, Routine, parameters
from weaver.sql.types import INT
from weaver.translate import definitions
from weaver.translate.expressions import scalar
from weaver.translate.rules.registry import literal_text
from weaver.translate.scopes import NameScope
from weaver.translate.tables import NotThere, Surroundings
from weaver.translate.values import Value
from weaver.translate.variables import RETURNED, Variables

# These change only what no query's result depends on.
HARMLESS = (*(f"sp_{verb}extendedproperty" for verb in ("add", "update", "drop")), "sp_updatestats")
BUILT_IN = ("sp_executesql", "sp_rename", *HARMLESS)
_RENAME = ("@objname", "@newname", "@objtype")
Translate = Callable[[Sequence[Statement], Variables], list[Step]]


def execute(
    form: forms.Execute, scope: NameScope, caller: Variables, translate: Translate, line: int
) -> list[Step]:
    tables, arguments = scope.context.tables, form.arguments
    name = form.procedure.name.lower() if form.procedure else "sp_executesql"
    if name in HARMLESS:
        return []
    if name == "sp_rename":
        given = {each.name or place: each.value for place, each in zip(_RENAME, arguments, strict=False)}
        texts = [
            _text(given[key], scope, caller, "An argument of sp_rename") if key in given else ""
            for key in _RENAME
        ]
        return [*map(step.Run, definitions.rename(texts, scope))]
    if name == "sp_executesql":
        text, listed, *_ = [*(_text(each.value, scope, caller) for each in arguments[:2]), "", ""]
        if arguments[1:] and not form.procedure:
            raise refusal("EXEC of text with arguments", "Use sp_executesql.")
        routine = Routine("procedure", "", "", parameters(Reader(listed, line)), split(text, line=line))
        arguments = arguments[2:]
    else:
        assert form.procedure
        if not (found := tables.routine(form.procedure.parts, "procedure")):
            raise NotThere(str(_unknown(form.procedure)), line)
        routine = found
    callee, steps, copied = caller.inner(routine), list[Step](), list[Step]()
    for parameter, argument in _matched(routine, arguments):
        callee.add(parameter.name, parameter.type)
        steps += callee.set(parameter.name, scalar(argument.value, scope))
        if argument.is_output:
            copied += caller.set(argument.value.name, callee.value(parameter.name))
    callee.add(RETURNED, INT)
    steps.append(step.Set(callee.lookup(RETURNED), None))
    if form.status:
        copied += caller.set(form.status.name, Value(f"coalesce({callee.value(RETURNED)}, 0)", INT))
    settings = dict(scope.e.settings)
    with tables.within(routine) as leaving:
        callee.count_rows(0)
        body = translate(routine.statements, callee)
        body = [*callee.initial_steps(), *body]
        drops = leaving()
    scope.e.settings = settings  # a SET lasts only as long as the EXEC
    caller.count_as(callee)
    return [*steps, step.Call(body, drops), *copied]


def unknown(form: forms.Form, surroundings: Surroundings) -> list[SqlError]:
    called = form.rows if isinstance(form, forms.Insert) else form
    name = called.procedure if isinstance(called, forms.Execute) else None
    is_known = not name or name.name.lower() in BUILT_IN or surroundings.has(name.parts[-2:])
    return [] if is_known or not name else [_unknown(name)]


def _unknown(name: exp.Table) -> SqlError:
    shown = ".".join(part.name for part in name.parts)
    return refusal(f"EXEC {shown}", "Only a procedure in this item's programmables/ can be run.")


def _text(node: exp.Expr, scope: NameScope, caller: Variables, what: str = "EXEC of text") -> str:
    with caller.as_constants():
        return literal_text(scalar(node, scope), what)


def _matched(
    routine: Routine, arguments: Sequence[forms.Argument]
) -> Iterator[tuple[Parameter, forms.Argument]]:
    known = [each.name for each in routine.parameters]
    if len(arguments) > len(known):
        raise fault(f"This EXEC gives {len(arguments)} arguments, for {len(known)} parameters.")
    given = {each.name or known[place]: each for place, each in enumerate(arguments)}
    for name in given.keys() - known:
        raise fault(f"There is no parameter {name}.{did_you_mean(name, known)}")
    for parameter in routine.parameters:
        argument = given.get(parameter.name)
        if not argument or forms.is_default(argument.value):
            if parameter.default is None:
                raise fault(f"The parameter {parameter.name} has no default. Give it a value.")
            argument = forms.Argument("", forms.as_argument(parameter.default))
        if argument.is_output and not parameter.is_output:
            raise fault(f"The parameter {parameter.name} is not declared as OUTPUT.")
        yield parameter, argument
