"""A program, and the steps that it is made of.

A step's SQL is already in its engine's dialect. Its last field, `step`, is the tag that it is stored under.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import GenericAlias
from typing import Annotated, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from pydantic import Field, GetPydanticSchema
from pydantic_core import CoreSchema, core_schema

from weaver.basics.files import Files
from weaver.basics.identity import ObjectId
from weaver.basics.states import Task
from weaver.sql.types import Column, SqlType

# No project file may hold this character, so it cannot be confused with an author's text.
_MARK = "\0"
T = TypeVar("T")
# Read as a list, which pydantic does several times faster than any other sequence.
Many = Annotated[Sequence[T], GetPydanticSchema(lambda of, read: read(GenericAlias(list, get_args(of))))]


@dataclass(frozen=True)
class Variable:
    """In an f-string it leaves a mark, where a procedure puts `@name` and the executor the value."""

    name: str
    # Only a procedure has to declare it. A stored step keeps the name alone.
    type: SqlType = field(default=SqlType("sql_variant"), compare=False)

    def __str__(self) -> str:
        return f"{_MARK}{self.name}{_MARK}"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(_named)


_named = lru_cache(maxsize=1024)(Variable)


def substitute(sql: str, text_for: Callable[[Variable], str]) -> str:
    parts = sql.split(_MARK)
    parts[1::2] = [text_for(_named(name)) for name in parts[1::2]]
    return "".join(parts)


@dataclass
class Comment:
    text: str
    step: Literal["comment"] = "comment"


@dataclass
class Verbatim:
    """An author's T-SQL, which a procedure holds exactly as written."""

    text: str
    step: Literal["verbatim"] = "verbatim"


@dataclass
class Stage:
    """A working table. A procedure creates them all together, at the one `Stage` that has no `create`."""

    create: str = ""
    step: Literal["stage"] = "stage"


@dataclass
class Run:
    """Run a statement. `written` takes the number of rows."""

    sql: str
    written: Variable | None = None
    step: Literal["run"] = "run"


@dataclass
class Assign:
    """Set variables from `select <values> <rest>`: from its last row, or not at all if it has none.

    With no `values`, `rest` is a whole query with one column for each variable.
    """

    variables: Many[Variable]
    values: Many[str] = ()
    rest: str = ""
    step: Literal["assign"] = "assign"


@dataclass
class Set:
    variable: Variable
    constant: str | int | None = None
    step: Literal["set"] = "set"


@dataclass
class Copy:
    variable: Variable
    source: Variable
    step: Literal["copy"] = "copy"


@dataclass
class Output:
    """Hand a query's rows to the caller. `columns` are their names, where the SQL does not give them."""

    sql: str
    columns: Many[str] = ()
    step: Literal["output"] = "output"


@dataclass
class Branch:
    """Run `then` if every variable in `when` is set and none in `unless` is. Null and 0 are not set."""

    when: Many[Variable] = ()
    unless: Many[Variable] = ()
    then: Many["Step"] = ()
    otherwise: Many["Step"] = ()
    step: Literal["branch"] = "branch"


@dataclass
class Loop:
    """Repeat `steps` until a `Jump("break")`."""

    steps: Many["Step"]
    step: Literal["loop"] = "loop"


@dataclass
class Try:
    """If a step fails, skip the rest and keep the error's text in `fault`. No transaction may be open."""

    steps: Many["Step"]
    fault: Variable
    step: Literal["try"] = "try"


@dataclass
class Audit:
    """Run the installed program of a Test or Assumption, in this session. `counts` take its outputs."""

    name: str  # Schema.Object
    task: Task
    counts: Many[Variable]
    step: Literal["audit"] = "audit"


@dataclass
class Jump:
    to: str  # "break", "continue" or "return"
    step: Literal["jump"] = "jump"


@dataclass
class Transaction:
    action: str  # "begin", "commit" or "rollback"
    step: Literal["transaction"] = "transaction"


@dataclass
class Throw:
    number: int
    message: Variable
    step: Literal["throw"] = "throw"


# The steps from here on occur only in translated T-SQL.


@dataclass
class Authored:
    """One statement of an author's. An error in its steps is told as T-SQL would tell it."""

    steps: Many["Step"]
    line: int = 0  # none if its SQL was generated
    routine: str = ""
    uses: Literal["", "tables", "table variables"] = ""
    is_compound: bool = False  # it writes in several steps, which have to succeed or fail together
    step: Literal["authored"] = "authored"


@dataclass
class Catch:
    steps: Many["Step"]
    handler: Many["Step"]
    step: Literal["catch"] = "catch"


@dataclass
class Call:
    """The steps of a procedure, which a `Jump("return")` leaves. `drops` run however it ends."""

    steps: Many["Step"]
    drops: Many[str] = ()
    step: Literal["call"] = "call"


@dataclass
class Expect:
    """Refuse to go on unless the query has the columns of `like`: with `exactly`, just those, in order."""

    sql: str
    like: str
    refusal: str
    exactly: bool = False
    step: Literal["expect"] = "expect"


@dataclass
class Nest:
    """An author's own transaction, which may be inside another."""

    action: str  # as for `Transaction`
    step: Literal["nest"] = "nest"


@dataclass
class Raise:
    """`parts` hold a number, a message, a severity, a state and any arguments.

    With a message alone, it is a fault that nothing catches. With no parts, the caught error is raised again.
    """

    parts: Many[Variable] = ()
    formats: bool = False  # as RAISERROR does, and THROW does not
    step: Literal["raise"] = "raise"


@dataclass
class Cursor:
    action: str  # "declare", "open", "fetch", "close" or "deallocate"
    cursor: Variable
    sql: str = ""
    into: Many[Variable] = ()
    step: Literal["cursor"] = "cursor"


@dataclass
class Generate:
    """Run each statement that a query gives. `variable` takes the value of the last."""

    sql: str
    variable: Variable | None = None
    step: Literal["generate"] = "generate"


_Translated: TypeAlias = Authored | Catch | Call | Expect | Nest | Raise | Cursor | Generate
_Statement: TypeAlias = Comment | Verbatim | Stage | Run | Output | Transaction | Audit
_Assignment: TypeAlias = Assign | Set | Copy
_Control: TypeAlias = Branch | Loop | Try | Jump | Throw
Step: TypeAlias = Annotated[_Statement | _Assignment | _Control | _Translated, Field(discriminator="step")]


class Not(NamedTuple):
    variable: Variable


def when(*tests: Variable | Not, then: Sequence[Step], otherwise: Sequence[Step] = ()) -> Branch:
    """`when(REFUSAL, Not(WRITING), then=…)`. A branch that holds only another is merged with it."""
    given = [each for each in tests if isinstance(each, Variable)]
    unless = [each.variable for each in tests if isinstance(each, Not)]
    match then:
        case [Branch() as inner] if not otherwise and not inner.otherwise:
            return Branch([*given, *inner.when], [*unless, *inner.unless], inner.then)
    return Branch(given, unless, then, otherwise)


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Branch):
            yield from walk([*step.then, *step.otherwise])
        elif isinstance(step, Loop | Try | Authored | Call):
            yield from walk(step.steps)
        elif isinstance(step, Catch):
            yield from walk([*step.steps, *step.handler])


def assigned(steps: Sequence[Step]) -> Iterator[Variable]:
    """Each variable that the steps give a value, in order and with repeats."""
    for step in walk(steps):
        match step:
            case Assign(variables) | Audit(_, _, variables):
                yield from variables
            case Set(variable) | Copy(variable) | Run(_, Variable() as variable) | Try(_, variable):
                yield variable


class Extraction(NamedTuple):
    """Rows from another server or from files, which fill a working table before the program runs."""

    connection: str
    table: tuple[str, ...]
    engine: str  # what the connection led to when it was built
    query: str  # for files, that of the target's ledger
    work: str
    columns: tuple[Column, ...]
    at_source: tuple[Column, ...] = ()  # each as Build found it there, if it could look
    exact: tuple[str, ...] = ()  # the columns that reject a number which they would have to round
    takes_rejects: bool = False  # its working table has a column for their reasons. Otherwise one is an error
    when: tuple[Variable, ...] = ()  # as for a `Branch`
    unless: tuple[Variable, ...] = ()
    files: Files | None = None  # if so, a column that is nullable `at_source` is one that a file may lack
    listing: str = ""  # the working table that lists them
    needs_files: bool = False  # to find none, or an empty one, would delete rows


class Program(NamedTuple):
    """Either the name of a procedure in schema `_`, or the steps themselves."""

    task: Task
    procedure: str | None = None
    steps: Sequence[Step] = ()
    extractions: Sequence[Extraction] = ()
    before_extracting: Sequence[Step] = ()
    memory_limited: bool = False  # where the engine runs in this process
    added: Sequence[Variable] = ()  # the parameters of its procedure that format 1 lacked
    audits: Sequence[ObjectId] = ()  # whose programs its steps run

    @property
    def leaves_tables(self) -> bool:
        """Whether its session is left with temporary tables, besides any that a procedure leaves."""
        return bool(self.steps or self.extractions)
