"""A program's steps as a T-SQL procedure."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from weaver.engines.tsql.dialect import TSqlDialect
from weaver.program import steps as step
from weaver.program import variables as v
from weaver.program.steps import Step, Variable
from weaver.program.variables import Signature
from weaver.sql.standard import wrapped
from weaver.sql.types import BIT, TableName

_INDENT = "    "
_UNPREFIXED = {*v.FLAGS, v.SUPPRESS_ROWS, v.MISSING, v.UNEXPECTED, v.VIOLATIONS}


def parameter(variable: Variable) -> str:
    """A variable's name in T-SQL. Weaver's own parameters keep theirs; the rest take a prefix."""
    is_final = variable in _UNPREFIXED or variable.name.startswith("weaver_")
    return f"@{variable.name}" if is_final else f"@weaver_{variable.name}"


def procedure(dialect: TSqlDialect, name: TableName, signature: Signature, steps: Sequence[Step]) -> str:
    inputs = {p: f"{parameter(p)} {p.type} = {0 if p.type == BIT else 'null'}" for p in signature.inputs}
    outputs = {each: f"{parameter(each)} {each.type} = null output" for each in signature.outputs}
    declared = outputs | inputs if signature.outputs_first else inputs | outputs
    added = [declared.pop(each) for each in signature.added]
    parameters = [*declared.values(), *added]
    heading = [f"create procedure {dialect.table(name)}", indent(",\n".join(parameters), _INDENT), "as"]
    return "\n".join([*heading, _block(dialect, signature, steps)])


def batch(dialect: TSqlDialect, signature: Signature, steps: Sequence[Step]) -> str:
    """The same steps with nothing installed. Its last result holds the outputs."""
    declared = ", ".join(f"{parameter(each)} {each.type}" for each in (*signature.inputs, *signature.outputs))
    outputs = ", ".join(map(parameter, signature.outputs))
    return f"declare {declared};\n{_block(dialect, signature, steps)};\nselect {outputs};"


def _block(dialect: TSqlDialect, signature: Signature, steps: Sequence[Step]) -> str:
    parameters = {*signature.inputs, *signature.outputs}
    declared = [each for each in dict.fromkeys(step.assigned(steps)) if each not in parameters]
    creates = dict.fromkeys(
        _anew(dialect, s.create) for s in step.walk(steps) if isinstance(s, step.Stage) and s.create
    )
    comment = "\n-- Working tables come first, so that no transaction holds a lock on their definitions."
    working_tables = "\n".join([comment, *creates])
    opening = [
        *(f"{option};" for option in dialect.session_options),
        "",
        *(f"declare {parameter(each)} {each.type};" for each in declared),
        "\n-- A caller may pass the variables that an earlier call filled.",
        f"select {wrapped(f'{parameter(name)} = null' for name in signature.outputs)};",
        *(() if step.Stage() in step.walk(steps) else [working_tables]),
    ]
    lines = [
        "begin",
        indent("\n".join(opening), _INDENT),
        f"\n{_INDENT}begin try",
        *_Renderer(dialect, working_tables).lines(steps, _INDENT * 2),
        indent(f"end try\nbegin catch\n{_INDENT}{dialect.rollback};\n{_INDENT}throw;\nend catch;", _INDENT),
        "end",
    ]
    return "\n".join(lines)


def _anew(dialect: TSqlDialect, create: str) -> str:
    """Where temporary tables last as long as the session, an earlier call may have left this one."""
    _, _, name, *_ = create.split()
    return f"{create};" if dialect.scopes_temporary_tables else f"drop table if exists {name};\n{create};"


def _is_plain(each: Step) -> bool:
    """Whether a step is one statement, which needs no BEGIN and END."""
    return isinstance(each, step.Set | step.Copy | step.Assign | step.Output | step.Transaction | step.Throw)


class _Renderer:
    def __init__(self, dialect: TSqlDialect, working_tables: str) -> None:
        self._dialect, self._working_tables = dialect, working_tables

    def lines(self, steps: Sequence[Step], margin: str) -> Iterator[str]:
        for before, each, after in zip([None, *steps], steps, [*steps[1:], None], strict=False):
            match each:
                case step.Set(name, str(text)) if isinstance(after, step.Throw) and after.message == name:
                    message = self._dialect.literal(text.replace("%", "%%"))
                    yield f"{margin}throw {after.number}, {message}, 1;"
                case step.Throw(_, name) if isinstance(before, step.Set) and before.variable == name:
                    pass  # written with its text, just above
                case step.Verbatim(text):
                    # Not indented: that would change the author's multi-line strings.
                    yield f"\n{text}\n\n{margin};"
                case step.Comment(text):
                    yield ("\n" if before else "") + f"{margin}-- {text}"
                case step.Branch():
                    yield from self._branch(each, margin)
                case step.Try(tried, fault):
                    yield from (
                        f"{margin}begin try",
                        *self.lines(tried, margin + _INDENT),
                        f"{margin}end try",
                    )
                    yield f"{margin}begin catch\n{margin}{_INDENT}set {parameter(fault)} = error_message();"
                    yield f"{margin}end catch;"
                case step.Loop(repeated):
                    yield from (
                        f"{margin}while 1 = 1\n{margin}begin",
                        *self.lines(repeated, margin + _INDENT),
                    )
                    yield f"{margin}end;"
                case step.Stage(""):
                    yield indent(self._working_tables, margin)
                case step.Stage():
                    pass
                case _:
                    yield indent(step.substitute(self._statement(each), parameter), margin) + ";"

    def _branch(self, branch: step.Branch, margin: str) -> Iterator[str]:
        tests = [parameter(each) + (" is not null" if each.type.is_text else " <> 0") for each in branch.when]
        tests += [
            f"{parameter(each)} is null" if each.type.is_text else f"isnull({parameter(each)}, 0) = 0"
            for each in branch.unless
        ]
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
                return f"set {name} = {self._dialect.literal(value)}"
            case step.Copy(name, source):
                return f"set {name} = {source}"
            case step.Output(sql):
                return sql
            case step.Transaction(action):
                return str(getattr(self._dialect, action))
            case step.Throw(number, message):
                return self._dialect.throw(number, message)
            case step.Audit(name, task, counts):
                outputs = zip(v.SIGNATURES[task].outputs, counts, strict=True)
                routine = self._dialect.table(TableName("", "_", task.procedure(name)))
                return f"exec {routine}\n    " + ", ".join(
                    f"{parameter(p)} = {count} output" for p, count in outputs
                )
            case step.Jump(to):
                return to
        raise AssertionError(f"{each} has no place in a generated procedure")
