"""A run ends though a connection goes silent."""

import pytest

from tests.support.building import feed_sacks, load_all
from tests.support.datasets import source
from tests.support.estate import on
from tests.support.following import ids, messages, sacks
from tests.support.relay import Relay


@pytest.fixture
def relay(estate, monkeypatch):
    monkeypatch.setenv("WEAVER_LEASE_SECONDS", "3")
    feed_sacks(estate)
    # Without encryption, so that the relay can see what is sent.
    with Relay(estate.url + ("&Encrypt=no" if "?" in estate.url else "")) as made:
        yield made


@on("postgres", "sqlserver")
def test_a_silent_source_is_abandoned_at_the_timeout(estate, relay, monkeypatch):
    address, mark, options = relay.url.partition("?")
    monkeypatch.setenv("WEAVER_SOURCE_FARM", f"{address}/{estate.target}{mark}{options}")
    source(
        estate,
        "Farm.Sack",
        "Feed.Sack",
        "Connection: FARM",
        "Timeout: 2 seconds",
        "Static filter: Kilos <> 4242",
    )
    estate.build()
    relay.trigger = "4242"
    report = estate.load()
    assert (report.status, relay.silenced) == ("failed", 1)
    assert "did not answer" in messages(report, "Raw.Farm_Sack")
    source(estate, "Farm.Sack", "Feed.Sack", "Connection: FARM")
    estate.build()
    load_all(estate)
    assert ids(estate, "Raw.Farm_Sack") == [1, 2]


@on("postgres", "sqlserver")
def test_a_silent_target_is_abandoned_at_the_timeout(estate, relay):
    sacks(estate, "select Id from Feed.Sack", "Timeout: 2 seconds")
    estate.build()
    relay.trigger = "weaver_staging" if estate.engine == "postgres" else "Load Grain.Sack"
    assert (estate.load(connection=relay.url).status, relay.silenced) == ("failed", 1)
    assert ids(estate, "Grain.Sack") == []


@on("postgres")
def test_a_silent_catalogue_is_asked_again_on_another_connection(estate, relay):
    sacks(estate)
    estate.build()
    relay.trigger = "'settled', 'load:"
    load_all(estate, connection=relay.url)
    assert relay.silenced == 1
