"""Whatever happens to a table, its history holds what a small model says, and can answer for every past load.

WEAVER_TEST_HISTORIES is a range of seeds, such as 0-99.
"""

import os
import random
from itertools import count, pairwise

import pytest

import weaver
from tests.support.estate import node_of

FIRST, _, LAST = os.environ.get("WEAVER_TEST_HISTORIES", "0-1").partition("-")
ROUNDS = 12
FIELDS = ("A", "B", "C", "D")  # the source's columns, which the table may call something else
KINDS = ("full", "incremental", "auto")
OWN = "No, Version, [Valid from], [Valid to], [Is current], [Ended by], [Row insert datetime]"
SPANS = "select No, count(*) as Versions, max([Valid to]) as Until from Core.Bin_History group by No"


class Model:
    """Each key's versions, as the values of its fields and how it ended."""

    def __init__(self):
        self.versions, self.unfilled = {}, set()

    def load(self, table):
        for key in {*table, *self.versions}:
            versions = self.versions.setdefault(key, [])
            latest = versions[-1] if versions and not versions[-1]["ended"] else None
            row = table.get(key)
            if latest and row is None:
                latest["ended"] = "deleted"
            elif latest and all(latest.get(f) == row[f] or self._fills(latest, f) for f in row):
                latest |= row
            elif row is not None:
                if latest:
                    latest["ended"] = "changed"
                versions.append({**row, "ended": None})
        self.unfilled.clear()

    def _fills(self, version, field):
        return field in self.unfilled and version.get(field) is None


class Story:
    def __init__(self, estate, seed):
        self.estate, self.chance, self.kind = estate, random.Random(seed), KINDS[seed % 3]
        self.source, self.model, self.past, self.numbers = {}, Model(), [], count()
        self.names = {field: field for field in FIELDS}
        self.sizes, self.shown, self.ever = dict.fromkeys(FIELDS, 5), {"A", "B"}, {"A", "B"}
        self.former, self.removed = {}, set()
        estate.feed(
            "Bin", f"No int, {', '.join(f'{f} varchar(5)' for f in FIELDS)}, Gone int, Changed datetime2(6)"
        )
        estate.table("Raw.Bin", "Dependencies: []\nPrimary key: No", "select * from Feed.Bin where Gone = 0")
        estate.table("Core.Span", "Incremental: auto\nPrimary key: No", SPANS)
        self.build()

    def build(self):
        shown = sorted(self.shown)
        schema = ", ".join(f"{self.names[f]}: varchar({self.sizes[f]})" for f in shown)
        header = f"Primary key: No\nHistory: true\nSchema: {{No: int, {schema}}}\nChecks:\n  Known: No < 90\n"
        header += "".join(f"Former names: {{{new}: {old}}}\n" for new, old in self.former.items())
        select = "select No, " + ", ".join(f"{f} as {self.names[f]}" for f in shown)
        if self.kind == "incremental":
            window = "from Feed.Bin where Changed > {{DELTA_CUTOFF}} and Gone ="
            header, body = (
                f"{header}Incremental: true\nDependencies: []",
                f"{select} {window} 0\nselect No {window} 1",
            )
        else:
            header += f"Incremental: {'auto' if self.kind == 'auto' else 'false'}"
            body = f"{select} from Raw.Bin"
        self.estate.table("Core.Bin", header, body)
        self.estate.build(allow_drop=["Core.Bin"])
        self.former = {}

    def change_a_column(self):
        field = self.chance.choice(FIELDS)
        if field not in self.shown:
            self.shown.add(field)
            self.ever.add(field)
            self.model.unfilled.add(field)
        elif (roll := self.chance.random()) < 0.35 and len(self.shown) > 1:
            self.shown.remove(field)
            self.removed.add(field)
        elif roll < 0.7:
            old, self.names[field] = self.names[field], f"{field}{next(self.numbers)}"
            self.former = {self.names[field]: old}
        else:
            self.sizes[field] += 1
        self.build()

    def write(self, key, row):
        values = ", ".join("null" if (row or {}).get(f) is None else f"'{row[f]}'" for f in FIELDS)
        self.estate.query(f"""
            delete from Feed.Bin where No = {key};
            insert into Feed.Bin values ({key}, {values}, {int(row is None)}, sysutcdatetime())""")
        self.source = {k: r for k, r in (self.source | {key: row}).items() if r is not None}

    def change_rows(self):
        chance, values = self.chance, [None, "x", "X", "y", "y "]
        for key in chance.sample(range(5), chance.randrange(4)):
            row = self.source.get(key) or {field: chance.choice(values) for field in FIELDS}
            self.write(
                key, None if chance.random() < 0.3 else row | {chance.choice(FIELDS): chance.choice(values)}
            )

    def fail_a_load(self):
        self.write(99, dict.fromkeys(FIELDS))
        assert node_of(self.estate.load(reload=self.chance.random() < 0.5), "Core.Bin").status == "failed"
        self.write(99, None)

    def load(self):
        report = self.estate.load(reload=self.chance.random() < 0.2)
        assert report.status == "succeeded", report.troubles()
        table = {key: {f: row[f] for f in self.shown} for key, row in self.source.items()}
        self.model.load(table)
        self.past.append((self.estate.query("select sysutcdatetime()")[0][0], table))

    def check(self):
        estate, fields, shown = self.estate, sorted(self.ever), sorted(self.shown)
        listed = ", ".join(self.names[f] for f in fields)
        found = estate.query(f"select {OWN}, {listed} from Core.Bin_History order by No, Version")
        assert [(row[0], row[1], bool(row[4]), row[5], *row[7:]) for row in found] == [
            (key, number, not version["ended"], version["ended"], *map(version.get, fields))
            for key, versions in sorted(self.model.versions.items())
            for number, version in enumerate(versions, 1)
        ]
        assert all(row[2] < row[3] for row in found)
        for one, then in (pair for pair in pairwise(found) if pair[0][0] == pair[1][0]):
            assert one[3] == then[2] if one[5] == "changed" else one[3] < then[2]
        columns = ", ".join(["No", *(self.names[f] for f in shown)])
        current = estate.query(f"select {columns} from Core.Bin_History where [Is current] = 1 order by No")
        assert current == estate.query(f"select {columns} from Core.Bin order by No")
        for moment, table in self.past:
            then = [row for row in found if max(row[2], row[6]) <= moment < row[3]]
            values = {row[0]: dict(zip(fields, row[7:], strict=True)) for row in then}
            assert len(then) == len(table)
            assert all(
                row.items() <= values[key].items() or self._was_refilled(row, values[key])
                for key, row in table.items()
            )
        assert sorted(estate.query("select No, Versions, Until from Core.Span")) == sorted(
            estate.query(SPANS)
        )

    def _was_refilled(self, row, version):
        """A null is filled in if its column was removed and then added again."""
        return all(version[f] == value or (value is None and f in self.removed) for f, value in row.items())


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST) + 1))
def test_a_history_is_what_the_model_predicts_after_every_load(estate, seed):
    story = Story(estate, seed)
    for _ in range(ROUNDS):
        story.change_rows()
        while story.chance.random() < 0.3:
            story.change_a_column()
        if story.chance.random() < 0.2:
            story.fail_a_load()
        story.load()
        story.check()
    assert weaver.health().is_healthy
