"""How rows cross from one server to another: in CSV files of bounded size, which DuckDB parses.

The files are as PostgreSQL's COPY writes them, and hold each value as the source's own text. A truth value is
1 or 0, and a binary one is \\x and its hex digits. Each row starts with a 1, so that no row is a blank line.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from weaver.errors import DatabaseError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BATCH_BYTES = 16_000_000
MEMORY_LIMIT = "200MB"  # of DuckDB, while rows from elsewhere pass through it
DUCKDB_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def spool(lines: Iterable[bytes | memoryview], folder: Path) -> Iterator[Path]:
    """Two files take turns, so that one can be read while the next is written."""
    file, spare, batch = folder / "batch1.csv", folder / "batch2.csv", bytearray()
    for line in lines:
        batch += line
        if len(batch) >= BATCH_BYTES:
            file.write_bytes(batch)
            batch.clear()
            yield file
            file, spare = spare, file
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


def batch_rows(file: Path, width: int) -> str:
    """DuckDB's reader of one file, whose values it calls `t1`, `t2` …"""
    fields, size = ", ".join(f"t{number}: 'varchar'" for number in range(width + 1)), file.stat().st_size + 1
    path = escape(str(file)).replace("'", "''")
    # With a line break inside quotes, only a reader that starts at the top can be sure where a row ends.
    return f"""read_csv('{path}', columns = {{{fields}}}, auto_detect = false, header = false,
        delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false,
        parallel = false, max_line_size = {size}, buffer_size = {size}, hive_partitioning = false)"""


class Unparsed(DatabaseError):
    """DuckDB could not read a file, and no row of it went anywhere."""


def open_parser() -> "DuckDBPyConnection":
    """A DuckDB with no file."""
    import duckdb  # which most loads on the other engines never need

    database = duckdb.connect(config=DUCKDB_SETTINGS | {"memory_limit": MEMORY_LIMIT})
    return database.execute("set TimeZone = 'UTC'")


@contextmanager
def parser() -> Iterator["DuckDBPyConnection"]:
    with TemporaryDirectory() as folder, parsing(DatabaseError), open_parser() as database:
        yield database.execute("set temp_directory = ?", [folder])


@contextmanager
def parsing(fault: type[DatabaseError] = Unparsed) -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        raise fault(str(error).partition("\n")[0]) from None
