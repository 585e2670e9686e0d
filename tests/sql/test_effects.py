"""Which columns an edit can change."""

from pathlib import Path

import pytest

from weaver.sql.effects import changed_columns
from weaver.sql.names import normal_form

CASES = (Path(__file__).parent / "cases/effects.sql").read_text().strip().split("\n\n")[1:]


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_an_edit_affects_these_columns(case):
    old, new, upstream, wanted, language, *_ = [*case.splitlines(), "tsql"]
    forms = (normal_form(text, language) for text in (old, old if new == "same" else new))
    found = changed_columns(*forms, {*upstream.split()} - {"-"}, {("g", "sack"), ("g", "bin")}, language)
    assert found == (None if wanted == "rows" else {*wanted.split()} - {"-"}), case
