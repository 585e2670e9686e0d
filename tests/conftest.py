"""The servers that tests share. Each starts on first use, once for each pytest process."""

import os

import pytest

from tests.support.azurite import Azurite
from tests.support.postgres import Postgres
from tests.support.servers import NotInstalled, unavailable

pytest_plugins = ["tests.support.estate", "tests.support.folder"]


@pytest.fixture(scope="session", autouse=True)
def _without_the_developers_settings():
    """A WEAVER_CONNECTION left in the shell must never point a test, or any fixture, at a real warehouse."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("WEAVER_") and not name.startswith("WEAVER_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    with _started(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_url(postgres):
    return postgres.url


@pytest.fixture(scope="session")
def azurite():
    with _started(Azurite) as server:
        yield server


@pytest.fixture(scope="session")
def sqlserver_url():
    # No package registry has a T-SQL server, so this one alone may be skipped in CI.
    return os.environ.get("WEAVER_TEST_SQLSERVER") or pytest.skip(
        "No T-SQL server: set WEAVER_TEST_SQLSERVER to sqlserver://USER:PASSWORD@HOST:PORT."
    )


def _started(server):
    try:
        return server()
    except NotInstalled as error:
        unavailable(str(error))


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a server."""
    return (yield) + 1
