"""JSON Lines. They are not parsed by DuckDB, which would round a long number and match keys by case."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from weaver.sources.files.formats import Fetched, Format, Layout, Rows, folded, spooled
from weaver.sql.types import MAX, TEXT, Column, SqlType

STRING = SqlType("nvarchar", MAX)  # for a column with a string, which is no number even if it looks like one


class _Number(str):
    """As it was written."""


class JsonLines(Format):
    def _objects(self, file: Fetched) -> Iterator[tuple[int, dict[str, Any] | None]]:
        """None for a line that is no object."""
        with self.lines(file) as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    try:
                        found = json.loads(
                            line, parse_int=_Number, parse_float=_Number, parse_constant=_Number
                        )
                    except (ValueError, RecursionError):
                        found = None
                    yield number, found if isinstance(found, dict) else None

    def layout(self, file: Fetched) -> Layout | None:
        """Every key of every row."""
        names, strings, is_empty = dict[str, str](), set[str](), True
        for _, found in self._objects(file):
            is_empty = False
            for name, value in (found or {}).items():
                names.setdefault(folded(name), name)
                strings.update([folded(name)] if type(value) is str else ())
        return (
            None
            if is_empty
            else tuple(Column(name, STRING if key in strings else TEXT) for key, name in names.items())
        )

    def why_absent(self, file: Fetched, layout: Layout, wanted: Sequence[Column]) -> str:
        return "" if layout else " None of its lines is a JSON object. Write one whole object on each line."

    def rows(
        self, group: Sequence[Fetched], layout: Layout, places: Sequence[int | None], folder: Path
    ) -> Iterator[Rows]:
        def every_row() -> Iterator[list[object]]:
            for file in group:
                for number, found in self._objects(file):
                    values = {folded(name): value for name, value in (found or {}).items()}
                    fault = None if found is not None else "is not a whole JSON object"
                    if len(values) < len(found or ()) and _has_twins(found or {}, keys):
                        fault = "has keys that differ only by case"
                    try:
                        texts = [_text(values.get(key)) for key in keys]
                        "".join(filter(None, texts)).encode()
                    except (UnicodeError, RecursionError):
                        fault, texts = "has half of a character, or is nested too deeply", [None] * len(keys)
                    yield [file.name, f"line {number}", fault, *texts]

        keys = ["\0" if at is None else folded(layout[at].name) for at in places]
        return spooled(every_row(), len(places), folder)


def _has_twins(found: Iterable[str], wanted: Sequence[str]) -> bool:
    names = [each for each in map(folded, found) if each in wanted]
    return len({*names}) < len(names)


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else _json(value)


def _json(value: object) -> str:
    match value:
        case _Number():
            return value
        case dict():
            return "{" + ",".join(f"{_json(key)}:{_json(each)}" for key, each in value.items()) + "}"
        case list():
            return f"[{','.join(map(_json, value))}]"
    return json.dumps(value, ensure_ascii=False)
