"""The SQL that is generated for each kind of object on each engine, held against the files beside this one.

After a deliberate change, write them again with WEAVER_TEST_SNAPSHOTS=write. Give the reason in the commit.
"""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from weaver.cli.main import cli

HERE = Path(__file__).parent
ENGINES = ("duckdb", "postgres", "sqlserver", "fabric")
# A Dataset's snapshot holds its Raw tables and its Stage view too.
OBJECTS = sorted(
    file.stem for file in (HERE / "project/Warehouse").rglob("*.*.*") if file.parent.name != "sources"
)


def weaver(*arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = shutil.copytree(HERE / "project", tmp_path_factory.mktemp("snapshots") / "project")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("WEAVER_SOURCE_DOCK", "duckdb:.weaver/Mill.duckdb")
        weaver("query", "Warehouse/Mill", "--file", "feed.sql")
        yield


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", OBJECTS)
def test_the_generated_sql_is_as_recorded(project, name, engine):
    generated, snapshot = weaver("sql", name, "--dialect", engine), HERE / engine / f"{name}.sql"
    if os.environ.get("WEAVER_TEST_SNAPSHOTS") == "write":
        snapshot.parent.mkdir(exist_ok=True)
        snapshot.write_text(generated, encoding="utf-8")
    assert generated == snapshot.read_text(encoding="utf-8")
