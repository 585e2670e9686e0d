"""Several items, shortcuts, targets and adoption."""

import pytest

import weaver
from tests.support.building import (
    SACKS,
    add_bakery,
    assert_settled,
    feed_sacks,
    header,
    is_reset,
    load_all,
    refusals,
    relations,
    rows,
    types,
    work,
)
from tests.support.estate import on

across_databases = on("duckdb", "sqlserver")
KEYED = "Primary key: Id\nIncremental: true"


def allow_reading(estate, *schemas):
    """Babelfish checks a view's reads in another database as that database's guest."""
    for schema in schemas if estate.engine == "sqlserver" else ():
        estate.query(f"grant select on schema::[{schema}] to public")


def two_items(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    bakery = add_bakery(estate, {"Mill.Sack": "Grain.Sack"})
    estate.table("Bread.Flour", KEYED, "select Id, Crop from Mill.Sack", item="Bakery")
    estate.build(items="Warehouse/Mill")
    allow_reading(estate, "Grain")
    estate.build()
    load_all(estate)
    return bakery


@across_databases
def test_a_shortcut_follows_its_source_through_a_change_of_shape(estate):
    bakery = two_items(estate)
    estate.table("Grain.Sack", header(Id="int", Crop="varchar(20)", Kilos="int"), "select * from Feed.Sack")
    estate.build()
    allow_reading(estate, "Grain")
    assert types(estate, "Mill.Sack", bakery) == {"Id": "int", "Crop": "varchar(20)", "Kilos": "int"}
    assert (is_reset(estate, "Bread.Flour"), rows(estate, "Bread.Flour", bakery)) == (True, 2)
    load_all(estate)
    assert_settled(estate)


@on("duckdb")
def test_an_item_that_is_built_later_learns_of_a_change_and_of_a_rename(estate):
    bakery = two_items(estate)
    estate.table("Grain.Sack", header(Id="bigint", Crop="varchar(10)"), f"{SACKS} where Id > 0")
    assert list(work(estate.build(items="Warehouse/Mill"))) == ["Grain.Sack"]
    assert (is_reset(estate, "Bread.Flour"), rows(estate, "Mill.Sack", bakery)) == (False, 2)
    estate.build(items="Warehouse/Bakery")
    assert is_reset(estate, "Bread.Flour")
    load_all(estate)

    renamed = header("Former names: {Kind: Crop}", Id="bigint", Kind="varchar(10)")
    estate.table("Grain.Sack", renamed, "select Id, Crop as Kind from Feed.Sack where Id > 0")
    estate.table("Bread.Flour", KEYED, "select Id, Kind from Mill.Sack", item="Bakery")
    estate.build(items="Warehouse/Mill")
    assert work(estate.build(items="Warehouse/Bakery")) == {
        "Mill.Sack": ["replace"],
        "Bread.Flour": ["rename"],
    }

    weaver.wipe("Warehouse/Mill")
    feed_sacks(estate)
    assert work(estate.build())["Bread.Flour"] == ["reset"]


@on("postgres")
def test_postgres_refuses_a_shortcut_into_another_database_and_points_to_sources(estate):
    estate.view("Grain.One", "select 1 as Id")
    add_bakery(estate, {"Mill.One": "Grain.One"})
    with pytest.raises(weaver.MetadataError, match=r"shortcuts.yml:2: .*cannot read .* with a Source"):
        weaver.build()
    assert relations(estate) == {}


def test_the_catalogue_can_be_a_target_and_a_physical_shortcut_needs_no_declaration(estate):
    estate.target = estate.catalogue
    estate.configure(targets={"Warehouse/Mill": estate.target})
    estate.server.create(estate.target)
    feed_sacks(estate)
    estate.write(
        "Warehouse/Mill/shortcuts.yml",
        f"physical:\n  Warehouse/Mill/In.Sack: Warehouse/{estate.target}/Feed.Sack",
    )
    estate.table("Grain.Sack", KEYED, "select Id, Crop from [In].Sack")
    views = ("Installation", "Log", "Bookmark", "LoadStatus", "LoadStatistic", "TestStatus")
    for view in views:
        estate.view(f"Seen.{view}", f"select [Row insert datetime] as Stamp from [_].[{view}]")
    estate.build()
    assert estate.loaded("Grain.Sack") == (2, 2, 0, 0, 0)
    assert [rows(estate, f"Seen.[{view}]") for view in views] == [2, 1, 1, 7, 1, 0]
    assert_settled(estate)


@on("duckdb")
def test_a_body_reads_the_catalogue_from_its_own_target(estate):
    views = ("Installation", "Log", "Bookmark", "LoadStatus", "LoadStatistic", "TestStatus")
    estate.table(
        "Seen.Counts", "", " union all ".join(f"select count(*) as N from _.{view}" for view in views)
    )
    estate.build()
    load_all(estate)
    assert sorted(estate.query("select N from Seen.Counts")) == [(0,), (0,), (0,), (1,), (1,), (2,)]


@on("duckdb", "postgres")
def test_an_item_bound_to_another_target_leaves_the_first_alone_and_adopts_it_on_return(estate):
    rye = "select 1 as Id, cast('Rye' as varchar(10)) as Crop"
    estate.table("Grain.Sack", header(), rye)
    estate.build()
    load_all(estate)

    spare = estate.warehouse("Spare")
    estate.table("Grain.Sack", header(incremental=False), rye.replace("1", "2", 1))
    assert work(estate.build(items=f"Warehouse/Mill=Warehouse/{spare}")) == {"Grain.Sack": ["create"]}
    assert is_reset(estate, "Grain.Sack")
    assert load_all(estate).nodes[0].physical_target == f"Warehouse/{spare}"

    # Full in the other target, which says nothing of the rows in this one.
    estate.table("Grain.Sack", header(incremental=False, Id="int"), "select 2 as Id")
    assert list(refusals()) == ["Grain.Sack"]
    estate.table("Grain.Sack", header(), rye.replace("1", "2", 1))
    assert work(estate.build()) == {"Grain.Sack": ["adopt"]}
    assert (is_reset(estate, "Grain.Sack"), rows(estate, "Grain.Sack")) == (True, 1)
    assert_settled(estate)


@on("duckdb")
@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["Warehouse/Mil"], 'no folder Warehouse/Mil. Did you mean "Mill"'),
        (["Warehouse/Mill=Warehouse/Bakery", "Warehouse/Bakery"], "would share the target"),
        (["Warehouse/Bakery"], "Grain.One does not exist|has no target"),
        (["Mill"], "Write it as Warehouse/Name"),
        (["Warehouse/Mill=Warehouse/main"], "keeps the name"),
    ],
)
def test_a_wrong_item_is_refused_before_any_file_is_made(estate, items, message):
    estate.view("Grain.One", "select 1 as Id")
    add_bakery(estate, {"Mill.One": "Grain.One"})
    with pytest.raises(weaver.WeaverError, match=message):
        weaver.build(items=items)
    assert not (estate.folder / ".weaver").exists()


def test_tables_that_weaver_made_are_adopted_with_their_rows(estate):
    estate.server.create(estate.target)
    estate.feed(
        "Sack",
        "Id int, Crop varchar(10), Changed datetime2(6)",
        "(1, 'Rye', '2020-01-01'), (2, 'Oats', '2022-01-01')",
    )
    audit = ", ".join(
        f"[Row {verb} datetime] datetime2(6) not null" for verb in ("insert", "update", "delete")
    )
    stamps = "'2021-01-01', '2021-01-01', '9999-12-31 23:59:59.999999'"
    estate.query("create schema Grain")
    estate.query(
        f"""create table Grain.Sack (Id int not null, Crop varchar(10), {audit},
            [Row signature] varbinary(32) not null);
        create table Grain.Diary (Id int, Crop varchar(10), {audit});
        insert into Grain.Sack values (7, 'Teff', {stamps}, 0x00);
        insert into Grain.Diary values (1, 'Rye', {stamps})"""
    )
    estate.query("create view Grain.Stock as select Id from Grain.Sack")
    estate.table("Grain.Sack", header(), SACKS)
    estate.table("Grain.Diary", header(key=None), SACKS + " where Changed > {{DELTA_CUTOFF}}")
    estate.view("Grain.Stock", "select Id from Grain.Sack")

    assert "adopt" in work(estate.build())["Grain.Sack"]
    load_all(estate)
    assert estate.query("select Id from Grain.Stock order by 1") == [(1,), (2,), (7,)]
    assert estate.query("select Id from Grain.Diary order by 1") == [(1,), (2,)]
    assert_settled(estate)


def test_programmables_can_be_run_and_other_kinds_of_item_are_reported(estate):
    path = "Warehouse/Mill/programmables/Grain.Weigh.sql"
    estate.write(path, "create or alter procedure [Grain].[Weigh] as select 1 as Kilos")
    estate.write("Lakehouse/Silo/Tables/Grain.Heap.py", "")
    estate.view("Grain.One", "select 1 as Id")
    warnings = estate.build().warnings
    assert "Lakehouse/Silo is not built" in warnings[0]
    assert_settled(estate)
    if estate.engine != "sqlserver":
        assert "Kilos" in estate.cli("query", f"Warehouse/{estate.target}", "exec Grain.Weigh").output
        return
    estate.write(path, "create or alter procedure [Grain].[Weigh] as select 2 as Kilos")
    estate.build()
    assert estate.query("exec Grain.Weigh") == [(2,)]
    estate.write(path, "create or alter procedure [Grain].[Weigh] as select from from")
    assert [each["source"] for each in weaver.build().errors] == [path]
    (estate.folder / path).unlink()
    estate.build()
    assert estate.query("select object_id('Grain.Weigh')") == [(None,)]


@on("duckdb")
def test_a_view_can_read_a_schema_that_is_named_like_a_warehouse(estate):
    estate.table("Mill.One", "", "select 1 as Id")
    estate.view("Mill.Seen", "select Id from Mill.One where 'it''s' <> ''")
    estate.build()
    load_all(estate)
    assert rows(estate, "Mill.Seen") == 1
