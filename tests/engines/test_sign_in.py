import time
import traceback
from types import SimpleNamespace

import pytest
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError, ServiceRequestError

from tests.support.servers import free_port
from weaver.engines.fabric.workspaces import Endpoint, sql_endpoint
from weaver.engines.tsql.sign_in import default_credential, token_attributes
from weaver.errors import DatabaseError

HOST = "abc.datawarehouse.fabric.microsoft.com"
WORKSPACES = (200, {"value": [{"displayName": "Ferries", "id": "w1"}]})
WAREHOUSES = (200, {"value": [{"displayName": "Sailings", "properties": {"connectionString": HOST}}]})


class Credential:
    def __init__(self, error=None, lasts=0):
        self.error, self.lasts = error, lasts
        self.scopes = []

    def get_token(self, scope):
        if self.error:
            raise self.error
        self.scopes.append(scope)
        return AccessToken(f"secret{len(self.scopes)}", int(time.time()) + self.lasts)


def failure(call, *arguments):
    with pytest.raises(DatabaseError) as raised:
        call(*arguments)
    assert "secret" not in "".join(traceback.format_exception(raised.value, limit=0))
    return raised.value


def test_connections_share_a_token_while_it_lasts():
    credential = Credential(lasts=3600)
    assert token_attributes(credential) == token_attributes(credential)
    assert len(credential.scopes) == 1


def test_a_failed_sign_in_may_pass_if_it_has_worked_before_or_the_app_has_an_identity(monkeypatch):
    blip, credential = ClientAuthenticationError("no credential"), Credential()
    token_attributes(credential)
    credential.error = blip
    assert failure(token_attributes, credential).transient

    monkeypatch.setenv("IDENTITY_ENDPOINT", "unused")
    assert failure(token_attributes, Credential(blip)).transient
    assert not failure(token_attributes, Credential(ClientAuthenticationError("AADSTS700016"))).transient


def test_a_token_that_is_about_to_expire_is_replaced_in_the_drivers_layout():
    credential = Credential(lasts=60)
    first, second = token_attributes(credential), token_attributes(credential)
    assert first == {1256: b"\x0e\0\0\0s\0e\0c\0r\0e\0t\x001\0"}
    assert second == {1256: b"\x0e\0\0\0s\0e\0c\0r\0e\0t\x002\0"}
    assert credential.scopes == ["https://database.windows.net/.default"] * 2


def test_a_token_that_cannot_be_renewed_serves_until_it_expires():
    def outage(scope):
        raise ServiceRequestError("No route.")

    credential = Credential(lasts=60)
    first, credential.get_token = token_attributes(credential), outage
    assert token_attributes(credential) == first


def test_one_credential_serves_the_process_as_the_named_identity(monkeypatch, request):
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", SimpleNamespace)
    monkeypatch.setenv("AZURE_CLIENT_ID", "client-7")
    default_credential.cache_clear()
    request.addfinalizer(default_credential.cache_clear)
    assert default_credential() is default_credential()
    assert default_credential().managed_identity_client_id == "client-7"


@pytest.mark.parametrize(
    ("error", "words", "transient"),
    [
        (ClientAuthenticationError("AADSTS7000215: bad secret"), "(AADSTS7000215). On a laptop, run", False),
        (ClientAuthenticationError("no credential"), "AZURE_CLIENT_ID", False),
        (ServiceRequestError("secret"), "Check the network", True),
    ],
)
def test_a_failed_sign_in_gives_the_remedy(fabric_api, error, words, transient):
    for raised in (
        failure(token_attributes, Credential(error)),
        failure(sql_endpoint, "Ferries", Credential(error), fabric_api.api),
    ):
        assert words in str(raised)
        assert raised.transient is transient


@pytest.mark.parametrize("token", ["a+b=", "a%2Bb%3D"])
def test_the_endpoint_is_found_across_pages(fabric_api, token):
    fabric_api.replies = [
        (200, {"value": [{"displayName": "Buses", "id": "w0"}], "continuationToken": token}),
        WORKSPACES,
        (200, {"value": [{"displayName": "Being made"}], "continuationToken": "next"}),
        (200, {**WAREHOUSES[1], "continuationToken": None}),
    ]
    credential = Credential()
    assert sql_endpoint("Ferries", credential, fabric_api.api) == Endpoint(HOST, ("Being made", "Sailings"))
    assert credential.scopes == ["https://api.fabric.microsoft.com/.default"]
    assert fabric_api.asked == [
        ("/v1/workspaces", "Bearer secret1"),
        ("/v1/workspaces?continuationToken=a%2Bb%3D", "Bearer secret1"),
        ("/v1/workspaces/w1/warehouses", "Bearer secret1"),
        ("/v1/workspaces/w1/warehouses?continuationToken=next", "Bearer secret1"),
    ]


def test_throttling_waits_as_long_as_asked_up_to_a_minute(fabric_api, waits):
    fabric_api.replies = [(429, {}, "7"), WORKSPACES, (429, {}, "86400"), WAREHOUSES]
    assert sql_endpoint("Ferries", Credential(), fabric_api.api).host == HOST
    assert waits == [7, 60]


def test_an_outage_is_retried_with_growing_waits(fabric_api, waits):
    fabric_api.replies = [(503, {}), (504, {}), (503, {}), WORKSPACES, WAREHOUSES]
    assert sql_endpoint("Ferries", Credential(), fabric_api.api).host == HOST
    assert waits == [2, 4]


@pytest.mark.parametrize(
    ("replies", "words", "transient", "requests"),
    [
        ([(200, {"value": [{"displayName": "ferries", "id": "w"}]})], 'Did you mean "ferries"?', False, 1),
        ([(200, {"value": []})], "Contributor role", False, 1),
        ([WORKSPACES, (200, {"value": []})], "has no Warehouse. Create", False, 2),
        ([WORKSPACES, (200, {"value": [{"displayName": "New"}]})], "no SQL endpoint yet", True, 2),
        ([WORKSPACES, (404, {"errorCode": "CapacityNotActive"})], "Resume the capacity", False, 2),
        ([(401, {"message": "Bearer secret1"})], "tenant setting", False, 1),
        ([WORKSPACES, (403, {})], "Contributor role", False, 2),
        ([(400, {"message": "Bearer secret1"})], "HTTP 400", False, 1),
        ([(429, {}, "1")], "busy or down (HTTP 429)", True, 4),
        ([(503, {})], "busy or down (HTTP 503)", True, 4),
        ([(200, b"<html>Guest network</html>")], "not a Fabric listing", False, 1),
        ([(200, {"value": [1]})], "not a Fabric listing", False, 1),
        ([(200, {"value": [], "continuationToken": "again"})], "past 200 pages", False, 200),
    ],
)
def test_a_failed_look_up_names_the_workspace_and_the_remedy(fabric_api, replies, words, transient, requests):
    fabric_api.replies = list(replies)
    error = failure(sql_endpoint, "Ferries", Credential(), fabric_api.api)
    assert str(error).startswith('Fabric workspace "Ferries"')
    assert words in str(error)
    assert (error.transient, len(fabric_api.asked)) == (transient, requests)


def test_an_unreachable_api_is_worth_a_retry(waits):
    error = failure(sql_endpoint, "Ferries", Credential(), f"http://127.0.0.1:{free_port()}/v1")
    assert "could not be reached" in str(error)
    assert error.transient
