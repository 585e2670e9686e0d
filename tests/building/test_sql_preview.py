"""`weaver sql`."""

import pytest

import weaver
from tests.support.building import SACKS, feed_sacks, files, header
from tests.support.estate import on
from weaver.basics.identity import ObjectId
from weaver.catalogue.definitions import PROGRAM, read_programs
from weaver.engines.listing import listing
from weaver.operations.scope import find_scope
from weaver.operations.sql import preview

SOURCE = """
    Source ID: Farm.Sack
    Description: Sacks.
    From: Feed.Sack
    Natural key: Id
    Columns: {Id: int, Crop: varchar(10), Changed: datetime2(6)}
    Increment filter: Changed >= {{DELTA_CUTOFF}}
"""
DATASET = """
    Dataset ID: Grain.Bag
    Description: Bags.
    Sources: [Farm.Sack]
    Incremental strategy: merge
    Handle deletes: true
    Surrogate key: Bag key
    Derive: {Twice: Id * 2}
"""


def shown(name, dialect=None):
    return preview(find_scope(), name, dialect)


def statements(text):
    return [line for line in text.splitlines() if line.strip() and not line.strip().startswith("--")]


def test_it_is_what_build_installs(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", "Primary key: Id\nDependencies: []", SACKS)
    text = shown("Grain.Sack")
    estate.build()
    if estate.engine == "sqlserver":
        installed = estate.query(
            "select definition from sys.sql_modules where object_id = object_id('_.[Load Grain.Sack]')"
        )[0][0]
    else:
        id = ObjectId("Mill", "Grain", "Sack")
        program = PROGRAM.decode(read_programs(find_scope().catalogue, [id])[id])
        installed = listing(estate.server.dialect, program.steps)
    assert statements(text) == statements(installed)


@on("duckdb")
def test_every_kind_of_object_is_shown_in_every_dialect_with_no_database(estate, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "cracked black")
    estate.table("Grain.Sack", header(), SACKS)
    estate.view("Grain.Stock", "select top 3 Id from Grain.Sack order by Id")
    estate.table("Grain.Ledger", "", "select Id from Grain.Stock")
    estate.document("Assumption", "Grain.Few", "", "select Id from Grain.Ledger")
    estate.write("Warehouse/Mill/shortcuts.yml", "physical: {Warehouse/Mill/Far.Sack: Warehouse/Farm/A.Sack}")
    estate.write("Warehouse/Mill/sources/Farm.Sack.yml", SOURCE)
    estate.write("Warehouse/Mill/datasets/Grain.Bag.yml", DATASET)
    before = files(estate)

    assert "create or alter procedure [_].[Load Grain.Sack]" in shown("Grain.Sack", "fabric")
    assert "create procedure [_].[Assumption Grain.Few]" in shown("Grain.Few", "sqlserver")
    assert "from [Farm].[A].[Sack]" in shown("Far.Sack", "fabric")
    assert "limit 3" in shown("Warehouse/Mill/Grain.Stock", "postgres")
    assert 'from "Mill"."Grain"."Stock"' in shown("Grain.Ledger")
    untranslated = shown("Grain.Sack")
    assert "cannot be translated here" in untranslated
    assert f"-- {SACKS}" in untranslated
    assert "= $fence" in untranslated

    for dialect in ("fabric", "sqlserver", "postgres", "duckdb"):
        text = shown("Farm.Sack", dialect)
        parts = [
            line.split("/")[2].split(",")[0] for line in text.splitlines() if line.startswith("-- Warehouse/")
        ]
        assert parts == ["Raw.Farm_Sack", "Stage.Grain_Bag", "Grain.Bag"]
        assert text == shown("Grain.Bag", dialect)
        assert "cracked black" not in text
        assert "\0" not in text
    assert files(estate) == before

    with pytest.raises(weaver.CommandError, match=r'Did you mean "Grain\.Sack"'):
        shown("Grain.Sacks")


@on("duckdb")
def test_a_declared_shape_needs_no_usable_connection(estate, monkeypatch):
    monkeypatch.setenv("WEAVER_CONNECTION", "not a connection")
    estate.table("Grain.Sack", header(), SACKS)
    assert "merge [Grain].[Sack]" in shown("Grain.Sack", "fabric")
