"""Build installs independent objects side by side."""

import re
import threading
from contextlib import contextmanager

import pytest

import weaver
from tests.support.building import load_all, rows, work
from tests.support.estate import on
from tests.support.workers import intercepted
from weaver.errors import DatabaseError


def crops(estate, count):
    estate.server.create(estate.catalogue)
    for n in range(count):
        estate.table(f"Grain.Crop{n}", "Schema: {Id: int}", f"select {n} as Id")
    estate.view("Grain.Every", " union all ".join(f"select Id from Grain.Crop{n}" for n in range(count)))


def created(sql):
    found = re.match(r"create table .*Grain.\..(Crop\d)[]\"]", sql)
    return found and found[1]


@contextmanager
def meeting(estate, count):
    """Each table is made only once `count` are under way. Gives the most that ever were."""
    barrier, inside, most = threading.Barrier(count, timeout=20), set(), [0]

    def meet(database, sql):
        if created(sql):
            inside.add(threading.get_ident())
            most[0] = max(most[0], len(inside))
            barrier.wait()
        elif sql == "commit":
            inside.discard(threading.get_ident())

    with intercepted(estate, meet):
        yield most


@pytest.mark.parametrize(
    ("in_one", "in_all", "expected"), [(None, None, 2), (3, None, 3), (6, 3, 3), (3, 1, 1)]
)
def test_as_many_are_installed_at_once_as_the_limits_allow(estate, in_one, in_all, expected):
    crops(estate, 6)
    if in_one:
        estate.configure(execution={"build": {"warehouse_concurrency": in_one}})
    with meeting(estate, expected) as most:
        estate.build(concurrency=in_all)
    assert most == [expected]
    load_all(estate)
    assert rows(estate, "Grain.Every") == 6


@on("duckdb")
def test_a_failure_in_one_lane_skips_its_readers_and_no_other(estate):
    crops(estate, 4)

    def refuse(database, sql):
        if created(sql) == "Crop1":
            raise DatabaseError("The disk is full.")

    with intercepted(estate, refuse):
        result = weaver.build()
    assert result.actions == {"total": 5, "succeeded": 3, "skipped": 1, "failed": 1}
    assert work(estate.build()) == {"Grain.Crop1": ["create"], "Grain.Every": ["create"]}


@on("duckdb")
def test_where_deletes_conflict_only_new_objects_are_installed_side_by_side(estate, monkeypatch):
    monkeypatch.setattr(estate.server.dialect, "conflicts_by_table", True, raising=False)
    crops(estate, 2)
    deleting = []

    def note(database, sql):
        if re.match("delete from .*Installed", sql):
            deleting.append(threading.current_thread())

    with intercepted(estate, note):
        estate.build()
        assert deleting == []
        for n in range(2):
            estate.table(f"Grain.Crop{n}", "Schema: {Id: int}", "select 7 as Id")
        estate.build()
    assert set(deleting) == {threading.current_thread()}
