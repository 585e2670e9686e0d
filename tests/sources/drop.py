"""A folder that files are dropped into, and a Dataset that reads it."""

import pytest

from tests.support.datasets import dataset
from tests.support.estate import node_of

COLUMNS = "Columns: {Id: int, Crop: varchar(20), Price: 'decimal(9,2)', Day: date}"
HEADER = "Id,Crop,Price,Day\n"
MERGE, APPEND = "Incremental strategy: merge", "Incremental strategy: append"


class Drop:
    def __init__(self, estate, folder):
        self.estate, self.folder = estate, folder

    def put(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def sacks(self, name, **crops):
        """`rye=1` is the row of sack 1."""
        self.put(name, HEADER + "".join(f"{id},{crop},1.50,2024-03-01\n" for crop, id in crops.items()))

    def declare(self, *keys, files="*.csv", strategy="", columns=COLUMNS):
        lines = ["Source ID: Farm.Sack", "Connection: DROP", f"Files: '{files}'", columns, *keys]
        self.estate.write("Warehouse/Mill/sources/Farm.Sack.yml", "\n".join(lines))
        dataset(self.estate, "Core.Sack", "Farm.Sack", strategy)
        return self.estate.build()

    def loaded(self, **options):
        return self.estate.loaded("Core.Sack", **options)

    def said(self, **options):
        return " ".join(each.message for each in node_of(self.estate.load(**options), "Core.Sack").messages)

    def rows(self, columns="Id, Crop"):
        return self.estate.query(f"select {columns} from Core.Sack order by 1, 2")

    def reasons(self):
        return sorted(each for (each,) in self.estate.query("select _reject_reason from Core.Sack_Reject"))


@pytest.fixture
def drop(estate, tmp_path, monkeypatch):
    folder = tmp_path / "_ignore" / "drop [x]"
    folder.mkdir(parents=True)
    monkeypatch.setenv("WEAVER_SOURCE_DROP", str(folder))
    return Drop(estate, folder)
