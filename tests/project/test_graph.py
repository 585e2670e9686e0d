import pytest

from weaver.basics.identity import ObjectId
from weaver.errors import GraphError
from weaver.project.header.fields import Prose
from weaver.project.model import Dependency

HERE, STORE = "Warehouse/Library", "Warehouse/Store"
TITLE = ObjectId("Library", "Book", "Title")


def shortcuts(folder, section, source, name="Feed.Title", item="Library"):
    folder.write(f"/Warehouse/{item}/shortcuts.yml", f"{section}:\n  Warehouse/{item}/{name}: {source}")


def test_dependencies_are_inferred_and_order_the_objects(folder):
    shortcuts(folder, "physical", "Warehouse/Desk/dbo.Title")
    folder.table("Book.Title", body="select 1 a from Feed.Title")
    body = "select 1 a from [Book].[Title], Book.Title, _.Bookmark, Db.dbo.Card, Book.Loan, dbo.f(1), #t"
    folder.table(body=body)
    assert [each.local for each in folder.read().objects] == ["Feed.Title", "Book.Title", "Book.Loan"]
    outside = (Dependency("_.Bookmark", None), Dependency("Db.dbo.Card", None))
    assert folder.get().dependencies == (Dependency("Book.Title", TITLE), *outside)


@pytest.mark.parametrize(("listed", "parents"), [("", ()), ("[]", ()), ("[Book.Title]", (TITLE,))])
def test_a_dependencies_key_replaces_inference(folder, listed, parents):
    folder.table("Book.Title")
    folder.table(keys=f"Dependencies: {listed}", body="select 1 a from sys.objects, Db.dbo.Card")
    table = folder.get()
    assert (table.parents, len(table.dependencies)) == (parents, len(parents))
    assert table.body.reads == (("sys", "objects"), ("Db", "dbo", "Card"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("book.title", 'case-sensitive: did you mean "Book.Title"?'),
        ("Book.Titles", 'Did you mean "Book.Title"?'),
        ("sys.objects", "under Dependencies"),
        ("Book.Check", "is a validation"),
        ("Book.Shelf", "reads itself"),
        ("_.Registry", "Schema _ offers"),
    ],
)
def test_a_name_that_cannot_be_read_is_refused_at_its_line(folder, name, message):
    folder.table("Book.Title")
    folder.document("Assumption", "Book.Check")
    folder.document("View", "Book.Shelf", body=f"select 1 a\nfrom {name}")
    with pytest.raises(GraphError, match=r"Book\.Shelf\.sql:8"):
        folder.read()
    assert message in folder.problem().message


def test_each_cycle_is_named_once(folder):
    for name, reads in ("AB", "BC", "CA", "DA", "XY", "YX"):
        folder.table(f"S.{name}", body=f"select 1 a from S.{reads}")
    chains = [each.message.split(": ")[1].split(". ")[0] for each in folder.problems()]
    assert chains == ["S.A reads S.B reads S.C reads S.A", "S.X reads S.Y reads S.X"]


def test_items_cannot_read_each_other(folder):
    folder.table("Book.Title")
    folder.table("Book.Order", item="Store")
    shortcuts(folder, "logical", f"{STORE}/Book.Order")
    shortcuts(folder, "logical", f"{HERE}/Book.Title", item="Store")
    assert "cycle of items" in folder.problem().message


def test_a_logical_shortcut_carries_order_descriptions_and_foreign_keys(folder):
    folder.table("Book.Title", "Description: Titles.\nColumn notes: {Id: $Book.Title}", item="Store")
    shortcuts(folder, "logical", f"{STORE}/Book.Title")
    keys = f"Description: $Feed.Title[Id]\nLineage: ${STORE}/Book.Title\nForeign keys:\n- Id: Feed.Title[Id]"
    folder.table(keys=keys, body="select Id from Feed.Title")
    source, shortcut, loan = folder.read().objects.values()
    assert (shortcut.parents, loan.parents) == ((source.id,), (shortcut.id,))
    assert (loan.header.description, loan.header.lineage.text) == (
        Prose("Titles.", "$Feed.Title[Id]"),
        "Titles.",
    )
    assert loan.header.foreign_keys[0].parent == source.id


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("$Book.Gone", "not a Table"),
        ("$book.loan", "case-sensitive"),
        ("$Feed.Title", "not a Table"),
        ("$Book.Loan[Id]", "has no note"),
        ("$Book.Loan", "cycle"),
    ],
)
def test_a_reference_must_lead_to_text(folder, reference, message):
    shortcuts(folder, "physical", "Warehouse/Desk/dbo.Title")
    folder.table(keys=f"Description: {reference}")
    assert message in folder.problem().message


@pytest.mark.parametrize(
    ("section", "source"),
    [("logical", "Lakehouse/Lake/Tables/dbo.Title"), ("physical", "Lakehouse/Lake/dbo.Title")],
)
def test_a_shortcut_may_read_a_lakehouse(folder, section, source):
    folder.write("/Lakehouse/Lake/Tables/dbo__Title.py", "# Table ID: dbo.Title")
    shortcuts(folder, section, source)
    shortcut = folder.get("Feed.Title")
    assert (shortcut.source_type, shortcut.source, shortcut.parents) == (
        "Lakehouse",
        ("Lake", "dbo", "Title"),
        (),
    )
    assert folder.read().not_built == ("Lakehouse/Lake",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("external: {}", "not a known key"),
        (f"physical: {{Feed.Title: {STORE}/A.B}}", f"Write it as {HERE}/Schema.Object"),
        (f"physical: {{{STORE}/Feed.Title: {STORE}/A.B}}", "must be in this item"),
        (f"physical: {{{HERE}/_.Title: {STORE}/A.B}}", 'schema "_"'),
        (f"physical: {{{HERE}/A.B__C: {STORE}/A.B}}", '"__"'),
        (f"physical: {{{HERE}/A.B: A.B}}", "Warehouse/Name/Schema.Object"),
        (f"physical: {{{HERE}/A.B: [x]}}", "must be text"),
        (f"physical: {{{HERE}/Book.Loan: {STORE}/A.B}}", "also declared"),
        (f"physical: {{{HERE}/A.B: {STORE}/A.B, {HERE}/A.b: {STORE}/A.B}}", "only by case"),
        (f"{{physical: {{{HERE}/A.B: {STORE}/A.B}}, logical: {{{HERE}/A.B: {STORE}/A.B}}}}", "also declared"),
        (f"logical: {{{HERE}/A.B: {HERE}/Book.Loan}}", "same item"),
        (f"logical: {{{HERE}/A.B: {STORE}/a.b}}", "case-sensitive"),
        (f"logical: {{{HERE}/A.B: Warehouse/Desk/A.B}}", '"physical" section'),
        (f"logical: {{{HERE}/A.B: Lakehouse/Gone/Tables/A.B}}", '"physical" section'),
    ],
)
def test_a_wrong_shortcut_is_refused(folder, text, message):
    folder.table()
    folder.table("A.B", item="Store")
    folder.write("shortcuts.yml", text)
    assert message in folder.problem().message


def test_a_chain_longer_than_the_stack_is_read(folder):
    folder.table("S.T0", "Description: First.")
    for number in range(1, 1100):
        folder.table(f"S.T{number}", f"Description: $S.T{number - 1}", f"select a from S.T{number - 1}")
    *_, last = folder.read().objects.values()
    assert (last.id.name, last.header.description.text) == ("T1099", "First.")
