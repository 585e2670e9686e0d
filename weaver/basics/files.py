"""Which files a Source reads, and how they are written."""

from typing import NamedTuple

SOURCE_FILE = "Source file"  # the column that names each row's file
NAME_BYTES = 1000


class Files(NamedTuple):
    pattern: str
    format: str  # "csv", "parquet" or "json lines"
    delimiter: str = ","
    decimal_separator: str = "."
    date_format: str = "YYYY-MM-DD"
    header_line: int = 1
    encoding: str = "utf-8"
    null_values: tuple[str, ...] = ()
    text: str | None = None  # a seed's, which is installed with its load
