"""The pages about commands, held against the commands."""

import json
import re
import runpy
from pathlib import Path

import click
import pytest

from tests.functions.openapi import describe
from tests.support.pages import BLOCK, follow, page
from tests.support.servers import REPOSITORY
from weaver.cli.main import cli


@pytest.mark.parametrize("name", ["tutorial.md", "recipes.md"])
def test_a_session_works_word_for_word(run, monkeypatch, name):
    assert follow(page(name), cd=monkeypatch.chdir) > 15


def test_the_reference_lists_every_command_and_its_python_runs(starter, capsys):
    text = page("commands.md")
    assert all(f"| `weaver {name}" in text for name in cli.list_commands(click.Context(cli)))
    (code,) = (code for _, language, code in BLOCK.findall(text) if language == "python")
    exec(code)
    assert capsys.readouterr().out == "Warehouse/Shop/Stock.Plant succeeded 3\n"


def test_the_openapi_file_is_up_to_date():
    assert json.loads(page("openapi.json")) == describe(), (
        "Run: python -m tests.functions.openapi > docs/openapi.json"
    )


def test_openapi_describes_exactly_the_apps_routes_and_which_need_a_key():
    routes = set()
    for function in runpy.run_path(str(REPOSITORY / "function_app.py"))["app"].get_functions():
        trigger = json.loads(function.get_raw_bindings()[0])
        for method in trigger.get("methods", ()):
            is_open = trigger["authLevel"] == "ANONYMOUS"
            routes.add((f"/{trigger['route']}", method.lower(), function.get_function_name(), is_open))
    described = describe()
    assert routes == {
        (path, method, operation["operationId"], operation.get("security") == [])
        for path, methods in described["paths"].items()
        for method, operation in methods.items()
    }
    referred = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(described)))
    assert referred == set(described["components"]["schemas"])


def test_the_readmes_examples_load_in_the_demo(run, monkeypatch):
    run("demo", "cinema")
    monkeypatch.chdir("cinema")
    for path, _, text in BLOCK.findall(page("../README.md")):
        if path:
            Path(path).write_text(text, encoding="utf-8")
    run("build")
    assert "(read 4, +4 ~0 -0 !0)" in run("load", "--reload").stdout
    run(
        "query",
        "Warehouse/BoxOffice",
        "update Till.Booking set Seats = 9, ChangedAt = sysutcdatetime() where BookingNo = 101",
    )
    assert "Sales.Takings  (changes: read 1, +0 ~1 -0 !0)" in run("load").stdout


def test_every_link_between_pages_leads_to_a_page_and_a_heading():
    for file in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]:
        for path, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", file.read_text(encoding="utf-8")
        ):
            linked = file.parent / path if path else file
            assert linked.exists(), (file.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_file_that_the_architecture_names_is_there():
    named = set(re.findall(r"`((?:\w+/)+(?:[a-z_]+\.py)?)`", page("architecture.md")))
    assert len(named) > 50
    assert [
        each for each in named if not any((REPOSITORY / at / each).exists() for at in ("", "weaver"))
    ] == []
