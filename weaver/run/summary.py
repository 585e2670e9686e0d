"""A run's report, made from its plan and its events."""

from collections.abc import Mapping
from datetime import UTC, datetime

from weaver.basics.states import EventKind, NodeStatus, Result, RunStatus, Task
from weaver.basics.text import iso
from weaver.catalogue.workflows import Event
from weaver.engines.session import Rows
from weaver.program.variables import COUNTS, FINDINGS
from weaver.run.plan import Node, Options, Plan
from weaver.run.reports import (
    DONE,
    SUCCESSFUL,
    LoadNode,
    LoadResult,
    LoadRunReport,
    Note,
    ValidationNode,
    ValidationRunReport,
)
from weaver.run.runs import Run
from weaver.run.state import State

_LOAD_STATUS = {
    Result.SUCCEEDED: (NodeStatus.SUCCEEDED, ""),
    Result.REJECTED: (NodeStatus.SUCCEEDED_WITH_REJECTS, "primitive_rejects"),
    Result.SKIPPED: (NodeStatus.SKIPPED, ""),
    Result.FAILED: (NodeStatus.FAILED, "primitive_failure"),
    Result.ERROR: (NodeStatus.FAILED, "dispatch_exception"),
    Result.BLOCKED: (NodeStatus.BLOCKED, "dependency_blocked"),
    Result.PENDING: (NodeStatus.PENDING, "run_stopped"),
}
_TEST_STATUS = {
    Result.SUCCEEDED: NodeStatus.PASSED,
    Result.FAILED: NodeStatus.FAILED,
    Result.ERROR: NodeStatus.INVALID,
    Result.BLOCKED: NodeStatus.BLOCKED,
    Result.PENDING: NodeStatus.PENDING,
}
# A run of validations takes the first of these that any of its nodes has.
_MOST_TELLING = (
    NodeStatus.RUNNING, NodeStatus.WAITING, NodeStatus.INVALID, NodeStatus.FAILED,
    NodeStatus.BLOCKED, NodeStatus.PENDING, NodeStatus.PLANNED,
)  # fmt: skip


def report_of(
    run: Run, state: State, *, ending: bool = False, diagnostics: Mapping[str, Rows] = {}
) -> LoadRunReport:
    """`ending` gives the status that a finished run is about to be ended with."""
    workflow, ended = run.workflow, state.run(EventKind.ENDED)
    nodes = [_load_node(node, state) for node in run.plan.order if node.is_load]
    checks = [
        validation_node(n, state.outcome(n.id), _unsettled(n, state), diagnostics.get(n.id))
        for n in run.plan.order
        if not n.is_load
    ]
    times = iso(workflow.created), iso(ended and ended.at)
    test = validation_report(checks, workflow.id, *times) if run.options.test else None
    if ended:
        status = RunStatus(ended.result or "")
    elif not ending:
        status = RunStatus.RUNNING if state.run(EventKind.STARTED) else RunStatus.WAITING
    elif state.run(EventKind.CANCELLED, EventKind.ABANDONED):
        status = RunStatus.CANCELLED
    elif state.run(EventKind.REFUSED):
        status = RunStatus.FAILED
    else:
        status = _load_status(nodes)
        if test and not test.succeeded and status in SUCCESSFUL:
            status = RunStatus.TESTS_FAILED
    said = state.all(None, EventKind.REFUSED, EventKind.CANCELLED, EventKind.ABANDONED, EventKind.ENDED)
    notes = dict.fromkeys(Note("error", f"run_{e.result or e.kind}", e.message) for e in said if e.message)
    return _report(
        run.options, run.plan, status, workflow.id, times, nodes, list(notes), workflow.schedule, test
    )


def preview(options: Options, plan: Plan) -> LoadRunReport:
    """The report of a dry run."""
    nodes: dict[str, LoadNode] = {}
    for node in (each for each in plan.order if each.is_load):
        blocked = any(nodes[parent].status != NodeStatus.VALIDATED for parent in node.parents)
        status = NodeStatus.INVALID if node.fault else NodeStatus.BLOCKED if blocked else NodeStatus.VALIDATED
        notes = [Note("error", "catalogue_binding_invalid", node.fault)] if node.fault else []
        nodes[node.id] = LoadNode(node.id, *_identity(node), status, messages=notes)
    now = iso(datetime.now(UTC))
    checks = [validation_node(node, None, NodeStatus.PLANNED) for node in plan.order if not node.is_load]
    test = validation_report(checks, None, now, now) if options.test else None
    is_valid = all(node.status == NodeStatus.VALIDATED for node in nodes.values())
    overall = RunStatus.SUCCEEDED if is_valid else RunStatus.INVALID
    return _report(options, plan, overall, None, (now, now), list(nodes.values()), [], None, test)


def _report(
    options: Options,
    plan: Plan,
    status: RunStatus,
    workflow: str | None,
    times: tuple[str | None, str | None],
    nodes: list[LoadNode],
    notes: list[Note],
    schedule: str | None,
    test: ValidationRunReport | None,
) -> LoadRunReport:
    outside = [
        Note("info", "dependency_external", f"{id} reads {name}, which no run orders.", source=id)
        for id, name in plan.outside
    ]
    # Asked for everything, Weaver lists its catalogue as an item too.
    items = plan.items if options.items else sorted({*plan.items, "_weaver"})
    return LoadRunReport(
        requested=[f"Warehouse/{item}" for item in items],
        status=status,
        dry_run=workflow is None,
        fault_tolerant=options.fault_tolerant,
        reload=options.reload,
        ignore_stability_threshold=options.ignore_stability_threshold,
        workspace=options.workspace,
        workflow_id=workflow,
        started_at=times[0],
        finished_at=times[1],
        order=[node.node_id for node in nodes],
        edges=sorted([parent, node.node_id] for node in nodes for parent in plan.nodes[node.node_id].parents),
        nodes=nodes,
        messages=notes + outside,
        schedule=schedule,
        test=test,
    )


def _load_status(nodes: list[LoadNode]) -> RunStatus:
    statuses = {node.status for node in nodes}
    if not statuses <= DONE:
        return RunStatus.PARTIALLY_SUCCEEDED if statuses & DONE else RunStatus.FAILED
    has_rejects = NodeStatus.SUCCEEDED_WITH_REJECTS in statuses
    return RunStatus.SUCCEEDED_WITH_REJECTS if has_rejects else RunStatus.SUCCEEDED


def _identity(node: Node) -> tuple[str, str, str, str]:
    procedure = f"[_].[{node.task.procedure(node.object.local)}]"
    return (
        str(node.object),
        f"Warehouse/{node.target}",
        "warehouse_procedure",
        f"Warehouse/{node.target}/{procedure}",
    )


def _unsettled(node: Node, state: State) -> NodeStatus:
    return (
        NodeStatus.PENDING
        if state.run(EventKind.ENDED)
        else NodeStatus.RUNNING
        if state.holds(node.id)
        else NodeStatus.WAITING
    )


def _load_node(node: Node, state: State) -> LoadNode:
    logical, target, kind, location = _identity(node)
    outcome, claims = state.outcome(node.id), state.all(node.id, EventKind.CLAIMED)
    if not outcome:
        retries = [Note("warning", "retrying", e.message) for e in state.holds(node.id)[-1:] if e.message]
        started = iso(claims[0].at) if claims else None
        status = _unsettled(node, state)
        return LoadNode(
            node.id, logical, target, kind, location, status, False, started, None, None, retries, len(claims)
        )
    status, code = _LOAD_STATUS[Result(outcome.result or "")]
    if node.fault and status == NodeStatus.FAILED:
        status, code = NodeStatus.INVALID, "catalogue_binding_invalid"
    elif outcome.kind == EventKind.IN_DOUBT and status == NodeStatus.FAILED:
        code = "outcome_unknown"
    severity = {NodeStatus.SUCCEEDED_WITH_REJECTS: "warning", NodeStatus.PENDING: "info"}.get(status, "error")
    notes = [Note(severity, code, outcome.message, source=node.id)] if outcome.message and code else []
    if unread := outcome.details.get("rows_unread"):
        message = (
            f"This load over all history did not read {unread:,} of the stored rows. "
            "They stay until a --reload."
        )
        notes.append(Note("warning", "rows_not_read", message, source=node.id))
    if not outcome.started:
        where = None if status in (NodeStatus.BLOCKED, NodeStatus.PENDING) else location
        return LoadNode(node.id, logical, target, kind, where, status, messages=notes, attempts=len(claims))
    times = iso(outcome.started), iso(outcome.at)
    return LoadNode(
        node.id, logical, target, kind, location, status, True, *times, _rows(outcome), notes, len(claims)
    )


def _rows(outcome: Event) -> LoadResult:
    details = outcome.details
    return LoadResult(
        succeeded=outcome.result in (Result.SUCCEEDED, Result.SKIPPED),
        **{name: details.get(name) for name in COUNTS},
        error_message=outcome.message,
        bookmark_datetime=iso(details["bookmark"]) if outcome.result == Result.SUCCEEDED else None,
        is_static_skip=outcome.result == Result.SKIPPED,
        is_refusal=bool(details.get("refusal")),
    )


def validation_node(
    node: Node, outcome: Event | None, otherwise: NodeStatus, rows: Rows | None = None
) -> ValidationNode:
    logical, target, kind, location = _identity(node)
    if not outcome:
        return ValidationNode(logical, node.task.lower(), target, kind, location, otherwise)
    counts = {name: outcome.details.get(name) for name in FINDINGS[node.task]}
    found = ", ".join(
        f"{count:,} {name.removesuffix('_count')}" for name, count in counts.items() if count is not None
    )
    if node.task == Task.TEST:
        counts["failure_count"] = sum(outcome.details.values()) if outcome.details else None
    elif counts["violation_count"] != 1:
        found += "s"
    message = found if outcome.result == Result.FAILED else outcome.message
    return ValidationNode(
        logical,
        node.task.lower(),
        target,
        kind,
        location,
        _TEST_STATUS[Result(outcome.result or "")],
        executed=outcome.started is not None,
        messages=[message] if message else [],
        started_at=iso(outcome.started),
        finished_at=iso(outcome.started and outcome.at),
        error_message=outcome.message,
        diagnostics=rows and [dict(zip(rows.columns, row, strict=True)) for row in rows.rows],
        **counts,
    )


def validation_report(
    nodes: list[ValidationNode], workflow: str | None, started: str | None, finished: str | None
) -> ValidationRunReport:
    statuses = {node.status for node in nodes}
    status = next((each for each in _MOST_TELLING if each in statuses), NodeStatus.PASSED)
    return ValidationRunReport(status, nodes, workflow, started, finished)
