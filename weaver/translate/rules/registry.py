"""The allow-list of functions: a function is translated only if a rule is registered for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIGINT, INT
from weaver.translate.engine_functions import Functions
from weaver.translate.rules.conversions import as_moment, as_text, convert, implicit
from weaver.translate.values import DATETIME2, FLOAT, NULL, NUMBERS, Value

Rowset = tuple[list[tuple[str, Value]], str]  # what a table function gives: its columns and their FROM clause
R = TypeVar("R", bound=Callable[..., Any])


def _number(e: Functions, value: Value) -> Value:
    return value if value.family in NUMBERS else implicit(e, value, INT if value.type == NULL else FLOAT)


# How an argument is converted for each kind of parameter. A `part` is a keyword such as `day`.
# `typed` is like `any`, except that a bare NULL becomes an int.
_KINDS: dict[str, Callable[[Functions, Value], Value]] = {
    "any": lambda e, value: value,
    "part": lambda e, value: value,
    "typed": lambda e, value: convert(e, value, INT) if value.type == NULL else value,
    "text": as_text,
    "int": lambda e, value: implicit(e, value, INT),
    "bigint": lambda e, value: implicit(e, value, BIGINT),
    "float": lambda e, value: implicit(e, value, FLOAT),
    "number": _number,
    "moment": lambda e, value: as_moment(e, value, DATETIME2),
}


class Function(NamedTuple):
    name: str
    topic: str
    role: str  # "scalar", "aggregate", "window" or "table"
    takes: list[str]  # the kind of each parameter, ending in ? if it is optional or * if it repeats
    rule: Callable[..., Any]
    note: str

    def arguments(self, e: Functions, values: Sequence[Value]) -> list[Value]:
        least = len([kind for kind in self.takes if kind[-1] not in "?*"])
        repeats = bool(self.takes) and self.takes[-1].endswith("*")
        if len(values) < least or (len(values) > len(self.takes) and not repeats):
            most = " or more" if repeats else f" to {len(self.takes)}" if least < len(self.takes) else ""
            raise fault(f"{self.name.upper()} takes {least}{most} arguments, not {len(values)}.")
        kinds = (self.takes[min(position, len(self.takes) - 1)] for position in range(len(values)))
        return [_KINDS[kind.rstrip("?*")](e, value) for kind, value in zip(kinds, values, strict=True)]


FUNCTIONS: dict[str, Function] = {}


def function_named(name: str) -> Function:
    if name not in FUNCTIONS:
        raise refusal(f"The function {name.upper()}")
    return FUNCTIONS[name]


@dataclass(frozen=True)
class Topic:
    """A heading in the list of supported functions. Calling it gives a decorator that registers a rule."""

    title: str
    role: str = "scalar"

    def __call__(self, names: str, takes: str = "", note: str = "", named: bool = False) -> Callable[[R], R]:
        """With `named`, the rule's first argument is the name that it was called by."""

        def register(rule: R) -> R:
            for name in names.split():
                bound = partial(rule, name) if named else rule
                FUNCTIONS[name] = Function(name, self.title, self.role, takes.split(), bound, note)
            return rule

        return register


def literal_text(value: Value, what: str) -> str:
    if not isinstance(value.constant, str):
        raise refusal(f"{what} that is not a literal", "Write it out in place.")
    return value.constant


def literal_int(value: Value, what: str) -> int:
    if not isinstance(value.constant, int):
        raise refusal(f"{what} that is not a literal", "Write it out in place.")
    return value.constant
