"""The rules of the one codec."""

import pytest

from weaver.basics.states import Task
from weaver.catalogue.definitions import PROGRAM
from weaver.catalogue.records import Damaged, NewerFormat
from weaver.program import variables as v
from weaver.program.steps import Jump, Not, Program, Set, when
from weaver.run.plan import OPTIONS, Options

STEPS = [when(Not(v.RELOAD), then=[Set(v.LOADED, 1), Jump("return")])]


def test_a_record_has_named_keys_and_leaves_out_its_defaults():
    then = [{"variable": "loaded", "constant": 1, "step": "set"}, {"to": "return", "step": "jump"}]
    stored = PROGRAM.dump(Program(Task.LOAD, steps=STEPS))
    assert stored == {
        "format": 2,
        "task": "load",
        "steps": [{"when": [], "unless": ["reload"], "then": then, "step": "branch"}],
    }
    assert PROGRAM.dump(PROGRAM.load(stored)) == stored
    assert OPTIONS.dump(Options(reload=True)) == {"format": 2, "reload": True}


@pytest.mark.parametrize(
    ("later", "said"),
    [
        ({"format": 99}, "format 99"),
        ({"snapshots": True}, '"snapshots"'),
        ({"task": "Audit"}, '"task"'),
        ({"steps": [{"step": "wait"}]}, '"steps.0"'),
        ({"steps": [{"step": "run", "sql": "", "twice": True}]}, '"steps.0.run.twice"'),
    ],
)
def test_what_only_a_later_release_knows_is_refused_by_name(later, said):
    with pytest.raises(NewerFormat, match=f"{said}.* Upgrade weaver-functions"):
        PROGRAM.load({"format": 2, "task": "load"} | later)


def test_an_option_that_only_a_later_release_knows_is_never_ignored():
    with pytest.raises(NewerFormat, match='"sideways"'):
        OPTIONS.load({"format": 2, "sideways": True})


@pytest.mark.parametrize("stored", [{}, {"task": "load", "steps": 7}])
def test_a_damaged_record_is_told_apart_from_a_newer_one(stored):
    with pytest.raises(Damaged, match="Restore the catalogue"):
        PROGRAM.load({"format": 2} | stored)
