"""Rows that break a Table's rules: their reasons, their table, and what becomes of the rest."""

from datetime import datetime

from tests.support.estate import node_of
from tests.support.load_steps import NOW, WINDOW, failure, has_table, refill, table

COLUMNS = "Tag varchar(9), Crop varchar(9), Farm varchar(9), Bay int, Shelf int"
ALL = "select Tag, Crop, Farm, Bay, Shelf from Feed.Sack"
RULES = {"Not_null": "[Farm, Crop]", "Unique_keys": '[Farm, "Bay, Shelf"]'}
VERDICTS = {
    (None, None, "f1", None, None): "blank_primary_key",
    ("", "Rye", "f2", None, None): "blank_primary_key",
    ("  ", "Rye", "f3", None, None): "blank_primary_key",
    ("a", None, None, None, None): "null_column: Farm",
    ("a", None, "f4", None, None): "null_column: Crop",
    ("a", "", "f1", None, None): None,  # its rivals for key and farm were rejected before
    ("b", "Rye", "f5", 1, 1): "duplicate_primary_key",
    ("b", "Oats", "f6", 1, 1): "duplicate_primary_key",
    ("b", "Oats", "f6", None, 1): None,  # nulls come first
    ("d", "Oats", "f5", 2, 2): "duplicate_unique_key: Farm",
    ("c", "Rye", "f5", 3, 3): None,
    ("f", "Oats", "f7", 2, 2): "duplicate_unique_key: Bay, Shelf",
    ("e", "Rye", "f8", 2, 2): None,
    ("g", "Rye", "f9", None, 1): None,
}


def written(rows):
    return ", ".join(repr(row).replace("None", "null") for row in rows)


def test_each_rejected_row_has_the_first_reason_that_applies(estate):
    twin = ("g", "Rye", "f9", None, 1)
    estate.feed("Sack", COLUMNS, written([*VERDICTS, twin]))
    table(estate, "Grain.Sack", ALL, Primary_key="Tag", **RULES)
    rejects = {(*row, reason) for row, reason in VERDICTS.items() if reason}
    rejects.add((*twin, "duplicate_primary_key"))
    estate.build()

    refusal = failure(estate, "Grain.Sack")
    assert (refusal.is_refusal, refusal.rows_read, refusal.rows_rejected) == (True, 15, 10)
    assert "Grain.Sack_Reject" in refusal.error_message
    assert "--fault-tolerant" in refusal.error_message
    assert set(estate.query("select * from Grain.Sack_Reject")) == rejects

    node = node_of(estate.load(fault_tolerant=True), "Grain.Sack")
    assert node.status == "succeeded_with_rejects"
    assert (node.rows.succeeded, node.rows.is_refusal, node.rows.bookmark_datetime) == (False, False, None)
    assert (node.rows.rows_inserted, node.rows.rows_rejected) == (5, 10)
    assert set(estate.query(ALL.replace("Feed", "Grain"))) == {r for r, why in VERDICTS.items() if not why}
    assert sorted(estate.query("select * from Grain.Sack_Reject"), key=repr) == sorted(rejects, key=repr)
    assert estate.bookmark("Grain.Sack") == datetime(1900, 1, 1)

    # A rejected key keeps its stored row, while the keys that were not read go.
    refill(estate, "Sack", "('a', null, 'f1', 1, 1)")
    assert estate.loaded("Grain.Sack", fault_tolerant=True) == (1, 0, 0, 4, 1)
    assert estate.query("select Tag, Crop from Grain.Sack") == [("a", "")]

    refill(estate, "Sack", "('a', 'Rye', 'f1', 1, 1)")
    assert estate.loaded("Grain.Sack") == (1, 0, 1, 0, 0)
    assert not has_table(estate, "Grain.Sack_Reject")


def test_tables_without_a_key_tolerate_no_bad_row(estate):
    estate.feed("Sack", COLUMNS, "('a', 'Rye', 'f1', 1, 1)")
    table(estate, "Grain.Appended", ALL, Incremental=True, **RULES)
    table(estate, "Grain.Replaced", ALL, **RULES)
    estate.build()
    estate.load()

    # Unique keys hold within an appended batch only, and not at all in a replaced table.
    refill(estate, "Sack", "('c', 'Rye', 'f1', 2, 2), ('b', 'Rye', 'f1', 3, 3)")
    assert "twice" in failure(estate, "Grain.Appended", fault_tolerant=True).error_message
    assert estate.query("select Tag from Grain.Appended_Reject") == [("c",)]
    assert estate.loaded("Grain.Replaced", names="Grain.Replaced") == (2, 2, 0, 1, 0)

    refill(estate, "Sack", "('d', null, 'f1', 1, 1)")
    message = failure(estate, "Grain.Replaced", fault_tolerant=True).error_message
    assert '"Crop" of Grain.Replaced is null' in message


def test_a_reload_with_rejects_is_undone_or_else_leaves_the_first_bookmark(estate):
    estate.feed("Sack", "No int, Crop varchar(9), Changed datetime2(6)", f"(1, 'Rye', {NOW})")
    body = f"select No, Crop from Feed.Sack where {WINDOW}"
    table(estate, "Grain.Sack", body, Primary_key="No", Incremental=True, Not_null="[Crop]")
    estate.build()
    estate.load()

    estate.query("insert into Feed.Sack values (2, null, '2001-01-01')")
    assert failure(estate, "Grain.Sack", reload=True).rows_rejected == 1
    assert estate.query("select * from Grain.Sack_Reject") == [(2, None, "null_column: Crop")]

    # Had the old bookmark stayed, no later window would reach the rejected row.
    assert estate.loaded("Grain.Sack", reload=True, fault_tolerant=True) == (2, 1, 0, 0, 1)
    assert estate.bookmark("Grain.Sack") == datetime(1900, 1, 1)

    # The rejects have the table's columns, so they go when those change.
    wider = body.replace("Crop", "Crop, Changed", 1)
    table(estate, "Grain.Sack", wider, Primary_key="No", Incremental=True, Not_null="[Crop]")
    estate.build()
    assert not has_table(estate, "Grain.Sack_Reject")


def test_a_unique_value_can_be_swapped_or_freed_but_not_taken(estate):
    estate.feed("Sack", "No int, Bay int", "(1, 10), (2, 20), (3, 30), (4, null)")
    estate.feed("Gone", "No int")
    rules = {"Primary_key": "No", "Unique_keys": "[Bay]"}
    table(estate, "Grain.Sack", "select * from Feed.Sack select * from Feed.Gone", Incremental=True, **rules)
    table(estate, "Grain.Whole", "select * from Feed.Sack", **rules)
    estate.build()
    estate.load()

    # Row 2 is rejected, so it keeps the value that row 1 now wants.
    refill(estate, "Sack", "(1, 20), (2, 20)")
    assert "unique key (Bay)" in failure(estate, "Grain.Whole", fault_tolerant=True).error_message

    refill(estate, "Sack", "(5, 10)")
    refusal = failure(estate, "Grain.Sack", fault_tolerant=True, ignore_stability_threshold=True)
    assert "unique key (Bay) that another row of Grain.Sack holds. Change or delete" in refusal.error_message

    refill(estate, "Sack", "(1, 20), (2, 10), (5, 30), (6, null)")
    refill(estate, "Gone", "(3)")
    assert estate.loaded("Grain.Sack") == (4, 2, 2, 1, 0)


def test_key_equality_ignores_trailing_spaces_and_follows_the_collation_on_case(estate):
    estate.feed("Sack", "Tag varchar(9), Side varchar(9)", "('K1', 'north')")
    table(estate, "Grain.Sack", "select * from Feed.Sack", Primary_key="Tag", Incremental=True)
    estate.build()
    estate.load()

    for tag, side in [("K1 ", "North"), ("K1", "North ")]:
        refill(estate, "Sack", f"('{tag}', '{side}')")
        assert estate.loaded("Grain.Sack") == (1, 0, 1, 0, 0)
        assert estate.query("select Tag, Side from Grain.Sack") == [("K1", side)]

    refill(estate, "Sack", "('K1', 'west'), ('K1 ', 'east')")
    assert failure(estate, "Grain.Sack").rows_rejected == 1
    assert estate.query("select Side from Grain.Sack_Reject") == [("west",)]

    refill(estate, "Sack", "('ab', 'east'), ('AB', 'west')")
    ignores_case = estate.query("select count(distinct Tag) from Feed.Sack") == [(1,)]
    assert not ignores_case or estate.engine == "sqlserver"
    expected = (2, 1, 0, 0, 1) if ignores_case else (2, 2, 0, 0, 0)
    assert estate.loaded("Grain.Sack", fault_tolerant=True) == expected
