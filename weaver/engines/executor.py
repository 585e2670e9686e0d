"""Running a program's steps from here, a statement at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

from weaver.basics.text import cut
from weaver.engines.emulation import Emulation
from weaver.engines.session import Rows, Session
from weaver.errors import DatabaseError
from weaver.program import steps as step
from weaver.program import variables as v
from weaver.program.steps import Variable


class Executor:
    """Its variables, and the rows that steps have returned, last from one `run` to the next."""

    def __init__(self, session: Session, variables: dict[Variable, Any] | None = None) -> None:
        self.session = session
        self.variables = {} if variables is None else variables
        self.results: list[Rows] = []
        self.cancelled = False
        self.emulation = Emulation(self)
        self.audits: Mapping[str, step.Program] = {}  # by name, for its `Audit` steps

    def run(self, steps: Sequence[step.Step]) -> bool:
        """False if the steps ended by returning."""
        return self.until_jump(steps) != "return"

    def holds(self, when: Sequence[Variable], unless: Sequence[Variable]) -> bool:
        return all(map(self.variables.get, when)) and not any(map(self.variables.get, unless))

    def until_jump(self, steps: Sequence[step.Step]) -> str | None:
        for each in steps:
            if self.cancelled:
                raise DatabaseError("The statement was cancelled.")
            if jump := self._step(each):
                return jump
        return None

    def _step(self, each: step.Step) -> str | None:
        session, variables = self.session, self.variables
        match each:
            case step.Branch(when, unless, then, otherwise):
                return self.until_jump(then if self.holds(when, unless) else otherwise)
            case step.Set(variable, constant):
                variables[variable] = constant
            case step.Copy(variable, source):
                variables[variable] = variables.get(source)
            case step.Assign(names, values, rest):
                query = f"select {', '.join(values)}\n{rest}" if values else rest
                *earlier, last = session.results(*self.bind(query))
                self.results += earlier
                if last.rows:
                    variables.update(zip(names, last.rows[-1], strict=True))
            case step.Run(sql, None):
                session.results(*self.bind(sql))
            case step.Run(sql, Variable() as count):
                variables[count] = session.write(*self.bind(sql))
            case step.Output(sql, columns):
                found = session.results(*self.bind(sql))[-1]
                self.results.append(found._replace(columns=columns or found.columns))
            case step.Transaction(action):
                session.run(getattr(session.dialect, action))
                self.emulation.is_in_loads_transaction = action == "begin"
            case step.Loop(steps):
                while (jump := self.until_jump(steps)) not in ("break", "return"):
                    pass
                return jump if jump == "return" else None
            case step.Try(steps, fault):
                try:
                    return self.until_jump(steps)
                except DatabaseError as error:
                    if error.transient or error.conflict or self.cancelled:
                        raise
                    variables[fault] = cut(str(error), 500)
            case step.Audit(name, task, counts):
                variables.update(
                    zip(counts, map(self._audit(name).get, v.SIGNATURES[task].outputs), strict=True)
                )
            case step.Jump(to):
                return to
            case step.Throw(number, message):
                raise DatabaseError(str(variables.get(message)), number=number)
            case _:
                return self.emulation.run(each)
        return None

    def _audit(self, name: str) -> dict[Variable, Any]:
        """As a procedure would, it has its own variables and temporary tables. The load still needs one."""
        sql, outer = self.session.dialect, self.variables
        for (table,) in self.session.rows(sql.temporary_tables_query):
            if table != sql.work("staging"):
                self.session.run(f"drop table {sql.quote(table)}")
        self.variables = inner = {v.SUPPRESS_ROWS: 0}
        try:
            self.until_jump(self.audits[name].steps)
        finally:
            self.variables = outer
        return inner

    def bind(self, sql: str) -> tuple[str, str | None]:
        """Values become literals, which the planner can use. The pepper is bound, to stay out of logs."""
        dialect, variables = self.session.dialect, self.variables
        pepper = variables.get(v.PEPPER) if str(v.PEPPER) in sql else None

        def value_of(variable: Variable) -> str:
            is_bound = pepper and variable == v.PEPPER
            return dialect.pepper if is_bound else dialect.literal(variables.get(variable))

        return step.substitute(sql, value_of), pepper
