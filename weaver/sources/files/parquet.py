"""Parquet files."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from weaver.engines.batches import Unparsed, open_parser, parsing
from weaver.errors import DatabaseError
from weaver.sources.files.formats import Fetched, Format, Layout, Rows, file_name, listed_paths
from weaver.sources.values import SQL
from weaver.sql.types import TEXT, Column

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


# DuckDB's names that mean something else in T-SQL, or nothing.
_TYPES = {"FLOAT": "real", "BIT": "text", "TIMESTAMP_NS": "datetime2(7)"}
_TYPES |= dict.fromkeys(("TIMESTAMP_MS", "TIMESTAMP_S"), "timestamp")


class Parquet(Format):
    @cached_property
    def _parser(self) -> "DuckDBPyConnection":
        return open_parser()

    def layout(self, file: Fetched) -> Layout | None:
        if not file.path.stat().st_size:
            return None
        try:
            with parsing():
                described = self._parser.execute(f"describe from {_scan([file])}").fetchall()
        except Unparsed:
            remedy = (
                "If it is still being written, load again later. Otherwise replace it, or correct Format."
            )
            raise DatabaseError(f"{file.name} is not a whole Parquet file. {remedy}") from None
        return tuple(Column(name, SQL.read_type(_TYPES.get(type, type))) for name, type, *_ in described)

    def rows(
        self, group: Sequence[Fetched], layout: Layout, places: Sequence[int | None], folder: Path
    ) -> Iterator[Rows]:
        values = "".join(
            f", {SQL.null(TEXT) if at is None else f'#{at + 1}'} as t{n}" for n, at in enumerate(places, 1)
        )
        types = [TEXT if at is None else layout[at].type for at in places]
        # A file's own columns would hide those that tell the files and the rows apart.
        own = {each.name.lower() for each in layout}
        number = "'in some row'" if "file_row_number" in own else "'row ' || (file_row_number + 1)"
        for files in [[each] for each in group] if "file_index" in own else [group]:
            place = f"{file_name(files)} as file, {number} as place"
            yield Rows(f"select {place}, null as fault{values} from {_scan(files)}", types=types)


def _scan(files: Sequence[Fetched]) -> str:
    return f"read_parquet({listed_paths(each.path for each in files)}, hive_partitioning = false)"
