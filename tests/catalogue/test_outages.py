"""How long a command waits for a catalogue that cannot be reached."""

import time

import pytest

from tests.support.estate import on
from tests.support.workers import intercepted
from weaver.errors import DatabaseError

pytestmark = on("duckdb")


@pytest.mark.parametrize(
    ("number", "seconds_away", "exit_code"),
    [(40613, 45, 0), (40613, 600, 1), (None, 45, 1)],
    ids=["a failover", "a long outage", "a host that does not answer"],
)
def test_a_command_waits_a_minute_if_the_server_says_that_it_is_away(
    estate, monkeypatch, number, seconds_away, exit_code
):
    estate.table("Grain.Sack", "Schema: {N: int}", "select 1 as N")
    estate.build()
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(waits))

    def away(database, sql):
        if sum(waits) < seconds_away:
            raise DatabaseError("The database is not currently available.", number=number, transient=True)

    with intercepted(estate, away):
        assert estate.cli("runs", "list").exit_code == exit_code
    assert sum(waits) < 75
