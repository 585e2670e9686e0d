"""A Test or Assumption that runs inside a load's transaction."""

import threading

import pytest

import weaver
from tests.checks.sacks import HEAVY, KINDS, KNOWN, failures, held, load, put, start
from tests.support.estate import node_of, on

AUDITS = "Audits: [Core.NotTooHeavy, Core.CropsAgree]"
RYE = (1, "Rye", 20)


def audited(estate, kind, *checks, more=""):
    heavy = """
        declare @most int = 100;
        select Crop, sum(Kilos) as Kilos into #total from Core.Sack group by Crop;
        select Crop, Kilos from #total where Kilos > @most"""
    estate.document("Assumption", "Core.NotTooHeavy", "", heavy)
    estate.view(
        "Core.Grown", "select distinct s.Crop from Core.Sack as s join Core.Crop as c on c.Name = s.Crop"
    )
    agree = """
        select distinct Crop into #total from Core.Sack;
        select Crop from #total;
        select Crop from Core.Grown"""
    estate.document("Test", "Core.CropsAgree", "", agree)
    start(estate, kind, *checks, more=f"{AUDITS}\n{more}")
    put(estate, RYE)
    assert failures(load(estate)).items() >= {"Core.NotTooHeavy": 0, "Core.CropsAgree": 0}.items()


@pytest.mark.parametrize("kind", KINDS)
def test_a_finding_rolls_the_load_back_and_the_next_load_reads_the_same_rows(estate, kind):
    audited(estate, kind)
    bookmark = estate.bookmark("Core.Sack")
    put(estate, (2, "Oats", 30))

    node = load(estate)
    assert (node.status, node.rows.is_refusal, node.rows.rows_inserted) == ("failed", True, 0)
    assert failures(node) == {"Core.NotTooHeavy": 0, "Core.CropsAgree": 1}
    assert node.rows.error_message.startswith("The audit Core.CropsAgree found 1 row, so the load")
    assert (held(estate), estate.bookmark("Core.Sack")) == ([RYE], bookmark)
    assert "Oats" in estate.cli("runs", "show").stdout

    estate.query("insert into Feed.Crop values ('Oats')")
    assert (load(estate).status, held(estate)) == ("succeeded", [RYE, (2, "Oats", 30)])
    assert {each.area for each in weaver.health().findings} == {"tests"}


@pytest.mark.parametrize("reload", [False, True])
def test_a_finding_undoes_the_history_and_quarantine_and_keeps_the_rejects(estate, reload):
    audited(estate, "incremental", KNOWN, HEAVY, more="History: true")
    put(estate, (1, "Rye", 500), (2, "Oats", 30), (3, "Rye", -5))

    node = load(estate, reload=reload, fault_tolerant=True)

    assert "Core.NotTooHeavy" in node.rows.error_message
    assert held(estate) == held(estate, "_History") == [RYE]
    assert (held(estate, "_Quarantine"), held(estate, "_Reject")) == ([], [(3, "Rye", -5)])
    assert [each.code for each in weaver.health().load.findings if each.severity == "red"] == ["load_failed"]


@on("duckdb")
def test_what_an_audit_reads_loads_first_even_behind_a_view_of_the_table(estate):
    audited(estate, "full")
    report = estate.load(dry_run=True)

    assert report.parents()[node_of(report, "Core.Sack").node_id] == [node_of(report, "Core.Crop").node_id]


def test_an_audit_that_cannot_run_fails_the_load_and_keeps_no_row(estate):
    estate.document("Assumption", "Core.Odd", "", "select No from Core.Sack where 1 / (Kilos - 20) > 5")
    start(estate, "full", more="Audits: Core.Odd")
    put(estate, RYE)

    assert (load(estate).status, held(estate)) == ("failed", [])


@on("postgres")
def test_a_reader_that_polls_never_sees_a_row_that_was_stopped(estate):
    slow = """select No from Core.Sack
        where Kilos > 100 and (select count(*) from generate_series(1, 200000 + Kilos)) > 0"""
    estate.document("Assumption", "Core.NotTooHeavy", "", slow)
    start(estate, "incremental", KNOWN, HEAVY, more="Audits: Core.NotTooHeavy\nHistory: true")
    seen, done = set(), threading.Event()

    def poll():
        with estate.server.session(estate.target) as session:
            while not done.is_set():
                for name in ("Sack", "Sack_History"):
                    seen.update(session.rows(f'select "Crop", "Kilos" from "Core"."{name}"'))

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        for turn in range(1, 4):
            for row, status in [
                (("Rye", 500), "failed"),
                (("Rye", -5), "failed"),
                (("Oats", 5), "succeeded"),
            ]:
                put(estate, (1, *row))
                assert load(estate, reload=turn == 2).status == status
            put(estate, (1, "Rye", turn))
            load(estate)
    finally:
        done.set()
        reader.join()

    assert {("Rye", 1), ("Rye", 2)} <= seen <= {("Rye", 1), ("Rye", 2), ("Rye", 3)}
