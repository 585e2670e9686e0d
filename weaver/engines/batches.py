"""How rows cross from one server to another: in CSV files of bounded size, which DuckDB parses.

The files are as PostgreSQL's COPY writes them, and hold each value as the source's own text. A truth value is
1 or 0, and a binary one is \\x and its hex digits. Each row starts with a 1, so that no row is a blank line.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weaver.errors import DatabaseError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BATCH_BYTES = 16_000_000
DUCKDB_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def spool(lines: Iterable[bytes | memoryview], folder: Path) -> Iterator[Path]:
    """Each file takes the place of the one before."""
    file, batch = folder / "batch.csv", bytearray()
    for line in lines:
        batch += line
        if len(batch) >= BATCH_BYTES:
            file.write_bytes(batch)
            batch.clear()
            yield file
    if batch:
        file.write_bytes(batch)
        yield file


def line_of(row: Sequence[object]) -> bytes:
    """For a driver that gives only Python's values."""
    return f"1,{','.join(map(_field, row))}\n".encode()


def _field(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return '"' + value.replace('"', '""') + '"'
        case bool():
            return str(int(value))
        case bytes():
            return f"\\x{value.hex()}"
        case Decimal():
            return format(value, "f")
        case datetime() if value.tzinfo:
            return str(value.astimezone(UTC))
    return str(value)


@contextmanager
def parser() -> Iterator["DuckDBPyConnection"]:
    """A DuckDB with no file, for a target on another engine."""
    import duckdb  # which most loads on those engines never need

    try:
        with duckdb.connect(config=DUCKDB_SETTINGS) as database:
            database.execute("set TimeZone = 'UTC'")
            yield database
    except duckdb.Error as error:
        raise DatabaseError(str(error).partition("\n")[0]) from None
