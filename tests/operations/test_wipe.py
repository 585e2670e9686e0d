"""`weaver wipe`."""

import pytest

import weaver
from tests.support.building import is_reset, load_all, relations, rows
from tests.support.estate import on
from weaver.engines.inventory import Inventory


def two_targets(estate):
    bakery = estate.warehouse("Bakery")
    estate.configure(targets=estate.settings["targets"] | {"Warehouse/Bakery": bakery})
    for item, schema in (("Mill", "Grain"), ("Bakery", "Bread")):
        estate.table(f"{schema}.One", "Prohibit rebuild: true\nIdentity: Row key", "select 1 as Id", item)
        estate.view(f"{schema}.Seen", f"select Id from {schema}.One", item=item)
    estate.build()
    load_all(estate)
    return bakery


def held(estate, warehouse):
    return Inventory(estate.server).relations(warehouse)


def test_one_target_is_emptied_and_forgotten_then_all_and_each_can_be_built_again(estate):
    bakery = two_targets(estate)
    target = f"Warehouse/{estate.target}"
    for wrong in ("Warehouse/Mil", target.replace("Mill", "mill")):
        with pytest.raises(weaver.WeaverError, match=r"(?i)mil"):
            weaver.wipe([target, wrong])
    planned = weaver.wipe(target, dry_run=True).to_mapping()
    assert (rows(estate, "Grain.Seen"), is_reset(estate, "Grain.One")) == (1, False)

    report = weaver.wipe(target).to_mapping()
    assert report == planned | {"dry_run": False}
    assert list(report) == ["workspace", "plan", "items", "unbound", "dry_run"]
    assert [(each["outcome"], each["catalogue"], each["unbound"]) for each in report["items"]] == [
        ("emptied", False, True),
        ("preserved", True, False),
    ]
    assert (held(estate, estate.target), estate.bookmark("Grain.One")) == ([], None)
    assert [node.logical_id for node in load_all(estate).nodes] == ["Warehouse/Bakery/Bread.One"]
    assert rows(estate, "[_].[Log]", estate.catalogue) == 3
    estate.build()
    assert is_reset(estate, "Grain.One")

    weaver.wipe()
    assert [held(estate, name) for name in (estate.target, bakery, estate.catalogue)] == [[], [], []]
    estate.build()
    assert estate.loaded("Grain.One") == (1, 1, 0, 0, 0)


@on("duckdb")
def test_a_catalogue_that_is_also_the_wiped_target_goes_on_serving_the_others(estate):
    estate.target = estate.catalogue
    estate.configure(targets={"Warehouse/Mill": estate.target})
    two_targets(estate)
    weaver.wipe(f"Warehouse/{estate.target}")
    assert (relations(estate), estate.bookmark("Grain.One")) == ({}, None)
    assert weaver.health().is_healthy
    estate.build()
    assert estate.loaded("Grain.One") == (1, 1, 0, 0, 0)


@on("duckdb")
def test_nothing_is_wiped_without_a_yes_or_when_the_catalogue_is_misnamed(estate):
    estate.view("Grain.One", "select 1 as Id")
    estate.build()
    assert "--yes" in estate.cli("wipe").stderr
    assert "needs the targets" in estate.cli("wipe", "--unbind", "--yes").stderr
    assert "preserved" in estate.cli("wipe", "--yes", "--catalogue", "Warehouse/Mill").stdout
    assert rows(estate, "Grain.One") == 1
