"""The allow-list of functions: a function is translated only if a rule is registered for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIGINT, INT
from weaver.translate.engine import Engine
from weaver.translate.rules.conversions import as_text, convert, implicit
from weaver.translate.values import DATETIME2, FLOAT, NULL, NUMBERS, OLD_DATETIME, Value

Rowset = tuple[
    list[tuple[str, Value]], str
]  # what a table function gives: its columns, and their FROM clause
R = TypeVar("R", bound=Callable[..., Any])


def _number(e: Engine, value: Value) -> Value:
    return value if value.family in NUMBERS else implicit(e, value, INT if value.type == NULL else FLOAT)


def _moment(e: Engine, value: Value) -> Value:
    return (
        value
        if value.family == "moment"
        else implicit(e, value, DATETIME2 if value.type.is_text else OLD_DATETIME)
    )


# How each kind of parameter receives its argument. A `part` is a keyword such as `day`, given as a literal.
_KINDS: dict[str, Callable[[Engine, Value], Value]] = {
    "any": lambda e, value: value,
    "part": lambda e, value: value,
    "typed": lambda e, value: convert(e, value, INT) if value.type == NULL else value,
    "text": as_text,
    "int": lambda e, value: implicit(e, value, INT),
    "bigint": lambda e, value: implicit(e, value, BIGINT),
    "float": lambda e, value: implicit(e, value, FLOAT),
    "number": _number,
    "moment": _moment,
}


class Function(NamedTuple):
    name: str
    topic: str
    role: str  # "scalar", "aggregate", "window" or "table"
    takes: list[str]  # the kind of each parameter, ending in ? if it is optional or * if it repeats
    rule: Callable[..., Any]
    note: str

    def arguments(self, e: Engine, values: Sequence[Value]) -> list[Value]:
        least = sum(kind[-1] not in "?*" for kind in self.takes)
        repeats = bool(self.takes) and self.takes[-1].endswith("*")
        if len(values) < least or (len(values) > len(self.takes) and not repeats):
            most = " or more" if repeats else f" to {len(self.takes)}" * (least < len(self.takes))
            raise fault(f"{self.name.upper()} takes {least}{most} arguments, not {len(values)}.")
        kinds = [*self.takes, *self.takes[-1:] * len(values)]
        return [_KINDS[kind.rstrip("?*")](e, value) for kind, value in zip(kinds, values, strict=False)]


FUNCTIONS: dict[str, Function] = {}


@dataclass(frozen=True)
class Topic:
    title: str
    role: str = "scalar"

    def __call__(self, names: str, takes: str = "", note: str = "") -> Callable[[R], R]:
        def register(rule: R) -> R:
            for name in names.split():
                FUNCTIONS[name] = Function(name, self.title, self.role, takes.split(), rule, note)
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
