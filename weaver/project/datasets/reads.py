"""What one Source has, and the queries and extracts that read it."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property

from weaver.basics.text import digest
from weaver.project.datasets import shapes
from weaver.project.datasets.declarations import Declaration, Source
from weaver.project.datasets.selects import ROWVERSION, Selects
from weaver.project.datasets.shapes import Carried
from weaver.project.documents.bodies import body_of
from weaver.project.documents.columns import KeyFault
from weaver.project.documents.windows import cursor_type_faults
from weaver.project.model import Cursor, Extract, Window
from weaver.project.stamps import coarseness, margin, stamps_in
from weaver.reading.problems import Problems
from weaver.sql.statements import CUTOFF, Body
from weaver.sql.types import BIGINT, TEXT, Column, column_named, parse_type

SourceColumns = Callable[[Source], tuple[Column, ...]]  # as they are now


def refuse(owner: Declaration, faults: Iterable[KeyFault]) -> None:
    problems = Problems()
    owner.report(faults, problems)
    problems.raise_any()


class Reads:
    def __init__(
        self, source: Source, sql: Selects, columns_of: SourceColumns, *, has_code_pages: bool
    ) -> None:
        self.source, self._sql, self._columns_of, self._has_code_pages = (
            source,
            sql,
            columns_of,
            has_code_pages,
        )

    @cached_property
    def real(self) -> tuple[Column, ...]:
        """The source's own columns, unless its file declares all that has to be known."""
        keys = self.source.keys
        if keys.columns and all(each.type for each in keys.columns.values()) and not keys.cursor:
            return ()
        if not (found := self._columns_of(self.source)):
            refuse(
                self.source, [("From", f"names {'.'.join(keys.table)}, which was not found. Check its name.")]
            )
        return found

    @cached_property
    def carried(self) -> list[Carried]:
        columns = shapes.carried(self.source, self.real, has_code_pages=self._has_code_pages)
        refuse(self.source, shapes.source_faults(self.source, columns, [each.name for each in self.real]))
        return columns

    @property
    def spellings(self) -> list[str]:
        """The names of the columns, in the case that the source uses."""
        return [each.name for each in self.real] or list(self.source.keys.columns or ())

    def window(self) -> Window:
        source, keys = self.source, self.source.keys
        assert source.increment
        assert isinstance(keys.lookback, timedelta)
        stamps = stamps_in(source.increment.text, self._sql.dialect)
        declared = [Column(each.at_source, parse_type(each.type or "")) for each in self.carried]
        columns = self.real or declared
        # A stamp with its own offset is compared in UTC, whatever the source's clock shows.
        has_offset = {type.name == "datetimeoffset" for stamp in stamps for type in stamp.types(columns)}
        if len(has_offset) > 1 and keys.time_zone != "UTC":
            fault = (
                "cannot serve stamps with an offset and stamps without. Remove it, and convert in the filter."
            )
            refuse(source, [("Time zone", fault)])
        zone = "UTC" if True in has_offset else keys.time_zone
        return Window(CUTOFF, keys.lookback + margin(stamps, columns), zone)

    @cached_property
    def _cursor_column(self) -> Column:
        assert self.carried  # which refuses a name that the source lacks
        column = column_named(self.real, self.source.keys.cursor or "")
        assert column
        return column

    def cursor(self, number: int = 1) -> Cursor:
        keys, found = self.source.keys, self._cursor_column.type
        if found == ROWVERSION and not keys.connection:
            refuse(
                self.source,
                [("Cursor", "is a rowversion, whose bound its own database has to give. Add a Connection.")],
            )
        found = BIGINT if found == ROWVERSION else found
        refuse(self.source, cursor_type_faults(found, keys.lookback or None))
        lookback = (
            keys.lookback + coarseness(found) if isinstance(keys.lookback, timedelta) else keys.lookback
        )
        zone = "UTC" if found.name == "datetimeoffset" else keys.time_zone
        signature = digest([keys.connection, keys.table, self._cursor_column.name.casefold()])
        return Cursor(self.source.name, number, found, lookback or None, zone, signature=signature)

    def bounds(self, cursor: Cursor) -> Body:
        return body_of(self._sql.bounds(self.source, self._cursor_column, cursor), self._sql.dialect)

    def bounds_extract(self, cursor: Cursor) -> Extract:
        columns = tuple(
            Column(name, cursor.type) for name in (*(each.name for each in cursor.columns), "opening")
        )
        keys = self.source.keys
        return Extract(
            keys.connection or "", self.bounds(cursor), f"weaver_{cursor.work}", columns, keys.table
        )

    def unread(self, cursor: Cursor | None) -> list[str]:
        return [self._sql.unread(self._cursor_column, cursor)] if cursor else []

    def query(self, columns: Sequence[Carried], cutoff: str | None, *filters: str) -> str:
        """The rows under their names in Raw."""
        is_extracted = self.source.is_extracted
        outputs = {each.raw: self._sql.at_source(each, is_extracted=is_extracted) for each in columns}
        return self._sql.from_source(self.source, outputs, self.spellings, cutoff, *filters)

    def extract(self, columns: Sequence[Carried], number: int, cutoff: str | None, *filters: str) -> Extract:
        bare = self._extract(columns, number, self.query(columns, cutoff, *filters))
        return bare._replace(at_source=tuple(each.at_source for each in columns))

    def _extract(self, columns: Sequence[Carried], number: int, query: str) -> Extract:
        keys, body = self.source.keys, body_of(query, self._sql.dialect)
        typed = tuple(Column(each.raw, parse_type(each.type or "")) for each in columns)
        return Extract(keys.connection or "", body, f"weaver_extract_{number}", typed, keys.table)

    def files_extract(self, number: int) -> Extract:
        """Its query only says which columns are read, for lineage and for Build to compare."""
        sql, keys, columns = self._sql, self.source.keys, self.carried
        outputs = {each.raw: sql.name(each.at_source) for each in columns}
        bare = self._extract(columns, number, sql.select(outputs, sql.name("files", *keys.table)))
        listed = {name.casefold(): each for name, each in (keys.columns or {}).items()}
        lacking, in_files = {each.name for each in self.real if each.nullable}, []
        for each in columns if self.source.is_seed else columns[:-1]:  # the last names the file
            entry = listed.get(each.at_source.casefold())
            type = TEXT if entry and entry.type else parse_type(each.type or "")
            in_files.append(
                Column(each.at_source, type, entry.optional if entry else each.at_source in lacking)
            )
        return bare._replace(files=self.source.files, in_files=tuple(in_files), source=self.source.name)
