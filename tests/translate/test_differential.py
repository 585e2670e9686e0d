"""Generated queries and scripts, run on a T-SQL server and through the translator.

WEAVER_TEST_GENERATED says how many queries. For every five there is a script, and a query about text.
One that disagrees belongs in cases/, once it is fixed or refused.
"""

import os
from functools import partial

import pytest

from tests.translate.answers import answer, same
from tests.translate.generator import ROUTINES, Generator
from weaver.engines.registry import open_server
from weaver.engines.scripts import run_script

COUNT = int(os.environ.get("WEAVER_TEST_GENERATED", "50"))
COUNTS = {"query": COUNT, "script": COUNT // 5, "text_query": COUNT // 5}
DEPARTURES = {
    "query": {1651, 2042},  # Babelfish's DATENAME gives varchar, not nvarchar
    # Babelfish does not round the first two to a smaller scale. In the others, a CATCH gets DuckDB's error in
    # a value that nothing needs.
    "script": {365, 573, 763, 799},
    "text_query": {388, 598, 929},  # in the first two, Babelfish counts a trailing space
}

each_kind = pytest.mark.parametrize("kind", COUNTS)
each_collation = pytest.mark.parametrize("ignores_case", [False, True], ids=["sensitive", "insensitive"])


def translated(server, ignores_case, sql):
    routines = ROUTINES if "dbo." in sql else ""
    return run_script(server, "Translated", routines + sql, ignores_case=ignores_case).rows


def assert_agreement(kind, engines, *, mixed_case, skipped=()):
    wrong, uneven, agreed = [], [], 0
    for seed in (seed for seed in range(COUNTS[kind]) if seed not in skipped):
        sql = getattr(Generator(seed, mixed_case), kind)()
        answers = [answer(partial(engine, sql)) for engine in engines]
        rows = [each for each in answers if each not in ("error", "refused")]
        if not all(isinstance(each, list) and same(each, rows[0]) for each in rows):
            wrong.append((seed, sql, answers))
        elif 0 < len(rows) < len(answers):
            uneven.append((seed, sql, answers))
        else:
            agreed += bool(rows)
    print(f"{agreed} give the same rows, {len(wrong)} differ, {len(uneven)} fail on some engines only")
    print(*uneven, sep="\n")

    assert wrong == []
    assert agreed > COUNTS[kind] / 3
    # SQL does not promise to work out, or to skip, a value that nothing needs, so a few errors are one-sided.
    assert len(uneven) <= max(2, COUNTS[kind] // 20)


@each_kind
@each_collation
def test_generated_tsql_gives_the_rows_that_a_tsql_server_gives(
    sqlserver_url, duckdb_server, postgres_server, tmp_path, kind, ignores_case
):
    """The test server ignores case, so for the other collation all text is in one case."""
    server = open_server(sqlserver_url, tmp_path)
    schema = f"Generated{os.getpid()}"

    def reference(sql):
        with server.session("master") as session:
            return session.results(sql.replace("dbo.", f"{schema}."))[-1].rows

    engines = [reference, *(partial(translated, s, ignores_case) for s in (duckdb_server, postgres_server))]
    run_script(server, "master", f"create schema {schema}\ngo\n{ROUTINES.replace('dbo.', f'{schema}.')}")
    try:
        assert_agreement(kind, engines, mixed_case=ignores_case, skipped=DEPARTURES[kind])
    finally:
        dropped = f"drop procedure {schema}.Noted; drop function {schema}.Scaled; drop schema {schema}"
        run_script(server, "master", dropped)


@each_kind
@each_collation
def test_generated_tsql_gives_the_same_rows_on_duckdb_and_postgresql(
    duckdb_server, postgres_server, kind, ignores_case
):
    engines = [partial(translated, server, ignores_case) for server in (duckdb_server, postgres_server)]

    assert_agreement(kind, engines, mixed_case=True)
