"""What `weaver check` says of History, Checks and Audits."""

import pytest

import weaver

KEYED = "Primary key: Id\nSchema: {Id: int, Title: varchar(9), Due: date}"
BODY = "select 1 as Id, 'x' as Title, getdate() as Due"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("History: true", "History needs a Primary key"),
        (f"{KEYED}\nHistory columns: Title", 'has no effect by itself. Add "History: true"'),
        (
            f"{KEYED}\nHistory: true\nHistory columns: Titel",
            'names "Titel", which is not in Schema. Did you mean',
        ),
        (f"{KEYED}\nHistory: true\nHistory time: Id", "is in the Primary key"),
        (
            f"{KEYED}\nHistory: true\nHistory columns: Due\nComparison columns: Title",
            "whose changes no load sees",
        ),
        ("Primary key: Id\nHistory: true\nSchema: {Id: int, version: int}", 'needs the name "version"'),
        (f"{KEYED}\nHistory: true\nHas load procedure: false", "History needs a load"),
        (
            f"{KEYED}\nChecks: {{Named: Titel <> ''}}",
            'Named names "Titel", which is not a column of the row. Did',
        ),
        ("Checks: {Named: Titel <> ''}", 'Checks > Named names "Titel"'),
        ("Checks: {Named: Title}", "must be a condition"),
        ("Checks: {Named: Title = }", "is not one SQL expression"),
        ("Checks: {Named: 'Id > 0) or (1 = 1'}", "is not"),
        ("Checks: {Named: Id > 0; drop table x}", "with no semicolon"),
        ("Checks: {Recent: 'Due > {{DELTA_CUTOFF}}'}", "cannot use {{DELTA_CUTOFF}}"),
        ("Checks: {Once: count(*) over (partition by Title) = 1}", "is about several rows"),
        ("Checks: {Some: sum(Id) > 0}", "Make it an audit"),
        ("Static: true\nChecks: {A: {Rule: Id > 0, Otherwise: quarantine}}", "a Static table loads once"),
        ("Checks: {Named: {Rule: Id > 0, Otherwise: drop}}", "'reject', 'quarantine' or 'warn'"),
        ("Checks: {Named: {Rule: Id > 0, Otherwize: warn}}", 'Did you mean "Otherwise"'),
        ("Checks: {Named: {Otherwise: warn}}", "Rule is required"),
        ("Checks:\n  Named: [Title] <> ''", "uote"),
        ("Checks:\n  - Id > 0", "Checks must"),
        ("Checks: {Known: Id in (select Id from Book.Shelf)}", '"Book.Shelf" is not a Table'),
        ("Checks:" + "".join(f"\n  C{n}: Id > {n}" for n in range(51)), "the most is 50"),
        ("Checks:" + "".join(f"\n  {'é' * 60}{n}: Id > {n}" for n in range(30)), "too long for a receipt"),
        ("Audits: [Book.Nothing]", "is not a Test or Assumption of this item"),
    ],
)
def test_a_fault_is_named_at_its_line(folder, keys, message):
    folder.table(keys=keys, body=BODY)
    problem = folder.problem()
    assert message in problem.message
    assert 3 <= problem.line <= 3 + keys.count("\n")


def test_a_column_that_only_the_engine_knows_is_left_to_build(folder):
    folder.table(keys="Dependencies: []\nChecks: {Named: Title <> ''}", body="select * from Desk.Loan")
    assert [each.columns for each in folder.get().checks] == [("Title",)]


def test_a_rule_that_an_engine_cannot_run_is_found_with_its_dialect(folder):
    folder.table(keys="Checks: {Adds up: checksum(Title) = 0}", body=BODY)
    with pytest.raises(weaver.WeaverError, match=r"(?i)Checks > Adds up: .*checksum"):
        weaver.check(folder.root, dialect="duckdb")


def test_an_audit_that_reads_a_reader_of_its_table_is_a_cycle(folder):
    folder.table(keys="Audits: Book.Agrees")
    folder.table("Book.Total", body="select Id from Book.Loan")
    folder.document("Assumption", "Book.Agrees", body="select Id from Book.Total")
    problem = folder.problem()
    assert (problem.line, problem.path) == (3, "Warehouse/Library/Book.Loan.sql")
    assert "cycle" in problem.message
    assert "A check or audit of Book.Loan reads Book.Total" in problem.message


def test_an_audit_may_read_its_tables_history(folder):
    folder.table(keys="Primary key: Id\nHistory: true\nAudits: Book.Agrees")
    folder.document("Assumption", "Book.Agrees", body="select Id from Book.Loan_History")
    assert folder.get().parents == ()


@pytest.mark.parametrize(
    ("suffix", "keys"),
    [
        ("History", "Primary key: Id\nHistory: true"),
        ("Quarantine", "Checks: {A: {Rule: Id > 0, Otherwise: quarantine}}"),
    ],
)
def test_a_companions_name_is_taken_only_if_its_table_has_one(folder, suffix, keys):
    folder.table()
    folder.table(f"Book.Loan_{suffix}")
    assert len(folder.read().objects) == 2
    folder.table(keys=keys)
    assert "Rename" in folder.problem().message


@pytest.mark.parametrize(
    ("body", "is_blind"),
    [
        ("select 1 as Id; select Id from Book.Loan where Id not in (select Id from Desk.Loan)", True),
        ("select Id into #gone from Book.Loan; select 1 as Id; select Id from #gone", True),
        (
            "declare @n int = (select max(Id) from Book.Loan); select @n as Id; select Id from Desk.Gone",
            False,
        ),
    ],
)
def test_a_query_of_deleted_keys_must_be_able_to_find_those_that_wait(folder, body, is_blind):
    keys = "Dependencies: []\nPrimary key: Id\nIncremental: true\n"
    folder.table(keys=keys + "Checks: {A: {Rule: Id > 0, Otherwise: quarantine}}", body=body)
    if is_blind:
        assert "or use Handle deletes" in folder.problem().message
    else:
        assert folder.get().has_quarantine


def test_an_audit_cannot_share_a_temporary_table_with_the_body(folder):
    folder.table(keys="Audits: Book.Agrees", body="select 1 as Id into #t; select Id from #t")
    folder.document("Assumption", "Book.Agrees", body="select Id into #T from Book.Loan; select Id from #T")
    assert "uses #t as this body does" in folder.problem().message
