"""The keys that Sources and Datasets take."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from weaver.project.header import fields
from weaver.project.header.documents import DescribedHeader, Header, LoadKeys
from weaver.project.header.effects import Derives, Records, Reinstalls
from weaver.project.header.fields import Prose
from weaver.project.header.files import CsvKeys, FileKeys
from weaver.reading import keys
from weaver.reading.keys import Flag

# One part of a name: in brackets, in double quotes, or bare.
_PART = re.compile(r'\[((?:[^\]]|\]\])+)\]|"((?:[^"]|"")+)"|([^."\[]+)')


def _table_name(value: Any) -> tuple[str, ...]:
    written = fields.fits(fields.text(value), fields.COLUMN_SET_BYTES)
    found = list(_PART.finditer(written))
    is_whole = ".".join(each[0] for each in found) == written
    if not is_whole or len(found) not in (2, 3) or "/" in (found[0][3] or ""):
        raise ValueError("must be Schema.Object or Database.Schema.Object.")
    parts = (each[3] or (each[1] or "").replace("]]", "]") or each[2].replace('""', '"') for each in found)
    return tuple(map(fields.column, parts))


def _connection(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,100}", name):
        raise ValueError("must be a plain NAME. The address itself goes in the setting WEAVER_SOURCE_<NAME>.")
    return name.upper()


def _column_entry(value: object) -> object:
    return value if isinstance(value, dict) else {"Type": value}


def _column_list(value: object) -> object:
    if isinstance(value, list):
        fields.distinct(map(fields.column, value))
        return dict.fromkeys(value)
    return value


class SourceColumn(Header):
    type: fields.Text | None = None
    name: fields.NewColumn | None = Field(None, alias="As")
    optional: Flag = False  # a file may lack it


def _told_apart(columns: dict[str, SourceColumn]) -> dict[str, SourceColumn]:
    """A source may have names that differ only by case."""
    fields.distinct(name for name, each in columns.items() if not each.name)
    return columns


_Columns = dict[fields.ColumnName, Annotated[SourceColumn, BeforeValidator(_column_entry)]]
_ListedColumns = Annotated[
    _Columns, BeforeValidator(_column_list), fields.FILLED, AfterValidator(_told_apart)
]


class SourceKeys(FileKeys, DescribedHeader):
    id: Derives[fields.DeclaredName] = Field(alias="Source ID")
    description: Records[fields.Described] = Prose("")
    table: Derives[Annotated[tuple[str, ...], PlainValidator(_table_name)]] = Field((), alias="From")
    connection: Derives[Annotated[fields.Text, AfterValidator(_connection)] | None] = None
    natural_key: Derives[fields.Key] = ()
    columns: Derives[_ListedColumns | None] = None
    static_filter: Derives[fields.Text | None] = None
    increment_filter: Derives[fields.Text | None] = None
    cursor: Derives[fields.ColumnName | None] = None
    lookback: Reinstalls[fields.Lookback] = timedelta(0)
    time_zone: Reinstalls[Annotated[fields.Text, AfterValidator(keys.time_zone)]] = "UTC"
    raw_table: Derives[Flag] = True
    former_names: Derives[fields.FormerNames] = Field({})
    allow_empty: Reinstalls[Flag] = False
    retries: Records[fields.Retries | None] = None
    timeout: Records[fields.Timeout | None] = None

    synonyms: ClassVar[Mapping[str, str]] = {"generate raw table": "Raw table"}
    refused: ClassVar[Mapping[str, str]] = {"primary key": 'is called "Natural key" in a Source.'}


_Reference = Annotated[tuple[fields.Pointer, tuple[str, ...]], PlainValidator(fields.parent)]


class DatasetKeys(LoadKeys):
    id: Derives[fields.DeclaredName] = Field(alias="Dataset ID")
    description: Records[fields.Described] = Prose("")
    lineage: Records[fields.Described] = Prose("")
    sources: Derives[
        Annotated[tuple[fields.LocalName, ...], fields.ONE_OR_MORE, fields.FILLED, fields.NO_REPEATS]
    ]
    combine: Derives[Annotated[Literal["union", "ranked"], fields.CHOICE] | None] = None
    incremental_strategy: Derives[
        Annotated[Literal["merge", "full", "auto", "append"], fields.CHOICE] | None
    ] = None
    materialization: Derives[Annotated[Literal["table", "view"], fields.CHOICE]] = "table"
    handle_deletes: Derives[Flag] = False
    delete_scope: Derives[Annotated[Literal["window", "all keys"], fields.CHOICE]] = "window"
    references: Derives[Annotated[dict[fields.NewColumn, _Reference], fields.DISTINCT]] = Field({})
    derive: Derives[Annotated[dict[fields.NewColumn, fields.Text], fields.DISTINCT]] = Field({})

    synonyms: ClassVar[Mapping[str, str]] = {**LoadKeys.synonyms, "materialisation": "Materialization"}
    refused: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("primary key", "natural key"), 'comes from the "Natural key" of the Sources.'),
        **dict.fromkeys(("schema", "columns"), 'comes from the "Columns" of the Sources.'),
        **dict.fromkeys(
            ("lookback", "static filter", "increment filter", "cursor", "files"),
            "belongs in the Source. Move it.",
        ),
        "incremental": 'is written "Incremental strategy: merge" in a Dataset.',
    }


class SeedKeys(CsvKeys, LoadKeys):
    description: Records[fields.Described] = Prose("")
    lineage: Records[fields.Described] = Prose("")
    primary_key: Derives[fields.Key] = ()
    columns: Derives[_ListedColumns | None] = None

    synonyms: ClassVar[Mapping[str, str]] = {
        **LoadKeys.synonyms,
        "schema": "Columns",
        "natural key": "Primary key",
    }
    refused: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("table id", "dataset id", "seed id"), "is the name of a seed's file. Remove it."),
        "encoding": "does not apply to a seed. Save the file as UTF-8.",
    }
