"""The keys that each kind of document takes."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, ConfigDict, Field

from weaver.basics.identity import ObjectId
from weaver.project.header import fields
from weaver.project.model import ForeignKey
from weaver.reading.keys import Flag, Integer, Keys
from weaver.reading.yaml_text import fold


def _phrase(name: str) -> str:
    return name.replace("_", " ").capitalize()


class Header(Keys):
    """Keys that are plain phrases, as `Primary key` is."""

    model_config = ConfigDict(alias_generator=_phrase)


class DescribedHeader(Header):
    description: fields.Described
    notes: fields.Text | None = None
    revision_notes: fields.RevisionNotes = ()


class StoredKeys(DescribedHeader):
    """What Tables, Views and Datasets share."""

    unique_keys: fields.UniqueKeys = ()
    foreign_keys: fields.ForeignKeys = ()
    column_notes: Annotated[dict[fields.ColumnName, fields.Described], fields.FILLED, fields.DISTINCT] = (
        Field({})
    )
    static: Flag = False
    prohibit_rebuild: Flag = False
    former_names: fields.FormerNames = Field({})

    def stored(self, item: str) -> dict[str, Any]:
        """These keys as the fields of a `Stored`."""
        foreign_keys = tuple(
            ForeignKey(columns, ObjectId(parent.item or item, parent.schema, parent.name), parent_columns)
            for columns, parent, parent_columns in self.foreign_keys
        )
        names = ("description", "unique_keys", "column_notes", "static", "prohibit_rebuild", "former_names")
        return {"foreign_keys": foreign_keys} | {name: getattr(self, name) for name in names}


class LoadKeys(StoredKeys):
    """What Tables and Datasets share."""

    not_null: fields.NotNull = ()
    comparison_columns: fields.ColumnSet | None = None
    identity: fields.NewColumn | None = None
    surrogate_key: fields.NewColumn | None = None
    delete_threshold: fields.Percentage = Field(5, alias="Delete percentage threshold")
    update_threshold: fields.Percentage = Field(20, alias="Update percentage threshold")
    stability_rows: Annotated[Integer, Field(ge=0)] = Field(1_000_000, alias="Stability row threshold")
    allow_empty: Flag = False
    retries: Annotated[Integer, Field(ge=0, le=20)] | None = None
    timeout: fields.Timeout | None = None

    def loaded(self) -> dict[str, Any]:
        """These keys as the fields of a `Table`."""
        names = LoadKeys.model_fields.keys() - StoredKeys.model_fields.keys() - {"surrogate_key"}
        return {name: getattr(self, name) for name in names}


_Dependencies = Annotated[tuple[fields.LocalName, ...], fields.NO_REPEATS]


class DocumentHeader(DescribedHeader):
    may_be_empty: ClassVar[frozenset[str]] = frozenset({"Dependencies"})

    dependencies: Annotated[_Dependencies | None, BeforeValidator(lambda value: value or ())] = None


class AssumptionHeader(DocumentHeader):
    id: fields.DeclaredName = Field(alias="Assumption ID")


class TestHeader(DocumentHeader):
    id: fields.DeclaredName = Field(alias="Test ID")
    primary_key: fields.Key = ()


class ViewHeader(DocumentHeader, StoredKeys):
    id: fields.DeclaredName = Field(alias="View ID")
    lineage: fields.Described
    primary_key: fields.Key = ()


class TableHeader(DocumentHeader, LoadKeys):
    id: fields.DeclaredName = Field(alias="Table ID")
    lineage: fields.Described
    primary_key: fields.Key = ()
    columns: Annotated[dict[fields.NewColumn, fields.Text], fields.FILLED, fields.DISTINCT] | None = Field(
        None, alias="Schema"
    )
    incremental: Flag = False
    has_load_procedure: Flag = True
    lookback: fields.Duration | None = None
    handle_deletes: fields.LocalName | None = None


HEADERS: Mapping[str, type[TableHeader | ViewHeader | TestHeader | AssumptionHeader]] = {
    "Table": TableHeader,
    "View": ViewHeader,
    "Test": TestHeader,
    "Assumption": AssumptionHeader,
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
_EVERY_KEY = [
    field.alias or name for header in HEADERS.values() for name, field in header.model_fields.items()
]
for _kind, _header in HEADERS.items():
    _header.refused = _RETIRED | {
        fold(key): f"is not a key of this {_kind}. Remove it." for key in _EVERY_KEY
    }
