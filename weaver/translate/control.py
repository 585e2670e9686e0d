"""IF, WHILE and TRY, and what is known of a script's state where their branches meet."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

from weaver.program import steps as step
from weaver.program.script_variables import TEST
from weaver.program.steps import Step
from weaver.sql.statements import Statement
from weaver.sql.tokens import tokenize
from weaver.sql.tsql.faults import refusal
from weaver.sql.types import INT
from weaver.translate.tables import Tables
from weaver.translate.variables import Variables

Translate = Callable[[Sequence[Statement]], list[Step]]


class Control:
    """For the statements of one batch or procedure."""

    def __init__(self, tables: Tables, variables: Variables, translate: Translate) -> None:
        self._tables, self._variables, self._translate = tables, variables, translate
        self.around: list[str] = []  # "if", "while", "try" and "catch", the innermost last

    def branch(self, statement: Statement, test: Step) -> list[Step]:
        tables, outer = self._tables, self._tables.guards
        tables.guards += f" {statement.condition}".lower()
        then, otherwise = self._arms(("if", statement.then), ("if", statement.otherwise))
        tables.guards = outer
        return [test, step.Branch([TEST], [], then, otherwise)]

    def loop(self, statement: Statement, test: Step, recount: Callable[[], list[Step]]) -> list[Step]:
        """`recount` gives the steps that the test needs, if it reads @@ROWCOUNT."""
        self._variables.texts = {}  # a later statement of the loop may have changed any
        with self._inside("while"):
            body = [*self._translate(statement.then), *recount()]
        self._variables.count_rows(0)
        return [step.Loop([test, step.Branch([], [TEST], [step.Jump("break")]), *body])]

    def attempt(self, statement: Statement) -> list[Step]:
        before = dict(self._tables.e.settings)
        tried, handler = self._arms(("try", statement.then), ("catch", statement.otherwise))
        self._variables.lose_count()
        assigned = {*step.assigned(tried)}
        names = [name for name in before if self._variables.setting(name) in assigned]
        first = [step.Set(self._variables.setting(name), before[name]) for name in names]
        opening = takewhile(lambda each: each.kind == "set", statement.otherwise)
        set_again = {tokenize(each.text).word(1) for each in opening}
        checks = [each for name in names if name not in set_again for each in self._check_setting(name)]
        return [*first, step.Catch(tried, [*checks, *handler])]

    def _check_setting(self, name: str) -> list[Step]:
        """What follows a TRY is translated as if each SET in it had been reached."""
        e, construct = self._tables.e, f"An error that skips a SET {name.upper()} in its TRY"
        message = str(refusal(construct, "Begin the CATCH with that SET. The error was: {}"))
        differs = f"{self._variables.setting(name)} <> {e.literal(e.settings[name])}"
        refuse = step.Assign([TEST], [e.fail(message, INT, self._variables.value("@@error_message"))])
        return [step.Assign([TEST], [differs]), step.Branch([TEST], [], [step.Authored([refuse])])]

    def _arms(self, *arms: tuple[str, Sequence[Statement]]) -> list[list[Step]]:
        found, is_counted = [], True
        for kind, statements in arms:
            with self._inside(kind):
                steps = self._translate(statements)
            counting = self._variables.settled_count()
            found.append([*steps, *(counting or ())] if kind == "if" else steps)
            is_counted &= counting is not None
        if is_counted:
            self._variables.count_rows(None)
        else:
            self._variables.lose_count()
        return found

    @contextmanager
    def _inside(self, kind: str) -> Iterator[None]:
        tables, variables = self._tables, self._variables
        before, texts = (tables.conditional, tables.is_tried, tables.is_repeated), dict(variables.texts)
        tables.is_repeated |= kind == "while"
        tables.conditional |= kind != "try"
        tables.is_tried |= kind == "try"
        variables.count_rows(0)
        self.around.append(kind)
        try:
            yield
        finally:
            self.around.pop()
            tables.conditional, tables.is_tried, tables.is_repeated = before
            # An error may come between a change and the change back.
            is_same = operator.is_ if kind == "try" else operator.eq
            variables.texts = {
                name: text for name, text in texts.items() if is_same(variables.texts.get(name), text)
            }
