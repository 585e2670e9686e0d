"""Values as text."""

import hashlib
import json
from datetime import UTC, datetime


def cut(text: str | None, size: int = 4000) -> str | None:
    """Shorten text to `size` bytes, which is how Fabric measures a column."""
    return text and text.encode(errors="replace")[:size].decode(errors="ignore")


def iso(moment: datetime | str | None) -> str | None:
    """A time from the catalogue, which stores UTC, in ISO 8601 for a report."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.replace(tzinfo=UTC).isoformat(timespec="microseconds") if moment else None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()
