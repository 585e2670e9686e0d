"""Reading `workspace-config.yml`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from weaver.basics.identity import is_name, warehouse_name
from weaver.config.options import refuse_empty_selection
from weaver.config.schedules import SAFETY_SWEEP, Schedule, ScheduleName, Sweep
from weaver.config.variables import Value, Variables
from weaver.errors import CommandError, IdentityError
from weaver.reading.files import read_or_report
from weaver.reading.keys import Integer, Keys, read_keys
from weaver.reading.problems import Problems
from weaver.reading.yaml_text import Yaml

_ITEM_TYPES = ("Warehouse", "Lakehouse", "SemanticModel", "Report", "PowerBI")

BodyDialect = Literal["tsql", "duckdb", "postgres"]
_Count = Annotated[Integer, Field(ge=1)]


def _physical(text: str) -> str:
    try:
        return warehouse_name(f"Warehouse/{text}")
    except IdentityError:
        raise ValueError('must be a bare name, with none of / \\ : * ? " < > |.') from None


def _catalogue(text: str) -> str:
    try:
        return warehouse_name(text.strip())
    except IdentityError:
        raise ValueError("must be written as Warehouse/Name.") from None


def _item(text: str) -> str:
    kind, _, name = text.partition("/")
    if kind not in _ITEM_TYPES or (kind == "Warehouse" and not is_name(name)):
        raise ValueError("is not an item. Write it as Warehouse/Name.")
    return text


def _target(value: object) -> object:
    if isinstance(value, dict) and list(value) != ["name"]:
        raise ValueError('takes a name, or a mapping whose one key is "name".')
    return value["name"] if isinstance(value, dict) else value


def _environment(text: str) -> str:
    return "/".join(map(_physical, text.split("/", 1)))


class Mirrored(NamedTuple):
    """The catalogue that `weaver mirror` starts from."""

    catalogue: str
    workspace: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Mirrored":
        """`Warehouse/Name`, or `Workspace/Warehouse/Name`."""
        workspace, _, rest = text.partition("/") if text.count("/") == 2 else ("", "", text)
        return cls(warehouse_name(rest.strip()), workspace.strip() or None)


def _mirror(text: str) -> str:
    _catalogue("/".join(text.split("/")[-2:]) if text.count("/") == 2 else text)
    return text


_Item = Annotated[str, AfterValidator(_item)]
_Physical = Annotated[str, AfterValidator(_physical)]


class BuildExecution(Keys):
    warehouse_concurrency: _Count = 2
    spark_concurrency: _Count = 4
    onelake_concurrency: _Count = 8
    shortcut_concurrency: _Count = 2


class RunExecution(Keys):
    warehouse_concurrency: _Count = 4
    spark_concurrency: _Count = 4


class Execution(Keys):
    build: BuildExecution = Field(default_factory=BuildExecution)
    run: RunExecution = Field(default_factory=RunExecution)


class _File(Keys):
    refused: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("lakehouses", "warehouses"), 'is retired. List each item under "targets".'
    )

    workspace: _Physical
    catalogue: Annotated[str, AfterValidator(_catalogue)] | None = None
    targets: dict[_Item, Annotated[_Physical, BeforeValidator(_target)]] = Field({})
    execution: Execution = Field(default_factory=Execution)
    connection: Annotated[str, Field(min_length=1)] | None = None
    dialect: BodyDialect = "tsql"
    collation: Literal["case-sensitive", "case-insensitive"] = "case-sensitive"
    retention_days: Annotated[_Count, Field(le=36_500)] = 30
    schedules: dict[ScheduleName, Schedule] = Field({})
    safety_sweep: Sweep = SAFETY_SWEEP
    mirror: Annotated[str, AfterValidator(_mirror)] | None = None
    variables: Variables = Field({})
    defaults: dict[str, Any] = Field({})  # header keys, which are checked when a project is read
    # Weaver's keys for Spark and Power BI, which have no effect here.
    environment: Annotated[str, AfterValidator(_environment)] | None = None
    data_sources: dict[str, Any] = Field({})
    catalogue_dashboard: str | None = None


class Configuration(NamedTuple):
    """`catalogue` and `targets` hold bare names, with no "Warehouse/"."""

    workspace: str
    catalogue: str | None = None
    targets: Mapping[str, str] = {}
    lakehouse_targets: Mapping[str, str] = {}  # for logical shortcuts into a Lakehouse
    warehouse_concurrency: int = 4
    connection: str | None = None
    dialect: BodyDialect = "tsql"
    retention_days: int = 30
    schedules: Mapping[str, Schedule] = {}
    safety_sweep: str = SAFETY_SWEEP  # a cron expression, or nothing
    build_concurrency: int = 2  # in each Warehouse
    mirror: Mirrored | None = None
    variables: Mapping[str, tuple[Value, ...]] = {}
    defaults: tuple[str, Yaml] | None = None  # with the path of their file
    ignores_case: bool = False

    def __repr__(self) -> str:
        return f"<configuration of {self.workspace}>"  # not its connection, which may hold a password


def read_configuration(path: Path) -> Configuration:
    problems = Problems()
    text = read_or_report(path, str(path), problems)
    checked = None if text is None else read_keys(_File, text, str(path), problems)
    if checked:
        for name, message in _schedule_faults(checked.keys.schedules):
            problems.add(str(path), checked.yaml.line("schedules", name), f"schedules > {name} {message}")
        if checked.keys.collation == "case-insensitive" and checked.keys.dialect != "tsql":
            cause = f"collation is for T-SQL, and bodies in {checked.keys.dialect} run as written."
            problems.add(str(path), checked.yaml.line("collation"), f"{cause} Remove it.")
    problems.raise_as_configuration()
    assert checked
    file = checked.keys
    return Configuration(
        file.workspace,
        file.catalogue,
        _of_type("Warehouse", file),
        _of_type("Lakehouse", file),
        file.execution.run.warehouse_concurrency,
        file.connection,
        file.dialect,
        file.retention_days,
        file.schedules,
        file.safety_sweep,
        file.execution.build.warehouse_concurrency,
        Mirrored.parse(file.mirror) if file.mirror else None,
        file.variables,
        (str(path), checked.yaml.under("defaults", file.defaults)) if file.defaults else None,
        file.collation == "case-insensitive",
    )


def _of_type(kind: str, file: _File) -> dict[str, str]:
    prefix = f"{kind}/"
    return {item.removeprefix(prefix): name for item, name in file.targets.items() if item.startswith(prefix)}


def _schedule_faults(schedules: Mapping[str, Schedule]) -> Iterator[tuple[str, str]]:
    """Each faulty schedule's name, with the fault. These would otherwise show only when the timer fires."""
    seen: dict[str, str] = {}
    for name, schedule in schedules.items():
        if seen.setdefault(name.lower(), name) != name:
            yield name, f'differs from "{seen[name.lower()]}" only by case. Rename one.'
        try:
            schedule.check(spell=str)
            refuse_empty_selection(schedule.model_dump(exclude_unset=True))
        except CommandError as error:
            yield name, f"cannot run. {error}"
