"""A value written into SQL comes back as that value."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest

from weaver.engines.registry import ENGINES
from weaver.errors import WeaverError

VALUES = [
    None,
    "it's ]\"[ {d '1'} ? $1 %s -- /* é 名",
    "ends in a backslash \\",
    "a backslash \\\nand a line break",
    True,
    -7,
    2**62,
    Decimal("-0.000000001"),
    0.1,
    b"\x00\xff",
    date(2031, 2, 3),
    time(4, 5, 6, 7),
    datetime(2031, 2, 3, 4, 5, 6, 7),
    UUID(int=7),
]


def test_literals_round_trip(estate):
    sql = estate.server.dialect
    zoned = datetime(2031, 2, 3, tzinfo=timezone(timedelta(hours=10)))
    estate.query("select 1")
    with estate.server.session(estate.target) as session:
        (row,) = session.rows(f"select {', '.join(map(sql.literal, [*VALUES, zoned]))}, 1 -{sql.literal(-1)}")
    assert row == (*VALUES, zoned.astimezone(UTC).replace(tzinfo=None), 2)


def test_a_backslash_does_not_continue_a_line_of_tsql():
    # SQL Server would drop both. Babelfish does not, so the round trip alone would not show it.
    assert "\\\n" not in ENGINES["sqlserver"].dialect.literal("a\\\nb")


class Sly:
    def __str__(self):
        return "'); drop table Grain.Sack; --"


class SlyNumber(int):
    __str__ = Sly.__str__


@pytest.mark.parametrize("engine", ENGINES)
def test_a_value_of_an_unknown_type_never_becomes_sql(engine):
    sql = ENGINES[engine].dialect
    for value in (Sly(), {"a": "it's"}, ["O'Brien"], timedelta(1), Decimal("NaN"), Decimal("-Infinity")):
        with pytest.raises(WeaverError, match="cannot be written into"):
            sql.literal(value)
    assert sql.literal(SlyNumber(7)) == "7"
