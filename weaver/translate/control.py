"""IF, WHILE and TRY, and what is known of a script's state where their branches meet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from weaver.program import steps as step
from weaver.program.script_variables import TEST
from weaver.program.steps import Step
from weaver.sql.statements import Statement
from weaver.translate.tables import Tables
from weaver.translate.variables import Variables

Translate = Callable[[Sequence[Statement]], list[Step]]


class Control:
    """For the statements of one batch or procedure."""

    def __init__(self, tables: Tables, variables: Variables, translate: Translate) -> None:
        self._tables, self._variables, self._translate = tables, variables, translate
        self.around: list[str] = []  # "if", "while", "try" and "catch", the innermost last

    def branch(self, statement: Statement, test: Step) -> list[Step]:
        then, otherwise = self._arms(("if", statement.then), ("if", statement.otherwise))
        return [test, step.Branch([TEST], [], then, otherwise)]

    def loop(self, statement: Statement, test: Step, recount: Callable[[], list[Step]]) -> list[Step]:
        """`recount` gives the steps that the test needs, if it reads @@ROWCOUNT."""
        self._variables.texts = {}  # a later statement of the loop may have changed any
        with self._inside("while"):
            body = [*self._translate(statement.then), *recount()]
        self._variables.count_rows(0)
        return [step.Loop([test, step.Branch([], [TEST], [step.Jump("break")]), *body])]

    def attempt(self, statement: Statement) -> list[Step]:
        tried, handler = self._arms(("try", statement.then), ("catch", statement.otherwise))
        self._variables.lose_count()
        return [step.Catch(tried, handler)]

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
        before, texts = (tables.conditional, tables.is_tried), dict(variables.texts)
        tables.conditional |= kind != "try"
        tables.is_tried |= kind == "try"
        variables.count_rows(0)
        self.around.append(kind)
        try:
            yield
        finally:
            self.around.pop()
            tables.conditional, tables.is_tried = before
            variables.texts = {
                name: text for name, text in texts.items() if variables.texts.get(name) == text
            }
