"""What each kind of edit does to a table that has rows."""

import pytest

import weaver
from tests.support.building import (
    SACKS,
    assert_settled,
    feed_sacks,
    header,
    is_reset,
    load_all,
    refusals,
    relations,
    remove,
    rows,
    types,
    work,
)
from tests.support.estate import counts, node_of, on


def family(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header("Identity: Sack key"), SACKS)
    estate.view("Grain.Stock", "select Id, Crop from Grain.Sack")
    estate.table("Grain.Ledger", "Primary key: Id\nIncremental: true", "select Id, Crop from Grain.Stock")
    estate.table("Grain.Other", header(), SACKS)
    estate.document("Assumption", "Grain.Named", "", "select Id from Grain.Sack where Id is null")
    estate.build()
    load_all(estate)


def test_prose_resets_nothing_and_a_changed_definition_resets_descendants_but_keeps_rows(estate):
    family(estate)
    assert_settled(estate)

    commented = "-- Every sack.\nSELECT [Id],\n   [Crop] /* as grown */\nFROM [Feed].[Sack];"
    estate.table(
        "Grain.Sack", header("Identity: Sack key", "Column notes:\n  Crop: What is in it."), commented
    )
    # A procedure holds its body's comments, and a translated program its lines.
    assert work(estate.build()) == {"Grain.Sack": ["install"]}
    assert not is_reset(estate, "Grain.Sack")
    notes = "select [Description] from [_].[ColumnDictionary] where [Column name] = 'Crop'"
    assert estate.query(notes, estate.catalogue) == [("What is in it.",)]

    estate.table("Grain.Sack", header("Identity: Sack key", "Retries: 1", "# As many lines."), commented)
    assert work(estate.build()) == {"Grain.Sack": ["record", "comment"]}
    estate.table("Grain.Sack", header("Identity: Sack key", "Allow empty: true"), SACKS)
    assert work(estate.build()) == {"Grain.Sack": ["install"]}
    assert not is_reset(estate, "Grain.Sack")

    estate.table("Grain.Sack", header("Identity: Sack key"), f"{SACKS} where Crop <> 'Oats'")
    classes = {each["identity"][21:]: each["classification"] for each in estate.build().preview["objects"]}
    impacted = dict.fromkeys(["Stock", "Ledger", "Named"], "impacted")
    assert classes == {"Sack": "changed", "Other": "unchanged", **impacted}
    assert [is_reset(estate, f"Grain.{name}") for name in ("Sack", "Ledger", "Other")] == [True, True, False]

    sack = node_of(load_all(estate), "Grain.Sack")
    assert counts(sack) == (1, 0, 0, 0, 0)
    assert [(each.severity, "--reload" in each.message) for each in sack.messages] == [("warning", True)]
    assert (rows(estate, "Grain.Sack"), rows(estate, "Grain.Ledger")) == (2, 2)
    assert_settled(estate)


def test_added_widened_and_relaxed_columns_are_altered_in_place_under_a_view(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header("Identity: Sack key", "Not null: [Crop]"), SACKS)
    estate.view("Grain.Stock", "select Id, Crop from Grain.Sack")
    estate.view("Grain.Shelf", "select Id, Crop from Grain.Stock")
    estate.build()
    load_all(estate)
    stored = "select [Sack key], Id, Crop, [Row insert datetime] from Grain.Sack where Id < 3 order by Id"
    before = estate.query(stored)

    wider = header("Identity: Sack key", Id="bigint", Kilos="int", Crop="varchar(30)")
    estate.table("Grain.Sack", wider, "select Id, Crop, Kilos from Feed.Sack")
    assert work(estate.build())["Grain.Sack"] == ["alter", "reset"]
    assert estate.query(stored) == before
    assert types(estate, "Grain.Sack") == {
        "Sack key": "bigint",
        "Id": "bigint",
        "Crop": "varchar(30)",
        "Kilos": "int",
    }
    assert types(estate, "Grain.Shelf") == {"Id": "bigint", "Crop": "varchar(30)"}

    estate.query("insert into Feed.Sack values (3, null, null)")
    assert estate.loaded("Grain.Sack") == (3, 1, 2, 0, 0)
    assert estate.query("select count(distinct [Sack key]) from Grain.Sack") == [(3,)]
    assert (estate.query(stored), rows(estate, "Grain.Shelf")) == (before, 3)
    assert_settled(estate)


def test_a_rename_even_of_the_key_resets_nothing_down_the_line(estate):
    family(estate)
    estate.query("delete from Feed.Sack where Id = 2")
    former = "Former names: {Number: Id, Kind: Crop, Row key: Sack key}"
    renamed = header("Identity: Row key", former, key="Number", Number="int", Kind="varchar(10)")
    estate.table("Grain.Sack", renamed, "select Id as Number, Crop as Kind from Feed.Sack")
    estate.view("Grain.Stock", "select Number, Kind from Grain.Sack")
    estate.table(
        "Grain.Ledger", "Primary key: Number\nIncremental: true", "select Number, Kind from Grain.Stock"
    )
    estate.document("Assumption", "Grain.Named", "", "select Number from Grain.Sack where Number is null")

    done = work(estate.build())
    assert (done["Grain.Sack"], done["Grain.Ledger"]) == (["rename"], ["rename"])
    assert not is_reset(estate, "Grain.Sack")
    assert not is_reset(estate, "Grain.Ledger")
    assert estate.query("select Number, Kind from Grain.Ledger order by 1") == [(1, "Rye"), (2, "Oats")]
    assert [counts(node)[1:] for node in load_all(estate).nodes] == [(0, 0, 0, 0)] * 3
    assert_settled(estate)


@on("duckdb")
def test_columns_that_swap_names_are_a_changed_definition(estate):
    feed_sacks(estate)
    inferred = "Primary key: Id\nIncremental: true\nDependencies: []"
    estate.table("Grain.Sack", inferred, "select Id, Kilos as Low, Id + 1 as High from Feed.Sack")
    estate.build()
    load_all(estate)
    estate.table("Grain.Sack", inferred, "select Id, Kilos as High, Id + 1 as Low from Feed.Sack")
    assert work(estate.build()) == {"Grain.Sack": ["reset"]}


def test_rows_that_no_load_can_bring_back_go_only_with_consent(estate):
    feed_sacks(estate)
    by_hand = header("Has load procedure: false", incremental=False)
    before = {
        "Narrowed": (header(), SACKS),
        "Shortened": (header(), SACKS),
        "Rekeyed": (header(), SACKS),
        "Numbered": (header(), SACKS),
        "Appended": (header(key=None), SACKS),
        "Viewed": (header(), SACKS),
        "Hand": (by_hand, SACKS),
        "Whole": (header(incremental=False), SACKS),
        "Empty": (header(), f"{SACKS} where 1 = 0"),
    }
    for name, file in before.items():
        estate.table(f"Grain.{name}", *file)
    estate.build()
    load_all(estate)
    estate.query(
        """insert into Grain.Hand
        (Id, Crop, [Row insert datetime], [Row update datetime], [Row delete datetime])
        values (9, 'Teff', '2020-01-01', '2020-01-01', '2020-01-01')"""
    )
    shapes = relations(estate)

    only_id = "select Id from Feed.Sack"
    estate.table("Grain.Narrowed", header(Id="int", Crop="varchar(5)"), SACKS)
    estate.table("Grain.Shortened", header(Id="int"), only_id)
    estate.table("Grain.Rekeyed", header(key="Crop"), SACKS)
    estate.table("Grain.Numbered", header("Identity: Sack key"), SACKS)
    estate.table("Grain.Appended", header(key=None), f"{SACKS} where Id > 1")
    estate.view("Grain.Viewed", SACKS, "Dependencies: []")
    estate.table("Grain.Hand", by_hand.replace("varchar(10)", "varchar(5)"), SACKS)
    estate.table("Grain.Whole", header(incremental=False, Id="int"), only_id)
    estate.table("Grain.Empty", header(Id="int"), only_id)

    refused = refusals()
    assert sorted(refused) == sorted(f"Grain.{name}" for name in list(before)[:7])
    assert all(message.endswith(f"--allow-drop {name}") for name, message in refused.items())
    assert '"Crop" changes from varchar(10) to varchar(5)' in refused["Grain.Narrowed"]
    assert list(refusals(allow_drop=list(refused)[1:])) == list(refused)[:1]
    assert relations(estate) == shapes
    assert not is_reset(estate, "Grain.Whole")

    estate.build(allow_drop=list(refused))
    assert [rows(estate, f"Grain.{name}") for name in before] == [0, 2, 0, 0, 0, 2, 0, 2, 0]
    assert estate.bookmark("Grain.Viewed") is None
    assert len(load_all(estate).nodes) == 7

    estate.table("Grain.Viewed", header(), SACKS)
    assert work(estate.build()) == {"Grain.Viewed": ["recreate"]}
    assert estate.loaded("Grain.Viewed", names="Grain.Viewed") == (2, 2, 0, 0, 0)


def test_an_append_only_descendant_needs_consent_when_its_parent_changes(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.view("Grain.Stock", "select Id from Grain.Sack")
    estate.table("Grain.Diary", "Incremental: true", "select Id from Grain.Stock")
    estate.build()
    load_all(estate)
    estate.table("Grain.Sack", header(), f"{SACKS} where Id > 0")
    assert list(refusals()) == ["Grain.Diary"]
    assert not is_reset(estate, "Grain.Sack")
    estate.build(allow_drop="Warehouse/Mill/Grain.Diary")
    assert rows(estate, "Grain.Diary") == 0


def test_prohibit_rebuild_keeps_rows_and_bookmark_and_refuses_the_rest(estate):
    feed_sacks(estate)
    kept = "Prohibit rebuild: true"
    estate.table("Grain.Sack", header(kept), SACKS)
    estate.view("Grain.Stock", "select Id from Grain.Sack", kept)
    estate.table("Grain.Ledger", "Primary key: Id\nIncremental: true", "select Id from Grain.Stock")
    estate.build()
    load_all(estate)

    estate.table(
        "Grain.Sack", header(kept, Id="int", Crop="varchar(20)", Kilos="int"), "select * from Feed.Sack"
    )
    assert estate.build().preview["objects"][0]["classification"] == "prohibited"
    assert types(estate, "Grain.Sack") == {"Id": "int", "Crop": "varchar(20)", "Kilos": "int"}
    assert (is_reset(estate, "Grain.Sack"), is_reset(estate, "Grain.Ledger")) == (False, True)
    assert_settled(estate)

    estate.view("Grain.Stock", "select Id from Grain.Sack where Id = 1", kept)
    assert "keeps the query" in estate.build().warnings[0]
    assert rows(estate, "Grain.Stock") == 2

    estate.table("Grain.Sack", header(kept), SACKS)
    assert 'Prohibit rebuild, but "Crop" changes' in refusals(allow_drop="Grain.Sack")["Grain.Sack"]
    estate.view("Grain.Sack", SACKS, f"{kept}\nDependencies: []")
    assert "Prohibit rebuild" in refusals(allow_drop="Grain.Sack")["Grain.Sack"]
    assert rows(estate, "Grain.Sack") == 2


def test_a_table_keeps_its_rows_when_its_load_is_turned_off_and_on(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.build()
    load_all(estate)

    estate.table("Grain.Sack", header("Has load procedure: false", incremental=False), SACKS)
    estate.build()
    assert (estate.load().nodes, estate.bookmark("Grain.Sack"), rows(estate, "Grain.Sack")) == ([], None, 2)
    assert estate.query("select count(*) from [_].[LoadStatus]", estate.catalogue) == [(0,)]
    assert_settled(estate)

    estate.table("Grain.Sack", header(), SACKS)
    estate.build()
    assert estate.loaded("Grain.Sack") == (2, 0, 0, 0, 0)

    estate.table("Grain.Sack", header(incremental=False), SACKS)
    assert "its source has lost" in weaver.build(dry_run=True).errors[0]["message"]


def test_a_column_added_to_a_source_reaches_a_table_whose_shape_is_inferred(estate):
    feed_sacks(estate)
    estate.table(
        "Grain.Sack", "Primary key: Id\nIncremental: true\nDependencies: []", "select * from Feed.Sack"
    )
    estate.build()
    load_all(estate)
    estate.query("alter table Feed.Sack add Farm varchar(8)")
    assert work(estate.build()) == {"Grain.Sack": ["alter", "reset"]}
    assert estate.loaded("Grain.Sack") == (2, 0, 0, 0, 0)


def test_a_view_may_move_to_a_new_table_as_the_old_one_goes(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.table("Grain.bin", header(), SACKS)
    estate.view("Grain.Stock", "select Id from Grain.Sack")
    estate.build()
    remove(estate, "Grain.Sack", "Grain.bin")
    estate.table("Grain.Bag", header(), SACKS)
    estate.table("Grain.Bin", header(), SACKS)
    estate.view("Grain.Stock", "select Id from Grain.Bag")
    estate.build()
    load_all(estate)
    assert sorted(relations(estate)) == ["feed.sack", "grain.bag", "grain.bin", "grain.stock"]
    assert (rows(estate, "Grain.Stock"), rows(estate, "Grain.Bin")) == (2, 2)


def test_a_column_that_is_not_compared_is_filled_by_the_load_after_a_reset(estate):
    estate.feed("Sack", "Id int, Crop varchar(9), Note varchar(9)", "(1, 'Rye', 'dry')")
    header = "Primary key: Id\nComparison columns: Crop\nDependencies: []"
    estate.table("Grain.Sack", header, "select Id, Crop from Feed.Sack")
    estate.build()
    estate.load()
    estate.table("Grain.Sack", header, "select Id, Crop, Note from Feed.Sack")
    estate.build()
    assert estate.loaded("Grain.Sack") == (1, 0, 1, 0, 0)

    estate.query("update Feed.Sack set Note = 'damp'")
    assert estate.loaded("Grain.Sack") == (1, 0, 0, 0, 0)
    assert estate.query("select Note from Grain.Sack") == [("dry",)]


@on("duckdb")
def test_a_forgotten_or_removed_incremental_key_does_not_lose_rows_unannounced(estate):
    body = "select 1 as Id where {{DELTA_CUTOFF}} < '2000-01-01'"
    estate.table("Grain.Sack", "Primary key: Id", body)
    assert "Add Incremental: true" in estate.build().warnings[0]
    estate.table("Grain.Sack", "Primary key: Id\nIncremental: true", body)
    assert not estate.build().warnings
    estate.load()

    estate.table("Grain.Sack", "Primary key: Id\nIncremental: false", body)
    assert "--allow-drop Grain.Sack" in weaver.build().errors[0]["message"]
    assert not estate.build(allow_drop="Grain.Sack").warnings


@on("duckdb", "postgres")
def test_a_misspelt_type_and_a_swap_of_names_are_refused_before_anything_changes(estate):
    estate.table("Grain.Sack", "Schema:\n  Crop: varchr(3)", "select 'Rye' as Crop")
    with pytest.raises(weaver.MetadataError, match=r'Grain\.Sack\.sql:5: .*Did you mean "varchar"'):
        weaver.build(dry_run=True)
    estate.table("Grain.Sack", "Former names: {A: B, B: A}", "select 1 as A, 2 as B")
    with pytest.raises(weaver.MetadataError, match="Rename in two Builds"):
        weaver.check()
