"""`demo` and `init`."""

from pathlib import Path

import pytest
import yaml


def test_the_demo_plays_the_journey_twice_and_leaves_a_working_project(run, run_json, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("WEAVER_CONNECTION", "not a connection")
        patch.setenv("WEAVER_CONFIG", "missing.yml")
        shown = run("demo")
        Path("weaver-demo/notes.txt").write_text("mine")
        steps = run_json("demo")["steps"]
    assert "Using DuckDB at " in shown.stderr
    assert "cd weaver-demo" in shown.stdout
    assert "WEAVER_CONNECTION is set" in shown.stdout
    assert Path("weaver-demo/notes.txt").read_text() == "mine"

    loads = [step["exhibits"] for step in steps if step["command"] == "weaver load"]
    bookings = [next(row for row in each[0]["rows"] if row[0] == "Sales.Booking") for each in loads]
    assert [row[1:5] for row in bookings] == [[4, 4, 0, 0], [2, 1, 1, 1], [0, 0, 0, 0]]
    assert bookings[0][5] < bookings[1][5] < bookings[2][5]
    assert [each[0]["rows"][-1][6] for each in loads] == ["whole", "changes", "unchanged"]
    assert [(row[0], row[3]) for row in loads[1][1]["rows"]] == [(101, 5), (103, 1), (104, 3), (105, 2)]

    monkeypatch.chdir("weaver-demo")
    suggested = [line.partition("#")[0].split()[1:] for line in shown.stdout.splitlines() if "  # " in line]
    assert suggested
    for command in [["load"], ["test"], ["doctor"], *suggested]:
        run(*command)
    chart = run_json("query", "Warehouse/Cinema", "select Title, Takings from Sales.Chart order by Place")
    assert chart["rows"] == [["The Salt Road", "75.00"], ["Paper Comets", "45.00"]]


@pytest.mark.parametrize("command", ["demo", "init"])
def test_a_folder_with_files_in_it_is_left_alone(run, command):
    Path("mine").mkdir()
    Path("mine/workspace-config.yml").write_text("precious")
    assert "Name a new or empty folder" in run(command, "mine", code=1).stderr
    assert [(file.name, file.read_text()) for file in Path("mine").iterdir()] == [
        ("workspace-config.yml", "precious")
    ]


@pytest.mark.parametrize("command", ["demo", "init"])
@pytest.mark.parametrize("folder", ["file", "file/inner", "x" * 300])
def test_a_folder_that_cannot_be_made_is_named(run, command, folder):
    Path("file").touch()
    assert f"error: {folder} cannot be written" in run(command, folder, code=1).stderr


def test_init_goes_into_a_new_repository_and_keeps_its_gitignore(run):
    Path(".git").mkdir()
    Path(".gitignore").write_text("*.log")
    run("init", ".")
    assert Path(".gitignore").read_text().splitlines()[:2] == ["*.log", ".weaver/"]


def test_a_new_project_runs_its_workflows_on_every_engine(estate, run, run_json, monkeypatch, edit):
    run("init", "new")
    edit("new/workspace-config.yml", "Warehouse/Catalogue", f"Warehouse/{estate.catalogue}")
    edit("new/workspace-config.yml", "Shop: Shop", f"Shop: {estate.target}")
    monkeypatch.chdir("new")
    reports = [each["report"] for each in run_json("workflow", "full", "--yes")["entries"]]
    assert [each["status"] for each in reports] == ["succeeded", "succeeded", "passed", "green"]
    assert sorted(estate.query("select * from Stock.Kind")) == [("Herb", 2), ("Tree", 1)]
    assert {each["status"] for each in run_json("doctor")["checks"]} <= {"ok", "warning"}


def test_init_writes_a_workflow_whose_commands_pass_and_never_overwrites_one(run):
    run("init", ".")
    [job] = yaml.safe_load(Path(".github/workflows/weaver.yml").read_text())["jobs"].values()
    commands = [step["run"].split()[1:] for step in job["steps"] if step.get("run", "").startswith("weaver ")]
    assert "1 passed" in [run(*each) for each in commands][-1].stdout
    assert "weaver-docs/" in Path(".gitignore").read_text().splitlines()

    own = Path("mine/.github/workflows/weaver.yml")
    own.parent.mkdir(parents=True)
    own.write_text("precious")
    assert "weaver.yml" not in run("init", "mine").stdout
    assert own.read_text() == "precious"
