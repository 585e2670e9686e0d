import pytest

from weaver.sql.queries import parts, without_rows
from weaver.sql.splitter import split


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select a from t -- note", ("", "select a from t", "")),
        (
            "with c as (select 1 a)\nselect a from c order by a option (maxdop 1);",
            ("with c as (select 1 a)", "select a from c", "option (maxdop 1)"),
        ),
        ("select top 1 a from t order by a", ("", "select top 1 a from t order by a", "")),
        ("select a from t order by a offset 1 rows", ("", "select a from t order by a offset 1 rows", "")),
        ("select a from t order by offset, rows", ("", "select a from t", "")),
        ("select top 1 a from t union select 2 order by 1", ("", "select top 1 a from t union select 2", "")),
        ("select rank() over (order by a) r from t", ("", "select rank() over (order by a) r from t", "")),
    ],
)
def test_a_query_comes_apart_verbatim(text, expected):
    assert parts(text) == expected


def test_an_order_that_a_limit_needs_is_kept():
    assert parts("select a from t order by a limit 1", "duckdb").select.endswith("order by a limit 1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("select distinct a into #t from u", "select distinct top (0) a into #t from u"),
        ("select top 5 percent with ties a into #t from u", "select top (0) a into #t from u"),
        (
            "with c as (select 1) insert #t select (select 1) from c union all (select 2)",
            "with c as (select 1) insert #t select top (0) (select 1) from c union all (select top (0) 2)",
        ),
        ("insert #t select a from u order by a offset 1 rows", "insert #t select top (0) a from u"),
        ("insert #t values ((select 1))", "insert #t values ((select 1))"),
        ("update t set a = (select 1)", "update t set a = (select 1)"),
    ],
)
def test_each_outer_select_is_emptied(text, expected):
    assert " ".join(without_rows(split(text)[0]).split()) == expected
