"""`weaver runs show --html`: one run as one page, with no script and nothing to fetch."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from weaver.errors import writing
from weaver.render.graph_layout import lay_out, with_lanes
from weaver.render.templates import VERBS, templates
from weaver.render.text import plain
from weaver.run.rejected import Rejects
from weaver.run.reports import LoadNode, LoadRunReport, ValidationNode

_ROOMY_NODES = 40
_NAME_CHARACTERS = 28


class _Size(NamedTuple):
    """Of a node's box and the gaps around it, in pixels."""

    height: int
    across: int
    down: int
    font: float


_ROOMY, _TIGHT = _Size(44, 44, 14, 12.5), _Size(19, 22, 4, 10)


def write_page(
    path: Path, report: LoadRunReport, rejects: Sequence[Rejects] = (), steps: Sequence[str] = ()
) -> None:
    pages = templates()
    pages.filters["local"] = _local
    nodes: list[LoadNode | ValidationNode] = [*report.nodes, *report.validations]
    text = pages.get_template("run_page.html").render(
        run=report,
        seconds=_seconds(report.started_at, report.finished_at),
        statuses=Counter(node.status for node in nodes).most_common(),
        totals={verb: sum(_count(node, verb) or 0 for node in nodes) for verb in VERBS},
        troubles=report.troubles(),
        status_of={node.logical_id: node.status for node in nodes},
        rejects=rejects,
        steps=steps,
        graph=_graph(report),
        timeline=_timeline(nodes),
    )
    with writing(path):
        path.write_text(text, encoding="utf-8")


def _local(identity: str) -> str:
    return identity.rpartition("/")[2]


def _count(node: LoadNode | ValidationNode, verb: str) -> int | None:
    return getattr(node.rows, f"rows_{verb}", None) if isinstance(node, LoadNode) else None


def _seconds(start: str | None, end: str | None) -> float | None:
    if not (start and end):
        return None
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def _graph(report: LoadRunReport) -> dict[str, Any]:
    nodes, parents = report.by_node, report.parents()
    size = _ROOMY if len(nodes) <= _ROOMY_NODES else _TIGHT
    routed = with_lanes(parents) if size is _ROOMY else parents
    cells = lay_out(routed)

    labels = {id: _shortened(plain(_local(node.logical_id))) for id, node in nodes.items()}
    letters: dict[int, int] = defaultdict(lambda: 18 if size is _ROOMY else 0)  # each column's longest label
    for id, cell in cells.items():
        letters[cell.column] = max(letters[cell.column], len(labels.get(id, "")))
    widths = [round((letters[column] + 2) * size.font * 0.61) + 14 for column in range(len(letters))]
    lefts = list(accumulate((width + size.across for width in widths), initial=2))

    def top(id: str) -> float:
        return 2 + cells[id].row * (size.height + size.down)

    def edge(start: str, end: str) -> str:
        """Drawn from its end back to its start, through any lanes."""
        x1, x2 = lefts[cells[start].column] + widths[cells[start].column], lefts[cells[end].column]
        y1, y2, middle = top(start) + size.height / 2, top(end) + size.height / 2, (x1 + x2) / 2
        curve = f"{x2} {y2:g}C{middle:g} {y2:g} {middle:g} {y1:g} {x1} {y1:g}"
        return curve if start in nodes else f"{curve}L{edge(routed[start][0], start)}"

    boxes = [
        {
            "node": nodes[id],
            "label": labels[id],
            "x": lefts[cell.column],
            "y": top(id),
            "width": widths[cell.column],
            "edges": [
                (f"M{edge(start, id)}", nodes[parent].status)
                for start, parent in zip(routed[id], parents[id], strict=True)
            ],
        }
        # From the right, so that a node's edges pass beneath the boxes to its left.
        for id, cell in sorted(cells.items(), key=lambda each: -each[1].column)
        if id in nodes
    ]
    return {
        "boxes": boxes,
        "size": size,
        "is_roomy": size is _ROOMY,
        "width": lefts[-1] - size.across + 2,
        "height": max(map(top, cells), default=0) + size.height + 2,
    }


def _shortened(name: str) -> str:
    half = _NAME_CHARACTERS // 2
    return name if len(name) <= _NAME_CHARACTERS else f"{name[: half - 1]}…{name[-half:]}"


def _timeline(nodes: Sequence[LoadNode | ValidationNode]) -> dict[str, Any]:
    """A bar's position and width are percentages of the time from the first start to the last end."""
    moments = [moment for node in nodes for moment in (node.started_at, node.finished_at) if moment]
    first, last = min(moments, default=None), max(moments, default=None)
    span = _seconds(first, last) or 0
    scale = 100 / span if span else 0
    rows = [
        {
            "node": node,
            "seconds": _seconds(node.started_at, node.finished_at),
            "left": round((_seconds(first, node.started_at) or 0) * scale, 2),
            "width": round((_seconds(node.started_at, node.finished_at or last) or 0) * scale, 2),
            "counts": [_count(node, verb) for verb in VERBS],
        }
        for node in sorted(nodes, key=lambda node: (not node.started_at, node.started_at or ""))
    ]
    return {"rows": rows, "seconds": span}
