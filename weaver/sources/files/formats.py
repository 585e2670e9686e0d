"""What every format of file has to give: its columns' names, and a DuckDB query of its rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from glob import escape
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from weaver.basics import limits
from weaver.basics.files import Files
from weaver.engines.batches import batch_rows, line_of, spool
from weaver.errors import DatabaseError, did_you_mean
from weaver.sources.files.stores import Listed
from weaver.sources.values import SQL
from weaver.sql.types import Column, SqlType

Layout = tuple[Column, ...]  # a file's columns. Where its format has no types, each is text


class Fetched(NamedTuple):
    listed: Listed
    path: Path  # unzipped

    @property
    def name(self) -> str:
        return self.listed.name


class Rows(NamedTuple):
    """A query with the columns `file`, `place` and `fault`, then `t1`, `t2` … for those asked for."""

    sql: str
    has_places: bool = True  # otherwise it cannot say where a row is, and so has to fail on a bad one
    types: Sequence[SqlType] = ()  # unless they are all text


class Format(ABC):
    def __init__(self, files: Files) -> None:
        self.files = files

    @abstractmethod
    def layout(self, file: Fetched) -> Layout | None:
        """None if the file holds nothing at all."""

    def places(self, file: Fetched, layout: Layout, wanted: Sequence[Column]) -> list[int | None]:
        """Where each wanted column is. One that is nullable may be absent."""
        names, places = [each.name for each in layout], list[int | None]()
        for name, _, is_optional in wanted:
            found = [n for n, each in enumerate(names) if each == name]
            found = found or [n for n, each in enumerate(names) if folded(each) == folded(name)]
            if len(found) > 1:
                raise DatabaseError(
                    f'{file.name} has {len(found)} columns called "{name}". Rename all but one.'
                )
            if not (found or is_optional):
                remedy = 'If some files lack it, give it "Optional: true" in Columns.'
                why = self.why_absent(file, layout, wanted) or f"{_alike(name, layout)} {remedy}"
                raise DatabaseError(f'{file.name} has no column "{name}".{why}')
            places.append(found[0] if found else None)
        if wanted and all(each is None for each in places):
            why = self.why_absent(file, layout, [wanted[0]._replace(nullable=False)])
            raise DatabaseError(
                f"{file.name} has none of the columns.{why or _alike(wanted[0].name, layout)}"
            )
        return places

    def why_absent(self, file: Fetched, layout: Layout, wanted: Sequence[Column]) -> str:
        """A sentence, if the format can tell why some columns were not found."""
        return ""

    def quickly(
        self, group: Sequence[Fetched], layout: Layout, places: Sequence[int | None], folder: Path
    ) -> Rows | None:
        """The rows of files with one layout, by a way that gives up on any fault."""
        return None

    @abstractmethod
    def rows(
        self, group: Sequence[Fetched], layout: Layout, places: Sequence[int | None], folder: Path
    ) -> Iterator[Rows]:
        """The same rows, each with its place in its file."""

    @contextmanager
    def lines(self, file: Fetched) -> Iterator[Iterator[str]]:
        encoding = self.files.encoding
        try:
            with file.path.open(
                encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline=""
            ) as opened:
                yield _bounded(file, iter(partial(opened.readline, limits.DATA_LINE_CHARACTERS + 1), ""))
        except UnicodeError:
            remedy = "Save it as UTF-8, or say what it is in Encoding, such as windows-1252 or utf-16."
            raise DatabaseError(f"{file.name} is not {encoding} text. {remedy}") from None


def _alike(name: str, layout: Layout) -> str:
    return did_you_mean(name, [each.name[:130] for each in layout])


def _bounded(file: Fetched, lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > limits.DATA_LINE_CHARACTERS:
            limit = f"the limit of {limits.DATA_LINE_CHARACTERS:,} characters"
            raise DatabaseError(f"Line {number} of {file.name} is longer than {limit}. Shorten it.")
        yield line


def folded(name: str) -> str:
    return normalize("NFC", name).strip().casefold()


def spooled(rows: Iterable[Sequence[object]], width: int, folder: Path) -> Iterator[Rows]:
    """Each of `rows` has its file, its place and any fault, and then `width` values."""
    values = "".join(f", t{n + 3} as t{n}" for n in range(1, width + 1))
    for batch in spool(map(line_of, rows), folder):
        yield Rows(f"select t1 as file, t2 as place, t3 as fault{values} from {batch_rows(batch, width + 3)}")


def listed_paths(paths: Iterable[Path]) -> str:
    """DuckDB takes each for a pattern."""
    return f"[{', '.join(SQL.literal(escape(str(each))) for each in paths)}]"


def file_name(group: Sequence[Fetched]) -> str:
    """Of a row that DuckDB reads from one of these."""
    names = [SQL.literal(each.name) for each in group]
    return f"[{', '.join(names)}][cast(file_index as bigint) + 1]" if names[1:] else names[0]
