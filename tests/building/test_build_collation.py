"""`collation: case-insensitive`, from Build to the rows of a load."""

import pytest

import weaver
from tests.support.building import assert_settled, header, is_reset, load_all
from tests.support.estate import node_of, on
from tests.support.mirrors import deliver, mill

translated = on("duckdb", "postgres")
PRICES = header(key="Crop", Crop="varchar(10)", Grade="varchar(10)")


def ignore_case(estate):
    estate.configure(collation="case-insensitive")


def totals(estate, table="Grain.Total"):
    return estate.query(f"select lower(Crop), Kilos from {table} order by 1, 2")


def test_an_auto_table_gathers_every_spelling_of_a_changed_group(estate):
    ignore_case(estate)
    mill(estate)
    estate.query(
        "insert Feed.Sack values " + ", ".join(f"({id}, 'Pea', 1, '2020-01-01')" for id in range(7, 15))
    )
    estate.build()
    load_all(estate)
    deliver(estate, 4, "RYE", 45)
    assert node_of(load_all(estate), "Grain.Total").refresh == "changes"
    assert totals(estate) == [("oats", 25), ("pea", 8), ("rye", 70)]
    estate.query("update Feed.Sack set Crop = 'oATS', Changed = sysutcdatetime() where Id = 4")
    load_all(estate)
    assert totals(estate) == [("oats", 70), ("pea", 8), ("rye", 25)]
    assert_settled(estate)


def test_keys_ignore_case_and_other_values_keep_it(estate):
    ignore_case(estate)
    estate.feed("Price", "Crop varchar(10), Grade varchar(10)", "('Rye', 'fine')")
    estate.table("Grain.Price", f"History: true\n{PRICES}", "select Crop, Grade from Feed.Price")
    estate.build()
    load_all(estate)
    estate.query("update Feed.Price set Crop = 'RYE', Grade = 'FINE'")
    assert estate.loaded("Grain.Price") == (1, 0, 1, 0, 0)
    assert estate.query("select Crop, Grade from Grain.Price") == [("Rye", "FINE")]
    assert estate.query("select Version, Grade from Grain.Price_History order by 1") == [
        (1, "fine"),
        (2, "FINE"),
    ]
    estate.query("insert Feed.Price values ('rye', 'coarse')")
    assert node_of(estate.load(), "Grain.Price").rows.rows_rejected > 0


@translated
def test_changing_the_collation_loads_again_under_the_new_one(estate):
    mill(estate)
    deliver(estate, 4, "RYE", 45)
    estate.build()
    load_all(estate)
    assert totals(estate) == [("oats", 25), ("rye", 25), ("rye", 45)]
    ignore_case(estate)
    estate.build()
    assert is_reset(estate, "Grain.Total")
    load_all(estate)
    assert totals(estate) == [("oats", 25), ("rye", 70)]
    estate.configure(collation="case-sensitive")
    estate.build()
    load_all(estate)
    assert totals(estate) == [("oats", 25), ("rye", 25), ("rye", 45)]


@translated
def test_stored_keys_that_would_become_one_are_not_dropped_without_consent(estate):
    estate.feed("Price", "Crop varchar(10), Grade varchar(10)", "('Rye', 'fine'), ('RYE', 'coarse')")
    estate.table("Grain.Price", PRICES, "select Crop, Grade from Feed.Price")
    estate.build()
    load_all(estate)
    ignore_case(estate)
    result = weaver.build()
    assert "differ only by case" in str(result.errors)
    assert estate.query("select count(*) from Grain.Price") == [(2,)]


@on("sqlserver")
def test_build_and_doctor_warn_where_the_database_disagrees(estate):
    estate.view("Grain.One", "select 1 as Id")
    assert "collation" not in str(estate.build().warnings)
    estate.configure(collation="case-sensitive")
    assert "collation: case-insensitive" in str(estate.build().warnings)
    assert "collation: case-insensitive" in estate.cli("doctor").output


@on("duckdb")
def test_the_setting_is_refused_for_bodies_that_run_as_written(estate):
    estate.configure(dialect="duckdb", collation="case-insensitive")
    with pytest.raises(weaver.WeaverError, match="collation is for T-SQL"):
        weaver.build()
