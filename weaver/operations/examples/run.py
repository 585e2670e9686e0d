"""Choosing a project's examples, and playing each in a scratch folder of its own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from weaver.basics.identity import ObjectId, warehouse_name
from weaver.basics.states import NodeStatus
from weaver.basics.text import iso
from weaver.config.patterns import matching
from weaver.engines.registry import ENGINES
from weaver.errors import CommandError, ProjectError, WeaverError, did_you_mean
from weaver.operations.examples.playing import Play
from weaver.operations.examples.preparation import Preparation
from weaver.operations.examples.report import ExampleNode, Finding
from weaver.project.examples.inputs import Inputs
from weaver.project.examples.model import Outside
from weaver.project.examples.reader import Playable, example_files, read_examples
from weaver.project.model import Table
from weaver.project.project import Project
from weaver.run.reports import ValidationNode, ValidationRunReport
from weaver.run.summary import validation_report

_DATE = re.compile(r"\d{4}-\d")
_MOST_ROWS = 1000  # of a finding, in the report


def run_examples(
    project: Project, items: Sequence[str], names: Sequence[str], *, dry_run: bool
) -> ValidationRunReport:
    started, files = _now(), example_files(project)
    wanted = [*map(warehouse_name, items)] or project.items
    for item in (each for each in wanted if each not in project.items):
        hint = did_you_mean(item, project.items) or " Correct the name."
        raise CommandError(f"{project.folder} has no folder Warehouse/{item}.{hint}")
    if not project.items:
        raise CommandError(f"{project.folder} has no Warehouse folder. Go to the project's, or use --source.")
    chosen = matching(names, [id for id in files if id.item in wanted], "example")
    if chosen and project.dialect not in ENGINES["duckdb"].bodies_classes:
        raise CommandError(
            f'Examples run on DuckDB, which cannot run bodies in "dialect: {project.dialect}". '
            "Write them in tsql, or use Tests and Assumptions on the real engine."
        )
    inputs, examples = Inputs(project), read_examples(project, {id: files[id] for id in sorted(chosen)})
    nodes: list[ValidationNode] = [
        _node(each, NodeStatus.PLANNED) if dry_run else _played(each, inputs) for each in examples
    ]
    return validation_report(nodes, None, started, _now())


def _now() -> str | None:
    return iso(datetime.now(UTC))


def _node(playable: Playable, status: NodeStatus) -> ExampleNode:
    return ExampleNode(str(playable.example.id), "example", "", "", None, status)


def _played(playable: Playable, inputs: Inputs) -> ExampleNode:
    example, started = playable.example, _now()
    try:
        with ExitStack() as stack:
            play = Play(playable, Preparation(playable, inputs, stack))
            findings = play.findings()
    except (WeaverError, OSError) as error:
        problems = (
            error.problems if isinstance(error, ProjectError) else [(example.path, example.line, str(error))]
        )
        findings = [Finding(*each) for each in problems]
        node = replace(_node(playable, NodeStatus.INVALID), error_message="\n".join(map(str, findings)))
    else:
        sides = [row.side for each in findings for row in each.rows]
        node = replace(
            _node(playable, NodeStatus.FAILED if findings else NodeStatus.PASSED),
            executed=True,
            missing_count=sides.count("missing"),
            unexpected_count=sides.count("unexpected"),
            failure_count=len(sides),
            notes=[*_notes(playable, inputs, play.played)] if findings else [],
            loads=play.loads,
        )
    kept = [replace(each, rows=each.rows[:_MOST_ROWS]) for each in findings]
    return replace(
        node, findings=kept, messages=[*map(str, findings)], started_at=started, finished_at=_now()
    )


def _notes(playable: Playable, inputs: Inputs, played: int) -> Iterator[str]:
    """The two likeliest reasons for a surprise."""
    example, extent = playable
    given = example.given
    if empty := [example.name_of(each) for each in extent.inputs if each not in given]:
        yield f"Not given, and so empty: {', '.join(empty)}."
    now = example.steps[played - 1].given
    texts = (cell.text or "" for rows in now.values() for row in rows.rows for cell in row.cells.values())
    has_own_stamps = any(isinstance(each, Outside) for each in now) or any(map(_DATE.match, texts))
    if played > 1 and has_own_stamps and any(_has_cutoff(id, inputs) for id in extent.real):
        before = example.steps[played - 2].at
        yield (
            f"Step {played - 1} ran at {before}, so {{{{DELTA_CUTOFF}}}} passes over earlier stamps. "
            f'Stamp a changed row "step {played}", or give each step its time with At.'
        )


def _has_cutoff(id: ObjectId, inputs: Inputs) -> bool:
    declared = inputs.project.objects[id]
    return (
        bool(declared.windows)
        if isinstance(declared, Table)
        else any(s.is_windowed for s in inputs.sources(id))
    )
