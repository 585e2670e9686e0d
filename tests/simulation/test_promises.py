"""The real worker, catalogue SQL and load programs, under seeded faults and Fabric's rules of concurrency.

WEAVER_TEST_SEEDS says how many stories to play (`10000`), or which (`4711-4711`).
"""

import os
from collections import Counter

import pytest

from tests.simulation import mill
from tests.simulation.story import play
from tests.simulation.world import FAULTS
from weaver.program import variables as v
from weaver.program.ledger import Ledger
from weaver.program.refresh import Refreshing
from weaver.program.steps import Run
from weaver.run import recovery, worker
from weaver.run.runs import Runs

QUICK = 100


def chosen_seeds():
    first, _, last = os.environ.get("WEAVER_TEST_SEEDS", str(QUICK)).partition("-")
    return range(int(first), int(last) + 1) if last else range(int(first))


@pytest.fixture(scope="module")
def images():
    return mill.install()


def test_loads_are_atomic_apply_once_leave_no_gap_and_every_run_ends(images):
    seeds, seen = chosen_seeds(), Counter()
    for seed in seeds:
        seen += play(seed, images).world.seen
        if (seed + 1) % 500 == 0:
            print(f"Seeds {seeds[0]} to {seed} kept the promises.", flush=True)

    print(f"{len(seeds):,} seeds:", ", ".join(f"{name} {count:,}" for name, count in sorted(seen.items())))
    rarer = {"conflict", "poison", "timeout", "reset", "node unknown", "run abandoned", "run cancelled"}
    rarer |= {"race", "auto unchanged", "auto changes", "auto whole"}
    assert len(seeds) < QUICK or set(seen) >= {*FAULTS, *rarer}


def test_runs_need_no_watch_while_no_process_or_message_is_lost(images, monkeypatch):
    monkeypatch.setattr(recovery, "sweep", lambda worker: None)
    monkeypatch.setattr(recovery, "watch", lambda worker, message: None)
    for seed in range(25):
        story = play(seed, images, ["duplicate message", "late message", "stall", "refusal"], app_only=True)
        assert len(story.reports) > 1


def test_runs_need_no_sweep_while_their_watch_is_not_lost(images, monkeypatch):
    monkeypatch.setattr(recovery, "sweep", lambda worker: None)
    for seed in range(15):
        story = play(seed, images, ["lost message", "outage", "freeze", "lost reply"], app_only=True)
        assert len(story.reports) > 1


def test_a_reload_that_fails_half_way_is_refused_until_its_remedy_is_followed(images):
    story = play(5758, images)
    assert [each.status for each in story.reports[:3]] == ["succeeded", "succeeded", "partially_succeeded"]


def test_a_seed_always_tells_the_same_story(images):
    first, second = play(3, images), play(3, images)
    assert (first.reports, first.world.now) == (second.reports, second.world.now)


def breaks(promise, images):
    with pytest.raises(AssertionError, match=f"^({promise}):") as failure:
        [play(seed, images) for seed in range(QUICK)]
    print(failure.value)


def test_without_the_fence_a_load_commits_twice(monkeypatch):
    def note_number(ledger):
        # The number still goes up, so a lone attempt works. Only the rivalry is gone.
        return [Run(f"insert into {ledger._fence} select *, {v.FENCE} from ({names(ledger)})")]

    def names(ledger):
        return f'select distinct "Schema name", "Object name" from {ledger._fence}'

    monkeypatch.setattr(Ledger, "move_fence", note_number)
    images = mill.install()
    play(0, images, faults=[], app_only=True)
    breaks("Once|No gap", images)


def test_without_the_wait_a_consumer_misses_rows(images, monkeypatch):
    monkeypatch.setattr(Runs, "blockers", lambda *_: iter([]))
    breaks("No gap", images)


def test_without_the_sweep_a_run_that_loses_its_watch_never_ends(images, monkeypatch):
    monkeypatch.setattr(recovery, "sweep", lambda worker: None)
    breaks("Ends", images)


def test_without_a_receipt_for_failure_a_failed_node_commits(images, monkeypatch):
    monkeypatch.setattr(worker, "seal", lambda server, workflow, node, outcome: outcome)
    breaks("Once|No gap", images)


def test_with_its_position_read_last_a_follower_that_races_its_input_misses_a_change(monkeypatch):
    record = Refreshing.record

    def look_again(refreshing):
        return [*map(refreshing._look_at, refreshing._places), *record(refreshing)]

    monkeypatch.setattr(Refreshing, "record", look_again)
    breaks("Auto", mill.install())
