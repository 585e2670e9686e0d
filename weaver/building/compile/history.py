"""The columns of a history: its table's, those that the table once had, and those of a version."""

from collections.abc import Mapping
from dataclasses import fields
from typing import NamedTuple

from weaver.building.compile.contract import check_present
from weaver.errors import SqlError
from weaver.program.target import AUDIT, HASH, Target
from weaver.project import history
from weaver.project.model import Declared, History, HistoryTable
from weaver.sql.statements import Body
from weaver.sql.types import BIGINT, Column, Relation, TableName, names, widens

_TIMES = ("date", "datetime", "datetime2", "smalldatetime", "datetimeoffset")


class Past(NamedTuple):
    """What a Build finds of a history."""

    relation: Relation | None = None
    added: Mapping[str, int] = {}  # as it was recorded
    renames: Mapping[str, str] = {}  # new -> old, of its table's columns
    generation: int = 0  # this Build's


def history_target(
    target: Target, declared: History, name: TableName, past: Past, fed: frozenset[str]
) -> Target:
    """No column is ever dropped or narrowed. Only the key's are Not null, which is how it is recognised."""
    _check(target)
    key = [*target.key, history.VERSION]
    stored = {c.name: c for c in past.relation.columns if c.name not in names(AUDIT)} if past.relation else {}
    carried = [c._replace(nullable=c not in key) for c in (*target.identity, *target.columns)]
    wanted = [*carried, *history.VERSION_COLUMNS, *_version_key(target, stored.get(history.VERSION_KEY))]
    former = _former_names(wanted, stored, past)
    now = {old: new for new, old in former.items()}
    stored = {now.get(old, old): column._replace(name=now.get(old, old)) for old, column in stored.items()}
    breaking = [*_breaking(wanted, stored, key), *_taken_names(wanted, stored, past)] if stored else []
    columns, added = wanted, dict.fromkeys(names(wanted), 0)
    if stored and not breaking:
        kept = {
            c.name: stored[c.name].type
            for c in wanted
            if c.name in stored and not widens(stored[c.name].type, c.type)
        }
        columns = [c._replace(type=kept.get(c.name, c.type)) for c in wanted]
        columns += [each for each in stored.values() if each.name not in added]
        recorded = {now.get(old, old): at for old, at in past.added.items()} or dict.fromkeys(stored, 0)
        added = {
            each: recorded.get(each, past.generation) if each in stored else past.generation for each in added
        }
    header = history.history_header(declared).model_copy(
        update={
            "primary_key": tuple(names(key)),
            "columns": {each.name: str(each.type) for each in columns},
            "former_names": former,
        }
    )
    common = {field.name: getattr(declared, field.name) for field in fields(Declared)}
    table = HistoryTable(
        **common,
        header=header,
        body=Body("", (), ()),
        fed=fed,
        added=added,
        breaking=tuple(breaking),
        is_new=not stored or bool(breaking),
    )
    return Target(table, name, tuple(columns))


def _check(target: Target) -> None:
    table, header = target.table, target.table.header
    for key, fault in history.name_faults(header, names([*target.identity, *target.columns])):
        raise SqlError(f"{key} {fault}", table.lines.get(key, 1))
    time = [header.history_time] if header.history_time else []
    for key, named in (("History columns", header.history_columns or ()), ("History time", time)):
        check_present(table, key, named, names(target.columns))
    for column in target.named(time):
        if column.type.name not in _TIMES:
            cause = f'History time names "{column.name}", which is {column.type}.'
            raise SqlError(f"{cause} Cast it to a date or a datetime2.", table.lines.get("History time", 1))


def _version_key(target: Target, stored: Column | None) -> list[Column]:
    header = target.table.header
    types = [type for type, has in ((HASH, header.surrogate_key), (BIGINT, header.identity)) if has]
    return (
        [Column(history.VERSION_KEY, stored.type if stored and stored.type in types else types[0])]
        if types
        else []
    )


def _former_names(wanted: list[Column], stored: Mapping[str, Column], past: Past) -> dict[str, str]:
    current, by_case = set(names(wanted)), {name.lower(): name for name in stored}
    found = {}
    for new in sorted(current - stored.keys()):
        old = past.renames.get(new, "")
        if old := old if old in stored else by_case.get(new.lower(), ""):
            found[new] = old
    return found


def _taken_names(wanted: list[Column], stored: Mapping[str, Column], past: Past) -> list[str]:
    """A rename must not mix a column's values with those of a removed one."""
    return [
        f'"{old}" is renamed "{new}", which it keeps from a removed column (another name would do)'
        for new, old in past.renames.items()
        if new in names(wanted)
        and new in stored
        and new not in past.added
        and old in past.added
        and old in stored
    ]


def _breaking(wanted: list[Column], stored: Mapping[str, Column], key: list[Column]) -> list[str]:
    if not stored.keys() >= {*names(history.VERSION_COLUMNS)}:
        return ["the table of that name is not a history"]
    required = {each.name for each in stored.values() if not each.nullable} - {
        *names(history.VERSION_COLUMNS)
    }
    if required != {*names(key[:-1])}:
        return ["its table's Primary key changed"]
    return [
        f'"{new.name}" changes from {old.type} to {new.type} (under a new name, the old column could stay)'
        for new in wanted
        if (old := stored.get(new.name)) and not (widens(old.type, new.type) or _holds(old, new))
    ]


def _holds(old: Column, new: Column) -> bool:
    """Whether the stored column takes the new values unchanged. One of fixed length would pad them."""
    return widens(new.type, old.type) and old.type.name not in ("char", "nchar", "binary")
