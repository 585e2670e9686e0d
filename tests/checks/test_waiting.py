"""Checks and the quarantine, while Builds and other rows change things around them."""

import pytest

from tests.checks.sacks import KINDS, KNOWN, declare, held, load, put, start
from tests.support.estate import on

OATS_ARRIVE = "insert into Feed.Crop values ('Oat')"


@on("postgres", "sqlserver")
def test_a_load_over_all_history_reports_a_waiting_row_that_it_did_not_read(estate):
    start(estate, "incremental", KNOWN)
    put(estate, (1, "Rye", 5), (2, "Oat", 5000), (3, "Oat", 5))
    estate.load()
    header, body = KINDS["incremental"]
    estate.table(
        "Core.Sack",
        f"Dependencies: []\n{header}\nChecks:\n  {KNOWN}",
        body.replace("= 0", "= 0 and Kilos < 1000"),
    )
    estate.build()
    assert "did not read 1 of" in str(load(estate).messages)
    load(estate, reload=True)
    assert held(estate, "_Quarantine") == [(3, "Oat", 5)]


def test_no_row_is_judged_against_a_table_that_a_build_has_emptied(estate):
    start(
        estate, "incremental", "Not banned: not exists (select 1 from Core.Crop c where c.Name = Sack.Crop)"
    )
    estate.load()
    header = "Dependencies: []\nPrimary key: Name\nSchema: {Name: varchar(8)}"
    estate.table("Core.Crop", header, "select Name from Feed.Crop")
    estate.build()
    put(estate, (1, "Rye", 5))
    assert "Core.Crop has not been loaded since it was built" in str(
        load(estate, names=["Core.Sack"]).messages
    )
    assert load(estate).rows.rows_rejected == 1
    assert held(estate) == []


@on("postgres")
def test_a_table_with_waiting_keys_is_created_again_only_with_consent(estate):
    schema = "Schema: {No: int, Crop: varchar(9), Kilos: int}"
    start(estate, "full", KNOWN, more=schema)
    put(estate, (1, "Rye", 5), (2, "Rye", 5))
    estate.load()
    put(estate, (2, "Oat", 5))
    estate.load()
    declare(estate, "full", KNOWN, more=schema.replace("(9)", "(8)"))
    assert "for the 1 row in its quarantine" in " ".join(estate.cli("build").output.split())
    assert held(estate) == [(1, "Rye", 5), (2, "Rye", 5)]
    estate.query(OATS_ARRIVE)
    estate.load()
    estate.build()


@on("postgres", "sqlserver")
@pytest.mark.parametrize(("kind", "reload"), [("replaced", False), ("incremental", True)])
def test_a_load_that_accepts_no_row_does_not_empty_its_table(estate, kind, reload):
    start(estate, kind, KNOWN)
    put(estate, *[(n, "Rye", 5) for n in range(100)])
    estate.load()
    estate.query("delete from Feed.Crop")
    estate.load(names=["Core.Crop"])
    assert "accepted no row" in str(load(estate, names=["Core.Sack"], reload=reload).messages)
    assert len(held(estate)) == 100


def test_a_waiting_row_whose_unique_value_has_been_taken_goes_on_waiting(estate):
    start(estate, "incremental", KNOWN, more="Unique keys: [Kilos]")
    put(estate, (2, "Oat", 5))
    estate.load()
    put(estate, (1, "Rye", 5))
    estate.load()
    estate.query(OATS_ARRIVE)
    assert load(estate).status == "succeeded"
    assert held(estate, "_Quarantine", "No, _quarantine_reason") == [(2, "duplicate_unique_key: Kilos")]
    put(estate, (1, "Rye", 5), gone=1)
    estate.load()
    estate.load()
    assert held(estate) == [(2, "Oat", 5)]


@pytest.mark.parametrize("kind", ["full", "incremental"])
def test_rows_that_pass_unique_values_along_wait_for_one_another_and_load_together(estate, kind):
    start(estate, kind, KNOWN, more="Unique keys: [Kilos]")
    put(estate, (1, "Rye", 10), (2, "Rye", 20), (3, "Rye", 30))
    estate.load()
    put(estate, (1, "Oat", 20), (2, "Rye", 30), (3, "Rye", 10), (4, "Rye", 40))
    assert load(estate).status == "succeeded"
    assert held(estate, "_Quarantine", "No") == [(1,), (2,), (3,)]
    estate.query(OATS_ARRIVE)
    assert load(estate).status == "succeeded"
    assert held(estate, "", "No, Kilos") == [(1, 20), (2, 30), (3, 10), (4, 40)]


@on("postgres")
def test_a_quarantine_that_was_dropped_by_hand_is_filled_again(estate):
    start(estate, "incremental", KNOWN)
    put(estate, (1, "Oat", 5))
    estate.load()
    estate.query("drop table Core.Sack_Quarantine")
    estate.build()
    estate.load()
    assert held(estate, "_Quarantine") == [(1, "Oat", 5)]


@on("postgres", "sqlserver")
def test_an_auto_table_loads_whole_until_a_whole_load_rejects_nothing(estate):
    start(estate, "auto", "Crop is known: Crop in (select Name from Core.Crop)")
    put(estate, (1, "Rye", 5))
    estate.load()
    estate.query("update Feed.Sack set Crop = 'Oat'; update Raw.Sack set Crop = 'Oat'")
    assert load(estate, whole=True, fault_tolerant=True).status == "succeeded_with_rejects"
    estate.query(OATS_ARRIVE)
    put(estate, (2, "Rye", 5))
    assert load(estate).refresh_reason == "Its last load rejected rows."
    assert held(estate) == [(1, "Oat", 5), (2, "Rye", 5)]
