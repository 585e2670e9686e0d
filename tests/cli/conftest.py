import json
import shutil

import pytest
from click.testing import CliRunner

from weaver.cli.main import cli


def _run(*arguments, input=None, code=0):
    result = CliRunner().invoke(cli, [*map(str, arguments)], input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, checks its exit code, and raises whatever would be a traceback."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AzureWebJobsStorage", raising=False)
    return _run


@pytest.fixture
def run_json(run):
    return lambda *arguments, **options: json.loads(run(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def _built_starter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter")
    _run("init", folder)
    _run("build", folder, "--workspace-config", folder / "workspace-config.yml")
    return folder


@pytest.fixture
def starter(run, _built_starter, tmp_path):
    """The current folder holds the project of `weaver init`, built on DuckDB and not yet loaded."""
    return shutil.copytree(_built_starter, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def edit(tmp_path):
    def replace(path, old, new):
        text = (tmp_path / path).read_text(encoding="utf-8")
        assert old in text
        (tmp_path / path).write_text(text.replace(old, new), encoding="utf-8")

    return replace
