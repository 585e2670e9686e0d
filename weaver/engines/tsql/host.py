"""A program as a stored procedure in its target."""

import re
from collections.abc import Sequence

from weaver.basics.states import Task
from weaver.engines.executor import Executor
from weaver.engines.hosts import Host
from weaver.engines.tsql.dialect import TSqlDialect
from weaver.engines.tsql.entry_procedures import entry_procedures
from weaver.engines.tsql.procedure import batch, parameter, procedure
from weaver.program import variables as v
from weaver.program.steps import Assign, Program, Step
from weaver.sql.splitter import batches
from weaver.sql.types import TableName


class Procedures(Host):
    dialect: TSqlDialect
    runs_procedures = True
    separator = "go\n\n"

    def routine(self, task: Task, name: TableName) -> TableName:
        return TableName(name.database, "_", task.procedure(f"{name.schema}.{name.name}"))

    def package(self, task: Task, name: TableName, steps: Sequence[Step]) -> tuple[Program, list[str]]:
        routine = self.routine(task, name)
        text = procedure(self.dialect, routine, v.SIGNATURES[task], steps)
        program = Program(task, routine.name, added=v.SIGNATURES[task].added)
        return program, self.dialect.install_procedure(routine, text)

    def standalone(self, task: Task, steps: Sequence[Step]) -> Program:
        signature = v.SIGNATURES[task]
        return Program(task, steps=[Assign(signature.outputs, rest=batch(self.dialect, signature, steps))])

    def entry_points(self, item: str, target: str, catalogue: str | None) -> dict[TableName, list[str]]:
        texts = entry_procedures(self.dialect, item, target, catalogue)
        named = {TableName(target, "_", name): text for name, text in texts.items()}
        return {name: self.dialect.install_procedure(name, text) for name, text in named.items()}

    def install_script(self, name: TableName, script: str, kind: str) -> list[str]:
        statements = []
        for text, _ in batches(script):
            plain, found = re.subn(r"(?i)\bcreate\s+or\s+alter\s+(?=proc|function)", "create ", text, count=1)
            statements += self.dialect.install_procedure(name, plain, kind) if found else [text]
        return statements

    def call(self, program: Program, executor: Executor) -> None:
        """One batch, since ODBC has no portable way to bind an output parameter."""
        if not program.procedure:
            return super().call(program, executor)
        dialect, signature = self.dialect, v.SIGNATURES[program.task]
        absent = {*signature.added} - {*program.added}  # an earlier release may have installed it
        inputs = {each: executor.variables.get(each) for each in signature.inputs if each not in absent}
        outputs = [each for each in signature.outputs if each not in absent]
        given = {each: value for each, value in inputs.items() if value is not None}
        declared = [f"@{each.name} {each.type}" for each in (*outputs, *given)]
        marks = {each: "?" if each == v.PEPPER else dialect.literal(value) for each, value in given.items()}
        values = [f"@{each.name} = {mark}" for each, mark in marks.items()]
        arguments = [f"{parameter(each)} = @{each.name}" for each in given]
        arguments += [f"{parameter(each)} = @{each.name} output" for each in outputs]
        text = f"""\
declare {", ".join(declared)};
select {", ".join(values)};
exec {dialect.table(TableName(executor.session.database, "_", program.procedure))} {", ".join(arguments)};
select {", ".join(f"@{each.name}" for each in outputs)};"""
        results = executor.session.results(text, given.get(v.PEPPER))
        executor.variables.update(zip(outputs, results.pop().rows[0], strict=True))
        executor.results += results
