"""Whatever happens to an estate, a table that health does not name is right, and its remedies work."""

import os
from collections import Counter

import pytest

from tests.life import mill
from tests.life.life import Life
from tests.support.backups import Backup
from tests.support.building import load_all
from tests.support.estate import on
from weaver.building.compile.inputs import InputFinder
from weaver.engines.batches import DUCKDB_SETTINGS

MOVES = 8


def chosen_seeds():
    """WEAVER_TEST_LIVES is a number of lives, or FIRST-LAST."""
    first, _, last = os.environ.get("WEAVER_TEST_LIVES", "2").partition("-")
    return range(int(first), int(last) + 1) if last else range(int(first))


@pytest.fixture(autouse=True)
def _files(monkeypatch):
    monkeypatch.setenv("WEAVER_SOURCE_DROP", mill.DROP)


def lives(estate, seeds):
    targets = mill.create(estate)
    mill.write(estate, mill.Design())
    estate.build()
    load_all(estate)
    warehouses = [estate.catalogue, *targets.values()]
    birth = Backup(estate, *warehouses, label="birth")
    for seed in seeds:
        birth.restore(*warehouses)
        mill.write(estate, mill.Design())
        mill.drop_files(estate, {})
        yield seed, Life(estate, targets, seed)


@on("duckdb", "postgres")
def test_green_means_right_throughout_an_estates_life(estate, monkeypatch):
    monkeypatch.setitem(DUCKDB_SETTINGS, "threads", 1)  # quicker, for tables this small
    seen, broken = Counter(), []
    for seed, life in lives(estate, chosen_seeds()):
        try:
            life.play(MOVES)
        except Exception as error:
            broken.append(seed)
            print(f"Seed {seed}:", *life.story, f"{type(error).__name__}: {error}\n", sep="\n", flush=True)
        seen += life.seen
    print(f"{len(chosen_seeds()):,} lives:", ", ".join(f"{name} {n:,}" for name, n in sorted(seen.items())))
    assert not broken
    assert seen["green and right"]


@on("postgres")
def test_without_the_record_of_inputs_a_green_table_is_wrong(estate, monkeypatch):
    monkeypatch.setattr(InputFinder, "of", lambda finder, table: ())
    _, life = next(lives(estate, [0]))
    life.change_source()
    life.load()
    life.sql("Mill/Grain.Sack", "delete from {}")
    life.load()
    with pytest.raises(AssertionError, match=r"Grain\.Arrival is green, but holds"):
        life.check()
