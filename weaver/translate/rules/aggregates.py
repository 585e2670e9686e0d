"""Aggregates, and the ranking and analytic functions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import BIGINT, BIT, INT
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import comparisons, text
from weaver.translate.rules.conversions import convert, implicit
from weaver.translate.rules.registry import Topic
from weaver.translate.values import FLOAT, NUMBERS, Value, promoted, varying

aggregate = Topic("Aggregates", "aggregate")
window = Topic("Ranking and analytic", "window")


@dataclass(frozen=True)
class CallRows:
    """The rows that a call works on: its group, or its window."""

    distinct: bool = False
    windowed: bool = False
    partition: str = ""
    order: str = ""
    frame: str = ""
    ignore_nulls: bool = False
    within: tuple[tuple[Value, bool], ...] = ()  # WITHIN GROUP: each value, and whether it descends
    # Computes a window function in an inner select, because SQL cannot nest one in another.
    precompute: Callable[[Value], Value] = lambda value: value

    @property
    def over(self) -> str:
        clauses = (self.partition, self.order, self.frame)
        return f" over ({' '.join(filter(None, clauses))})" if self.windowed else ""

    def of(self, function: str, sql: object = "") -> str:
        return f"{function}({'distinct ' if self.distinct else ''}{sql}){self.over}"


@aggregate("count count_big", "typed?", named=True)
@aggregate("approx_count_distinct", "typed", "the count is exact", named=True)
def _count(name: str, e: Functions, rows: CallRows, value: Value | None = None) -> Value:
    if name == "approx_count_distinct":
        rows = replace(rows, distinct=True)
    counted = "*" if value is None else comparisons.key(e, value) if rows.distinct else value
    return e.cast_value(rows.of("count", counted), INT if name == "count" else BIGINT)


@aggregate("sum", "typed")
def _sum(e: Functions, rows: CallRows, value: Value) -> Value:
    if value.family not in NUMBERS:
        raise fault(f"A {value.type.name} cannot be summed or averaged. Cast it to a number.")
    if value.family == "float":
        return Value(rows.of("sum", convert(e, value, FLOAT)), FLOAT)
    type = value.type._replace(size=38) if value.type.name == "decimal" else promoted(value.type)
    return e.cast_value(rows.of("sum", value), type)


@aggregate("avg", "typed")
def _avg(e: Functions, rows: CallRows, value: Value) -> Value:
    total, count = _sum(e, rows, value), Value(f"nullif({rows.of('count', value)}, 0)", BIGINT)
    type = total.type
    if total.family == "float":
        return Value(f"({total} / {count})", type)
    if type.is_integer:
        return e.cast_value(e.quotient(total, count), type)
    if type.name == "decimal":
        type = type._replace(scale=max(6, type.scale or 0))
    return e.cast_value(e.divide(total, count, type.digits[1]), type)


@aggregate("min max", "typed", named=True)
def _extreme(which: str, e: Functions, rows: CallRows, value: Value) -> Value:
    if value.type == BIT:
        raise fault(f"{which.upper()} does not take a bit. Cast it to int.")
    return Value(comparisons.extreme(e, which, value, rows.over), value.type)


@aggregate("stdev stdevp var varp", "float", named=True)
@aggregate("checksum_agg", "int", named=True)
def _renamed(name: str, e: Functions, rows: CallRows, value: Value) -> Value:
    native = {"stdev": "stddev_samp", "stdevp": "stddev_pop", "var": "var_samp", "varp": "var_pop"}
    return Value(rows.of("bit_xor" if name == "checksum_agg" else native[name], value), value.type)


@aggregate("string_agg", "text text")
def _string_agg(e: Functions, rows: CallRows, value: Value, separator: Value) -> Value:
    if rows.distinct or rows.windowed:
        raise fault("STRING_AGG takes neither DISTINCT nor OVER.")
    type = varying(value.type)
    keys = [comparisons.ordered(e, *each) for each in rows.within if each[0].constant is None]
    order_by = f" order by {', '.join(keys)}" if keys else ""
    sql = f"string_agg({value}, coalesce({separator}, ''){order_by})"
    if type.limit:
        message = "Msg 9829: The result of STRING_AGG exceeds 8000 bytes. Cast its input to varchar(max)."
        sql = e.fail_if(f"{text.length(e, sql, type)} > {type.limit}", message, sql, type)
    return Value(sql, type)


@aggregate("grouping grouping_id", "any any*")
def _grouping(e: Functions, rows: CallRows, *keys: Value) -> Value:
    return e.cast_value(f"grouping({', '.join(comparisons.key(e, each) for each in keys)})", INT)


@window("row_number rank dense_rank", named=True)
@window("ntile", "int", named=True)
def _rank(name: str, e: Functions, rows: CallRows, *arguments: Value) -> Value:
    return e.cast_value(rows.of(name, *arguments), BIGINT)


@window("percent_rank cume_dist", named=True)
def _relative_rank(name: str, e: Functions, rows: CallRows) -> Value:
    return Value(rows.of(name), FLOAT)


def _with_type(e: Functions, value: Value) -> str:
    """A constant is cast, because PostgreSQL's window functions do not accept an untyped literal."""
    return value.sql if value.constant is None else e.cast(value, value.type)


@window("first_value last_value", "typed", named=True)
def _edge(which: str, e: Functions, rows: CallRows, value: Value) -> Value:
    if rows.ignore_nulls:
        template = e.first_not_null if which == "first_value" else e.last_not_null
        return Value(template(value, rows.over), value.type)
    return Value(rows.of(which, _with_type(e, value)), value.type)


@window("lag lead", "typed int? any?", named=True)
def _neighbour(
    which: str,
    e: Functions,
    rows: CallRows,
    value: Value,
    offset: Value | None = None,
    default: Value | None = None,
) -> Value:
    if rows.ignore_nulls:
        if default or (offset and offset.constant != 1):
            raise refusal(f"{which.upper()} with IGNORE NULLS and an offset or default")
        if which == "lag":
            edge, frame = "last_value", "unbounded preceding and 1 preceding"
        else:
            edge, frame = "first_value", "1 following and unbounded following"
        return _edge(edge, e, replace(rows, frame=f"rows between {frame}"), value)
    arguments = [_with_type(e, value)]
    if offset and isinstance(offset.constant, int) and offset.constant >= 0:
        arguments.append(offset.sql)
    elif offset:
        message = f"Msg 8730: The offset of {which.upper()} cannot be negative."
        arguments.append(e.fail_if(f"{offset} < 0", message, offset, INT))
    if default:
        arguments.append(implicit(e, default, value.type).sql)
    return Value(rows.of(which, ", ".join(arguments)), value.type)


@window("percentile_cont percentile_disc", "number", named=True)
def _percentile(name: str, e: Functions, rows: CallRows, fraction: Value) -> Value:
    if len(rows.within) != 1:
        raise fault("A percentile needs WITHIN GROUP (ORDER BY …) with one expression.")
    value, descending = rows.within[0]
    by_value = replace(rows, order=f"order by {value} is null, {comparisons.ordered(e, value, descending)}")
    place = rows.precompute(Value(by_value.of("row_number"), BIGINT))
    count = rows.precompute(Value(rows.of("count", value), BIGINT))

    def at(position: str, wanted: Value) -> str:
        chosen = Value(f"case when {place} = {position} then {wanted} end", wanted.type)
        return comparisons.extreme(e, "max", chosen, rows.over)

    if name == "percentile_disc":
        return Value(at(f"greatest(ceil({fraction} * {count}), 1)", value), value.type)
    position, value = f"(1 + {convert(e, fraction, FLOAT)} * ({count} - 1))", implicit(e, value, FLOAT)
    low, high = at(f"floor({position})", value), at(f"ceil({position})", value)
    return Value(f"({low} + ({position} - floor({position})) * ({high} - {low}))", FLOAT)
