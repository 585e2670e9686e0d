"""The names that `History` adds to a project: a table, and the columns that say what each version is."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from weaver.basics.identity import ObjectId
from weaver.project.header.documents import LoadKeys, TableHeader
from weaver.project.header.fields import Prose
from weaver.project.model import History
from weaver.sql.types import BIT, DATETIME, INT, Column, SqlType

OPEN_END = datetime(9999, 12, 31)
VERSION = Column("Version", INT, nullable=False)
VALID_FROM, VALID_TO = (Column(name, DATETIME, nullable=False) for name in ("Valid from", "Valid to"))
IS_CURRENT = Column("Is current", BIT, nullable=False)
ENDED_BY = Column("Ended by", SqlType("varchar", 7))
VERSION_COLUMNS = (VERSION, VALID_FROM, VALID_TO, IS_CURRENT, ENDED_BY)
VERSION_KEY = "Version key"


def history_of(table: ObjectId) -> ObjectId:
    return table._replace(name=f"{table.name}_History")


def history_header(history: History) -> TableHeader:
    [table] = history.parents
    return TableHeader.model_construct(
        description=Prose(f"Every version of each row of {table.local}."),
        lineage=Prose(f"Written by the load of {table.local}."),
        has_load_procedure=False,
    )


def added_names(keys: LoadKeys) -> list[str]:
    """The columns that a history has, and its table has not."""
    return [
        *(each.name for each in VERSION_COLUMNS),
        *([VERSION_KEY] if keys.surrogate_key or keys.identity else []),
    ]


def name_faults(keys: LoadKeys, columns: Iterable[str]) -> Iterator[tuple[str, str]]:
    taken = {name.casefold() for name in (*added_names(keys), VERSION_KEY)} if keys.history else set()
    for name in (each for each in columns if each.casefold() in taken):
        yield "History", f'needs the name "{name}" for a column of its own. Rename the table\'s.'


def key_faults(keys: LoadKeys, key: tuple[str, ...], key_name: str) -> Iterator[tuple[str, str]]:
    for header_key, value in (("History columns", keys.history_columns), ("History time", keys.history_time)):
        if value and not keys.history and "history" not in keys.model_fields_set:
            yield header_key, 'has no effect by itself. Add "History: true".'
    generated = {keys.identity, keys.surrogate_key}
    named = [("History columns", name) for name in keys.history_columns or ()]
    for header_key, name in [*named, *([("History time", keys.history_time)] if keys.history_time else [])]:
        if name in key:
            yield (
                header_key,
                f'names "{name}", which is in the {key_name} and so never changes. Name another.',
            )
        elif name in generated:
            yield header_key, f'names "{name}", which loads fill in. Name a column of the query.'
    for _, name in named:
        if keys.comparison_columns and name not in (*keys.comparison_columns, *key, *generated):
            yield (
                "History columns",
                f'names "{name}", whose changes no load sees. Add it to Comparison columns.',
            )
