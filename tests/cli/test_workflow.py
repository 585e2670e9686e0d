"""`weaver workflow`."""

import json
from pathlib import Path

import pytest

from weaver.cli import options


def write(*entries):
    Path("workflow.yml").write_text(json.dumps({"workflows": {"mine": entries}}))


def statuses(report):
    return [entry["status"] for entry in report["entries"]]


def test_findings_let_a_workflow_go_on_and_a_failure_ends_it(run_json, starter):
    write("health", "weaver load", "test --name Nothing", "load")
    report = run_json("workflow", "mine", "--yes", code=1)
    assert statuses(report) == ["findings", "succeeded", "failed", "pending"]
    write("health", "bookmark list")
    assert statuses(run_json("workflow", "mine", "--yes", code=1)) == ["findings", "succeeded"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("lode", "Name one of these commands"),
        ("runs", "list, resume, show"),
        ("load --relaod", "--reload"),
        ("load --help", "--help"),
        ("load | cat", "no shell"),
        ("load --workspace-config other.yml", "Use one configuration"),
    ],
)
def test_a_bad_entry_is_found_before_any_runs(run, run_json, starter, entry, message):
    write("load --workspace-config workspace-config.yml", entry)
    assert message in run("workflow", "mine", "--yes", code=1).stderr
    assert run_json("runs", "list") == {"runs": []}


def test_the_entries_share_the_configuration_that_one_names(run, starter):
    Path("workspace-config.yml").rename("local.yml")
    write("load", "test --workspace-config local.yml")
    run("workflow", "mine", "--yes")


def test_it_asks_once_and_that_covers_a_wipe(run, starter, monkeypatch):
    assert "Add --yes" in run("workflow", "wipe-all", code=1).stderr

    monkeypatch.setattr(options, "has_terminal", lambda: True)
    assert "workflow declined" in run("workflow", "wipe-all", input="n\n").stdout
    run("bookmark", "list")
    run("workflow", "wipe-all", input="y\n")
    assert "no catalogue" in run("bookmark", "list", code=1).stderr


def test_a_password_in_an_entry_is_not_listed(run):
    write("load --connection postgresql://mill:w1ndy-day@127.0.0.1")
    listed = run("workflow", "mine", code=1).output
    assert "postgresql://mill:" in listed
    assert "w1ndy-day" not in listed
