"""Files in Azure Blob Storage, on Azurite."""

import gzip
import re
import socket

import pytest
from azure.storage.blob import ContainerClient

from tests.sources.drop import APPEND, HEADER
from tests.support.azurite import Azurite
from tests.support.estate import on
from tests.support.servers import NotInstalled, unavailable
from weaver.engines.tsql import sign_in
from weaver.sources.files import blobs
from weaver.sources.files.reader import open_store

pytestmark = on("duckdb")


@pytest.fixture(scope="module")
def service():
    try:
        with Azurite(accounts=10, service="blob") as started:
            yield started
    except NotInstalled as error:
        unavailable(str(error))


@pytest.fixture
def container(service, drop, monkeypatch):
    account = service.new_account()
    monkeypatch.setenv("WEAVER_SOURCE_DROP", f"{account};Container=landing/farm")
    client = ContainerClient.from_connection_string(account, "landing")
    client.create_container()
    return client


def put(container, name, *ids):
    text = HEADER + "".join(f"{id},rye,1,2024-03-01\n" for id in ids)
    container.upload_blob(
        name, gzip.compress(text.encode()) if name.endswith(".gz") else text, overwrite=True
    )


def test_each_version_of_a_blob_applies_once(drop, container):
    put(container, "farm/in/a.csv", 1, 2)
    put(container, "farm/in/2024/å b#.csv.gz", 3)
    put(container, "farm/out/a.csv", 8)
    put(container, "farmer/in/a.csv", 9)
    drop.declare("Format: csv", files="in/**/*.csv*", strategy=APPEND, columns="")
    assert drop.loaded() == (3, 3, 0, 0, 0)
    assert drop.loaded() == (0, 0, 0, 0, 0)
    put(container, "farm/in/a.csv", 4)
    assert drop.loaded() == (1, 1, 0, 2, 0)
    assert drop.rows("Id, [Source file]") == [(3, "in/2024/å b#.csv.gz"), (4, "in/a.csv")]


def test_a_blob_that_is_replaced_after_it_was_listed_is_not_read(drop, container, monkeypatch):
    put(container, "farm/a.csv", 1)
    drop.declare(strategy=f"{APPEND}\nRetries: 0")
    fetch = blobs.Container.fetch
    with monkeypatch.context() as patch:
        patch.setattr(
            blobs.Container, "fetch", lambda *given: put(container, "farm/a.csv", 2) or fetch(*given)
        )
        assert "a.csv was changed or removed while it was read" in drop.said()
    drop.loaded()
    assert drop.rows() == [(2, "rye")]


def test_a_container_that_cannot_be_read_is_named_without_its_key(drop, container, service, monkeypatch):
    drop.declare(strategy=f"{APPEND}\nRetries: 0")
    account = service.new_account()
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    settings = {
        f"{account};Container=absent": "ContainerNotFound",
        re.sub("AccountKey=[^;]*", "AccountKey=d3Jvbmcga2V5", account)
        + ";Container=landing": "AuthorizationFailure",
        re.sub(r":\d+/", f":{port}/", account) + ";Container=landing": "ServiceRequestError",
        account: "names no container",
        "s3://bucket": "neither a folder nor",
    }
    for setting, cause in settings.items():
        monkeypatch.setenv("WEAVER_SOURCE_DROP", setting)
        said = drop.said()
        assert (cause in said, "AccountKey" in said, "WEAVER_SOURCE_DROP" in said) == (True, False, True), (
            said
        )


def test_an_address_signs_in_as_the_apps_identity_unless_it_has_a_signature(estate, monkeypatch):
    class Identity:
        def get_token(self, *scopes, **options):
            raise AssertionError("Nothing is asked of the service here.")

    identity = Identity()
    monkeypatch.setattr(sign_in, "default_credential", lambda: identity)
    monkeypatch.setenv("WEAVER_SOURCE_DROP", "https://127.0.0.1/landing/farm")
    assert open_store("DROP")._client.credential is identity
    monkeypatch.setenv("WEAVER_SOURCE_DROP", "https://127.0.0.1/landing?sv=1&sig=c2VjcmV0")
    assert open_store("DROP")._client.url.endswith("/landing?sv=1&sig=c2VjcmV0")
