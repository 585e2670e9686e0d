"""`Incremental: auto` as its user meets it: what each load computes, and why."""

import json
import uuid
from datetime import datetime, timedelta

import pytest

import weaver
from tests.support.backups import Backup
from tests.support.building import add_bakery, assert_settled, load_all, remove, work
from tests.support.datasets import dataset, source
from tests.support.estate import counts, node_of, on
from tests.support.following import findings
from tests.support.load_steps import numbers
from tests.support.workers import intercepted
from weaver.basics.identity import ObjectId
from weaver.catalogue import retention
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import PROGRAM, read_programs
from weaver.catalogue.workflows import Workflows
from weaver.errors import DatabaseError
from weaver.program import variables as v
from weaver.run.calls import Call

AUTO, OUTSIDE = "Incremental: auto", "Dependencies: []"
TOTALS = """select c.Family, sum(s.Kilos) as Kilos
    from Grain.Sack as s join Grain.Crop as c on c.Crop = s.Crop group by c.Family"""
BY_CROP = "select Crop, sum(Kilos) as Kilos from {} group by Crop"


def inputs(estate):
    sacks = "(1, 'Rye', 20), (2, 'Oats', 25), (3, 'Peas', 10)"
    estate.feed("Sack", "Id int, Crop varchar(10), Kilos int", sacks)
    crops = "('Rye', 'Grass'), ('Oats', 'Grass'), ('Peas', 'Bean')"
    estate.feed("Crop", "Crop varchar(10), Family varchar(10)", crops)
    estate.table("Grain.Sack", f"Primary key: Id\n{OUTSIDE}", "select Id, Crop, Kilos from Feed.Sack")
    estate.table("Grain.Crop", f"Primary key: Crop\n{OUTSIDE}", "select Crop, Family from Feed.Crop")


def start(estate, body=TOTALS, header="Primary key: Family"):
    inputs(estate)
    estate.table("Grain.Total", f"{header}\n{AUTO}", body)
    estate.build()
    return node_of(load_all(estate), "Grain.Total")


def after(estate, change=None, name="Grain.Total", **options):
    """Change the source, load, and give the table's node."""
    if change:
        estate.query(change)
    return node_of(estate.load(**options), name)


def totals(estate, key="Family", name="Grain.Total", warehouse=None):
    return dict(estate.query(f"select {key}, Kilos from {name}", warehouse))


def count(estate, table, where="1 = 1"):
    return estate.query(f"select count(*) from [_].[{table}] where {where}")[0][0]


def prune(estate, days=30):
    retention.prune(Workflows(Database(estate.server, estate.catalogue)), timedelta(days=days))


def test_a_plain_query_follows_updates_moves_and_deletes(estate):
    first = start(estate)
    assert (first.refresh, first.refresh_reason) == ("whole", "This is its first load.")
    assert first.following == [
        "A change in Grain.Sack is traced to Family, through Grain.Crop.",
        "A change in Grain.Crop is traced to Family.",
    ]

    grown = after(estate, "update Feed.Sack set Kilos = 15 where Id = 3")
    assert (grown.refresh, grown.refresh_reason) == ("changes", "Grain.Sack changed.")
    assert counts(grown) == (1, 0, 1, 0, 0)

    # The sack leaves its crop while that crop leaves its family, so only the old values lead to Bean.
    moved = """update Feed.Sack set Crop = 'Rye' where Id = 3;
        update Feed.Crop set Family = 'Pulse' where Crop = 'Peas'"""
    assert after(estate, moved).refresh_reason == "Grain.Sack, Grain.Crop changed."
    assert totals(estate) == {"Grass": 60}

    assert after(estate, "delete from Feed.Sack where Id = 2").refresh == "changes"
    assert totals(estate) == {"Grass": 35}

    receipts, bookmark = count(estate, "Receipt", "[Object name] = 'Total'"), estate.bookmark("Grain.Total")
    quiet = after(estate)
    assert (quiet.status, quiet.refresh, counts(quiet)) == ("succeeded", "unchanged", (0, 0, 0, 0, 0))
    assert estate.call("Grain.Total") is None
    assert count(estate, "Receipt", "[Object name] = 'Total'") == receipts
    assert estate.bookmark("Grain.Total") == bookmark
    assert not findings()
    assert_settled(estate)


@on("duckdb", "postgres")
def test_a_quiet_table_costs_its_target_no_write_and_no_call(estate):
    start(estate)
    sent = []
    with intercepted(estate, lambda database, sql: database == estate.target and sent.append(sql)):
        assert after(estate, names="Grain.Total").refresh == "unchanged"
        assert not any("Fence" in sql.partition("from")[2].split()[0] for sql in sent if "from" in sql)
        assert estate.call("Grain.Total") is None
    assert {sql.split()[0] for sql in sent} <= {"select", "use", "discard"}


@on("postgres", "sqlserver")
def test_edits_by_hand_need_whole_and_an_emptied_table_is_filled_again(estate):
    start(estate)
    assert after(estate, "update Grain.Sack set Kilos = 1", names="Grain.Total").refresh == "unchanged"
    whole = after(estate, names="Grain.Total", whole=True)
    assert (whole.refresh, whole.refresh_reason) == ("whole", "A whole load was asked for.")
    assert totals(estate) == {"Grass": 2, "Bean": 1}

    assert (
        after(estate, "delete from Grain.Total", names="Grain.Total").refresh_reason == "It has been emptied."
    )
    load_all(estate, reload=True)
    estate.query(
        "delete from Grain.Total where Family = 'Bean'; update Feed.Sack set Kilos = 21 where Id = 1"
    )
    assert "--whole" in findings()["Grain.Total", "load_rows_missing"]
    assert "by hand" in after(estate).refresh_reason
    assert totals(estate) == {"Grass": 46, "Bean": 10}

    estate.query("delete from Grain.Sack where Id = 3; update Feed.Sack set Crop = 'Rye' where Id = 3")
    assert after(estate).refresh == "whole"
    assert totals(estate) == {"Grass": 56}


@on("postgres", "sqlserver")
def test_a_rejected_row_is_read_again_until_it_is_corrected(estate):
    start(estate)
    assert after(estate, "update Feed.Crop set Family = null where Crop = 'Peas'").rows.is_refusal
    for _ in range(2):
        node = after(estate, fault_tolerant=True)
        assert (node.refresh, node.rows.rows_rejected) == ("changes", 1)
    assert after(estate, "update Feed.Crop set Family = 'Pulse' where Crop = 'Peas'").refresh == "changes"
    assert totals(estate) == {"Grass": 45, "Pulse": 10}
    assert after(estate).refresh == "unchanged"


def test_an_error_in_rows_that_the_query_leaves_out_only_makes_the_load_whole(estate):
    shares = (
        "select 100 / Kilos as Share, count(*) as Kilos from Grain.Sack where Kilos <> 0 group by 100 / Kilos"
    )
    start(estate, shares, "Primary key: Share")
    node = after(estate, "update Feed.Sack set Kilos = 0 where Id = 1")
    assert (node.status, node.refresh) == ("succeeded", "whole")
    assert "met an error" in node.refresh_reason
    assert totals(estate, "Share") == {4: 1, 10: 1}


def test_a_clash_with_a_unique_value_outside_the_scope_is_judged_as_a_full_load_would(estate):
    start(estate, "select Id, Kilos from Grain.Sack", "Primary key: Id\nUnique keys: [Kilos]")
    node = after(estate, "insert into Feed.Sack values (0, 'Rye', 20)")
    assert (node.refresh, node.rows.rows_rejected) == ("whole", 1)
    assert estate.query("select Id from Grain.Total_Reject") == [(1,)]


def test_a_key_is_traced_as_its_column_holds_it(estate):
    header = "Primary key: Tonnes\nSchema: {Tonnes: 'decimal(5,2)', Kilos: int}"
    start(estate, "select Kilos / 999.0 as Tonnes, Kilos from Grain.Sack", header)
    assert after(estate, "update Feed.Sack set Kilos = 52 where Id = 1").refresh == "changes"
    assert sorted(totals(estate, "Tonnes").values()) == [10, 25, 52]


def test_an_identity_is_followed_through_a_join(estate):
    inputs(estate)
    estate.table(
        "Grain.Crop", f"Primary key: Crop\nIdentity: No\n{OUTSIDE}", "select Crop, Family from Feed.Crop"
    )
    body = """select c.[No] as Code, count(s.Id) as Kilos
        from Grain.Crop as c left join Grain.Sack as s on s.Crop = c.Crop group by c.[No]"""
    estate.table("Grain.Total", f"Primary key: Code\n{AUTO}", body)
    estate.build()
    load_all(estate)
    node = after(
        estate, "insert into Feed.Crop values ('Hemp', 'Herb'); delete from Feed.Crop where Crop = 'Rye'"
    )
    assert (node.refresh, counts(node)) == ("changes", (1, 1, 0, 1, 0))
    assert totals(estate, "Code") == dict(estate.query(body))


@on("postgres")
@pytest.mark.parametrize(
    ("header", "body", "quiet", "reason"),
    [
        ("", "select Kilos from Grain.Sack", "unchanged", "has no Primary key"),
        (
            "Primary key: Id",
            "declare @n int = 2; select Id, Kilos * @n as Kilos from Grain.Sack",
            "unchanged",
            "setup",
        ),
        (
            "Primary key: Id",
            "select top 2 Id, Kilos from Grain.Sack order by Kilos",
            "unchanged",
            "through TOP",
        ),
        ("Primary key: Id", "select Id, Kilos, getdate() as At from Grain.Sack", "whole", "calls getdate"),
        (f"Primary key: Id\n{OUTSIDE}", "select Id, Kilos from Feed.Sack", "whole", "reads Feed.Sack"),
    ],
    ids=["keyless", "setup", "top", "clock", "outside"],
)
def test_what_cannot_be_traced_is_loaded_whole_and_says_why(estate, header, body, quiet, reason):
    assert reason in start(estate, body, header).following[0]
    assert after(estate).refresh == quiet
    node = after(estate, "update Feed.Sack set Kilos = 4 where Id = 3")
    assert node.refresh == "whole"
    assert reason in node.refresh_reason
    assert min(estate.query("select Kilos from Grain.Total"))[0] in (4, 8)


@on("duckdb")
def test_a_large_change_is_not_fed_and_a_scope_that_deletes_many_is_no_empty_source(estate):
    estate.feed("Sack", "Id int, Crop varchar(10)", numbers(1000))
    estate.query("insert into Feed.Sack select Id + 1000, Crop from Feed.Sack")
    estate.table("Grain.Sack", f"Primary key: Id\n{OUTSIDE}", "select Id, Crop from Feed.Sack")
    estate.table(
        "Grain.Total", f"Primary key: Id\n{AUTO}", "select Id, Crop from Grain.Sack where Crop <> 'gone'"
    )
    estate.build()
    load_all(estate)
    assert counts(after(estate, "update Feed.Sack set Crop = 'gone' where Id <= 150")) == (0, 0, 0, 150, 0)
    assert (
        "much of it changed"
        in after(estate, "update Feed.Sack set Crop = 'Rye' where Id > 500").refresh_reason
    )
    assert count(estate, "Grain.Sack feed") == 150
    assert after(estate, "update Feed.Sack set Crop = 'gone'").rows.is_refusal


@on("postgres", "sqlserver")
def test_changing_between_full_and_auto_keeps_the_rows_and_resets_nothing(estate):
    inputs(estate)
    estate.table("Grain.Total", "Primary key: Family", TOTALS)
    log = "select Family, Kilos from Grain.Total where [Row update datetime] > {{DELTA_CUTOFF}}"
    estate.table("Grain.Log", "Incremental: true", log)
    estate.build()
    load_all(estate)
    installed = {name: ["install"] for name in ("Grain.Sack", "Grain.Crop", "Grain.Total")}

    estate.table("Grain.Total", f"Primary key: Family\n{AUTO}", TOTALS)
    assert work(estate.build()) == installed
    assert counts(after(estate)) == (2, 0, 0, 0, 0)
    assert after(estate, "update Feed.Sack set Kilos = 1 where Id = 3").refresh == "changes"

    estate.table("Grain.Total", "Primary key: Family", TOTALS)
    assert work(estate.build()) == installed
    assert after(estate).refresh is None
    assert estate.query("select count(*) from Grain.Log") == [(3,)]
    with pytest.raises(weaver.WeaverError):
        count(estate, "Grain.Sack feed")


@on("duckdb")
def test_a_second_follower_widens_the_feed_and_a_removed_input_takes_its_feed_along(estate):
    start(estate)
    estate.table("Grain.Weight", f"Primary key: Kilos\n{AUTO}", "select distinct Kilos from Grain.Sack")
    assert work(estate.build()) == {"Grain.Sack": ["install"], "Grain.Weight": ["create"]}
    assert after(estate).refresh == "unchanged"
    report = estate.query("update Feed.Sack set Kilos = 1 where Id = 3") or load_all(estate)
    assert [node_of(report, name).refresh for name in ("Grain.Total", "Grain.Weight")] == ["changes"] * 2

    remove(estate, "Grain.Total", "Grain.Crop")
    estate.build(allow_drop=["Grain.Total", "Grain.Crop"])
    assert estate.query("select object_id('[_].[Grain.Crop feed]')") == [(None,)]


@on("postgres", "sqlserver")
def test_a_feed_is_pruned_behind_its_followers_or_by_age(estate, monkeypatch):
    monkeypatch.setattr(retention, "RECEIPTS_KEPT", timedelta(0))
    start(estate)
    after(estate, "update Feed.Sack set Kilos = 1 where Id = 1")
    for kilos in (2, 3):
        after(estate, f"update Feed.Sack set Kilos = {kilos} where Id = 3", "Grain.Sack", names="Grain.Sack")
    prune(estate)
    assert count(estate, "Grain.Sack feed") == 4
    assert after(estate).refresh == "changes"

    after(estate, "delete from Feed.Sack where Id = 3", "Grain.Sack", names="Grain.Sack")
    prune(estate, days=0)
    assert count(estate, "Grain.Sack feed") == 0
    assert after(estate).refresh_reason == "The feed of Grain.Sack no longer goes back far enough."
    assert totals(estate) == {"Grass": 26}

    for _ in range(2):
        after(estate)
    prune(estate, days=0)
    copies = "select count(*) from [_].[BookmarkHistory] where [Object name] = 'Total'"
    assert estate.query(copies, estate.catalogue) == [(1,)]


@on("duckdb")
def test_an_attempt_that_outlives_its_run_writes_nothing(estate):
    start(estate)
    stalled = after(estate)
    after(estate, "update Feed.Sack set Kilos = 1", "Grain.Sack", names="Grain.Sack")

    id = ObjectId("Mill", "Grain", "Total")
    program = PROGRAM.decode(read_programs(Database(estate.server, estate.catalogue), [id])[id])
    claimed = datetime.fromisoformat(stalled.started_at).replace(tzinfo=None)
    given = {v.RELOAD: 0, v.WORKFLOW: uuid.uuid4().hex, v.CLAIMED: claimed}
    with pytest.raises(DatabaseError, match="overtaken"), estate.server.session(estate.target) as session:
        Call(estate.server.engine.host, program, given).run(session)
    assert totals(estate) == {"Grass": 45, "Bean": 10}


@on("duckdb", "postgres")
def test_a_follower_that_races_its_input_catches_up_at_its_next_load(estate):
    start(estate)
    after(estate, "update Feed.Sack set Kilos = 1 where Id = 1", "Grain.Sack", names="Grain.Sack")
    estate.query("update Feed.Sack set Crop = 'Rye' where Id = 3")

    def race(database, sql):
        if sql.startswith("create temporary table weaver_staging") and "weaver_scope" in sql:
            assert estate.call("Grain.Sack") is None

    with intercepted(estate, race):
        assert after(estate, names="Grain.Total").refresh == "changes"
    assert totals(estate) == {"Grass": 36, "Bean": 10}
    assert after(estate, names="Grain.Total").refresh == "changes"
    assert totals(estate) == {"Grass": 36}


# Other items


def bakery(estate):
    inputs(estate)
    estate.view("Grain.Heavy", "select Id, Crop, Kilos from Grain.Sack where Kilos > 10")
    target = add_bakery(estate, {"Mill.Heavy": "Grain.Heavy"})
    estate.table("Dough.Total", f"Primary key: Crop\n{AUTO}", BY_CROP.format("Mill.Heavy"), "Bakery")
    estate.build()
    load_all(estate)
    return lambda: totals(estate, "Crop", "Dough.Total", target)


@on("duckdb")
@pytest.mark.copies_files
def test_a_table_follows_another_item_and_notices_its_restore(estate):
    held = bakery(estate)
    backup = Backup(estate, estate.target)
    assert after(estate, "update Feed.Sack set Crop = 'Rye' where Id = 2", "Dough.Total").refresh == "changes"
    assert held() == {"Rye": 45}

    # The input comes to the same fence number with as many rows in its feed, but by other changes.
    backup.restore(estate.target)
    node = after(estate, "update Feed.Sack set Kilos = 11 where Id = 3", "Dough.Total")
    assert "no longer has the load" in node.refresh_reason
    assert held() == {"Rye": 20, "Oats": 25, "Peas": 11}


@on("duckdb")
def test_items_that_are_built_apart_never_disagree_about_a_view(estate):
    held = bakery(estate)
    estate.view("Grain.Heavy", "select Id, Crop, Kilos from Grain.Sack where Kilos > 20")
    estate.build(items="Warehouse/Bakery")
    node = after(estate, "update Feed.Sack set Kilos = 19 where Id = 1", "Dough.Total")
    assert "not installed as its file has it" in node.refresh_reason
    assert held() == {"Rye": 19, "Oats": 25}

    estate.build()
    load_all(estate)
    estate.view("Grain.Heavy", "select Id, Crop, Kilos from Grain.Sack")
    remove(estate, "Dough.Total", item="Bakery")
    estate.build(items="Warehouse/Mill")
    assert "has been built since" in after(estate, name="Dough.Total").refresh_reason
    assert held() == {"Rye": 19, "Oats": 25, "Peas": 10}
    assert estate.query("select object_id('[_].[Grain.Sack feed]')") != [
        (None,)
    ]  # for the installed follower


@on("duckdb", "sqlserver")
def test_a_table_follows_one_that_it_names_in_three_parts(estate):
    inputs(estate)
    target = add_bakery(estate, {})
    (estate.folder / "Warehouse/Bakery/shortcuts.yml").unlink()
    estate.build(items="Warehouse/Mill")
    body = BY_CROP.format(f"[{estate.target}].Grain.Sack")
    estate.table("Dough.Total", f"Primary key: Crop\n{AUTO}", body, "Bakery")
    estate.build()
    for items in ("Warehouse/Mill", "Warehouse/Bakery"):
        load_all(estate, items=items)
    after(estate, "update Feed.Sack set Crop = 'Rye' where Id = 2", "Grain.Sack", items="Warehouse/Mill")
    assert after(estate, name="Dough.Total").refresh == "changes"
    assert totals(estate, "Crop", "Dough.Total", target) == {"Rye": 45, "Peas": 10}


@on("duckdb")
def test_a_dataset_can_be_followed_and_can_be_auto(estate):
    inputs(estate)
    source(estate, "Outside.Sack", "Feed.Sack", "Natural key: Id")
    dataset(estate, "Core.Sack", "Outside.Sack")
    source(estate, "Inside.Sack", "Core.Sack", "Natural key: Id", "Raw table: false", "Columns: [Id, Kilos]")
    dataset(estate, "Core.Copy", "Inside.Sack", "Incremental strategy: auto")
    estate.build()
    load_all(estate)
    assert after(estate, name="Core.Copy").refresh == "unchanged"
    node = after(estate, "update Feed.Sack set Kilos = 1 where Id = 1", "Core.Copy")
    assert (node.refresh, counts(node)) == ("changes", (1, 0, 1, 0, 0)), node.refresh_reason
    assert_settled(estate)


# What it says


@on("duckdb")
def test_every_command_says_how_the_inputs_are_followed(estate):
    sentence = "A change in Grain.Sack is traced to Family, through Grain.Crop."
    inputs(estate)
    estate.table("Grain.Total", f"Primary key: Family\n{AUTO}", TOTALS)
    assert f"-- {sentence}" in estate.cli("sql", "Grain.Total", "--dialect", "fabric").stdout
    for command in (["build", "--dry-run"], ["build"]):
        assert sentence in estate.cli(*command).stdout
    assert "This is its first load." in estate.cli("load").stdout
    assert "(unchanged)" in estate.cli("load").stdout
    assert "(whole: read 2" in estate.cli("load", "--whole").stdout

    shown = estate.cli("runs", "show", "--html", "run.html").stdout
    for text in (shown, (estate.folder / "run.html").read_text()):
        assert sentence in text
        assert "A whole load was asked for." in text
    assert json.loads(estate.cli("load", "--json").stdout)["nodes"][-1]["refresh"] == "unchanged"


@on("duckdb")
@pytest.mark.parametrize(
    ("header", "body", "fault"),
    [
        (AUTO, "select Id from Grain.Sack where Kilos > {{DELTA_CUTOFF}}", "Remove {{DELTA_CUTOFF}}"),
        (AUTO, "select Id from Grain.Sack; select Id from Grain.Sack", "Remove the second query"),
        (f"{AUTO}\nHandle deletes: Grain.Sack", "select Id from Grain.Sack", "Remove Handle deletes"),
        ("Incremental: automatic", "select Id from Grain.Sack", "must be true, false or auto"),
    ],
)
def test_check_refuses_what_auto_does_by_itself(estate, header, body, fault):
    estate.table("Grain.Sack", "Primary key: Id", "select 1 as Id, 2 as Kilos")
    estate.table("Grain.Total", f"Primary key: Id\n{header}", body)
    said = estate.cli("check").stderr
    assert "Grain.Total.sql:6: Incremental " in said
    assert fault in said


@on("sqlserver")
def test_a_caller_in_sql_can_ask_for_a_whole_load(estate):
    start(estate)
    estate.query("update Grain.Sack set Kilos = 1; exec [_].[Load] 'Grain.Total'")
    assert totals(estate) == {"Grass": 45, "Bean": 10}
    estate.query("exec [_].[Load] 'Grain.Total', @whole = 1")
    assert totals(estate) == {"Grass": 2, "Bean": 1}


@on("postgres")
def test_an_input_that_becomes_a_view_loses_its_feed(estate):
    start(estate)
    estate.view("Grain.Crop", "select Crop, Family from Feed.Crop", OUTSIDE)
    estate.build()
    assert estate.query("select object_id('[_].[Grain.Crop feed]')") == [(None,)]
    assert "reads Feed.Crop" in after(estate).refresh_reason
