"""A program's steps as a T-SQL procedure."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill, indent

from weaver.dialects.tsql import TSql
from weaver.program import steps as step
from weaver.program.signature import Signature, parameter
from weaver.program.steps import Step
from weaver.tsql.types import SqlType, TableName

_INDENT = "    "


def procedure(dialect: TSql, name: TableName, signature: Signature, steps: Sequence[Step]) -> str:
    parameters = [f"{parameter(n)} {type} = {default}" for n, (type, default) in signature.inputs.items()]
    outputs = [f"{parameter(n)} {type} = null output" for n, type in signature.outputs.items()]
    parameters = [*outputs, *parameters] if signature.outputs_first else [*parameters, *outputs]
    heading = [f"create procedure {dialect.table(name)}", indent(",\n".join(parameters), _INDENT), "as"]
    return "\n".join([*heading, _block(dialect, signature, steps)])


def batch(dialect: TSql, signature: Signature, steps: Sequence[Step]) -> str:
    """The same steps with nothing installed. Its last result holds the outputs."""
    variables = {name: type for name, (type, _) in signature.inputs.items()} | dict(signature.outputs)
    declared = ", ".join(f"{parameter(name)} {type}" for name, type in variables.items())
    outputs = ", ".join(map(parameter, signature.outputs))
    return f"declare {declared};\n{_block(dialect, signature, steps)};\nselect {outputs};"


def _block(dialect: TSql, signature: Signature, steps: Sequence[Step]) -> str:
    # Working tables come first, so that no transaction holds a lock on their definitions.
    work = dict.fromkeys(each.create for each in step.walk(steps) if isinstance(each, step.Stage))
    opening = [
        *(f"{option};" for option in dialect.session_options),
        "",
        *_declarations(signature.locals, steps),
        # A caller may pass the variables that an earlier call filled.
        fill("select " + ", ".join(f"{parameter(n)}=null" for n in signature.outputs) + ";", 100).replace(
            "=", " = "
        ),
        *(f"\n{create};" for create in work),
    ]
    lines = [
        "begin",
        indent("\n".join(opening), _INDENT),
        f"\n{_INDENT}begin try",
        *_render(dialect, steps, _INDENT * 2),
        indent(f"end try\nbegin catch\n{_INDENT}{dialect.rollback};\n{_INDENT}throw;\nend catch;", _INDENT),
        "end",
    ]
    return "\n".join(lines)


def _declarations(variables: Mapping[str, SqlType], steps: Sequence[Step]) -> Iterator[str]:
    used = repr(steps)
    for name, type in variables.items():
        if name in used:
            yield f"declare {parameter(name)} {type};"


def _render(dialect: TSql, steps: Sequence[Step], margin: str) -> Iterator[str]:
    for each in steps:
        match each:
            case step.Verbatim(text):
                # Not indented: that would change the author's multi-line strings.
                yield f"\n{text}\n\n{margin};"
            case step.Comment(text):
                yield f"\n{margin}-- {text}"
            case step.Branch(when, unless, then, otherwise):
                tests = [f"{parameter(name)} <> 0" for name in when]
                tests += [f"isnull({parameter(name)}, 0) = 0" for name in unless]
                for opening, arm in ((f"if {' and '.join(tests)}", then), ("else", otherwise)):
                    if arm:
                        yield f"{margin}{opening}\n{margin}begin"
                        yield from _render(dialect, arm, margin + _INDENT)
                        yield f"{margin}end"
            case step.Stage():
                pass
            case _:
                yield indent(step.substitute(_statement(dialect, each), parameter), margin) + ";"


def _statement(dialect: TSql, each: Step) -> str:
    match each:
        case step.Run(sql, count):
            return f"{sql};\nset {parameter(count)} = @@rowcount" if count else sql
        case step.Assign(names, values, rest):
            pairs = [f"{parameter(name)} = {value}" for name, value in zip(names, values, strict=True)]
            return "select " + f",\n{_INDENT}".join(pairs) + (f"\n{rest}" if rest else "")
        case step.Set(name, value):
            return f"set {parameter(name)} = {value if step.is_variable(value) else dialect.literal(value)}"
        case step.Result(sql):
            return sql
        case step.Transaction(action):
            return str(getattr(dialect, action))
        case step.Throw(number, message):
            # THROW reads a lone percent sign as the start of a format.
            text = parameter(message)
            return f"set {text} = replace({text}, '%', '%%');\nthrow {number}, {text}, 1"
        case step.Jump("return"):
            return "return"
    raise AssertionError(f"{each} has no place in a generated procedure")
