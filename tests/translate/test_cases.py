"""Each line of cases/*.jsonl is a script and its answer: rows, "error" or "refused".

Where `confirmed_on_babelfish` is false, the answer is model-labelled from Microsoft's documentation.
"""

import json
from pathlib import Path

import pytest

from tests.translate.answers import answer, same
from weaver.engines.scripts import run_script

CASES = [
    pytest.param(case["sql"], case["expected"], id=f"{path.stem}/{case['id']}")
    for path in sorted(Path(__file__).with_name("cases").glob("*.jsonl"))
    for case in map(json.loads, path.read_text(encoding="utf-8").splitlines())
]


@pytest.mark.parametrize(("sql", "expected"), CASES)
def test_a_script_gives_the_answer_that_fabric_would(local_server, sql, expected):
    found = answer(lambda: run_script(local_server, "Translated", sql).rows)

    assert same(found, expected), found
