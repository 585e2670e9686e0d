import pytest

from weaver.errors import SqlError
from weaver.sql.splitter import batches, split
from weaver.sql.statements import walk

# Each case is a run of statements. It must split the same way with semicolons and with bare line ends.
SCRIPTS = [
    [("declare", "declare @a int = 1, @b int"), ("set", "set @a = 2"), ("query", "select @a")],
    [("select assign", "select @a = max(x) from t"), ("select assign", "select top (1) @a += x from t")],
    [("query", "select @a + 1 as b"), ("query", "select b = @a")],
    [("select into", "select * into #t from a.b"), ("query", "select * from #t")],
    [("query", "select 1 union all\nselect 2 except\nselect 3"), ("query", "select 4")],
    [("query", "with c (a) as (select 1), d as (select 2)\nselect * from c"), ("query", "select 1")],
    [("insert", "with c as (select 1 a) insert into t\nselect a from c"), ("query", "select 1")],
    [("insert", "insert into t (a) values (1)"), ("query", "select 1")],
    [("insert", "insert t (a)\n(select 1)"), ("query", "select 1")],
    [("insert", "insert t default values"), ("insert", "insert t exec p"), ("exec", "execute p")],
    [("insert", "insert t with (tablock)\nselect 1"), ("query", "select 2")],
    [("update", "update t\nset a = case when b = 1 then 2 else 3 end"), ("set", "set @a = 1")],
    [("set", "set nocount on"), ("update", "update t set a = 1"), ("delete", "delete t")],
    [("update", "update statistics t"), ("set", "set @a = 1")],
    [("print", "print 'a'"), ("fetch", "fetch next from c"), ("query", "select 1")],
    [("drop", "drop table if exists #t"), ("if", "if exists (select 1) print 1")],
    [("drop", "drop table #t"), ("if", "if exists (select 1) print 1")],
    [("alter", "alter table t alter column a int"), ("alter", "alter table t drop column a")],
    [("alter", "alter table t add a int references p on delete set null"), ("drop", "drop table t")],
    [("create", "create table t as\nselect 1 a"), ("query", "select 1")],
    [("create", "create table t as with c as (select 1 a)\nselect a from c"), ("query", "select 1")],
    [("declare", "declare c cursor for\nselect a from t for update"), ("open", "open c")],
    [("query", "select a from t order by a offset 1 rows\nfetch next 1 rows only"), ("print", "print 1")],
    [("query", "select a from t inner merge join u on 1 = 1"), ("throw", "throw 50000, 'x', 1")],
    [("query", "select t.[select], t.open, 'go; select' /* a /* select */*/ from t -- ;\nwhere 1 = 1")],
    [("declare", "declare @end int"), ("query", "(select 1) union (select 2)")],
    [("query", "select top (1)\n(select 1) from t cross apply\n(select 2 b) x")],
    [("grant", "grant select, insert on t to r with grant option"), ("query", "select 1")],
    [("transaction", "begin tran"), ("transaction", "save tran a"), ("transaction", "commit")],
    [("label", "again:"), ("goto", "goto again"), ("label", "done:"), ("return", "return")],
    [("exec", "exec ('select 1; select 2')"), ("query", "with c as (select 1 a) select a from c")],
    [
        (
            "merge",
            "merge t using s on 1 = 1 when matched then\nupdate set a = 1 when not matched then\n"
            "insert (a) values (1) when not matched by source then\ndelete",
        ),
        ("query", "select 1"),
    ],
]


@pytest.mark.parametrize("separator", [";", ";\n", "\n"])
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script[0][1][:40])
def test_semicolons_are_optional(script, separator):
    text = separator.join(sql for _, sql in script) + separator
    statements = split(text)
    assert [(each.kind, each.text) for each in statements] == script
    assert all(text[each.start : each.end] == each.text for each in statements)


def test_the_arms_of_an_if_count_as_one_result():
    text = "if @a = 1 begin print 1; select 1 end else if @a = 2 select 2; else select 3;\nselect 4"
    branch, last = split(text, line=10)
    assert branch.condition == "@a = 1"
    assert [each.kind for each in branch.then] == ["print", "query"]
    assert branch.text.endswith("select 3")
    assert [each.result for each in walk([branch, last]) if each.kind == "query"] == [0, 0, 0, 1]
    assert last.line == 11


def test_loops_blocks_and_handlers_hold_their_statements():
    text = "begin try while @i < 3 begin set @i += 1 break end end try "
    text += "begin catch throw end catch begin print 1 end"
    kinds = [each.kind for each in walk(split(text))]
    assert kinds == ["try", "while", "set", "break", "throw", "block", "print"]


def test_a_procedure_runs_to_the_end_of_its_batch():
    (statement,) = split("create or alter procedure a.b as select 1; select 2;")
    assert statement.text.endswith("select 2")


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_other_dialects_split_on_semicolons_only(dialect):
    text = (
        "create temp table t as select $$a;b$$ as open; select 1 as print\nunion select 2; begin; values (1)"
    )
    assert [each.kind for each in split(text, dialect)] == ["create", "query", "transaction", "query"]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("select 1\nfrom (t", 2, "never closed"),
        ("select (1;\nselect 2)", 1, "never closed"),
        ("select 1\n)", 2, "closes nothing"),
        ("select 1,\n'a\nb", 2, "never closed"),
        ("select 1,\n[a", 2, "never closed"),
        ("select 1\n/* a /* b */", 2, "comment is never closed"),
        ("\nbegin select 1", 2, "no END"),
        ("select 1\nend", 2, "no BEGIN"),
        ("select 1\nelse select 2", 2, "no IF"),
        ("if 1 = 1", 1, "statement is missing"),
        ("select case when 1 = 1 then 2", 1, "CASE has no END"),
        ("with c as (select 1)", 1, "not followed by a statement"),
        ("begin try print 1 end try", 1, "BEGIN CATCH"),
        ("select " + "(" * 101 + "1" + ")" * 101, 1, "100 deep"),
        ("if 1 = 1 " * 101 + "print 1", 1, "100 deep"),
    ],
)
def test_a_fault_is_named_with_its_line(text, line, cause):
    with pytest.raises(SqlError, match=cause) as caught:
        split(text)
    assert caught.value.line == line


def test_batches_end_at_go_lines_outside_strings_and_comments():
    text = "select 'a\ngo\n' as go\n/*\ngo\n*/\nGO -- next\nselect 2\ngo;\n\n-- nothing\ngo"
    assert batches(text) == [("select 'a\ngo\n' as go\n/*\ngo\n*/\n", 1), ("select 2\n", 8)]


def test_go_with_a_count_is_refused():
    with pytest.raises(SqlError, match="count"):
        batches("print 1\ngo 5")
