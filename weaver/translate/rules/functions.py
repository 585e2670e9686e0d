"""Every topic's functions, gathered."""

from weaver.sql.tsql.faults import refusal
from weaver.translate.rules import (  # noqa: F401 - importing a topic registers its rules
    aggregates,
    bits,
    dates,
    formats,
    from_parts,
    json,
    logic,
    numbers,
    parsing,
    strings,
    system,
    zones,
)
from weaver.translate.rules.registry import FUNCTIONS, Function


def function_named(name: str) -> Function:
    if name not in FUNCTIONS:
        raise refusal(f"The function {name.upper()}")
    return FUNCTIONS[name]


def all_functions() -> list[Function]:
    return list(FUNCTIONS.values())
