"""The faults in an example's file that need no engine."""

import pytest

from weaver.project.examples.reader import example_files

EXPECT = "Expect: {Book.Borrower: []}"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("Given: {Book.Loan: []}", 1, "expects nothing, so it could not fail"),
        ("Expect: {}", 1, "could not fail"),
        (f"Steps:\n- {EXPECT}\n- Given: {{Book.Loan: []}}", 4, "The last step expects nothing"),
        (f"Given: {{Book.Loan: []}}\nSteps:\n- {EXPECT}", 2, "Given belongs in one of the Steps"),
        ("Steps:\n- Expcet: {}", 3, 'Did you mean "Expect"?'),
        ("Expect:\n  Book.Borrower:", 3, "For no rows, write []"),
        ("Expect:\n  Book.Borrower:\n  - Member:ann", 4, "must be a row"),
        ("Expect:\n  Book.Borrower:\n  - {Member: [a]}", 4, "must be one value"),
        ("Expect: {Book.Borower: []}", 2, 'Did you mean "Book.Borrower"?'),
        ("Expect: {Book.Borrower_History: []}", 2, "keeps no history"),
        ("Expect: {Book.Loan_Quarantine: []}", 2, "has no check with"),
        ("Expect: {Desk.Loan: []}", 2, "shortcut to an outside table"),
        ("Expect: {Warehouse/Libary/Book.Loan: []}", 2, 'Did you mean "Library"?'),
        ("Expect:\n  Book.Loan:\n  - {Loan: 1}\n  - {Dayz: 1}", 5, 'Did you mean "Days"?'),
        ("Expect: {Book.Loan: [{Days: 1,5}]}", 2, "quote a value that holds a comma"),
        ("Refused: Book.Loan_History", 2, "has no load of its own"),
        (f"Given: {{Desk.Laon: []}}\n{EXPECT}", 2, 'Did you mean "Desk.Loan"?'),
        (f"Given: {{Book.Borrower: []}}\n{EXPECT}", 2, "both given and tested"),
        (
            f"Given:\n  Book.Loan: []\n  Desk.Loan: []\n{EXPECT}",
            4,
            "only through another table that is given",
        ),
        (f"Given:\n  Book.Loan: []\n  Warehouse/Library/Book.Loan: []\n{EXPECT}", 4, "another name for"),
        (f"Given:\n  Desk.Loan: []\n  Book.Loan_History: []\n{EXPECT}", 4, "is written by the load of"),
        (f"Columns: {{Desk.Loan: {{Loan: integr}}}}\n{EXPECT}", 2, "is not a type"),
        (
            f"Columns: {{Desk.Loan: {{A: decimal(9,2), B: decimal(9,2)}}}}\n{EXPECT}",
            2,
            "Write 'decimal(9,2)'",
        ),
        (f"At: noon\n{EXPECT}", 2, "must be a time such as"),
        (f"Steps:\n- At: 2030-01-02\n- At: 2030-01-01\n  {EXPECT}", 4, "after the time of step 1"),
        ("Steps:\n" + f"- {EXPECT}\n" * 101, 2, "the most is 100"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_fault_is_named_at_its_line(library, examples, text, line, words):
    assert any(at == line and words in message for at, message in examples.faults(text))


def test_a_raw_table_cannot_be_given_to_its_own_dataset(folder, examples):
    folder.write("sources/Desk.Fine.yml", "Source ID: Desk.Fine\nFrom: dbo.Fine")
    folder.write("datasets/Core.Fine.yml", "Dataset ID: Core.Fine\nSources: [Desk.Fine]")
    [(_, message)] = examples.faults("Given: {Raw.Desk_Fine: []}\nExpect: {Core.Fine: []}")
    assert "Give the Source, Desk.Fine" in message


def test_other_files_in_examples_are_left_alone_but_an_example_with_no_id_is_not(library):
    library.write("examples/request.yml", "example_id: 5\nGiven: a name\n")
    library.write("examples/docker.compose.yml", "steps: [\n")
    library.write("examples/more/query.sql", "select 1")
    library.write("examples/Book.Unnamed.yml", EXPECT)
    assert [id.local for id in example_files(library.read())] == ["Book.Unnamed"]


@pytest.mark.parametrize("place", ["", "Examples/", "examples/loans/"])
def test_an_example_that_would_not_be_played_is_refused(library, place):
    library.write(f"{place}Book.Lost.yml", f"Example ID: Book.Lost\n{EXPECT}")
    assert "is not where it would be read" in library.problem().message
