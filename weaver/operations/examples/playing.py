"""Playing one example's steps: give the rows, run the loads, and compare."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from weaver.basics.identity import ObjectId
from weaver.basics.states import NodeStatus
from weaver.basics.text import counted
from weaver.engines.session import Row
from weaver.errors import DatabaseError
from weaver.operations.examples.comparing import Comparison, columns_of, rows_of
from weaver.operations.examples.preparation import Preparation
from weaver.operations.examples.report import Finding, Load
from weaver.operations.examples.scratch import Scratch
from weaver.operations.load import options_for
from weaver.project.companions import REJECTS
from weaver.project.examples.model import Output, Rows, Step
from weaver.project.examples.reader import Playable
from weaver.project.header.fields import MANAGED
from weaver.reading.yaml_text import fold
from weaver.run.attempts import Outcome
from weaver.run.local import drive
from weaver.run.observer import Observer
from weaver.run.plan import Node
from weaver.run.reports import DONE, LoadNode
from weaver.run.runs import Runs
from weaver.sql.types import Column, names


class _Ticking(Observer):
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch

    def node(self, node: Node, outcome: Outcome | None) -> None:
        self._scratch.tick()


def _rejected(node: LoadNode) -> bool:
    return bool(node.rows and node.rows.rows_rejected)


class Play:
    def __init__(self, playable: Playable, prepared: Preparation) -> None:
        """Raises a ProjectError if an expected row is not one that its table could have."""
        (self._example, self._extent), self._prepared, self._scratch = playable, prepared, prepared.scratch
        self._expected = [
            {output: self._read_expected(output, rows) for output, rows in step.expected.items()}
            for step in self._example.steps
        ]
        prepared.problems.raise_any()
        self._times: list[tuple[datetime, datetime]] = []
        self.loads: list[Load] = []

    @property
    def played(self) -> int:
        """How many steps."""
        return len(self._times)

    def _read_expected(self, output: Output, rows: Rows) -> tuple[list[Column], list[Row]]:
        columns, named = columns_of(self._scratch, output), [*map(str.casefold, rows.named)]
        for line, message in rows.unknown(names(columns)):
            self._prepared.report(line, message)
        compared = [each for each in columns if each.name.casefold() in named]
        return compared, self._prepared.values.of(rows, compared)

    def findings(self) -> list[Finding]:
        """Those of the first step that has any, since later steps start from its rows."""
        for step, given, expected in zip(
            self._example.steps, self._prepared.given, self._expected, strict=True
        ):
            self._scratch.set_time(step.at)
            for input, holder in self._prepared.stand_ins.holders.items():
                holder.put(given.get(input))
            nodes = self._load(step)
            self._times.append((step.at, self._scratch.now))
            if found := [*self._load_findings(step, nodes)] or [*self._row_findings(step, expected)]:
                return found
        return []

    def _load(self, step: Step) -> dict[ObjectId, LoadNode]:
        """The loads that ran. It keeps going, or which of them did would depend on their order."""
        scope, idle = self._prepared.scope, self._prepared.stand_ins.loaded_once if step.number > 1 else set()
        only = [str(id) for id in (*self._extent.real, *self._extent.inputs) if id not in idle]
        options = options_for(
            scope, only=only, fault_tolerant=step.fault_tolerant, keep_going=True, concurrency=1
        )
        report = drive(Runs(scope.catalogue), options, _Ticking(self._scratch))
        ran = (each for each in report.nodes if each.status != NodeStatus.BLOCKED)
        nodes = {ObjectId.parse(each.logical_id): each for each in ran}
        for id, node in nodes.items():
            if id in self._extent.real:
                self.loads.append(Load(step.number, node.logical_id, node.status, node.refresh, node.rows))
        return nodes

    def _finding(self, step: Step, line: int, message: str) -> Finding:
        where = f"Step {step.number}: " if self._example.steps[1:] else ""
        return Finding(self._example.path, line, where + message)

    def _load_findings(self, step: Step, nodes: Mapping[ObjectId, LoadNode]) -> Iterator[Finding]:
        for id in (id for id, node in nodes.items() if id not in self._extent.real and _rejected(node)):
            cause = f"A row that is given for {self._example.name_of(id)} cannot be held"
            yield self._finding(step, step.line, f"{cause}: {'; '.join(self._reasons(id))}. Complete it.")
            return
        failed = {id: node for id, node in nodes.items() if node.status not in DONE}
        for id, node in failed.items():
            name, refusal = self._example.name_of(id), step.refused.get(id)
            said = " ".join(each.message for each in node.messages)
            reasons = self._reasons(id) if _rejected(node) else []  # or they would be an earlier step's
            if unsaid := [reason for reason in reasons if reason not in said][:10]:
                said += f" Its rejects: {'; '.join(unsaid)}."
            is_refusal = bool(node.rows and node.rows.is_refusal)
            told = f"The load of {name} {'was refused' if is_refusal else 'failed'}"
            if not refusal:
                yield self._finding(step, step.line, f"{told}: {said}")
            elif refusal.words and refusal.words.casefold() not in said.casefold():
                yield self._finding(step, refusal.line, f'{told}, but not with "{refusal.words}": {said}')
            elif not (refusal.words or is_refusal):
                remedy = f'To expect that error, write "Refused: {{{name}: some of its words}}".'
                yield self._finding(step, refusal.line, f"{told}, which is no refusal: {said} {remedy}")
        for id, refusal in step.refused.items():
            if id not in failed:
                fate = "succeeded" if id in nodes else "did not run, since one before it failed"
                message = f"The load of {self._example.name_of(id)} was to be refused, but it {fate}."
                yield self._finding(step, refusal.line, message)

    def _reasons(self, id: ObjectId) -> list[str]:
        return sorted({reason for (reason,) in rows_of(self._scratch, Output(id, REJECTS), [REJECTS.marker])})

    def _row_findings(
        self, step: Step, expected: Mapping[Output, tuple[Sequence[Column], Sequence[Row]]]
    ) -> Iterator[Finding]:
        for output, (columns, rows) in expected.items():
            name, line, written = step.expected[output]
            try:
                actual = rows_of(self._scratch, output, columns)
            except DatabaseError as error:  # a view's query runs only now
                yield self._finding(step, line, f"{name} could not be read: {error}")
                continue
            lined = [(each.line, row) for each, row in zip(written, rows, strict=True)]
            if not rows:  # with no column named, all of them are worth seeing
                columns = [
                    each for each in columns_of(self._scratch, output) if fold(each.name) not in MANAGED
                ]
                actual = actual and rows_of(self._scratch, output, columns)
            if found := Comparison(columns, self._times).differences(lined, actual):
                missing = sum(each.line is not None for each in found)
                counts = f"has {counted(missing, 'row')} missing, and {len(found) - missing:,} unexpected"
                yield replace(self._finding(step, line, f"{name} {counts}."), rows=found)
