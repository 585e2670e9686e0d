"""Format 2: every record has named keys, and each target records its own format.

The names here are spelled out, since they describe format 1 and must not follow later changes to the code.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from weaver.catalogue.migrations.base import Json, Migration
from weaver.sql.types import parse_type

_MARK = "\0"
_NODE = ("id", "task", "object", "target", "parents", "reads", "retries", "timeout", "fault")
_STEPS = {
    "Run": ("run", "sql", "written"),
    "Assign": ("assign", "variables", "values", "rest"),
    "Set": ("set", "variable", "constant"),
    "Result": ("output", "sql", "columns"),
    "Branch": ("branch", "when", "unless", "then", "otherwise"),
    "Loop": ("loop", "steps"),
    "Jump": ("jump", "to"),
    "Transaction": ("transaction", "action"),
    "Throw": ("throw", "number", "message"),
}


def _named(keys: Sequence[str], values: Sequence[Any]) -> Json:
    return dict(zip(keys, values, strict=True))


def _object(id: Sequence[str]) -> Json:
    return _named(("item", "schema", "name"), id)


def _column(name: str, type: str, nullable: bool = True) -> Json:
    return {"name": name, "type": _named(("name", "size", "scale"), parse_type(type)), "nullable": nullable}


def _step(stored: Sequence[Any]) -> Json:
    tag, *keys = _STEPS[stored[0]]
    step = {"step": tag, **_named(keys, stored[1:])}
    if tag == "set" and str(step["constant"]).startswith(_MARK):
        return {"step": "copy", "variable": step["variable"], "source": step["constant"].strip(_MARK)}
    return step | {key: [*map(_step, step[key])] for key in ("then", "otherwise", "steps") if key in step}


def _program(old: Json) -> Json:
    keys = ("connection", "table", "engine", "query", "work")
    return {
        "task": "load" if old["kind"] == "Load" else old["kind"],
        "procedure": old["procedure"],
        "steps": [*map(_step, old["steps"])],
        "before_extracting": [*map(_step, old["before_extracting"])],
        "extractions": [
            {**_named(keys, values), "columns": [_column(*each) for each in columns]}
            for *values, columns in old["extractions"]
        ],
        "memory_limited": old["frugal"],
    }


class NamedKeys(Migration):
    number = 2
    upgrades: ClassVar = {"program": _program}
