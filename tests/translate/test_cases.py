"""Each line of cases/*.jsonl is a script and its answer: rows, "error" or "refused".

Any other text is part of the error. A line with `ignores_case` is for `collation: case-insensitive`.
Where `confirmed_on_babelfish` is false, the answer is model-labelled from Microsoft's documentation.
"""

import json
import re
from pathlib import Path

import pytest

from tests.translate.answers import answer, same
from weaver.engines.scripts import run_script
from weaver.errors import WeaverError

CASES = [
    pytest.param(
        case["sql"], case["expected"], case.get("ignores_case", False), id=f"{path.stem}/{case['id']}"
    )
    for path in sorted(Path(__file__).with_name("cases").glob("*.jsonl"))
    for case in map(json.loads, path.read_text(encoding="utf-8").splitlines())
]


@pytest.mark.parametrize(("sql", "expected", "ignores_case"), CASES)
def test_a_script_gives_the_answer_that_tsql_would(local_server, sql, expected, ignores_case):
    def rows():
        return run_script(local_server, "Translated", sql, ignores_case=ignores_case).rows

    if isinstance(expected, list) or expected in ("error", "refused"):
        found = answer(rows)
        assert same(found, expected), found
    else:
        with pytest.raises(WeaverError, match=re.escape(expected)):
            rows()


@pytest.mark.parametrize(
    ("sql", "refused_by"),
    [
        ("create table #t (v int, k int primary key); alter table #t drop column v; select 2", "duckdb"),
        ("create table #t (id numeric(18, 0) identity(2, 1)); select 2", "postgres"),
        ("create table #t (x varchar(9) check (isjson(x) = 1)); select 2", "postgres"),
        (
            """create table Mint (id int identity, v int); exec sp_rename 'Mint', 'OldMint';
            create table Mint (id int identity, v int); select 2""",
            "duckdb",
        ),
        (
            """create table Coin (v int); insert Coin values (1); begin tran; alter table Coin add c int;
            update Coin set c = 1; alter table Coin alter column c int not null; commit; select 2""",
            "duckdb",
        ),
        (
            """select 1 as a into Shown; select 2 as a into Coming;
            exec('create view Pane as select a from Shown');
            exec sp_rename 'Shown', 'Former'; exec sp_rename 'Coming', 'Shown'; select a from Pane""",
            "postgres",
        ),
        (
            """select 1 as a into Under; exec('create view Atop as select a from Under');
            drop table Under; select 2""",
            "postgres",
        ),
    ],
    ids=["key", "decimal identity", "check", "renamed identity", "not null", "swap", "drop"],
)
def test_what_only_one_engine_cannot_do_is_refused_by_name(local_server, sql, refused_by):
    found = answer(lambda: run_script(local_server, "Translated", sql).rows)
    assert found == ("refused" if local_server.dialect.name == refused_by else [[2]])
