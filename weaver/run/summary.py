"""A run's report, made from its plan and its events."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from weaver.basics.redaction import redact_row
from weaver.basics.states import EventKind, NodeStatus, Result, RunStatus, Task
from weaver.basics.text import counted, iso
from weaver.catalogue.workflows import Event, Workflow
from weaver.engines.session import Rows
from weaver.program.variables import COUNTS, FINDINGS
from weaver.project.companions import QUARANTINE
from weaver.run import reports
from weaver.run.plan import Node, Options, Plan
from weaver.run.reports import (
    CheckCount,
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
_PRECEDENCE = (
    NodeStatus.RUNNING, NodeStatus.WAITING, NodeStatus.INVALID, NodeStatus.FAILED,
    NodeStatus.BLOCKED, NodeStatus.PENDING, NodeStatus.PLANNED,
)  # fmt: skip


def report_of(
    run: Run, state: State, *, ending: bool = False, diagnostics: Mapping[str, Rows] = {}
) -> LoadRunReport:
    """`ending` gives the status that a finished run is about to be ended with."""
    workflow, ended = run.workflow, state.run(EventKind.ENDED)
    nodes = [_load_node(node, state) for node in run.plan.order if node.is_load]
    checks = []
    for n in (node for node in run.plan.order if not node.is_load):
        checks.append(validation_node(n, state.outcome(n.id), _unsettled(n, state), diagnostics.get(n.id)))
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
        status = _final_status(nodes, test)
    reasons = state.all(None, EventKind.REFUSED, EventKind.CANCELLED, EventKind.ABANDONED, EventKind.ENDED)
    notes = dict.fromkeys(Note("error", f"run_{e.result or e.kind}", e.message) for e in reasons if e.message)
    return _report(run.options, run.plan, status, nodes, test, times, list(notes), workflow)


def preview(options: Options, plan: Plan) -> LoadRunReport:
    """The report of a dry run."""
    nodes: dict[str, LoadNode] = {}
    for node in (each for each in plan.order if each.is_load):
        blocked = any(nodes[parent].status != NodeStatus.VALIDATED for parent in node.parents)
        status = NodeStatus.INVALID if node.fault else NodeStatus.BLOCKED if blocked else NodeStatus.VALIDATED
        notes = [Note("error", "catalogue_binding_invalid", node.fault)] if node.fault else []
        nodes[node.id] = LoadNode(
            node.id, str(node.object), *_identity(node), status, messages=notes, following=[*node.following]
        )
    now = iso(datetime.now(UTC))
    checks = [validation_node(node, None, NodeStatus.PLANNED) for node in plan.order if not node.is_load]
    test = validation_report(checks, None, now, now) if options.test else None
    is_valid = all(node.status == NodeStatus.VALIDATED for node in nodes.values())
    overall = RunStatus.SUCCEEDED if is_valid else RunStatus.INVALID
    return _report(options, plan, overall, list(nodes.values()), test, (now, now), [], None)


def _report(
    options: Options,
    plan: Plan,
    status: RunStatus,
    nodes: list[LoadNode],
    test: ValidationRunReport | None,
    times: tuple[str | None, str | None],
    notes: list[Note],
    workflow: Workflow | None,
) -> LoadRunReport:
    unordered = [(id, f"{id} reads {name}, which no run orders.") for id, name in plan.outside]
    outside = [Note("info", "dependency_external", message, source=id) for id, message in unordered]
    # When no item is named, Weaver lists its catalogue as an item too.
    items = plan.items if options.items else sorted({*plan.items, "_weaver"})
    return LoadRunReport(
        requested=[f"Warehouse/{item}" for item in items],
        status=status,
        dry_run=workflow is None,
        fault_tolerant=options.fault_tolerant,
        reload=options.reload,
        ignore_stability_threshold=options.ignore_stability_threshold,
        workspace=options.workspace,
        workflow_id=workflow.id if workflow else None,
        started_at=times[0],
        finished_at=times[1],
        order=[node.node_id for node in nodes],
        edges=sorted([parent, node.node_id] for node in nodes for parent in plan.nodes[node.node_id].parents),
        nodes=nodes,
        messages=[*notes, *(Note("warning", "target_mismatch", each) for each in plan.misplaced), *outside],
        schedule=workflow.schedule if workflow else None,
        test=test,
    )


def _final_status(nodes: list[LoadNode], test: ValidationRunReport | None) -> RunStatus:
    statuses = {node.status for node in nodes}
    if not statuses <= reports.DONE:
        return RunStatus.PARTIALLY_SUCCEEDED if statuses & reports.DONE else RunStatus.FAILED
    if test and not test.succeeded:
        return RunStatus.TESTS_FAILED
    has_rejects = NodeStatus.SUCCEEDED_WITH_REJECTS in statuses
    return RunStatus.SUCCEEDED_WITH_REJECTS if has_rejects else RunStatus.SUCCEEDED


def _identity(node: Node) -> tuple[str, str, str]:
    """The physical target, primitive kind and dispatch location, as Weaver reports them."""
    target = f"Warehouse/{node.target}"
    return target, "warehouse_procedure", f"{target}/[_].[{node.task.procedure(node.object.local)}]"


def _unsettled(node: Node, state: State) -> NodeStatus:
    if state.run(EventKind.ENDED):
        return NodeStatus.PENDING
    return NodeStatus.RUNNING if state.last_hold(node.id) else NodeStatus.WAITING


def _load_node(node: Node, state: State) -> LoadNode:
    outcome, claims = state.outcome(node.id), state.attempts(node.id)
    load = partial(
        LoadNode,
        node.id,
        str(node.object),
        *_identity(node),
        attempts=len(claims),
        following=[*node.following],
    )
    if not outcome:
        hold = state.last_hold(node.id)
        notes = [Note("warning", "retrying", hold.message)] if hold and hold.message else []
        return load(_unsettled(node, state), started_at=iso(claims[0].at) if claims else None, messages=notes)
    status, code = _LOAD_STATUS[Result(outcome.result or "")]
    if node.fault and status == NodeStatus.FAILED:
        status, code = NodeStatus.INVALID, "catalogue_binding_invalid"
    elif outcome.kind == EventKind.IN_DOUBT and status == NodeStatus.FAILED:
        code = "outcome_unknown"
    severity = {NodeStatus.SUCCEEDED_WITH_REJECTS: "warning", NodeStatus.PENDING: "info"}.get(status, "error")
    notes = [Note(severity, code, outcome.message, source=node.id)] if outcome.message and code else []
    if warning := outcome.details.get("warning"):
        notes.append(Note("warning", reports.LOAD_WARNING, warning, source=node.id))
    if unread := outcome.details.get("rows_unread"):
        cause = f"This load over all history did not read {unread:,} of the stored rows."
        message = f"{cause} They stay until a --reload."
        notes.append(Note("warning", "rows_not_read", message, source=node.id))
    checks, waiting = (
        [CheckCount(**each) for each in outcome.details.get("checks", ())],
        outcome.details.get("rows_quarantined", 0),
    )
    said = [c.sentence() for c in checks if c.failures and c.sentence()[:-1] not in (outcome.message or "")]
    if waiting:
        said.append(f"{node.object.local}{QUARANTINE.suffix} now holds {counted(waiting, 'row')}.")
    notes += [Note("warning", reports.CHECK_FAILED, each, source=node.id) for each in said]
    if outcome.started:
        refresh, reason = map(outcome.details.get, ("refresh", "refresh_reason"))
        return load(
            status,
            True,
            iso(outcome.started),
            iso(outcome.at),
            _rows(outcome),
            notes,
            refresh=refresh,
            refresh_reason=reason,
            checks=checks,
            rows_quarantined=waiting,
        )
    if status in (NodeStatus.BLOCKED, NodeStatus.PENDING):
        return replace(load(status, messages=notes), dispatch_location=None)
    return load(status, messages=notes)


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
    validation = partial(ValidationNode, str(node.object), node.task.lower(), *_identity(node))
    if not outcome:
        return validation(otherwise)
    counts = {name: outcome.details.get(name) for name in FINDINGS[node.task]}
    known = {name.removesuffix("_count"): count for name, count in counts.items() if count is not None}
    found = ", ".join(f"{count:,} {name}" for name, count in known.items())
    if node.task == Task.TEST:
        counts["failure_count"] = sum(outcome.details.values()) if outcome.details else None
    elif counts["violation_count"] != 1:
        found += "s"
    message = found if outcome.result == Result.FAILED else outcome.message
    return validation(
        _TEST_STATUS[Result(outcome.result or "")],
        executed=outcome.started is not None,
        messages=[message] if message else [],
        started_at=iso(outcome.started),
        finished_at=iso(outcome.started and outcome.at),
        error_message=outcome.message,
        diagnostics=rows and [dict(zip(rows.columns, redact_row(row), strict=True)) for row in rows.rows],
        **counts,
    )


def validation_report(
    nodes: list[ValidationNode], workflow: str | None, started: str | None, finished: str | None
) -> ValidationRunReport:
    statuses = {node.status for node in nodes}
    status = next((each for each in _PRECEDENCE if each in statuses), NodeStatus.PASSED)
    return ValidationRunReport(status, nodes, workflow, started, finished)
