"""The faults among the keys of a Source or a Dataset."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain

from weaver.project.datasets import shapes
from weaver.project.datasets.declarations import Dataset, Source
from weaver.project.documents.columns import KeyFault
from weaver.project.header.documents import LoadKeys, StoredKeys
from weaver.project.header.fields import NEEDS_UNIT
from weaver.project.header.files import FileKeys
from weaver.reading.keys import fields_of

_FOR_TABLES = (
    "From",
    "Increment filter",
    "Cursor",
    "Lookback",
    "Time zone",
    "Raw table",
    "Retries",
    "Timeout",
)
_FOR_CSV = ("Delimiter", "Header line", "Encoding")


def of_source(source: Source) -> Iterator[KeyFault]:
    keys = source.keys
    if source.files:
        yield from _of_files(source)
        return
    for key in (each for each in fields_of(FileKeys) if each in source.lines):
        yield key, "only applies to Files. Remove it."
    if any(each.optional for each in (keys.columns or {}).values()):
        yield "Columns", "has an Optional column, which only Files can lack. Remove that key."
    if keys.cursor and keys.increment_filter:
        yield "Cursor", "makes its own filter. Remove the Increment filter, or the Cursor."
    if keys.connection and not keys.raw_table:
        yield "Raw table", "cannot be false with a Connection, since a view cannot read another server."
    if keys.connection and len(keys.table) != 2:
        yield "From", "must be Schema.Table with a Connection, whose address names the database."
    if isinstance(keys.lookback, Decimal) and not keys.cursor:
        yield "Lookback", NEEDS_UNIT
    elif keys.lookback and not (source.is_windowed or keys.cursor):
        yield "Lookback", "has no effect without {{DELTA_CUTOFF}} in an Increment filter. Add one."


def _of_files(source: Source) -> Iterator[KeyFault]:
    assert source.files
    if source.is_seed:
        return
    if not source.keys.connection:
        yield "Files", "needs a Connection, whose setting holds their folder or container. Add one."
    if not source.files.format:
        yield "Files", 'has no extension that tells its format. Add "Format: csv", parquet or json lines.'
    for key in (each for each in _FOR_TABLES if each in source.lines):
        remedy = "Move it to the Dataset." if key in ("Retries", "Timeout") else "Remove it."
        yield key, f"does not apply to Files, which their Dataset reads by itself. {remedy}"
    for key in (each for each in _FOR_CSV if each in source.lines and source.files.format not in ("csv", "")):
        yield key, "only applies to CSV. Remove it."


def _of_append(dataset: Dataset) -> Iterator[KeyFault]:
    """It has no key to tell a row that is read twice."""
    key, [first, *others] = "Incremental strategy", dataset.sources
    if keyed := next((each for each in dataset.sources if each.keys.natural_key), None):
        yield key, f"append is for rows with no key, but {keyed.name} has a Natural key. Use merge."
    elif dataset.keys.handle_deletes:
        yield "Handle deletes", "needs a merge, which needs a Natural key."
    elif all(each.files for each in dataset.sources):
        return
    elif others or not first.keys.cursor:
        yield key, "append needs Sources with Files, or one Source with a Cursor. Otherwise use merge."
    elif first.keys.lookback:
        yield key, f"append would take the Lookback of {first.name} twice. Remove that, or use merge."


def of_dataset(dataset: Dataset) -> Iterator[KeyFault]:
    keys = dataset.keys
    if len(dataset.sources) > 1 and not keys.combine:
        yield "Sources", 'lists several, so say how they meet: "Combine: union" or "Combine: ranked".'
    if dataset.appends:
        yield from _of_append(dataset)
    if keys.incremental_strategy == "auto" and not dataset.has_stage:
        yield "Incremental strategy", "auto cannot follow Files. Use merge or append to read only new ones."
    elif keys.incremental_strategy == "auto" and keys.range_by:
        yield "Range by", "has no use with auto, whose every load leaves all of the table right. Remove it."
    if dataset.is_view and not dataset.has_stage:
        yield "Materialization", "cannot be view for Files, which a view cannot read. Remove it."
    elif dataset.is_view and (dataset.is_incremental or keys.incremental_strategy == "auto"):
        strategy = "a merge" if dataset.merges else keys.incremental_strategy
        yield "Materialization", f'cannot be view for {strategy}. Use "Incremental strategy: full".'
    elif dataset.is_view:
        for_tables = {*(LoadKeys.model_fields.keys() - StoredKeys.model_fields.keys()), "references"}
        for name in sorted(keys.model_fields_set & for_tables):
            key = type(keys).model_fields[name].alias or name
            yield key, 'needs a table. Remove it, or remove "Materialization: view".'
    if dataset.merges and "Delete scope" in dataset.lines and "Handle deletes" not in dataset.lines:
        yield "Delete scope", 'has no effect by itself. Add "Handle deletes: true".'
    needs_key = {
        "Incremental strategy": dataset.merges,
        "Combine": keys.combine == "ranked",
        "Surrogate key": keys.surrogate_key,
        "History": keys.history,
        "Comparison columns": keys.comparison_columns,
    }
    needing = next((key for key, needs in needs_key.items() if needs), None)
    keyless = [source.name for source in dataset.sources if not source.keys.natural_key]
    if needing and keyless:
        what = {"Incremental strategy": "merge ", "Combine": "ranked "}.get(needing, "")
        yield needing, f"{what}needs a Natural key, and {keyless[0]} has none. Add one to it."
    for source in dataset.sources:
        if keys.combine == "ranked" and source.increment:
            message = f"ranked needs whole Sources, but {source.name} has an Increment filter."
            yield "Combine", f"{message} Remove it, or use union."
        if keys.combine == "ranked" and dataset.merges and (source.keys.cursor or source.files):
            yield "Combine", f"ranked needs whole Sources, but a merge reads only part of {source.name}."
        if dataset.delete_scope == "window" and source.keys.cursor:
            yield "Delete scope", f'cannot be window for the Cursor of {source.name}. Use "all keys".'
        if dataset.delete_scope == "window" and source.increment and source.increment.has_subquery:
            cause = f"cannot apply the Increment filter of {source.name} to stored rows"
            yield "Handle deletes", f'{cause}, since it has a subquery. Use "Delete scope: all keys".'
    inputs = [shapes.carried(source) for source in dataset.sources]
    if not (needing and keyless):
        yield from shapes.key_faults(dataset, inputs)
    source_faults = chain.from_iterable(map(shapes.source_faults, dataset.sources, inputs))
    if all(inputs) and not any(source_faults):
        yield from shapes.dataset_faults(dataset, shapes.combined(dataset, inputs))
