"""Whatever happens at the source, a table holds what a small model of the rules says."""

import random

from tests.support.estate import counts, node_of
from tests.support.load_steps import WINDOW, table

ROUNDS = {"duckdb": 40, "postgres": 20, "sqlserver": 10}
RULES = {"Primary_key": "No", "Not_null": "[Crop]", "Unique_keys": "[Bay]"}


def firsts(rows, key):
    """For each value of a column, its first row, with nulls sorting first. A null never repeats."""
    kept = []
    for row in sorted(rows, key=lambda row: [(value is not None, value or 0) for value in row]):
        if row[key] is None or all(other[key] != row[key] for other in kept):
            kept.append(row)
    return kept


class Model:
    def __init__(self, *, incremental):
        self.incremental, self.rows, self.bookmark = incremental, {}, -1

    def load(self, source, now, *, reload, fault_tolerant):
        """The counts, or None for a refusal. A source row is a key, a crop, a bay, is gone, and its round."""
        stored, since = ({}, -1) if reload else (self.rows, self.bookmark)
        window = [row for row in source if row[4] > since or not self.incremental]
        read = [row[:3] for row in window if not row[3]]
        accepted = firsts(firsts([row for row in read if None not in row[:2]], 0), 2)
        rejected = len(read) - len(accepted)
        doomed = {row[0] for row in window if row[3]} if self.incremental else set(stored)
        deleted = (doomed & set(stored)) - {row[0] for row in read}
        after = {key: row for key, row in stored.items() if key not in deleted} | {r[0]: r for r in accepted}
        if (rejected and not fault_tolerant) or len(firsts(after.values(), 2)) < len(after):
            return None
        self.rows, self.bookmark = after, since if rejected else now
        updated = sum(stored.get(row[0], row) != row for row in accepted)
        return len(read), len(set(after) - set(stored)), updated, len(deleted), rejected


def disturb(source, now, chance):
    """Inserts, updates, tombstones and physical deletes; sometimes a bad row, and sometimes a clean-up."""
    if chance.random() < 0.5:
        source = firsts(firsts([row for row in source if None not in row[:2]], 0), 2)
    for _ in range(chance.randrange(4)):
        key = chance.randrange(8)
        row = [key, chance.choice("abc"), chance.choice([None, *range(10)]), int(chance.random() < 0.25), now]
        if chance.random() < 0.15:
            row[chance.randrange(2)] = None
        if chance.random() < 0.85:
            source = [each for each in source if each[0] != key]
        if chance.random() < 0.9:
            source = [*source, tuple(row)]
    return source


def test_random_changes_bad_rows_and_reloads_leave_what_the_model_predicts(estate):
    estate.feed("Sack", "No int, Crop varchar(9), Bay int, Gone int, Turn int")
    estate.feed("Turn", "Turn int, Changed datetime2(6)")
    rows = "from Feed.Sack as s join Feed.Turn as t on t.Turn = s.Turn where Gone"
    body = f"select No, Crop, Bay {rows} = 0 and {WINDOW}; select No {rows} = 1 and {WINDOW}"
    table(estate, "Grain.Merged", body, Incremental=True, **RULES)
    table(estate, "Grain.Whole", f"select No, Crop, Bay {rows} = 0", **RULES)
    estate.build()
    models = {"Grain.Merged": Model(incremental=True), "Grain.Whole": Model(incremental=False)}
    chance, source, seen = random.Random(113), [(key, "a", key, 0, 0) for key in range(5)], set()

    for now in range(ROUNDS[estate.engine]):
        source = disturb(source, now, chance)
        values = ", ".join(map(repr, source)).replace("None", "null")
        estate.query(
            f"delete from Feed.Sack; insert into Feed.Turn values ({now}, sysutcdatetime());"
            + (values and f"insert into Feed.Sack values {values}")
        )
        options = {"reload": chance.random() < 0.2, "fault_tolerant": chance.random() < 0.6}
        report = estate.load(**options)
        for name, model in models.items():
            node = node_of(report, name)
            if node.status == "pending":  # the other table's refusal stopped the run
                continue
            expected = model.load(source, now, **options)
            assert (None if node.rows.is_refusal else counts(node)) == expected, (now, name, node.messages)
            assert estate.query(f"select No, Crop, Bay from {name} order by No") == sorted(
                model.rows.values()
            )
            seen |= {place for place, count in enumerate(expected) if count} if expected else {"refused"}
    assert seen == {0, 1, 2, 3, 4, "refused"}
