"""What Build does with tables, views and schemas that the project does not declare."""

import pytest

import weaver
from tests.support.building import (
    SACKS,
    add_bakery,
    assert_settled,
    feed_sacks,
    header,
    load_all,
    refusals,
    relations,
    remove,
    rows,
    work,
)
from tests.support.estate import on
from weaver.run.observer import Observer


def test_views_and_empty_tables_go_and_tables_with_rows_wait_for_consent(estate):
    feed_sacks(estate)
    for name in ("Grain.Sack", "Old.Loaded"):
        estate.table(name, header(), SACKS)
    estate.table("Spare.Empty", header(), f"{SACKS} where 1 = 0")
    estate.view("Spare.Stock", "select Id from Old.Loaded")
    estate.document("Assumption", "Spare.Named", "", "select Id from Spare.Stock")
    estate.build()
    load_all(estate)
    estate.query("create table Grain.Sack_Reject (Note int); insert into Grain.Sack_Reject values (1)")
    remove(estate, "Old.Loaded", "Spare.Empty", "Spare.Stock", "assumptions/Spare.Named")
    estate.table("Grain.Sack", header(), f"{SACKS} where Id > 0")

    warnings = estate.build().warnings
    assert [each.rpartition(": ")[2] for each in warnings] == [
        "--allow-drop Old.Loaded",
        "--allow-drop Grain.Sack_Reject",
    ]
    assert sorted(relations(estate)) == ["feed.sack", "grain.sack", "grain.sack_reject", "old.loaded"]
    assert estate.query("select case when schema_id('Spare') is null then 0 else 1 end") == [(0,)]
    for table in ("Bookmark", "LoadStatus", "TestStatus", "Registry", "TableDictionary", "TestDictionary"):
        about = f"select count(*) from [_].[{table}] where [Schema name] in ('Old', 'Spare')"
        assert estate.query(about, estate.catalogue) == [(0,)], table
    assert rows(estate, "[_].[Log]", estate.catalogue) == 3
    assert_settled(estate)

    result = estate.build(allow_drop=["old.loaded", "Grain.Sack_Reject", "Grain.Typo"])
    assert sorted(relations(estate)) == ["feed.sack", "grain.sack"]
    assert ["Grain.Typo" in each for each in result.warnings] == [True]


def test_what_no_build_made_goes_only_with_consent(estate):
    estate.view("Grain.One", "select 1 as Id")
    estate.build()
    for schema in ("Bi", "Planned"):
        estate.query(f"create schema {schema}")
    estate.query("create table Grain.Scratch (Id int)")
    estate.query("create view Bi.Mine as select Id from Grain.Scratch")
    estate.query("create view Bi.Upper as select Id from Bi.Mine")
    estate.view("Grain.Two", "select 2 as Id")
    foreign = ["bi.mine", "bi.upper", "grain.scratch"]  # Babelfish keeps a view's name in lower case
    assert [each.rpartition("--allow-drop ")[2].lower() for each in estate.build().warnings] == foreign
    assert len(relations(estate)) == 5

    estate.build(allow_drop=foreign)
    assert sorted(relations(estate)) == ["grain.one", "grain.two"]
    exists = "case when schema_id('{}') is null then 0 else 1 end"
    assert estate.query(f"select {exists.format('Bi')}, {exists.format('Planned')}") == [(0, 1)]


@on("postgres")
def test_a_change_that_someones_view_would_block_is_refused_in_the_plan_and_loads_go_on(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(incremental=False), SACKS)
    estate.view("Grain.Stock", "select Id from Grain.Sack")
    estate.build()
    estate.query("create view public.Mine as select Crop from Grain.Sack")
    estate.table("Grain.Sack", header(incremental=False, Id="bigint", Crop="varchar(20)"), SACKS)
    estate.build()  # PostgreSQL stores both lengths alike, and the view does not read Id

    estate.table("Grain.Sack", header(incremental=False, Id="bigint"), "select Id from Feed.Sack")
    assert "the view public.Mine reads it" in refusals(dry_run=True)["Grain.Sack"]
    estate.query("create view public.Ids as select Id from Grain.Sack")
    estate.table("Grain.Sack", header(incremental=False, Id="decimal(20)", Crop="varchar(20)"), SACKS)
    assert "cannot be altered while the view public.Ids" in refusals()["Grain.Sack"]
    load_all(estate)
    estate.query("drop view public.Ids")
    estate.build()


class Asked(Observer):
    def __init__(self, answer):
        self.answer, self.questions = answer, []

    def may_drop(self, tables):
        self.questions.append(dict(tables))
        return self.answer()


@on("duckdb")
def test_a_yes_at_the_prompt_covers_the_tables_that_were_shown_and_no_other(estate):
    estate.view("Grain.One", "select 1 as Id")
    estate.build()
    estate.query("create table Grain.[Shown's] (Id int); insert into Grain.[Shown's] values (1)")
    no = Asked(lambda: False)
    estate.build(session=no)
    estate.build(session=no, dry_run=True)
    assert [list(each.values()) for each in no.questions] == [[1]]

    estate.query("create table Grain.Filled (Id int)")
    estate.build(session=Asked(lambda: estate.query("insert into Grain.Filled values (1)") or True))
    assert sorted(relations(estate)) == ["grain.filled", "grain.one"]


@on("duckdb")
def test_a_table_that_fills_while_build_waits_for_its_turn_is_kept(estate, monkeypatch):
    from weaver.operations import build

    estate.view("Grain.One", "select 1 as Id")
    estate.table("Grain.Late", "", "select 1 as Id")
    estate.build()
    remove(estate, "Grain.Late")
    exclusive = build.exclusive

    def after_an_insert(*arguments):
        estate.query("insert into Grain.Late values (1, '2030-01-01', '2030-01-01', '2030-01-01')")
        return exclusive(*arguments)

    monkeypatch.setattr(build, "exclusive", after_an_insert)
    assert work(estate.build()) == {"Grain.Late": ["forget", "keep"]}


@on("duckdb")
def test_what_any_item_reads_is_never_pruned(estate):
    estate.view("Grain.One", "select 1 as Id")
    bakery = add_bakery(estate, {"Mill.One": "Grain.One"})
    estate.build()
    for name in ("ByShortcut", "BySource", "ByBody"):
        estate.feed(name, "Id int")
    estate.query("create schema Hidden")
    estate.query("create table Hidden.Under (Id int)")
    estate.query("create view Hidden.Top as select Id from Hidden.Under")
    estate.write(
        "Warehouse/Bakery/shortcuts.yml",
        f"physical:\n  Warehouse/Bakery/Mill.Fed: Warehouse/{estate.target}/Feed.ByShortcut",
    )
    estate.write(
        "Warehouse/Bakery/sources/Mill.Raw.yml",
        f"Source ID: Mill.Raw\nDescription: Raw.\nFrom: {estate.target}.Feed.BySource",
    )
    estate.view("Grain.Two", "select Id from Feed.ByBody union select Id from Hidden.Top", "Dependencies: []")
    remove(estate, "Grain.One")

    estate.build(items="Warehouse/Mill")
    assert len(relations(estate)) == 7
    assert rows(estate, "Mill.One", bakery) == 1


@on("duckdb")
def test_a_short_name_that_fits_tables_of_two_items_drops_neither(estate):
    bakery = add_bakery(estate, {"Grain.One": "Grain.One"})
    estate.view("Grain.One", "select 1 as Id")
    estate.build()
    for target in (estate.target, bakery):
        estate.query("create table Grain.Old (Id int); insert into Grain.Old values (1)", target)
    with pytest.raises(weaver.CommandError, match="Give the full name"):
        weaver.build(allow_drop="Grain.Old")
    estate.build(allow_drop="Warehouse/Bakery/Grain.Old")
    assert ("grain.old" in relations(estate), "grain.old" in relations(estate, bakery)) == (True, False)
