"""Answers in a form that can be compared across engines and kept in JSON."""

import math
from datetime import date, time
from decimal import Decimal
from uuid import UUID

from weaver.errors import WeaverError


def answer(run):
    """The rows that `run` gives, or "refused", or "error". An engine's own error is given in full."""
    try:
        return [list(map(_plain, row)) for row in run()]
    except WeaverError as error:
        if "could not run this statement" in str(error):
            return f"raw: {error}"
        return "refused" if "cannot be translated faithfully" in str(error) else "error"


def _plain(value):
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value).upper()
    if isinstance(value, bytes):
        return f"0x{value.hex().upper()}"
    return value


def same(found, expected):
    """Floats may differ in their last digits. Everything else, decimals included, must be equal."""
    if isinstance(found, list) and isinstance(expected, list):
        return len(found) == len(expected) and all(map(same, found, expected))
    if isinstance(found, float) and isinstance(expected, int | float | Decimal):
        return math.isclose(found, expected, rel_tol=1e-12)
    if isinstance(found, Decimal) and isinstance(expected, float):
        return float(found) == expected
    return found == expected
