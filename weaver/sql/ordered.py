"""The values that a cursor or a range can be of: whole numbers, decimals and times."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from weaver.sql.types import BIGINT, DATETIME, SqlType

NUMBER = SqlType("decimal", 38, 10)
Ordered = Decimal | datetime


def ordered_type(found: SqlType) -> SqlType | None:
    """The type of a variable that holds any value of this one, if it is such a type."""
    if found.is_integer:
        return BIGINT
    if found.name == "decimal" and found.digits[1] <= NUMBER.digits[1]:
        return NUMBER
    return DATETIME if "date" in found.name else None


def read_ordered(text: str) -> Ordered | None:
    """As a user writes it. A time with an offset becomes UTC."""
    if re.fullmatch(r"-?[0-9]{1,28}(\.[0-9]{1,10})?", text := text.strip()):
        return Decimal(text)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def is_of(value: Ordered | None, type: SqlType) -> bool:
    if isinstance(value, Decimal):
        return type == NUMBER or (type == BIGINT and value == int(value) and abs(value) < 2**63)
    return value is not None and type == DATETIME


def described(type: SqlType) -> str:
    return {BIGINT: "a whole number", NUMBER: "a number"}.get(type, "a time such as 2026-03-01T09:30:00")


def as_text(value: Ordered | int) -> str:
    """A form that every engine can cast."""
    if isinstance(value, datetime):
        return value.isoformat()
    digits = format(Decimal(value), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits
