"""`weaver check`: read a project, with no connection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from weaver.config.configuration import Configuration, read_configuration
from weaver.engines.engine import Engine
from weaver.engines.registry import ENGINES
from weaver.errors import CommandError, MetadataError, Problem, SqlError
from weaver.operations.scope import PathLike, find_configuration
from weaver.project.examples.reader import read_examples
from weaver.project.model import Document, Table
from weaver.project.project import Project
from weaver.project.reader import configured_project
from weaver.sql.splitter import split
from weaver.sql.statements import Statement
from weaver.sql.types import parse_type


@dataclass(frozen=True)
class CheckResult:
    project_folder: str
    notices: tuple[str, ...] = ()


def check(
    project_folder: PathLike | None = None,
    *,
    dialect: str | None = None,
    workspace_config: PathLike | None = None,
) -> CheckResult:
    """Raise an error that lists every fault. With `dialect`, what that engine cannot run is a fault too."""
    project = open_project(project_folder, workspace_config)
    read_examples(project)
    if dialect and (problems := list(_unsupported(project, engine_named(dialect)))):
        raise MetadataError(problems)
    return CheckResult(str(project.folder), tuple(project.notices()))


def open_project(folder: PathLike | None, configuration: PathLike | None = None) -> Project:
    """With the dialect, variables and defaults of its configuration, if it has one."""
    path = find_configuration(configuration, folder)
    return configured_project(project_folder(folder), read_configuration(path) if path else Configuration(""))


def project_folder(folder: PathLike | None) -> Path:
    if not Path(folder or ".").is_dir():
        raise CommandError(f"There is no folder {folder}. Give the project's folder, which holds Warehouse/.")
    return Path(folder or ".").resolve()


def require_runnable(engine: Engine, language: str) -> None:
    try:
        engine.bodies(language)
    except SqlError as error:
        raise CommandError(str(error)) from None


def engine_named(dialect: str) -> Engine:
    if dialect not in ENGINES:
        raise CommandError(f'There is no dialect "{dialect}". Choose from {", ".join(ENGINES)}.')
    return ENGINES[dialect]


def _unsupported(project: Project, engine: Engine) -> Iterator[Problem]:
    require_runnable(engine, project.dialect)
    sql = engine.dialect.with_collation(project.ignores_case)

    def unsupported(item: str, statements: Sequence[Statement]) -> list[SqlError]:
        return engine.bodies(project.dialect).unsupported(statements, sql, project.items[item].routines)

    called = {each for declared in project.objects.values() for each in declared.routines}
    for routine in () if engine.host.runs_procedures else called:
        for error in unsupported(routine.id.item, split(routine.text)):
            yield Problem(routine.path, error.line, str(error))
    for document in (each for each in project.objects.values() if isinstance(each, Document)):
        for error in unsupported(document.id.item, document.body.statements):
            yield Problem(document.path, error.line, str(error))
        if isinstance(document, Table):
            for check in document.checks:
                rule = split(f"select 1 where {check.rule}", project.dialect)
                for error in unsupported(document.id.item, rule):
                    yield Problem(document.path, check.line, f"Checks > {check.name}: {error}")
            for column, type in (document.header.columns or {}).items():
                if refusal := engine.dialect.refuses(column, parse_type(type)):
                    yield Problem(document.path, document.lines.get("Schema", 1), refusal)
