"""`weaver health`: a read-only verdict on loads, tests and the installation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from weaver.basics.identity import ObjectId
from weaver.basics.report import Report
from weaver.basics.text import iso
from weaver.building.inspection import catalogue_faults, load_doubts, moved_on, outdated, target_faults
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Estate
from weaver.catalogue.health import SEVERITIES, Assessment, Finding
from weaver.catalogue.mirror import borrowed_statuses
from weaver.config.options import read_time
from weaver.operations.scope import Names, PathLike, find_scope, listed
from weaver.program.variables import COUNTS, column_name
from weaver.run.observer import Observer

REPORT_FORMAT = 3


@dataclass(frozen=True)
class Section:
    status: str
    subjects: int
    counts: dict[str, int]
    findings: list[Finding]


@dataclass(frozen=True)
class Activity:
    object_id: str
    target: str
    workflow_id: str
    started_at: str | None
    completed_at: str | None
    duration_ms: int
    rows_read: int
    rows_inserted: int
    rows_updated: int
    rows_deleted: int
    rows_rejected: int
    is_reload: bool
    is_static_skip: bool

    @property
    def rows_changed(self) -> int:
        return self.rows_inserted + self.rows_updated + self.rows_deleted


@dataclass(frozen=True)
class HealthReport(Report):
    format_version: int
    generated_at: str | None
    as_of: str | None
    status: str
    targets: list[str]
    sections: dict[str, Section]
    current_load: dict[str, Any] | None
    load_activity: list[Activity]

    @property
    def is_healthy(self) -> bool:
        return self.status == "green"

    @property
    def load(self) -> Section:
        return self.sections["load"]

    @property
    def tests(self) -> Section:
        return self.sections["tests"]

    @property
    def build(self) -> Section:
        return self.sections["build"]

    @property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections.values() for finding in section.findings]

    def slowest(self, limit: int = 5) -> list[Activity]:
        return sorted(self.load_activity, key=lambda each: -each.duration_ms)[:limit]

    def moved(self, limit: int = 5) -> list[Activity]:
        changed = [each for each in self.load_activity if each.rows_changed]
        return sorted(changed, key=lambda each: -each.rows_changed)[:limit]


def health(
    items: Names = None,
    *,
    as_of: datetime | str | None = None,
    workspace: str | None = None,
    catalogue: str | None = None,
    workspace_config: PathLike | None = None,
    connection: str | None = None,
    inventories: bool = True,
    session: Observer | None = None,
) -> HealthReport:
    moment = read_time(as_of, "as_of") if as_of else None
    scope = find_scope(workspace, catalogue, workspace_config, connection, session)
    with scope.installed() as installed:
        return assess(installed, scope.configuration.targets, listed(items), moment, inventories=inventories)


def assess(
    catalogue: Database,
    configured: Mapping[str, str],
    items: Sequence[str] = (),
    as_of: datetime | None = None,
    *,
    inventories: bool = True,
) -> HealthReport:
    estate = Estate(catalogue)
    chosen = estate.items(items)
    objects = sorted(id for id in estate.objects if id.item in chosen)
    tables = [id for id in objects if estate.objects[id].load]
    validations = [id for id in objects if estate.objects[id].is_validation]

    def results(ids: list[ObjectId]) -> Counter[str]:
        return Counter(assessment.status(id).result.lower() for id in ids)

    faults = [*catalogue_faults(catalogue, estate, objects), *outdated(catalogue, estate, objects)]
    faults += moved_on(catalogue, estate, objects)
    for item, message in estate.misplaced(configured).items():
        faults += [(id, "target_mismatch", message) for id in objects if id.item == item][:1]
    if inventories:
        faults += target_faults(catalogue, estate, objects)
    doubted = list(load_doubts(catalogue, estate, objects, faults)) if inventories else []
    borrowed = borrowed_statuses(catalogue, estate, catalogue.read)
    assessment = Assessment(estate, catalogue.read, as_of, doubted, {id for id, *_ in faults}, borrowed)
    sections = {
        "load": _section(tables, results(tables), assessment.load_findings(tables)),
        "tests": _section(validations, results(validations), assessment.test_findings(validations)),
        "build": _section(objects, {}, [assessment.finding("build", *fault) for fault in faults]),
    }
    ran = [status for status in map(assessment.status, tables) if status.started and status.completed]
    current = {
        "workflow_ids": sorted({str(status.workflow) for status in ran}),
        "started_at": min((iso(status.started) or "" for status in ran), default=None),
        "completed_at": max((iso(status.completed) or "" for status in ran), default=None),
        "counts": sections["load"].counts,
    }
    return HealthReport(
        REPORT_FORMAT,
        iso(assessment.now),
        iso(assessment.as_of),
        min((each.status for each in sections.values()), key=SEVERITIES.index),
        sorted({f"Warehouse/{estate.targets[id.item]}" for id in objects}),
        sections,
        current if ran else None,
        _activity(catalogue, assessment, tables),
    )


def _section(subjects: list[ObjectId], counts: Mapping[str, int], findings: list[Finding]) -> Section:
    findings.sort(key=lambda each: (SEVERITIES.index(each.severity), each.code, each.target, each.object_id))
    return Section(findings[0].severity if findings else "green", len(subjects), dict(counts), findings)


def _activity(catalogue: Database, assessment: Assessment, tables: Sequence[ObjectId]) -> list[Activity]:
    counts = ", ".join(f"[{column_name(count)}]" for count in COUNTS)
    current = {(*id, assessment.status(id).workflow) for id in tables}
    rows = catalogue.read(
        f"""select [Item name], [Schema name], [Object name], [Workflow ID], [Started datetime],
            [Completed datetime], [Duration milliseconds], {counts}, [Is reload], [Is static skip]
        from _.LoadStatistic where [Workflow ID] in ({{workflows}})""",
        workflows=sorted({each[3] for each in current if each[3]}),
    )
    activity = []
    for item, schema, name, workflow, started, completed, *rest in sorted(rows):
        if (item, schema, name, workflow) in current:
            id, target = ObjectId(item, schema, name), f"Warehouse/{assessment.estate.targets[item]}"
            activity.append(Activity(str(id), target, workflow, iso(started), iso(completed), *rest))
    return activity
