"""CSV files. DuckDB cannot say on which line a row is, so a file with a fault is read again here."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from weaver.basics import limits
from weaver.errors import DatabaseError
from weaver.sources.files.formats import (
    Fetched,
    Format,
    Layout,
    Rows,
    file_name,
    folded,
    listed_paths,
    spooled,
)
from weaver.sources.values import SQL
from weaver.sql.types import TEXT, Column

_DELIMITERS = {";": '";"', "\t": "tab", ",": '","', "|": '"|"'}
_BLANK, _CHUNK_BYTES = " \t\r\n\f", 2**22
_LINES_SEARCHED = 20  # for a header that is not where it should be


class Delimited(Format):
    def _records(self, file: Fetched) -> Iterator[tuple[int, list[str]]]:
        """From the header on, each with the number of its first line. A row with no value is no record."""
        skipped = number = self.files.header_line - 1
        csv.field_size_limit(limits.DATA_LINE_CHARACTERS)
        with self.lines(file) as lines:
            rest, delimiter = islice(lines, skipped, None), self.files.delimiter
            reader = csv.reader(
                rest, delimiter=delimiter, strict=True, skipinitialspace=self._is_spaced(file)
            )
            try:
                for record in reader:
                    if any(each.strip(_BLANK) for each in record):
                        yield number + 1, record
                    number = skipped + reader.line_num
            except csv.Error as error:
                if "end of data" in str(error):
                    cause = "opens a quote that is never closed. If it is still being written, load later"
                else:
                    cause = f'is not CSV ({error}). Check Delimiter, and that a " inside quotes is doubled'
                raise DatabaseError(f"Line {number + 1} of {file.name} {cause}.") from None

    def _is_spaced(self, file: Fetched) -> bool:
        """A header that is written "a, b, c" shows that those spaces are no part of the values."""
        with self.lines(file) as lines:
            header = next(filter(str.strip, islice(lines, self.files.header_line - 1, None)), "")
        _, *others = header.split(self.files.delimiter)
        return bool(others) and all(each.startswith(" ") for each in others)

    def layout(self, file: Fetched) -> Layout | None:
        for _, header in self._records(file):
            if any("\0" in each for each in header):
                raise DatabaseError(
                    f"{file.name} has NUL characters. Save it as UTF-8, or say what it is in Encoding."
                )
            return tuple(Column(each.strip(), TEXT) for each in header)
        return None

    def why_absent(self, file: Fetched, layout: Layout, wanted: Sequence[Column]) -> str:
        needed = {folded(each.name) for each in wanted if not each.nullable}
        with self.lines(file) as lines:
            for number, line in enumerate(islice(lines, self.files.header_line + _LINES_SEARCHED), 1):
                for delimiter, written in _DELIMITERS.items():
                    if needed <= {folded(each.strip().strip('"')) for each in line.split(delimiter)}:
                        keys = [f"Delimiter: {written}"] if delimiter != self.files.delimiter else []
                        keys += [f"Header line: {number}"] if number != next(self._records(file))[0] else []
                        if keys:
                            return f" It would have, with {' and '.join(keys)}."
        return ""

    def check_header(self, file: Fetched) -> None:
        """With no `Columns` to look for, only its shape can show that the first line is no header."""
        (first, header), *records = islice(self._records(file), _LINES_SEARCHED)
        for delimiter, written in _DELIMITERS.items() if len(header) == 1 else ():
            is_in_rows = records and all(delimiter in "".join(record) for _, record in records)
            if delimiter != self.files.delimiter and (delimiter in header[0] or is_in_rows):
                raise DatabaseError(
                    f"{file.name} seems to have another delimiter. "
                    f"Add Delimiter: {written}, or list its Columns."
                )
        if re.fullmatch(r"[-\d.,:/ ]+", header[0]):
            remedy = "Give it one or, if that is a column's name, list its Columns."
            raise DatabaseError(
                f'{file.name} seems to have no header, since it starts with "{header[0][:40]}". {remedy}'
            )
        widths = [_width(each) for _, each in records]
        is_title = _width(header) == 1 and widths and max(widths) > 1 and len(records[-1][1]) > 1
        if is_title or not all(map(str.strip, header[: _width(header)])):
            line = next(
                (n for (n, _), width in zip(records, widths, strict=True) if width == max(widths)), first
            )
            remedy = f"If the header is further down, add Header line: {line}. "
            remedy += "Otherwise name them, or list its Columns."
            raise DatabaseError(f"Line {first} of {file.name} leaves some columns without a name. {remedy}")
        if widths and max(widths) > _width(header) and len(header) >= max(widths):
            raise DatabaseError(
                f"The last column of {file.name} has values but no name. Name it, or list the Columns."
            )

    def quickly(
        self, group: Sequence[Fetched], layout: Layout, places: Sequence[int | None], folder: Path
    ) -> Rows | None:
        paths = [self._from_header(each, folder / f"plain{n}.csv") for n, each in enumerate(group)]
        if any(map(self._is_spaced, group)) or any(map(self._has_loose_quotes, paths)):
            return None
        fields = [f"c{n}" for n in range(len(layout))]
        values = "".join(
            f", {SQL.null(TEXT) if at is None else fields[at]} as t{n}" for n, at in enumerate(places, 1)
        )
        types = ", ".join(f"{each}: 'varchar'" for each in fields)
        has_value = " or ".join(f"regexp_matches({each}, '\\S')" for each in fields)
        return Rows(
            f"""select {file_name(group)} as file, null as place, null as fault{values}
            from read_csv({listed_paths(paths)}, columns = {{{types}}}, auto_detect = false, header = true,
                delim = {SQL.literal(self.files.delimiter)}, quote = '"', escape = '"',
                strict_mode = true, compression = 'none', hive_partitioning = false)
            where case when ascii(c0) between 33 and 126 then true else {has_value} end""",
            has_places=False,
        )

    def _has_loose_quotes(self, path: Path) -> bool:
        """Whether a field may have spaces outside its quotes, which DuckDB alone would drop."""
        edge = re.escape(self.files.delimiter.encode()) + rb"\r\n"
        loose, before = re.compile(rb'" +(?:[%s"]|$)|[%s] +"' % (edge, edge)), b""
        with path.open("rb") as opened:
            while chunk := opened.read(_CHUNK_BYTES):
                text, before = before + chunk, chunk[-1000:]
                if b'"' in text and (b'" ' in text or b' "' in text) and loose.search(text):
                    return True
        return False

    def _from_header(self, file: Fetched, copy: Path) -> Path:
        """In UTF-8, with its header on the first line."""
        first, _ = next(self._records(file))
        if first == 1 and self.files.encoding == "utf-8":
            return file.path
        with self.lines(file) as lines, copy.open("w", encoding="utf-8", newline="") as opened:
            opened.writelines(islice(lines, first - 1, None))
        return copy

    def rows(
        self, group: Sequence[Fetched], layout: Layout, places: Sequence[int | None], folder: Path
    ) -> Iterator[Rows]:
        def every_row() -> Iterator[list[object]]:
            for file in group:
                for number, record in islice(self._records(file), 1, None):
                    values = [
                        None if at is None or at >= len(record) else record[at] or None for at in places
                    ]
                    fault = None
                    if len(record) < named or _width(record) > len(layout):
                        fault = f"has {len(record)} fields, where the header has {len(layout)}"
                        values = [None] * len(places)
                    yield [file.name, f"line {number}", fault, *values]

        named = _width([each.name for each in layout])
        return spooled(every_row(), len(places), folder)


def _width(record: Sequence[str]) -> int:
    """Without the empty fields that a spreadsheet leaves at the end."""
    return max((n for n, each in enumerate(record, 1) if each.strip()), default=0)
