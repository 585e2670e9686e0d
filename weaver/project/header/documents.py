"""The keys that each kind of document takes."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, ConfigDict, Field

from weaver.basics.states import Kind, Otherwise
from weaver.project.header import fields
from weaver.project.header.effects import Derives, Rechecks, Records, Recreates, Reinstalls, Resets
from weaver.reading.keys import Flag, Integer, Keys, fields_of
from weaver.reading.yaml_text import fold


class Header(Keys):
    """Keys that are plain phrases, as `Primary key` is."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", " ").capitalize())


class DescribedHeader(Header):
    description: Records[fields.Described]
    notes: Records[fields.Text | None] = None
    revision_notes: Records[fields.RevisionNotes] = ()


class GrantKeys(Keys):
    """Each privilege, with the users and roles that are to have it."""

    select: fields.Principals = ()
    insert: fields.Principals = ()
    update: fields.Principals = ()
    delete: fields.Principals = ()
    references: fields.Principals = ()


class _Granted(Header):
    grants: Records[GrantKeys | None] = None


class _Guarded(Header):
    delete_threshold: Reinstalls[fields.Percentage] = Field(5, alias="Delete percentage threshold")
    update_threshold: Reinstalls[fields.Percentage] = Field(20, alias="Update percentage threshold")
    stability_rows: Reinstalls[Integer] = Field(1_000_000, ge=0, alias="Stability row threshold")
    retries: Records[fields.Retries | None] = None
    timeout: Records[fields.Timeout | None] = None


class DefaultKeys(_Granted, _Guarded):
    """Those that the configuration's `defaults` may set. None of them decides which rows a table holds."""


class StoredKeys(_Granted, DescribedHeader):
    """What Tables, Views and Datasets share."""

    lineage: Records[fields.Described]
    unique_keys: Resets[fields.UniqueKeys] = ()
    foreign_keys: Records[fields.ForeignKeys] = ()
    column_notes: Records[fields.ColumnNotes] = Field({})
    static: Reinstalls[Flag] = False
    prohibit_rebuild: Records[Flag] = False
    former_names: Derives[fields.FormerNames] = Field({})  # new -> old


class CheckKeys(Header):
    rule: fields.Text
    otherwise: Annotated[Otherwise, fields.CHOICE] = Otherwise.REJECT


_Check = Annotated[
    CheckKeys, BeforeValidator(lambda value: value if isinstance(value, dict) else {"Rule": value})
]
_Checks = Annotated[dict[fields.CheckName, _Check], fields.FILLED, fields.DISTINCT, fields.FEW]
_Audits = Annotated[tuple[fields.LocalName, ...], fields.ONE_OR_MORE, fields.NO_REPEATS, fields.FEW]


class LoadKeys(_Guarded, StoredKeys):
    """What Tables and Datasets share."""

    not_null: Resets[fields.NotNull] = ()
    comparison_columns: Resets[fields.ColumnSet | None] = None
    identity: Recreates[fields.NewColumn | None] = None
    surrogate_key: Derives[fields.NewColumn | None] = None
    allow_empty: Reinstalls[Flag] = False
    history: Rechecks[Flag] = False
    history_columns: Reinstalls[fields.ColumnSet | None] = None
    history_time: Rechecks[fields.ColumnName | None] = None
    checks: Rechecks[_Checks] = Field({})
    audits: Rechecks[_Audits] = ()
    range_by: Reinstalls[fields.ColumnName | None] = None

    synonyms: ClassVar[Mapping[str, str]] = dict.fromkeys(("historize", "historise"), "History")


_Dependencies = Annotated[tuple[fields.LocalName, ...], fields.NO_REPEATS]
_Schema = Annotated[dict[fields.NewColumn, fields.Text], fields.FILLED, fields.DISTINCT]


class DocumentHeader(DescribedHeader):
    may_be_empty: ClassVar[frozenset[str]] = frozenset({"Dependencies"})

    dependencies: Records[Annotated[_Dependencies | None, BeforeValidator(lambda value: value or ())]] = None


class AssumptionHeader(DocumentHeader):
    id: Derives[fields.DeclaredName] = Field(alias="Assumption ID")


class TestHeader(DocumentHeader):
    id: Derives[fields.DeclaredName] = Field(alias="Test ID")
    primary_key: Reinstalls[fields.Key] = ()


class ViewHeader(DocumentHeader, StoredKeys):
    id: Derives[fields.DeclaredName] = Field(alias="View ID")
    primary_key: Records[fields.Key] = ()


class TableHeader(DocumentHeader, LoadKeys):
    id: Derives[fields.DeclaredName] = Field(alias="Table ID")
    primary_key: Recreates[fields.Key] = ()
    columns: Derives[_Schema | None] = Field(None, alias="Schema")  # name -> type; None if they are inferred
    increments: Derives[fields.Increments] = Field(False, alias="Incremental")
    has_load_procedure: Derives[Flag] = True
    cursor: Derives[fields.Text | None] = None
    lookback: Reinstalls[fields.Lookback | None] = None
    handle_deletes: Derives[fields.LocalName | None] = None

    may_be_empty: ClassVar[frozenset[str]] = DocumentHeader.may_be_empty | {"Incremental"}

    @property
    def incremental(self) -> bool:
        """Whether its body reads a window. An `auto` table's gives every row, as a full table's does."""
        return self.increments is True

    @property
    def is_auto(self) -> bool:
        return self.increments == "auto"


HEADERS: Mapping[Kind, type[TableHeader | ViewHeader | TestHeader | AssumptionHeader]] = {
    Kind.TABLE: TableHeader,
    Kind.VIEW: ViewHeader,
    Kind.TEST: TestHeader,
    Kind.ASSUMPTION: AssumptionHeader,
}

_RETIRED = {
    "auto delete": 'is retired. A keyed Table deletes missing keys unless it has "Incremental: true".',
    "load mode": 'is retired. "Primary key" and "Incremental" decide how a Table loads.',
    **dict.fromkeys(("warehouse alias", "lakehouse alias"), "is retired. Use shortcuts.yml."),
    **dict.fromkeys(
        ("folder id", "file key", "delta minreaderversion", "delta minwriterversion"),
        "belongs to a Lakehouse, not a Warehouse. Remove it.",
    ),
    **dict.fromkeys(("expected source", "expected sql"), "does not apply in a Warehouse. Remove it."),
}
_EVERY_KEY = [fold(key) for header in HEADERS.values() for key in fields_of(header)]
for _kind, _header in HEADERS.items():
    _header.refused = _RETIRED | dict.fromkeys(_EVERY_KEY, f"is not a key of this {_kind}. Remove it.")
