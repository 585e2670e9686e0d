"""Small projects for the tests of Build."""

from datetime import datetime

import weaver
from weaver.engines.inventory import Inventory

START_OF_TIME = datetime(1900, 1, 1)
SACKS = "select Id, Crop from Feed.Sack"


def header(*more, key="Id", incremental=True, **schema):
    """The header of a table that reads an outside source. In a column's name, `_` stands for a space."""
    lines = [*more, "Dependencies: []", f"Incremental: {str(incremental).lower()}"]
    lines += [f"Primary key: {key}"] if key else []
    columns = schema or {"Id": "int", "Crop": "varchar(10)"}
    return "\n".join([*lines, "Schema:", *(f"  {n.replace('_', ' ')}: {t}" for n, t in columns.items())])


def feed_sacks(estate):
    estate.feed("Sack", "Id int, Crop varchar(10), Kilos int", "(1, 'Rye', 20), (2, 'Oats', 25)")


def work(result):
    """What a Build did, or would do, to each object that it touches."""
    objects = result.preview["objects"]
    return {each["identity"].rpartition("/")[2]: each["actions"] for each in objects if each["actions"]}


def refusals(**options):
    result = weaver.build(**options)
    assert not result.succeeded
    return {each["id"].rpartition("/")[2]: each["message"] for each in result.errors}


def relations(estate, warehouse=None):
    """Each table and view outside schema `_`, in lower case, with its columns."""
    found = Inventory(estate.server).relations(warehouse or estate.target)
    return {f"{r.name.schema}.{r.name.name}".lower(): r.columns for r in found if r.name.schema != "_"}


def types(estate, name, warehouse=None):
    columns = relations(estate, warehouse)[name.lower()]
    return {column.name: str(column.type) for column in columns if not column.name.startswith("Row ")}


def rows(estate, name, warehouse=None):
    return estate.query(f"select count(*) from {name}", warehouse)[0][0]


def is_reset(estate, name):
    return estate.bookmark(name) == START_OF_TIME


def remove(estate, *names, item="Mill"):
    for name in names:
        (estate.folder / f"Warehouse/{item}/{name}.sql").unlink()


def load_all(estate, **options):
    report = estate.load(**options)
    assert report.status == "succeeded", [node.messages for node in report.nodes]
    return report


def assert_settled(estate, **options):
    result = estate.build(**options)
    assert (result.actions["total"], result.bundle_id) == (0, None), work(result)


def add_bakery(estate, shortcuts):
    """A second item, which reads the first through logical shortcuts. Gives its target."""
    target = estate.warehouse("Bakery")
    estate.configure(targets=estate.settings["targets"] | {"Warehouse/Bakery": target})
    lines = [f"  Warehouse/Bakery/{name}: Warehouse/Mill/{source}" for name, source in shortcuts.items()]
    estate.write("Warehouse/Bakery/shortcuts.yml", "\n".join(["logical:", *lines]))
    return target


def files(estate):
    return {file: file.read_bytes() for file in estate.folder.rglob("*") if file.is_file()}
