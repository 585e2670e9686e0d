"""The system's variables in translated T-SQL. They last from one batch to the next."""

from weaver.program.steps import Variable
from weaver.sql.types import INT, SqlType

ROWCOUNT, ERROR, FETCH_STATUS = (Variable(f"@@{name}", INT) for name in ("rowcount", "error", "fetch_status"))
TRANCOUNT, XACT_STATE = Variable("@@trancount", INT), Variable("@@xact_state", SqlType("smallint"))
XACT_ABORT = Variable("@@xact_abort")
IDENTITY = Variable("@@identity", SqlType("decimal", 38, 0))
# What the functions of these names give inside a CATCH, each with the attribute of the error that it is.
OF_THE_ERROR = {
    **{Variable(f"@@error_{name}", INT): name for name in ("number", "severity", "state", "line")},
    Variable("@@error_message", SqlType("nvarchar", 4000)): "text",
    Variable("@@error_procedure", SqlType("nvarchar", 128)): "routine",
}
TEST, MESSAGE = Variable("@@test"), Variable("@@message")  # the translator's own
