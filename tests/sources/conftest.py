import pytest

from tests.sources.drop import drop  # noqa: F401
from tests.support.estate import ENGINES, Estate, url_of
from weaver.engines.registry import open_server


@pytest.fixture(params=ENGINES)
def other(request, estate, tmp_path, monkeypatch):
    """Another server, behind the connection SHOP, with an empty schema `Feed`."""
    folder = tmp_path / "_ignore"
    url = url_of(request, request.param, folder)
    other = Estate(folder, request.param, url, target="Shop")
    server, _, options = url.partition("?")
    address = f"{url}/Shop.duckdb" if other.engine == "duckdb" else f"{server}/{other.target}?{options}"
    monkeypatch.setenv("WEAVER_SOURCE_SHOP", address)
    other.query("if schema_id('Feed') is null exec('create schema Feed')")
    yield other
    other.close()
    open_server(address, folder).close_idle()
