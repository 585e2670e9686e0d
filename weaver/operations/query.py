"""`weaver query`: run a script on a physical Warehouse."""

from pathlib import Path

from weaver.basics import limits
from weaver.basics.identity import warehouse_name
from weaver.engines.scripts import run_script
from weaver.engines.session import Rows
from weaver.errors import CommandError, SqlError
from weaver.operations.scope import Scope
from weaver.reading.files import read_or_report
from weaver.reading.problems import Problems


def query(scope: Scope, warehouse: str, script: str, place: str = "The script") -> Rows | None:
    """`place` names the script in messages."""
    database = warehouse_name(warehouse)
    if len(script) > limits.FILE_BYTES or "\0" in script:
        raise CommandError(
            f"{place} is over {limits.FILE_BYTES:,} characters, or is not text. "
            "Split it, or save it as UTF-8."
        )
    with scope.connected() as server:
        if scope.configuration.dialect not in server.engine.bodies_classes:
            raise CommandError(
                f"The project is written in {scope.configuration.dialect}, which {server} cannot run."
            )
        try:
            found = run_script(server, database, script, scope.configuration.dialect)
        except SqlError as error:
            raise CommandError(f"{place}, line {error.line}: {error}") from None
    if found and scope.configuration.dialect == "tsql":  # which has bits, not truth values
        return found._replace(
            rows=[tuple(int(v) if isinstance(v, bool) else v for v in row) for row in found.rows]
        )
    return found


def read_script(path: Path) -> str:
    problems = Problems()
    text = read_or_report(path, str(path), problems)
    problems.raise_any()
    return text or ""
