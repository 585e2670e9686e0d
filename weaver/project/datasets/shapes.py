"""The names and types of a Source's columns in Raw and Stage, and the checks on them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from weaver.basics.files import NAME_BYTES, SOURCE_FILE
from weaver.errors import did_you_mean
from weaver.project.datasets.declarations import SOURCE_ID, Dataset, Source
from weaver.project.documents import columns as rules
from weaver.project.documents.checks import unknown_columns
from weaver.project.documents.columns import KeyFault
from weaver.project.header.datasets import SourceColumn
from weaver.project.header.fields import MANAGED
from weaver.reading.yaml_text import fold
from weaver.sql.types import (
    MAX_COLUMNS,
    Column,
    SqlType,
    column_named,
    common_type,
    inferred,
    national,
    parse_type,
)

UNREADABLE = ("sql_variant", "hierarchyid", "geography", "geometry")
SOURCE_ID_TYPE = "varchar(128)"


class Carried(NamedTuple):
    """One column of a Source, under each of its names."""

    at_source: str
    raw: str
    name: str  # in Stage and the Dataset
    type: str | None  # None if it is not declared and the source's columns have not been read
    found: SqlType | None  # its real type at the source


class Staged(NamedTuple):
    """One column of a Stage view."""

    name: str
    type: str | None
    inputs: dict[str, Carried]  # by Source ID


class Shape(NamedTuple):
    """A Dataset's columns, without the derived and hashed ones."""

    columns: list[Staged]
    key: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.columns]

    @property
    def types(self) -> dict[str, str]:
        return {each.name: each.type or "" for each in self.columns}

    def staged_as(self, source: Source) -> dict[str, str]:
        """The name in Stage of each of a Source's columns, by its name at the source."""
        fed = ((each.inputs.get(source.name), each.name) for each in self.columns)
        return {carried.at_source: name for carried, name in fed if carried}


def stored_type(found: SqlType, *, is_extracted: bool, has_code_pages: bool) -> SqlType:
    """For a column with no declared type. Another server's text may have any character."""
    stored = inferred(found, has_code_pages=has_code_pages)
    return national(stored) if is_extracted and has_code_pages else stored


def carried(source: Source, found: Sequence[Column] = (), *, has_code_pages: bool = False) -> list[Carried]:
    """The columns to load. `found` are the source's real columns, if they have been read."""
    listed = source.keys.columns
    if listed is None:
        # Leave out the columns that our own loads add, unless the Increment filter uses one.
        used = {name.casefold() for name in source.increment_columns}
        names = [c.name for c in found if fold(c.name) not in MANAGED or c.name.casefold() in used]
        listed = dict.fromkeys(names, SourceColumn.model_construct())
    cases, result = Counter(map(str.casefold, listed)), []
    for name, entry in listed.items():
        column = column_named(found, name)
        raw = (entry.name or name) if cases[name.casefold()] > 1 else name
        raw = (entry.name or f"Source {fold(name)}") if fold(name) in MANAGED else raw
        at_source, real_type = (column.name, column.type) if column else (name, None)
        kind = entry.type
        if real_type and not kind:
            kind = str(
                stored_type(real_type, is_extracted=source.is_extracted, has_code_pages=has_code_pages)
            )
        raw = (entry.name or raw) if source.files else raw  # there is no Raw table to keep the source's names
        result.append(Carried(at_source, raw, entry.name or raw, kind, real_type))
    if result and source.files and not source.is_seed:
        kind = f"{'n' if has_code_pages else ''}varchar({NAME_BYTES})"
        result.append(Carried(SOURCE_FILE, SOURCE_FILE, SOURCE_FILE, kind, None))
    return result


def named(columns: Sequence[Carried], name: str) -> Carried | None:
    """The column that has this name at the source, or else the one that `As` renames to it."""
    folded = name.casefold()
    exact = (each for each in columns if each.at_source == name)
    by_source = (each for each in columns if each.at_source.casefold() == folded)
    return next(chain(exact, by_source, (each for each in columns if each.name.casefold() == folded)), None)


def natural_key(source: Source, columns: Sequence[Carried]) -> tuple[str, ...]:
    return tuple(each.name if (each := named(columns, name)) else name for name in source.keys.natural_key)


def combined(dataset: Dataset, inputs: Sequence[Sequence[Carried]]) -> Shape:
    """`inputs` are the columns of each of its Sources."""
    by_fold: dict[str, dict[str, Carried]] = {}
    for source, columns in zip(dataset.sources, inputs, strict=True):
        for column in columns:
            by_fold.setdefault(column.name.casefold(), {})[source.name] = column
    staged = [Staged(next(iter(fed.values())).name, _common(fed.values()), fed) for fed in by_fold.values()]
    key = natural_key(dataset.sources[0], inputs[0])
    if dataset.keys.combine == "union":
        return Shape([*staged, Staged(SOURCE_ID, SOURCE_ID_TYPE, {})], (*key, SOURCE_ID) if key else ())
    return Shape(staged, key)


def _common(columns: Collection[Carried]) -> str | None:
    """A type that holds all of these columns. None if there is none, or if a type is not known yet."""
    written = [each.type for each in columns if each.type]
    if len(written) < len(columns):
        return None
    common: SqlType | None = parse_type(written[0])
    for other in written[1:]:
        common = common and common_type(common, parse_type(other))
    return common and (written[0] if common == parse_type(written[0]) else str(common))


def source_faults(
    source: Source, columns: Sequence[Carried], real: Collection[str] = ()
) -> Iterator[KeyFault]:
    """`real` are the names of all the source's columns, where they are known."""
    keys, table = source.keys, ".".join(source.keys.table)
    own = [each.at_source for each in columns]
    if source.files:
        for name in _not_among(source.static.columns if source.static else [], own):
            yield "Static filter", f'names "{name}", which is not among the columns.{did_you_mean(name, own)}'
        optional = [
            name for name, each in (keys.columns or {}).items() if each.optional and each.type
        ]  # no file need have it yet
        for name in _not_among(own, [*real, *optional, SOURCE_FILE]) if real else ():
            yield "Columns", f'names "{name}", which is not in {table}.{did_you_mean(name, real)}'
    elif real:
        static = source.static.columns if source.static else []
        used = {"Columns": own, "Static filter": static, "Increment filter": source.increment_columns}
        used["Cursor"] = [keys.cursor] if keys.cursor else []
        for key, names in used.items():
            for name in _not_among(names, real):
                yield key, f'names "{name}", which is not in {table}.{did_you_mean(name, real)}'
    else:
        # A filter may use a column that is not loaded, so before Build only a likely typo is reported.
        for name in _not_among(source.increment_columns, own):
            renamed = named(columns, name)
            if near := [renamed.at_source] if renamed else get_close_matches(name, own, n=1, cutoff=0.85):
                remedy = f'Did you mean "{near[0]}"? If the source has both, list both.'
                yield "Increment filter", f'names "{name}", which is not in Columns. {remedy}'
    for each in columns if keys.connection else ():
        if each.found and each.found.name in UNREADABLE:
            remedy = "List the other columns, or read a view that casts it to text."
            yield "From", f'has the {each.found} column "{each.at_source}", which cannot be read. {remedy}'
    where = "Columns" if keys.columns else table
    for key, wanted in (("Natural key", keys.natural_key), ("Former names", tuple(keys.former_names))):
        for name in wanted:
            if not named(columns, name):
                yield key, f'names "{name}", which is not in {where}.{did_you_mean(name, own)}'
    for names in ([each.name for each in columns], [each.raw for each in columns]):
        for name in _repeated(names):
            yield "Columns", f'would hold two columns called "{name}". List them, and rename one with As.'
    if len(columns) + len(MANAGED) > MAX_COLUMNS:
        yield "Columns", f"would be more than {MAX_COLUMNS:,} with the managed ones. List fewer."


def key_faults(dataset: Dataset, inputs: Sequence[Sequence[Carried]]) -> Iterator[KeyFault]:
    keys = [natural_key(*pair) for pair in zip(dataset.sources, inputs, strict=True)]
    for source, key in zip(dataset.sources, keys, strict=True):
        if set(map(str.casefold, key)) != set(map(str.casefold, keys[0])):
            first = f"{dataset.sources[0].name} has ({', '.join(keys[0])})"
            message = f"disagree on the Natural key: {first} and {source.name} has ({', '.join(key)})."
            yield "Sources", f'{message} Give them the same names, with "As" if need be.'


def dataset_faults(dataset: Dataset, shape: Shape) -> Iterator[KeyFault]:
    names = shape.names
    for column in shape.columns:
        if not column.type and all(each.type for each in column.inputs.values()):
            types = ", ".join(f"{each.type} in {name}" for name, each in column.inputs.items())
            what = "the key column" if column.name in shape.key else "the column"
            yield "Sources", f'disagree on {what} "{column.name}": {types}. Declare one Type.'
    if _repeated(names):
        yield "Combine", f'adds the column "{SOURCE_ID}", which a Source has. Rename it with As.'
    for name, expression in dataset.derived.items():
        for unknown in _not_among(expression.columns, names):
            hint = did_you_mean(unknown, names) or " For a text constant, quote it twice: \"'text'\"."
            yield "Derive", f'> {name} names "{unknown}", which is not an earlier column.{hint}'
        if not _not_among([name], names):
            yield "Derive", f'adds the column "{name}", which a Source has. Rename one.'
        names.append(name)
    for name, (_, children) in dataset.keys.references.items():
        for unknown in _not_among(children, names):
            hint = did_you_mean(unknown, names)
            yield "References", f'> {name} names "{unknown}", which is not in the Dataset.{hint}'
    hashed = [*dataset.keys.references, *filter(None, [dataset.keys.surrogate_key])]
    for _, message in unknown_columns(dataset.checks, [*names, *hashed]):
        yield "Checks", message.removeprefix("Checks ")
    where = "Sources" if dataset.has_stage else "the files"
    yield from rules.shape_faults(dataset.keys, shape.key, names, where, dataset.keys.references)
    yield from rules.key_faults(dataset.keys, shape.key, "Natural key")
    for source in (each for each in dataset.sources if dataset.appends and each.keys.cursor):
        for name in _not_among([source.keys.cursor or ""], shape.staged_as(source)):
            yield (
                "Incremental strategy",
                f'append needs the Cursor "{name}" among the Columns of {source.name}.',
            )
    if dataset.delete_scope == "window":
        yield from _scope_faults(dataset, shape)


def _scope_faults(dataset: Dataset, shape: Shape) -> Iterator[KeyFault]:
    for source in dataset.sources:
        for name in _not_among(source.increment_columns, shape.staged_as(source)):
            cause = f'the Increment filter of {source.name} uses "{name}", which is not among its Columns'
            remedy = 'List it there, or use "Delete scope: all keys".'
            yield "Handle deletes", f"cannot tell which stored rows are in the window: {cause}. {remedy}"


def _not_among(names: Collection[str], known: Collection[str]) -> list[str]:
    folded = set(map(str.casefold, known))
    return [name for name in names if name.casefold() not in folded]


def _repeated(names: Sequence[str]) -> list[str]:
    first: dict[str, int] = {}
    return [name for index, name in enumerate(names) if first.setdefault(name.casefold(), index) != index]
