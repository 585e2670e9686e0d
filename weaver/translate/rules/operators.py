"""Arithmetic, concatenation and the bitwise operators."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from weaver.sql.tsql.faults import fault
from weaver.sql.types import BIT, INT, MAX, SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import moments, text
from weaver.translate.rules.conversions import convert, implicit
from weaver.translate.values import FLOAT, NULL, NUMBERS, Value, common_type, family, operand_digits, varying

_BIT_SUMS = {"&": "= 2", "|": "> 0", "^": "= 1"}  # each operator on two bits, as a test of their sum


def number(e: Functions, written: str) -> Value:
    """A numeric literal, typed by how it is written."""
    if "e" in written.lower():
        if not written[-1].isdigit() or math.isinf(float(written)):
            raise fault(f"{written} is not a number in the range of float.")
        return e.cast_value(f"'{written}'", FLOAT)
    whole, point, fraction = written.partition(".")
    precision = max(1, len(whole.lstrip("0")) + len(fraction))
    if precision > 38:
        raise fault(f"The number {written[:50]} has more than 38 digits.")
    if not point and int(written) < 2**31:
        return Value(str(int(written)), INT, int(written))
    type = SqlType("decimal", precision, len(fraction))
    return Value(e.cast(f"'{written}'" if precision > 18 else written, type), type, Decimal(written))


def negate(e: Functions, value: Value) -> Value:
    if value.type == NULL:
        return value
    if value.family not in NUMBERS:
        raise fault(f"A {value.type.name} cannot be negated.")
    if value.type == INT and value.sql.isdigit():
        return Value(e.literal(-int(value.sql)), INT, -int(value.sql))
    if value.type.name == "tinyint":
        value = convert(e, value, SqlType("smallint"))
    known = value.constant.copy_negate() if isinstance(value.constant, Decimal) else None
    return Value(f"(0 - {value})" if value.family == "float" else f"(- {value})", value.type, known)


def invert(e: Functions, value: Value) -> Value:
    if value.type == BIT:
        return Value(f"(not {value})", BIT)
    if not value.type.is_integer:
        raise fault(f"~ does not take a {value.type.name}.")
    sql = e.cast(f"255 - {value}", value.type) if value.type.name == "tinyint" else f"(~ {value})"
    return Value(sql, value.type)


def chain(e: Functions, first: Value, rest: Sequence[tuple[str, Value]]) -> Value:
    """Operators applied from left to right. A run of concatenations is cut to length once, at its end."""
    run = [first]
    for sign, value in rest:
        kinds = {run[0].family, run[-1].family, value.family} - {"null"}
        if sign == "+" and kinds in ({"text"}, {"binary"}):
            run.append(value)
        else:
            run = [apply(e, concatenate(e, run), sign, value)]
    return concatenate(e, run)


def concatenate(e: Functions, values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    type = _joined_type(values)
    if all(isinstance(value.constant, str) for value in values):
        return text.fit(e, text.literal(e, "".join(str(value.constant) for value in values)), type)
    values = [e.null(type) if value.type == NULL else value for value in values]
    return joined(e, f"({' || '.join(map(str, values))})", values, type)


def _joined_type(values: Sequence[Value]) -> SqlType:
    return varying(common_type(values), sum(value.type.size or 1 for value in values))


def joined(e: Functions, sql: str, values: Sequence[Value], type: SqlType | None = None) -> Value:
    """`sql` concatenates `values`. This cuts the result to the length that T-SQL gives it."""
    type, bounds = type or _joined_type(values), [value.bound for value in values]
    longest = None if None in bounds else sum(filter(None, bounds))
    size = MAX if None in bounds else sum(min(value.type.limit or 8000, value.bound or 0) for value in values)
    whole = Value(sql, type._replace(size=size or 1), longest=longest, ascii=all(v.ascii for v in values))
    return replace(whole, type=type) if whole.type == type else convert(e, whole, type)


def apply(e: Functions, left: Value, sign: str, right: Value) -> Value:
    type = common_type([left, right])
    type = INT if type == NULL else type
    kind = family(type)
    if sign in "&|^" and kind in ("bit", "integer"):
        a, b = implicit(e, left, type), implicit(e, right, type)
        if kind == "bit":
            return Value(f"({e.cast(a, INT)} + {e.cast(b, INT)} {_BIT_SUMS[sign]})", BIT)
        return Value(e.xor(a, b) if sign == "^" else f"({a} {sign} {b})", type)
    if sign in "+-" and type.name in moments.OLD_TYPES:
        a, b = implicit(e, left, type), implicit(e, right, type)
        return convert(e, Value(f"({a} {sign} ({b} - {moments.EPOCH}))", SqlType("datetime2", 6)), type)
    if kind not in NUMBERS or sign in "&|^" or (sign, kind) == ("%", "float"):
        raise fault(f"The operator {sign} does not take {left.type.name} and {right.type.name}.")
    if kind == "decimal":
        a, b = (v if v.family in ("integer", "decimal") else implicit(e, v, type) for v in (left, right))
        return _decimal(e, a, sign, b, type)
    left, right = implicit(e, left, type), implicit(e, right, type)
    if kind == "float" and sign == "/" and e.floats_can_be_infinite and not right.constant:
        right = Value(
            e.guarded(right, lambda x: f"{x} = 0", "Msg 8134: Divide by zero error encountered.", type), type
        )
        return finite(e, e.let(lambda x: f"case when {x} is not null then {x} / {right} end", left), type)
    if kind == "float":
        return finite(e, f"({left} {sign} {right})", type)
    sql = e.quotient(left, right) if sign == "/" else f"({left} {sign} {right})"
    return convert(e, Value(sql, SqlType("smallint")), type) if type.name == "tinyint" else Value(sql, type)


def finite(e: Functions, sql: str, type: SqlType) -> Value:
    if e.floats_can_be_infinite:
        message = "Msg 3623: An invalid floating point operation occurred, or an overflow."
        sql = e.guarded(sql, lambda x: f"not isfinite({x})", message, type)
    return Value(sql, type)


def _decimal(e: Functions, left: Value, sign: str, right: Value, common: SqlType) -> Value:
    (p1, s1), (p2, s2) = operand_digits(left), operand_digits(right)
    type = _decimal_type(p1, s1, sign, p2, s2) if common.name == "decimal" else common
    if sign == "/":
        sql = e.divide(left, right, type.digits[1])
    elif sign == "*" and p1 + p2 > 18:
        sql = e.multiply(left, right, type.digits[1])
    elif sign == "%":  # without the casts, DuckDB uses floats if no decimal type holds both
        sql = " % ".join(f"cast({v} as {e.wide_decimal(max(s1, s2))})" for v in (left, right))
    else:
        sql = f"{left} {sign} {right}"
    if type.name == "decimal":
        return e.cast_value(sql, type)
    return convert(e, Value(f"({sql})", SqlType("decimal", 38, 8)), type)


def _decimal_type(p1: int, s1: int, sign: str, p2: int, s2: int) -> SqlType:
    """Microsoft's table of precision and scale, with its rules for a result of more than 38 digits."""
    scale, whole = max(s1, s2), max(p1 - s1, p2 - s2)
    if sign in "+-":
        return SqlType("decimal", min(38, whole + scale + 1), min(scale, 38 - whole))
    if sign == "%":
        return SqlType("decimal", min(p1 - s1, p2 - s2) + scale, scale)
    if sign == "*":
        scale, whole = s1 + s2, p1 - s1 + p2 - s2 + 1
    else:
        scale, whole = max(6, s1 + p2 + 1), p1 - s1 + s2
    return SqlType("decimal", min(38, whole + scale), min(scale, max(6, 38 - whole)))
