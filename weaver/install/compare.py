"""What has changed: in an object's definition, and between a table's columns and those it should have."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from weaver.dialects.base import Dialect
from weaver.program.target import AUDIT, ROW_SIGNATURE, Target
from weaver.project.model import Declared, Document, Shortcut, Table
from weaver.tsql.names import normal_form, same_but_for_renames
from weaver.tsql.types import Column, Relation, names, parse_type, widens

# Raise it when generated SQL changes, so that the next Build installs every program again.
GENERATION_OF_SQL = 1


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()


def body_of(declared: Declared, dialect: str) -> list[list[str]]:
    """An object's SQL, less its comments and layout."""
    if isinstance(declared, Shortcut):
        return [[*declared.source]]
    assert isinstance(declared, Document)
    extracts = declared.extracts if isinstance(declared, Table) else ()
    return [normal_form(body.text, dialect) for body in (declared.body, *(each.query for each in extracts))]


def rules_of(declared: Declared) -> dict[str, Any]:
    """The header keys that decide which rows a table holds. Prose, limits and lookbacks do not."""
    if not isinstance(declared, Table):
        return {"kind": type(declared).__name__}
    return {
        "kind": declared.kind if declared.has_load_procedure else "not loaded",
        "key": list(declared.primary_key),
        "identity": [declared.identity] if declared.identity else [],
        "unique": [list(key) for key in declared.unique_keys],
        "not null": sorted(declared.not_null),
        "compared": declared.comparison_columns and sorted(declared.comparison_columns),
        "hashed": [[key.name, *key.columns] for key in declared.hashed_keys],
        "deletes": declared.second_result,
    }


def settings_of(declared: Declared) -> object:
    """Whatever else its program or its facts are made from."""
    if not isinstance(declared, Table):
        return [getattr(declared, name, None) for name in ("primary_key", "windows", "kind")]
    limits = (
        declared.delete_threshold,
        declared.update_threshold,
        declared.stability_rows,
        declared.allow_empty,
    )
    feeds = (declared.datasets, declared.raw_tables, [each.columns for each in declared.extracts])
    schema = declared.schema and list(declared.schema.items())
    return [limits, feeds, schema, declared.windows, declared.static, declared.hashed_keys]


def renamed(rules: Mapping[str, Any], renames: Mapping[str, str]) -> dict[str, Any]:
    """Earlier rules, in the columns' new names."""
    now = {old: new for new, old in renames.items()}

    def columns(value: Any) -> Any:
        return [columns(each) for each in value] if isinstance(value, list) else now.get(value, value)

    found = {key: columns(value) if isinstance(value, list) else value for key, value in rules.items()}
    return found | {key: sorted(found[key]) for key in ("not null", "compared") if found.get(key)}


def same_body(old: Sequence[list[str]], new: Sequence[list[str]], renames: Mapping[str, str]) -> bool:
    return len(old) == len(new) and all(
        same_but_for_renames(a, b, renames) for a, b in zip(old, new, strict=True)
    )


def pack_columns(columns: Sequence[Column]) -> list[list[Any]]:
    return [[column.name, str(column.type), column.nullable] for column in columns]


def unpack_columns(packed: Sequence[Sequence[Any]]) -> tuple[Column, ...]:
    return tuple(Column(name, parse_type(type), nullable) for name, type, nullable in packed)


@dataclass
class Difference:
    renamed: dict[str, str] = field(default_factory=dict)  # new -> old
    added: list[Column] = field(default_factory=list)
    widened: list[tuple[Column, Column]] = field(default_factory=list)
    breaking: list[str] = field(default_factory=list)  # why it cannot be altered in place

    def __bool__(self) -> bool:
        return bool(self.renamed or self.added or self.widened or self.breaking)

    @property
    def reasons(self) -> list[str]:
        return self.breaking or [
            *(f'"{old}" is renamed "{new}"' for new, old in self.renamed.items()),
            *(f'"{column.name}" is added' for column in self.added),
            *(_widening(old, new) for old, new in self.widened),
        ]


def _widening(old: Column, new: Column) -> str:
    return (
        f'"{new.name}" may be null'
        if old.type == new.type
        else f'"{new.name}" widens from {old.type} to {new.type}'
    )


def difference(
    have: Sequence[Column], want: Sequence[Column], renames: Mapping[str, str], fixed: Sequence[str] = ()
) -> Difference:
    """`fixed` columns cannot be added to a table that exists. The order of columns does not count."""
    found, left = Difference(), {column.name: column for column in have}
    by_case = {name.lower(): name for name in left}
    for new in want:
        was = new.name if new.name in left else renames.get(new.name) or by_case.get(new.name.lower())
        old = left.pop(was or "", None)
        if not old:
            found.added.append(new)
            found.breaking += [f'"{new.name}" is added'] if new.name in fixed else []
            continue
        if old.name != new.name:
            found.renamed[new.name] = old.name
        if old.type != new.type and not widens(old.type, new.type):
            found.breaking.append(f'"{new.name}" changes from {old.type} to {new.type}')
        elif old.type != new.type or (new.nullable and not old.nullable):
            # Loads enforce Not null themselves, so a column that may be null can stay so.
            found.widened.append(
                (old._replace(name=new.name), new._replace(nullable=new.nullable or old.nullable))
            )
    found.breaking += [f'"{name}" is removed' for name in left]
    return found


def table_difference(
    live: Relation, target: Target, renames: Mapping[str, str], dialect: Dialect
) -> Difference:
    if live.is_view:
        return Difference(breaking=["a view becomes a table"])
    fixed = [*names([*AUDIT, ROW_SIGNATURE, *target.identity]), *target.table.primary_key]
    return difference(live.columns, target.stored(signed=dialect.signs_rows), renames, fixed)


def alterations(live: Relation, target: Target, change: Difference, dialect: Dialect) -> list[str]:
    now = {old: new for new, old in change.renamed.items()}
    statements = [dialect.rename_column(target.name, old, new) for old, new in now.items()]
    statements += [dialect.add_column(target.name, column) for column in change.added]
    if change.widened:
        stored = [column._replace(name=now.get(column.name, column.name)) for column in live.columns]
        stored += [column._replace(nullable=True) for column in change.added]
        statements += dialect.widen(target, change.widened, stored)
    return statements
