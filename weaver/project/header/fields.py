"""The kinds of value that a header holds. Each message continues a sentence that starts with the key."""

import re
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from weaver.basics.identity import ObjectId, is_name
from weaver.basics.states import DELETED, INSERTED, SIGNATURE, UPDATED
from weaver.reading.keys import Integer, boolean
from weaver.reading.yaml_text import fold

# The widths of the catalogue's columns, in bytes.
NAME_BYTES, COLUMN_SET_BYTES, PROSE_BYTES = 128, 1000, 4000

MOST_CHECKS = 50  # and as many audits, so that one CONCAT can list their counts

MANAGED = frozenset(map(fold, (INSERTED, UPDATED, DELETED, SIGNATURE)))

NEEDS_UNIT = 'must be a number of seconds, minutes, hours, days or weeks, such as "15 minutes".'

_Names = TypeVar("_Names", bound=Iterable[str])

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_SECONDS |= {"s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600, "d": 86400}
_SECONDS |= {f"{unit}s": seconds for unit, seconds in _SECONDS.items() if len(unit) > 1}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]{1,6})?) ?([a-z]+) ?"
_DATE = re.compile(r"(?:\d{4}([-/])(\d\d?)\1(\d\d?)|(\d\d?)([-/.])(\d\d?)\5\d{4})\s+\S", re.ASCII)


class Prose(NamedTuple):
    """A description, and the `$Schema.Object` reference that it came through, if any."""

    text: str
    reference: str | None = None


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    parent: ObjectId  # with no item if none was written, until the whole project has been read
    parent_columns: tuple[str, ...]


class Pointer(NamedTuple):
    """`Schema.Object[columns]`, in the writer's own item unless `item` says otherwise."""

    item: str | None
    schema: str
    name: str
    columns: str | None

    def target(self, own_item: str) -> ObjectId:
        return ObjectId(self.item or own_item, self.schema, self.name)


def fits(text: str, size: int) -> str:
    if len(text.encode(errors="replace")) > size:
        raise ValueError(f"is longer than {size:,} bytes, which is all that the catalogue holds. Shorten it.")
    return text


def text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("must be text. Quote a value that starts with '[' or '{', or that holds ': '.")
    if not (value or "").strip():
        raise ValueError("is empty. Fill it in.")
    return str(value).strip()


def column(value: Any) -> str:
    name = text(value)
    if any(each < " " or "\x7f" <= each <= "\x9f" for each in name):
        raise ValueError("has a control character in a column's name. Remove it.")
    return fits(name, NAME_BYTES)


def new_column(value: Any) -> str:
    name = column(value)
    if fold(name) in MANAGED:
        raise ValueError(
            f'uses the name "{name}", which is kept for a column that loads add. Choose another.'
        )
    return name


def distinct(names: _Names) -> _Names:
    seen: dict[str, str] = {}
    for name in names:
        other = seen.get(name.casefold())
        if other == name:
            raise ValueError(f'repeats "{name}". Keep one.')
        if other:
            raise ValueError(f'has "{other}" and "{name}", which differ only by case. Keep or rename one.')
        seen[name.casefold()] = name
    return names


def column_set(value: Any) -> tuple[str, ...]:
    if isinstance(value, list):
        raise ValueError("must be names separated by commas, not a YAML list. Write no brackets around them.")
    parts = text(value).split(",")
    if not all(part.strip() for part in parts):
        raise ValueError("has an empty name. Remove the extra comma.")
    return distinct(tuple(map(column, parts)))


def _key(value: Any) -> tuple[str, ...]:
    names = column_set(value)
    fits(", ".join(names), COLUMN_SET_BYTES)
    return names


def local_name(value: Any) -> tuple[str, str]:
    written = text(value)
    schema, _, name = written.partition(".")
    if not (is_name(schema) and is_name(name)):
        raise ValueError(f'must be Schema.Object, with no / \\ : or further dot, but is "{written}".')
    return fits(schema, NAME_BYTES), fits(name, NAME_BYTES)


def declared_name(value: Any) -> tuple[str, str]:
    """The name of something that the project creates."""
    schema, name = local_name(value)
    if schema == "_":
        raise ValueError('uses the schema "_", which is kept for generated objects. Choose another.')
    if "__" in f"{schema}.{name}":
        raise ValueError('must not contain "__". Use a single underscore.')
    return schema, name


def pointer(written: str) -> Pointer | None:
    name, bracket, columns = written.partition("[")
    *owner, local = name.rstrip().split("/")
    schema, _, table = local.partition(".")
    if (bracket and not columns.endswith("]")) or not all(map(is_name, (schema, table, *owner))):
        return None
    if owner and (len(owner) != 2 or owner[0] != "Warehouse"):
        return None
    return Pointer(owner[1] if owner else None, schema, table, columns[:-1].strip() if bracket else None)


def parent(value: Any) -> tuple[Pointer, tuple[str, ...]]:
    found = pointer(text(value))
    if not found or not found.columns:
        raise ValueError("must be written as Schema.Object[Column, Column].")
    return found, _key(found.columns)


def _prose(value: Any) -> Prose:
    """A reference has no text until the whole project has been read."""
    written = text(value)
    if written.casefold() in ("not declared", "n/a", "tbd", "todo"):
        raise ValueError(f'is the placeholder "{written}". Write what a reader needs to know.')
    if "$" not in written.replace("$$", ""):
        return Prose(fits(written.replace("$$", "$"), PROSE_BYTES))
    if written.startswith("$Lakehouse/"):  # Lakehouse items are not read, so the reference is the text
        return Prose(written, fits(written, NAME_BYTES))
    if written[0] != "$" or "$" in written[1:] or not pointer(written[1:]):
        raise ValueError('has a "$" but is not one reference, such as $Schema.Object. Write $$ for a dollar.')
    return Prose("", fits(written, NAME_BYTES))


def _duration(value: Any) -> timedelta:
    written = " ".join(text(value).lower().split())
    amounts = re.findall(_AMOUNT, written) if re.fullmatch(f"(?:{_AMOUNT}){{1,5}}", written) else []
    if not amounts or any(unit not in _SECONDS for _, unit in amounts):
        raise ValueError(NEEDS_UNIT)
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in amounts)
    if seconds > 36_500 * _SECONDS["day"]:
        raise ValueError("must be at most 36500 days.")
    return timedelta(seconds=seconds)


def _lookback(value: Any) -> timedelta | Decimal:
    """A plain number is for a cursor."""
    if (written := text(value)).startswith("-"):
        raise ValueError("is how far back to read, and so has no minus sign. Remove it.")
    return Decimal(written) if re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,10})?", written) else _duration(written)


def _timeout(value: timedelta) -> timedelta:
    if not timedelta(seconds=1) <= value <= timedelta(hours=12):
        raise ValueError("must be between 1 second and 12 hours.")
    return value


def _revision_notes(notes: tuple[str, ...]) -> tuple[str, ...]:
    formats = set()
    for note in notes:
        match = _DATE.match(note)
        if not match:
            raise ValueError(f'has "{note[:40]}". Write a date such as 2030-01-31, a space, then the note.')
        first, second = map(int, match.group(2, 3) if match[1] else match.group(4, 6))
        month, day = (first, second) if match[1] else sorted((first, second))
        if not (1 <= month <= 12 and 1 <= day <= 31):
            raise ValueError(f'has "{note.split()[0]}", which is not a date. Correct it.')
        formats.add(match.group(1, 5))
    if len(formats) > 1:
        raise ValueError("writes its dates in more than one way. Use one.")
    return notes


def _foreign_key(value: Any) -> ForeignKey:
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError('must be one pair, as in "- Column: Schema.Object[Column]".')
    ((child, written),) = value.items()
    columns, (table, parent_columns) = _key(child), parent(written)
    if len(columns) != len(parent_columns):
        raise ValueError(f"pairs {len(columns)} column(s) with {len(parent_columns)}. Name as many of each.")
    return ForeignKey(columns, table.target(""), parent_columns)


def _no_repeats(entries: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(entries)) != len(entries):
        raise ValueError("repeats an entry. Keep one.")
    return entries


def _not_null(names: tuple[str, ...]) -> tuple[str, ...]:
    fits(", ".join(names), COLUMN_SET_BYTES)
    return distinct(names)


def _filled(entries: Any) -> Any:
    if not entries:
        raise ValueError("is empty. Fill it in or remove it.")
    return entries


def _former_names(names: dict[str, str]) -> dict[str, str]:
    distinct(names)
    distinct(names.values())
    if reused := next((old for old in names.values() if old in names), None):
        raise ValueError(f'has "{reused}" as both a new name and an old one. Rename in two Builds.')
    return names


def _check_name(value: Any) -> str:
    name = text(value)
    if not name.isprintable() or len(name.encode()) > NAME_BYTES:
        raise ValueError(f"needs a name of one line and at most {NAME_BYTES} bytes. Shorten it.")
    return name


def _principal(value: Any) -> str:
    name = text(value)
    if not name.isprintable() or len(name.encode()) > NAME_BYTES:
        raise ValueError(f"must be the name of a user or a role, of at most {NAME_BYTES} bytes.")
    return name


def _few(entries: Any) -> Any:
    if len(entries) > MOST_CHECKS:
        raise ValueError(f"has {len(entries):,} entries; the most is {MOST_CHECKS}. Combine some.")
    return entries


FEW = AfterValidator(_few)
CHOICE = BeforeValidator(lambda value: fold(value) if isinstance(value, str) else value)
ONE_OR_MORE = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
FILLED, DISTINCT, NO_REPEATS = AfterValidator(_filled), AfterValidator(distinct), AfterValidator(_no_repeats)

Text = Annotated[str, PlainValidator(text)]
ColumnName = Annotated[str, PlainValidator(column)]
CheckName = Annotated[str, PlainValidator(_check_name)]
NewColumn = Annotated[str, PlainValidator(new_column)]
ColumnSet = Annotated[tuple[str, ...], PlainValidator(column_set)]
Key = Annotated[tuple[str, ...], PlainValidator(_key)]
LocalName = Annotated[tuple[str, str], PlainValidator(local_name)]
DeclaredName = Annotated[tuple[str, str], PlainValidator(declared_name)]
Described = Annotated[Prose, PlainValidator(_prose)]
Duration = Annotated[timedelta, PlainValidator(_duration)]
Lookback = Annotated[timedelta | Decimal, PlainValidator(_lookback)]
Timeout = Annotated[Duration, AfterValidator(_timeout)]
Percentage = Annotated[Integer, Field(ge=0, le=100)]
Retries = Annotated[Integer, Field(ge=0, le=20)]
ColumnNotes = Annotated[dict[ColumnName, Described], FILLED, DISTINCT]
RevisionNotes = Annotated[tuple[Text, ...], FILLED, AfterValidator(_revision_notes)]
UniqueKeys = Annotated[tuple[Key, ...], FILLED, NO_REPEATS]
ForeignKeys = Annotated[tuple[Annotated[ForeignKey, PlainValidator(_foreign_key)], ...], FILLED, NO_REPEATS]
NotNull = Annotated[tuple[ColumnName, ...], AfterValidator(_not_null)]
Principals = Annotated[tuple[Annotated[str, PlainValidator(_principal)], ...], ONE_OR_MORE, DISTINCT]
FormerNames = Annotated[dict[ColumnName, ColumnName], AfterValidator(_former_names)]


def _increments(value: object) -> object:
    if isinstance(value, str) and fold(value) == "auto":
        return "auto"
    if isinstance(flag := boolean(value), bool):
        return flag
    raise ValueError("has no value. Give it one." if value is None else "must be true, false or auto.")


Increments = Annotated[bool | Literal["auto"], PlainValidator(_increments)]
