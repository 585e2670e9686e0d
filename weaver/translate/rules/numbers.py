"""The mathematical functions."""

from collections.abc import Callable

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import INT, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import operators
from weaver.translate.rules.conversions import convert, exact
from weaver.translate.rules.registry import Rowset, Topic, literal_int
from weaver.translate.values import FLOAT, Value, common_type, promoted

rule = Topic("Numbers")
table = Topic("Numbers", "table")

_FLOAT_DIGITS = SqlType("decimal", 38, 18)


@rule("abs sign", "number", named=True)
def _same_type(function: str, e: Functions, value: Value) -> Value:
    value = convert(e, value, promoted(value.type))
    return e.cast_value(f"{function}({value})", value.type)


@rule("ceiling floor", "number", named=True)
def _whole(function: str, e: Functions, value: Value) -> Value:
    value = convert(e, value, promoted(value.type))
    type = value.type._replace(scale=0) if value.type.name == "decimal" else value.type
    return value if type.is_integer else e.cast_value(f"{function}({value}) + 0", type)


@rule("round", "number int int?")
def _round(e: Functions, value: Value, places: Value, truncates: Value | None = None) -> Value:
    value = convert(e, value, promoted(value.type))
    function = "trunc" if truncates and literal_int(truncates, "The third argument of ROUND") else "round"
    if value.type != FLOAT:
        return e.cast_value(_rounded(e, function, value, places), value.type)
    if isinstance(places.constant, int) and abs(places.constant) > 18:
        raise refusal("ROUND of a float to more than 18 places")

    def by_digits(x: str, n: str) -> str:
        digits = e.cast_value(exact(e, Value(x, FLOAT)), _FLOAT_DIGITS)
        rounded = _rounded(e, function, digits, Value(n, INT, places.constant))
        return f"case when abs({x}) >= 1e19 then {x} else {e.cast(f'cast({rounded} as varchar)', FLOAT)} end"

    return Value(e.let(by_digits, value, places), FLOAT)


def _rounded(e: Functions, function: str, value: Value, places: Value) -> str:
    precision, scale = value.type.digits

    def to(x: object, n: int) -> str:
        if n < scale - precision:
            return f"{x} * 0"
        if 0 <= n < scale:
            return f"{function}({x}, {n})"
        return f"{function}(cast({x} as decimal(38,{scale})), {min(n, scale)})"

    def by_case(x: str, n: str) -> str:  # DuckDB rounds a decimal only to a constant number of places
        choices = range(scale, scale - precision - 1, -1)
        arms = [f"when {n} >= {each} then {e.cast(to(x, each), value.type)}" for each in choices]
        return f"case {' '.join(arms)} when {n} is not null then {x} * 0 end"

    return to(value, places.constant) if isinstance(places.constant, int) else e.let(by_case, value, places)


def _in_type_of(e: Functions, value: Value, function: Callable[[Value], str], scale: int | None) -> Value:
    """Computed as a float, then converted to the argument's own type. A decimal gets this `scale`."""
    type = promoted(value.type)
    if type.name == "decimal":
        type = SqlType("decimal", 38, scale)
    return convert(e, operators.finite(e, function(convert(e, value, FLOAT)), FLOAT), type)


@rule("power", "number float")
def _power(e: Functions, base: Value, exponent: Value) -> Value:
    return _in_type_of(e, base, lambda x: f"power({x}, {exponent})", base.type.scale)


@rule("degrees radians", "number", named=True)
def _angle(function: str, e: Functions, value: Value) -> Value:
    return _in_type_of(e, value, lambda x: f"{function}({x})", 18)


@rule("sqrt exp log10 sin cos tan asin acos atan cot square", "float", named=True)
@rule("atn2", "float float", named=True)
def _of_floats(name: str, e: Functions, *values: Value) -> Value:
    special = {"cot": "(1 / tan({}))", "square": "power({}, 2)", "atn2": "atan2({}, {})"}
    return operators.finite(e, special.get(name, name + "({})").format(*values), FLOAT)


@rule("log", "float float?")
def _log(e: Functions, value: Value, base: Value | None = None) -> Value:
    natural = _of_floats("ln", e, value)
    return operators.apply(e, natural, "/", _of_floats("ln", e, base)) if base else natural


@rule("pi")
def _pi(e: Functions) -> Value:
    return Value("pi()", FLOAT)


@rule("rand", "int?", "without a seed")
def _rand(e: Functions, seed: Value | None = None) -> Value:
    if seed:
        raise refusal("RAND with a seed")
    return Value("(select random())", FLOAT)  # one value for the whole statement


@table("generate_series", "number number number?")
def _generate_series(e: Functions, start: Value, stop: Value, step: Value | None = None) -> Rowset:
    type = common_type([start, stop, *filter(None, [step])])
    if type == FLOAT:
        raise fault("GENERATE_SERIES takes integers or decimals.")
    by = step or Value(f"case when {start} > {stop} then -1 else 1 end", INT)
    if type.is_integer:
        value, series = "series.value", e.series(start, stop, by)
    else:
        last = f"cast(floor({operators.apply(e, operators.apply(e, stop, '-', start), '/', by)}) as bigint)"
        value, series = f"{start} + series.value * {by}", e.series(0, last, 1)
    return [("value", e.cast_value(value, type))], f"from ({series}) as series"
