"""What a Build records about an object, so that the next can tell what has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from weaver.project.model import Declared, Document, Shortcut, Table
from weaver.sql.names import normal_form
from weaver.sql.types import Column, TableName, parse_type

NOT_LOADED = "not loaded"


class Rules(NamedTuple):
    """The header keys that decide which rows a table holds. Prose, limits and lookbacks do not."""

    kind: str  # a table's kind of load, or "View", "Shortcut", "Test" or "Assumption"
    deletes: str | None = None
    key: Sequence[str] = ()
    identity: Sequence[str] = ()
    not_null: Sequence[str] = ()
    compared: Sequence[str] | None = None
    unique: Sequence[Sequence[str]] = ()
    hashed: Sequence[Sequence[str]] = ()

    @property
    def is_loaded(self) -> bool:
        return self.is_rebuildable or self.kind in ("keyed incremental", "append-only")

    @property
    def is_rebuildable(self) -> bool:
        """Whether one load brings back every row."""
        return self.kind in ("replace", "keyed full")

    def under(self, renames: Mapping[str, str]) -> "Rules":
        """The same rules in the columns' new names, and in a form that can be compared."""
        now = {old: new for new, old in renames.items()}

        def named(columns: Iterable[str]) -> list[str]:
            return [now.get(name, name) for name in columns]

        return self._replace(
            key=sorted(named(self.key)),
            identity=named(self.identity),
            not_null=sorted(named(self.not_null)),
            compared=None if self.compared is None else sorted(named(self.compared)),
            unique=[*map(named, self.unique)],
            hashed=[*map(named, self.hashed)],
        )


@dataclass
class Definition:
    rules: Rules
    body: list[list[str]]  # the tokens of its SQL, less comments and layout
    reads: list[TableName]
    inputs: str  # a digest of all that its generated SQL is made from
    origins: dict[str, str]  # of a generated object's columns
    # It rises when the definition changes. An object that is behind one of its parents is impacted.
    generation: int = 0
    renamed: dict[str, str] = field(default_factory=dict)  # new -> old, for readers that are built later
    columns: tuple[Column, ...] = ()
    query: str | None = None  # a view's

    def to_json(self) -> str:
        columns = [[column.name, str(column.type), column.nullable] for column in self.columns]
        return json.dumps(vars(self) | {"rules": self.rules._asdict(), "columns": columns})

    @classmethod
    def from_json(cls, text: str) -> "Definition":
        stored: dict[str, Any] = json.loads(text)
        stored["rules"] = Rules(**stored["rules"]).under({})
        stored["reads"] = [TableName(*name) for name in stored["reads"]]
        stored["columns"] = tuple(
            Column(name, parse_type(type), null) for name, type, null in stored["columns"]
        )
        return cls(**stored)


def rules_of(declared: Declared) -> Rules:
    if not isinstance(declared, Table):
        return Rules(declared.kind).under({})
    return Rules(
        declared.load if declared.header.has_load_procedure else NOT_LOADED,
        declared.deletes,
        declared.primary_key,
        [declared.header.identity] if declared.header.identity else [],
        declared.header.not_null,
        declared.header.comparison_columns,
        declared.header.unique_keys,
        [[key.name, *key.columns, *(str(each.type) for each in key.types)] for key in declared.hashed_keys],
    ).under({})


def body_of(declared: Declared, dialect: str) -> list[list[str]]:
    if isinstance(declared, Shortcut):
        return [[*declared.source]]
    assert isinstance(declared, Document)
    body = [normal_form(declared.body.text, dialect)]
    for extract in declared.extracts if isinstance(declared, Table) else ():
        body += [[extract.connection.upper()], normal_form(extract.query.text, dialect)]
    return body


def settings_of(declared: Declared) -> object:
    """What its SQL is made from, besides its rules and its body. A change to these resets nothing."""
    if not isinstance(declared, Table):
        return [getattr(declared, name, None) for name in ("primary_key", "windows")]
    return [
        [
            declared.header.delete_threshold,
            declared.header.update_threshold,
            declared.header.stability_rows,
            declared.header.allow_empty,
        ],
        [getattr(declared, name, None) for name in ("datasets", "raw_tables", "known_types")],
        [
            declared.windows,
            declared.header.static,
            declared.primary_key,
            declared.header.not_null,
            declared.hashed_keys,
        ],
        [
            declared.header.columns and list(declared.header.columns.items()),
            [each.columns for each in declared.extracts],
        ],
    ]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()
