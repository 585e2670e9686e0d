"""The manual's worked warehouse: word for word, and then through days of changes."""

import csv
import os
import random
import re
import uuid
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

import weaver
from tests.support.estate import node_of
from tests.support.pages import follow, page

DAYS = int(os.environ.get("WEAVER_TEST_DAYS", "4"))
TARIFFS = {"Casual": (0, Decimal("0.15")), "Member": (30, Decimal("0.10"))}


@pytest.fixture
def office(postgres):
    url = postgres.create_database(f"office{uuid.uuid4().hex[:8]}")
    with closing(psycopg.connect(url, autocommit=True)) as connection:
        yield url, connection


class Town:
    """Changes the sources, and remembers enough to work out the fares with no SQL."""

    def __init__(self, office):
        self.office, self.chance = office, random.Random(17)
        self.tariffs = dict(TARIFFS)
        self.districts = {1: "Harbour", 2: "Old town", 3: "Harbour"}
        self.plans = {1: [(datetime.min, "Casual"), (datetime(2030, 5, 2, 9), "Member")]}
        self.plans[2] = [(datetime.min, "Member")]
        self.leaving = []

    def live(self, day):
        pick, run = self.chance.choice, self.office.execute
        for rider in self.leaving:
            run("delete from hire.rider where rider_no = %s", [rider])
        for rider in self.chance.sample(sorted(self.plans), 2):
            moment, plan = day + timedelta(hours=pick(range(24))), pick(sorted(TARIFFS))
            run("update hire.rider set plan = %s, changed_at = %s where rider_no = %s", [plan, moment, rider])
            self.plans[rider].append((moment, plan))
        joiner = max(self.plans) + 1
        self.plans[joiner], self.leaving = [(datetime.min, "Casual")], [-joiner]
        for rider in (joiner, -joiner):  # the second never rides, and leaves tomorrow
            run("insert into hire.rider values (%s, 'Cy', 'Casual', %s)", [rider, day])

        opened, moved = max(self.districts) + 1, pick(sorted(self.districts))
        self.districts |= {opened: "Hill", moved: pick(["Harbour", "Hill", "Old town"])}
        run("insert into hire.station values (%s, 'New', 'Hill')", [opened])
        run("update hire.station set district = %s where station_no = %s", [self.districts[moved], moved])

        # Some trips correct earlier ones, and some are from a station that opens tomorrow.
        known = self.trips()
        numbers = [*self.chance.sample(sorted(known), 2), *range(max(known) + 1, max(known) + 40)]
        lines = ["Trip no,Rider no,Station no,Started,Minutes"]
        for number in numbers:
            started = day + timedelta(hours=pick(range(-30, 24)))
            station = pick(range(1, opened + 1 + (number not in known)))
            lines.append(f"{number},{pick(sorted(self.plans))},{station},{started},{pick(range(1, 150))}")
        Path(f"inbox/trips/{day:%F}.csv").write_text("\n".join(lines))

    def raise_a_price(self):
        self.tariffs["Member"] = (20, Decimal("0.12"))
        seed = Path("Warehouse/Bikes/seeds/Ref.Tariff.csv")
        seed.write_text(seed.read_text().replace("30,0.10", "20,0.12"))

    def trips(self):
        files = sorted(Path("inbox/trips").iterdir())
        rows = [row for file in files for row in list(csv.reader(file.read_text().splitlines()))[1:]]
        return {int(no): (int(a), int(b), datetime.fromisoformat(at), int(c)) for no, a, b, at, c in rows}

    def fares(self):
        for number, (rider, station, started, minutes) in self.trips().items():
            if station in self.districts:
                _, plan = max(each for each in self.plans[rider] if each[0] <= started)
                free, price = self.tariffs[plan]
                fare = 1 + min(price * max(minutes - free, 0), 11)
                yield number, started.date(), self.districts[station], plan, fare

    def daily(self):
        trips, takings = Counter(), Counter()
        for _, day, district, _, fare in self.fares():
            trips[day, district] += 1
            takings[day, district] += fare
        return [(*key, trips[key], takings[key]) for key in trips]


def test_the_worked_warehouse_runs_as_written_and_stays_equal_to_a_recomputation(estate, office, monkeypatch):
    url, connection = office
    (estate.folder / "Warehouse/Mill").rmdir()
    names = {"ProdCatalogue": estate.catalogue, "ProdBikes": estate.target}
    names |= {"DevCatalogue": estate.warehouse("DevCatalogue"), "DevBikes": estate.warehouse("DevMill")}
    text = re.sub("|".join(names), lambda found: names[found[0]], page("warehouse.md"))
    text = text.replace("postgresql://you@localhost/office", url)
    if estate.engine == "sqlserver":  # Babelfish checks a view's reads in another database as its guest's
        text = re.sub("(?m)^workspace: .*", r"\g<0>\ndefaults: {Grants: {select: [public]}}", text, count=1)
        # It lists no grants, so each Build gives them again.
        text = re.sub(r"✓   reset     (.*)\)", r"✓   reset, grant \1", text)

    if estate.engine == "postgres":  # its mirror has a copy of every table, and loads them all
        text = re.sub(r"(?m)^(✓   create .*|    2 succeeded)\n", "", text).replace("2 objects", "7 objects")

    def psql(_, option, value):
        connection.execute(Path(value).read_text() if option == "--file" else value)

    assert follow(text, psql=psql, export=lambda setting: monkeypatch.setenv(*setting.split("=", 1))) > 12

    town, refreshes = Town(connection), set()
    for passed in range(DAYS):
        town.live(datetime(2030, 5, 3) + timedelta(days=passed))
        if passed == 2:
            town.raise_a_price()
            estate.build()
        refreshes.add(node_of(weaver.load(), "Fares.Trip").refresh)
        fares = estate.query("select [Trip no], Day, District, Tariff, Fare from Fares.Trip")
        assert sorted(fares) == sorted(town.fares())
        daily = estate.query("select Day, District, Trips, Takings from Fares.Daily")
        assert sorted(daily) == sorted(town.daily())
        assert estate.query("select count(*) from Core.Rider") == [(len(town.plans) + 1,)]
        waiting = estate.query("select count(*) from Core.Trip_Quarantine")
        assert waiting == [(len(town.trips()) - len(fares),)]
    assert "changes" in refreshes
