"""The bit manipulation functions, for whole numbers whose sign bit plays no part."""

from collections.abc import Callable

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIGINT, BIT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules.registry import Topic, literal_int
from weaver.translate.values import RANGES, Value

rule = Topic("Bits (of an integer that is not negative, at a literal position)")


def _highest(value: Value) -> int:
    if not value.type.is_integer:
        raise refusal(f"A bit function of a {value.type.name}")
    return RANGES[value.type.name][1]


def _weight(value: Value, position: Value) -> int:
    place = literal_int(position, "The position of a bit")
    if not 0 <= place < _highest(value).bit_length():
        raise refusal(f"Bit {place} of a {value.type.name}")
    return 1 << place


def _of_bits(
    e: Functions, value: Value, type: SqlType, compute: Callable[[str], str], room: int = 1
) -> Value:
    """`compute(value)`, or an error if the value, multiplied by `room`, would reach the sign bit."""
    most, message = _highest(value) // room, str(refusal("A bit function that reaches the sign bit"))

    def checked(x: str) -> str:
        return e.fail_if(f"{x} not between 0 and {most}", message, e.cast(compute(x), type), type)

    return Value(e.let(checked, e.cast(value, BIGINT)), type)


@rule("left_shift", "typed int")
def _left_shift(e: Functions, value: Value, places: Value) -> Value:
    weight = _weight(value, places)
    return _of_bits(e, value, value.type, lambda x: f"{x} * {weight}", weight)


@rule("right_shift", "typed int")
def _right_shift(e: Functions, value: Value, places: Value) -> Value:
    return _of_bits(e, value, value.type, lambda x: e.quotient(x, _weight(value, places)))


@rule("bit_count", "typed")
def _bit_count(e: Functions, value: Value) -> Value:
    places = range(_highest(value).bit_length())
    return _of_bits(e, value, BIGINT, lambda x: " + ".join(f"(({x} >> {n}) & 1)" for n in places))


@rule("get_bit", "typed int")
def _get_bit(e: Functions, value: Value, position: Value) -> Value:
    return _of_bits(e, value, BIT, lambda x: f"({x} & {_weight(value, position)}) <> 0")


@rule("set_bit", "typed int int?")
def _set_bit(e: Functions, value: Value, position: Value, to: Value | None = None) -> Value:
    weight, bit = _weight(value, position), literal_int(to, "The value of a bit") if to else 1
    if bit not in (0, 1):
        raise fault("SET_BIT sets a bit to 0 or 1.")
    return _of_bits(e, value, value.type, lambda x: f"({x} | {weight}) - {0 if bit else weight}")
