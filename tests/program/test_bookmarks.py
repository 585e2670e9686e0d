"""`weaver bookmark list` and `set`."""

import json
from datetime import datetime

from tests.support.estate import on

APPENDS = "Incremental: true\nSchema: {N: int}"
KEYED = f"Primary key: N\n{APPENDS}"
FOLLOWS = "select N from {} where [Row update datetime] > {{{{DELTA_CUTOFF}}}}"


def bookmarks(estate, *arguments):
    result = estate.cli("bookmark", *arguments, "--json")
    assert result.exit_code == 0, result.output
    found = json.loads(result.stdout)["bookmarks"]
    return {each["object_id"].rpartition("/")[2]: each["bookmark_datetime"][:19] for each in found}


def mill(estate):
    estate.feed("Sack", "N int, Changed datetime2(6)", "(1, '2020-01-01'), (2, '2020-06-01')")
    estate.table(
        "Grain.Sack", f"{KEYED}\nDependencies: []", "select N from Feed.Sack where Changed > {{DELTA_CUTOFF}}"
    )
    estate.table("Flour.Fine", KEYED, FOLLOWS.format("Grain.Sack"))


def test_a_moved_bookmark_is_where_the_next_load_reads_from(estate):
    mill(estate)
    estate.build()
    assert bookmarks(estate, "list") == dict.fromkeys(["Flour.Fine", "Grain.Sack"], "1900-01-01T00:00:00")
    estate.load()

    assert bookmarks(estate, "set", "grain.sack", "--to", "2020-03-01T10:00+10:00") == {
        "Grain.Sack": "2020-03-01T00:00:00"
    }
    assert (
        estate.bookmark("Grain.Sack") == estate.bookmark("Grain.Sack", estate.target) == datetime(2020, 3, 1)
    )
    assert estate.loaded("Grain.Sack") == (1, 0, 0, 0, 0)

    both = dict.fromkeys(["Flour.Fine", "Grain.Sack"], "2019-01-01T00:00:00")
    assert bookmarks(estate, "set", "Grain.Sack", "--to", "2019-01-01", "--descendants") == both
    # A descendant that went forward would skip rows.
    assert list(bookmarks(estate, "set", "Grain.Sack", "--to", "2021-01-01", "--descendants")) == [
        "Grain.Sack"
    ]
    assert [node.rows.rows_read for node in estate.load().nodes] == [0, 2]


@on("duckdb")
def test_a_refused_move_changes_no_bookmark(estate):
    mill(estate)
    estate.view("Flour.Sifted", "select N from Flour.Fine")
    estate.table("Flour.Diary", APPENDS, FOLLOWS.format("Flour.Fine"))
    estate.build()
    assert bookmarks(estate, "set", "Flour.Diary", "--to", "2000-01-01") == {
        "Flour.Diary": "2000-01-01T00:00:00"
    }
    estate.load()
    before = bookmarks(estate, "list")

    for arguments, said in [
        ("Flour.Diary --to 2020-01-01", "append-only"),
        ("Grain.Sack --to 2020-01-01 --descendants", "Flour.Diary is append-only"),
        ("Grain.Sack --to 2999-01-01", "not between 1900 and now"),
        ("Grain.Sack --to 1899-12-31", "not between 1900 and now"),
        ("Grain.Sack --to 01/02/2020", "is not a time"),
        ("Grain.Sak --to 2020-01-01", 'Did you mean "Grain.Sack"'),
        ("Flour.Sifted --to 2020-01-01", "has no load"),
    ]:
        result = estate.cli("bookmark", "set", *arguments.split())
        assert (result.exit_code, said in result.stderr) == (1, True), result.stderr
    assert bookmarks(estate, "list") == before
    assert estate.load().status == "succeeded"
