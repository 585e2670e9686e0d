"""The two ways in which a program stops: an error, and a refusal, which is recorded in a receipt first."""

from weaver.basics.states import ErrorNumber
from weaver.program import variables as v
from weaver.program.steps import Assign, Not, Set, Step, Throw, when
from weaver.sql.standard import wrapped


def fail(number: int, message: str) -> list[Step]:
    return [Set(v.FAULT, message), Throw(number, v.FAULT)]


def check(number: int, fault: str, rest: str = "") -> list[Step]:
    """Fail with the text of the expression `fault`, unless it is null."""
    return [Assign([v.FAULT], [fault], rest), when(v.FAULT, then=[Throw(number, v.FAULT)])]


def refuse(number: ErrorNumber, test: str, *message: str, rest: str = "") -> list[Step]:
    """Refuse the load if `test` holds, unless something else has already."""
    refusal = Assign([v.REFUSAL], [f"case when {test} then {number} end"], rest)
    say = Assign([v.MESSAGE], [f"concat({wrapped(message)})"])
    return [when(Not(v.REFUSAL), then=[refusal, when(v.REFUSAL, then=[say])])]
