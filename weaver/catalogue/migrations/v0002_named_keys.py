"""Format 2: every record has named keys, and each target records its own format.

The names here are spelled out, since they describe format 1 and must not follow later changes to the code.
"""

import json
from collections.abc import Sequence
from typing import Any, ClassVar

from weaver.catalogue.database import Database
from weaver.catalogue.migrations.base import Json, Migration
from weaver.engines.inventory import Inventory
from weaver.sql.types import INT, Column, SqlType, parse_type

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


def _facts(old: Json) -> Json:
    return old | {key: [*map(_object, old[key])] for key in ("parents", "raw_tables")}


def _definition(old: Json) -> Json:
    rules = old["rules"]
    is_table = rules["kind"] not in ("View", "Shortcut", "Test", "Assumption")
    keys = {
        "Primary key": sorted(rules["key"]),
        "Identity": next(iter(rules["identity"]), None),
        "Not null": sorted(rules["not_null"]),
        "Comparison columns": sorted(rules["compared"] or ()),
        "Unique keys": rules["unique"],
    }
    return {
        **{key: old[key] for key in ("body", "origins", "generation", "renamed")},
        "rules": {
            "kind": "Table" if is_table else rules["kind"],
            "load": rules["kind"] if is_table and rules["kind"] != "not loaded" else None,
            "deletes": rules["deletes"],
            "hashed": rules["hashed"],
            "keys": {key: value for key, value in keys.items() if value},
        },
        "reads": [_named(("database", "schema", "name"), each) for each in old["reads"]],
        "results": [[_column(*each) for each in old["columns"]]],
        "queries": [old["query"]] if old["query"] else [],
    }


def _options(old: Json) -> Json:
    flags = ("ancestors", "descendants", "stale", "reload", "fault_tolerant", "ignore_stability_threshold")
    return old | {key: bool(old.get(key)) for key in flags}


def _plan(old: Json) -> Json:
    nodes = [_named(_NODE, each) for each in old["nodes"]]
    return {
        "order": [node | {"object": _object(node["object"])} for node in nodes],
        "items": old["items"],
        "outside": [_named(("node", "name"), each) for each in old["outside"]],
    }


def _plan_by_position(new: Json) -> Json:
    nodes = [
        {"parents": [], "reads": [], **node, "object": [*node["object"].values()]}
        for node in new.get("order", ())
    ]
    return {
        "nodes": [[node.get(key) for key in _NODE] for node in nodes],
        "items": new.get("items", []),
        "outside": [[each["node"], each["name"]] for each in new.get("outside", ())],
    }


def _start(old: Json) -> Json:
    in_doubt = [_named(("workflow", "node"), each) for each in old.get("owed", ())]
    return {"in_doubt": in_doubt, "plan": json.dumps(old["plan"]) if "plan" in old else None}


def _start_by_position(new: Json) -> Json:
    owed = [[each["workflow"], each["node"]] for each in new.get("in_doubt", ())]
    return {"owed": owed} | ({"plan": json.loads(new["plan"])} if "plan" in new else {})


class NamedKeys(Migration):
    number = 2
    upgrades: ClassVar = {
        "program": _program,
        "facts": _facts,
        "definition": _definition,
        "options": _options,
        "plan": _plan,
        "start": _start,
    }
    downgrades: ClassVar = {
        "options": lambda new: {key: value for key, value in new.items() if key != "format"},
        "plan": _plan_by_position,
        "start": _start_by_position,
    }

    def target(self, target: Database, held: Inventory) -> list[str]:
        columns = [Column("Format version", INT), Column("Signature", SqlType("varchar", 64))]
        create = target.dialect.create_table(target.table("Target"), columns)
        notes = target.dialect.remember_types(target.table("Target"), columns)
        return [create, *notes, *target.inserts("Target", [{"Format version": 1}])]
