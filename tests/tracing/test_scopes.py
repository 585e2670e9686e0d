"""Which rows of a query a change in each input can affect."""

from pathlib import Path

import pytest

from tests.tracing import shop
from weaver.tracing.survey import Unforeseeable, Untraceable

CASES = (Path(__file__).parent / "cases/scopes.sql").read_text().strip().split("\n\n")[1:]


def described(scope):
    yield "scope", " ".join(each.name for each in scope.columns) or "none"
    for input, lookups in scope.through.items():
        yield input.name, " ".join(each.name for each in lookups) or "direct"
    yield from ((input.name, f"whole {cause}") for input, cause in scope.untraced.items())
    if scope.columns:
        yield "filtered", " ".join(each.name for each in scope.filtered)


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_a_change_is_traced_to_these_key_columns(case):
    *given, query, found = case.splitlines()
    settings = dict(each.removeprefix("-- ").split(": ") for each in given)
    wanted = {name: rest.strip() for name, _, rest in (each.partition(":") for each in found[3:].split("; "))}

    got = dict(described(shop.scope(query, shop.columns(settings["key"]), settings.get("language", "tsql"))))

    for name, cause in wanted.items():
        if cause.startswith("whole") and cause.removeprefix("whole ") in got.get(name, ""):
            got[name] = cause
    assert got == wanted, query


def test_the_narrowed_query_is_the_authors_with_a_filter_on_its_tables():
    query = """-- Each shop's last sale.
with last as (select shop, max(day) as day from farm.sale with (nolock) group by shop)
select p.shop, last.day /* if any */ from farm.shop p left join last on last.shop = p.shop"""
    narrowed = " ".join(shop.scope(query, shop.columns("shop int")).narrowed.split())
    filter = "as kept where exists ( select 1 from scope as scoped where kept.[shop] {} scoped.[shop])"
    assert narrowed == (
        f"select p.shop, last.day /* if any */ from ( select * from farm.shop {filter.format('=')} ) p "
        f"left join ( select shop, max(day) as day from ( select * from farm.sale "
        f"{filter.format('is not distinct from')} ) as sale group by shop ) as last on last.shop = p.shop"
    )


@pytest.mark.parametrize(
    ("language", "query", "cause"),
    [
        ("tsql", "select id, getdate() as at from farm.line", "calls getdate"),
        ("tsql", "select id, current_timestamp as at from farm.line", "reads current_timestamp"),
        ("tsql", "select id from farm.line order by newid() offset 0 rows", "calls newid"),
        ("tsql", "select id, dbo.abs(kilos) as n from farm.line", "calls abs"),
        ("tsql", "select id, @@datefirst as n from farm.line", "reads @@datefirst"),
        ("tsql", "select id from farm.line where @reload = 1", "reads @reload"),
        ("tsql", "select id, next value for dbo.ids as n from farm.line", "may vary"),
        ("tsql", "select id from farm.line tablesample (10 percent)", "tablesample"),
        ("tsql", "exec dbo.prepare; select id from farm.line", "EXEC|only the engine"),
        ("tsql", "select id into #rates from rates; select id from #rates", "reads rates"),
        (
            "tsql",
            "with rates as (select 1 as id) select id into #a from rates; select id from rates",
            "reads rates",
        ),
        ("postgres", "with rates as (select * from rates) select id from rates", "reads rates"),
        ("postgres", 'with "Rates" as (select 1 as id) select id from Rates', "reads Rates"),
        ("postgres", "select id from (with r as (select 1 as id) select id from r) as a, r", "reads r"),
        ("postgres", "create temp table rates as select * from rates; select id from rates", "reads rates"),
        ("postgres", "select id from farm.sale where at > 'today 06:00'", "reads today"),
        (
            "postgres",
            "select id from farm.sale where at > timestamp 'yesterday 18:00 CET'",
            "reads yesterday",
        ),
        ("tsql", "select id from line", "reads line"),
        ("tsql", "select id from far.away.farm.line", "reads line"),
        ("tsql", "select id from ##shared", "reads .*shared"),
        ("tsql", "select sale as id from farm.recent", "The view farm.recent reads current_date"),
        ("duckdb", "select id from farm.line using sample 10", "takes a sample"),
        ("duckdb", "select id, random() as n from farm.line", "calls random"),
        ("duckdb", "select id from read_csv('lines.csv')", "calls read_csv"),
        ("duckdb", "select id from 'lines.csv'", "reads lines"),
        ("postgres", "select id, 'today'::date as day from farm.line", "reads today"),
        ("postgres", "select id, localtimestamp as at from farm.line", "localtimestamp"),
    ],
)
def test_a_body_that_can_vary_by_itself_is_found_out(language, query, cause):
    with pytest.raises(Unforeseeable, match=cause):
        shop.scope(query, shop.columns("id int"), language)


@pytest.mark.parametrize(
    ("language", "query", "cause"),
    [
        (
            "tsql",
            "select id into #some from farm.line; update s set id = 1 from #some as s; select id from #some",
            "setup",
        ),
        ("duckdb", "create temp table few as from farm.line; select id from few", "setup"),
        ("tsql", "select 1 as id" + " union all select id from farm.line" * 301, "more than 300"),
    ],
    ids=range(3),
)
def test_some_bodies_can_only_be_unchanged_or_whole(language, query, cause):
    with pytest.raises(Untraceable, match=cause):
        shop.scope(query, shop.columns("id int"), language)
