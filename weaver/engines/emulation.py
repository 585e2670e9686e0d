"""What a T-SQL server keeps for a script that runs: its transaction, its errors and its cursors."""

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any, Protocol

from weaver.engines.script_errors import ScriptError, in_tsql
from weaver.engines.session import Row, Session
from weaver.errors import UNFAITHFUL, DatabaseError
from weaver.program import script_variables as v
from weaver.program import steps as step
from weaver.program.steps import Step, Variable

_GOING_ON = f"Going on after an error inside a transaction {UNFAITHFUL}. Begin the CATCH with ROLLBACK."
_UNDONE = f"Using a table variable after a ROLLBACK that touched it {UNFAITHFUL}. Use a #temp table."
_END_A_TRANSACTION = (235, 241, 242, 245, 295, 8114, 8169)  # a failed conversion does, whatever XACT_ABORT is
_SPECIFICATION = re.compile(r"%([-+ #0]*[\d*]*(?:\.[\d*]+)?)(?:h|l|I64)?([dioxXus%])")


class Runner(Protocol):
    """The executor, which runs the other steps."""

    session: Session
    variables: dict[Variable, Any]

    def until_jump(self, steps: Sequence[Step]) -> str | None: ...

    def bind(self, sql: str) -> tuple[str, str | None]: ...


class Emulation:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._session, self._run, self._bind = (
            runner,
            runner.session,
            runner.until_jump,
            runner.bind,
        )
        self.is_in_loads_transaction = False
        self._begun = 0  # BEGIN TRANSACTION by the script itself, less COMMIT
        self._ruin: ScriptError | None = None  # the error that has cost the open transaction its changes
        self._caught: list[ScriptError] = []
        self._has_table_variables = self._lost_table_variables = False
        self._rollbacks = 0
        self._owed: list[str] = []  # the statements that drop the temporary tables of a procedure that failed
        self._paid: list[str] = []  # those that ran in the open transaction, so that a ROLLBACK undoes them
        self._queries: dict[Variable, str] = {}  # of each cursor
        self._unfetched: dict[Variable, Iterator[Row]] = {}

    def run(self, each: Step) -> str | None:
        match each:
            case step.Authored():
                return self._authored(each)
            case step.Catch(steps, handler):
                return self._catch(steps, handler)
            case step.Call(steps, drops):
                self._call(steps, drops)
            case step.Expect(sql, like, refusal, exactly):
                found, wanted = self._shape(sql), self._shape(like)
                if found != wanted and (exactly or not {*found} >= {*wanted}):
                    raise ScriptError(refusal)
            case step.Nest(action):
                self._nest(action)
            case step.Raise():
                self._raise(each)
            case step.Cursor():
                self._cursor(each)
            case step.Generate(sql, variable):
                for (statement,) in self._session.rows(self._bind(sql)[0]):
                    results = self._session.results(statement)
                    if variable:
                        self._variables[variable] = results[-1].rows[0][0]
        return None

    def end_batch(self) -> None:
        for variable in [each for each in self._variables if not each.name.startswith("@@")]:
            del self._variables[variable]
        self._has_table_variables = self._lost_table_variables = False

    @property
    def _variables(self) -> dict[Variable, Any]:
        return self._runner.variables  # an audit has its own

    @property
    def _depth(self) -> int:
        return self._begun + self.is_in_loads_transaction

    def _authored(self, each: step.Authored) -> str | None:
        session, variables, ruin = self._session, self._variables, self._ruin
        is_doomed = ruin and (variables.get(v.XACT_ABORT) or ruin.number in _END_A_TRANSACTION)
        variables.update({v.TRANCOUNT: self._depth, v.XACT_STATE: -1 if is_doomed else min(self._depth, 1)})
        try:
            if each.uses and ruin:
                raise self._going_on()
            if each.uses == "table variables":
                if self._lost_table_variables:
                    raise ScriptError(_UNDONE)
                self._has_table_variables |= bool(self._depth)
            with session.transaction() if each.is_compound and not self._depth else nullcontext():
                jump = self._run(each.steps)
        except DatabaseError as error:
            if error.transient:
                raise
            failure = error if isinstance(error, ScriptError) else in_tsql(error, session.dialect)
            if self._depth and failure is not error:
                self._ruin = self._ruin or failure
            if not failure.line:
                failure.line, failure.routine = each.line, each.routine
            raise failure from None
        variables[v.ERROR] = 0
        return jump

    def _shape(self, query: str) -> list[tuple[str, object]]:
        [columns] = self._session.describe(query)
        return [(each.name.casefold(), each.type.is_text or each.type) for each in columns]

    def _going_on(self) -> ScriptError:
        assert self._ruin
        return ScriptError(f"{_GOING_ON} The error was: {self._ruin.text}")

    def _catch(self, steps: Sequence[Step], handler: Sequence[Step]) -> str | None:
        try:
            return self._run(steps)
        except ScriptError as error:
            if not error.can_be_caught:
                raise
            self._caught.append(error)
        if self._ruin:  # the engine would now run nothing, not even the handler's tests
            self._session.abandon()
            self._session.run(self._session.dialect.begin)
        else:
            self._drop_what_is_owed()
        self._show_error()
        self._variables[v.ERROR] = self._caught[-1].number
        try:
            jump = self._run(handler)
        finally:
            self._caught.pop()
            self._show_error()
        if self._ruin and self.is_in_loads_transaction:
            raise ScriptError(f"{self._ruin} A reload or an audit is one transaction, so no CATCH can go on.")
        return jump

    def _show_error(self) -> None:
        error = self._caught[-1] if self._caught else None
        for variable, name in v.OF_THE_ERROR.items():
            self._variables[variable] = error and (
                getattr(error, name) if name != "routine" else error.routine or None
            )

    def _drop_what_is_owed(self) -> None:
        self._session.run(*self._owed)
        self._owed, self._paid = [], [*self._paid, *self._owed] if self._depth else []

    def _call(self, steps: Sequence[Step], drops: Sequence[str]) -> None:
        begun, aborts, rollbacks = self._begun, self._variables.get(v.XACT_ABORT), self._rollbacks
        has, lost = self._has_table_variables, self._lost_table_variables
        self._has_table_variables = self._lost_table_variables = False  # it has its own
        try:
            self._run(steps)
        except ScriptError:
            self._owed += drops
            raise
        finally:
            self._variables[v.XACT_ABORT] = aborts
            is_undone = self._rollbacks != rollbacks
            self._has_table_variables = has and not is_undone
            self._lost_table_variables = lost or (has and is_undone)
        self._session.run(*drops)
        if self._begun != begun:
            counts = f"It was {begun}, and is now {self._begun}."
            raise ScriptError(f"The count of open transactions changed during this EXEC. {counts}", 266)

    def _nest(self, action: str) -> None:
        session = self._session
        if action == "begin":
            session.run(*[session.dialect.begin] if not self._depth else ())
            self._begun += 1
        elif action == "rollback" and self.is_in_loads_transaction:
            cause = f"{self._caught[-1]} " if self._caught else ""
            raise ScriptError(f"{cause}ROLLBACK has undone the load's own transaction.")
        elif not self._begun:
            message = f"{action.upper()} has no BEGIN TRANSACTION before it."
            raise ScriptError(message, 3902 if action == "commit" else 3903)
        elif action == "rollback":
            session.abandon()
            self._lost_table_variables |= self._has_table_variables
            self._begun, self._ruin, self._rollbacks = 0, None, self._rollbacks + 1
            self._owed += self._paid
            self._drop_what_is_owed()
        elif self._ruin:
            raise self._going_on()
        else:
            self._begun -= 1
            session.run(*[session.dialect.commit] if not self._depth else ())
            self._paid = self._paid if self._depth else []
        self._has_table_variables &= bool(self._depth)

    def _raise(self, each: step.Raise) -> None:
        if not each.parts:
            raise self._caught[-1]
        if len(each.parts) == 1:
            raise ScriptError(self._variables[each.parts[0]])
        number, text, severity, state, *values = map(self._variables.get, each.parts)
        text = _formatted(text or "", values) if each.formats else (text or "").replace("%%", "%")
        error = ScriptError(text, number, 16 if severity in (None, -1) else severity, state or 0)
        error.is_thrown = True
        if not each.formats and self._depth and self._variables.get(v.XACT_ABORT):
            self._ruin = self._ruin or error
        if error.severity > 10:  # a lower one only prints
            raise error

    def _cursor(self, each: step.Cursor) -> None:
        """Its rows are read when it is opened. Its variable has what CURSOR_STATUS gives."""
        cursor, variables = each.cursor, self._variables
        if each.action == "declare":
            self._queries[cursor], variables[cursor] = self._bind(each.sql)[0], -1
            return
        if variables.get(cursor) is None:
            raise ScriptError("There is no cursor of that name.", 16916)
        is_open = variables[cursor] >= 0
        if each.action == "deallocate":
            variables[cursor] = None
        elif each.action == "open":
            if is_open:
                raise ScriptError("The cursor is already open.", 16905)
            rows = self._session.rows(self._queries[cursor])
            self._unfetched[cursor], variables[cursor] = iter(rows), int(bool(rows))
        elif not is_open:
            raise ScriptError("The cursor is not open.", 16917)
        elif each.action == "close":
            variables[cursor] = -1
        else:
            row = next(self._unfetched[cursor], None)
            variables.update(zip(each.into, row or (), strict=False))
            variables.update({v.FETCH_STATUS: 0 if row else -1, v.ROWCOUNT: int(bool(row))})


def _formatted(text: str, values: Sequence[Any]) -> str:
    """As RAISERROR writes its arguments into its message."""
    left = iter(values)

    def written(match: re.Match[str]) -> str:
        if match[2] == "%":
            return "%"
        size = re.sub(r"\*", lambda _: str(next(left, None) or 0), match[1])
        value = next(left, None)
        kind = "s" if isinstance(value, str) else match[2].replace("u", "d")
        return "(null)" if value is None else f"%{size}{kind}" % value

    return _SPECIFICATION.sub(written, text)
