"""Build brings the catalogue and each target to this release's format."""

import json
from pathlib import Path
from typing import ClassVar

import pytest

import weaver
from tests.formats.stored import BOOKMARKS, finish_the_stored_run, open_stored, rows
from tests.support.building import SACKS, assert_settled, feed_sacks, header, load_all, work
from tests.support.estate import on
from weaver.catalogue.migrations import MIGRATIONS, latest_format
from weaver.catalogue.migrations.base import Migration
from weaver.catalogue.migrations.v0002_queries import respelled
from weaver.engines.session import Session
from weaver.sql.names import normal_form
from weaver.sql.types import INT, Column

NUMBER = "select [Format version] from _.{}"


@pytest.fixture
def first(tmp_path, monkeypatch):
    scope = open_stored(1, tmp_path, monkeypatch)
    finish_the_stored_run(scope)
    return scope


def test_until_a_build_a_run_writes_what_the_first_release_can_read(first):
    assert weaver.load(fault_tolerant=True).status == "succeeded"
    assert rows(first, NUMBER.format("Gate"), "Catalogue") == [(1,)]
    runs = "select Options, [Plan] from _.Workflow where [Plan] is not null order by [Workflow number]"
    (old_options, old_plan), *_, (options, plan) = (
        map(json.loads, row) for row in rows(first, runs, "Catalogue")
    )
    assert plan == old_plan
    assert options["fault_tolerant"] is True
    assert options.keys() <= old_options.keys()
    starts = "select distinct Details from _.WorkflowEvent where Event = 'started'"
    assert [json.loads(each) for (each,) in rows(first, starts, "Catalogue")] == [{"owed": []}]


def test_build_says_that_it_will_migrate_and_then_resets_nothing(first):
    bookmarks = rows(first, BOOKMARKS)
    [warning] = weaver.build(dry_run=True).warnings
    assert f"from format 1 to {latest_format()}" in warning
    assert rows(first, NUMBER.format("Gate"), "Catalogue") == [(1,)]

    assert {verb for verbs in work(weaver.build()).values() for verb in verbs} <= {
        "comment",
        "install",
        "record",
        "replace",
    }
    assert rows(first, NUMBER.format("Gate"), "Catalogue") == [(latest_format(),)]
    assert rows(first, NUMBER.format("Target")) == [(latest_format(),)]
    assert rows(first, BOOKMARKS) == bookmarks
    again = weaver.build()
    assert (again.bundle_id, again.warnings) == (None, [])


class AddsAColumn(Migration):
    """Applied twice, or out of order, its statements fail."""

    number: ClassVar = latest_format() + 1

    def catalogue(self, catalogue, held):
        return [catalogue.dialect.add_column(catalogue.table("Gate"), Column("Added", INT))]

    def target(self, target, held):
        return [target.dialect.add_column(target.table("Target"), Column("Added", INT))]


class RenamesIt(Migration):
    number: ClassVar = latest_format() + 2

    def catalogue(self, catalogue, held):
        return [catalogue.dialect.rename_column(catalogue.table("Gate"), "Added", "Renamed")]

    def target(self, target, held):
        return [target.dialect.rename_column(target.table("Target"), "Added", "Renamed")]


@pytest.fixture
def upgrade():
    """Call it to become a later release, with two more formats."""
    released = list(MIGRATIONS)
    yield lambda: MIGRATIONS.extend([AddsAColumn(), RenamesIt()])
    MIGRATIONS[:] = released


class Killed(BaseException):
    pass


def test_migrations_apply_in_order_and_once_though_build_dies_in_each(estate, upgrade, monkeypatch):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.build()
    load_all(estate)
    bookmark, start = estate.bookmark("Grain.Sack"), latest_format()
    upgrade()
    run, died = Session.run, set()

    def die_before_each_new_number(session, *statements):
        for statement in statements:
            if "update" in statement and "Format version" in statement and statement not in died:
                died.add(statement)
                raise Killed
            run(session, statement)

    def formats():
        gate = estate.query(NUMBER.format("Gate"), estate.catalogue)
        return gate[0][0] - start, estate.query(NUMBER.format("Target"))[0][0] - start

    monkeypatch.setattr(Session, "run", die_before_each_new_number)
    for reached in [(0, 0), (1, 0), (2, 0), (2, 1)]:
        with pytest.raises(Killed):
            weaver.build()
        assert formats() == reached
    assert estate.bookmark("Grain.Sack") == bookmark
    load_all(estate)  # on a target that is still a format behind

    assert work(estate.build()) == {}
    assert formats() == (2, 2)
    assert estate.query("select Renamed from _.Target") == [(None,)]
    assert_settled(estate)


@on("duckdb")
def test_a_target_that_a_later_release_migrated_is_refused(estate):
    estate.table("Grain.One", "", "select 1 as Id")
    estate.build()
    estate.query("update _.Target set [Format version] = 99")
    with pytest.raises(weaver.CatalogueStateError, match=r"Warehouse/Mill is in format 99.* Upgrade"):
        weaver.build()


def test_the_migrations_are_numbered_without_a_gap():
    assert [each.number for each in MIGRATIONS] == list(range(2, latest_format() + 1))


@pytest.mark.parametrize(("limit", "is_same"), [("0", True), ("1", False)])
def test_a_filter_that_format_1_widened_in_other_words_is_changed_only_if_its_author_changed_it(
    limit, is_same
):
    query = (
        "select V where ((V = 1) or (W is null)) and ((isnull(A, B) >= @weaver_cutoff and V != {}) or ({}))"
    )
    old = [normal_form(query.format(0, "coalesce(A, B) is null and V <> 0"))]
    new = [normal_form(query.format(limit, f"isnull(A, B) is null and V != {limit}"))]
    assert (respelled(old, new) == new) == is_same
    edited = [normal_form(query.replace("W is", "X is").format(0, "isnull(A, B) is null and V != 0"))]
    assert respelled(old, edited) != edited


def test_a_target_that_is_restored_to_before_the_upgrade_keeps_its_rows_and_bookmarks(first):
    target = Path(".weaver/Mill.duckdb")
    backup, bookmarks = target.read_bytes(), rows(first, BOOKMARKS)
    assert weaver.build().succeeded
    target.write_bytes(backup)
    assert "disagree" in weaver.load(fault_tolerant=True).nodes[0].messages[0].message
    assert weaver.build().succeeded
    assert rows(first, BOOKMARKS) == bookmarks
    assert weaver.load().status == "succeeded"
