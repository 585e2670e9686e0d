"""An entry in plain words: how it loads, how fresh it is, and what its added columns hold."""

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

from weaver.basics.states import DELETED, INSERTED, SIGNATURE, UPDATED, Deletes, Kind, Result
from weaver.basics.text import counted
from weaver.operations.docs_entries import OUTSIDE, SOURCE, Entry
from weaver.project import history
from weaver.project.datasets.declarations import Dataset, Source
from weaver.project.header.documents import LoadKeys
from weaver.project.model import History, Table

Fact = tuple[str, str]  # a label and a sentence
CODE = "\0"  # stands on each side of a name or some SQL in a sentence
MANAGED = {
    INSERTED: "When a load added the row.",
    UPDATED: "When a load last changed the row.",
    DELETED: "Always 9999-12-31, since a deleted row is removed.",
    SIGNATURE: "A hash that tells a changed row. Only Fabric and SQL Server have it.",
}
_VERSIONS = {
    history.VERSION.name: "1, 2, 3 and so on, for each key.",
    history.VALID_FROM.name: "When this version began. A key's first begins in 1900.",
    history.VALID_TO.name: "When it ended, or 9999-12-31.",
    history.IS_CURRENT.name: "1 until the version ends.",
    history.ENDED_BY.name: "changed, deleted, or null.",
    history.VERSION_KEY: "A key for this version.",
}
_PURPOSES = {
    Kind.TEST.value: "Its two queries should give the same rows: first the expected, then the actual.",
    Kind.ASSUMPTION.value: "Its query finds the rows that break it, and so should give none.",
    Kind.SHORTCUT.value: "It stores no rows. To read it is to read the table behind it.",
    "History": "It has no load of its own. Its table's load writes the versions, in the same transaction.",
    OUTSIDE: "The project reads it, and does not load it.",
}


def standing(entry: Entry) -> str:
    """One word for what the catalogue says of it. Empty for what is neither loaded nor run."""
    if not (entry.built and entry.built.facts.certified):
        return "not_built" if entry.declared else ""
    if not entry.built.facts.task:
        return "borrowed" if entry.built.facts.borrowed else ""
    result = entry.built.last.result
    if result == Result.PENDING:
        return "not_run" if entry.is_validation else "pending"
    if result not in (Result.SUCCEEDED, Result.SKIPPED):
        return result.lower()
    return "stale" if entry.built.findings else "passed" if entry.is_validation else "fresh"


def added_note(entry: Entry, column: str) -> str:
    """For a column that no query supplies."""
    keys = entry.header
    if isinstance(entry.declared, History) and column in _VERSIONS:
        return _VERSIONS[column]
    if isinstance(keys, LoadKeys) and column == keys.identity:
        return "A number that each new row is given."
    if isinstance(keys, LoadKeys) and column == keys.surrogate_key:
        return "A hash of the key."
    return MANAGED.get(column, "") if isinstance(entry.declared, Table | History) else ""


def loading(entry: Entry) -> Iterator[Fact]:
    declared, keys = entry.declared, entry.header
    if entry.kind in _PURPOSES:
        yield entry.kind, _PURPOSES[entry.kind]
    elif entry.source:
        if entry.kind != SOURCE:
            yield "Replace", "Each load replaces its rows with the latest extract of its Source."
        yield from _extraction(entry.source)
    elif declared and declared.kind == Kind.VIEW:
        yield "View", "It stores no rows. Its query runs whenever it is read."
    elif isinstance(declared, Table) and not declared.header.has_load_procedure:
        yield "No load", "Build makes the table, and something else fills it."
    elif isinstance(keys, LoadKeys):
        yield from _kind_of_load(entry, keys)
        if entry.dataset:
            yield from _dataset(entry.dataset) if entry.kind != "Seed" else ()
        elif isinstance(declared, Table):
            yield from _window(declared)
        yield from _options(keys)
    if entry.dataset and entry.dataset.keys.combine:
        is_union = entry.dataset.keys.combine == "union"
        yield (
            "Sources",
            f"A key that is in several gives {'a row for each' if is_union else 'the first one'}.",
        )


def _kind_of_load(entry: Entry, keys: LoadKeys) -> Iterator[Fact]:
    table, dataset, key = entry.declared, entry.dataset, _code(*entry.primary_key)
    if isinstance(table, Table):
        is_auto, is_incremental = table.is_auto, table.header.incremental
    else:  # its Sources could not be read
        assert dataset
        is_auto, is_incremental = dataset.keys.incremental_strategy == "auto", dataset.is_incremental
    if entry.kind == "Seed":
        yield "Seed", "Build fills it from a CSV file in the project."
    elif keys.static:
        yield "Static", "It loads once, and again only after a reload or a change to its definition."
    elif is_auto:
        yield "Auto", "Each load leaves what the whole query would give, and computes only what it has to."
        following = entry.built and entry.built.facts.following
        for sentence in (
            following.explanation if following else ["A Build works out which changes it can trace."]
        ):
            yield "Follows", sentence
    elif is_incremental and key:
        yield "Incremental", "Each load reads what is new or changed, and inserts or updates those rows."
    elif is_incremental:
        yield "Append", "Each load adds the rows that it reads."
    elif key:
        yield (
            "Full",
            "Each load reads every row, writes those that differ, and deletes the keys that have gone.",
        )
    else:
        yield "Replace", "Each load reads every row, and replaces all that is stored."
    if key:
        changed = (
            f" Only a change in {_code(*keys.comparison_columns)} counts." if keys.comparison_columns else ""
        )
        yield "Key", f"Rows are matched on {key}.{changed}"


def _window(table: Table) -> Iterator[Fact]:
    header = table.header
    if header.cursor:
        yield "Cursor", f"It reads on from the last value of {_code(header.cursor)}{_less(header.lookback)}."
    if table.windows:
        yield "Window", f"It reads from the start of its last clean load{_less(header.lookback)}."
    if header.handle_deletes:
        yield "Deletes", f"The keys that {_code('.'.join(header.handle_deletes))} no longer has."
    elif table.deletes == Deletes.DELETED_KEYS:
        yield "Deletes", "The keys that its second query gives."
    elif header.incremental:
        yield "Deletes", "None."


def _dataset(dataset: Dataset) -> Iterator[Fact]:
    for source in dataset.sources if dataset.is_incremental else ():
        for label, sentence in _position(source):
            yield label, f"{_code(source.name)}: {sentence}" if len(dataset.sources) > 1 else sentence
    if dataset.delete_scope == "all keys":
        yield "Deletes", "The keys that its Sources no longer have."
    elif not dataset.has_stage and (dataset.appends or dataset.delete_scope):
        yield "Deletes", "A changed file replaces its own rows."
    elif dataset.delete_scope:
        yield "Deletes", "The stored rows in the window that the load did not read."
    elif dataset.is_incremental:
        yield "Deletes", "None."


def _extraction(source: Source) -> Iterator[Fact]:
    keys = source.keys
    where = f", on the connection {_code(keys.connection)}" if keys.connection else ""
    if source.files:
        yield "Files", f"{_code(source.files.pattern)}, as {source.files.format}{where}."
    else:
        yield "From", f"{_code('.'.join(keys.table))}{where}."
    if keys.static_filter:
        yield "Filter", f"Only the rows where {_code(keys.static_filter)}."
    yield from _position(source)


def _position(source: Source) -> Iterator[Fact]:
    keys = source.keys
    zone = f" Its times are in {keys.time_zone}." if keys.time_zone != "UTC" else ""
    if keys.cursor:
        yield (
            "Cursor",
            f"It reads on from the last value of {_code(keys.cursor)}{_less(keys.lookback)}.{zone}",
        )
    if keys.increment_filter:
        cutoff = f" The cutoff is the start of the last clean load{_less(keys.lookback)}."
        yield (
            "Window",
            f"The rows where {_code(keys.increment_filter)}.{cutoff if source.is_windowed else ''}{zone}",
        )
    if source.files:
        yield "Window", "An incremental load reads only new and changed files."


def _options(keys: LoadKeys) -> Iterator[Fact]:
    if keys.history:
        which = f"each change in {_code(*keys.history_columns)}" if keys.history_columns else "each change"
        dated = f", dated by {_code(keys.history_time)}" if keys.history_time else ""
        yield "History", f"A version of the row is kept for {which}{dated}."
    if keys.range_by:
        yield "Ranges", f"A range of {_code(keys.range_by)} can be loaded again by itself."
    if keys.prohibit_rebuild:
        yield "Protected", "Build may not drop and recreate it."


def _less(lookback: timedelta | Decimal | None) -> str:
    if not lookback:
        return ""
    if isinstance(lookback, timedelta):
        for unit in ("day", "hour", "minute", "second"):
            count, rest = divmod(lookback, timedelta(**{f"{unit}s": 1}))
            if not rest:
                return f", less {counted(count, unit)}"
    return f", less {lookback}"


def _code(*names: str) -> str:
    return ", ".join(f"{CODE}{name.replace(CODE, ' ')}{CODE}" for name in names)
