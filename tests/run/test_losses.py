"""A load does not erase history without consent, or remove much of a table without a word."""

import pytest

import weaver
from tests.support.app import Webhook
from tests.support.building import feed_sacks, load_all
from tests.support.estate import on
from tests.support.following import follower, ids, messages, sacks


def test_a_reload_of_protected_history_needs_consent(estate):
    feed_sacks(estate)
    sacks(estate)
    follower(estate, "Grain.Log", "Prohibit rebuild: true")
    estate.build()
    load_all(estate, reload=True)  # there is nothing to lose yet
    estate.query("delete from Feed.Sack where Id = 1")
    load_all(estate)
    for options in ({"names": "Grain.Sack", "descendants": True}, {"names": "Grain.Log"}, {"dry_run": True}):
        with pytest.raises(weaver.CommandError, match=r"add: --allow-drop Warehouse/Mill/Grain.Log$"):
            weaver.load(reload=True, **options)
    assert ids(estate, "Grain.Log") == [1, 2]
    assert estate.cli("load", "--reload", "--allow-drop", "Grain.Log").exit_code == 0
    assert ids(estate, "Grain.Log") == [2]


@on("duckdb")
def test_consent_has_to_name_a_table_and_to_go_with_a_reload(estate):
    estate.table("Grain.One", "", "select 1 as Id")
    estate.build()
    with pytest.raises(weaver.CommandError, match=r'Did you mean "Grain.One"'):
        weaver.load(reload=True, allow_drop="Grain.Onr")
    with pytest.raises(weaver.CommandError, match="only has a meaning with --reload"):
        weaver.load(allow_drop="Grain.One")


@on("duckdb")
def test_a_schedule_cannot_reload_an_empty_selection(estate):
    estate.configure(schedules={"nightly": {"cron": "0 0 2 * * *", "reload": True, "names": []}})
    assert "every table would be reloaded" in estate.cli("check").output


def test_a_load_that_removes_much_of_a_table_warns_in_its_report_and_to_the_webhook(estate, monkeypatch):
    estate.feed("Sack", "Id int, Crop varchar(10)", ", ".join(f"({id}, 'Rye')" for id in range(1, 501)))
    sacks(estate)
    estate.table("Grain.Replaced", "", "select Id from Grain.Sack")
    estate.table(
        "Grain.Lenient", "Primary key: Id\nDelete percentage threshold: 100", "select Id from Grain.Sack"
    )
    estate.build()
    with Webhook() as webhook:
        monkeypatch.setenv("WEAVER_NOTIFY_URL", webhook.url)
        load_all(estate)
        estate.query("delete from Feed.Sack where Id > 450")
        load_all(estate)
        assert webhook.posts == []
        estate.query("delete from Feed.Sack where Id > 5")
        report = load_all(estate)
    for name in ("Grain.Sack", "Grain.Replaced"):
        assert f"removed 445 of the 450 rows of {name}" in messages(report, name)
    [post] = webhook.posts
    assert (post["status"], len(post["problems"])) == ("succeeded", 2)
