"""A change to one column costs that column, and the readers of that column, and nothing else."""

import pytest

from tests.support.building import (
    add_bakery,
    assert_settled,
    feed_sacks,
    header,
    is_reset,
    load_all,
    refusals,
    types,
    work,
)
from tests.support.datasets import dataset, source
from tests.support.estate import on
from tests.support.following import findings, follower, ids, messages, sacks, start


@pytest.mark.parametrize(("key", "by"), [("Primary key: Id", "source"), ("", "author")])
def test_a_removed_column_goes_alone_and_with_consent(estate, key, by):
    feed_sacks(estate)
    keys = f"{key}\nIncremental: true\nDependencies: []"
    estate.table("Grain.Sack", keys, f"select {'*' if by == 'source' else 'Id, Crop, Kilos'} from Feed.Sack")
    follower(estate, "Grain.Log")
    estate.build()
    load_all(estate)
    estate.query("delete from Feed.Sack")
    bookmark = estate.bookmark("Grain.Sack")
    if by == "source":
        estate.query("alter table Feed.Sack drop column Crop")
    else:
        estate.table("Grain.Sack", keys, "select Id, Kilos from Feed.Sack")

    assert 'would lose "Crop"' in refusals()["Grain.Sack"]
    assert work(estate.build(allow_drop="Grain.Sack"))["Grain.Sack"] == ["alter"]
    assert estate.query("select Id, Kilos from Grain.Sack order by Id") == [(1, 20), (2, 25)]
    assert (list(types(estate, "Grain.Sack")), estate.bookmark("Grain.Sack")) == (["Id", "Kilos"], bookmark)
    estate.query("insert into Feed.Sack (Id, Kilos) values (3, 5)")
    load_all(estate)
    assert ids(estate, "Grain.Log") == [1, 2, 3]
    assert_settled(estate)


def test_a_sources_new_column_resets_only_the_readers_that_take_it(estate):
    feed_sacks(estate)
    source(estate, "Feed.Sack", "Feed.Sack", "Natural key: Id")
    dataset(estate, "Grain.Sack", "Feed.Sack", "Derive:\n  Twice: Kilos * 2")
    estate.view("Grain.Every", "select * from Grain.Sack")
    follower(estate, "Grain.Log", parent="Grain.Every")
    follower(estate, "Grain.Copy", "Primary key: Id", stamp="update", columns="Id, Twice")
    estate.build()
    load_all(estate)
    estate.query("alter table Feed.Sack add Note varchar(9)")
    estate.query("update Feed.Sack set Note = 'Damp'")

    estate.build()
    assert [is_reset(estate, f"Grain.{name}") for name in ("Sack", "Log", "Copy")] == [True, False, False]
    load_all(estate)
    assert (ids(estate, "Grain.Log"), estate.query("select distinct Note from Grain.Every")) == (
        [1, 2],
        [("Damp",)],
    )
    assert_settled(estate)


@on("duckdb")
def test_a_changed_column_resets_its_readers_in_other_items_when_they_are_built(estate):
    feed_sacks(estate)
    sacks(estate, "select Id, Crop, Kilos from Feed.Sack")
    add_bakery(estate, {"Mill.Sack": "Grain.Sack"})
    estate.view("Dough.Sack", "select Id, Crop, Kilos / 2 as Half from Mill.Sack", item="Bakery")
    for name in ("Crop", "Half"):
        estate.table(f"Dough.{name}", "Primary key: Id", f"select Id, {name} from Dough.Sack", "Bakery")
    estate.build()
    load_all(estate)
    sacks(estate, "select Id, Crop, Kilos * 1000 as Kilos from Feed.Sack")
    estate.build(items="Warehouse/Mill")
    load_all(estate)
    assert ("Dough.Half", "load_ancestor_unestablished") in findings()
    assert work(estate.build()) == {
        "Mill.Sack": ["replace"],
        "Dough.Sack": ["replace"],
        "Dough.Half": ["reset"],
    }
    assert_settled(estate)


@on("duckdb", "sqlserver")
@pytest.mark.parametrize("value", ["cast(null as int)", "7"])
def test_a_log_of_updates_is_refused_only_if_a_new_column_really_updated_rows(estate, value):
    feed_sacks(estate)
    sacks(estate)
    follower(estate, "Grain.Log", stamp="update")
    estate.build()
    load_all(estate)
    sacks(estate, f"select Id, Crop, {value} as Bin from Feed.Sack")
    estate.build()
    assert ("updated after a Build" in messages(estate.load(), "Grain.Log")) == (value == "7")
    assert ids(estate, "Grain.Log") == [1, 2]


def test_a_table_with_no_load_takes_a_plain_insert(estate):
    for length in (10, 20):  # widening copies the table on a T-SQL engine
        keys = header("Has load procedure: false", incremental=False, Id="int", Crop=f"varchar({length})")
        estate.table("Grain.Hand", keys, "select 1 as Id, 'x' as Crop")
        estate.build()
        estate.query(f"insert into Grain.Hand (Id, Crop) values ({length}, 'Rye')")
        assert_settled(estate)
    stamped = "[Row insert datetime] > '2020-01-01' and [Row update datetime] > '2020-01-01'"
    assert estate.query(
        f"select count(*) from Grain.Hand where {stamped} and year([Row delete datetime]) = 9999"
    ) == [(2,)]


@on("duckdb")
def test_a_reader_is_reset_if_it_may_read_the_column_through_someone_elses_view(estate):
    feed_sacks(estate)
    sacks(estate, "select Id, Kilos from Feed.Sack")
    estate.build()
    estate.query("create view Feed.Weights as select Id, Kilos as Weight from Grain.Sack")
    estate.table(
        "Grain.Weight", "Primary key: Id\nDependencies: [Grain.Sack]", "select Id, Weight from Feed.Weights"
    )
    estate.build()
    sacks(estate, "select Id, Kilos * 1000 as Kilos from Feed.Sack")
    assert work(estate.build())["Grain.Weight"] == ["reset"]


@on("duckdb")
def test_a_column_that_someone_added_by_hand_goes_only_with_consent(estate):
    start(estate)
    estate.query("alter table Grain.Sack add Note varchar(9)")
    assert 'would lose "Note"' in refusals()["Grain.Sack"]
