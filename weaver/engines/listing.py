"""A program's steps as SQL for people to read: variables are `$name`, and control flow is in comments."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from weaver.engines.dialect import Dialect
from weaver.program import steps as step
from weaver.program.steps import Step, Variable

_INDENT = "    "


def listing(dialect: Dialect, steps: Sequence[Step]) -> str:
    return "\n".join(_lines(dialect, steps)).strip("\n")


def dollar_name(variable: Variable) -> str:
    return f"${variable.name}"


def commented(text: str) -> str:
    return "\n".join(f"-- {line}".rstrip() for line in text.splitlines())


def _lines(dialect: Dialect, steps: Sequence[Step]) -> Iterator[str]:
    for each in steps:
        match each:
            case step.Comment(text):
                yield f"\n{commented(text)}"
            case step.Branch(when, unless, then, otherwise):
                tests = [*map(dollar_name, when), *(f"not {dollar_name(name)}" for name in unless)]
                yield f"-- if {' and '.join(tests)}"
                yield indent(listing(dialect, then), _INDENT)
                if otherwise:
                    yield f"-- else\n{indent(listing(dialect, otherwise), _INDENT)}"
                yield "-- end if"
            case step.Loop(repeated):
                yield f"-- loop\n{indent(listing(dialect, repeated), _INDENT)}\n-- end loop"
            case step.Try(tried, fault):
                yield f"-- try\n{indent(listing(dialect, tried), _INDENT)}"
                yield f"-- end try, with any error in {dollar_name(fault)}"
            case step.Authored(inner, line, routine):
                yield from [commented(f"{routine} line {line}".lstrip())] if line else ()
                yield listing(dialect, inner)
            case step.Catch(tried, handler):
                yield f"-- try\n{indent(listing(dialect, tried), _INDENT)}"
                yield f"-- catch\n{indent(listing(dialect, handler), _INDENT)}\n-- end catch"
            case step.Call(called):
                yield f"-- exec\n{indent(listing(dialect, called), _INDENT)}\n-- end exec"
            case _:
                yield step.substitute(_statement(dialect, each), dollar_name)


def _statement(dialect: Dialect, each: Step) -> str:
    match each:
        case step.Run(sql, count):
            return f"{sql};" + (f" -- {count} := the number of rows" if count else "")
        case step.Assign(names, values, rest):
            query = "select " + f",\n{_INDENT}".join(values) + (rest and f"\n{rest}") if values else rest
            return f"-- {', '.join(map(str, names))} :=\n{query};"
        case step.Set(name, value):
            return commented(f"{name} := {dialect.literal(value)}")
        case step.Copy(name, source):
            return f"-- {name} := {source}"
        case step.Output(sql):
            return f"-- Returned to the caller:\n{sql};"
        case step.Transaction(action):
            return f"{getattr(dialect, action)};"
        case step.Throw(number, message):
            return f"-- fail with error {number}: {message}"
        case step.Audit(name, task, counts):
            return f"-- {', '.join(map(str, counts))} := what the {task} {name} finds"
        case step.Nest(action):
            return f"-- {action} the script's own transaction"
        case step.Raise(parts):
            return f"-- fail with {', '.join(map(str, parts)) or 'the same error'}"
        case step.Cursor(action, cursor, sql):
            return commented(f"{action} {cursor}") + (sql and f"\n{sql};")
        case step.Generate(sql, name):
            return f"-- {f'{name} := ' if name else ''}run the statements that this gives:\n{sql};"
        case step.Jump(to):
            return f"-- {to}"
    raise AssertionError(f"{each} belongs in a procedure")
