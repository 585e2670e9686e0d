import psycopg
import pytest
from azure.storage.queue import QueueServiceClient

from tests.support.servers import unavailable


def test_postgres_refuses_a_wrong_password(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(postgres.url.replace(postgres.password, "wrong") + "/postgres")


def test_a_postgres_crash_keeps_committed_rows_only(postgres):
    url = postgres.create_database("Crash test")
    with psycopg.connect(url) as connection:
        connection.execute("create table town as select 'Łódź' as name")
    interrupted = psycopg.connect(url)
    interrupted.execute("insert into town values ('Lost')")

    postgres.restart()

    with pytest.raises(psycopg.OperationalError):
        interrupted.commit()
    with psycopg.connect(url) as connection:
        assert connection.execute("select name from town").fetchall() == [("Łódź",)]


def test_azurite_accounts_do_not_share_queues(azurite):
    one, other = (QueueServiceClient.from_connection_string(azurite.new_account()) for _ in range(2))
    one.create_queue("orders")
    assert [queue.name for queue in one.list_queues()] == ["orders"]
    assert list(other.list_queues()) == []


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_a_missing_server_fails_in_ci_and_skips_elsewhere(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="no server") as raised:
        unavailable("no server")
    assert raised.type is outcome
