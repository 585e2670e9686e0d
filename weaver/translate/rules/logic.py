"""Choosing among values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from weaver.sql.tsql.faults import fault, refusal
from weaver.sql.types import SqlType
from weaver.translate.engine_functions import Functions
from weaver.translate.rules import comparisons
from weaver.translate.rules.conversions import implicit
from weaver.translate.rules.registry import Topic
from weaver.translate.values import NULL, Value, common_type

rule = Topic("Logical")


def alike(e: Functions, values: Sequence[Value]) -> tuple[list[Value], SqlType]:
    type = common_type(values)
    if type == NULL:
        raise fault("At least one of the results must be something other than the constant NULL.")
    return [implicit(e, value, type) for value in values], type


def case(e: Functions, conditions: Sequence[str], results: Sequence[Value], operand: str = "") -> Value:
    """If there is one more result than there are conditions, it is the ELSE."""
    results, type = alike(e, results)
    arms = [f"when {condition} then {result}" for condition, result in zip(conditions, results, strict=False)]
    arms += [f"else {result}" for result in results[len(conditions) :]]
    return Value(" ".join(filter(None, ["case", operand, *arms, "end"])), type)


# Registered only to be allowed and listed. Its first argument is a condition, so `expressions` translates it.
rule("iif", "any any any")(case)


@rule("coalesce", "any any any*")
def _coalesce(e: Functions, *values: Value) -> Value:
    converted, type = alike(e, values)
    return Value(f"coalesce({', '.join(map(str, converted))})", type)


@rule("isnull", "any any")
def _isnull(e: Functions, value: Value, otherwise: Value) -> Value:
    if value.type == NULL:
        return otherwise
    return Value(f"coalesce({value}, {implicit(e, otherwise, value.type)})", value.type)


@rule("nullif", "any any")
def _nullif(e: Functions, value: Value, other: Value) -> Value:
    if value.type == NULL:
        raise fault("The first argument of NULLIF cannot be the constant NULL.")

    def unless_equal(x: str, y: str) -> str:
        equal = comparisons.compare(e, replace(value, sql=x), "=", replace(other, sql=y))
        return f"case when {equal} then null else {x} end"

    return Value(e.let(unless_equal, value, other), value.type)


@rule("choose", "int any any*")
def _choose(e: Functions, index: Value, *choices: Value) -> Value:
    return case(e, [str(position + 1) for position in range(len(choices))], choices, index.sql)


@rule("greatest least", "any any*", named=True)
def _extreme(which: str, e: Functions, *values: Value) -> Value:
    converted, type = alike(e, values)
    if type.name in ("datetimeoffset", "uniqueidentifier"):
        raise refusal(f"{which.upper()} of {type.name} values")
    if type.is_text and e.ignores_case:
        sign = ">" if which == "greatest" else "<"

        def better(a: str, b: str) -> str:
            test = comparisons.compare(e, Value(b, type), sign, Value(a, type))
            return f"case when {a} is null or {test} then {b} else {a} end"

        return Value(reduce(partial(e.let, better), map(str, converted)), type)
    listed = ", ".join(e.binary_order(each) if type.is_text else each.sql for each in converted)
    return Value(f"{which}({listed})", type)
