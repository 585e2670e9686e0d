"""Rows that fail a check are rejected, quarantined or counted."""

import json

import pytest

import weaver
from tests.checks.sacks import HEAVY, KINDS, KNOWN, USUAL, declare, failures, held, load, put, start
from tests.support.building import relations, work
from tests.support.estate import counts, node_of, on

RYE, OATS = (1, "Rye", 20), (2, "Oats", 30)
KEYED = ("full", "incremental", "auto")


def grow_oats(estate):
    estate.query("insert into Feed.Crop values ('Oats')")


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_table_rejects_quarantines_and_warns(estate, kind):
    start(estate, kind, HEAVY, KNOWN, USUAL)
    put(estate, RYE, OATS, (3, "Rye", -5), (4, "Rye", 500), (5, "Rye", "null"))

    node = load(estate)
    assert (node.status, held(estate)) == ("failed", [])
    assert failures(node) == {"Weighs something": 1, "Crop is known": 1, "Weight is usual": 1}
    assert held(estate, "_Reject", "No, _reject_reason") == [(3, "check: Weighs something")]
    assert held(estate, "_Quarantine") == []

    put(estate, (3, "Rye", 5))
    node = load(estate)
    assert (node.status, counts(node), node.rows_quarantined) == ("succeeded", (5, 4, 0, 0, 0), 1)
    assert held(estate, columns="No") == [(1,), (3,), (4,), (5,)]  # only false fails
    assert held(estate, "_Quarantine", "No, _quarantine_reason") == [(2, "check: Crop is known")]
    assert node.rows.bookmark_datetime

    assert load(estate).rows_quarantined == 1
    grow_oats(estate)
    assert load(estate).rows_quarantined == 0
    assert (held(estate, columns="No"), held(estate, "_Quarantine")) == ([(n,) for n in range(1, 6)], [])


@pytest.mark.parametrize("kind", KEYED)
@on("duckdb", "sqlserver")
def test_a_waiting_row_leaves_the_stored_one_and_goes_when_its_key_is_read_anew_or_deleted(estate, kind):
    start(estate, kind, KNOWN)
    put(estate, RYE, (2, "Rye", 1), (3, "Rye", 1))
    load(estate)
    put(estate, OATS, (3, "Oats", 3), (4, "Oats", 4), (5, "Oats", 5))
    load(estate)
    assert held(estate) == [RYE, (2, "Rye", 1), (3, "Rye", 1)]

    put(estate, (2, "Rye", 2), (5, "Oats", 50))
    put(estate, (3, "Oats", 3), (4, "Oats", 4), gone=1)
    load(estate)
    assert held(estate, "_Quarantine") == [(5, "Oats", 50)]
    grow_oats(estate)
    load(estate)
    assert held(estate) == [RYE, (2, "Rye", 2), (5, "Oats", 50)]


@on("duckdb")
def test_an_auto_table_computes_only_its_waiting_rows_and_then_rests(estate):
    start(estate, "auto", KNOWN)
    put(estate, RYE, OATS)
    load(estate)
    grow_oats(estate)

    node = load(estate)
    assert (node.refresh, node.refresh_reason, counts(node)) == (
        "changes",
        "Rows wait in its quarantine.",
        (1, 1, 0, 0, 0),
    )
    assert load(estate).refresh == "unchanged"


@on("duckdb")
def test_a_new_check_resets_nothing_but_an_auto_table_applies_it_to_every_row(estate):
    start(estate, "auto")
    put(estate, (1, "Rye", -5))
    load(estate)
    declare(estate, "auto", HEAVY)

    assert work(estate.build()) == {"Core.Sack": ["install"]}
    assert failures(load(estate)) == {"Weighs something": 1}


@on("duckdb")
def test_what_a_rule_reads_loads_first_but_its_changes_reset_nothing(estate):
    start(estate, "append-only", KNOWN)
    put(estate, RYE)
    report = estate.load()
    assert report.parents()[node_of(report, "Core.Sack").node_id] == [node_of(report, "Core.Crop").node_id]

    estate.table("Core.Crop", "Dependencies: []\nPrimary key: Name", "select Name from Feed.Crop where 1 = 1")
    assert "Core.Sack" not in work(estate.build())
    assert estate.load(reload=True, names=["Core.Crop"]).succeeded
    assert (load(estate).status, held(estate)) == ("succeeded", [RYE])


@on("duckdb")
def test_a_waiting_row_is_never_rejected_since_nothing_would_read_it_again(estate):
    start(estate, "incremental", KNOWN)
    put(estate, (2, "Oats", -5))
    load(estate)
    declare(estate, "incremental", KNOWN, HEAVY)
    estate.build()
    grow_oats(estate)

    assert load(estate).status == "succeeded"
    assert held(estate, "_Quarantine", "No, _quarantine_reason") == [(2, "check: Weighs something")]


@on("duckdb")
def test_a_repeated_key_is_rejected_though_one_of_its_rows_would_wait(estate):
    start(estate, "incremental", KNOWN)
    put(estate, RYE, (1, "Oats", 30))

    assert load(estate).rows.rows_rejected == 1


def test_waiting_rows_follow_a_change_of_columns_and_load_once_the_check_is_removed(estate):
    start(estate, "incremental", KNOWN, more="Prohibit rebuild: true")
    put(estate, OATS)
    load(estate)
    estate.query("delete from Feed.Sack")
    header = f"{KINDS['incremental'][0]}\nDependencies: []\nProhibit rebuild: true"
    header += "\nFormer names: {Weight: Kilos}"
    estate.table(
        "Core.Sack",
        header,
        "select No, cast(Crop as varchar(30)) as Crop, Kilos as Weight, Gone from Feed.Sack",
    )
    estate.build()
    load(estate)

    assert held(estate, columns="No, Crop, Weight, Gone") == [(*OATS, None)]
    estate.build()
    assert "core.sack_quarantine" not in relations(estate)


@on("duckdb")
def test_a_reload_empties_the_quarantine_unless_it_is_refused(estate):
    start(estate, "incremental", KNOWN, HEAVY)
    put(estate, OATS)
    load(estate)
    estate.query("delete from Feed.Sack")
    put(estate, (3, "Rye", -5))

    assert (load(estate, reload=True).status, held(estate, "_Quarantine")) == ("failed", [OATS])
    put(estate, (3, "Rye", 5))
    assert (load(estate, reload=True).status, held(estate, "_Quarantine")) == ("succeeded", [])


@on("duckdb")
def test_tolerated_rejects_stay_out_of_a_table_with_no_key(estate):
    start(estate, "replaced", HEAVY)
    put(estate, RYE, (3, "Rye", -5))

    assert counts(load(estate, fault_tolerant=True)) == (2, 1, 0, 0, 1)
    assert held(estate) == [RYE]


def test_a_rule_can_refer_to_its_row_from_a_subquery(estate):
    rule = "exists (select 1 from Core.Crop as c where c.Name = Sack.Crop)"
    start(estate, "full", f'"Crop\'s 100% \\"known\\" 蜂": {{Rule: "{rule}", Otherwise: warn}}')
    put(estate, RYE, OATS)

    assert failures(load(estate)) == {'Crop\'s 100% "known" 蜂': 1}


def test_a_dataset_forgets_a_waiting_row_that_its_source_deletes(estate):
    estate.feed(
        "Sack",
        "No int, Kilos int, Changed datetime2(6)",
        "(1, 5, sysutcdatetime()), (2, -5, sysutcdatetime())",
    )
    source = (
        "From: Feed.Sack\nNatural key: No\nIncrement filter: Changed > {{DELTA_CUTOFF}}\nLookback: 1 hour"
    )
    estate.write("Warehouse/Mill/sources/Farm.Sack.yml", f"Source ID: Farm.Sack\n{source}")
    check = "Checks: {Heavy: {Rule: Kilos > 0, Otherwise: quarantine}}"
    dataset = f"Dataset ID: Core.Sack\nSources: Farm.Sack\nHandle deletes: true\n{check}"
    estate.write("Warehouse/Mill/datasets/Core.Sack.yml", dataset)
    estate.build()
    assert load(estate).rows_quarantined == 1
    estate.query("delete from Feed.Sack where No = 2")

    assert (load(estate).status, held(estate, "_Quarantine", "No")) == ("succeeded", [])


def test_the_counts_reach_the_receipt_runs_show_the_page_and_health(estate):
    start(estate, "incremental", HEAVY, KNOWN, USUAL)
    put(estate, RYE, OATS, (4, "Rye", 512))
    load(estate)

    [(receipt,)] = estate.query("select Checks from _.Receipt where [Rows quarantined] = 1")
    assert json.loads(receipt)[1] == {"name": "Crop is known", "otherwise": "quarantine", "failures": 1}
    shown = estate.cli("runs", "show", "--html", "run.html").stdout
    for text in (" ".join(shown.split()), (estate.folder / "run.html").read_text(encoding="utf-8")):
        for part in ("Weighs something", "quarantined 1 row", "Oats", "warned of 1 row", "512"):
            assert part in text
    found = [(each.severity, each.message) for each in weaver.health().findings]
    assert ("amber", "It lacks the 1 row in Core.Sack_Quarantine.") in found
    assert ("amber", 'In its last load, 1 row failed the check "Weight is usual" (warn).') in found

    grow_oats(estate)
    load(estate)
    assert weaver.health().is_healthy
    assert estate.query("select count(*) from _.[Core.Sack samples]") == [(0,)]


@on("duckdb")
def test_the_webhook_is_told_the_counts_but_no_row(estate, monkeypatch):
    posted = []
    monkeypatch.setenv("WEAVER_NOTIFY_URL", "http://127.0.0.1:9/unused")
    monkeypatch.setattr("weaver.run.webhook.post", lambda url, body: posted.append(body))
    start(estate, "full", USUAL)
    put(estate, (4, "Spelt", 512))
    load(estate)

    [body] = posted
    node = "Warehouse/Mill/Core.Sack"
    assert body["checks"] == [{"node": node, "name": "Weight is usual", "otherwise": "warn", "failures": 1}]
    assert "Spelt" not in json.dumps(body)


def test_build_names_the_check_whose_rule_cannot_run(estate):
    start(estate, "full")
    declare(estate, "full", HEAVY, "Odd: Crop in (select Nmae from Core.Crop)")

    with pytest.raises(weaver.WeaverError, match=r"(?i)Core.Sack.sql:\d+: Checks > Odd: .*Nmae"):
        weaver.build()
