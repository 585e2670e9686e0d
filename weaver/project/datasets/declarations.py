"""Reading one Source or Dataset file."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from weaver.basics.files import Files
from weaver.basics.identity import ObjectId
from weaver.errors import SqlError
from weaver.project.documents.checks import read_checks
from weaver.project.documents.columns import KeyFault
from weaver.project.documents.expressions import Expression, read_expression, with_null_stamps
from weaver.project.documents.settings import Settings
from weaver.project.header.datasets import DatasetKeys, SourceKeys
from weaver.project.header.fields import Prose
from weaver.project.model import Check
from weaver.reading.keys import Checked, read_keys
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import Yaml
from weaver.sql.native_types import read_type

SOURCE_ID = "Source ID"  # the column that a union adds, so that two Sources can have the same key
FORMATS = {"csv": "csv", "tsv": "csv", "txt": "csv", "parquet": "parquet"}
FORMATS |= dict.fromkeys(("json lines", "jsonl", "ndjson"), "json lines")
Place = dict[str, Any]  # the fields of a `Declaration`, but for its name


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """A Source or a Dataset."""

    item: str
    name: str  # its ID
    path: str
    file_hash: str
    lines: dict[str, int]

    def line(self, key: str) -> int:
        """The line of this key, or of the first key if this one was not written."""
        return self.lines.get(key) or min(self.lines.values(), default=1)

    def report(self, faults: Iterable[KeyFault], problems: Problems) -> None:
        for key, message in faults:
            problems.add(self.path, self.line(key), f"{key} {message}")

    def _in_layer(self, schema: str) -> ObjectId:
        return ObjectId(self.item, schema, self.name.replace(".", "_"))


@dataclass(frozen=True, kw_only=True)
class Source(Declaration):
    keys: SourceKeys
    static: Expression | None
    increment: Expression | None  # widened to take rows whose timestamp is null
    files: Files | None

    @property
    def is_seed(self) -> bool:
        return bool(self.files and self.files.text is not None)

    @property
    def is_extracted(self) -> bool:
        """Whether its rows pass through this process."""
        return bool(self.keys.connection or self.files)

    @property
    def raw(self) -> ObjectId:
        return self._in_layer("Raw")

    @property
    def increment_columns(self) -> list[str]:
        return self.increment.columns if self.increment else []

    @property
    def is_windowed(self) -> bool:
        return bool(self.increment and self.increment.has_cutoff)


@dataclass(frozen=True, kw_only=True)
class Dataset(Declaration):
    keys: DatasetKeys
    sources: tuple[Source, ...]
    derived: dict[str, Expression]
    checks: tuple[Check, ...]
    parents: dict[str, ObjectId]  # for each of `References`

    @property
    def id(self) -> ObjectId:
        return ObjectId(self.item, *self.keys.id)

    @property
    def stage(self) -> ObjectId:
        return self._in_layer("Stage")

    @property
    def has_stage(self) -> bool:
        """The rows of files are in no table that a view could read."""
        return not any(source.files for source in self.sources)

    @property
    def appends(self) -> bool:
        return self.keys.incremental_strategy == "append"

    @property
    def merges(self) -> bool:
        if self.keys.incremental_strategy:
            return self.keys.incremental_strategy == "merge"
        return not self.is_view and any(source.increment or source.keys.cursor for source in self.sources)

    @property
    def is_incremental(self) -> bool:
        return self.merges or self.appends

    @property
    def is_view(self) -> bool:
        return self.keys.materialization == "view"

    @property
    def delete_scope(self) -> str | None:
        if not (self.merges and self.keys.handle_deletes):
            return None
        is_chosen = "Delete scope" in self.lines or not any(each.keys.cursor for each in self.sources)
        return self.keys.delete_scope if is_chosen else "all keys"


def read_source(text: str, path: str, item: str, settings: Settings, problems: Problems) -> Source | None:
    known = len(problems)
    checked = read_keys(SourceKeys, text, path, problems)
    if not checked:
        return None
    if not (checked.keys.table or checked.keys.files or checked.doubtful & {"From", "Files"}):
        problems.add(path, 1, "From is required. Add it, or add Files.")
    keys, place = (
        settings.in_header(checked, path, problems).keys,
        _place(text, path, item, checked, settings),
    )
    source = source_of(keys, checked.yaml, place, settings.dialect, problems)
    return source if len(problems) == known else None


def source_of(
    keys: SourceKeys, parsed: Yaml, place: Place, dialect: str, problems: Problems, seed: str | None = None
) -> Source | None:
    known, path = len(problems), place["path"]
    static = _expression(keys.static_filter, parsed, path, dialect, problems, "Static filter")
    increment = _expression(keys.increment_filter, parsed, path, dialect, problems, "Increment filter")
    if len(problems) > known:
        return None
    if keys.columns and dialect != "tsql":  # from here on, every type is spelled as in T-SQL
        types = {name: str(read_type(each.type, dialect)) for name, each in keys.columns.items() if each.type}
        respelled = {name: keys.columns[name].model_copy(update={"type": types[name]}) for name in types}
        keys = keys.model_copy(update={"columns": keys.columns | respelled})
    if keys.files:
        keys = keys.model_copy(update={"table": (keys.files,), "raw_table": False})
    if keys.description == Prose(""):
        keys = keys.model_copy(update={"description": Prose(f"Rows of {'.'.join(keys.table)}.")})
    files = files_of(keys, seed)
    return Source(**place, name=".".join(keys.id), keys=keys, static=static, increment=increment, files=files)


def files_of(keys: SourceKeys, seed: str | None = None) -> Files | None:
    """With no `Format`, the pattern's extension tells it, or else it is left empty."""
    if not keys.files:
        return None
    extension = keys.files.lower().removesuffix(".gz").rpartition(".")[2]
    format = keys.format or extension
    delimiter = keys.delimiter or ("\t" if extension == "tsv" else ",")
    written = keys.decimal_separator, keys.date_format, keys.header_line, keys.encoding
    nulls = tuple(each.strip() for each in keys.null_values)
    return Files(keys.files, FORMATS.get(format, ""), delimiter, *written, nulls, seed)


def read_dataset(text: str, path: str, item: str, settings: Settings, problems: Problems) -> Dataset | None:
    """Its `sources` are filled in later, once every Source has been read."""
    known = len(problems)
    checked = read_keys(DatasetKeys, text, path, problems)
    if not checked:
        return None
    keys, place = (
        settings.in_header(checked, path, problems).keys,
        _place(text, path, item, checked, settings),
    )
    dataset = dataset_of(keys, checked.yaml, place, settings.dialect, problems)
    return dataset if len(problems) == known else None


def dataset_of(
    keys: DatasetKeys, parsed: Yaml, place: Place, dialect: str, problems: Problems
) -> Dataset | None:
    known, path, derived = len(problems), place["path"], {}
    for name, sql in keys.derive.items():
        if expression := _expression(sql, parsed, path, dialect, problems, "Derive", name):
            derived[name] = expression
    checks = read_checks(keys, parsed, path, dialect, problems)
    if len(problems) > known:
        return None
    plain = Prose(f"From {', '.join('.'.join(each) for each in keys.sources)}.")
    unwritten = [key for key in ("description", "lineage") if getattr(keys, key) == Prose("")]
    keys = keys.model_copy(update=dict.fromkeys(unwritten, plain))
    parents = {name: parent.target(place["item"]) for name, (parent, _) in keys.references.items()}
    name = ".".join(keys.id)
    return Dataset(**place, name=name, keys=keys, sources=(), derived=derived, checks=checks, parents=parents)


def _place(text: str, path: str, item: str, checked: Checked[Any], settings: Settings) -> Place:
    return {"item": item, "path": path, "file_hash": settings.file_hash(text), "lines": checked.lines}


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
