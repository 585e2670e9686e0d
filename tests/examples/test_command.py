"""`weaver test --examples`, and the examples that come with the product."""

import json
import logging
import re
import tempfile
from pathlib import Path

from click.testing import CliRunner

import weaver
from tests.support.servers import REPOSITORY
from weaver.cli.main import cli
from weaver.operations.init import EXAMPLES

GIVEN = 'Given: {Book.Loan: [{Loan: 1, Member: "a\\e "}]}\n'


def run(*arguments, code=0):
    result = CliRunner().invoke(cli, ["test", "--examples", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_examples_are_chosen_by_item_and_name_and_a_failure_shows_its_rows(library, examples):
    examples.write(GIVEN + "Expect:\n  Book.Borrower:\n  - {Member: a, Loans: 1}", "Book.Wrong")
    examples.write("not: [yaml", "Book.Broken")
    library.write("/Warehouse/Other/shortcuts.yml")
    shown = run("--name", "Book.W.*", code=1).stdout
    assert "examples/Book.Wrong.yml:4: Book.Borrower has 1 row missing, and 1 unexpected." in shown
    assert re.search(r"missing +5 +a +1\n +unexpected +'a\\x1b ' +1\n", shown)
    [node] = json.loads(run("--name", "Book.Wrong", "--json", code=1).stdout)["nodes"]
    assert (node["status"], node["missing_count"], node["unexpected_count"]) == ("failed", 1, 1)
    assert node["findings"][0]["rows"][0] == {
        "side": "missing",
        "line": 5,
        "values": {"Member": "a", "Loans": 1},
    }
    assert "1 planned" in run("--name", "Book.Wrong", "--dry-run").stdout
    assert "No example was found" in run("Warehouse/Other").stderr
    assert "Book.Broken.yml:2: " in run(code=1).stderr
    assert 'Did you mean "Other"?' in run("Warehouse/Othr", code=1).stderr


def test_no_setting_is_followed_and_nothing_is_left_behind(
    library, examples, monkeypatch, tmp_path_factory, caplog
):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for name in ("CONNECTION", "SOURCE_DESK", "NOTIFY_URL"):
        monkeypatch.setenv(f"WEAVER_{name}", "nonsense")
    library.write(
        "/workspace-config.yml", "workspace: W\nconnection: nonsense\ntargets: {Warehouse/Library: main}"
    )
    source = "Source ID: Desk.Fine\nFrom: dbo.Fine\nConnection: DESK\nNatural key: No\nColumns: {No: int}"
    library.write("sources/Desk.Fine.yml", source)
    library.write("datasets/Core.Fine.yml", "Dataset ID: Core.Fine\nSources: [Desk.Fine]")
    examples.write("Given: {Desk.Fine: [{No: 1}, {No: 1}]}\nRefused: Core.Fine")
    before = sorted(library.root.rglob("*"))
    with caplog.at_level(logging.WARNING):
        assert "1 passed" in run().stdout
    assert "notify" not in caplog.text
    assert (sorted(library.root.rglob("*")), [*scratch.iterdir()]) == (before, [])


def test_the_examples_of_init_and_of_the_demo_pass():
    for name in ("starter", "cinema"):
        assert weaver.test(source=EXAMPLES / name, examples=True).totals()["passed"] == 1


def test_the_manuals_examples_pass_and_its_failure_is_as_shown(examples):
    page = (REPOSITORY / "docs" / "examples.md").read_text(encoding="utf-8")
    for path, text in re.findall(r"^`([^`\n]+)`\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        examples.folder.write(f"/{path}", text)
    assert "2 passed" in run().stdout
    file = Path("Warehouse/Library/Book.Borrower.sql")
    file.write_text(file.read_text().replace("count(*)", "1"))
    [failure] = re.findall(r"^```text\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert failure in run("--name", "Book.LoansAreCounted", code=1).stdout
