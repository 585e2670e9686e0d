"""Reading a project's examples, with every fault that can be found without an engine."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from unicodedata import normalize

from weaver.basics.identity import ObjectId
from weaver.errors import did_you_mean
from weaver.project.documents.columns import stored_columns
from weaver.project.examples.extent import Extent, extent_faults, extent_of
from weaver.project.examples.inputs import Inputs
from weaver.project.examples.keys import ExampleKeys, StepKeys
from weaver.project.examples.model import Cell, Declaration, Example, Refusal, Row, Rows, Step
from weaver.project.examples.names import ExampleNames
from weaver.project.layout import discover
from weaver.project.model import Table
from weaver.project.project import Project
from weaver.reading.files import read_or_report
from weaver.reading.keys import Checked, read_keys
from weaver.reading.problems import Fault, Problems
from weaver.reading.yaml_text import Location
from weaver.sql.native_types import read_type
from weaver.sql.types import MAX_COLUMNS, TYPE_NAMES, Column

T = TypeVar("T")
# After the dates that an author would write, so that a first load takes none of them for the future.
FIRST_STEP = datetime(2050, 1, 1, 12)
BETWEEN_STEPS = timedelta(days=1)
_STEP_KEYS = ("At", "Given", "Fault tolerant", "Refused", "Expect")
_SPLIT_TYPE = re.compile(r"(?i)[{,][^{,:]+: *((?:decimal|numeric)\(\d+, *\d+\))")


class Playable(NamedTuple):
    example: Example
    extent: Extent


def example_files(project: Project) -> dict[ObjectId, list[Path]]:
    """By the ID that each is named for."""
    found: dict[ObjectId, list[Path]] = {}
    for item, files in sorted(discover(project.folder, Problems()).items.items()):
        for file in files.get("examples", ()):
            schema, _, name = normalize("NFC", file.stem).partition(".")
            found.setdefault(ObjectId(item, schema, name), []).append(file)
    return found


def read_examples(project: Project, files: Mapping[ObjectId, list[Path]] | None = None) -> list[Playable]:
    """All of them, unless `files` are given. Raises a ProjectError that lists every problem."""
    problems, inputs, found = Problems(), Inputs(project), []
    for id, (file, *others) in (example_files(project) if files is None else files).items():
        path, known = file.relative_to(project.folder).as_posix(), len(problems)
        if others:
            problems.add(path, 1, f"This example is also in {others[0].name}. Keep one.")
        text = read_or_report(file, path, problems)
        checked = None if text is None else read_keys(ExampleKeys, text, path, problems)
        if len(problems) > known:
            _explain_split_types(text or "", path, problems)
            continue
        assert checked
        example = _File(id, path, checked, inputs, problems).example()
        if len(problems) == known:
            extent = extent_of(example, inputs)
            for line, message in (*extent_faults(example, extent, inputs), *_column_faults(example, project)):
                problems.add(path, line, message)
            found.append(Playable(example, extent))
    problems.raise_any()
    return found


def _explain_split_types(text: str, path: str, problems: Problems) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if found := _SPLIT_TYPE.search(line[:2000]):
            problems.add(
                path, number, f"In {{…}}, a comma ends a value. Write '{found[1]}', with the quotes."
            )
            return


def _column_faults(example: Example, project: Project) -> Iterator[tuple[int, str]]:
    """Where there is no Schema, this waits until the example is played."""
    for step in example.steps:
        expected = [(each.id, rows) for each, rows in step.expected.items() if not each.companion]
        for id, rows in (*step.given.items(), *expected):
            table = project.objects[id] if isinstance(id, ObjectId) else None
            if isinstance(table, Table) and table.header.columns:
                yield from rows.unknown(stored_columns(table, table.header.columns))


class _File:
    def __init__(
        self, id: ObjectId, path: str, checked: Checked[ExampleKeys], inputs: Inputs, problems: Problems
    ) -> None:
        self._id, self._path, self._checked, self._dialect = id, path, checked, inputs.project.dialect
        self._names, self._report = ExampleNames(inputs, id.item), partial(problems.add, path)
        self._problems, self._line = problems, checked.yaml.line

    def example(self) -> Example:
        keys, line = self._checked.keys, self._line("Example ID")
        if normalize("NFC", name := ".".join(keys.id)) != self._id.local:
            self._report(line, f'The ID is "{name}", but the file has another name. Make them agree.')
        for key in (each for each in _STEP_KEYS if keys.steps and each in self._checked.lines):
            self._report(self._line(key), f"{key} belongs in one of the Steps. Move it there.")
        written: dict[Location, StepKeys] = {("Steps", at): each for at, each in enumerate(keys.steps)}
        written, known = written or {(): keys}, len(self._problems)
        bare = Example(self._id, self._path, line, {}, self._steps(written))
        if not ((last := [*written.values()][-1]).expect or last.refused_loads):
            cause = (
                f"{'The last step' if keys.steps else 'This example'} expects nothing, so it could not fail."
            )
            self._report(bare.steps[-1].line, f"{cause} Add Expect or Refused.")
        if len(self._problems) > known:  # an outside table is known by what reads it
            return bare
        input = partial(self._names.input, tested=bare.tested)
        steps = [
            step._replace(given=self._entries(input, each.given, self._rows, *at, "Given"))
            for step, (at, each) in zip(bare.steps, written.items(), strict=True)
        ]
        declared = self._entries(input, keys.columns, self._declaration, "Columns")
        return replace(bare, declared=declared, steps=steps)

    def _steps(self, written: Mapping[Location, StepKeys]) -> list[Step]:
        """With nothing given yet."""
        steps: list[Step] = []
        for at, keys in written.items():
            moment = keys.at or (steps[-1].at + BETWEEN_STEPS if steps else FIRST_STEP)
            if steps and moment <= steps[-1].at:
                cause = f"At must be after the time of step {len(steps)}, which is {steps[-1].at}."
                self._report(self._line(*at, "At"), f"{cause} Give that step an earlier At, or this a later.")
            expected = self._entries(self._names.output, keys.expect, self._rows, *at, "Expect")
            refused = self._entries(self._names.loaded, keys.refused_loads, self._refusal, *at, "Refused")
            steps.append(
                Step(len(steps) + 1, self._line(*at), moment, {}, expected, refused, keys.fault_tolerant)
            )
        return steps

    def _entries(
        self, find: Callable[[str], Any], written: Mapping[str, Any], read: Callable[..., T], *at: str | int
    ) -> dict[Any, T]:
        """Each entry of a mapping, by what its name stands for."""
        found: dict[Any, T] = {}
        for name, value in written.items():
            try:
                if (key := find(name)) in found:
                    raise Fault(f'"{name}" is another name for a table above. Keep one.')
                found[key] = read(value, *at, name)
            except Fault as fault:
                self._report(self._line(*at, name), str(fault))
        return found

    def _rows(self, rows: Collection[Mapping[str, str | None]], *at: str | int) -> Rows:
        read = [
            Row(
                {name: Cell(text, self._line(*at, n, name)) for name, text in row.items()}, self._line(*at, n)
            )
            for n, row in enumerate(rows)
        ]
        return Rows(str(at[-1]), self._line(*at), read)

    def _refusal(self, words: str | None, *at: str | int) -> Refusal:
        return Refusal(words, self._line(*at))

    def _declaration(self, types: Mapping[str, str], *at: str | int) -> Declaration:
        if len(types) > MAX_COLUMNS:
            raise Fault(
                f"{at[-1]} has more than the limit of {MAX_COLUMNS:,} columns. List those that are read."
            )
        columns = tuple(Column(name, read_type(type, self._dialect)) for name, type in types.items())
        for name, type, _ in columns:
            if type.name not in TYPE_NAMES:
                hint = did_you_mean(type.name, TYPE_NAMES) or " Use one such as int, varchar(40) or date."
                self._report(
                    self._line(*at, name), f'"{types[name]}" is not a type that a table can have.{hint}'
                )
        return Declaration(columns, self._line(*at))
