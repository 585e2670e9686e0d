from textwrap import dedent

import pytest

import weaver
from weaver.errors import ProjectError
from weaver.project.examples.reader import read_examples


class Examples:
    """One example in the project of `folder`. Its ID is on line 1, so its text starts on line 2."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, text, name="Book.Example"):
        self.folder.write(f"examples/{name}.yml", f"Example ID: {name}\n{dedent(text).lstrip()}")

    def play(self, text):
        self.write(text)
        return weaver.test(source=self.folder.root, examples=True).node("Book.Example")

    def passes(self, text):
        node = self.play(text)
        assert node.status == "passed", node.findings
        return node

    def said(self, text, status):
        node = self.play(text)
        assert node.status == status, node.findings
        return [(each.line, each.message) for each in node.findings]

    def faults(self, text):
        """Those that need no engine."""
        self.write(text)
        with pytest.raises(ProjectError) as caught:
            read_examples(self.folder.read())
        return [(each.line, each.message) for each in caught.value.problems]


@pytest.fixture
def examples(folder, monkeypatch):
    monkeypatch.chdir(folder.root)
    return Examples(folder)


@pytest.fixture
def library(folder):
    """Loans are read from an outside table, by a window. The count for each member follows them."""
    folder.write("shortcuts.yml", "physical:\n  Warehouse/Library/Desk.Loan: Warehouse/Desk/dbo.Loan\n")
    window = "from Desk.Loan where Changed >= {{DELTA_CUTOFF}}"
    folder.table(
        "Book.Loan",
        "Primary key: Loan\nIncremental: true\nHistory: true\nNot null: [Days]\nLookback: 1 hour\n"
        "Schema: {Loan: int, Member: varchar(5), Days: int}",
        f"select Loan, Member, Days {window} and Returned = 0; select Loan {window} and Returned = 1",
    )
    folder.table(
        "Book.Borrower",
        "Primary key: Member\nIncremental: auto",
        "select Member, count(*) as Loans from Book.Loan group by Member",
    )
    return folder
