import re

from tests.translate import supported
from tests.translate.test_cases import CASES
from weaver.translate.rules.registry import FUNCTIONS


def test_the_documented_tables_are_those_of_the_allow_lists():
    assert supported.PAGE.read_text(encoding="utf-8") == supported.page(), supported.__doc__


def test_every_allowed_function_is_in_a_case_that_gives_rows():
    scripts = " ".join(
        sql for sql, expected, _ in (case.values for case in CASES) if isinstance(expected, list)
    )

    assert {function.name for function in FUNCTIONS.values()} - set(re.findall(r"\w+", scripts)) == set()
