"""Setting an example up: its inputs' columns and rows, and the Build of what it needs."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from weaver.basics.files import SOURCE_FILE
from weaver.building.plan import Request
from weaver.config.configuration import Configuration
from weaver.engines.session import Row
from weaver.errors import Problem, ProjectError
from weaver.operations.build import build_project
from weaver.operations.examples.columns import Columns, Unknown
from weaver.operations.examples.scratch import CATALOGUE, Scratch
from weaver.operations.examples.stand_ins import StandIns
from weaver.operations.examples.values import Values, guessed_type
from weaver.operations.scope import Scope
from weaver.project.examples.inputs import Inputs
from weaver.project.examples.model import Input, Outside, Rows, target_of
from weaver.project.examples.reader import Playable
from weaver.project.header.fields import MANAGED
from weaver.project.model import Shortcut
from weaver.reading.problems import Fault, Problems
from weaver.reading.yaml_text import fold
from weaver.run.observer import Observer
from weaver.sql.types import column_named, names

_WORKSPACE = "Example"
_REMEDY = "Examples run on DuckDB. If it cannot run this SQL, give that object's rows and test what reads it."


class Preparation:
    """Making one raises a ProjectError if the example cannot be played."""

    def __init__(self, playable: Playable, inputs: Inputs, stack: ExitStack) -> None:
        (self._example, self._extent), self._inputs, start = playable, inputs, playable.example.steps[0].at
        self.problems, self.scratch = Problems(), Scratch(stack, start)
        self.values = Values(self._example, self.scratch, self.problems)
        self.stand_ins = StandIns(playable, inputs, self.scratch)
        self._add_inputs(Columns(self._example, inputs, lambda: Scratch(stack, start)))
        self.problems.raise_any()
        self.given = self._read_given()  # for each step
        self.problems.raise_any()
        self._build()

    def report(self, line: int, message: str) -> None:
        self.problems.add(self._example.path, line, message)

    def _add_inputs(self, columns: Columns) -> None:
        sources = [each for id in sorted(self._extent.real) for each in self._inputs.sources(id)]
        for input in (*self._extent.inputs, *self._extent.parents):
            try:
                shape = columns.of(input)
                for source in (each for each in self._inputs.sources_of.get(input, ()) if each in sources):
                    columns.require_source(source)
                self.stand_ins.add(input, shape)
            except Unknown as unknown:
                self._ask_for_columns(input, unknown)
            except Fault as fault:
                self.report(fault.line, str(fault))
        for input in self._example.declared.keys() & columns.told:
            (declared, line), name = self._example.declared[input], self._example.name_of(input)
            for each in declared:
                found = column_named(columns.of(input).columns, each.name)
                if not found or found.type != each.type:
                    fact = f"its {each.name} is {found.type}" if found else f'it has no "{each.name}"'
                    self.report(
                        line, f"The project tells the columns of {name}, and {fact}. Remove this entry."
                    )

    def _ask_for_columns(self, input: Input, unknown: Unknown) -> None:
        example = self._example
        given, name = example.given.get(input, Rows("", example.line, ())), example.name_of(input)
        is_partial = unknown.source and any(
            each.type for each in (unknown.source.keys.columns or {}).values()
        )
        wanted = [*unknown.lacking, *(() if is_partial and unknown.lacking else given.named)]
        entries = {
            column.casefold(): f"{_in_yaml(column)}: {guessed_type(list(_texts(given, column)))}"
            for column in wanted
            if column != SOURCE_FILE or not isinstance(input, Outside)
        }
        entry = f"{_in_yaml(name)}: {{{', '.join(entries.values()) or 'Name: type, ...'}}}"
        remedy = f'Add those that are read under "Columns:" in this file, with their real types: {entry}'
        shared = f" (or declare them in {unknown.source.path}, for every example)" if unknown.source else ""
        cause = f"The columns of {name} are not known without a connection, since {unknown}."
        unasked = "" if given.name else f"{name} is not given, but is read. "
        self.report(given.line, f"{unasked}{cause} {remedy}{shared}")

    def _read_given(self) -> list[Mapping[Input, list[Row]]]:
        steps: list[Mapping[Input, list[Row]]] = []
        held: dict[Input, list[Row]] = {}
        for step in self._example.steps:
            for input, written in step.given.items():
                holder, known = self.stand_ins.holders[input], len(self.problems)
                self._check_names(input, written, names(holder.columns))
                rows = self.values.of(written, holder.columns)
                if len(self.problems) == known:
                    for line, message in holder.faults(written, rows, held.get(input, [])):
                        self.report(line, message)
                    held[input] = rows
            steps.append({input: held.get(input, []) for input in step.given})
        return steps

    def _check_names(self, input: Input, written: Rows, columns: list[str]) -> None:
        """Two mistakes have a better remedy than the nearest name."""
        sources, known = self._inputs.sources_of.get(input, ()), {*map(str.casefold, columns)}
        renamed = {e.name: name for s in sources for name, e in (s.keys.columns or {}).items() if e.name}
        explained = []
        for name, line in (each for each in written.named.items() if each[0].casefold() not in known):
            if name in renamed:
                self.report(line, f'{written.name} takes the names at the source. Write "{renamed[name]}".')
            elif fold(name) in MANAGED and not isinstance(input, Outside):
                self.report(
                    line, f"{name} is written by loads, at the time of the step. Remove it, and use At."
                )
            else:
                continue
            explained.append(name)
        may_have_more = isinstance(input, Outside) or input in self._example.declared
        remedy = ' If it has, add that under "Columns:" at the top of this file.' if may_have_more else ""
        for line, message in written.unknown([*columns, *explained], remedy):
            self.report(line, message)

    def _build(self) -> None:
        scratch, project = self.scratch, self.stand_ins.project()
        targets = {item: target_of(item) for item in project.items}
        for target in targets.values():
            scratch.create_database(target)
        scratch.create_catalogue(self._example.steps[-1].at)
        configuration = Configuration(_WORKSPACE, CATALOGUE, targets, dialect=project.dialect)
        self.scope = Scope(configuration, scratch.folder, f"duckdb:{scratch.server().place}", Observer())
        shortcuts = (each for each in project.objects.values() if isinstance(each, Shortcut))
        lakehouses = {each.source.database: each.source.database for each in shortcuts}
        try:
            result = build_project(self.scope, Request(project, _WORKSPACE, targets, lakehouses))
            problems = [Problem(each["source"], 1, each["message"]) for each in result.errors]
        except ProjectError as error:
            problems = error.problems
        for problem in problems:
            self.problems.add(*problem)
        if problems:
            remedy = 'If an input lacks a column, add it under "Columns:". ' if self._example.declared else ""
            self.report(self._example.line, f"What it needs could not be built. {remedy}{_REMEDY}")
        self.problems.raise_any()


def _texts(rows: Rows, column: str) -> Iterator[str]:
    cells = (
        cell for row in rows.rows for name, cell in row.cells.items() if name.casefold() == column.casefold()
    )
    return (each.text for each in cells if each.text is not None)


def _in_yaml(name: str) -> str:
    return name if re.fullmatch(r"\w[\w ./-]*", name) else json.dumps(name, ensure_ascii=False)
