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
    database, language = warehouse_name(warehouse), scope.configuration.dialect
    if len(script) > limits.FILE_BYTES or "\0" in script:
        cause = f"{place} is over {limits.FILE_BYTES:,} characters, or is not text."
        raise CommandError(f"{cause} Split it, or save it as UTF-8.")
    with scope.connected() as server:
        if language not in server.engine.bodies_classes:
            raise CommandError(f"The project is written in {language}, which {server} cannot run.")
        try:
            found = run_script(server, database, script, language)
        except SqlError as error:
            raise CommandError(f"{place}, line {error.line}: {error}") from None
    if found and language == "tsql":  # T-SQL shows a bit as 0 or 1
        rows = [tuple(int(v) if isinstance(v, bool) else v for v in row) for row in found.rows]
        return found._replace(rows=rows)
    return found


def read_script(path: Path) -> str:
    problems = Problems()
    text = read_or_report(path, str(path), problems)
    problems.raise_any()
    return text or ""
