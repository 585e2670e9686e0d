import pytest

from weaver.engines.registry import open_server


@pytest.fixture(scope="session")
def duckdb_server(tmp_path_factory):
    server = open_server("duckdb:.", tmp_path_factory.mktemp("translate"))
    with server.held():  # opening the file for each script would take longer than running it
        yield server


@pytest.fixture(scope="session")
def postgres_server(postgres, tmp_path_factory):
    postgres.create_database("Translated")
    return open_server(postgres.url, tmp_path_factory.mktemp("translate"))


@pytest.fixture(scope="session", params=["duckdb", "postgres"])
def local_server(request):
    return request.getfixturevalue(f"{request.param}_server")
