"""The configuration's `variables`: a value's type is told by how it is written."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, PlainValidator

from weaver.reading.yaml_text import Plain, fold
from weaver.sql.statements import PLACEHOLDERS

Value = str | bool | Decimal | date
NAME = r"[^\W\d][\w -]{0,127}"
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*)(\.[0-9]+)?")  # with a leading zero it is a code, and so text
_DAY = r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
_MOST_DIGITS = 38


def _value(written: Any) -> Value:
    if not isinstance(written, str):
        raise ValueError("must be a number, a date, a time, true, false or text, or a list of those.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", written):
        raise ValueError("has a line break or a control character. Keep it to one line.")
    if "{{" in written:
        raise ValueError('has "{{", which would be taken for a placeholder. Leave it out.')
    if not isinstance(written, Plain):
        return written
    if written.lower() in ("true", "false"):
        return written.lower() == "true"
    if _NUMBER.fullmatch(written):
        if sum(map(str.isdigit, written)) > _MOST_DIGITS:
            raise ValueError(f"has more than {_MOST_DIGITS} digits. Shorten it, or quote it as text.")
        return Decimal(written)
    return _moment(written) if re.fullmatch(f"{_DAY}([T ][0-9]+:.*)?", written) else str(written)


def _moment(written: str) -> date:
    try:
        if re.fullmatch(_DAY, written):
            return date.fromisoformat(written)
        moment = datetime.fromisoformat(written)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError("is no date or time. Write it like 2030-01-31 06:00, or quote it as text.") from None


def _values(written: Any) -> tuple[Value, ...]:
    if written in (None, []):
        raise ValueError("has no value. Give it one.")
    values = tuple(map(_value, written if isinstance(written, list) else [written]))
    if len(set(map(type, values))) > 1:
        raise ValueError("mixes values of several types. Quote them all, if they are text.")
    return values


def _named(variables: dict[str, tuple[Value, ...]]) -> dict[str, tuple[Value, ...]]:
    taken = {fold(name): f"{{{{{name}}}}}, which loads fill in" for name in PLACEHOLDERS}
    for name in variables:
        if not re.fullmatch(NAME, name):
            raise ValueError(f'has "{name[:60]}". Name it with letters, digits, spaces, "_" and "-".')
        if fold(name) in taken:
            raise ValueError(f'has "{name}", which would be taken for {taken[fold(name)]}. Rename it.')
        taken[fold(name)] = f'"{name}"'
    return variables


Variables = Annotated[
    dict[str, Annotated[tuple[Value, ...], PlainValidator(_values)]], AfterValidator(_named)
]
