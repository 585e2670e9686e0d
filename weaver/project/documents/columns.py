"""The rules that tie a header's column names to each other."""

from collections.abc import Collection, Iterable, Iterator

from weaver.basics.states import DELETED, INSERTED, SIGNATURE, UPDATED
from weaver.errors import did_you_mean
from weaver.project import history
from weaver.project.header.documents import LoadKeys, StoredKeys
from weaver.project.model import Table
from weaver.sql.types import MAX_COLUMNS

KeyFault = tuple[str, str]  # a header key, and the rest of a sentence that starts with it

_AUDIT_COLUMNS = (INSERTED, UPDATED, DELETED)


def stored_columns(table: Table, own: Iterable[str]) -> list[str]:
    """The names of all of a Table's columns, given those that its query returns."""
    added = [*filter(None, [table.header.identity]), *(key.name for key in table.hashed_keys)]
    signature = [SIGNATURE] if table.primary_key and table.header.has_load_procedure else []
    return list(dict.fromkeys([*added, *own, *_AUDIT_COLUMNS, *signature]))


def key_faults(keys: StoredKeys, key: tuple[str, ...], key_name: str) -> Iterator[KeyFault]:
    """Faults that do not depend on which columns there are."""
    if key in keys.unique_keys:
        yield "Unique keys", f"repeats the {key_name}. Remove that entry."
    if not isinstance(keys, LoadKeys):
        return
    yield from history.key_faults(keys, key, key_name)
    if keys.range_by and keys.static:
        yield "Range by", "has no use in a static table. Remove one."
    if keys.range_by and keys.range_by in (keys.identity, keys.surrogate_key):
        yield "Range by", f'names "{keys.range_by}", which loads fill in. Name a column of the query.'
    for header_key, names in (("Not null", keys.not_null), ("Comparison columns", keys.comparison_columns)):
        for name in sorted(set(names or ()) & set(key)):
            yield header_key, f'names "{name}", which is in the {key_name}. Remove it here.'
    for header_key, name in _added(keys):
        if name.casefold() in map(str.casefold, key):
            yield header_key, f'adds the column "{name}", so it cannot be in the {key_name}. Rename it.'
    if keys.identity and keys.identity.casefold() == (keys.surrogate_key or "").casefold():
        yield "Surrogate key", "has the same name as Identity. Rename one."


def shape_faults(
    keys: StoredKeys, key: tuple[str, ...], columns: Collection[str], where: str, hashed: Collection[str] = ()
) -> Iterator[KeyFault]:
    """Faults against the columns that are declared in `where`. `hashed` are further added columns."""
    added = [*_added(keys), *(("References", name) for name in hashed)]
    taken = {name.casefold() for name in columns}
    for header_key, name in added:
        if name.casefold() in taken:
            yield header_key, f'adds the column "{name}", which is already in {where}. Rename one.'
    known = {*columns, *(name for _, name in added)}
    if isinstance(keys, LoadKeys):
        yield from history.name_faults(keys, sorted(known))
    for header_key, name in named_columns(keys, key):
        if name not in known:
            yield header_key, f'names "{name}", which is not in {where}.{did_you_mean(name, known)}'
    for new, old in keys.former_names.items():
        if old in known:
            yield "Former names", f'says that "{new}" was "{old}", but "{old}" is still in {where}.'
    has_signature = key and getattr(keys, "has_load_procedure", True)
    total = len(known) + len(_AUDIT_COLUMNS) + (1 if has_signature else 0)
    if total > MAX_COLUMNS:
        yield where, f"makes {total:,} columns with the managed ones; the limit is {MAX_COLUMNS:,}."


def _added(keys: StoredKeys) -> list[tuple[str, str]]:
    if not isinstance(keys, LoadKeys):
        return []
    named = (("Identity", keys.identity), ("Surrogate key", keys.surrogate_key))
    return [(header_key, name) for header_key, name in named if name]


def named_columns(keys: StoredKeys, key: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each header key that names a column, with that column."""
    mentions: dict[str, Collection[str]] = {
        "Primary key": key,
        "Unique keys": [name for each in keys.unique_keys for name in each],
        "Foreign keys": [name for columns, _, _ in keys.foreign_keys for name in columns],
        "Column notes": keys.column_notes,
        "Former names": keys.former_names,
    }
    if isinstance(keys, LoadKeys):
        mentions |= {"Not null": keys.not_null, "Comparison columns": keys.comparison_columns or ()}
        mentions["History columns"] = keys.history_columns or ()
        mentions["Range by"] = [keys.range_by] if keys.range_by else ()
        mentions["History time"] = [keys.history_time] if keys.history_time else ()
    return [(header_key, name) for header_key, names in mentions.items() for name in names]
