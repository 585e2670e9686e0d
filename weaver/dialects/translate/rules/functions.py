"""Every topic's functions, gathered."""

from weaver.dialects.translate.faults import refusal
from weaver.dialects.translate.rules import aggregates, dates, formats, json, logic, numbers, strings, system  # noqa: F401
from weaver.dialects.translate.rules.registry import FUNCTIONS, Function


def function_named(name: str) -> Function:
    if name not in FUNCTIONS:
        raise refusal(f"The function {name.upper()}")
    return FUNCTIONS[name]


def all_functions() -> list[Function]:
    return list(FUNCTIONS.values())
