"""The files that describe a table with no SQL: Sources and Datasets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from weaver.basics.identity import ObjectId
from weaver.errors import SqlError
from weaver.project.datasets.expressions import Expression, read_expression, with_null_stamps
from weaver.project.documents.document import key_lines
from weaver.project.header import fields
from weaver.project.header.documents import Header, LoadKeys
from weaver.project.model import Prose
from weaver.reading.files import file_hash
from weaver.reading.keys import Flag, Integer, check, parse_mapping
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import Yaml, fold
from weaver.sql.native_types import read_type

SOURCE_ID = "Source ID"  # the column that keeps a union's keys apart

_PART = re.compile(r'\[((?:[^\]]|\]\])+)\]|"((?:[^"]|"")+)"|([^."\[]+)')


def _table_name(value: Any) -> tuple[str, ...]:
    written = fields.fits(fields.text(value), fields.COLUMN_SET_BYTES)
    found = list(_PART.finditer(written))
    if (
        len(found) not in (2, 3)
        or ".".join(each[0] for each in found) != written
        or "/" in (found[0][3] or "")
    ):
        raise ValueError("must be Schema.Object or Database.Schema.Object.")
    parts = (each[3] or (each[1] or "").replace("]]", "]") or each[2].replace('""', '"') for each in found)
    return tuple(map(fields.column, parts))


def _connection(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,100}", name):
        raise ValueError("must be a plain NAME. The address itself goes in the setting WEAVER_SOURCE_<NAME>.")
    return name.upper()


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'"{name[:60]}" is not known. Use an IANA name, such as Europe/Lisbon.') from None
    return name


def _column_entry(value: object) -> object:
    return value if isinstance(value, dict) else {"Type": value}


def _column_list(value: object) -> object:
    if isinstance(value, list):
        fields.distinct(map(fields.column, value))
        return dict.fromkeys(value)
    return value


_CHOICE = BeforeValidator(lambda value: fold(value) if isinstance(value, str) else value)
_ONE_OR_MORE = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)


class SourceColumn(Header):
    type: fields.Text | None = None
    name: fields.NewColumn | None = Field(None, alias="As")


_Columns = dict[fields.ColumnName, Annotated[SourceColumn, BeforeValidator(_column_entry)]]


class SourceKeys(Header):
    id: fields.DeclaredName = Field(alias="Source ID")
    description: fields.Described = Prose("")
    notes: fields.Text | None = None
    revision_notes: fields.RevisionNotes = ()
    table: Annotated[tuple[str, ...], PlainValidator(_table_name)] = Field(alias="From")
    connection: Annotated[fields.Text, AfterValidator(_connection)] | None = None
    natural_key: fields.Key = ()
    columns: Annotated[_Columns, BeforeValidator(_column_list), fields.FILLED, fields.DISTINCT] | None = None
    static_filter: fields.Text | None = None
    increment_filter: fields.Text | None = None
    lookback: fields.Duration = timedelta(0)
    time_zone: Annotated[fields.Text, AfterValidator(_time_zone)] = "UTC"
    raw_table: Flag = True
    former_names: fields.FormerNames = Field({})
    allow_empty: Flag = False
    retries: Annotated[Integer, Field(ge=0, le=20)] | None = None
    timeout: fields.Timeout | None = None

    synonyms: ClassVar[Mapping[str, str]] = {"generate raw table": "Raw table"}
    refused: ClassVar[Mapping[str, str]] = {"primary key": 'is called "Natural key" in a Source.'}


_Reference = Annotated[tuple[fields.Pointer, tuple[str, ...]], PlainValidator(fields.parent)]


class DatasetKeys(LoadKeys):
    id: fields.DeclaredName = Field(alias="Dataset ID")
    description: fields.Described = Prose("")
    lineage: fields.Described = Prose("")
    sources: Annotated[tuple[fields.LocalName, ...], _ONE_OR_MORE, fields.FILLED, fields.NO_REPEATS]
    combine: Annotated[Literal["union", "ranked"], _CHOICE] | None = None
    incremental_strategy: Annotated[Literal["merge", "full"], _CHOICE] | None = None
    materialization: Annotated[Literal["table", "view"], _CHOICE] = "table"
    handle_deletes: Flag = False
    delete_scope: Annotated[Literal["window", "all keys"], _CHOICE] = "window"
    references: Annotated[dict[fields.NewColumn, _Reference], fields.DISTINCT] = Field({})
    derive: Annotated[dict[fields.NewColumn, fields.Text], fields.DISTINCT] = Field({})

    synonyms: ClassVar[Mapping[str, str]] = {"materialisation": "Materialization"}
    refused: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("primary key", "natural key"), 'comes from the "Natural key" of the Sources.'),
        **dict.fromkeys(("schema", "columns"), 'comes from the "Columns" of the Sources.'),
        **dict.fromkeys(("lookback", "static filter", "increment filter"), "belongs in the Source. Move it."),
        "incremental": 'is written "Incremental strategy: merge" in a Dataset.',
    }


@dataclass(frozen=True, kw_only=True)
class Declaration:
    item: str
    name: str  # its ID
    path: str
    file_hash: str
    lines: dict[str, int]

    def line(self, key: str) -> int:
        return self.lines.get(key) or min(self.lines.values())

    def _in_layer(self, schema: str) -> ObjectId:
        return ObjectId(self.item, schema, self.name.replace(".", "_"))


@dataclass(frozen=True, kw_only=True)
class Source(Declaration):
    keys: SourceKeys
    static: Expression | None
    increment: Expression | None  # widened to the rows that have no stamp

    @property
    def raw(self) -> ObjectId:
        return self._in_layer("Raw")

    @property
    def is_windowed(self) -> bool:
        return bool(self.increment and self.increment.has_cutoff)


@dataclass(frozen=True, kw_only=True)
class Dataset(Declaration):
    keys: DatasetKeys
    sources: tuple[Source, ...]
    derived: dict[str, Expression]
    stored: dict[str, Any]  # the fields of a `Stored`, with references resolved once the project is read
    parents: dict[str, ObjectId]  # for each of `References`

    @property
    def id(self) -> ObjectId:
        return ObjectId(self.item, *self.keys.id)

    @property
    def stage(self) -> ObjectId:
        return self._in_layer("Stage")

    @property
    def merges(self) -> bool:
        if self.keys.incremental_strategy:
            return self.keys.incremental_strategy == "merge"
        return not self.is_view and any(source.increment for source in self.sources)

    @property
    def is_view(self) -> bool:
        return self.keys.materialization == "view"

    @property
    def delete_scope(self) -> str | None:
        return self.keys.delete_scope if self.merges and self.keys.handle_deletes else None


def read_source(text: str, path: str, item: str, dialect: str, problems: Problems) -> Source | None:
    known = len(problems)
    parsed = parse_mapping(text, path, problems)
    checked = parsed and check(SourceKeys, parsed, path, problems)
    if not parsed or not checked:
        return None
    keys = checked.keys
    static = _expression(keys.static_filter, parsed, path, dialect, problems, "Static filter")
    increment = _expression(keys.increment_filter, parsed, path, dialect, problems, "Increment filter")
    if len(problems) > known:
        return None
    if keys.columns and dialect != "tsql":  # from here on, every type is spelled as in T-SQL
        typed = {name: each for name, each in keys.columns.items() if each.type}
        respelled = {
            name: each.model_copy(update={"type": str(read_type(each.type or "", dialect))})
            for name, each in typed.items()
        }
        keys = keys.model_copy(update={"columns": keys.columns | respelled})
    if not keys.description.text and not keys.description.reference:
        keys = keys.model_copy(update={"description": Prose(f"Rows of {'.'.join(keys.table)}.")})
    return Source(**_common(text, path, item, keys, parsed), keys=keys, static=static, increment=increment)


def read_dataset(text: str, path: str, item: str, dialect: str, problems: Problems) -> Dataset | None:
    """A Dataset that is not yet tied to its Sources."""
    known = len(problems)
    parsed = parse_mapping(text, path, problems)
    checked = parsed and check(DatasetKeys, parsed, path, problems)
    if not parsed or not checked:
        return None
    keys = checked.keys
    derived = {
        name: _expression(sql, parsed, path, dialect, problems, "Derive", name)
        for name, sql in keys.derive.items()
    }
    if len(problems) > known:
        return None
    plain = Prose(f"From {', '.join('.'.join(each) for each in keys.sources)}.")
    unwritten = [key for key in ("description", "lineage") if getattr(keys, key) == Prose("")]
    keys = keys.model_copy(update=dict.fromkeys(unwritten, plain))
    return Dataset(
        **_common(text, path, item, keys, parsed),
        keys=keys,
        sources=(),
        derived={name: each for name, each in derived.items() if each},
        stored=keys.stored(item) | {"lineage": keys.lineage},
        parents={
            name: ObjectId(to.item or item, to.schema, to.name) for name, (to, _) in keys.references.items()
        },
    )


def _common(text: str, path: str, item: str, keys: SourceKeys | DatasetKeys, parsed: Yaml) -> dict[str, Any]:
    name, lines = ".".join(keys.id), key_lines(keys, parsed)
    return {"item": item, "name": name, "path": path, "file_hash": file_hash(text), "lines": lines}


def _expression(
    text: str | None, parsed: Yaml, path: str, dialect: str, problems: Problems, *location: str
) -> Expression | None:
    if text is None:
        return None
    try:
        expression = read_expression(text, dialect)
        if location == ("Increment filter",):
            return with_null_stamps(expression)
        if expression.has_cutoff:
            raise SqlError("cannot use {{DELTA_CUTOFF}}. It belongs in a Source's Increment filter.")
    except SqlError as error:
        problems.add(path, parsed.line(*location), f"{' > '.join(location)} {error}")
        return None
    return expression
