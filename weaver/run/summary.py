"""A run's report, made from its plan and its events."""

from collections.abc import Mapping
from datetime import UTC, datetime

from weaver.catalogue.database import iso
from weaver.catalogue.workflows import Event
from weaver.engines.server import Rows
from weaver.program.signature import COUNTS, FINDINGS
from weaver.run.plan import Node, Options, Plan
from weaver.run.reports import LoadNode, LoadResult, LoadRunReport, Note, ValidationNode, ValidationRunReport
from weaver.run.runs import Run
from weaver.run.state import State

_LOAD_STATUS = {
    "Succeeded": ("succeeded", ""),
    "Rejected": ("succeeded_with_rejects", "primitive_rejects"),
    "Skipped": ("skipped", ""),
    "Failed": ("failed", "primitive_failure"),
    "Error": ("failed", "dispatch_exception"),
    "Blocked": ("blocked", "dependency_blocked"),
    "Pending": ("pending", "run_stopped"),
}
_TEST_STATUS = {
    "Succeeded": "passed",
    "Failed": "failed",
    "Error": "invalid",
    "Blocked": "blocked",
    "Pending": "pending",
}


def report_of(
    run: Run, state: State, *, ending: bool = False, diagnostics: Mapping[str, Rows] = {}
) -> LoadRunReport:
    """`ending` gives the status that a finished run is about to be ended with."""
    workflow, ended = run.workflow, state.run("ended")
    nodes = [_load_node(node, state) for node in run.plan.nodes.values() if node.is_load]
    checks = [
        validation_node(n, state.outcome(n.id), _unsettled(n, state), diagnostics.get(n.id))
        for n in run.plan.nodes.values()
        if not n.is_load
    ]
    times = iso(workflow.created), iso(ended and ended.at)
    test = validation_report(checks, workflow.id, *times) if run.options.test else None
    if ended:
        status = ended.result or ""
    elif not ending:
        status = "running" if state.run("started") else "waiting"
    elif state.run("cancelled", "abandoned"):
        status = "cancelled"
    elif state.run("refused"):
        status = "failed"
    else:
        status = _load_status(nodes)
        if test and not test.succeeded and status.startswith("succeeded"):
            status = "tests_failed"
    said = state.all(None, "refused", "cancelled", "abandoned", "ended")
    notes = dict.fromkeys(Note("error", f"run_{e.result or e.kind}", e.message) for e in said if e.message)
    return _report(
        run.options, run.plan, status, workflow.id, times, nodes, list(notes), workflow.schedule, test
    )


def preview(options: Options, plan: Plan) -> LoadRunReport:
    """The report of a dry run."""
    nodes: dict[str, LoadNode] = {}
    for node in (each for each in plan.nodes.values() if each.is_load):
        blocked = any(nodes[parent].status != "validated" for parent in node.parents)
        status = "invalid" if node.fault else "blocked" if blocked else "validated"
        notes = [Note("error", "catalogue_binding_invalid", node.fault)] if node.fault else []
        nodes[node.id] = LoadNode(node.id, *_identity(node), status, messages=notes)
    now = iso(datetime.now(UTC))
    checks = [validation_node(node, None, "planned") for node in plan.nodes.values() if not node.is_load]
    test = validation_report(checks, None, now, now) if options.test else None
    status = "succeeded" if all(node.status == "validated" for node in nodes.values()) else "invalid"
    return _report(options, plan, status, None, (now, now), list(nodes.values()), [], None, test)


def _report(
    options: Options,
    plan: Plan,
    status: str,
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


def _load_status(nodes: list[LoadNode]) -> str:
    statuses = {node.status for node in nodes}
    if statuses & {"failed", "blocked", "invalid", "pending"}:
        return (
            "partially_succeeded"
            if statuses & {"succeeded", "succeeded_with_rejects", "skipped"}
            else "failed"
        )
    return "succeeded_with_rejects" if "succeeded_with_rejects" in statuses else "succeeded"


def _identity(node: Node) -> tuple[str, str, str, str]:
    procedure = f"[_].[{node.task.capitalize()} {node.object.local}]"
    return (
        str(node.object),
        f"Warehouse/{node.target}",
        "warehouse_procedure",
        f"Warehouse/{node.target}/{procedure}",
    )


def _unsettled(node: Node, state: State) -> str:
    return "pending" if state.run("ended") else "running" if state.holds(node.id) else "waiting"


def _load_node(node: Node, state: State) -> LoadNode:
    logical, target, kind, location = _identity(node)
    outcome, claims = state.outcome(node.id), state.all(node.id, "claimed")
    if not outcome:
        retries = [Note("warning", "retrying", e.message) for e in state.holds(node.id)[-1:] if e.message]
        started = iso(claims[0].at) if claims else None
        status = _unsettled(node, state)
        return LoadNode(
            node.id, logical, target, kind, location, status, False, started, None, None, retries, len(claims)
        )
    status, code = _LOAD_STATUS[outcome.result or ""]
    if node.fault and status == "failed":
        status, code = "invalid", "catalogue_binding_invalid"
    elif outcome.kind == "unknown" and status == "failed":
        code = "outcome_unknown"
    severity = {"succeeded_with_rejects": "warning", "pending": "info"}.get(status, "error")
    notes = [Note(severity, code, outcome.message, source=node.id)] if outcome.message and code else []
    if unread := outcome.details.get("rows_unread"):
        message = (
            f"This load over all history did not read {unread:,} of the stored rows. "
            "They stay until a --reload."
        )
        notes.append(Note("warning", "rows_not_read", message, source=node.id))
    if not outcome.started:
        where = None if status in ("blocked", "pending") else location
        return LoadNode(node.id, logical, target, kind, where, status, messages=notes, attempts=len(claims))
    times = iso(outcome.started), iso(outcome.at)
    return LoadNode(
        node.id, logical, target, kind, location, status, True, *times, _rows(outcome), notes, len(claims)
    )


def _rows(outcome: Event) -> LoadResult:
    details = outcome.details
    return LoadResult(
        succeeded=outcome.result in ("Succeeded", "Skipped"),
        **{name: details.get(name) for name in COUNTS},
        error_message=outcome.message,
        bookmark_datetime=iso(details["bookmark"]) if outcome.result == "Succeeded" else None,
        is_static_skip=outcome.result == "Skipped",
        is_refusal=bool(details.get("refusal")),
    )


def validation_node(
    node: Node, outcome: Event | None, otherwise: str, rows: Rows | None = None
) -> ValidationNode:
    logical, *place = _identity(node)
    if not outcome:
        return ValidationNode(logical, node.task.lower(), place[0], place[1], place[2], otherwise)
    counts = {name: outcome.details.get(name) for name in FINDINGS[node.task]}
    found = ", ".join(
        f"{count:,} {name.removesuffix('_count')}" for name, count in counts.items() if count is not None
    )
    if node.task == "Test":
        counts["failure_count"] = sum(outcome.details.values()) if outcome.details else None
    elif counts["violation_count"] != 1:
        found += "s"
    message = found if outcome.result == "Failed" else outcome.message
    return ValidationNode(
        logical,
        node.task.lower(),
        place[0],
        place[1],
        place[2],
        _TEST_STATUS[outcome.result or ""],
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
    ranked = ("running", "waiting", "invalid", "failed", "blocked", "pending", "planned")
    return ValidationRunReport(
        next((s for s in ranked if s in statuses), "passed"), nodes, workflow, started, finished
    )
