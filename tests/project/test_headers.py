from datetime import timedelta

import pytest

from weaver.basics.identity import ObjectId
from weaver.project.header.fields import ForeignKey, Prose
from weaver.project.model import HashedKey, Window

SCHEMA = "\nSchema: {Id: int, Title: varchar(9)}"
CUTOFF = "select Id from Db.dbo.Loan where Stamp > {{DELTA_CUTOFF}}"


def test_every_key_of_a_table_reaches_the_model(folder):
    keys = """Primary key: Branch , Loan no
Unique keys:
  - Barcode, Due
  - Due
Foreign keys:
  - Renews: Book.Loan[Loan no]
Column notes: {Due: Costs $$1 a day after this.}
Schema:
  Branch: int
  Loan no: int
  Barcode: varchar(20)
  Due: date
  Renews: decimal(9, 0)
Not null: [Due]
Comparison columns: Due, Barcode
Identity: Loan row
Surrogate key: Loan key
Former names: {Due: Return by}
Incremental: yes
Static: true
Prohibit rebuild: on
Allow empty: true
Delete percentage threshold: 0
Update percentage threshold: 100
Stability row threshold: 1_000
Retries: 3
Timeout: 1 hour 30 minutes
Lookback: 15 minutes
Notes: Costs $5.
Revision notes: [2030-1-31 First., 2030-02-01 Second.]"""
    folder.table(keys=keys, body=CUTOFF)
    table = folder.get()
    assert (table.load, table.primary_key) == ("keyed incremental", ("Branch", "Loan no"))
    assert table.header.unique_keys == (("Barcode", "Due"), ("Due",))
    assert table.header.foreign_keys == (
        ForeignKey(("Renews",), ObjectId("Library", "Book", "Loan"), ("Loan no",)),
    )
    assert table.header.column_notes == {"Due": Prose("Costs $1 a day after this.")}
    assert list(table.header.columns.items())[-2:] == [("Due", "date"), ("Renews", "decimal(9, 0)")]
    assert (table.header.not_null, table.header.comparison_columns) == (("Due",), ("Due", "Barcode"))
    assert (table.header.identity, table.header.former_names) == ("Loan row", {"Due": "Return by"})
    assert table.hashed_keys == (HashedKey("Loan key", ("Branch", "Loan no")),)
    assert (table.header.static, table.header.prohibit_rebuild, table.header.allow_empty) == (
        True,
        True,
        True,
    )
    assert (table.header.delete_threshold, table.header.update_threshold, table.header.stability_rows) == (
        0,
        100,
        1000,
    )
    assert (table.header.retries, table.header.timeout) == (3, timedelta(minutes=90))
    assert table.windows == (Window("weaver_cutoff", timedelta(minutes=15)),)
    assert table.lines["Primary key"] == 3


def test_a_table_has_defaults(folder):
    folder.table()
    table = folder.get()
    assert (table.load, table.header.columns, table.header.has_load_procedure, table.windows) == (
        "replace",
        None,
        True,
        (),
    )
    assert (table.header.delete_threshold, table.header.update_threshold, table.header.stability_rows) == (
        5,
        20,
        1_000_000,
    )


def test_a_boolean_with_no_value_is_false(folder):
    folder.table(keys="Has load procedure:")
    assert folder.get().header.has_load_procedure is False


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("Table", "Unique keys: [Id]"),
        ("Table", "Primary key: Id, Title\nUnique keys:\n- Title, Id"),
        ("Table", "Identity: Row\nColumn notes: {Row: Counts.}\nUnique keys: [Row]" + SCHEMA),
        ("Table", "Primary key: Not checked without a schema"),
        ("Table", "Revision notes: [31/01/2030 a, 1/31/2030 b]"),
        ("Table", "Revision notes: [31.01.2030 a]"),
        ("Table", "Description: " + "é" * 2000),
        ("View", "Primary key: Anything\nStatic: true\nProhibit rebuild: true\nColumn notes: {X: y}"),
        ("Test", "Primary key: Id\nNotes: n\nDependencies: []"),
    ],
)
def test_headers_that_are_allowed(folder, kind, keys):
    folder.document(kind, "Book.Loan", keys)
    assert folder.get().lines[keys.split(":")[0]] == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("Primry key: Id", '"Primry key" is not a known key. Did you mean "Primary key"?'),
        ("Table ID: Book.Loan", "repeated"),
        ("table_id: Book.Loan", "repeated"),
        ("View ID: Book.Loan", "exactly one of"),
        ("Description:", "Description is required"),
        ("Description: TBD", "placeholder"),
        ("Description: [a]", "must be text"),
        ("Description: Costs $5", "$$ for a dollar"),
        ("Description: See $Book.Title", "$$ for a dollar"),
        ("Description: " + "é" * 2001, "4,000 bytes"),
        ("Description: Loans: all of them", "quote any value"),
        ('Description: "a\\0b"', "NUL"),
        ("Description: !!python/name:os.system", "tags are not supported"),
        ("Lineage: n/a", "placeholder"),
        ("Notes: ''", "empty"),
        ("Revision notes: []", "empty"),
        ("Revision notes: [First]", "Write a date"),
        ("Revision notes: [2030-01-31]", "Write a date"),
        ("Revision notes: [2030-13-01 a]", "not a date"),
        ("Revision notes: [13/13/2030 a]", "not a date"),
        ("Revision notes: [2030-01-31 a, 2030/01/31 b]", "more than one way"),
        ("Dependencies: Book.Title", "must be a list"),
        ("Dependencies: [Db.Book.Title]", "must be Schema.Object"),
        ("Dependencies: [_.Log, _.Log]", "repeats"),
        ("Dependencies: [Book.Loan]", "itself"),
        ("Primary key: [Id]", "not a YAML list"),
        ("Primary key: Id,", "extra comma"),
        ("Primary key: Id, Id", 'repeats "Id"'),
        ("Primary key: " + "x" * 129, "128 bytes"),
        ("Primary key: " + ", ".join(str(n) * 120 for n in range(9)), "1,000 bytes"),
        ("Primary key: id" + SCHEMA, 'names "id", which is not in Schema. Did you mean "Id"?'),
        ("Unique keys: Id", "must be a list"),
        ("Unique keys: []", "empty"),
        ("Unique keys: [Id, Id]", "repeats"),
        ("Unique keys: [Id]\nPrimary key: Id", "repeats the Primary key"),
        ("Unique keys: [Code]" + SCHEMA, "not in Schema"),
        ("Foreign keys: [Id]", "one pair"),
        ("Foreign keys: [Id: Book.Loan]", "Schema.Object[Column"),
        ("Foreign keys: [Id: 'Book.Loan[A, B]']", "pairs 1 column(s) with 2"),
        ("Foreign keys: [Id: 'Book.Loan[A]', Id: 'Book.Loan[A]']", "repeats"),
        ("Foreign keys: [Code: 'Book.Loan[A]']" + SCHEMA, "not in Schema"),
        ("Foreign keys: [Id: 'Book.Title[A]']", "not a Table, View or Dataset"),
        ("Column notes: {Id: todo}", "placeholder"),
        ("Column notes: {Code: A code.}" + SCHEMA, "not in Schema"),
        ("Schema: {}", "empty"),
        ("Schema: [Id]", "must be a mapping"),
        ("Schema: {Id: }", "empty"),
        ("Schema: {Id: int, ID: int}", "differ only by case"),
        ("Schema: {row_update_DATETIME: date}", "kept for a column that loads add"),
        ("Schema: {" + ", ".join(f"c{n}: int" for n in range(1022)) + "}", "limit is 1,024"),
        ("Not null: Title", "must be a list"),
        ("Not null: [Title, Title]", "repeats"),
        ("Not null: [Id]\nPrimary key: Id", "in the Primary key"),
        ("Not null: [Code]" + SCHEMA, "not in Schema"),
        ("Comparison columns: Title", "needs a Primary key"),
        ("Comparison columns: Id\nPrimary key: Id", "in the Primary key"),
        ("Comparison columns: Code\nPrimary key: Id" + SCHEMA, "not in Schema"),
        ("Identity: id" + SCHEMA, "already in Schema"),
        ("Identity: Id\nPrimary key: Id", "cannot be in the Primary key"),
        ("Identity: Row signature", "kept for"),
        ("Incremental: maybe", "true, false or auto"),
        ("Incremental: 1", "true, false or auto"),
        ("Delete percentage threshold: 101", "less than or equal to 100"),
        ("Update percentage threshold: 5%", "whole number"),
        ("Stability row threshold: -1", "greater than or equal to 0"),
        ("Stability row threshold: true", "whole number"),
        ("Retries: 21", "20"),
        ("Timeout: 13 hours", "12 hours"),
        ("Timeout: 30", "15 minutes"),
        ("Timeout: 5 ms", "15 minutes"),
        ("Lookback: 1 month", "days or weeks"),
        ("Lookback: 1 day", "no {{DELTA_CUTOFF}}"),
        ("Surrogate key: Key", "needs a Primary key"),
        ("Surrogate key: Title\nPrimary key: Id" + SCHEMA, "already in Schema"),
        ("Surrogate key: Key\nIdentity: key\nPrimary key: Id", "same name as Identity"),
        ("Former names: {Name: Label}" + SCHEMA, "not in Schema"),
        ("Former names: {Title: Id}" + SCHEMA, "still in Schema"),
        ("Former names: {A: Old, B: Old}", "repeats"),
        ("Handle deletes: true", "must be Schema.Object"),
        ("Handle deletes: _.Log", "Incremental: true"),
        ("Handle deletes: Book.Loan\nPrimary key: Id\nIncremental: true", "itself"),
        *(
            (f"{key}: x", "retired")
            for key in ("Auto delete", "Load mode", "Warehouse alias", "Lakehouse alias")
        ),
        *((f"{key}: x", "Lakehouse") for key in ("Folder ID", "File key", "Delta minReaderVersion")),
        *((f"{key}: x", "does not apply") for key in ("Expected source", "Expected SQL")),
    ],
    ids=lambda value: value[:40],
)
def test_a_wrong_key_is_refused_at_its_line(folder, keys, message):
    folder.table(keys=keys)
    problem = folder.problem()
    assert message in problem.message
    assert problem[:2] == ("Warehouse/Library/Book.Loan.sql", 3)


@pytest.mark.parametrize(
    ("kind", "key"),
    [("View", "Schema"), ("View", "Incremental"), ("Test", "Lineage"), ("Assumption", "Primary key")],
)
def test_a_key_of_another_kind_is_refused(folder, kind, key):
    folder.document(kind, "Book.Loan", f"{key}: x")
    assert folder.problem().message == f'"{key}" is not a key of this {kind}. Remove it.'


def test_lookback_is_refused_where_it_would_append_rows_twice(folder):
    folder.table(keys="Lookback: 1 day\nIncremental: true", body=CUTOFF)
    assert "append the same rows again" in folder.problem().message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "first thing in the file"),
        ("-- note\n/* Table ID: Book.Loan */ select 1", "first thing in the file"),
        ("/* Table ID: Book.Loan\nselect 1", "no closing"),
        ("/* Loans. */ select 1", "Key: value"),
        ("/* Description: Loans. */ select 1", "exactly one of"),
    ],
)
def test_a_document_starts_with_its_header(folder, text, message):
    folder.write("Book.Loan.sql", text)
    assert message in folder.problem().message


def test_every_problem_is_reported_and_none_follows_from_another(folder):
    folder.table(keys="Primry key: Id\nComparison columns: A\nRetries: x", body="select 1 from Book.Gone")
    folder.write("Book.Title.sql", "/* [ */")
    folder.table("Book.Hold", body="select 1 from Book.Title, Book.Loan\nreturn")
    places = [(each.path.split("/")[-1], each.line) for each in folder.problems()]
    expected = [("Book.Hold.sql", 8), *(("Book.Loan.sql", line) for line in (3, 5, 9)), ("Book.Title.sql", 1)]
    assert places == expected
