import pytest

from weaver.config.configuration import Configuration
from weaver.errors import MetadataError
from weaver.project.reader import read_validation
from weaver.sql.statements import walk

KEYED = "Primary key: Id\nIncremental: true"
TWO = "select 1 as Id\nselect 2 as Id"


@pytest.mark.parametrize(
    ("kind", "keys", "body", "results"),
    [
        ("Table", "", "declare @a int select @a = 1 select 1 a into #t select * from #t drop table #t", [0]),
        ("Table", "", "if 1 = 1 select 1 a else select 2 a", [0, 0]),
        ("Table", "", "exec ('select 1; return') select 1 a where @reload = 0", [0]),
        ("Table", "", "select a from t for system_time all option (label = 'x', some new hint)", [0]),
        ("Table", KEYED, "select 1 Id\nprint 'x'\nselect 2 Id\nprint 'y'", [0, 1]),
        ("View", "", ";with c as (select 1 a) select a from c;", [0]),
        ("Test", "", "declare @a int\n" + TWO, [0, 1]),
        ("Assumption", "", "if 1 = 1 begin print 1 select 1 a end else begin print 2 select 2 a end", [0, 0]),
    ],
)
def test_bodies_that_are_allowed(folder, kind, keys, body, results):
    folder.document(kind, "Book.Loan", keys, body)
    assert [each.result for each in walk(folder.get().body.statements) if each.kind == "query"] == results


@pytest.mark.parametrize(
    ("kind", "keys", "body", "offset", "message"),
    [
        ("Table", "", "print 1", 0, "0 result queries"),
        ("Table", "Has load procedure: false", "print 1", 0, "0 result queries"),
        ("Table", "", TWO, 0, 'needs a Primary key and "Incremental: true"'),
        ("Table", "Primary key: Id", TWO, 0, 'needs a Primary key and "Incremental: true"'),
        ("Table", KEYED, TWO + "\nselect 3", 2, "3 result queries"),
        ("Table", "", "select 1 a\nif 1 = 1\nreturn", 2, "RETURN"),
        ("Table", "", "select 1 a\ncommit", 1, "transaction"),
        ("Table", "", "print 1\ngo\nselect 1 a", 1, "GO is not allowed"),
        ("Table", "", "select 1 a;\nselec 2", 1, 'Did you mean "select"?'),
        ("Table", "", "select a,\nfrom t", 0, 'missing after ","'),
        ("Table", "", "select a from t where", 0, "incomplete"),
        ("Table", "", "select\n(1", 1, "never closed"),
        ("Table", "", "select\n'a", 1, "never closed"),
        ("Table", "", "select 1 a\ndeclare @a int, @Reload bit", 1, "@Reload belongs to"),
        ("Table", "", "select 1 a\ndeclare @weaver_x int", 1, "belongs to"),
        ("Table", "", "select 1 a where\nx > {{CUTOFF}}", 1, 'Did you mean "DELTA_CUTOFF"'),
        ("View", "", TWO, 1, "2 result queries"),
        ("View", "", "declare @a int\nselect 1 a", 0, "one query and nothing else"),
        ("View", "", "select\n{{DELTA_CUTOFF}} a", 1, "needs a bookmark"),
        ("Test", "", "select 1 a", 0, "exactly two"),
        ("Test", "", "select 1 a\nprint 1\nselect 1 a", 1, "before the first query"),
        ("Assumption", "", TWO, 1, "exactly one"),
        ("Assumption", "", "select 1 a\ndrop table #t", 1, "before the first query"),
    ],
)
def test_a_wrong_body_is_refused_at_its_line(folder, kind, keys, body, offset, message):
    lines = folder.document(kind, "Book.Loan", keys, body).read_text().splitlines()
    problem = folder.problem()
    assert message in problem.message
    assert problem.line == lines.index("*/") + 2 + offset


def test_a_views_body_is_its_query_alone(folder):
    folder.document("View", "Book.Loan", body=";select 1 a; -- done\nGO")
    assert folder.get().body.text == "select 1 a"


@pytest.mark.parametrize("dialect", ["tsql", "duckdb", "postgres"])
def test_the_placeholder_becomes_a_variable_outside_comments_and_longer_strings(folder, dialect):
    rest = " 'a {{DELTA_CUTOFF}}' /* {{DELTA_CUTOFF}} */"
    folder.table(body="select{{ DELTA_CUTOFF }}as a, '{{DELTA_CUTOFF}}' b," + rest)
    assert folder.get(dialect=dialect).body.text == "select @weaver_cutoff as a, @weaver_cutoff b," + rest


@pytest.mark.parametrize("ending", ["", ";", " -- last"])
@pytest.mark.parametrize(
    ("dialect", "expected"),
    [("tsql", "select [Id] from [Book].[All]"), ("duckdb", 'select "Id" from "Book"."All"')],
)
def test_handle_deletes_adds_a_query_of_surviving_keys(folder, dialect, expected, ending):
    folder.table("Book.All")
    folder.table(keys=KEYED + "\nHandle deletes: Book.All\nDependencies: []", body="select 1 Id" + ending)
    table = folder.get(dialect=dialect)
    assert [(each.result, each.text) for each in table.body.statements] == [(0, "select 1 Id"), (1, expected)]
    assert (table.deletes, table.parents[0].local) == ("surviving keys", "Book.All")


def test_a_second_query_holds_deleted_keys_and_excludes_handle_deletes(folder):
    folder.table(keys=KEYED, body=TWO)
    assert folder.get().deletes == "deleted keys"
    folder.table(keys=KEYED + "\nHandle deletes: _.Log", body=TWO)
    assert "Keep one" in folder.problem().message


def test_a_validation_can_be_read_on_its_own(folder):
    file = folder.document("Assumption", "Book.Due", body="select Id from Book.Loan")
    validation = read_validation(file, "Library", Configuration(""))
    assert (str(validation.id), validation.kind) == ("Warehouse/Library/Book.Due", "Assumption")
    with pytest.raises(MetadataError, match="This is a Table"):
        read_validation(folder.table(), "Library", Configuration(""))
