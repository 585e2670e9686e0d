"""The reports of Load and Test, with the same keys as Weaver's."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from weaver.basics.report import Report
from weaver.basics.states import NodeStatus, RunStatus, Task
from weaver.basics.text import counted
from weaver.errors import LoadError, ValidationError
from weaver.program.checks import AUDIT
from weaver.program.variables import FINDINGS

LIVE = (RunStatus.WAITING, RunStatus.RUNNING)
LOAD_WARNING = "load_warning"  # the code of what a load itself warns of
CHECK_FAILED = "check_failed"
# The nodes that need not be run again.
DONE = {NodeStatus.SUCCEEDED, NodeStatus.SUCCEEDED_WITH_REJECTS, NodeStatus.SKIPPED, NodeStatus.PASSED}


@dataclass(frozen=True)
class Note:
    severity: str
    code: str
    message: str
    detail: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class LoadResult(Report):
    succeeded: bool
    rows_read: int | None
    rows_inserted: int | None
    rows_updated: int | None
    rows_deleted: int | None
    rows_rejected: int | None
    error_message: str | None
    bookmark_datetime: str | None
    is_static_skip: bool
    is_refusal: bool


@dataclass(frozen=True)
class CheckCount(Report):
    """How many rows failed one check, or one audit found. None if the load did not get that far."""

    name: str
    otherwise: str  # reject, quarantine, warn or audit
    failures: int | None

    def sentence(self) -> str:
        rows = counted(self.failures or 0, "row")
        if self.otherwise == AUDIT:
            return f"The audit {self.name} found {rows}."
        return f'{rows} failed the check "{self.name}" ({self.otherwise}).'


@dataclass(frozen=True)
class LoadNode(Report):
    node_id: str
    logical_id: str
    physical_target: str
    primitive_kind: str
    dispatch_location: str | None
    status: str
    executed: bool = False
    started_at: str | None = None
    finished_at: str | None = None
    rows: LoadResult | None = None
    messages: list[Note] = field(default_factory=list)
    attempts: int = 0
    refresh: str | None = None  # these three are for an `auto` table, and the first two for a range
    refresh_reason: str | None = None
    following: list[str] = field(default_factory=list)
    checks: list[CheckCount] = field(default_factory=list)
    rows_quarantined: int = 0  # how many this load left waiting

    @property
    def has_rejects(self) -> bool:
        return bool(self.rows and self.rows.rows_rejected)

    @property
    def result(self) -> LoadResult | None:
        return self.rows


@dataclass(frozen=True)
class ValidationNode(Report):
    logical_id: str
    kind: str
    physical_target: str
    primitive_kind: str
    dispatch_location: str | None
    status: str
    executed: bool = False
    messages: list[str] = field(default_factory=list)
    started_at: str | None = None
    finished_at: str | None = None
    missing_count: int | None = None
    unexpected_count: int | None = None
    failure_count: int | None = None
    violation_count: int | None = None
    error_message: str | None = None
    diagnostics: list[dict[str, Any]] | None = None

    def to_mapping(self) -> dict[str, Any]:
        of_test, of_assumption = [*FINDINGS[Task.TEST], "failure_count"], FINDINGS[Task.ASSUMPTION]
        absent = set(of_assumption if self.kind == "test" else of_test)
        if self.status == NodeStatus.PLANNED:
            absent = {*of_test, *of_assumption, "error_message"}
        if self.diagnostics is None:
            absent.add("diagnostics")
        return {name: value for name, value in asdict(self).items() if name not in absent}


@dataclass(frozen=True)
class ValidationRunReport(Report):
    status: str
    nodes: list[ValidationNode]
    workflow_id: str | None
    started_at: str | None
    finished_at: str | None

    @property
    def succeeded(self) -> bool:
        return self.status in (NodeStatus.PASSED, NodeStatus.PLANNED)

    @property
    def failed_nodes(self) -> list[ValidationNode]:
        return [node for node in self.nodes if node.status == NodeStatus.FAILED]

    @property
    def invalid_nodes(self) -> list[ValidationNode]:
        return [node for node in self.nodes if node.status == NodeStatus.INVALID]

    def node(self, name: str) -> ValidationNode:
        for node in self.nodes:
            if name.lower() in (node.logical_id.lower(), node.logical_id.rpartition("/")[2].lower()):
                return node
        raise ValidationError(f'This run has no validation "{name}".')

    def totals(self) -> dict[str, int]:
        statuses = Counter(node.status for node in self.nodes)
        counts = (*FINDINGS[Task.TEST], *FINDINGS[Task.ASSUMPTION])
        return {
            "planned": len(self.nodes),
            "executed": sum(node.executed for node in self.nodes),
            **{status: statuses[status] for status in ("passed", "failed", "invalid")},
            **{count: sum(getattr(node, count) or 0 for node in self.nodes) for count in counts},
        }

    def to_mapping(self) -> dict[str, Any]:
        nodes = [node.to_mapping() for node in self.nodes]
        rest = {name: getattr(self, name) for name in ("workflow_id", "started_at", "finished_at")}
        return {"status": self.status, "nodes": nodes, "totals": self.totals(), **rest}


@dataclass(frozen=True)
class LoadRunReport(Report):
    requested: list[str]
    status: str
    dry_run: bool
    fault_tolerant: bool
    reload: bool
    ignore_stability_threshold: bool
    workspace: str | None
    workflow_id: str | None
    started_at: str | None
    finished_at: str | None
    order: list[str]
    edges: list[list[str]]
    nodes: list[LoadNode]
    messages: list[Note]
    schedule: str | None = None
    test: ValidationRunReport | None = None

    @property
    def succeeded(self) -> bool:
        return self.status in (RunStatus.SUCCEEDED, RunStatus.SUCCEEDED_WITH_REJECTS)

    @property
    def by_node(self) -> dict[str, LoadNode]:
        return {node.node_id: node for node in self.nodes}

    @property
    def validations(self) -> list[ValidationNode]:
        return self.test.nodes if self.test else []

    def parents(self) -> dict[str, list[str]]:
        parents: dict[str, list[str]] = {node.node_id: [] for node in self.nodes}
        for upstream, downstream in self.edges:
            parents[downstream].append(upstream)
        return parents

    def failure(self) -> LoadError | None:
        """The error for its first failed node, unless the run tolerates failures."""
        node = next((node for node in self.nodes if node.status == NodeStatus.FAILED), None)
        if not node or self.fault_tolerant:
            return None
        reason = node.messages[0].message if node.messages else "It failed."
        return LoadError(f"{node.logical_id}: {reason}", self, node.rows)

    def counts(self) -> dict[str, int]:
        """How many nodes have each status, validations included."""
        return dict(Counter(node.status for nodes in (self.nodes, self.validations) for node in nodes))

    def troubles(self) -> list[dict[str, str]]:
        """What went wrong. Nodes that were only blocked or stopped by it are left out."""
        found = [("run", note.message) for note in self.messages if note.severity != "info"]
        for node in self.nodes:
            if node.status not in (NodeStatus.BLOCKED, NodeStatus.PENDING):
                found += [(node.logical_id, note.message) for note in node.messages]
        for each in self.validations:
            if each.status in (NodeStatus.FAILED, NodeStatus.INVALID):
                found += [(each.logical_id, message) for message in each.messages]
        return [{"node": node, "message": message} for node, message in found]

    def to_mapping(self) -> dict[str, Any]:
        return asdict(self) | {"test": self.test and self.test.to_mapping()}
