"""A loaded estate, and a second configuration beside it that mirrors it."""

import json
from contextlib import contextmanager

import weaver
from tests.support.building import header, load_all
from tests.support.workers import intercepted
from weaver.engines.inventory import Inventory
from weaver.operations.diff import diff
from weaver.operations.scope import find_scope

AUTO = "Primary key: Crop\nIncremental: auto"
SACKS = "select Id, Crop, Kilos from Feed.Sack where Changed >= {{DELTA_CUTOFF}}"
TOTALS = "select Crop, sum(Kilos) as Kilos from Grain.Weighed group by Crop"


def sacks(estate, *keys, body=SACKS):
    estate.table("Grain.Sack", header(*keys, Id="int", Crop="varchar(10)", Kilos="int"), body)


def mill(estate, *keys):
    """Feed.Sack → Grain.Sack → the view Grain.Weighed → Grain.Total → Grain.Largest."""
    columns = "Id int, Crop varchar(10), Kilos int, Changed datetime2(6)"
    rows = "(1, 'Rye', 20, '2020-01-01'), (2, 'Oats', 25, '2020-01-01'), (3, 'Rye', 5, '2020-01-01')"
    estate.feed("Sack", columns, rows)
    sacks(estate, *keys)
    estate.view("Grain.Weighed", "select Id, Crop, Kilos from Grain.Sack where Kilos is not null")
    estate.table("Grain.Total", AUTO, TOTALS)
    estate.table("Grain.Largest", "", "select max(Kilos) as Kilos from Grain.Total")
    estate.document("Assumption", "Grain.NoneEmpty", "", "select Id from Grain.Sack where Kilos = 0")


def deliver(estate, id, crop, kilos, warehouse=None):
    estate.query(f"insert into Feed.Sack values ({id}, '{crop}', {kilos}, sysutcdatetime())", warehouse)


class Mirror:
    def __init__(self, estate):
        self.estate, self.at = estate, {"workspace_config": "dev.yml"}
        self.catalogue, self.target = estate.warehouse("DevCatalogue"), estate.warehouse("DevMill")
        self.settings = {
            "workspace": "Test",
            "mirror": f"Warehouse/{estate.catalogue}",
            "catalogue": f"Warehouse/{self.catalogue}",
            "targets": {"Warehouse/Mill": self.target},
        }
        self.configure()

    def configure(self, **settings):
        self.settings |= settings
        self.estate.write("dev.yml", json.dumps(self.settings))

    def start(self, **options):
        """Release the project as it stands, and mirror it."""
        estate = self.estate
        estate.build()
        load_all(estate)
        if estate.engine == "sqlserver":  # Babelfish checks a view's reads in another database as its guest's
            for schema in Inventory(estate.server).user_schemas(estate.target):
                estate.query(f"grant select on schema::[{schema}] to public")
        return weaver.mirror(**self.at, **options)

    def build(self, **options):
        return self.estate.build(**self.at, **options)

    def load(self, **options):
        return load_all(self.estate, **self.at, **options)

    def query(self, sql):
        return self.estate.query(sql, self.target)

    def tables(self):
        found = Inventory(self.estate.server).relations(self.target)
        return {each.name.name.lower() for each in found if each.name.schema != "_" and not each.is_view}

    def findings(self):
        return {(each.object_id.rpartition("/")[2], each.code) for each in weaver.health(**self.at).findings}

    def diff(self, name=None, **options):
        report = diff(find_scope(**self.at), name, **options)
        return {each.object_id.rpartition("/")[2]: each for each in report.objects}

    def cli(self, *arguments, input=None):
        return self.estate.cli(*arguments, "--workspace-config", "dev.yml", input=input)

    def original(self):
        """Every row and object of the estate that is mirrored."""
        estate, found = self.estate, {}
        held, sql = Inventory(estate.server), estate.server.dialect
        for name in (estate.catalogue, estate.target):
            found[name] = held.routines(name)
            for each in held.relations(name):
                rows = [] if each.is_view else held.rows(name, f"select * from {sql.table(each.name)}")
                found[each] = sorted(rows, key=repr)
        return found

    @contextmanager
    def leaving_the_original_alone(self):
        before = self.original()
        yield
        assert self.original() == before

    @contextmanager
    def statements(self):
        sent = []
        with intercepted(self.estate, lambda database, sql: sent.append(sql)):
            yield sent
