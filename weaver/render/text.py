"""Users' text and database values, made safe to print."""

import re
from datetime import date, time
from decimal import Decimal

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Control characters are shown as escapes, so that they cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shown(value: object) -> str:
    """A database value, much as T-SQL would print it."""
    if isinstance(value, bool):
        return str(int(value))
    return as_json(value) if isinstance(value, bytes | Decimal) else str(value)


def as_json(value: object) -> str:
    """For `json.dumps(default=…)`: times in ISO 8601, decimals as strings, bytes in hex."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return f"0x{value.hex().upper()}"
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def short_time(iso: str | None, length: int = 26) -> str:
    return (iso or "")[:length].replace("T", " ")
