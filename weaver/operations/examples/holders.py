"""What holds an input's given rows: an outside table, a folder of files, or a table's stand-in."""

import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from weaver.basics.files import NAME_BYTES, SOURCE_FILE, Files
from weaver.engines.session import Row
from weaver.operations.examples.scratch import OWN, Scratch
from weaver.operations.examples.values import insertion
from weaver.project.examples.model import Rows
from weaver.project.header.files import file_pattern
from weaver.sources.files.stores import Pattern
from weaver.sources.values import SQL
from weaver.sql.types import Column, SqlType, TableName

Faults = Iterator[tuple[int, str]]  # each with its line
FILE = Column(SOURCE_FILE, SqlType("varchar", NAME_BYTES))


@dataclass
class Holder:
    """A table that is given all of its rows at once."""

    scratch: Scratch
    table: TableName
    columns: tuple[Column, ...]  # that a row may name
    connection: str = ""

    def create(self) -> None:
        self.scratch.create_table(self.table, self.columns, self.connection)

    def faults(self, written: Rows, rows: Sequence[Row], before: Sequence[Row]) -> Faults:
        """Why the real input could not hold these rows, after those `before`."""
        return iter(())

    def put(self, rows: Sequence[Row] | None) -> None:
        """Before each step. None if it is not given there."""
        if rows is not None:
            table = SQL.table(self.table)
            statements = [f"delete from {table}", *insertion(table, self.columns, rows)]
            self.scratch.run(self.table.database, *statements, connection=self.connection)


@dataclass
class Keyed(Holder):
    key: tuple[str, ...] = ()

    def faults(self, written: Rows, rows: Sequence[Row], before: Sequence[Row]) -> Faults:
        places = [at for at, column in enumerate(self.columns) if column.name in self.key]
        seen: dict[Row, int] = {}
        about = f"{written.name} has the key {', '.join(self.key)}"
        for row, (_, line) in zip(rows, written.rows, strict=True):
            key = tuple(row[at].rstrip(" ") if isinstance(row[at], str) else row[at] for at in places)
            if None in key or "" in key:
                yield line, f"{about}, by which its changes are told. Give this row one."
            elif key in seen:
                yield line, f"{about}, and the row on line {seen[key]} has the same. Give this row another."
            seen.setdefault(key, line)


@dataclass
class Appended(Holder):
    """Its stand-in appends whatever is here, so this holds only the rows that are new."""

    held: Counter[Row] = field(default_factory=Counter)

    def faults(self, written: Rows, rows: Sequence[Row], before: Sequence[Row]) -> Faults:
        if Counter(before) - Counter(rows):
            cause = f"{written.name} is append-only, so it cannot lose a row."
            yield written.line, f"{cause} Repeat the rows that it was given before, and add the new ones."

    def put(self, rows: Sequence[Row] | None) -> None:
        new = Counter(rows or ()) - self.held
        self.held += new
        super().put([*new.elements()])


@dataclass
class Folder(Holder):
    """A Source's files, which are written as Parquet. The last of its `columns` names each row's file."""

    files: Files = field(kw_only=True)
    root: Path = field(kw_only=True)
    written: dict[str, Counter[Row]] = field(default_factory=dict)

    @property
    def _usual(self) -> str:
        """The name of the file for rows that name none."""
        return re.sub(r"\*+", "example", self.files.pattern.replace("**/", "")).replace("?", "0")

    def create(self) -> None:
        super().create()
        self.put([])

    def faults(self, written: Rows, rows: Sequence[Row], before: Sequence[Row]) -> Faults:
        for (*_, name), (_, line) in zip(rows, written.rows, strict=True):
            if name is not None and not self._is_read(name):
                cause = f'{written.name} would not read a file "{name[:100]}".'
                yield line, f"{cause} Give a {SOURCE_FILE} that matches {self.files.pattern}."

    def _is_read(self, name: str) -> bool:
        pattern = Pattern(self.files.pattern)
        try:
            return file_pattern(name) == name and name.startswith(pattern.folder) and pattern.matches(name)
        except ValueError:
            return False

    def put(self, rows: Sequence[Row] | None) -> None:
        if rows is None:
            return
        wanted: dict[str, Counter[Row]] = {} if rows else {self._usual: Counter()}
        for *values, name in rows:
            if self.files.format == "csv":  # whose empty field is always a null
                values = [None if each == "" else each for each in values]
            wanted.setdefault(name or self._usual, Counter())[(*values, None)] += 1
        for name in self.written.keys() - wanted.keys():
            (self.root / name).unlink()
        for name in (each for each in wanted if self.written.get(each) != wanted[each]):
            self._write(self.root / name, [*wanted[name].elements()])
        self.written = wanted

    def _write(self, file: Path, rows: Sequence[Row]) -> None:
        super().put(rows)
        query, plain = (
            f"select {SQL.listed(self.columns[:-1])} from {SQL.table(self.table)}",
            self.scratch.folder / "rows",
        )
        self.scratch.run(OWN, f"copy ({query}) to {SQL.literal(str(plain))} (format parquet)")
        content = plain.read_bytes()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gzip.compress(content) if file.name.lower().endswith(".gz") else content)
