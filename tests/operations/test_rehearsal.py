"""`weaver doctor --rehearse`."""

import json
import re

from tests.support.estate import on
from tests.support.load_steps import is_babelfish
from tests.support.workers import intercepted
from weaver.engines.inventory import Inventory
from weaver.errors import DatabaseError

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
