"""Lineage as text, and as a Mermaid flowchart."""

import re
from collections.abc import Callable, Iterator

from weaver.operations.lineage import LineageReport


def _shortener(report: LineageReport) -> Callable[[str], str]:
    """Leaves out the item's name if every object is in the same item."""
    items = {each.object_id.rpartition("/")[0] for each in report.objects}
    prefix = f"{items.pop()}/" if len(items) == 1 else ""
    return lambda name: name.removeprefix(prefix)


def text(report: LineageReport) -> Iterator[str]:
    short = _shortener(report)
    if not report.objects:
        yield "The project has no tables or views."
    for each in report.objects:
        if report.object_id is None:
            yield f"{short(each.object_id)}  ({each.kind})"
            yield from (f"  ← {short(name)}" for name in each.reads)
        elif report.object_id == each.object_id:
            yield f"{short(each.object_id)}  ({each.kind})"
            for title, names in (("Upstream", report.upstream), ("Downstream", report.downstream)):
                yield f"\n{title}"
                yield from (f"  {short(name)}" for name in names or ["nothing"])
            if each.columns:
                yield "\nColumns"
            for column, sources in each.columns.items():
                yield f"  {column}"
                yield f"    from    {', '.join(map(short, sources)) or 'no column'}"
                if each.origins[column] != sources:
                    yield f"    origin  {', '.join(map(short, each.origins[column]))}"


def mermaid(report: LineageReport) -> Iterator[str]:
    short, kinds = _shortener(report), {each.object_id: each.kind for each in report.objects}
    related = {*kinds, *report.upstream}
    edges = [(name, each.object_id) for each in report.objects for name in each.reads]
    edges = [(name, reader) for name, reader in edges if not report.object_id or name in related]
    ids = {name: f"n{n}" for n, name in enumerate(dict.fromkeys([*kinds, *(name for name, _ in edges)]))}
    yield "flowchart LR"
    for name, id in ids.items():
        label = re.sub(r"[^\w ./-]", lambda found: f"#{ord(found[0])};", short(name))
        shape = '[("{}")]' if name not in kinds else '["{}"]' if kinds[name] == "table" else '("{}")'
        yield f"  {id}{shape.format(label)}"
    yield from (f"  {ids[source]} --> {ids[reader]}" for source, reader in edges)
    if report.object_id:
        yield f"  style {ids[report.object_id]} stroke-width:3px"
