"""The columns of files that a Source does not declare: types that lose nothing, and that seldom change."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from weaver.engines.batches import parser, parsing
from weaver.errors import DatabaseError
from weaver.sources.files.conversions import cleaned, converted, matches
from weaver.sources.files.delimited import Delimited
from weaver.sources.files.formats import Fetched, Layout, Rows, folded
from weaver.sources.files.json_lines import STRING
from weaver.sources.files.reader import FileReader
from weaver.sources.values import SQL, only_if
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
# Whether every value of a column is of each kind.
Verdicts = dict[SqlType | str, bool]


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
                column.types.append(layout[at].type)
            if reader.files.format != "parquet":
                reader.parse([file], layout, places, folder, partial(_judge, reader, columns))
    is_seed, was = reader.files.text is not None, {folded(each.name): each for each in known}
    if is_seed and not found:
        raise DatabaseError(f"{reader.files.pattern} is empty. Give it a header, or remove it.")
    if not (found or known):
        where = f"{reader.files.pattern} in {reader.store.place}"
        raise DatabaseError(
            f"No file with any column matches {where}. Add one, or list the Columns with their types."
        )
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
    if len({folded(layout[at].name) for at in places}) < len(places):
        raise DatabaseError(f"{file.name} has two columns whose names differ only by case. Rename one.")
    return places


def _judge(reader: FileReader, columns: Sequence["_Found"], rows: Rows) -> None:
    """The columns go below each other, since DuckDB is slow to plan these tests for each."""
    files = reader.files
    tests: dict[SqlType | str, str] = {each: matches("g", each) for each in (_WHOLE, _COMMAS, _DATES)}
    for type, looks in _CANDIDATES.items():
        value = converted("g", type, files, SQL, is_inferred=True)
        tests[type] = f"{only_if(matches('g', looks), value)} is not null"
    texts = ", ".join(f"t{number}" for number in range(1, len(columns) + 1))
    values = f"select unnest(range({len(columns)})) as n, unnest([{texts}]) as t from ({rows.sql})"
    query = f"""select n, {", ".join(f"bool_and({each})" for each in tests.values())}
        from (select n, {cleaned("t", BIGINT, files)} as g from ({values})) where g is not null group by n"""
    faults = f"select file, place, fault from ({rows.sql}) where fault is not null limit 1"
    with parser() as duckdb, parsing():
        answers = duckdb.execute(query).fetchall()
        # A seed's table may be made again for its new types, and must then not be left empty.
        for fault in duckdb.execute(faults).fetchall() if files.text is not None else ():
            raise DatabaseError(f"{' '.join(fault)}. Correct it.")
    for number, *verdicts in answers:
        columns[number].verdicts.append(dict(zip(tests, verdicts, strict=True)))


def _holding_both(one: SqlType, other: SqlType) -> SqlType:
    """A float would round a long exact number."""
    is_float = {each.name in ("float", "real") for each in (one, other)}
    return (common_type(one, other) if len(is_float) == 1 else None) or TEXT


class _Found:
    """One column, in the files that were sampled."""

    def __init__(self, name: str) -> None:
        self.name, self.types, self.verdicts = name, list[SqlType](), list[Verdicts]()

    def _all_are(self, kind: SqlType | str) -> bool:
        return all(each.get(kind) for each in self.verdicts)

    def type(self, reader: FileReader, known: SqlType | None) -> SqlType:
        if reader.files.format == "parquet":
            return reduce(_holding_both, [*filter(None, [known]), *map(inferred, self.types)])
        if not self.verdicts:
            return known or TEXT
        candidates = [each for each in _CANDIDATES if "date" in each.name or STRING not in self.types]
        if known and (known.is_text or self._all_are(known)):
            return known
        if type := next(filter(self._all_are, candidates), None):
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
