"""What stands in for an example's inputs, and where their types come from."""

import re
import tempfile

import pytest

import weaver


@pytest.fixture
def untyped(folder):
    """The Source declares no Columns, and nothing below it has a Schema."""
    folder.write(
        "sources/Desk.Fine.yml", "Source ID: Desk.Fine\nFrom: dbo.Fine\nConnection: DESK\nNatural key: No"
    )
    folder.write("datasets/Core.Fine.yml", "Dataset ID: Core.Fine\nSources: [Desk.Fine]")
    folder.table("Book.Fine", "Primary key: No", "select No, Amount from Core.Fine")
    folder.table("Book.Owed", body="select sum(Amount) as Total from Book.Fine")
    return folder


def test_the_message_for_unknown_columns_has_the_lines_that_make_the_example_pass(untyped, examples):
    text = "Given: {Book.Fine: [{Amount: 1.25}, {Amount: 2}]}\nExpect: {Book.Owed: [{Total: 3.25}]}"
    [(line, message)] = examples.said(text, "invalid")
    assert line == 2
    assert "since Warehouse/Library/sources/Desk.Fine.yml declares no types" in message
    examples.passes(f"Columns:\n  {re.search(r'Book.Fine: {.*}', message)[0]}\n{text}")


def test_types_that_are_declared_for_a_source_are_inferred_down_to_the_given_table(untyped, examples):
    said = examples.said(
        """
        Columns: {Desk.Fine: {No: int, Amount: 'decimal(4,1)'}}
        Given:
          Book.Fine:
            - {No: 1, Amount: 1.25}
            - {No: 2, Amont: 1}
            - {No: 3, Row update datetime: step 1}
        Expect: {Book.Owed: []}
        """,
        "invalid",
    )
    assert [(line, message.split(". ")[0]) for line, message in said] == [
        (5, 'Amount of Book.Fine: "1.25" is no decimal(4,1)'),
        (6, 'Book.Fine has no column "Amont"'),
        (7, "Row update datetime is written by loads, at the time of the step"),
    ]


def test_an_example_cannot_contradict_the_types_that_the_project_tells(library, examples):
    text = "Columns: {Book.Loan: {Days: date}}\nGiven: {Book.Loan: []}\nExpect: {Book.Borrower: []}"
    [(line, message)] = examples.said(text, "invalid")
    assert (line, "its Days is int" in message) == (2, True)


def test_a_given_table_that_changes_needs_its_key_once_for_each_row(library, examples):
    said = examples.said(
        """
        Steps:
          - Given:
              Book.Loan:
                - {Member: ann}
          - Given:
              Book.Loan:
                - {Loan: 1}
                - {Loan: 1}
            Expect: {Book.Borrower: []}
        """,
        "invalid",
    )
    assert [line for line, _ in said] == [5, 9]
    assert "the row on line 8 has the same" in said[1][1]


def test_seeds_and_constants_bring_their_rows_and_other_inputs_are_empty(library, examples):
    library.write("seeds/Ref.Branch.csv", "Code,Name\n01,Harbour\n")
    library.table("Ref.Rate", body="select Code, 2 as Rate from Ref.Branch")
    body = "select Code, Rate, (select count(*) from Book.Borrower) as Members from Ref.Rate"
    library.table("Book.Branch", body=body)
    node = examples.passes("Expect: {Book.Branch: [{Code: 01, Rate: 2, Members: 0}]}")
    assert {each.logical_id.split("/")[2] for each in node.loads} == {"Ref.Branch", "Ref.Rate", "Book.Branch"}
    node = examples.play("Given: {Ref.Branch: [{Code: X}]}\nExpect: {Book.Branch: [{Code: 01}]}")
    assert node.findings[0].rows[1].values == {"Code": "X"}
    assert node.notes == ["Not given, and so empty: Book.Borrower."]


def test_a_view_a_history_and_a_table_with_no_load_can_be_given_from_another_item(library, examples):
    library.document("View", "Book.Long", body="select * from Book.Loan where Days > 14")
    library.table(
        "Book.Note", "Has load procedure: false\nSchema: {Loan: int}", "select 1 as Loan where 1 = 0"
    )
    shortcuts = (
        f"  Warehouse/Report/In.{name}: Warehouse/Library/Book.{name}\n"
        for name in ("Long", "Loan_History", "Note")
    )
    library.write("/Warehouse/Report/shortcuts.yml", f"logical:\n{''.join(shortcuts)}")
    selects = (f"select Loan from [In].{name}" for name in ("Long", "Loan_History", "Note"))
    library.table("Out.All", body=" union all ".join(selects), item="Report")
    examples.passes("""
        Given:
          Warehouse/Report/In.Long: [{Loan: 1}]
          Book.Loan_History: [{Loan: 2}]
          Book.Note: [{Loan: 3}]
        Expect: {Warehouse/Report/Out.All: [{Loan: 1}, {Loan: 2}, {Loan: 3}]}
        """)


def test_sql_that_duckdb_cannot_run_is_named_and_matters_only_if_it_is_needed(folder, examples):
    folder.table("Book.Odd", "Schema: {Id: int}", "select dbo.Magic(1) as Id")
    folder.table("Book.Plain", body="select Id from Book.Odd")
    examples.passes("Given: {Book.Odd: [{Id: 1}]}\nExpect: {Book.Plain: [{Id: 1}]}")
    node = examples.play("Expect: {Book.Plain: [{Id: 1}]}")
    assert node.status == "invalid"
    assert node.messages[0].startswith("Warehouse/Library/Book.Odd.sql:7: ")
    assert "Examples run on DuckDB" in node.messages[1]


def test_a_project_in_duckdbs_dialect_works_and_its_bodies_cannot_reach_real_files(
    folder, examples, monkeypatch, tmp_path_factory
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("scratch")))
    folder.write("/workspace-config.yml", "workspace: W\ndialect: duckdb")
    folder.table("Book.Tag", "Primary key: id", "select id, upper(tag) as tag from desk.dbo.tag")
    folder.document(
        "View", "Book.Tags", body="select list(tag order by id) as tags, current_date as day from Book.Tag"
    )
    examples.passes("""
        Columns: {desk.dbo.tag: {id: int4, tag: text}}
        Given: {Book.Tag: [{id: 1, tag: a}, {id: 2, tag: b}]}
        Expect: {Book.Tags: [{tags: '[a, b]', day: step 1}]}
        """)
    export = folder.write("/export.csv", "precious")
    folder.table("Book.Export", body=f"copy (select 1) to '{export}'; select 1 as id")
    assert "disabled" in examples.play("Expect: {Book.Export: [{id: 1}]}").error_message
    assert export.read_text() == "precious"


def test_a_project_in_postgresqls_dialect_is_told_why_it_has_no_examples(folder, examples):
    folder.write("/workspace-config.yml", "workspace: W\ndialect: postgres")
    folder.table("book.one")
    with pytest.raises(weaver.CommandError, match=r'Examples run on DuckDB.*"dialect: postgres"'):
        examples.play("Expect: {book.one: []}")


def test_a_view_of_an_outside_table_takes_the_configurations_variables_and_needs_no_load(folder, examples):
    settings = "variables: {Least: 5}\ndefaults: {Grants: {select: [Analysts]}}"
    folder.write("/workspace-config.yml", f"workspace: W\n{settings}")
    folder.document("View", "Book.Large", body="select No from Desk.dbo.Fine where No >= {{Least}}")
    examples.passes("""
        Columns: {Desk.dbo.Fine: {No: int}}
        Given: {Desk.dbo.Fine: [{No: 4}, {No: 5}]}
        Expect: {Book.Large: [{No: 5}]}
        """)


def test_an_outside_table_that_only_a_procedure_reads_can_be_given(folder, examples):
    procedure = "create or alter procedure Book.Fines as select No from Desk.dbo.Fine"
    folder.write("programmables/Book.Fines.sql", procedure)
    body = "create table #f (No int); insert #f exec Book.Fines; select No from #f"
    folder.document("Table", "Book.Fined", body=body)
    examples.passes("""
        Columns: {Desk.dbo.Fine: {No: int}}
        Given: {Desk.dbo.Fine: [{No: 4}]}
        Expect: {Book.Fined: [{No: 4}]}
        """)
