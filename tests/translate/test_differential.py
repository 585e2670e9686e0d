"""Generated queries, run on a T-SQL server and through the translator.

WEAVER_TEST_GENERATED says how many. A query that disagrees belongs in cases/, once it is fixed or refused.
"""

import os
from functools import partial

from tests.translate.answers import answer, same
from tests.translate.functions import functions_for
from tests.translate.generator import query
from weaver.engines.registry import open_server
from weaver.translate.translator import Translator

COUNT = int(os.environ.get("WEAVER_TEST_GENERATED", "60"))
# Babelfish miscounts the weeks in the first of these, and gives no usable reply to the others.
FAULTY_SEEDS = {690, 1498, 1736}


def disagreements(reference, servers):
    """The queries whose rows differ, and those that fail on some engines only."""
    wrong, uneven = [], []
    for sql in (query(seed) for seed in range(COUNT) if seed not in FAULTY_SEEDS):
        answers = [answer(partial(reference, sql)), *(answer(partial(translated, s, sql)) for s in servers)]
        rows = [each for each in answers if isinstance(each, list)]
        if not all(same(each, rows[0]) for each in rows):
            wrong.append((sql, answers))
        elif 0 < len(rows) < len(answers):
            uneven.append((sql, answers))
    print(f"{COUNT} queries: {len(wrong)} differ, {len(uneven)} fail on some engines only", *uneven, sep="\n")
    return wrong, uneven


def translated(server, sql):
    server.create("Translated")
    with server.session("Translated") as session:
        return session.rows(
            Translator(functions_for(server.dialect), "Translated", lambda name: None).query(sql).sql
        )


def test_generated_queries_give_the_rows_that_a_tsql_server_gives(
    sqlserver_url, duckdb_server, postgres_server, tmp_path
):
    server = open_server(sqlserver_url, tmp_path)

    def reference(sql):
        with server.session("master") as session:
            return session.rows(sql)

    wrong, uneven = disagreements(reference, [duckdb_server, postgres_server])

    assert wrong == []
    # SQL does not promise to work out, or to skip, a value that nothing needs, so a few errors are one-sided.
    assert len(uneven) <= max(2, COUNT // 50)


def test_generated_queries_give_the_same_rows_on_duckdb_and_postgresql(duckdb_server, postgres_server):
    wrong, uneven = disagreements(partial(translated, duckdb_server), [postgres_server])

    assert wrong == []
    assert len(uneven) <= max(2, COUNT // 50)
