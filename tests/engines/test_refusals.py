"""What a user is told when a real server will not let them in."""

import logging
import re
import traceback

import pytest

from tests.support.estate import on
from tests.support.servers import free_port
from weaver.engines.registry import open_server
from weaver.errors import DatabaseError

PARTS = ["Zq81", "xv47", "Kj93", "wy26"]
PASSWORD = "{};{}}}{}@{}".format(*PARTS)


def refusal(url, database, folder):
    with pytest.raises(DatabaseError) as raised:
        open_server(url, folder).connect(database)
    return raised.value


@on("postgres", "sqlserver")
def test_a_wrong_password_or_an_unknown_warehouse_gets_its_remedy_and_no_secret_is_shown(estate, caplog):
    caplog.set_level(logging.DEBUG)
    url = re.sub(r"(://[^:]*):.*@", rf"\1:{PASSWORD}@", estate.url)
    error = refusal(url, estate.target, estate.folder)
    result = estate.cli("load", "--connection", url)
    assert (result.exit_code, error.transient) == (1, False)
    assert "Check the user and password" in " ".join(result.output.split())
    shown = result.output + caplog.text + "".join(traceback.format_exception(error))
    assert [part for part in PARTS if part in shown] == []

    unknown = refusal(estate.url, "Nowhere", estate.folder)
    assert re.search("Warehouse/Nowhere. Correct the name", str(unknown))
    assert not unknown.transient


@pytest.mark.parametrize("scheme", ["postgresql", "sqlserver"])
def test_a_missing_driver_or_a_closed_port_is_named(scheme, tmp_path):
    url = f"{scheme}://ann:{PASSWORD}@127.0.0.1:{free_port()}"
    if scheme == "sqlserver":
        error = refusal(f"{url}?Driver={{No such driver}}", "Mill", tmp_path)
        assert 'driver "No such driver" cannot be loaded. Install this package with its extra' in str(error)
    else:
        error = refusal(url, "Mill", tmp_path)
        assert "cannot be reached" in str(error)
    assert error.transient == (scheme == "postgresql")


@on("sqlserver")
def test_an_error_late_in_a_batch_is_raised_with_its_own_words_and_number(estate):
    with pytest.raises(DatabaseError) as raised:
        estate.query("select 1; print 'so far'; select 2; throw 50001, '[Crop] is wrong (7)', 1")
    assert (str(raised.value), raised.value.number) == ("[Crop] is wrong (7)", 50001)
