"""What every command's output shares: users' text stays text, and a file that cannot be written says why."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from weaver.basics.redaction import redact
from weaver.errors import CommandError
from weaver.operations.values import as_json

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Secrets are hidden, and control characters shown as escapes, so that they cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), redact(text))


def shown(value: object) -> str:
    """A database value, much as T-SQL would print it."""
    if isinstance(value, bool):
        return str(int(value))
    return as_json(value) if isinstance(value, bytes | Decimal) else str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(
            f"{path} cannot be written: {error.strerror or error}. Check the path and its permissions."
        ) from None
