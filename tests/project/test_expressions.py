"""Filters and derived columns: which words are columns, and the arm that takes rows with no stamp."""

import pytest

from weaver.project.documents.expressions import read_expression, with_null_stamps


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("try_parse(a as date using 'en-GB')", "a"),
        ("a !< 1 and b ! = $2.50 and c = 0x and d = 1.e2 and e = N'x'", "a b c d e"),
        ("a /* b /* c */*/ = 1", "a"),
        ("[dbo].[f](a) = dbo.Parse(b, c)", "a b c"),
        ("cast(a as xml(dbo.Shapes)).value('/b', 'int') = 1", "a"),
        ("geography::Point(a, b, 4326).STDistance(c) < 5", "a b c"),
        ("{fn ucase(a)} = {fn extract(day from b)} or c > {d '2030-01-01'}", "a b c"),
        ("a at time zone b > c collate Latin1_General_BIN", "a b c"),
        ("a like b escape @e or c not like 'x' escape char(92)", "a b c"),
        (
            "dateadd(day, a, b) > datetrunc([month], day) and datediff(d, c, d) = datepart(yy, e)",
            "a b day c d e",
        ),
        ("cast(a as dbo.Phone) = cast(b as character varying(9))", "a b"),
        ("json_arrayagg(a order by b) = json_objectagg(c: d)", "a b c d"),
        ("limit + output + window + qualify + t.[order]", "limit output window qualify order"),
        ("user = [user] and a in (select b from A.B)", "user a"),
    ],
)
def test_the_columns_of_a_tsql_expression_are_found(text, columns):
    assert read_expression(text, "tsql").columns == columns.split()


def test_a_column_is_replaced_where_it_stands():
    expression = read_expression("t.[a b] !> /* a b */ [dbo].[f](c, 'c')", "tsql")
    assert expression.written({"a b": "X", "c": "Y"}) == "X !> /* a b */ [dbo].[f](Y, 'c')"


@pytest.mark.parametrize(
    ("dialect", "text", "arm"),
    [
        ("tsql", "a !< ? and isnull(b, 0) != $1", "a IS NULL AND isnull(b, 0) != $1"),
        ("tsql", "try_parse(a as date using 'en-GB') > ?", "try_parse(a as date using 'en-GB') IS NULL"),
        ("tsql", "a + 1 > ? or b > ? or a + 1 = ?", "(a + 1) IS NULL AND b IS NULL"),
        ("tsql", "datediff(day, ?, a) > 0 and (b = 1 or c = 2)", "a IS NULL AND (b = 1 or c = 2)"),
        ("tsql", "not (a < ? or b not in (1, 2))", "a IS NULL AND NOT b not in (1, 2)"),
        ("tsql", "a not between '2000' and ? and b -- c\n= 1", "a IS NULL AND b -- c\n= 1"),
        ("tsql", "a > ? and ? not in (select b from A.B)", "a IS NULL AND ? not in (select b from A.B)"),
        ("duckdb", "a::date >= ? and b ^@ 'x'", "a::date IS NULL AND b ^@ 'x'"),
        ("postgres", "a > ? and b ~* 'x' and c notnull", "a IS NULL AND (b ~* 'x' AND c notnull)"),
    ],
)
def test_the_arm_for_null_stamps_keeps_the_authors_spelling(dialect, text, arm):
    widened = with_null_stamps(read_expression(text.replace("?", "{{DELTA_CUTOFF}}"), dialect))
    assert widened.text == f"({text}) or ({arm})".replace("?", "@weaver_cutoff")
