"""The steps that every program is made of.

A step's SQL is already in its engine's dialect. `variable(name)` marks where a variable's value goes:
a procedure puts `@name` there, and the executor puts the value.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

# No project file may hold this character, so it cannot be confused with an author's text.
_MARK = "\0"


def variable(name: str) -> str:
    return f"{_MARK}{name}{_MARK}"


def is_variable(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_MARK)


def substitute(sql: str, value_of: Callable[[str], str]) -> str:
    parts = sql.split(_MARK)
    parts[1::2] = map(value_of, parts[1::2])
    return "".join(parts)


class Comment(NamedTuple):
    text: str


class Verbatim(NamedTuple):
    """An author's T-SQL, which a procedure holds exactly as written."""

    text: str


class Stage(NamedTuple):
    """A working table that a procedure creates before it does anything else."""

    create: str


class Run(NamedTuple):
    """Run a statement. `written` names a variable that takes the number of rows."""

    sql: str
    written: str | None = None


class Assign(NamedTuple):
    """Set variables from `select <values> <rest>`: from its last row, or not at all if it has none.

    With no `values`, `rest` is a whole query with one column for each name.
    """

    names: Sequence[str]
    values: Sequence[str]
    rest: str = ""


class Set(NamedTuple):
    """Set a variable to a constant, or to another's value if `value` is `variable(other)`."""

    name: str
    value: str | int | None


class Result(NamedTuple):
    """Hand a query's rows to the caller. `columns` are their names, where the SQL does not give them."""

    sql: str
    columns: Sequence[str] = ()


class Branch(NamedTuple):
    """Run `then` if every variable in `when` is set and none in `unless` is. Null and 0 are not set."""

    when: Sequence[str]
    unless: Sequence[str]
    then: Sequence["Step"]
    otherwise: Sequence["Step"] = ()


class Loop(NamedTuple):
    """Repeat `steps` until a `Jump("break")`."""

    steps: Sequence["Step"]


class Jump(NamedTuple):
    to: str  # "break", "continue" or "return"


class Transaction(NamedTuple):
    action: str  # "begin", "commit" or "rollback"


class Throw(NamedTuple):
    """Fail with the text held in the variable `message`."""

    number: int
    message: str


Step: TypeAlias = (
    Comment | Verbatim | Stage | Run | Assign | Set | Result | Branch | Loop | Jump | Transaction | Throw
)

_BY_NAME: dict[str, Any] = {
    step.__name__: step for step in (Run, Assign, Set, Result, Branch, Loop, Jump, Transaction, Throw)
}


def when(*names: str, then: Sequence[Step], otherwise: Sequence[Step] = ()) -> Branch:
    """`when("rejected", "not tolerant", then=…)`."""
    unless = [name.removeprefix("not ") for name in names if name.startswith("not ")]
    given = [name for name in names if not name.startswith("not ")]
    match then:
        case [Branch() as inner] if not otherwise and not inner.otherwise:
            return Branch([*given, *inner.when], [*unless, *inner.unless], inner.then)
    return Branch(given, unless, then, otherwise)


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Branch):
            yield from walk([*step.then, *step.otherwise])
        elif isinstance(step, Loop):
            yield from walk(step.steps)


def pack(steps: Sequence[Step]) -> list[Any]:
    """The steps as plain lists, for JSON."""
    packed: list[Any] = []
    for step in steps:
        if isinstance(step, Branch):
            packed.append(["Branch", step.when, step.unless, pack(step.then), pack(step.otherwise)])
        elif isinstance(step, Loop):
            packed.append(["Loop", pack(step.steps)])
        elif not isinstance(step, Comment):
            packed.append([type(step).__name__, *step])
    return packed


def unpack(packed: list[Any]) -> list[Step]:
    steps: list[Step] = []
    for name, *fields in packed:
        if name == "Branch":
            fields[2:] = map(unpack, fields[2:])
        elif name == "Loop":
            fields = [unpack(fields[0])]
        steps.append(_BY_NAME[name](*fields))
    return steps
