import pytest

from tests.support.app import Loads, Webhook, open_app

APPENDS = "Incremental: true\nSchema: {N: int}"


@pytest.fixture
def mill(estate):
    """A diamond of append-only tables, in which a load applied twice or too early shows in the rows."""
    estate.feed("Sack", "N varchar(10)", "('1')")
    estate.table("Grain.Sack", f"{APPENDS}\nDependencies: []", "select cast(N as int) as N from Feed.Sack")
    estate.table("Flour.Fine", APPENDS, "select max(N) + 10 as N from Grain.Sack")
    estate.table("Flour.Coarse", APPENDS, "select max(N) + 100 as N from Grain.Sack")
    estate.table(
        "Bread.Loaf", APPENDS, "select max(f.N + c.N) as N from Flour.Fine as f cross join Flour.Coarse as c"
    )
    estate.document("Assumption", "Bread.Light", "", "select N from Bread.Loaf where N > 500")
    estate.configure(
        schedules={
            "every-hour": {"cron": "0 0 * * * *"},
            "flour": {"cron": "0 30 2 * * *", "names": ["Flour[.].*"], "ancestors": True},
            "misspelt": {"cron": "0 30 2 * * *", "names": ["Flour.Fien"]},
        }
    )
    estate.build()
    return estate


@pytest.fixture
def app(mill, azurite):
    with open_app(mill, azurite) as opened:
        yield opened


@pytest.fixture
def loads(monkeypatch):
    return Loads(monkeypatch)


@pytest.fixture
def webhook(monkeypatch):
    with Webhook() as server:
        monkeypatch.setenv("WEAVER_NOTIFY_URL", server.url)
        yield server
