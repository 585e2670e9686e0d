"""The keys that `weaver import` writes for one table, or for one pattern of files."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from weaver.project.datasets.selects import ROWVERSION
from weaver.project.datasets.shapes import UNREADABLE, stored_type
from weaver.project.header.fields import MANAGED
from weaver.reading.yaml_text import fold
from weaver.sql.types import Column

_STAMP = re.compile(r"(?i)modif|updat|chang|edit|last")


class Proposal(NamedTuple):
    source: dict[str, object]  # the keys after its ID and its place
    dataset: dict[str, object]
    advice: list[str]  # comments at the end of the Source
    key: Sequence[str] = ()


def for_table(
    columns: Sequence[Column], key: Sequence[str], *, is_extracted: bool, has_code_pages: bool
) -> Proposal:
    left_out = [each for each in columns if is_extracted and each.type.name in UNREADABLE]
    kept = [each for each in columns if each not in left_out and fold(each.name) not in MANAGED]
    names = _new_names(kept, key)
    listed = {
        name: _entry(
            # Build has to see for itself that a time has an offset, to turn it into UTC.
            None
            if type.name == "datetimeoffset"
            else str(stored_type(type, is_extracted=is_extracted, has_code_pages=has_code_pages)),
            As=names.get(name),
        )
        for name, type, _ in kept
    }
    source: dict[str, object] = {
        "Natural key": ", ".join(names.get(each, each) for each in key),
        "Columns": listed,
    }
    advice = [f"{_shown(each.name)} is left out, since {each.type} cannot be read." for each in left_out]
    if not key:
        return Proposal(
            source, {}, [*advice, "It has no primary key. Add a Natural key, and loads will merge its rows."]
        )
    # A rowversion cannot miss a change. Only the author knows whether a stamp or a number can.
    versions = [each.name for each in columns if each.type == ROWVERSION and is_extracted]
    source["Cursor"] = next(iter(versions), None)
    proposed = [] if versions else _cursor_advice(columns, key)
    deletes: dict[str, object] = {"Handle deletes": True, "Delete scope": "all keys"}
    return Proposal(source, deletes if versions or proposed else {}, [*advice, *proposed], key)


def _cursor_advice(columns: Sequence[Column], key: Sequence[str]) -> list[str]:
    stamps = [each.name for each in columns if "datetime" in each.type.name]
    if stamp := next(filter(_STAMP.search, stamps), next(reversed(stamps), None)):
        lines = as_yaml({"Cursor": stamp, "Lookback": "10 minutes"}).splitlines()
        return [
            f"If every insert and update sets {_shown(stamp)}, add these lines to read only the changes:",
            *lines,
        ]
    if len(key) == 1 and any(each.name == key[0] and each.type.is_integer for each in columns):
        lines = as_yaml({"Cursor": key[0], "Lookback": 100}).splitlines()
        return [
            f"If rows are never updated and {_shown(key[0])} only grows, these lines read just new ones:",
            *lines,
        ]
    return []


def for_files(columns: Sequence[Column], *, is_pattern: bool, has_code_pages: bool) -> Proposal:
    listed = {
        name: _entry(
            # Only where a number's type is left to Build is one with a leading zero rejected.
            None
            if type.is_integer or type.name == "decimal"
            else str(stored_type(type, is_extracted=True, has_code_pages=has_code_pages)),
            As=f"Original {fold(name)}" if fold(name) in (*MANAGED, "source file") else None,
            Optional=is_optional,
        )
        for name, type, is_optional in columns
    }
    advice = [
        "If a later file can correct a row, add a Natural key, and set the Dataset's strategy to merge."
    ]
    dataset: dict[str, object] = {"Incremental strategy": "append"}
    return (
        Proposal({"Columns": listed}, dataset, advice)
        if is_pattern
        else Proposal({"Columns": listed}, {}, [])
    )


def _new_names(columns: Sequence[Column], key: Sequence[str]) -> dict[str, str]:
    """A key's columns are listed with commas, and no two columns may differ only by case."""
    taken, names = {each.name.casefold() for each in columns}, {}
    seen = Counter[str]()
    for name in (each.name for each in columns):
        seen[name.casefold()] += 1
        if seen[name.casefold()] > 1 or (name in key and ("," in name or name != name.strip())):
            plain = " ".join(name.replace(",", " ").split())
            names[name] = next(
                each
                for each in (plain, *(f"{plain} {n}" for n in range(2, 9999)))
                if each.casefold() not in taken
            )
            taken.add(names[name].casefold())
    return names


def _entry(type: str | None, **more: object) -> object:
    keys = {name: value for name, value in {"Type": type, **more}.items() if value}
    return keys if keys.keys() - {"Type"} else type


def _shown(name: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in name)


def as_yaml(keys: Mapping[str, object]) -> str:
    """Without the keys that have no value."""
    written = {name: value for name, value in keys.items() if value}
    return yaml.safe_dump(written, sort_keys=False, allow_unicode=True, width=1000)
