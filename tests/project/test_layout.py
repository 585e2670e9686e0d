from hashlib import sha256

import pytest

from weaver.errors import DiscoveryError
from weaver.project.reader import read_project

TABLE = "/*\nTable ID: A.B\nDescription: d\nLineage: l\n*/\nselect 1 a"
TEST = "/*\nTest ID: A.B\nDescription: d\n*/\nselect 1 a; select 1 a"
PROCEDURE = "CREATE OR ALTER\nPROCEDURE [book].Tidy as return\n"


def test_a_project_may_have_no_item_and_an_item_no_file(folder):
    assert folder.read().items == {}
    folder.write("shortcuts.yml")
    assert list(folder.read().items) == ["Library"]


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(DiscoveryError, match="no such folder"):
        read_project(tmp_path / "gone")


@pytest.mark.parametrize(
    ("path", "content"),
    [
        *((f"{name}/A.B.sql", TABLE) for name in ("_ignore", "__pycache__", ".git", ".venv", ".idea")),
        *(
            (f"tests/{name}", TABLE)
            for name in (".DS_Store", "Thumbs.db", "A.B.sql.orig", "a.swp", "._A.B.sql")
        ),
        ("README.md", TABLE),
        (".gitkeep", ""),
        ("notes/try.sql", "select 1"),
        ("sources/seed.sql", "select 1"),
        ("/seed.sql", b"select '\xe9'"),
        ("/archive/A.B.sql", TABLE),
        ("/Environment/schemas.yml", "Schema ID: A"),
    ],
)
def test_files_that_are_ignored(folder, path, content):
    folder.write(path, content)
    assert folder.read().objects == {}


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("load.py", "", "no Python"),
        ("A.C.sql", TABLE, 'the file is named "A.C"'),
        ("a.b.sql", TABLE, "case included"),
        ("A.B__C.sql", TABLE.replace("A.B", "A.B__C"), '"__"'),
        ("_.B.sql", TABLE.replace("A.B", "_.B"), 'schema "_"'),
        ("A.B.C.sql", TABLE.replace("A.B", "A.B.C"), "must be Schema.Object"),
        ("A.B.sql", TEST, "belongs in Warehouse/Library/tests/"),
        ("assumptions/A.B.sql", TEST, "belongs in Warehouse/Library/tests/"),
        ("tests/A.B.sql", TABLE, "belongs in Warehouse/Library/."),
        ("old/A.B.sql", TABLE, "not where it would be read"),
        ("old/a.py", "# Folder ID: A.B", "not where it would be read"),
        ("Tests/A.B.sql", TEST.lower(), "not where it would be read"),
        ("A.B.yml", "source_id: A.B", "not where it would be read"),
        ("A.B.sql.txt", TABLE, "second extension"),
        ("Programmables/Book.Tidy.sql", PROCEDURE, '"programmables"'),
        *((f"{name}/x", "", "Lakehouse item") for name in ("Tables", "Files", "lib")),
        ("tests/more/A.B.sql", TEST, "no subfolders"),
        ("schemas/.gitkeep", "", "only .yml"),
        ("alias.yml", "", "retired"),
        ("/external.yml", "", "retired"),
        ("/shortcuts.yml", "", "belong to an item"),
        ("/shortcuts.py", "", "belong to an item"),
        ("/A.B.sql", TABLE, "in no item"),
        ("/Warehouse/A.B.sql", TABLE, "not where it would be read"),
        ("/warehouse/Library/A.B.sql", TABLE, 'must be named "Warehouse"'),
        ("/Items/Library/shortcuts.yml", "logical:", "in no item"),
        ("/Library/schemas/A.yml", "Schema ID: A", "in no item"),
        ("/Warehouse/_weaver/x", "", "catalogue's own"),
        ("/Warehouse/A.B/x", "", "no dot"),
        ("schemas/A.yml", "Schema ID: B", 'named "A"'),
        ("schemas/A B.yml", "Schema ID: A B", "no dot or space"),
        ("schemas/_.yml", "Schema ID: _", 'not "_"'),
        ("schemas/A.yml", "Description: d", "Schema ID is required"),
        ("schemas/A.yml", "Schema ID: A\nOwner: me", "not a known key"),
        ("programmables/Book.Tidy.sql", "create procedure Book.Tidy as return", "has 0"),
        ("programmables/Book.Tidy.sql", "create or alter proc Book.Tidy as return", "has 0"),
        ("programmables/Book.Tidy.sql", f"/* {PROCEDURE} */ {PROCEDURE}", "has 2"),
        ("programmables/Book.Sweep.sql", PROCEDURE, "Make them agree"),
        ("programmables/_.Tidy.sql", PROCEDURE.replace("book", "_"), 'schema "_"'),
    ],
    ids=lambda value: value[:30],
)
def test_files_that_are_refused(folder, path, content, message):
    folder.write(path, content)
    assert message in folder.problem().message


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("Test", "Book.Loan", "also declared"),
        ("Test", "Book.loan", "only by case"),
        ("View", "book.Other", 'schema "book" differs only by case'),
        ("View", "Book.Loan_Reject", "rejected rows"),
    ],
)
def test_names_that_clash_are_refused(folder, kind, name, message):
    folder.table()
    folder.document(kind, name)
    assert message in folder.problem().message


def test_schemas_are_those_in_use_and_programmables_have_their_own_names(folder):
    folder.table("Book.Tidy")
    folder.write("schemas/Book.yml", "Schema ID: Book\nDescription: From $5.")
    folder.write("schemas/Unused.yml", "Schema ID: Unused")
    folder.write("programmables/Book.Tidy.sql", PROCEDURE)
    folder.write("programmables/Job.Tidy.sql", PROCEDURE.replace("book", "Job") + "GO\n")
    item = folder.read().items["Library"]
    assert {name: each.description for name, each in item.schemas.items()} == {
        "Book": "From $5.",
        "Job": None,
    }
    assert [each.text for each in item.programmables] == [PROCEDURE, PROCEDURE.replace("book", "Job").strip()]


def test_file_hashes_are_weavers(folder):
    folder.write("A.B.sql", b"\xef\xbb\xbf" + TABLE.replace("\n", "\r\n").encode())
    folder.write("shortcuts.yml", "physical:\n  Warehouse/Library/A.C: Warehouse/Desk/D.E")
    assert folder.get("A.B").file_hash == sha256(TABLE.encode()).hexdigest()
    assert (
        folder.get("A.C").file_hash
        == sha256(b"Library\0A__C\0view\0physical\0Warehouse/Desk/D.E\0").hexdigest()
    )
