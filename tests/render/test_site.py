"""`weaver docs`, from the project's files alone."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.servers import REPOSITORY
from tests.support.site import MARKUP, ODD_NAMES, Site, weaver, write_odd_project
from weaver.operations.init import copy_example


def test_a_column_is_traced_to_its_origin_and_to_what_reads_it(tmp_path):
    copy_example("cinema", tmp_path)
    site = Site()
    assert site.columns("Sales.Takings")["Takings"] == (
        "decimal(9,2)",
        ["Core.Film Price", "Sales.Booking Seats"],
        ["BoxOffice/Till.Booking Seats", "BoxOffice/Till.Film Price"],
        ["Sales.Chart Place", "Sales.Chart Takings"],
    )
    assert site.columns("Sales.Booking")["Film no"][3] == [
        "Sales.FilmIsKnown assumption",
        "Sales.Takings join or filter",
    ]
    assert site.columns("Feed.Booking")["Status"][3] == ["Sales.Booking join or filter"]
    assert site.columns("Raw.Till_Film")["Title"][1] == ["Till.Film Title"]
    assert site.neighbours("Till.Film") == {"Reads": ["Feed.Film"], "Read by": ["Raw.Till_Film"]}
    assert site.neighbours("Sales.SeatsAgree") == {"Reads": ["Sales.Hall", "Sales.Takings"]}
    assert "Sales.SeatsAgree" in site.page("Sales.Hall")["tests"].text
    assert (
        "ChangedAt >= {{DELTA_CUTOFF}} and Status <> 'Cancelled';" in site.page("Sales.Booking")["sql"].text
    )
    assert not site.report["has_catalogue"]
    assert not Path(".weaver").exists()


def test_a_column_is_followed_through_stars_and_a_table_that_reads_itself(folder):
    folder.table("Book.Copy", body="select * from Desk.dbo.Loan")
    folder.document("View", "Book.All", body="select * from Book.Copy")
    folder.table("Book.Due", body="select Due, [Row update datetime] as Seen from Book.All")
    folder.table(
        "Book.Last", "Schema: {Due: date}", "select Due from Book.Due union select Due from Book.Last"
    )
    site = Site()
    assert site.columns("Book.Last")["Due"][1:3] == (["Book.Due Due", "Book.Last Due"], ["Desk.dbo.Loan Due"])
    assert site.columns("Book.Due")["Seen"][2] == ["Book.Copy Row update datetime"]
    assert "It may have more." in site.page("Book.Copy")["columns"].text


def test_keys_checks_audits_and_a_history_are_shown_from_both_ends(folder):
    folder.table("Book.Title", "Primary key: Isbn", "select 1 as Isbn")
    folder.document("Assumption", "Book.Sound", body="select 1 as n from Book.Loan where Isbn = 0")
    keys = """Primary key: Id\nHistory: true\nAudits: [Book.Sound]\nSchema: {Id: int, Isbn: bigint}
Foreign keys:\n- Isbn: Book.Title[Isbn]\nColumn notes: {Isbn: What was lent.}\nGrants: {select: [Desk]}
Checks: {Known: {Rule: Isbn in (select Isbn from Book.Title), Otherwise: quarantine}}"""
    folder.table("Book.Loan", keys, "select 1 as Id, 2 as Isbn")
    site = Site()
    loan = site.page("Book.Loan")
    assert "Primary key Id Refers to Isbn → Book.Title Isbn Grants select to Desk" in loan["about"].text
    assert "otherwise quarantine Isbn in (select Isbn from Book.Title)" in loan["checks"].text
    assert "Book.Title Table, for checks" in loan["graph"].text
    assert [each.text for each in loan["tests"].all("li")] == ["Book.Sound audit About Book.Sound."]
    assert "Referred to from Book.Loan by Isbn" in site.page("Book.Title")["about"].text
    assert "rolls back the load of Book.Loan." in site.page("Book.Sound")["load"].text
    assert site.page("Book.Loan_History")["c-Isbn"].text.startswith("Isbn What was lent. bigint")


@pytest.mark.parametrize(
    ("keys", "where", "words"),
    [
        ("", "", "Replace Each load reads every row, and replaces"),
        ("Primary key: Id", "", "deletes the keys that have gone. Key Rows are matched on Id."),
        ("Incremental: true", "", "Append Each load adds the rows that it reads. Deletes None."),
        ("Static: true", "", "Static It loads once"),
        ("Has load procedure: false", "", "something else fills it"),
        ("Primary key: Id\nIncremental: auto", "", "A Build works out which changes it can trace."),
        ("Primary key: Id\nIncremental: true\nLookback: 2 hours", "{{DELTA_CUTOFF}}", "load, less 2 hours."),
        (
            "Primary key: Id\nIncremental: true\nCursor: select max(Id) from A.b.C\nLookback: 5",
            "{{CURSOR_FROM}}",
            "the last value of select max(Id) from A.b.C, less 5.",
        ),
    ],
)
def test_how_a_table_loads_is_said_in_words(folder, keys, where, words):
    folder.table("Book.Loan", keys, f"select Id from A.b.C where Id > {where or 0}")
    assert words in Site().page("Book.Loan")["load"].text


def test_every_kind_of_object_has_a_page_though_no_source_can_be_read(tmp_path, folder):
    shutil.copytree(REPOSITORY / "tests/snapshots/project/Warehouse", tmp_path / "Warehouse")
    folder.write("seeds/Book.Genre.csv", "Code,Genre\n7,Poetry\n")
    folder.write(
        "sources/Desk.Loan.yml",
        "Source ID: Desk.Loan\nConnection: desk\nFrom: dbo.Loan\nNatural key: No\nCursor: No",
    )
    folder.write("datasets/Desk.Loan.yml", "Dataset ID: Desk.Loan\nSources: [Desk.Loan]")
    folder.write("shortcuts.yml", "logical: {Warehouse/Library/Mill.Kept: Warehouse/Mill/Grain.Kept}")
    site = Site()
    assert any("WEAVER_SOURCE_DESK is not set" in each for each in site.report["warnings"])
    assert all(
        site.page(id.local, "" if id.local != "Desk.Loan" else "Dataset") for id in folder.read().objects
    )
    assert site.broken_links() == []
    assert "From dbo.Loan, on the connection DESK." in site.page("Desk.Loan", "Source")["load"].text
    assert "matched on No. Cursor It reads on from" in site.page("Desk.Loan", "Dataset")["load"].text
    assert site.neighbours("Raw.Desk_Loan")["Reads"] == ["Desk.Loan (Source)"]
    assert list(site.columns("Book.Genre", "Seed")) == ["Code", "Genre"]
    assert not any("Poetry" in page.text for page in site.pages.values())
    assert [each[0] for each in site.columns("Mill.Kept").values()][:2] == [
        each[0] for each in site.columns("Grain.Kept").values()
    ][:2]


def test_markup_stays_text_and_any_name_has_a_portable_file(folder):
    write_odd_project(folder)
    site = Site()
    assert len(site.pages) == len(ODD_NAMES) + 3
    assert all(re.fullmatch(r"[a-z0-9-]{1,64}\.html", file.name) for file in site.pages)
    assert site.broken_links() == []
    for page in site.pages.values():
        assert not page.all("img")
        assert [each.text for each in page.all("script")] == [""]
    page = site.page("con.aux")
    places = [site.index, *page.all("header"), *(page[id] for id in ("about", "columns", "checks", "sql"))]
    assert all(MARKUP in each.text for each in places)


def test_a_site_grows_in_step_with_its_project(folder):
    """Each table of the chain reads the hub too, and adds one more origin."""
    folder.table("Book.Hub")
    folder.table("Book.T0", body="select 1 as n")
    sizes = []
    for start in (1, 41, 81):
        for n in range(start, start + 40):
            folder.table(
                f"Book.T{n}", body=f"select a.n + b.x{n} as n from Book.T{n - 1} a, A.b.C b, Book.Hub"
            )
        weaver("docs")
        sizes.append(sum(file.stat().st_size for file in Path("weaver-docs").rglob("*.*")))
    assert sizes[2] - sizes[1] < 1.05 * (sizes[1] - sizes[0])
    site = Site()
    assert len(site.neighbours("Book.Hub")["Read by"]) == 6
    assert len(site.page("Book.Hub")["all-readers"].all("a")) == 120
    assert "and 109 that are not listed" in site.page("Book.T120")["c-n"].text


def test_writing_again_removes_only_its_own_pages_that_are_gone(folder):
    folder.table("Book.Kept")
    file = folder.table("Book.Gone")
    gone = Site().file("Book.Gone")
    mine = [gone.with_name("mine-0123456789ab.html"), gone.with_name("copy.html"), Path("weaver-docs/CNAME")]
    for each in mine:
        each.write_bytes(gone.read_bytes() if each.stem == "copy" else b"Mine")
    file.unlink()
    assert Site().report["removed"] == 1
    assert not gone.exists()
    assert all(each.exists() for each in mine)
    assert weaver("check").output == "Project valid.\n"

    Path("weaver-docs/index.html").write_text("Mine")
    assert "index.html is not a file that weaver docs wrote" in weaver("docs", code=1).stderr
    assert Path("weaver-docs/index.html").read_text() == "Mine"


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (".", "is not a site that weaver docs wrote"),
        ("mine", "is not a site that weaver docs wrote"),
        ("mine/site.css", "cannot be written"),
        ("Warehouse/site", "is among the project's items"),
    ],
)
def test_a_place_that_is_not_free_is_refused(folder, output, message):
    folder.table()
    folder.write("/mine/site.css", "Mine")
    before = sorted(Path().rglob("*"))
    assert message in weaver("docs", "--output", output, code=1).stderr
    assert sorted(Path().rglob("*")) == before


def test_no_column_is_shown_that_a_pivot_or_a_dataset_of_files_lacks(folder):
    folder.table("Book.Loan", "", "select 1 as Shelf, 2 as Day, 3 as Fine")
    folder.table("Book.Wide", "", "select * from Book.Loan pivot (sum(Fine) for Day in ([1], [2])) as p")
    folder.table("Book.Rest", "", "select 1 as n except select Shelf from Book.Loan")
    folder.write(
        "sources/Post.Card.yml", "Source ID: Post.Card\nConnection: BOX\nFiles: a.csv\nColumns: {No: int}"
    )
    folder.write("datasets/Core.Card.yml", "Dataset ID: Core.Card\nSources: [Post.Card]")
    site = Site()
    assert "Fine" not in site.page("Book.Wide")["columns"].text
    assert "_reject_reason" not in site.page("Core.Card")["columns"].text
    assert "Book.Rest" in site.page("Book.Loan")["c-Shelf"].text
