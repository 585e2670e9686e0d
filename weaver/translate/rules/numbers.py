"""The mathematical functions."""

from collections.abc import Callable
from functools import partial

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import INT, SqlType
from weaver.translate.engine import Engine
from weaver.translate.rules import operators
from weaver.translate.rules.conversions import convert, exact
from weaver.translate.rules.registry import Rowset, Topic, literal_int
from weaver.translate.values import FLOAT, MONEY, Value, common_type, type_digits

rule = Topic("Numbers")
table = Topic("Numbers", "table")

_PROMOTED = {"tinyint": INT, "smallint": INT, "smallmoney": MONEY, "real": FLOAT}
_FLOAT_DIGITS = SqlType("decimal", 38, 18)


def _promoted(e: Engine, value: Value) -> Value:
    return convert(e, value, _PROMOTED.get(value.type.name, value.type))


def _same_type(function: str, e: Engine, value: Value) -> Value:
    value = _promoted(e, value)
    return Value(e.cast(f"{function}({value})", value.type), value.type)


def _whole(function: str, e: Engine, value: Value) -> Value:
    value = _promoted(e, value)
    type = value.type._replace(scale=0) if value.type.name == "decimal" else value.type
    return value if type.is_integer else Value(e.cast(f"{function}({value}) + 0", type), type)


for _name in ("abs", "sign"):
    rule(_name, "number")(partial(_same_type, _name))
for _name in ("ceiling", "floor"):
    rule(_name, "number")(partial(_whole, _name))


@rule("round", "number int int?")
def _round(e: Engine, value: Value, places: Value, truncates: Value | None = None) -> Value:
    value = _promoted(e, value)
    function = "trunc" if truncates and literal_int(truncates, "The third argument of ROUND") else "round"
    if value.type != FLOAT:
        return Value(e.cast(_rounded(e, function, value, places), value.type), value.type)
    if isinstance(places.constant, int) and abs(places.constant) > 18:
        raise refusal("ROUND of a float to more than 18 places")

    def by_digits(x: str, n: str) -> str:
        digits = Value(e.cast(exact(e, Value(x, FLOAT)), _FLOAT_DIGITS), _FLOAT_DIGITS)
        rounded = _rounded(e, function, digits, Value(n, INT, places.constant))
        return f"case when abs({x}) >= 1e19 then {x} else {e.cast(f'cast({rounded} as varchar)', FLOAT)} end"

    return Value(e.let(by_digits, value, places), FLOAT)


def _rounded(e: Engine, function: str, value: Value, places: Value) -> str:
    precision, scale = type_digits(value.type)

    def to(x: object, n: int) -> str:
        if n < scale - precision:
            return f"{x} * 0"
        return (
            f"{function}({x}, {n})"
            if 0 <= n < scale
            else f"{function}(cast({x} as decimal(38,{scale})), {min(n, scale)})"
        )

    def by_case(x: str, n: str) -> str:  # DuckDB rounds a decimal only to a constant number of places
        arms = [
            f"when {n} >= {each} then {e.cast(to(x, each), value.type)}"
            for each in range(scale, scale - precision - 1, -1)
        ]
        return f"case {' '.join(arms)} when {n} is not null then {x} * 0 end"

    return to(value, places.constant) if isinstance(places.constant, int) else e.let(by_case, value, places)


def _in_type_of(e: Engine, value: Value, compute: Callable[[Value], str], scale: int | None = None) -> Value:
    """Worked out as a float, then put back in the argument's own type."""
    type = _promoted(e, value).type
    if type.name == "decimal":
        type = SqlType("decimal", 38, type.scale if scale is None else scale)
    return convert(e, operators.finite(e, compute(convert(e, value, FLOAT)), FLOAT), type)


@rule("power", "number float")
def _power(e: Engine, base: Value, exponent: Value) -> Value:
    return _in_type_of(e, base, lambda x: f"power({x}, {exponent})")


def _angle(function: str, e: Engine, value: Value) -> Value:
    return _in_type_of(e, value, lambda x: f"{function}({x})", 18)


def _of_floats(template: str, e: Engine, *values: Value) -> Value:
    return operators.finite(e, template.format(*values), FLOAT)


for _name in ("degrees", "radians"):
    rule(_name, "number")(partial(_angle, _name))
for _name in ("sqrt", "exp", "log10", "sin", "cos", "tan", "asin", "acos", "atan"):
    rule(_name, "float")(partial(_of_floats, f"{_name}({{}})"))
rule("cot", "float")(partial(_of_floats, "(1 / tan({}))"))
rule("square", "float")(partial(_of_floats, "power({}, 2)"))
rule("atn2", "float float")(partial(_of_floats, "atan2({}, {})"))


@rule("log", "float float?")
def _log(e: Engine, value: Value, base: Value | None = None) -> Value:
    natural = _of_floats("ln({})", e, value)
    return operators.apply(e, natural, "/", _of_floats("ln({})", e, base)) if base else natural


@rule("pi")
def _pi(e: Engine) -> Value:
    return Value("pi()", FLOAT)


@rule("rand", "int?", "without a seed")
def _rand(e: Engine, seed: Value | None = None) -> Value:
    if seed:
        raise refusal("RAND with a seed")
    return Value("(select random())", FLOAT)  # one value for the whole statement


@table("generate_series", "number number number?")
def _generate_series(e: Engine, start: Value, stop: Value, step: Value | None = None) -> Rowset:
    type = common_type([start, stop, *filter(None, [step])])
    if type == FLOAT:
        raise fault("GENERATE_SERIES takes integers or decimals.")
    by = step or Value(f"case when {start} > {stop} then -1 else 1 end", INT)
    if type.is_integer:
        return [
            ("value", Value(e.cast("series.value", type), type))
        ], f"from ({e.series(start, stop, by)}) as series"
    last = f"cast(floor({operators.apply(e, operators.apply(e, stop, '-', start), '/', by)}) as bigint)"
    return [
        ("value", Value(e.cast(f"{start} + series.value * {by}", type), type))
    ], f"from ({e.series(0, last, 1)}) as series"
