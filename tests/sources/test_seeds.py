"""Small tables that Build fills from CSV files in the project."""

from decimal import Decimal

import pytest

import weaver
from tests.support.building import assert_settled, is_reset, load_all, refusals, relations, work
from tests.support.estate import node_of, on

SEED = "Warehouse/Mill/seeds/Ref.Crop"


def crops(estate, name="Ref.Crop"):
    return estate.query(f"select Code, Name from {name} order by Code")


def test_build_fills_a_seed_and_fills_it_again_when_its_file_changes(estate):
    estate.write(f"{SEED}.csv", "Code,Name\n01,Råg\n02,Oats\n")
    estate.write(f"{SEED}.yml", "Description: Crops.\nPrimary key: Code\nSchema: {Code: varchar(2), Name: }")
    new = "select Code, Name from Ref.Crop where [Row update datetime] > {{DELTA_CUTOFF}}"
    estate.table("Mart.Log", "Incremental: true", new)
    estate.build()
    assert crops(estate) == [("01", "Råg"), ("02", "Oats")]
    assert node_of(load_all(estate), "Ref.Crop").status == "skipped"
    assert_settled(estate)

    estate.write(f"{SEED}.csv", "Code,Name\n01,Råg\n03,Corn\n")
    assert work(estate.build()) == {"Ref.Crop": ["reset"]}
    assert crops(estate) == [("01", "Råg"), ("03", "Corn")]
    assert not is_reset(estate, "Mart.Log")
    assert estate.loaded("Mart.Log") == (1, 1, 0, 0, 0)
    assert weaver.health().load.findings == []


@on("duckdb")
def test_a_seed_needs_no_header_and_goes_with_its_file(estate):
    (estate.folder / "Warehouse/Mill/seeds").mkdir()
    (estate.folder / f"{SEED}.csv").write_bytes("Code,Name,Price\r\n007,Rye,1.5\r\n".encode("utf-16"))
    assert "fill" in estate.cli("build").output
    assert estate.query("select Code, Price from Ref.Crop") == [("007", Decimal("1.5"))]
    assert "Source file" not in str(relations(estate))
    estate.write(f"{SEED}.csv", "Code,Name,Price\n7,Rye,free\n")
    estate.build()
    assert estate.query("select Code, Price from Ref.Crop") == [(7, "free")]
    (estate.folder / f"{SEED}.csv").unlink()
    estate.build(allow_drop="Ref.Crop")
    assert relations(estate) == {}


@on("duckdb")
def test_a_bad_seed_fails_every_build_until_it_is_corrected(estate):
    estate.write(f"{SEED}.csv", "Code;Name\n1;Rye\nx;Oats\n")
    with pytest.raises(weaver.WeaverError, match=r'Ref.Crop.csv:1: .*Add Delimiter: ";"'):
        weaver.build()
    estate.write(f"{SEED}.yml", 'Delimiter: ";"\nColumns: {Code: int, Name: varchar(9)}')
    for _ in range(2):
        assert "Ref.Crop.csv line 3, Code (x) is no int" in refusals()["Ref.Crop"]
    estate.write(f"{SEED}.csv", "Code;Name\n1;Rye\n")
    estate.build()
    assert crops(estate) == [(1, "Rye")]


@on("duckdb")
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("seeds/crops.csv", "must be Schema.Object"),
        ("seeds/Ref.Crop.xlsx", 'A seed is a file "seeds/Schema.Object.csv"'),
        ("Seeds/Ref.Crop.csv", "A seed is a file"),
        ("seeds/more/Ref.Crop.csv", "A seed is a file"),
        ("seeds/Ref.Crop.yml", "There is no Ref.Crop.csv beside it"),
    ],
)
def test_a_file_that_is_not_quite_a_seed_is_not_ignored(estate, name, said):
    estate.write(f"Warehouse/Mill/{name}", "Description: a")
    with pytest.raises(weaver.WeaverError, match=said):
        weaver.check()


@on("duckdb")
@pytest.mark.parametrize(
    ("content", "said"), [("", "is empty"), ("Code,Name\nx,Rye\n2\n", "line 3 has 1 field")]
)
def test_a_broken_seed_leaves_its_table_as_it_was(estate, content, said):
    estate.write(f"{SEED}.csv", "Code,Name\n1,Rye\n")
    estate.build()
    estate.write(f"{SEED}.csv", content)
    with pytest.raises(weaver.WeaverError, match=said):
        weaver.build(allow_drop="Ref.Crop")
    assert crops(estate) == [(1, "Rye")]
