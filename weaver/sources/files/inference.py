"""The columns of files that a Source does not declare: types that lose nothing, and that seldom change."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from weaver.engines.batches import parser, parsing
from weaver.errors import DatabaseError
from weaver.sources.files.conversions import cleaned, converted, matches
from weaver.sources.files.delimited import Delimited
from weaver.sources.files.formats import SQL, Fetched, Layout, Rows, folded
from weaver.sources.files.reader import FileReader
from weaver.sources.values import only_if
from weaver.sql.types import BIGINT, BIT, DATETIME, TEXT, Column, SqlType, common_type, inferred

SAMPLED = 10  # files from each end of the list
_DIGITS = r"-?\d{1,18}"
# In the order in which they are preferred, each with what its text has to look like besides.
_CANDIDATES = {
    BIGINT: _DIGITS,
    SqlType("decimal", 18, 4): rf"{_DIGITS}([.,]\d{{1,4}})?",
    SqlType("decimal", 38, 10): rf"{_DIGITS}([.,]\d{{1,10}})?",
    BIT: "(?i)true|false",
    SqlType("date"): r"[^:]*",
    DATETIME: r"[^:]*(:\d\d(:\d\d(\.\d{1,6}0?)?)?(Z|\+00(:?00)?)?)?",  # another offset would be lost
}
# Text that may be meant as something else.
_WHOLE, _COMMAS, _DATES = (
    r"-?\d+",
    r"-?(0|[1-9]\d*)(,\d+)?",
    r"(\d\d?[-./]\d\d?[-./]\d{4}|\d{4}[./]\d\d?[./]\d\d?)( [\d:.]+)?",
)
_ANY = "any"
Verdicts = dict[
    SqlType | str, bool
]  # whether every value of a column is of each kind, or any is a value at all


def infer_columns(reader: FileReader, known: Sequence[Column], declared: Mapping[str, bool]) -> list[Column]:
    """A column that some files lack is nullable. One keeps its `known` type while that holds every value.

    `declared` has the names in `Columns`, if there are any, and whether each has a type there.
    """
    listed, found, files = reader.listed(), dict[str, _Found](), 0
    typed = {folded(name): has_type for name, has_type in declared.items()}
    for each in dict.fromkeys([*listed[:SAMPLED], *listed[-SAMPLED:]]):
        with reader.fetched([each]) as ([file], folder):
            if (layout := reader.format.layout(file)) is None:
                continue
            files += 1
            places = _places(reader, file, layout, declared)
            columns = [found.setdefault(folded(layout[at].name), _Found(layout[at].name)) for at in places]
            for column, at in zip(columns, places, strict=True):
                column.types.append(inferred(layout[at].type))
            if reader.files.format != "parquet":
                reader.parse([file], layout, places, folder, partial(_judge, reader, columns))
    if not (found or known):
        where = f"{reader.files.pattern} in {reader.store.place}"
        raise DatabaseError(
            f"No file with any column matches {where}. Add one, or list the Columns with their types."
        )
    is_seed, was = reader.files.text is not None, {folded(each.name): each for each in known}
    # A seed's rows are all there, so it can change as freely as its file.
    result = (
        {} if is_seed else {key: c._replace(nullable=c.nullable or bool(files)) for key, c in was.items()}
    )
    for key, column in found.items():
        before = None if is_seed else was.get(key)
        type = TEXT if typed.get(key) else column.type(reader, before and before.type)
        is_optional = len(column.types) < files or reader.files.format == "json lines"
        result[key] = Column((before or column).name, type, is_optional or bool(before and before.nullable))
    return list(result.values())


def _places(reader: FileReader, file: Fetched, layout: Layout, declared: Mapping[str, bool]) -> list[int]:
    wanted = [Column(name, TEXT, True) for name in declared or (each.name for each in layout if each.name)]
    if not declared and isinstance(reader.format, Delimited):
        reader.format.check_header(file)
    places = [at for at in reader.format.places(file, layout, wanted) if at is not None]
    if not places:
        name = wanted[0].name if wanted else ""
        why = reader.format.why_absent(file, layout, [each._replace(nullable=False) for each in wanted], name)
        raise DatabaseError(f"{file.name} has none of the columns.{why}")
    if len({folded(layout[at].name) for at in places}) < len(places):
        raise DatabaseError(f"{file.name} has two columns whose names differ only by case. Rename one.")
    return places


def _judge(reader: FileReader, columns: Sequence["_Found"], rows: Rows) -> None:
    files, tests = reader.files, []
    for number in range(1, len(columns) + 1):
        text = f"g{number}"
        kinds: dict[SqlType | str, str] = {
            type: only_if(matches(text, looks), converted(text, type, files, SQL, is_inferred=True))
            + " notnull"
            for type, looks in _CANDIDATES.items()
        }
        kinds |= {each: matches(text, each) for each in (_WHOLE, _COMMAS, _DATES)}
        tests += [
            f"count({text}) > 0",
            *(f"coalesce(bool_and({text} is null or {each}), true)" for each in kinds.values()),
        ]
    texts = ", ".join(f"{cleaned(f't{n}', BIGINT, files)} as g{n}" for n in range(1, len(columns) + 1))
    with parser() as duckdb, parsing():
        [answers] = duckdb.execute(
            f"select {', '.join(tests)} from (select {texts} from ({rows.sql}))"
        ).fetchall()
    names: list[SqlType | str] = [_ANY, *_CANDIDATES, _WHOLE, _COMMAS, _DATES]
    for number, column in enumerate(columns):
        column.verdicts.append(dict(zip(names, answers[number * len(names) :], strict=False)))


class _Found:
    """One column, in the files that were sampled."""

    def __init__(self, name: str) -> None:
        self.name, self.types, self.verdicts = name, list[SqlType](), list[Verdicts]()

    def _all_are(self, kind: SqlType | str) -> bool:
        return all(each.get(kind) for each in self.verdicts)

    def type(self, reader: FileReader, known: SqlType | None) -> SqlType:
        if reader.files.format == "parquet":
            types = [*filter(None, [known]), *self.types]
            return reduce(lambda one, other: common_type(one, other) or TEXT, types)
        if not any(each[_ANY] for each in self.verdicts):
            return known or TEXT
        if known and (known.is_text or self._all_are(known)):
            return known
        if type := next(filter(self._all_are, _CANDIDATES), None):
            return type
        subject, otherwise = f'"{self.name}" of {reader.files.pattern}', "or give its type in Columns."
        if reader.files.format == "csv" and self._all_are(_COMMAS) and not self._all_are(_WHOLE):
            raise DatabaseError(
                f'{subject} seems to have decimal commas. Add Decimal separator: ",", {otherwise}'
            )
        if self._all_are(_DATES):
            order = "Say where the day and the month are with Date format, such as DD/MM/YYYY,"
            raise DatabaseError(
                f"{subject} seems to hold dates that are not {reader.files.date_format}. {order} {otherwise}"
            )
        return TEXT
