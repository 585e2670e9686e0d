"""`weaver doctor --rehearse`."""

import json
import os
import re
import signal
import time

import pytest

from tests.support.estate import on
from tests.support.load_steps import is_babelfish
from tests.support.workers import intercepted
from weaver.engines.inventory import Inventory
from weaver.errors import DatabaseError
from weaver.operations.rehearsal import assumptions
from weaver.run.attempts import Attempts

# What each server lacks, and so what a right rehearsal says of it.
NOT_OK = {
    "duckdb": {"Grants": "skipped", "Masks": "skipped", "One connection": "skipped"},
    "postgres": {"Two Warehouses": "skipped", "Masks": "skipped", "One connection": "skipped"},
}
ON_BABELFISH = {"Case": "warning", "Grants": "fault", "Masks": "skipped"}  # it lists no permissions


def rehearse(estate):
    result = estate.cli("doctor", "--rehearse", "--json")
    checks = json.loads(result.stdout)["checks"]
    assert result.exit_code == any(each["status"] == "fault" for each in checks)
    return {each["check"]: each for each in checks}


def not_ok(checks):
    return {name: each["status"] for name, each in checks.items() if each["status"] != "ok"}


def schemas(estate):
    return set(Inventory(estate.server).schemas(estate.target))


def test_it_passes_beside_a_built_project_and_leaves_everything_as_it_was(estate):
    estate.table("Grain.Sack", "Primary key: No", "select 1 as No")
    estate.build()
    estate.load()
    before, runs = schemas(estate), estate.cli("runs", "list").stdout

    checks = rehearse(estate)

    if estate.engine in NOT_OK or is_babelfish(estate):
        assert not_ok(checks) == NOT_OK.get(estate.engine, ON_BABELFISH), checks
    else:  # its warnings depend on the server's settings
        assert "fault" not in not_ok(checks).values(), checks
    assert {"Working tables", "Auto", "History", "Rival attempts", "Cleaning up"} <= checks.keys()
    assert (schemas(estate), estate.cli("runs", "list").stdout) == (before, runs)
    assert estate.build().actions["total"] == 0
    assert estate.loaded("Grain.Sack") == (1, 0, 0, 0, 0)


@on("duckdb")
def test_broken_assumptions_fail_just_their_own_lines_which_hold_no_secret(estate, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "Pepper-81-xv")
    estate.table("Grain.Sack", "", "select 1 as No")
    estate.build()
    monkeypatch.setattr(type(estate.server.dialect), "comparable", lambda _, value, type: value)

    def refuse(database, sql):
        if re.search("(?i)rename column", sql) or re.match(r"insert into \S+Kept_History", sql):
            raise DatabaseError(f"Not supported\non {estate.server.place}, with Pepper-81-xv.")

    with intercepted(estate, refuse):
        checks = rehearse(estate)

    broken = dict.fromkeys(["Trailing spaces", "Renaming a key", "History"], "fault")
    assert not_ok(checks) == NOT_OK["duckdb"] | broken
    assert checks["Renaming a key"]["message"].startswith(
        "Build fails for Former names of a key's column. Found: Not supported on <server>, with"
    )
    assert "Pepper-81-xv" not in json.dumps(checks)
    assert not any("rehearsal" in each for each in schemas(estate))


@on("postgres")
def test_a_warehouse_that_cannot_be_signed_in_to_is_a_fault_with_no_address(estate):
    estate.configure(catalogue="Warehouse/Missing")
    assert not_ok(rehearse(estate)) == {"Connection": "fault"}
    refused = estate.cli("doctor", "--rehearse", "--connection", estate.url.replace("@", "wrong@")).output
    assert ("✗ Connection" in refused, "127.0.0.1" in refused) == (True, False)


@on("duckdb")
@pytest.mark.parametrize("table", ["Seeded", "Keyed"])
def test_an_odd_answer_is_a_finding_and_ctrl_c_is_none(estate, monkeypatch, table):
    def odd(*_):
        raise TypeError("An answer of another shape.")

    def interrupted(*call, run=Attempts.run):
        if call[1].object.name == table:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.3)
        return run(*call)

    monkeypatch.setattr(assumptions, "hashes_as_utf8", odd)
    monkeypatch.setattr(Attempts, "run", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        result = estate.cli("doctor", "--rehearse")
    finally:
        signal.signal(signal.SIGINT, usual)

    assert "Found: TypeError('An answer of another shape.')" in result.stdout
    assert (result.exit_code != 0, "Replace" in result.stdout, "✗" in result.stdout) == (True, False, False)
    assert not any("rehearsal" in each for each in schemas(estate))
