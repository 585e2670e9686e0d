"""Where an engine keeps a program, and how it runs one."""

from collections.abc import Sequence
from typing import ClassVar

from weaver.basics.states import Task
from weaver.engines.dialect import Dialect
from weaver.engines.executor import Executor
from weaver.program.steps import Program, Step
from weaver.sql.types import TableName


class Host:
    """Unless an engine has its own, the catalogue holds the steps and this process runs them one at a time.

    `name` is always that of the table or validation which the program belongs to.
    """

    runs_procedures: ClassVar[bool] = False  # whether a project's own T-SQL procedures can be installed
    separator: ClassVar[str] = "\n"  # between two programs in a script

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def package(self, task: Task, name: TableName, steps: Sequence[Step]) -> tuple[Program, list[str]]:
        """The program for the catalogue, and the statements that install it in the target."""
        return Program(task, steps=steps), []

    def standalone(self, task: Task, steps: Sequence[Step]) -> Program:
        """A program that can be called with nothing installed."""
        return Program(task, steps=steps)

    def call(self, program: Program, executor: Executor) -> None:
        """The executor has the inputs, and takes the outputs."""
        executor.run(program.steps)

    def routine(self, task: Task, name: TableName) -> TableName | None:
        """What `package` installs in the target, if anything."""
        return None

    def entry_points(self, item: str, target: str, catalogue: str | None) -> dict[TableName, list[str]]:
        """The routines that let a user run a program from SQL, each with the statements that install it."""
        return {}

    def install_script(self, name: TableName, script: str, kind: str) -> list[str]:
        """Only where it `runs_procedures`. `kind` is that of any programmable that this one replaces."""
        raise NotImplementedError
