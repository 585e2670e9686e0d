"""`weaver query`: run a script on a physical Warehouse."""

from collections.abc import Collection, Mapping
from pathlib import Path

from weaver.basics import limits
from weaver.basics.identity import warehouse_name
from weaver.building.mirroring.guard import only_called, refuse_writes
from weaver.engines.scripts import run_script
from weaver.engines.session import Rows
from weaver.errors import CommandError, SqlError
from weaver.operations.bounds import out_of_bounds
from weaver.operations.scope import Scope
from weaver.project.project import Project
from weaver.project.reader import read_programmables
from weaver.reading.files import read_or_report
from weaver.reading.problems import Problems
from weaver.sql.splitter import batches, split
from weaver.sql.writes import only_reads, writes_to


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
            protected = out_of_bounds(scope)
            _refuse_writes(protected, database, script, language)
            is_held = server.engine.host.runs_procedures
            routines = {} if is_held else _routines(scope, database, script, protected)
            found = run_script(
                server,
                database,
                script,
                language,
                ignores_case=scope.configuration.ignores_case,
                routines=routines,
            )
        except SqlError as error:
            raise CommandError(f"{place}, line {error.line}: {error}") from None
    if found and language == "tsql":  # T-SQL shows a bit as 0 or 1
        rows = [tuple(int(v) if isinstance(v, bool) else v for v in row) for row in found.rows]
        return found._replace(rows=rows)
    return found


def _routines(scope: Scope, database: str, script: str, protected: Collection[str]) -> Mapping[str, str]:
    """The programmables of the item that is built there, which such an engine does not hold."""
    name = next((item for item, target in scope.configuration.targets.items() if target == database), None)
    if not name:
        return {}
    item = only_called(read_programmables(scope.folder, name, scope.configuration, script), script, protected)
    refuse_writes(Project(scope.folder, "tsql", {name: item}, {}), [], [name], protected)
    return item.routines


def _refuse_writes(protected: Collection[str], database: str, script: str, language: str) -> None:
    """From a mirror, the estate that it mirrors can be read and no more."""
    for batch, line in batches(script, language) if protected else ():
        found = [*writes_to(batch, language, line, protected)]
        if database.casefold() in protected:
            found += [
                (f"Warehouse/{database}", s.line)
                for s in split(batch, language, line)
                if not only_reads(s, language)
            ]
        for name, at in found:
            raise SqlError(f"A mirror never writes to {name}. To do that, use its own configuration.", at)


def read_script(path: Path) -> str:
    problems = Problems()
    text = read_or_report(path, str(path), problems)
    problems.raise_any()
    return text or ""
