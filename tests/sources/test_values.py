"""A value arrives as its source holds it, or its row is rejected with the column named."""

from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from itertools import zip_longest

import pytest

import weaver
from tests.sources import kinds
from tests.support.building import assert_settled, is_reset, load_all, types, work
from tests.support.datasets import dataset, reading, source
from tests.support.estate import node_of, on
from weaver.building.planner import Planner
from weaver.engines import batches
from weaver.project.datasets.selects import Selects
from weaver.sources.values import typed_rows
from weaver.sql.types import TableName, national, parse_type, storable


def odd_table(server, columns, rows=()):
    """`Feed.Odd`, in the server's own SQL."""
    table = server.server.dialect.table(TableName(server.target, "Feed", "Odd"))
    server.native(f"create table {table} ({columns})")
    for row in rows:
        server.native(f"insert into {table} values ({row})")


def declare(estate, *keys):
    source(estate, "Shop.Odd", "Feed.Odd", "Connection: SHOP", *keys)
    dataset(estate, "Core.Odd", "Shop.Odd")


@contextmanager
def as_format_5(monkeypatch):
    """Builds record their definitions as that format did."""
    judged = Planner._judge

    def judge(*arguments):
        verdict = judged(*arguments)
        return verdict._replace(now=verdict.now._replace(is_format_6=False))

    with monkeypatch.context() as patch:
        patch.setattr(Planner, "_judge", judge)
        yield patch


def error_of(estate, **options):
    return node_of(estate.load(**options), "Raw.Shop_Odd").rows.error_message


@pytest.mark.parametrize("with_binary", [True, False])
def test_every_type_arrives_with_its_extremes(estate, other, with_binary):
    """A T-SQL engine takes a table with a binary column by another way."""
    if not with_binary and estate.engine != "sqlserver":
        pytest.skip("The same way on this engine.")
    cases = [each for each in kinds.KINDS[other.engine] if with_binary or "binary" not in each.stored]
    columns = ", ".join(f"c{n} {each.declared}" for n, each in enumerate(cases))
    literals = zip_longest(*([*each.values, "null"] for each in cases), fillvalue="null")
    odd_table(other, f"n int, {columns}", [", ".join([str(n), *row]) for n, row in enumerate(literals)])
    declare(estate, "Natural key: n")
    estate.build()
    load_all(estate)

    stored, quote = types(estate, "Core.Odd"), estate.server.dialect.quote
    table = estate.server.dialect.table(TableName(estate.target, "Core", "Odd"))
    rows = estate.native(
        f"select {', '.join(quote(f'c{n}') for n in range(len(cases)))} from {table} order by n"
    )
    for n, each in enumerate(cases):
        assert [row[n] for row in rows[: len(each.values) + 1]] == [*each.values.values(), None], (
            each.declared
        )
        wanted = parse_type(each.stored)
        if estate.engine == "sqlserver" and wanted.is_text:
            assert stored[f"c{n}"].startswith(national(wanted).name), each.declared
        else:
            assert stored[f"c{n}"] == each.stored, each.declared
    assert estate.loaded("Core.Odd")[1:] == (0, 0, 0, 0)
    assert_settled(estate)


def test_the_documented_types_are_the_tested_ones():
    assert kinds.PAGE.read_text(encoding="utf-8") == kinds.page(), kinds.__doc__


@reading("postgres")
def test_a_value_that_its_column_cannot_hold_is_a_reject_that_names_the_column(estate, other):
    bad = {
        "tiny numeric": "0.000000000012345678",
        "huge numeric": "1e30",
        "nan numeric(9,2)": "'NaN'",
        "far timestamp": "'12000-01-01'",
        "old date": "'0044-03-15 BC'",
        "midnight time": "'24:00'",
    }
    rows = [", ".join(value if name == at else "null" for name, value in bad.items()) for at in [*bad, None]]
    odd_table(other, ", ".join(bad), rows)
    declare(estate)
    estate.build()

    message = error_of(estate, fault_tolerant=True)
    assert "6 of 7 rows were rejected, so nothing was loaded" in message
    assert "declare another Type" in message
    reasons = estate.query("select _reject_reason from Raw.Shop_Odd_Reject")
    assert sorted(each.split()[1] for (each,) in reasons) == sorted(name.split()[0] for name in bad)
    assert ("bad_value: tiny (0.000000000012345678) is no decimal(38,10)",) in reasons

    declare(estate, f"Columns: {dict.fromkeys((name.split()[0] for name in bad), 'varchar(40)')}")
    estate.build()
    load_all(estate)
    assert estate.query("select max(tiny), max(nan) from Core.Odd") == [("0.000000000012345678", "NaN")]


@reading("postgres")
def test_a_declared_time_is_rounded_as_tsql_rounds_it(estate, other):
    kept = {"datetime2(0)": ".5", "datetime2(3)": ".9996", "datetime": ".002", "time(1)": ".25"}
    values = [f"'{'' if 'time(' in type else '1960-02-29 '}08:30:59{part}'" for type, part in kept.items()]
    odd_table(other, "c0 timestamptz, c1 timestamp, c2 timestamp, c3 time", [", ".join(values)])
    declare(estate, f"Columns: { {f'c{n}': type for n, type in enumerate(kept)} }")
    estate.build()
    load_all(estate)
    minute = datetime(1960, 2, 29, 8, 31)
    assert estate.query("select c0, c1, c2, c3 from Core.Odd") == [
        (minute, minute, datetime(1960, 2, 29, 8, 30, 59, 3000), time(8, 30, 59, 300_000))
    ]


@on("postgres")
@reading("postgres")
@pytest.mark.parametrize("dialect", ["tsql", "postgres"])
def test_an_extraction_that_an_earlier_release_converted_to_utc_resets_nothing(
    estate, other, monkeypatch, dialect
):
    estate.configure(dialect=dialect)
    odd_table(other, "id int, at timestamptz", ["1, now()"])
    declare(estate, "Natural key: id")
    with as_format_5(monkeypatch) as earlier:
        at_source = Selects.at_source
        earlier.setattr(Selects, "at_source", lambda self, column, **_: at_source(self, column))
        estate.build()
    load_all(estate)
    assert "reset" not in str(work(estate.build()))
    assert_settled(estate)


@reading("duckdb")
def test_a_nul_in_text_is_a_reject(estate, other):
    odd_table(other, "note varchar", ["'a' || chr(0) || 'b'"])
    declare(estate)
    estate.build()
    assert "bad_value: note (a\\0b) has a NUL character" in error_of(estate)


@reading("postgres")
def test_an_infinite_float_arrives_where_the_engine_has_one(estate, other):
    odd_table(other, "ratio float8", ["'infinity'"])
    declare(estate)
    estate.build()
    if estate.engine == "sqlserver":
        assert "bad_value: ratio (Infinity) is no float" in error_of(estate)
    else:
        load_all(estate)
        assert estate.query("select ratio from Core.Odd") == [(float("inf"),)]


@on("duckdb")
@reading("postgres", "sqlserver")
@pytest.mark.parametrize("is_declared", [False, True])
def test_a_type_that_has_grown_since_build_stops_the_load(estate, other, is_declared):
    other.feed("Odd", "price numeric(9,2), weight numeric(9,2)", "(1.23, 1)")
    price = "decimal(9,2)" if is_declared else ""
    declare(estate, f"Columns: {{price: '{price}', weight: 'decimal(18,4)'}}".replace("''", ""))
    estate.build()
    other.query("alter table Feed.Odd alter column weight numeric(11,4)")
    load_all(estate)

    other.query("alter table Feed.Odd alter column price numeric(11,4)")
    other.query("update Feed.Odd set price = 1.2345")
    message = error_of(estate)
    assert '"price" of Feed.Odd was decimal(9,2) at the last Build, and is now decimal(11,4)' in message
    assert "Run weaver build" in message
    if is_declared:
        assert "so it rejects some values of the source's decimal(11,4)" in estate.build().warnings[0]
        assert "price (1.2345) is no decimal(9,2)" in error_of(estate)
        declare(estate, "Columns: {price: 'decimal(11,4)', weight: 'decimal(18,4)'}")
    estate.build()
    load_all(estate)
    assert estate.query("select price from Core.Odd") == [(Decimal("1.2345"),)]


def test_a_body_infers_text_with_room_for_any_character(estate):
    if estate.engine == "postgres":
        estate.query("exec('create schema Feed')")
        odd_table(estate, "town varchar(5), code char(5)", ["'Malmö', '麦麦麦麦麦'"])
    else:
        estate.feed("Odd", "town nvarchar(5), code nchar(5)", "(N'Malmö', N'麦麦麦麦麦')")
    estate.table(
        "Core.Town", "Dependencies: []", "with t as (select * from Feed.Odd) select * from t order by 1"
    )
    estate.view("Core.Seen", "select town, code from Feed.Odd", "Dependencies: []")
    source(estate, "Shop.Odd", "Core.Seen")
    dataset(estate, "Core.Odd", "Shop.Odd")
    estate.build()
    load_all(estate)
    for name in ("Core.Town", "Core.Odd"):
        assert estate.query(f"select town, code from {name}") == [("Malmö", "麦麦麦麦麦")]
    assert_settled(estate)


@on("sqlserver")
@reading("duckdb")
def test_a_character_that_a_declared_varchar_would_lose_is_a_reject(estate, other, monkeypatch):
    """Babelfish keeps every character, so the code page is played by a REPLACE."""
    odd_table(other, "town varchar", ["'Malmö'", "'Łódź'"])
    declare(estate, "Columns: {town: varchar(9)}")
    estate.build()
    load_all(estate)
    test = type(estate.server.dialect).loses_characters

    def in_a_code_page(dialect, text):
        return test(dialect, text).replace(f"cast({text} as", f"cast(replace({text}, N'Ł', N'L') as")

    monkeypatch.setattr(type(estate.server.dialect), "loses_characters", in_a_code_page)
    assert "1 of 2 rows were rejected" in error_of(estate)


@on("postgres")
@pytest.mark.parametrize("dialect", ["tsql", "postgres"])
def test_a_key_from_a_column_with_another_collation_loads(estate, dialect):
    estate.configure(dialect=dialect)
    estate.query("exec('create schema Feed')")
    odd_table(estate, 'town varchar(9) collate "POSIX", note text collate "POSIX"', ["'Malmö', 'a'"])
    body = 'select town, note from "Feed"."Odd"'
    estate.table("Core.Town", "Dependencies: []\nPrimary key: town\nUnique keys: [note]\nHistory: true", body)
    estate.build()
    assert estate.loaded("Core.Town") == (1, 1, 0, 0, 0)
    estate.native("""update "Feed"."Odd" set note = 'b'""")
    assert estate.loaded("Core.Town") == (1, 0, 1, 0, 0)


@on("duckdb")
@reading("sqlserver")
def test_a_type_that_the_driver_cannot_read_is_refused_at_build(estate, other):
    other.feed("Odd", "id int, anything sql_variant")
    declare(estate)
    with pytest.raises(weaver.WeaverError, match='has the sql_variant column "anything"'):
        weaver.build()
    declare(estate, "Columns: [id]")
    estate.build()


@reading("postgres")
def test_two_columns_that_differ_only_by_case_both_load(estate, other):
    odd_table(other, '"Code" int, code int', ["1, 20", "2, 10"])
    declare(estate)
    with pytest.raises(weaver.WeaverError, match="List them, and rename one with As"):
        weaver.build()
    declare(estate, "Columns: {Code: , code: {As: Old code}}", "Natural key: code", "Static filter: Code = 1")
    estate.build()
    load_all(estate)
    assert estate.query("select Code, [Old code] from Core.Odd") == [(1, 20)]


@reading("postgres", "duckdb", "sqlserver")
@on("duckdb")
def test_rows_cross_in_batches_of_bounded_size(estate, other, monkeypatch):
    other.feed("Odd", "n int, note varchar(max)", ", ".join(f"({n}, replicate('x', 4000))" for n in range(9)))
    if other.engine == "duckdb":  # it starts a new file only after a chunk of rows
        other.query(
            "insert into Feed.Odd select a.n, a.note from Feed.Odd a, Feed.Odd b, Feed.Odd c, Feed.Odd d"
        )
    declare(estate)
    estate.build()
    sizes = []
    monkeypatch.setattr(batches, "BATCH_BYTES", 10_000)
    monkeypatch.setattr("weaver.run.extracts.typed_rows", _noting_sizes(sizes))
    [(count,)] = other.query("select count(*) from Feed.Odd")
    assert estate.loaded("Core.Odd")[0] == count
    assert len(sizes) >= 3
    assert max(sizes) < 4000 * count / 2


def _noting_sizes(sizes):
    def noted(file, *more):
        sizes.append(file.stat().st_size)
        return typed_rows(file, *more)

    return noted


def test_text_that_an_earlier_release_inferred_too_narrow_is_widened_and_nothing_is_reset(
    estate, monkeypatch
):
    estate.feed("Odd", "id int, town nvarchar(5)", "(1, N'Lund')")
    keys = "Dependencies: []\nPrimary key: town\nIncremental: true"
    estate.table("Core.Town", keys, "select id, town from Feed.Odd")
    estate.table(
        "Core.Log",
        "Incremental: true",
        "select town from Core.Town where [Row update datetime] > {{DELTA_CUTOFF}}",
    )
    with as_format_5(monkeypatch) as earlier:
        earlier.setattr("weaver.building.compile.compiler.inferred", lambda type, **_: storable(type))
        estate.build()
    load_all(estate)
    assert types(estate, "Core.Town")["town"] == "varchar(5)"

    done = work(estate.build())
    assert (done["Core.Town"][0], done["Core.Log"][0]) == ("alter", "alter")
    assert not is_reset(estate, "Core.Town")
    estate.query("insert into Feed.Odd values (2, N'Malmö')")
    assert estate.loaded("Core.Town") == (2, 1, 0, 0, 0)
    assert estate.query("select town from Core.Log order by 1") == [("Lund",), ("Malmö",)]
