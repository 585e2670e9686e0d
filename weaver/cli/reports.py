"""Reports as the console shows them. They take the JSON form, which is also what the Function App sends."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nlargest
from textwrap import indent
from typing import Any

from weaver.basics.text import counted
from weaver.cli import console
from weaver.cli.progress import counts, describe
from weaver.run.reports import LIVE

Json = Mapping[str, Any]
_MARKS = {"succeeded": "✓", "succeeded_with_rejects": "!", "failed": "✗", "invalid": "✗", "validated": " "}
_TALLIED = (
    "succeeded",
    "succeeded_with_rejects",
    "failed",
    "invalid",
    "blocked",
    "pending",
    "skipped",
    *LIVE,
)
_SHOWN_ROWS = 20


def load_report(report: Json) -> None:
    test = None if report["dry_run"] else report.get("test")
    is_test_alone = test and test["nodes"] and not (report["nodes"] or report["messages"])
    if not is_test_alone:
        console.lines(_load_lines(report))
    if test:
        console.line()
        test_report(test if is_test_alone else test | {"workflow_id": None})


def _load_lines(report: Json) -> Iterator[str]:
    nodes, is_plan = report["nodes"], report["dry_run"]
    items = ", ".join(item for item in report["requested"] if item != "Warehouse/_weaver")
    headline = ("plan" if is_plan else "load") + (" (reload)" if report["reload"] else "")
    yield f"\n{headline} {report['status']}: {items}\n"
    listed = [node for node in nodes if is_plan or node["status"] != "succeeded" or node["messages"]]
    after: dict[str, list[str]] = {}
    for upstream, downstream in report["edges"] if is_plan else ():
        after.setdefault(downstream, []).append(upstream)
    for node in listed:
        mark = _MARKS.get(node["status"], "○")
        yield f"  {mark} {node['status']:<10} {node['node_id']}{counts(node['rows'])}"
        if node["node_id"] in after:
            yield f"      after {', '.join(after[node['node_id']])}"
        yield from (indent(message["message"], " " * 6) for message in node["messages"])
    notes = [message["message"] for message in report["messages"] if message["severity"] != "info"]
    yield from (f"  {note}" for note in notes)
    if listed or notes:
        yield ""
    if not nodes:
        yield "Nothing to load."
    elif is_plan:
        yield f"Plan\n  {len(nodes):>3} selected"
    else:
        yield from _load_summary(report)


def _load_summary(report: Json) -> Iterator[str]:
    statuses = Counter(node["status"] for node in report["nodes"])
    yield "Load summary"
    for status in _TALLIED:
        if statuses[status] or status in ("succeeded", "failed", "blocked"):
            yield f"  {statuses[status]:>3} {status.replace('_', ' ')}"
    yield "  Rows"
    for verb in ("read", "inserted", "updated", "deleted", "rejected"):
        found = [node["rows"][f"rows_{verb}"] for node in report["nodes"] if node["rows"]]
        yield f"    {verb:<10}{'unknown' if None in found else format(sum(found), ','):>14}"
    yield f"\n  Workflow: {report['workflow_id']}"


def test_report(report: Json, grid: Callable[..., None] | None = None) -> None:
    """`grid` draws the rows that a validation found."""
    console.line(f"test {report['status']}\n")
    listed = [node for node in report["nodes"] if node["status"] != "passed"]
    for node in listed:
        found = f"  ({node['messages'][0]})" if node["status"] == "failed" else ""
        console.line(f"  {_MARKS.get(node['status'], '○')} {node['status']:<8} {node['logical_id']}{found}")
        if node.get("error_message"):
            console.line(indent(node["error_message"], " " * 6))
        if grid and (rows := node.get("diagnostics")):
            grid(list(rows[0]), [list(row.values()) for row in rows[:_SHOWN_ROWS]], indent=6)
            if len(rows) > _SHOWN_ROWS:
                console.line(f"      and {len(rows) - _SHOWN_ROWS:,} more, which --json gives")
    totals = report["totals"]
    summary = ["", "Test summary"] if listed else ["Test summary"]
    if report["status"] == "planned":
        summary.append(f"  {totals['planned']:>3} planned")
    else:
        summary += [f"  {totals['passed']:>3} passed", f"  {totals['failed']:>3} failed"]
        summary += [f"  {totals['invalid']:>3} could not run"] if totals["invalid"] else []
    console.lines([*summary, *([f"\n  Workflow: {report['workflow_id']}"] if report["workflow_id"] else [])])


def build_report(report: Json) -> None:
    actions, changes = report["actions"], [each for each in report["preview"]["objects"] if each["actions"]]
    if report["dry_run"]:
        console.lines(
            f"    {describe(each['identity'], each['actions'], each['reason'])}" for each in changes
        )
        if actions["total"] and not changes:
            console.line("    update    the catalogue only")
    for warning in report["warnings"]:
        console.line(f"warning: {warning}", err=True)
    for error in report["errors"]:
        named = error["id"] in error["message"] or error["message"].startswith(error["source"] or "\0")
        console.line(
            f"error: {'' if named else (error['source'] or error['id']) + ': '}{error['message']}", err=True
        )
    console.line(
        f"\n{'plan' if report['dry_run'] else 'build'} {report['status']}: {', '.join(report['items'])}"
    )
    if not actions["total"]:
        console.line("Nothing to build.")
    elif report["dry_run"]:
        console.line(f"  {actions['total']:>3} planned")
    elif not report["bundle_id"]:
        console.line("Nothing was changed.")
    else:
        console.lines(
            f"  {actions[name]:>3} {name}" for name in ("succeeded", "skipped", "failed") if actions[name]
        )


def health_report(report: Json) -> None:
    marks = {"green": "✓", "amber": "!", "red": "✗"}
    console.line(f"Weaver Health: {report['status']}")
    for name, section in report["sections"].items():
        tally = ", ".join(f"{count} {result}" for result, count in section["counts"].items())
        tally = tally or counted(section["subjects"], "object")
        console.line(f"\n{marks[section['status']]} {name.capitalize()}: {section['status']}  ({tally})")
        for finding in section["findings"]:
            console.line(f"    {marks[finding['severity']]} {finding['code']}  {finding['object_id']}")
            console.line(indent(finding["message"], " " * 8))
    _activity(report["load_activity"])


def _activity(loads: Sequence[Json]) -> None:
    def changed(load: Json) -> int:
        return sum(load[f"rows_{verb}"] for verb in ("inserted", "updated", "deleted"))

    if slowest := nlargest(5, loads, key=lambda each: each["duration_ms"]):
        console.line("\nSlowest loads")
        console.lines(f"  {each['duration_ms'] / 1000:>9.1f}s  {each['object_id']}" for each in slowest)
    if largest := nlargest(5, filter(changed, loads), key=changed):
        console.line("\nLargest changes")
        console.lines(f"  {changed(each):>10,}  {each['object_id']}" for each in largest)


def wipe_report(report: Json) -> None:
    for item in report["items"]:
        held = ", ".join(f"{count} {kind}" for kind, count in item["counts"].items() if count)
        outcome = f"would be {item['outcome']}" if report["dry_run"] else item["outcome"]
        console.line(
            f"{item['target']}{' (the catalogue)' if item['catalogue'] else ''} {outcome}"
            + (f": {held}" if held else "")
        )
