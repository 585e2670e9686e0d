"""`weaver doctor` and `weaver package`."""

import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from azure.storage.queue import QueueClient

from tests.support.estate import on
from tests.support.servers import REPOSITORY


def faults(report):
    return {each["check"]: each["message"] for each in report["checks"] if each["status"] == "fault"}


def test_doctor_finds_each_fault_and_gives_its_remedy(run, run_json, starter, edit, monkeypatch):
    assert run("doctor").stdout.endswith("\nNo faults.\n")

    edit("workspace-config.yml", "test: true", "names: [Nothing]")
    assert "Nothing" in faults(run_json("doctor", code=1))["Schedule nightly"]
    edit("workspace-config.yml", "names: [Nothing]", "test: true")

    edit("Warehouse/Shop/Stock.Plant.sql", "Schema:", "Surrogate key: Plant key\nSchema:")
    run("build")
    assert "Set WEAVER_PEPPER" in faults(run_json("doctor", code=1))["Pepper"]
    monkeypatch.setenv("WEAVER_PEPPER", "hush-hush")
    assert "hush-hush" not in run("doctor").output

    edit("workspace-config.yml", "Shop: Shop", "Shop: Moved")
    edit("Warehouse/Shop/Stock.Kind.sql", "Lineage", "Linage")
    found = faults(run_json("doctor", code=1))
    assert list(found) == ["Project", "Target"]
    assert "Run weaver build" in found["Target"]

    run("query", "Warehouse/Catalogue", "update [_].[Gate] set [Format version] = 99")
    assert "Upgrade" in faults(run_json("doctor", code=1))["Catalogue"]
    assert "weaver build" in faults(run_json("doctor", "--connection", "duckdb:new", code=1))["Catalogue"]
    assert not Path("new").exists()


@on("postgres")
def test_doctor_stops_at_a_refused_sign_in(estate, run_json):
    url = "postgresql://nobody:wr0ng-word@" + estate.url.rpartition("@")[2]
    report = run_json("doctor", "--connection", url, code=1)
    assert list(faults(report)) == ["Connection"]
    assert "wr0ng-word" not in str(report)


def test_doctor_reads_the_queues_where_there_are_storage_settings(
    run, run_json, starter, azurite, monkeypatch
):
    account = azurite.new_account()
    monkeypatch.setenv("AzureWebJobsStorage", account)
    assert "weaver-nodes holds 0 messages" in run("doctor").stdout

    poison = QueueClient.from_connection_string(account, "weaver-nodes-poison")
    poison.create_queue()
    poison.send_message("{}")
    assert "holds 1 message that" in faults(run_json("doctor", code=1))["Poison queue"]

    monkeypatch.setenv("AzureWebJobsStorage", account.replace("AccountKey=", "AccountKey=AAAA"))
    assert "Check AzureWebJobsStorage" in faults(run_json("doctor", code=1))["Queue"]


def test_the_zip_holds_the_named_configuration_and_is_the_same_each_time(run, starter):
    Path("live.yml").write_text("workspace: Live\nconnection: fabric://\n")
    for name in ("a.zip", "out/b.zip"):
        run("package", "--workspace-config", "live.yml", "--output", name)
    assert Path("a.zip").read_bytes() == Path("out/b.zip").read_bytes()
    with ZipFile("a.zip") as archive:
        assert archive.read("workspace-config.yml") == Path("live.yml").read_bytes()
        roots = {name.partition("/")[0] for name in archive.namelist()}
    assert roots == {"function_app.py", "host.json", "requirements.txt", "weaver", "workspace-config.yml"}


@pytest.mark.parametrize(
    "url",
    ["postgresql://me:s3cret@db", "postgresql://db?password=s3cret", "sqlserver://db?UID=me&PWD=s3cret"],
)
def test_a_password_is_never_packaged(run, url):
    Path("workspace-config.yml").write_text(f"workspace: Live\nconnection: {url}\n")
    refusal = run("package", code=1).output
    assert "WEAVER_CONNECTION" in refusal
    assert "s3cret" not in refusal
    assert not Path("weaver-app.zip").exists()


def test_an_installed_wheel_plays_the_demo_and_packages_an_app_that_imports(tmp_path):
    def python(*arguments, folder, path=""):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(path), "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    site, app = tmp_path / "site", tmp_path / "app"
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, folder=REPOSITORY)
    ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    assert python("-c", "import weaver; print(weaver.__file__)", folder=tmp_path, path=site).startswith(
        str(site)
    )

    assert "passed" in python("-m", "weaver", "demo", folder=tmp_path, path=site)
    for command in (["runs", "show", "--html", "run.html"], ["package"]):
        python("-m", "weaver", *command, folder=tmp_path / "weaver-demo", path=site)

    ZipFile(tmp_path / "weaver-demo/weaver-app.zip").extractall(app)
    script = """if True:
        import function_app, weaver
        print(weaver.__file__)
        for each in function_app.app.get_functions():
            print(each.get_function_name())"""
    origin, *functions = python("-c", script, folder=app).splitlines()
    assert origin.startswith(str(app))
    assert {"start_run", "execute_node", "sweep", "schedule_hourly"} <= set(functions)
