"""The catalogue, the targets and the configuration are held against each other."""

import shutil

import pytest

import weaver
from tests.support.building import SACKS, add_bakery, feed_sacks, header, load_all, rows
from tests.support.estate import on

pytestmark = pytest.mark.copies_files


def copy(estate, name):
    """A copy of a Warehouse, as a restore under another name would make."""
    if estate.engine == "duckdb":
        shutil.copy(estate.folder / f".weaver/{name}.duckdb", estate.folder / f".weaver/{name}Copy.duckdb")
    else:
        estate.server.close_idle()
        with estate.server.session("postgres") as session:
            session.run(
                f'drop database if exists "{name}Copy"', f'create database "{name}Copy" template "{name}"'
            )
    return f"{name}Copy"


@on("duckdb", "postgres")
def test_a_copied_catalogue_never_reaches_the_originals_targets(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.build()
    load_all(estate)
    estate.query("delete from Feed.Sack where Id = 1")
    catalogue, target = copy(estate, estate.catalogue), copy(estate, estate.target)
    estate.configure(catalogue=f"Warehouse/{catalogue}", targets={"Warehouse/Mill": target})

    for command in (
        "load --reload",
        "test",
        "health",
        "doctor",
        "wipe --yes",
        "bookmark set Grain.Sack --to 2020-01-01",
    ):
        result = estate.cli(*command.split())
        assert (result.exit_code, f"was built as Warehouse/{estate.catalogue}" in result.output) == (
            1,
            True,
        ), command
    estate.build()
    load_all(estate, reload=True)
    assert (rows(estate, "Grain.Sack"), rows(estate, "Grain.Sack", target)) == (2, 1)


@on("duckdb")
def test_a_build_of_one_item_in_a_copy_forgets_the_others(estate):
    estate.table("Grain.One", "", "select 1 as Id")
    bakery = add_bakery(estate, {"Mill.One": "Grain.One"})
    estate.table("Bread.Loaf", "", "select 1 as Id", item="Bakery")
    estate.build()
    estate.configure(catalogue=f"Warehouse/{copy(estate, estate.catalogue)}")
    estate.build(items="Warehouse/Mill=Warehouse/MillDev")
    load_all(estate)
    assert (
        rows(estate, "Grain.One", "MillDev"),
        rows(estate, "Grain.One"),
        rows(estate, "Bread.Loaf", bakery),
    ) == (1, 0, 0)


def test_an_item_that_is_installed_elsewhere_than_configured_loads_with_a_warning(estate):
    estate.table("Grain.One", "", "select 1 as Id")
    elsewhere = estate.warehouse("MillDev")
    estate.build(items=f"Warehouse/Mill=Warehouse/{elsewhere}")
    assert [(each.severity, each.code) for each in load_all(estate).messages] == [
        ("warning", "target_mismatch")
    ]
    assert f"installed in Warehouse/{elsewhere}" in estate.cli("runs", "show").stdout
    assert [each.code for each in weaver.health().findings] == ["target_mismatch"]

    estate.build()
    assert load_all(estate).messages == []
    assert weaver.health().is_healthy
