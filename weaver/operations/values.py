"""Database values in JSON."""

from datetime import date, time
from decimal import Decimal


def as_json(value: object) -> str:
    """For `json.dumps(default=…)`: times in ISO 8601, decimals as strings, bytes in hex."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return f"0x{value.hex().upper()}"
    return format(value, "f") if isinstance(value, Decimal) else str(value)
