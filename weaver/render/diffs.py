"""A diff in words and small tables, for the terminal and for a comment on a pull request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from weaver.basics.text import counted
from weaver.operations.diff import ColumnChange, DiffReport, ObjectDiff
from weaver.render.text import plain, shown

_LONGEST_VALUE, _MOST_COLUMNS = 80, 12
_LONGEST_COMMENT = 60_000  # GitHub takes 65,536 characters
_OUTCOMES = {"added": "It is new.", "removed": "It is removed.", "failed": "It could not be compared."}


class Sample(NamedTuple):
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


def headline(report: DiffReport) -> str:
    failed = sum(each.status == "failed" for each in report.objects)
    differing = sum(each.status != "same" for each in report.objects) - failed
    if not report.objects:
        return f"Nothing in {report.after} is local, so it is the same as {report.before}."
    verb = "differs" if differing <= 1 else "differ"
    which = f"{differing or 'None'} of {counted(len(report.objects), 'object')}"
    unknown = f", and {failed:,} could not be compared" if failed else ""
    return f"{which} in {report.after} {verb} from {report.before}{unknown}."


def sentences(diff: ObjectDiff) -> Iterator[str]:
    yield from filter(None, [_OUTCOMES.get(diff.status)])
    yield from map(_column, diff.columns)
    if rows := diff.rows:
        counts = {"added": rows.added, "removed": rows.removed, "changed": rows.changed}
        found = ", ".join(f"{count:,} {how}" for how, count in counts.items() if count) or "all the same"
        matched = f"by {', '.join(rows.key)}" if rows.key else "matched whole"
        yield f"Rows: {rows.rows_before:,} → {rows.rows_after:,}; {found} ({matched})."
        yield from (f'"{name}" changes in {counted(count, "row")}.' for name, count in rows.by_column.items())
    yield from diff.notes


def _column(change: ColumnChange) -> str:
    if not (change.before and change.after):
        return (
            f'"{change.name}" is {"added" if change.after else "removed"} ({change.after or change.before}).'
        )
    how = [f'is renamed "{change.name}"'] if change.former_name else []
    how += [f"changes from {change.before} to {change.after}"] if change.before != change.after else []
    return f'"{change.former_name or change.name}" {", and ".join(how)}.'


def samples(diff: ObjectDiff) -> Iterator[Sample]:
    if not (rows := diff.rows):
        return
    for caption, found in (("Added", rows.added_rows), ("Removed", rows.removed_rows)):
        if found:
            columns = list(dict.fromkeys([*rows.key, *found[0]]))[:_MOST_COLUMNS]
            yield Sample(caption, columns, [_cut(row, columns) for row in found])
    changes = [
        [*_cut(row["key"], rows.key), name, *_cut(row["before"], [name]), *_cut(row["after"], [name])]
        for row in rows.changed_rows
        for name in list(row["after"])[:_MOST_COLUMNS]
    ]
    if changes:
        yield Sample("Changed", [*rows.key, "Column", "Before", "After"], changes)


def _cut(row: Mapping[str, Any], columns: Sequence[str]) -> list[Any]:
    """Text is quoted where its spaces or its emptiness would not show."""
    values = []
    for value in (row[name] for name in columns):
        if isinstance(value, str) and (not value or value != value.strip()):
            value = f"'{value}'"
        is_long = isinstance(value, str | bytes) and len(shown(value)) > _LONGEST_VALUE
        values.append(f"{shown(value)[:_LONGEST_VALUE]}…" if is_long else value)
    return values


def markdown(report: DiffReport) -> str:
    lines = [f"### {_escaped(headline(report))}"]
    differing = [each for each in report.objects if each.status != "same"]
    differing += [each for each in report.objects if each.status == "same" and each.notes]
    room = _LONGEST_COMMENT
    for place, each in enumerate(differing):
        section = list(_section(each))
        if (room := room - sum(len(line) + 1 for line in section)) < 0:
            lines += [
                "",
                f"There is no room here for the other {len(differing) - place:,}. Run `weaver diff`.",
            ]
            break
        lines += section
    same = ", ".join(_escaped(each.object_id) for each in report.objects if each.status == "same")
    return "\n".join([*lines, *(["", f"The same: {same}"] if same and len(same) < room else [])])


def _section(diff: ObjectDiff) -> Iterator[str]:
    yield from ("", f"#### {_escaped(diff.object_id)}", "")
    yield from (f"- {_escaped(each)}" for each in sentences(diff))
    for caption, columns, rows in samples(diff):
        yield from ("", f"<details><summary>{caption}</summary>", "")
        yield f"| {' | '.join(map(_escaped, columns))} |"
        yield "|" + "---|" * len(columns)
        for row in rows:
            yield f"| {' | '.join('*null*' if each is None else _code(shown(each)) for each in row)} |"
        yield from ("", "</details>")


def _escaped(text: str) -> str:
    """A joiner that takes no space keeps a name from becoming a mention or a link."""
    text = re.sub(r"[\\`*_\[\]<>|~&$!]", r"\\\g<0>", " ".join(plain(text).splitlines()))
    return re.sub(r"[@#]|:(?=\S)|(?<=www)\.", "\\g<0>\u2060", text)


def _code(text: str) -> str:
    """Within backticks nothing is markup, but for the bar that ends a table's cell."""
    text = plain(text).replace("\n", "\\n").replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or text.endswith("\\") else f"`{text}`"
