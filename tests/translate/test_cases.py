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
