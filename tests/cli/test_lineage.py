"""`weaver lineage` and `weaver sql`."""

from pathlib import Path

import pytest

from tests.support.estate import on
from weaver.operations.init import copy_example


@pytest.fixture
def cinema(run, tmp_path):
    copy_example("cinema", tmp_path)


def test_declared_shapes_are_traced_and_previewed_without_connecting(run, run_json, cinema):
    result = run("lineage", "Sales.Takings", "--connection", "not a connection")
    assert result.stderr == ""
    assert "\nDownstream\n  Sales.Chart\n" in result.stdout
    assert "Sales.Hall" not in result.stdout
    assert (
        "  Takings\n"
        "    from    Core.Film[Price], Sales.Booking[Seats]\n"
        "    origin  Warehouse/BoxOffice/Till.Booking[Seats], Warehouse/BoxOffice/Till.Film[Price]\n"
    ) in result.stdout
    assert "Sales.Hall  (table)\n  ← Sales.Booking\n" in run("lineage").stdout
    assert run("lineage", "--format", "json").stdout == run("lineage", "--json").stdout

    assert "merge" in run("sql", "Sales.Booking", "--dialect", "fabric").stdout.lower()
    assert not Path(".weaver").exists()


def test_a_flowchart_has_only_the_objects_relatives_and_its_labels_stay_text(run, cinema):
    header = '/*\nView ID: Sales.A"]-->B\nDescription: Odd.\nLineage: Odd.\n*/\n'
    Path('Warehouse/Cinema/Sales.A"]-->B.sql').write_text(header + "select Hall from Sales.Hall")
    assert run("lineage", "Sales.Hall", "--format", "mermaid").stdout.splitlines() == [
        "flowchart LR",
        '  n0("Feed.Booking")',
        '  n1["Sales.Booking"]',
        '  n2["Sales.Hall"]',
        '  n3("Sales.A#34;#93;--#62;B")',
        '  n4[("Warehouse/BoxOffice/Till.Booking")]',
        "  n4 --> n0",
        "  n0 --> n1",
        "  n1 --> n2",
        "  n2 --> n3",
        "  style n2 stroke-width:3px",
    ]


@on("duckdb")
def test_undeclared_columns_come_from_the_connection_or_are_warned_of(estate, run, run_json):
    estate.write("Warehouse/Mill/sources/Yard.Sack.yml", "Source ID: Yard.Sack\nFrom: Feed.Sack")
    estate.write("Warehouse/Mill/datasets/Core.Sack.yml", "Dataset ID: Core.Sack\nSources: [Yard.Sack]")
    unread = run("lineage", "Core.Sack")
    assert "warning: Some columns are not traced." in unread.stderr
    assert "Raw.Yard_Sack" in unread.stdout

    estate.feed("Sack", "Crop varchar(9)")
    report = run_json("lineage", "Core.Sack")
    assert report["upstream"][-1] == "Feed.Sack"
    assert report["objects"][-1]["origins"] == {"Crop": ["Feed.Sack[Crop]"]}
