import pytest


@pytest.fixture(autouse=True)
def _in_the_projects_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
