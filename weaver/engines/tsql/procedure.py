"""A program's steps as a T-SQL procedure."""

from collections.abc import Iterator, Sequence, Set
from textwrap import indent

from weaver.engines.tsql.dialect import TSql
from weaver.program import steps as step
from weaver.program.signature import Signature, parameter
from weaver.program.steps import Step
from weaver.program.vocabulary import wrapped
from weaver.sql.types import TableName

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
    used = repr(steps)
    declared = {name: type for name, type in signature.locals.items() if _is_in(name, used)}
    opening = [
        *(f"{option};" for option in dialect.session_options),
        "",
        *(f"declare {parameter(name)} {type};" for name, type in declared.items()),
        "\n-- A caller may pass the variables that an earlier call filled.",
        f"select {wrapped(f'{parameter(name)} = null' for name in signature.outputs)};",
        "\n-- Working tables come first, so that no transaction holds a lock on their definitions.",
        *dict.fromkeys(f"{each.create};" for each in step.walk(steps) if isinstance(each, step.Stage)),
    ]
    texts = {name for name, type in declared.items() if type.is_text}
    lines = [
        "begin",
        indent("\n".join(opening), _INDENT),
        f"\n{_INDENT}begin try",
        *_Renderer(dialect, texts).lines(steps, _INDENT * 2),
        indent(f"end try\nbegin catch\n{_INDENT}{dialect.rollback};\n{_INDENT}throw;\nend catch;", _INDENT),
        "end",
    ]
    return "\n".join(lines)


def _is_in(name: str, steps: str) -> bool:
    """Whether the steps' `repr` holds a variable: as a field, marked in SQL, or as T-SQL spells it."""
    return any(form in steps for form in (repr(name), repr(step.variable(name))[1:-1], parameter(name)))


def _is_plain(each: Step) -> bool:
    """Whether a step is one statement, which needs no BEGIN and END."""
    return isinstance(each, step.Set | step.Assign | step.Result | step.Transaction | step.Throw)


class _Renderer:
    def __init__(self, dialect: TSql, texts: Set[str]) -> None:
        self._dialect, self._texts = dialect, texts

    def lines(self, steps: Sequence[Step], margin: str) -> Iterator[str]:
        for before, each, after in zip([None, *steps], steps, [*steps[1:], None], strict=False):
            match each:
                case step.Set(name, str(text)) if isinstance(after, step.Throw) and after.message == name:
                    message = self._dialect.literal(text.replace("%", "%%"))
                    yield f"{margin}throw {after.number}, {message}, 1;"
                case step.Throw(_, name) if isinstance(before, step.Set) and before.name == name:
                    pass  # written with its text, just above
                case step.Verbatim(text):
                    # Not indented: that would change the author's multi-line strings.
                    yield f"\n{text}\n\n{margin};"
                case step.Comment(text):
                    yield ("\n" if before else "") + f"{margin}-- {text}"
                case step.Branch():
                    yield from self._branch(each, margin)
                case step.Stage():
                    pass
                case _:
                    yield indent(step.substitute(self._statement(each), parameter), margin) + ";"

    def _branch(self, branch: step.Branch, margin: str) -> Iterator[str]:
        tests = [
            f"{parameter(name)} {'is not null' if name in self._texts else '<> 0'}" for name in branch.when
        ]
        tests += [f"isnull({parameter(name)}, 0) = 0" for name in branch.unless]
        yield f"{margin}if {' and '.join(tests)}"
        then = list(self.lines(branch.then, margin + _INDENT))
        if len(then) == 1 and then[0].count(";") == 1 and not branch.otherwise and _is_plain(branch.then[-1]):
            yield from then
            return
        yield from (f"{margin}begin", *then)
        if branch.otherwise:
            yield f"{margin}end\n{margin}else\n{margin}begin"
            yield from self.lines(branch.otherwise, margin + _INDENT)
        yield f"{margin}end;"  # what follows may start with WITH

    def _statement(self, each: Step) -> str:
        match each:
            case step.Run(sql, count):
                return f"{sql};\nset {parameter(count)} = @@rowcount" if count else sql
            case step.Assign(names, values, rest):
                pairs = [f"{parameter(name)} = {value}" for name, value in zip(names, values, strict=True)]
                return "select " + indent(",\n".join(pairs), _INDENT).lstrip() + (f"\n{rest}" if rest else "")
            case step.Set(name, value):
                text = value if step.is_variable(value) else self._dialect.literal(value)
                return f"set {parameter(name)} = {text}"
            case step.Result(sql):
                return sql
            case step.Transaction(action):
                return str(getattr(self._dialect, action))
            case step.Throw(number, message):
                return self._dialect.throw(str(number), step.variable(message))
            case step.Jump("return"):
                return "return"
        raise AssertionError(f"{each} has no place in a generated procedure")
