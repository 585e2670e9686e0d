import pytest

from weaver.project.expansion import expand
from weaver.project.lineage.objects import trace
from weaver.project.model import Generated


def traced(folder, expanding=True):
    project = folder.read()
    objects = {
        identity: expand(project, each, None) if expanding and isinstance(each, Generated) else each
        for identity, each in project.objects.items()
    }
    return {identity.local: each for identity, each in trace(project.dialect, objects).items()}


def brief(lineage):
    return {
        name: " ".join(each).replace("Warehouse/Library/Book.", "") for name, each in lineage.columns.items()
    }


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "select id as No, upper(Name) + 'x' Label, 1 One from Book.Title",
            {"No": "Title[Id]", "Label": "Title[Name]", "One": ""},
        ),
        (
            "select Label = Name + Shelf from Book.Title t join Book.Copy c on t.Id = c.Of",
            {"Label": "Copy[Shelf] Title[Name]"},
        ),
        (
            "with C (N) as (select Name from Book.Title) select * from (select N from c) d",
            {"N": "Title[Name]"},
        ),
        (
            "select Name from Book.Title union all select Shelf from Book.Copy",
            {"Name": "Copy[Shelf] Title[Name]"},
        ),
        (
            "select (select max(Shelf) from Book.Copy where [Of] = t.Id) S from Book.Title t",
            {"S": "Copy[Shelf]"},
        ),
        ("select x.U from Book.Title t cross apply (select upper(t.Name) U) x", {"U": "Title[Name]"}),
        ("select * into #t from Db.dbo.Feed\nselect Code from #t", {"Code": "Db.dbo.Feed[Code]"}),
        (
            "create table #t (A int, B int)\ninsert #t (B) select Id from Book.Title;\n"
            "with c as (select [Of] from Book.Copy) insert #t select 1, [Of] from c\nselect * from #t",
            {"A": "", "B": "Copy[Of] Title[Id]"},
        ),
        (
            "if 1 = 1 select Name from Book.Title else select Shelf from Book.Copy",
            {"Name": "Copy[Shelf] Title[Name]"},
        ),
        (
            "with r as (select Id from Book.Title union all select Id + 1 from r) select Id from r",
            {"Id": "Title[Id]"},
        ),
        ("select Code from Db.dbo.A, Db.dbo.B", {"Code": ""}),
    ],
)
def test_columns_are_followed_to_the_objects_that_hold_them(folder, body, expected):
    folder.table("Book.Title", "Schema: {Id: int, Name: varchar(9)}")
    folder.table("Book.Copy", body="select 1 as [Of], 'a' as Shelf")
    folder.table(body=body.replace("c.Of", "c.[Of]"))
    assert brief(traced(folder)["Book.Loan"]) == expected


def test_a_star_shows_the_managed_columns_through_a_shortcut(folder):
    folder.table(
        "Book.Title", "Primary key: Id\nSurrogate key: Key", "select Id from Db.dbo.Feed", item="Store"
    )
    folder.write("shortcuts.yml", "logical:\n  Warehouse/Library/Book.Title: Warehouse/Store/Book.Title")
    folder.document("View", "Book.All", body="select * from Book.Title")
    lineage = traced(folder)
    assert lineage["Book.Title"].reads == ("Warehouse/Store/Book.Title",)
    assert brief(lineage["Book.All"])["Row signature"] == "Title[Row signature]"


def test_sql_that_cannot_be_parsed_still_has_its_reads(folder):
    folder.table("Book.Title")
    folder.table(keys="Dependencies: []", body="select Id ?? ! from Book.Title, Db.dbo.Feed, Book.Loan")
    assert traced(folder)["Book.Loan"][:2] == (("Warehouse/Library/Book.Title", "Db.dbo.Feed"), {})


def test_a_dataset_is_followed_to_the_other_server(folder):
    source = "Source ID: Desk.Card\nFrom: dbo.Card\nConnection: DESK\nNatural key: No\n"
    source += "Columns: {No: {Type: int, As: Card}}"
    folder.write("sources/Desk.Card.yml", source)
    folder.write("datasets/Book.Card.yml", "Dataset ID: Book.Card\nSources: Desk.Card\nSurrogate key: Key")
    raw, stage, card = traced(folder).values()
    assert raw[:2] == (("DESK:dbo.Card",), {"No": ("DESK:dbo.Card[No]",)})
    assert stage.columns == {"Card": ("Warehouse/Library/Raw.Desk_Card[No]",)}
    assert card.columns["Key"] == card.columns["Card"] == ("Warehouse/Library/Stage.Book_Card[Card]",)
    assert traced(folder, expanding=False)["Book.Card"][:2] == (("Warehouse/Library/Stage.Book_Card",), {})
