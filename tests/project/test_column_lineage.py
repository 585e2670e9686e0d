"""Column lineage follows whatever T-SQL the parser reads, translatable or not."""

import pytest

from weaver.project.lineage.columns import Columns, Tracer
from weaver.sql.splitter import split

TEMPORARY = "create table #t (x int, y int) "


def traced(body, dialect="tsql"):
    tracer = Tracer(lambda parts: Columns([], (parts[-1],)), dialect)
    return {name: " ".join(sorted(sources)) for name, sources in tracer.result(split(body, dialect)).named}


@pytest.mark.parametrize(
    ("body", "x"),
    [
        ("select try_parse(a as date using 'en-GB') x from A.B", "B[a]"),
        ("select a /* b /* c */*/ x from A.B where b !< 1", "B[a]"),
        ("select [dbo].[f](a, geography::Point(b, 1, 4326)) x from A.B", "B[a] B[b]"),
        ("select dateadd(day, a, date_bucket(week, 1, b)) x from A.B", "B[a] B[b]"),
        ("select c.a x from ((A.B b join A.C c on 1 = 1) join A.D d on 1 = 1)", "C[a]"),
        ("select (select a from A.B for xml raw, elements xsinil, type).value('.', 'int') x", "B[a]"),
        ("select a x from A.B (holdlock) option (label = 'a', use hint ('b'))", "B[a]"),
        ("select a into #1 from A.B select #1.a x from #1", "B[a]"),
        (
            TEMPORARY + "insert #t output inserted.x into #log (x) select a, b from A.B select x from #t",
            "B[a]",
        ),
        (TEMPORARY + "insert top (1) #t (y, x) select a, b from A.B select x from #t", "B[b]"),
        (
            TEMPORARY + "insert #t exec A.p create unique index i on #t (x) select b.a x from #t, A.B b",
            "B[a]",
        ),
        (
            "create table #t (w int sparse references A.C (k), x int, y as x + 1) on [PRIMARY]\n"
            "insert #t select a, b from A.B select x from #t",
            "B[b]",
        ),
        (
            "create table #t with (distribution = round_robin) as select a x from A.B; select * from #t",
            "B[a]",
        ),
    ],
)
def test_a_column_is_followed_through_tsql(body, x):
    assert traced(body) == {"x": x}


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_column_is_followed_through_native_temporary_tables(dialect):
    body = """create temporary table t as select a::int as x, 1 as y from A.B;
        with c as (select b from A.C) insert into t (y) select b from c;
        create index i on t (x);
        select * from t"""
    assert traced(body, dialect) == {"x": "B[a]", "y": "C[b]"}
