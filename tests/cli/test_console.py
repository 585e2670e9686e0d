"""What every command promises: its help, its exit codes, its two streams, and the console of a load."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from tests.support.estate import on
from weaver.cli.main import cli

PLANT = "Warehouse/Shop/Stock.Plant.sql"


def commands(group=cli, path=()):
    yield path, group
    context = click.Context(group)
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        yield from commands(group.get_command(context, name), (*path, name))


def untimed(text):
    return re.sub(r"[0-9a-f]{32}", "ID", re.sub(r" +\d+\.\ds$", " TIME", text, flags=re.MULTILINE))


def test_every_help_has_an_example_that_parses(run):
    every = dict(commands())
    assert len(every) > 20
    for path in every:
        example = shlex.split(run(*path, "--help").stdout.partition("Example:")[2])
        assert example[: len(path) + 1] == ["weaver", *path]
        named = max((each for each in every if tuple(example[1 : len(each) + 1]) == each), key=len)
        every[named].make_context("weaver", example[len(named) + 1 :])


def test_the_console_of_a_load(run, starter):
    result = run("load")
    assert result.stderr == f"Using DuckDB at {starter / '.weaver'}\n"
    assert untimed(result.stdout).splitlines() == [
        "Load",
        "  Read catalogue TIME",
        "  Workspace  Development",
        "  Catalogue  Warehouse/Catalogue",
        "  Targets",
        "    Warehouse/Shop",
        "  Build run graph TIME",
        "→   Load Warehouse/Shop/Stock.Plant",
        "✓   Load Warehouse/Shop/Stock.Plant  (read 3, +3 ~0 -0 !0) TIME",
        "  Execute TIME",
        "  Record what the run did TIME",
        "✓ Load TIME",
        "",
        "load succeeded: Warehouse/Shop",
        "",
        "Load summary",
        "    1 succeeded",
        "    0 failed",
        "    0 blocked",
        "  Rows",
        "    read                   3",
        "    inserted               3",
        "    updated                0",
        "    deleted                0",
        "    rejected               0",
        "",
        "  Workflow: ID",
    ]
    assert run("load", "--stale").stdout.endswith("Nothing to load.\n")
    assert "\nload (reload) succeeded: " in run("load", "--reload").stdout


def test_a_plan_and_a_failure_on_the_console_and_as_json(run, run_json, starter, edit):
    (starter / "Warehouse/Shop/Stock.Copy.sql").write_text(
        "/*\nTable ID: Stock.Copy\nDescription: A copy.\nLineage: Plants.\n*/\nselect Plant from Stock.Plant"
    )
    edit(PLANT, "'Thyme'", "'Basil'")
    run("build")
    plan = run("load", "--dry-run").stdout
    assert "\nplan succeeded: Warehouse/Shop\n" in plan
    assert plan.endswith("Stock.Copy\n      after load:Warehouse/Shop/Stock.Plant\n\nPlan\n    2 selected\n")

    failed = run("load", code=1)
    assert "  ✗ failed     load:Warehouse/Shop/Stock.Plant  (read 3, +0 ~0 -0 !1)\n" in failed.stdout
    assert "    0 succeeded\n    1 failed\n    1 blocked\n" in failed.stdout
    assert "\nerror: Warehouse/Shop/Stock.Plant: 1 of 3 rows were rejected" in failed.stderr

    reply = run_json("load", code=1)
    assert (list(reply), reply["status"]) == (["status", "error", "report"], "failed")
    assert list(reply["error"]) == ["message"]
    assert [node["status"] for node in reply["report"]["nodes"]] == ["failed", "blocked"]
    assert "    1 succeeded with rejects\n" in run("load", "--fault-tolerant").stdout


def test_the_console_of_test_and_health(run, starter, edit):
    edit(PLANT, "3.50", "0")
    run("build")
    assert "Weaver Health: amber" in run("health", code=1).stdout
    run("load")
    shown = run("test", "--name", "Stock.Nothing.*", code=1).stdout
    assert shown.startswith("test failed\n\n  ✗ failed   Warehouse/Shop/Stock.NothingIsFree  (1 violation")
    assert re.search(r"Basil +0.00", shown)
    assert "Test summary\n    0 passed\n    1 failed\n" in shown
    assert "Weaver Health: red" in run("health", code=1).stdout


def test_with_json_standard_output_is_json_alone_and_the_engine_is_named_on_standard_error(run, starter):
    for command in [
        "build",
        "load",
        "test",
        "health",
        "query Warehouse/Shop 'select 1 as n'",
        "runs list",
        "runs show --html run.html",
        "runs resume",
        "bookmark list",
        "bookmark set Stock.Plant --to 2001-01-01",
        "doctor",
        "workflow load-only --yes",
        "wipe --dry-run",
    ]:
        result = run(*shlex.split(command), "--json")
        assert isinstance(json.loads(result.stdout), dict), command
        assert "Using DuckDB at " in result.stderr, command
    for command in ["check", "lineage", "sql Stock.Plant", "package", "init other"]:
        assert isinstance(json.loads(run(*command.split(), "--json").stdout), dict), command


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("load --name (", "("),
        ("load Warehouse/Shp", 'Did you mean "Shop"?'),
        ("load --connection mysql://x", "must start with"),
        ("load --workspace-config none.yml", "no configuration file none.yml"),
        ("query Warehouse/Shop --file none.sql", "none.sql"),
        ("query Warehouse/Shop \udcff", "not Unicode"),
        ("sql Stock.Plan", 'Did you mean "Stock.Plant"?'),
        ("lineage Stock.Plan", 'Did you mean "Stock.Plant"?'),
        ("import Feed.*", "Write a glob"),
        ("import *.* --source CRM", "WEAVER_SOURCE_CRM is not set"),
        ("import *.* --item Warehouse/Nope", "has Warehouse/Shop"),
        ("runs show", "no such run"),
        ("runs cancel 12", "no such run"),
        ("bookmark set Stock.Plant --to yesterday", "is not a time"),
        ("workflow ful --yes", 'Did you mean "full"?'),
        ("workflow full --file none.yml", "none.yml"),
        ("package --output workflow.yml", "does not end in .zip"),
        ("package --output workflow.yml/app.zip", "cannot be written"),
    ],
)
def test_bad_input_exits_with_1_and_one_shape_of_error(run, starter, command, message):
    result = run(*command.split(), "--json", code=1)
    reply = json.loads(result.stdout)
    assert reply["status"] == "failed"
    assert message in reply["error"]["message"]
    assert f"error: {reply['error']['message']}" in result.stderr


def test_an_error_from_the_database_says_so(run, run_json, starter):
    run("query", "Warehouse/Shop", "drop table Stock.Plant")
    assert run_json("load", code=1)["error"]["executor"] == "TDS"


@pytest.mark.parametrize(
    "command", ["nope", "load --nope", "load --concurrency 0", "init", "query Warehouse/Shop", "runs cancel"]
)
def test_a_usage_error_exits_with_2(run, command):
    assert run(*command.split(), code=2).stdout == ""


def test_a_load_imports_no_parser_and_nothing_of_azure(starter):
    script = """if True:
        import sys
        from weaver.cli.main import cli
        cli(["load"], standalone_mode=False)
        print(sorted({"sqlglot", "rich", "jinja2", "requests", "azure", "pyodbc"} & set(sys.modules)))"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"load succeeded" in printed
    assert printed.splitlines()[-1] == b"[]"


def test_a_weak_pepper_does_not_garble_the_products_words_or_a_querys_rows(starter, run, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "test")
    run("load")
    assert "test passed" in run("test").stdout
    assert "contested" in run("query", "Warehouse/Shop", "select 'contested' as Word").stdout


def test_json_stays_valid_for_numbers_that_it_has_no_spelling_for(run):
    Path("workspace-config.yml").write_text("workspace: W\ndialect: duckdb")
    printed = run(
        "query", "Warehouse/A", "select 'nan'::double, '-inf'::double, 0.1::double", "--json"
    ).stdout
    assert json.loads(printed, parse_constant=pytest.fail)["rows"] == [["NaN", "-Infinity", 0.1]]


@on("duckdb")
def test_the_tables_that_one_failure_holds_back_take_a_few_lines(estate):
    estate.table("Aim.Bad", "Schema: {N: int}", "if 1 = 1 throw 50001, 'It broke.', 1; select 1 as N")
    for n in range(6):
        estate.table(f"Below.T{n}", "", "select N from Aim.Bad")
        estate.table(f"Other.T{n}", "", "select 1 as N")
    estate.build()
    for printed in (estate.cli("load", "--concurrency", "1").stdout, estate.cli("runs", "show").stdout):
        assert [line.split(maxsplit=2)[1:] for line in printed.splitlines() if "○" in line] == [
            ["blocked", "Below.T0, Below.T1, Below.T2 and 3 more, which --json lists"],
            ["pending", "Other.T0, Other.T1, Other.T2 and 3 more, which --json lists"],
        ]
        assert "It broke." in printed
