"""The part of a project that an example needs: what is loaded for real, and what only holds rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.project.examples.inputs import Inputs
from weaver.project.examples.model import Example, Input, Outside
from weaver.project.history import history_of
from weaver.project.model import History, Shortcut, Table, Validation

_WINDOWS = ("raw", "stage")


class Extent(NamedTuple):
    real: frozenset[ObjectId]
    inputs: list[Input]  # each holds the rows that it is given, or none
    parents: list[ObjectId]  # of References, which need only the types of their keys


def extent_of(example: Example, inputs: Inputs) -> Extent:
    given, tested, objects = example.given, example.tested, inputs.project.objects

    def upstream(input: Input) -> list[Input]:
        return [] if isinstance(input, Outside) or input in given else _needs(input, inputs, given)

    start: list[Input] = [*tested, *(each for id in tested for each in _keepers(id, inputs))]
    above, readers = reach(start, upstream), defaultdict[Input, list[Input]](list)
    for id in (each for each in above if isinstance(each, ObjectId) and each not in given):
        for read in inputs.reads(id):
            readers[read].append(id)
    between = set(reach([*given, *tested], readers.__getitem__))
    fed = set(reach([each for each in above if _is_filled_from_outside(each, inputs)], readers.__getitem__))

    def is_real(input: Input) -> bool:
        if isinstance(input, Outside) or input in given:
            return False
        keeps_no_rows = isinstance(objects[input], Shortcut | Validation) or inputs.layer(input) in _WINDOWS
        return keeps_no_rows or input in between or input not in fed

    needed = reach(start, lambda each: upstream(each) if is_real(each) else ())
    real = frozenset(each for each in needed if isinstance(each, ObjectId) and is_real(each))
    parents = {each for id in real if (dataset := inputs.dataset(id)) for each in dataset.parents.values()}
    return Extent(real, [each for each in needed if each not in real], sorted(parents - {*needed}))


def _is_filled_from_outside(input: Input, inputs: Inputs) -> bool:
    if isinstance(input, Outside):
        return True
    declared = inputs.project.objects[input]
    return isinstance(declared, Table) and not declared.header.has_load_procedure


def _needs(id: ObjectId, inputs: Inputs, given: Collection[Input]) -> list[Input]:
    keys, reads = inputs.load_keys(id), inputs.reads(id)
    needs = [*reads, *inputs.consults(id), *([history_of(id)] if keys and keys.history else [])]
    if not inputs.layer(id):
        needs += [each for read in reads if read not in given for each in _keepers(read, inputs)]
    return needs


def _keepers(input: Input, inputs: Inputs) -> list[ObjectId]:
    """The Datasets whose bookmarks decide what a Raw table or a Stage view shows."""
    if isinstance(input, Outside) or inputs.layer(input) not in _WINDOWS:
        return []
    names = {each.name for each in inputs.sources(input)}
    datasets = inputs.project.items[input.item].datasets.values()
    return [each.id for each in datasets if each.is_incremental and names & {s.name for s in each.sources}]


def extent_faults(example: Example, extent: Extent, inputs: Inputs) -> Iterator[tuple[int, str]]:
    """The line and message for each given input that would have no effect, or could not have it."""
    tested, used = example.tested, {*extent.inputs}
    for input, (name, line, _) in example.given.items():
        if input in tested:
            yield line, f"{name} is both given and tested, so it would not be loaded. Give what it reads."
        elif input not in used:
            cause = "nothing that is expected reads it, or only through another table that is given"
            yield line, f"{name} is given, but {cause}. Remove it, or expect a table that reads it."
        elif isinstance(input, ObjectId):
            declared = inputs.project.objects[input]
            if isinstance(declared, History) and (table := declared.parents[0]) in extent.real:
                yield line, f"{name} is written by the load of {table.local}, which runs here. Give both."
            elif inputs.layer(input) in _WINDOWS and any(
                inputs.layer(id) and input in inputs.reads(id) for id in extent.real
            ):
                source = inputs.sources(input)[0].name
                yield line, f"{name} is a part of its Dataset's load. Give the Source, {source}, instead."
