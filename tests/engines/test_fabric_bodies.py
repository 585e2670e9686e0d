"""`weaver check --dialect fabric`."""

import pytest

import weaver

HEADER = "/*\nTable ID: Grain.Sack\nDescription: Sacks.\nLineage: Made up.\nDependencies: []\n*/\n"
SPREAD = "with (distribution = round_robin)"


@pytest.fixture
def check(tmp_path):
    def faults(body, dialect="fabric"):
        (tmp_path / "Warehouse/Mill").mkdir(parents=True, exist_ok=True)
        (tmp_path / "Warehouse/Mill/Grain.Sack.sql").write_text(HEADER + body)
        try:
            weaver.check(tmp_path, dialect=dialect)
        except weaver.WeaverError as error:
            return str(error)
        return None

    return faults


@pytest.mark.parametrize(
    ("body", "what"),
    [
        ("with a as (with b as (select 1 as n) select n from b) select n from a", "a WITH inside"),
        ("with a as (select 1 as n union all select n + 1 from a where n < 5) select n from a", "recursive"),
        ("with a as (select 1 n), b (n) as (select 1 union all select n from [B]) select n from b", "CTE b"),
        ("with a as (select 1 n union all select a.n from Feed.B b, a) select n from a", "recursive"),
        ("with a as (select 1 n union all select 2 from (Feed.B cross join a)) select n from a", "recursive"),
        ("begin try set nocount, xact_abort on end try begin catch end catch; select 1 n", "XACT_ABORT"),
        (f"create table #t (n int identity(1, 1)) {SPREAD}; select n from #t", "bigint identity"),
        (f"create table #t (n int, m as n + 1) {SPREAD}; select n from #t", "a computed column"),
        (f"create table #t (n decimal(9, 2), g geography) {SPREAD}; select n from #t", "of geography"),
        ("select next value for Feed.Ticket as n", "a sequence"),
        ("declare @t table (n int); select n from @t", "a table variable"),
        ("select 1 as n into ##t; select n from ##t", "a global temporary table"),
        ("create table #t (n int); insert into #t select n from Feed.A; select n from #t", "round_robin"),
        (f"create table #t (n int primary key) {SPREAD}; select n from #t", "PRIMARY in CREATE"),
        (f"create table #t (n int, d datetime) {SPREAD}; select n from #t", "Use datetime2(6)"),
        ("select 1 as n into #t; create index i on #t (n); select n from #t", "an index"),
        ("select 1 as n into #t; delete #t output deleted.n into #u; select n from #t", "an OUTPUT clause"),
        ("if 1 = 1 begin set rowcount 5 end; select 1 as n", "SET ROWCOUNT"),
        ("set transaction isolation level snapshot; select 1 as n", "an isolation level"),
        ("select (select n from Feed.A for xml path('')) as n", "STRING_AGG"),
    ],
)
def test_what_only_fabric_refuses_is_named_with_its_line(check, body, what):
    assert "Grain.Sack.sql:7: A Fabric Warehouse does not take" in check(body)
    assert what in check(body)
    assert check(body, "sqlserver") is None


@pytest.mark.parametrize(
    "body",
    [
        "with Sack as (select n from Feed.Sack), b as (select n from Sack) select n from b",
        "begin select 1 as [##n] end",
        "with a as (select trim(' ' from a) as n from Feed.A where b is distinct from a) select n from a",
        "create table #t (n varchar(9)); insert into #t values (trim('x' from 'xy')); select n from #t",
        """create table #t (n int); drop table #t; select 1 as n into #t;
        insert into #t select n from Feed.A; select n from #t""",
        "select 1 as [cursor], 'for xml' as [index] -- set rowcount",
        "create table #t (n int, t nvarchar(9)); insert into #t values (1, 'a'); select n from #t",
        f"""create table #t (n int, t varchar(9) collate database_default) {SPREAD};
        insert into #t select n, t from Feed.A; select n from #t""",
    ],
)
def test_what_fabric_takes_passes_there_and_on_a_laptop(check, body):
    assert (check(body), check(body, "duckdb")) == (None, None)
