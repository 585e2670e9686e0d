"""After every load, an `auto` table holds what its full twin does."""

import os
from collections import Counter

import pytest

from tests.support.estate import on
from tests.tracing.twins import Twins
from weaver.engines.batches import DUCKDB_SETTINGS
from weaver.program.feeds import Rows
from weaver.program.strategies.merge import Merge

# WEAVER_TEST_TWINS is FIRST-LAST. Each seed is an estate of 25 queries, and every fourth is in native SQL.
_FIRST, _, _LAST = os.environ.get("WEAVER_TEST_TWINS", "").partition("-")
SEEDS, QUERIES, ROUNDS = (range(int(_FIRST), int(_LAST) + 1), 25, 4) if _FIRST else ([0, 3], 6, 3)


def play(estate, seed, queries, rounds):
    language = estate.engine if seed % 4 == 3 and estate.engine != "sqlserver" else "tsql"
    estate.server.create(estate.target)
    with estate.server.held():
        twins = Twins(estate, language, seed, queries)
        twins.play(rounds)
    return twins


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    monkeypatch.setitem(DUCKDB_SETTINGS, "threads", 1)  # quicker, for tables this small


@pytest.mark.parametrize("seed", SEEDS)
def test_an_auto_table_equals_its_full_twin_after_every_load(estate, seed):
    twins = play(estate, seed, QUERIES, ROUNDS)
    print("twins:", dict(Counter(queries=QUERIES, narrowed=len(twins.narrowed)) + twins.seen))
    assert twins.narrowed


@on("duckdb")
def test_without_old_values_in_the_feed_the_twins_differ(estate, monkeypatch):
    def new_values_only(merge):
        return [Rows(merge.target.fed, f"{merge.sql.work('changes')} as s")], []

    monkeypatch.setattr(Merge, "_fed_rows", new_values_only)
    with pytest.raises(AssertionError, match="only in auto"):
        play(estate, 1, 8, 4)
