"""Which configuration, and which Warehouse, a command takes."""

import shutil
from pathlib import Path


def test_a_warehouse_in_the_wrong_case_is_refused_and_makes_no_file(starter, run):
    files = sorted(Path(".weaver").iterdir())
    assert 'Did you mean "Shop"' in run("query", "Warehouse/shop", "select 1", code=1).stderr
    assert sorted(Path(".weaver").iterdir()) == files
    run("load")


def test_two_files_that_differ_only_by_case_are_named(starter, run):
    shutil.copy(".weaver/Shop.duckdb", ".weaver/shop.duckdb")
    assert "both Shop.duckdb and shop.duckdb" in run("load", code=1).stderr


def test_another_workspace_keeps_the_rest_of_the_configuration(starter, run, run_json):
    Path(".weaver").rename("elsewhere")
    with Path("workspace-config.yml").open("a") as file:
        file.write("\nconnection: duckdb:elsewhere\n")
    report = run_json("load", "--workspace", "Other")
    assert (report["workspace"], report["status"]) == ("Other", "succeeded")
    assert not Path(".weaver").exists()


def native_project(folder):
    """Its one body is faulty unless its own configuration is read."""
    (folder / "Warehouse/Mill").mkdir(parents=True)
    (folder / "Warehouse/Mill/Grain.One.sql").write_text(
        "/*\nTable ID: Grain.One\nDescription: One.\nLineage: None at all.\n*/\nfrom range(1) as n(Id)"
    )
    settings = "workspace: W\ncatalogue: Warehouse/C\ndialect: duckdb\ntargets: {Warehouse/Mill: %s}"
    (folder / "workspace-config.yml").write_text(settings % "Own")
    return settings


def test_from_one_project_another_is_checked_and_built_by_its_own_configuration(starter, run):
    native_project(Path("_ignore"))
    run("check", "_ignore")
    run("build", "_ignore")
    assert Path("_ignore/.weaver/Own.duckdb").exists()


def test_a_configuration_that_stands_alone_serves_both_check_and_build(run):
    settings = native_project(Path("project"))
    Path("project/workspace-config.yml").write_text("workspace: W")
    Path("workspace-config.yml").write_text(settings % "Production")
    run("check", "project")
    run("build", "project")
    assert Path(".weaver/Production.duckdb").exists()
