"""What a worker decides, from the plan and the events alone."""

import random
from datetime import datetime, timedelta
from itertools import permutations

import pytest

from weaver.basics.identity import ObjectId
from weaver.catalogue.workflows import Event
from weaver.run.frontier import Frontier
from weaver.run.plan import Node, Options, Plan
from weaver.run.state import DEFAULT_RETRIES, MOST_CONFLICTS, MOST_DEATHS, State

NOW = datetime(2030, 1, 1, 12)


def node(id, *parents, task="load", target="Mill", **more):
    return Node(id, task, ObjectId("Mill", "Grain", id), target, parents, **more)


PLAN = Plan(
    [
        node("Rye"),
        node("Oats", retries=0),
        node("Till", target="Shop", timeout=60),
        node("Broken", fault="The last Build did not finish it."),
        node("Flour", "Rye", "Oats"),
        node("Bread", "Flour"),
        node("Fresh", task="Test"),
    ],
    ["Mill"],
)


def event(kind, id=None, result=None, *, ago=10, lasts=None, message=None):
    at = NOW - timedelta(seconds=ago)
    return Event(kind, id, at, lasts and at + timedelta(seconds=lasts), result, message)


def settled(id, result="Succeeded", **more):
    return event("settled", id, result, **more)


def state(*events):
    return State(PLAN, [event("started", ago=1000), *events], NOW)


def decision(id, *events):
    return state(*events).decide(PLAN.nodes[id])


def has_room(id, *events, **options):
    return Frontier(state(*events), Options(**options)).has_room(PLAN.nodes[id])


@pytest.mark.parametrize(
    ("id", "events", "expected"),
    [
        ("Rye", [], "attempt"),
        ("Flour", [settled("Rye")], "nothing"),
        ("Flour", [settled("Rye"), settled("Oats", "Failed")], "nothing"),
        ("Flour", [settled("Rye", "Rejected"), settled("Oats", "Skipped")], "attempt"),
        ("Rye", [settled("Rye")], "advance"),
        ("Rye", [settled("Rye"), event("ended")], "nothing"),
        ("Rye", [event("claimed", "Rye", ago=100, lasts=90)], "attempt"),
        ("Rye", [event("claimed", "Rye", ago=100, lasts=90), event("renewed", "Rye", lasts=90)], "wait"),
        ("Rye", [event("claimed", "Rye", ago=20, lasts=90), event("retry", "Rye", lasts=2)], "attempt"),
        ("Rye", [event("claimed", "Rye", lasts=90), event("cancelled")], "wait"),
        ("Rye", [event("claimed", "Rye", lasts=90), event("abandoned")], "give up"),
        ("Rye", [event("retry", "Rye", lasts=60)], "wait"),
        ("Rye", [event("retry", "Rye", lasts=60), event("cancelled")], "give up"),
        ("Rye", [event("failing", "Rye", "Failed", lasts=60), event("abandoned")], "wait"),
        ("Rye", [event("failing", "Rye", "Failed", lasts=2)], "give up"),
        ("Broken", [], "give up"),
    ],
)
def test_a_message_leads_to_the_same_step_in_whatever_order_events_are_read(id, events, expected):
    assert {decision(id, *order).do for order in permutations(events)} == {expected}


def test_a_held_node_is_looked_at_again_when_its_lease_ends():
    assert decision("Rye", event("claimed", "Rye", ago=30, lasts=90)).seconds == 60


@pytest.mark.parametrize("stop", ["cancelled", "stopped", "abandoned"])
def test_after_a_stop_a_ready_node_is_left_pending_with_the_reason(stop):
    assert decision("Rye", event(stop, message="Why.")) == ("give up", 0, "Pending", "Why.")


def test_the_caps_count_live_leases_by_warehouse_and_in_all():
    oats = event("claimed", "Oats", lasts=90)
    assert not has_room("Rye", oats, warehouse_concurrency=1)
    assert has_room("Till", oats, warehouse_concurrency=1)
    assert not has_room("Till", oats, concurrency=1)
    assert has_room("Rye", oats, settled("Oats"), warehouse_concurrency=1)
    assert has_room("Rye", event("claimed", "Oats", lasts=5), warehouse_concurrency=1)


@pytest.mark.parametrize("seed", range(20))
def test_the_ready_nodes_are_the_same_whether_events_come_one_by_one_or_all_at_once(seed):
    chance, events = random.Random(seed), []
    frontier = Frontier(state(), Options())
    for number in range(20):
        kind, result = chance.choice(
            [*[("settled", "Succeeded")] * 4, ("unknown", "Error"), ("claimed", None), ("retry", "Error")]
        )
        happened = event(kind, chance.choice(list(PLAN.nodes)), result, ago=chance.uniform(0, 99), lasts=50)
        events.append(happened._replace(id=str(number)))
        frontier.add(events[-2:])

        whole = state(*events)
        assert set(frontier.due()) == {
            id for id in PLAN.nodes if whole.is_ready(id) and not whole.held_until(id)
        }


def test_a_load_that_keeps_killing_its_worker_is_given_up():
    deaths = [event("claimed", "Rye", ago=100 * n, lasts=90) for n in range(1, MOST_DEATHS + 1)]
    assert decision("Rye", *deaths[1:]).do == "attempt"
    assert f"stopped {MOST_DEATHS} times" in decision("Rye", *deaths).message


def test_a_load_that_outlives_its_timeout_is_failed_from_outside_but_one_that_died_is_tried_again():
    claim = event("claimed", "Till", ago=200, lasts=90)
    assert decision("Till", claim).do == "attempt"
    assert decision("Till", claim, event("renewed", "Till", ago=60, lasts=90)).do == "wait"
    deaf = claim, event("renewed", "Till", ago=5, lasts=90)
    assert "Till" in Frontier(state(*deaf), Options()).due()
    assert "stopped at its Timeout, 0:01:00" in decision("Till", *deaf).message


def test_a_write_made_again_after_a_lost_reply_counts_once():
    retry = event("retry", "Rye")._replace(id="a")
    repeated = state(retry, retry._replace(at=NOW))
    assert repeated.retries_left(PLAN.nodes["Rye"], conflict=False) == DEFAULT_RETRIES - 1


def test_conflicts_are_retried_whatever_retries_says():
    met = state(event("conflict", "Oats"))
    assert met.retries_left(PLAN.nodes["Oats"], conflict=False) == 0
    assert met.retries_left(PLAN.nodes["Oats"], conflict=True) == MOST_CONFLICTS - 1


def test_a_validation_waits_for_every_load():
    loads = [settled(id) for id, each in PLAN.nodes.items() if each.is_load]
    assert state(*loads).is_ready("Fresh")
    assert not any(state(*(each for each in loads if each != left)).is_ready("Fresh") for left in loads)


def test_a_failure_blocks_what_is_below_it_and_a_certain_cause_is_preferred():
    unknown, failed = event("unknown", "Rye", "Error"), settled("Oats", "Failed")
    assert state(unknown).blocked() == dict.fromkeys(["Flour", "Bread", "Fresh"], unknown)
    assert state(unknown, failed).blocked() == dict.fromkeys(["Flour", "Bread", "Fresh"], failed)


def test_a_receipt_found_later_outranks_an_unknown_outcome():
    found = state(event("unknown", "Rye", "Error", ago=50), settled("Rye"))
    assert found.succeeded("Rye")
    assert not found.blocked()
