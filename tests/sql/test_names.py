import pytest

from weaver.sql.names import normal_form, relations, replace_variables, same_but_for_renames


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('select x.a, y.b from A.B x, [C].[D]]E] y join "F"."G" on x.a = y.b, H.I', "A.B C.D]E F.G H.I"),
        ("select 1 from (A.B join C.D on 1 = 1), (select p.q, r.s from E.F) z", "A.B C.D E.F"),
        ("select 1 from A.B group by x.a, x.b order by x.a, x.b", "A.B"),
        ("select 1 from A.B (nolock) cross apply dbo.f(x.a, x.b) outer apply dbo.g (1)", "A.B"),
        ("select 1 from c, #t, @v, Db..T, tempdb.dbo.#t", ""),
        ("select 1 from Db.A.B, S.Db.A.B", "Db.A.B S.Db.A.B"),
        ("select trim(' ' from t.a), substring(t.a from t.b), extract(year from t.d) from A.B t", "A.B"),
        ("select trim((select a from A.B))", "A.B"),
        ("select 1 from A.B t where x is distinct from t.a or x is not distinct from t.b", "A.B"),
        ("select 1 from Text.Note join Delta.Change on 1 = 1", "Text.Note Delta.Change"),
        ("insert into A.B (a) select 1 update top (1) C.D set x.a = 1, x.b = 2 delete E.F", "A.B C.D E.F"),
        ("merge into A.B t using C.D s on 1 = 1 when matched then update set t.a = 1, t.b = 2;", "A.B C.D"),
        ("select 1 from (values (t.a, t.b), (t.c, t.d)) v (a, b)", ""),
        ("select 1 from A.B for system_time from @a to @b x, C.D", "A.B C.D"),
        ("select 'from A.B' /* from C.D */ -- from E.F", ""),
        ("print 'x' select 1 from A.Order", "A.Order"),
    ],
)
def test_relations_are_found_where_tables_stand(text, expected):
    assert [".".join(each.parts) for each in relations(text)] == expected.split()


def test_a_relation_knows_its_line():
    assert relations("select 1\nfrom A.B", line=5) == [(("A", "B"), 6)]


@pytest.mark.parametrize("dialect", ["tsql", "duckdb", "postgres"])
def test_variables_are_replaced_only_in_code(dialect):
    text = "select @Cut,@cut_2, '@cut', @@cut /* @cut */ where a>=@cut"
    assert (
        replace_variables(text, {"cut": "X"}, dialect)
        == "select X,@cut_2, '@cut', @@cut /* @cut */ where a>=X"
    )


def test_the_normal_form_ignores_only_what_has_no_meaning():
    plain = normal_form("select sum(Fee) as Total, cast(Date as date) d from A.B where x >= n'a'")
    assert plain == normal_form(
        "SELECT SUM([Fee]) \"Total\", -- c\n CAST([Date] AS DATE) AS d FROM [A].B WHERE x>=N'a';"
    )
    assert normal_form("select 'a'") != normal_form("select 'A'")
    assert normal_form("select null") != normal_form("select [null]")
    assert normal_form("select Fee") != normal_form("select fee")
    assert normal_form("select 'a'") != normal_form("select a")


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("select Id, Town from A.B", "select Id, Town as City from A.B", True),
        ("select top 5 t.Town from A.B t", "select top 5 City = t.Town from A.B t", True),
        ("select upper(x) as Town from A.B", "select upper(x) City from A.B", True),
        ("select Town from A.Town where Town > ''", "select City from A.Town where City > ''", True),
        (
            "select Town from A.B; select Town from A.C",
            "select Town City from A.B; select Town City from A.C",
            True,
        ),
        ("select Town from A.B", "select upper(Town) as City from A.B", False),
        ("select Town from A.B", "select Town as Place from A.B", False),
        ("select Town from A.Town", "select City from A.City", False),
        ("select Town from A.B where Town > ''", "select Town as City from A.B where City > ''", False),
        ("select Town, City as Other from A.B", "select City, City as Other from A.B", False),
        (
            "select top 1 x as Town from A.B order by Town",
            "select top 1 x as City from A.B order by Town",
            False,
        ),
        ("select Town from A.B", "select Town as City from A.B where 1 = 0", False),
    ],
)
def test_a_rename_is_told_from_a_change(old, new, same):
    assert same_but_for_renames(normal_form(old), normal_form(new), {"City": "Town"}) is same
