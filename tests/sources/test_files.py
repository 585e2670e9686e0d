"""Which files a load reads, and what becomes of their rows."""

import gzip
import os

import pytest

import weaver
from tests.sources.drop import APPEND, HEADER, MERGE
from tests.support.building import assert_settled, load_all, relations, work
from tests.support.datasets import dataset, source
from tests.support.estate import node_of, on
from weaver.basics import limits
from weaver.operations.bookmark import set_bookmark
from weaver.operations.scope import find_scope
from weaver.sources.files.stores import Folder, Pattern

KEYED = "Natural key: Id"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that loads fetch."""
    names, fetch = [], Folder.fetch
    monkeypatch.setattr(
        Folder, "fetch", lambda self, file, copy: names.append(file.name) or fetch(self, file, copy)
    )
    return names


def test_a_merge_reads_each_version_of_a_file_once_and_the_last_file_wins(estate, drop, opened):
    drop.sacks("2024/b.csv", rye=1, oats=2)
    drop.sacks("2024/03/z.csv", early=1, spelt=3)
    drop.put("2024/notes.txt", "not read")
    drop.declare(KEYED, files="2024/**/*.csv", strategy=MERGE)
    assert drop.loaded() == (3, 3, 0, 0, 0)
    assert drop.rows("Id, [Source file]") == [(1, "2024/b.csv"), (2, "2024/b.csv"), (3, "2024/03/z.csv")]
    assert drop.loaded() == (0, 0, 0, 0, 0)

    (drop.folder / "2024/b.csv").unlink()  # its rows stay, and still outrank
    drop.sacks("2024/a.csv", late=1, corn=3, barley=4)
    drop.sacks("2024/ö.csv", newest=2)
    assert drop.loaded() == (3, 1, 2, 0, 0)
    assert drop.rows() == [(1, "rye"), (2, "newest"), (3, "corn"), (4, "barley")]
    assert opened == ["2024/03/z.csv", "2024/b.csv", "2024/a.csv", "2024/ö.csv"]
    assert {*relations(estate)} == {"core.sack"}
    assert_settled(estate)


def test_an_appended_file_that_changes_replaces_its_own_rows(estate, drop):
    drop.sacks("a.csv", rye=1, oats=1)
    drop.sacks("b.csv", rye=1)
    drop.declare(strategy=APPEND)
    estate.table(
        "Mart.Count",
        "Primary key: Crop\nIncremental: auto",
        "select Crop, count(*) as n from Core.Sack group by Crop",
    )
    estate.build()
    assert drop.loaded() == (3, 3, 0, 0, 0)
    drop.sacks("a.csv", corn=2)
    drop.sacks("c.csv", rye=1)
    assert drop.loaded() == (2, 2, 0, 2, 0)
    assert estate.query("select Crop, n from Mart.Count order by 1") == [("corn", 1), ("rye", 2)]
    drop.put("b.csv", HEADER)
    assert drop.loaded() == (0, 0, 0, 1, 0)
    assert drop.loaded(reload=True) == (2, 2, 0, 0, 0)


@on("duckdb")
def test_a_full_dataset_equals_the_files_that_are_there(drop):
    drop.sacks("a.csv", rye=1, oats=2)
    drop.sacks("b.csv", corn=2)
    drop.declare(KEYED)
    assert drop.loaded() == (2, 2, 0, 0, 0)
    (drop.folder / "a.csv").unlink()
    assert drop.loaded() == (1, 0, 0, 1, 0)
    drop.put("b.csv", "")
    assert "b.csv is empty, so its rows would be deleted" in drop.said()
    (drop.folder / "b.csv").unlink()
    assert "No file matches *.csv in the folder in WEAVER_SOURCE_DROP" in drop.said()
    assert drop.rows() == [(2, "corn")]


@on("duckdb", "sqlserver")
@pytest.mark.parametrize(("scope", "left"), [("window", [1, 3]), ("all keys", [1])])
def test_deletes_are_of_the_keys_that_a_file_or_all_files_have_lost(drop, scope, left):
    drop.sacks("a.csv", rye=1, oats=2)
    drop.sacks("b.csv", corn=3)
    drop.declare(KEYED, strategy=f"{MERGE}\nHandle deletes: true\nDelete scope: {scope}")
    drop.loaded()
    drop.sacks("a.csv", rye=1)
    (drop.folder / "b.csv").unlink()
    drop.loaded()
    assert [id for id, _ in drop.rows()] == left


def test_a_bad_row_is_a_reject_and_its_file_is_read_until_it_is_corrected(drop):
    drop.put(
        "a.csv", f'{HEADER}1,"two\nlines",1,2024-03-01\n\nx,rye,1,2024-03-01\n3,rye\n4,rye,1.505,2024-03-01\n'
    )
    drop.declare(strategy=APPEND)
    assert "3 of 4 rows were rejected, so nothing was loaded" in drop.said()
    assert drop.reasons() == [
        "bad_row: a.csv line 6 has 2 fields, where the header has 4",
        "bad_value: a.csv line 5, Id (x) is no int",
        "bad_value: a.csv line 7, Price (1.505) is no decimal(9,2): "
        'Decimal separator is ".", and nothing is rounded',
    ]
    assert drop.loaded(fault_tolerant=True) == (4, 1, 0, 0, 3)
    assert drop.loaded(fault_tolerant=True) == (4, 1, 0, 1, 3)
    drop.sacks("a.csv", rye=1, oats=2)
    assert drop.loaded() == (2, 2, 0, 1, 0)


def test_files_work_with_filters_keys_checks_history_and_ranges(estate, drop, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "pepper")
    drop.sacks("a.csv", rye=1, chaff=2, unknown=3)
    keys = """Surrogate key: Key
History: true
Range by: Day
Derive: {Loud: upper(Crop)}
Checks: {Known: {Rule: "Crop <> 'unknown'", Otherwise: quarantine}}"""
    drop.declare(KEYED, "Static filter: crop <> 'chaff'", strategy=f"{MERGE}\n{keys}")
    assert drop.loaded() == (2, 1, 0, 0, 0)
    drop.put("b.csv", f"{HEADER}1,rye,1.50,2024-03-01\n4,,x,2024-03-01\n")
    assert "1 of 2 rows were rejected" in drop.said()
    drop.sacks("b.csv", rye=1)
    node = node_of(load_all(estate), "Core.Sack")
    assert (node.rows.rows_updated, node.rows_quarantined) == (1, 1)
    assert estate.query("select Loud, Version, [Source file] from Core.Sack_History") == [("RYE", 1, "b.csv")]

    drop.put("c.csv", f"{HEADER}1,moved,1,2025-01-01\n5,corn,1,2024-03-02\n")
    load_all(estate, range_from="2024-01-01", range_to="2025-01-01")
    assert drop.rows() == [(5, "corn")]
    load_all(estate)
    assert drop.rows() == [(1, "moved"), (5, "corn")]


@on("duckdb")
def test_a_changed_file_takes_its_waiting_rows_with_it(estate, drop):
    drop.sacks("a.csv", unknown=1, rye=2)
    drop.sacks("b.csv", unknown=3)
    drop.declare(
        strategy=f"{APPEND}\nChecks: {{Known: {{Rule: \"Crop <> 'unknown'\", Otherwise: quarantine}}}}"
    )
    drop.loaded()
    drop.sacks("a.csv", oats=1)
    drop.loaded()
    assert (drop.rows(), estate.query("select Id from Core.Sack_Quarantine")) == ([(1, "oats")], [(3,)])


@on("duckdb", "sqlserver")
def test_files_and_a_table_meet_in_a_union(estate, drop):
    estate.feed("Sack", "Id int, Crop varchar(20)", "(1, 'table')")
    drop.sacks("a.csv", file=1, gone=2)
    drop.declare(KEYED)
    source(estate, "Barn.Sack", "Feed.Sack", KEYED, "Cursor: Id")
    dataset(estate, "Core.Sack", "Farm.Sack, Barn.Sack", "Combine: union\nHandle deletes: true")
    estate.build()
    assert drop.loaded() == (3, 3, 0, 0, 0)
    drop.sacks("a.csv", file=1)
    assert drop.loaded() == (1, 0, 0, 1, 0)
    assert drop.rows() == [(1, "file"), (1, "table")]


@on("postgres")
def test_files_are_read_again_after_a_reset_or_an_earlier_bookmark_but_not_after_any_build(
    estate, drop, opened
):
    drop.sacks("a.csv", rye=1)
    drop.declare(strategy=APPEND)
    drop.loaded()
    first = estate.bookmark("Core.Sack")
    drop.sacks("b.csv", oats=2)
    drop.loaded()
    set_bookmark(find_scope(), "Core.Sack", str(first))
    assert drop.loaded() == (1, 1, 0, 1, 0)

    dataset(estate, "Core.Sack", "Farm.Sack", APPEND, "Derive: {One: 1}")
    estate.build(forward_only="Core.Sack")
    assert drop.loaded() == (0, 0, 0, 0, 0)
    dataset(estate, "Core.Sack", "Farm.Sack", APPEND, "Derive: {One: 2}")
    assert work(estate.build())["Core.Sack"] == ["reset"]
    (drop.folder / "b.csv").rename(drop.folder / "b.away")
    assert drop.loaded() == (1, 1, 0, 1, 0)
    assert opened == ["a.csv", "b.csv", "b.csv", "a.csv"]
    assert drop.rows("Id, One") == [(1, 2), (2, None)]


@on("duckdb")
def test_an_empty_file_waits_with_a_warning(drop):
    drop.put("a.csv", "")
    drop.sacks("b.csv", rye=1)
    drop.declare(strategy=APPEND)
    assert "a.csv is empty. It is read once it has a header or a row." in drop.said()
    drop.sacks("a.csv", oats=2)
    assert drop.loaded() == (1, 1, 0, 0, 0)


@on("duckdb")
@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", f'{HEADER}1,"ry'.encode(), "Line 2 of a.csv opens a quote that is never closed"),
        ("a.csv", f"{HEADER}1,rye,1,2024-03-01\n2,oa".encode(), "a.csv line 3 has 2 fields"),
        (
            "a.csv.gz",
            gzip.compress(f"{HEADER}1,rye,1,2024-03-01\n".encode())[:-6],
            "is not a whole gzip file",
        ),
        ("a.parquet", b"PAR1\0\0\0\0\0\0\0\0\0\0\0\0", "a.parquet is not a whole Parquet file"),
        (
            "a.jsonl",
            b'{"Id":1,"Crop":"","Price":1,"Day":null}\n{"Id":2,"Cr',
            "line 2 is not a whole JSON object",
        ),
    ],
    # Named, since gzip's bytes hold the time and each pytest worker must collect the same names.
    ids=["open quote", "short line", "gzip", "parquet", "json lines"],
)
def test_a_half_written_file_loads_nothing(drop, name, content, said):
    drop.put(name, content)
    drop.declare(files=name, strategy=APPEND)
    assert said in drop.said()
    assert drop.rows() == []


@on("duckdb")
def test_a_file_that_is_replaced_during_the_read_is_read_again(drop, monkeypatch):
    drop.sacks("a.csv", old=1)
    drop.declare(strategy=f"{APPEND}\nRetries: 0")
    fetch = Folder.fetch

    def replacing(self, file, copy):
        before = os.stat(drop.folder / "a.csv")
        drop.sacks("a.csv", new=1)
        os.utime(drop.folder / "a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
        return fetch(self, file, copy)

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "fetch", replacing)
        assert "a.csv was changed or removed while it was read, so nothing was loaded" in drop.said()
    assert drop.loaded() == (1, 1, 0, 0, 0)
    assert drop.rows() == [(1, "new")]


@on("duckdb")
@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ("LISTED_FILES", "matches more than the limit of 1 files"),
        ("DATA_FILE_BYTES", "a.csv is larger than the limit"),
        ("DATA_LINE_CHARACTERS", "Line 1 of a.csv is longer than the limit"),
    ],
)
def test_files_past_a_limit_are_refused(drop, monkeypatch, limit, said):
    drop.sacks("a.csv", rye=1)
    drop.sacks("b.csv", rye=2)
    drop.declare()
    monkeypatch.setattr(limits, limit, 1)
    assert said in drop.said()


@on("duckdb")
def test_a_pattern_cannot_leave_its_root(drop):
    (drop.folder.parent / "secret.csv").write_text(f"{HEADER}1,secret,1,2024-03-01\n")
    for pattern in ("../secret.csv", "a/../../*.csv", "/etc/*.csv", "C:/x.csv", "..\\*.csv"):
        with pytest.raises(weaver.WeaverError, match="must be a path inside"):
            drop.declare(files=pattern)
    (drop.folder / "link.csv").symlink_to(drop.folder.parent / "secret.csv")
    (drop.folder / "up").symlink_to(drop.folder.parent)
    for pattern, said in {
        "*.csv": "link.csv is a link that",
        "up/*.csv": "up/ is a link",
        "*/s*.csv": "up is a link",
    }.items():
        drop.declare(files=pattern)
        assert said in drop.said()
    assert drop.rows() == []


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("*.csv", ["a.csv", "A.CSV", "a b.c.csv"], ["a/b.csv", "._a.csv", "a.csv.tmp", "acsv"]),
        ("a/**/?.csv", ["a/b.csv", "a/x/y/b.csv"], ["b.csv", "a/bb.csv", "a/.tmp/b.csv"]),
        ("[a]+(.csv", ["[a]+(.csv"], ["a+(.csv"]),
    ],
)
def test_a_pattern_matches_names_as_a_shell_does(pattern, matched, unmatched):
    assert [*filter(Pattern(pattern).matches, [*matched, *unmatched])] == matched


@on("duckdb")
@pytest.mark.parametrize(
    ("keys", "options", "said"),
    [
        (["From: Feed.Sack"], {}, "From does not apply to Files"),
        (["Cursor: Id"], {}, "Cursor does not apply to Files"),
        ([], {"files": "*.dat"}, "has no extension that tells its format"),
        (["Delimiter: ab"], {}, "must be one character"),
        (["Date format: DD/MM/YY"], {}, "must have DD, MM and YYYY"),
        (["Encoding: klingon"], {}, "is not known"),
        (["Static filter: Kilos > 1"], {}, 'names "Kilos", which is not among the columns'),
        ([KEYED], {"strategy": APPEND}, "append is for rows with no key"),
        ([KEYED], {"strategy": "Incremental strategy: auto"}, "auto cannot follow Files"),
        ([], {"strategy": "Materialization: view"}, "cannot be view for Files"),
        ([], {"columns": ""}, r"No file with any column matches \*.csv"),
    ],
)
def test_keys_that_cannot_work_for_files_are_refused(drop, keys, options, said):
    with pytest.raises(weaver.WeaverError, match=said):
        drop.declare(*keys, **options)


@on("duckdb")
def test_the_commands_that_explain_a_project_know_files(estate, drop):
    drop.sacks("a.csv", rye=1)
    drop.declare(KEYED, strategy=MERGE)
    assert (
        "The rows of *.csv in WEAVER_SOURCE_DROP go into"
        in estate.cli("sql", "Farm.Sack", "--dialect", "fabric").output
    )
    assert "DROP:*.csv[Crop]" in estate.cli("lineage", "Core.Sack", "--json").output
    assert "*.csv matches 1 file" in estate.cli("doctor").output


@on("duckdb", "sqlserver")
def test_a_key_that_cannot_be_read_is_not_taken_for_a_deleted_one(drop):
    drop.sacks("a.csv", rye=1, oats=2)
    drop.declare(KEYED)
    drop.loaded()
    drop.sacks("a.csv", rye=1, oats="2x")
    assert "a row whose key cannot be read would count as deleted" in drop.said(fault_tolerant=True)
    assert drop.rows() == [(1, "rye"), (2, "oats")]


def test_a_waiting_row_of_a_later_file_outranks_an_earlier_file(estate, drop):
    drop.sacks("a.csv", bad=1)
    drop.declare(KEYED, strategy=f"{MERGE}\nChecks: {{Good: {{Rule: Crop <> 'bad', Otherwise: quarantine}}}}")
    drop.loaded()
    drop.sacks("B.csv", old=1, rye=2)  # a capital sorts first
    drop.loaded()
    assert drop.rows() == [(2, "rye")]


@on("duckdb")
def test_a_pattern_that_has_never_matched_is_a_warning(drop):
    drop.sacks("Orders/a.csv", rye=1)
    drop.declare(KEYED, files="order/*.csv", strategy=MERGE)
    assert "No file matches order/*.csv" in drop.said()
