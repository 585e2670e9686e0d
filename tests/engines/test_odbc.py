"""What only Azure or Fabric would say, from a stand-in for `pyodbc.connect`."""

import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock

import pyodbc
import pytest
from azure.core.credentials import AccessToken

from weaver.engines.address import Address
from weaver.engines.fabric.server import FabricWorkspace
from weaver.engines.sqlserver.server import SqlServer
from weaver.engines.tsql import driver, sign_in
from weaver.engines.tsql.session import translated
from weaver.errors import ConfigError, DatabaseError

DRIVER = "ODBC Driver 18 for SQL Server"


def driver_error(state, number, text="Something happened.", call="SQLExecDirectW"):
    return pyodbc.Error(state, f"[{state}] [Microsoft][{DRIVER}][SQL Server]{text} ({number}) ({call})")


@pytest.fixture
def odbc(monkeypatch):
    """Each token is a new one, as if the last had expired."""
    fake = SimpleNamespace(error=None, calls=[], tokens=0)

    def connect(text, **options):
        fake.calls.append((text, options))
        if fake.error:
            raise fake.error
        connection = MagicMock()
        connection.cursor().execute.return_value = SimpleNamespace(description=None, nextset=lambda: False)
        return connection

    def get_token(scope):
        fake.tokens += 1
        return AccessToken(f"token{fake.tokens}", 0)

    monkeypatch.setattr(pyodbc, "connect", connect)
    monkeypatch.setattr(pyodbc, "drivers", lambda: ["FreeTDS", "ODBC Driver 17 for SQL Server", DRIVER])
    monkeypatch.setattr(sign_in, "default_credential", lambda: MagicMock(get_token=get_token))
    return fake


def fabric(url="fabric://mill.example"):
    return FabricWorkspace(Address.parse(url), "Mills")


def refusal(server, database="Mill"):
    with pytest.raises(DatabaseError) as raised:
        server.connect(database)
    return raised.value


def test_token_expiry_is_met_by_a_fresh_token_for_each_connection(odbc):
    server = fabric()
    server.connect("Mill")
    server.connect("Flour; Mill")
    tokens = [options["attrs_before"][1256][4:].decode("utf-16-le") for _, options in odbc.calls]
    assert tokens == ["token1", "token2"]
    text, options = odbc.calls[1]
    assert text == f"driver={{{DRIVER}}};server=mill.example;encrypt=yes;database={{Flour; Mill}};app=weaver"
    assert options["autocommit"]
    assert not pyodbc.pooling


def test_a_password_is_quoted_and_takes_the_place_of_a_token(odbc):
    SqlServer(Address.parse("sqlserver://ann:Zq;81}x@v@mill.example:1444")).connect("Mill")
    ((text, options),) = odbc.calls
    assert "server=mill.example,1444;" in text
    assert text.endswith("uid=ann;pwd={Zq;81}}x@v}")
    assert (options["attrs_before"], odbc.tokens) == ({}, 0)


@pytest.mark.parametrize(
    ("error", "words", "transient"),
    [
        (driver_error("28000", 24800), "capacity is paused. Resume it", False),
        (driver_error("42000", 24801), "capacity is throttled", False),
        (driver_error("28000", 18456), "is a Contributor in the workspace", False),
        (driver_error("28000", 18456, "Token is expired."), "Token is expired. ", False),
        (driver_error("28000", 18456, "Couldn't complete it due to a system update."), "Try again", True),
        (driver_error("42000", 24804), "cannot be reached", True),
        (driver_error("HYT00", 0, "Login timeout expired"), "the port and the firewall", True),
        (
            driver_error("08001", -1, "SSL Provider: certificate verify failed"),
            "TrustServerCertificate",
            False,
        ),
    ],
)
def test_a_refused_connection_gets_its_remedy(odbc, error, words, transient):
    odbc.error = error
    raised = refusal(fabric())
    assert words in str(raised)
    assert raised.transient == transient


def test_a_missing_driver_gets_its_remedy(odbc, monkeypatch):
    monkeypatch.setattr(pyodbc, "drivers", list)
    monkeypatch.setattr(driver, "find_spec", lambda name: None)
    assert "No ODBC driver for SQL Server is installed. Install" in str(refusal(fabric()))


def test_with_no_driver_of_microsofts_installed_the_one_in_its_wheel_loads_and_connects(monkeypatch):
    monkeypatch.setattr(pyodbc, "drivers", lambda: ["FreeTDS"])
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        listener.settimeout(60)
        server = SqlServer(Address.parse(f"sqlserver://ann:Zq-81-xv@127.0.0.1:{listener.getsockname()[1]}"))
        refused = thread.submit(refusal, server)
        with listener.accept()[0] as connection:
            first = connection.recv(1)
        listener.close()

    assert "mssql_python_odbc" in server.driver
    assert first == b"\x12"  # the protocol's PRELOGIN
    assert "cannot be reached" in str(refused.result())


def test_freetds_takes_the_port_apart_and_no_token(odbc, monkeypatch):
    monkeypatch.setattr(driver, "find_spec", lambda name: None)
    monkeypatch.setattr(pyodbc, "drivers", lambda: ["FreeTDS"])
    SqlServer(Address.parse("sqlserver://ann:Zq-81-xv@mill.example:1444")).connect("Mill")
    assert {"server=mill.example", "port=1444"} <= set(odbc.calls[0][0].split(";"))
    assert "FreeTDS cannot sign in with Microsoft Entra. Install" in str(refusal(fabric()))


def test_a_workspace_is_looked_up_once_and_an_unknown_warehouse_is_named(odbc, fabric_api, monkeypatch):
    warehouse = {"displayName": "Mill", "properties": {"connectionString": "found.example"}}
    fabric_api.replies = [
        (200, {"value": [{"displayName": "Mills", "id": "w"}]}),
        (200, {"value": [warehouse]}),
    ]
    monkeypatch.setattr("weaver.engines.fabric.workspaces.FABRIC_API", fabric_api.api)
    server = fabric("fabric://")
    server.connect("Mill")
    assert "server=found.example;" in odbc.calls[0][0]

    odbc.error = driver_error("28000", 18456)
    assert str(refusal(server, "Mil")).endswith(
        'no Warehouse/Mil in the workspace "Mills". Did you mean "Mill"?'
    )
    assert len(fabric_api.asked) == 2
    with pytest.raises(ConfigError, match="needs a workspace"):
        FabricWorkspace(Address.parse("fabric://"), None).connect("Mill")


def test_only_a_single_azure_database_cannot_read_another_and_may_be_failing_over(odbc):
    odbc.error = driver_error("42000", 4060)
    for host, is_single in {
        "mill.database.windows.net": True,
        "a-b.database.fabric.microsoft.com": True,
        "mill.zone1.database.windows.net": False,
        "mill.example": False,
    }.items():
        server = SqlServer(Address.parse(f"sqlserver://{host}"))
        assert (server.reads_across_databases, refusal(server).transient) == (not is_single, is_single)


@pytest.mark.parametrize(
    ("numbers", "transient", "conflict"),
    [
        ([24556, 24706, 3960, 3961, 1204, 1205, 1222], True, True),
        (
            [24804, 6005, 4221, 10928, 10929, 40143, 40197, 40501, 40540, 40613, 49918, 49919, 49920],
            True,
            False,
        ),
        ([233, 997, 10053, 10054, 10060], True, False),
        ([208, 245, 15869, 24800, 24801, 24802, 51020], False, False),
    ],
)
def test_errors_are_classed_by_number(numbers, transient, conflict):
    for number in numbers:
        error = translated(driver_error("42000", number, "Row (1205) is wrong.", "SQLMoreResults"))
        assert (error.number, error.transient, error.conflict) == (number, transient, conflict)


def test_a_broken_link_is_classed_by_its_state():
    assert translated(
        pyodbc.Error("08S01", "[08S01] [FreeTDS][SQL Server]Write to the server failed")
    ).transient
