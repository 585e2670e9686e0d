"""The configuration's `variables` and `defaults`."""

from datetime import date, datetime
from decimal import Decimal

import pytest

import weaver
from tests.support.building import SACKS, assert_settled, feed_sacks, header, load_all, work
from tests.support.datasets import dataset, source
from tests.support.estate import on
from weaver.operations.check import open_project


def configure(estate, text):
    lines = [f"{key}: {value}" for key, value in estate.settings.items()]
    estate.write("workspace-config.yml", "\n".join([*lines, text]))


def test_a_variable_is_a_value_of_the_type_that_it_is_written_in(estate):
    values = {
        "First day": ("2024-02-29", date(2024, 2, 29)),
        "Opening": ("2024-02-29T07:30:00+01:00", datetime(2024, 2, 29, 6, 30)),
        "Floor": ("-3", -3),
        "Rate": ("0.10", Decimal("0.10")),
        "Is live": ("true", True),
        "Country": ("NO", "NO"),
        "Agent": ("007", "007"),
        "Year": ("'2024'", "2024"),
        "Motto": ("\"Zoë's'); drop table x -- {Floor}\"", "Zoë's'); drop table x -- {Floor}"),
    }
    configure(estate, "variables:\n" + "".join(f"  {name}: {text}\n" for name, (text, _) in values.items()))
    columns = ", ".join(f"{{{{{name}}}}} as [{name}]" for name in values)
    estate.view("Grain.Given", f"select {columns}, 1-{{{{floor}}}} as Four, {{{{ first_day }}}} as Day")
    estate.build()
    [found] = estate.query("select * from Grain.Given")
    assert found == (*(value for _, value in values.values()), 4, date(2024, 2, 29))


@on("duckdb")
def test_a_changed_variable_changes_only_the_definitions_that_use_it(estate):
    feed_sacks(estate)
    estate.table("Grain.Heavy", header(), f"{SACKS} where Kilos > {{{{Limit}}}}")
    estate.table("Grain.Chosen", header(), f"{SACKS} where Crop in ({{{{Crops}}}}) -- {{{{Limit}}}}")
    estate.table("Grain.Checked", header("Checks: {Is light: 'Id < {{Limit}}'}"), SACKS)
    source(
        estate,
        "Barn.Sack",
        "Feed.Sack",
        "Static filter: Kilos > {{Limit}}",
        "Raw table: false",
        "Natural key: Id",
    )
    dataset(estate, "Core.Sack", "Barn.Sack", "Derive: {Over: 'Kilos - {{Limit}}'}")
    configure(estate, "variables: {Limit: 22, Crops: [Rye, Teff], Unused: 1}")
    estate.build()
    load_all(estate)
    assert estate.query("select Crop from Grain.Chosen") == [("Rye",)]
    assert estate.query("select Crop, [Over] from Core.Sack") == [("Oats", 3)]

    configure(estate, "variables: {Limit: 22, Crops: [Rye, Teff], Unused: 2}")
    assert_settled(estate)
    configure(estate, "variables: {Limit: 10, Crops: [Rye, Teff]}")
    assert work(estate.build()) == {
        "Grain.Heavy": ["reset"],
        "Grain.Checked": ["install"],
        "Stage.Core_Sack": ["replace"],
        "Core.Sack": ["reset"],
    }
    load_all(estate)
    assert estate.query("select count(*) from Grain.Heavy") == [(2,)]


@on("duckdb")
@pytest.mark.parametrize(
    ("settings", "body", "message"),
    [
        ("variables: {Limit: 1}", "{{Limt}}", r'One.sql:7: \{\{Limt\}\} is not a variable .* mean "Limit"'),
        (
            "variables: {Crop: Rye}",
            "'%{{Crop}}%'",
            "One.sql:7: .* cannot be part of a name or of a string",
        ),
        ("variables: {Crop: Rye}", "'{{Corp}}'", 'is not a variable .* mean "Crop"'),
        ("variables: {Crop: '{{DELTA_CUTOFF}}'}", "1", "would be taken for a placeholder"),
        ("variables: {Crop: Rye}", "[{{Crop}}]", "cannot be part of a name"),
        ("variables: {Day: 2024-02-30}", "1", "yml:4: variables > Day is no date"),
        ("variables: {Day: }", "1", "variables > Day has no value"),
        ("variables: {Codes: [1, 007]}", "1", "mixes values of several types"),
        ("variables: {Day: 1, day: 2}", "1", 'would be taken for "Day"'),
        ("variables: {delta cutoff: 1}", "1", "which loads fill in"),
        (
            "defaults:\n  Retries: 1\n  Timout: 1 hour",
            "1",
            'yml:6: "Timout" is not a known key. Did you mean',
        ),
        ("defaults: {Primary key: Id}", "1", '"Primary key" is not a known key'),
        ("defaults:\n  Grants: {control: [Ops]}", "1", 'yml:5: "control" is not a known key'),
    ],
)
def test_a_fault_names_its_place(estate, settings, body, message):
    configure(estate, settings)
    estate.view("Grain.One", f"select {body} as A")
    with pytest.raises(weaver.WeaverError, match=message):
        weaver.check()


@on("duckdb")
def test_a_default_stands_wherever_a_header_is_silent(estate):
    feed_sacks(estate)
    configure(estate, "defaults: {Retries: 2, Stability row threshold: 1, delete_percentage_threshold: 10}")
    estate.table("Grain.Guarded", header(incremental=False), SACKS)
    estate.table("Grain.Free", header("Stability row threshold: 9", "Retries: 0", incremental=False), SACKS)
    source(estate, "Barn.Sack", "Feed.Sack", "Natural key: Id")
    dataset(estate, "Core.Sack", "Barn.Sack")
    estate.view("Grain.Crops", "select Crop from Grain.Free")
    item = open_project(None).items["Mill"]
    assert (item.sources["Barn.Sack"].keys.retries, item.datasets["Core.Sack"].keys.retries) == (2, 2)
    estate.build()
    load_all(estate)
    estate.query("delete from Feed.Sack where Id = 1")
    report = estate.load(keep_going=True)
    failed = [node.logical_id.rpartition("/")[2] for node in report.nodes if node.status == "failed"]
    assert failed == ["Grain.Guarded", "Core.Sack"]
