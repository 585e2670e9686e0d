"""A run's options and its frozen plan."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import Task, WorkflowKind


class Options(NamedTuple):
    """What was asked for. It is stored with the workflow as JSON."""

    items: Sequence[str] = ()
    names: Sequence[str] = ()
    ancestors: bool = False
    descendants: bool = False
    stale: bool = False
    as_of: str | None = None
    reload: bool = False
    fault_tolerant: bool = False
    ignore_stability_threshold: bool = False
    concurrency: int | None = None
    warehouse_concurrency: int = 4
    load: bool = True
    test: bool = False
    diagnose: bool = False  # fetch the rows that validations find
    only: Sequence[str] | None = None  # the objects that a resumed run has left to do
    workspace: str | None = None

    @property
    def kind(self) -> WorkflowKind:
        return WorkflowKind.LOAD if self.load else WorkflowKind.TEST


class Node(NamedTuple):
    id: str
    task: Task
    object: ObjectId
    target: str
    parents: Sequence[str] = ()
    reads: Sequence[str] = ()  # the tables whose rows it reads
    retries: int | None = None
    timeout: float | None = None
    fault: str | None = None  # why it cannot be started

    @property
    def is_load(self) -> bool:
        return self.task == Task.LOAD


def node_id(task: Task, target: str, id: ObjectId) -> str:
    return f"{'load' if task == Task.LOAD else 'test'}:Warehouse/{target}/{id.local}"


class Plan:
    def __init__(
        self, nodes: Iterable[Node], items: Sequence[str], outside: Sequence[Sequence[str]] = ()
    ) -> None:
        """`nodes` come in order, parents first. `outside` pairs a node with a name that it reads."""
        self.nodes = {node.id: node for node in nodes}
        self.items, self.outside = items, outside

    def to_mapping(self) -> dict[str, Any]:
        return {"nodes": list(self.nodes.values()), "items": self.items, "outside": self.outside}

    @classmethod
    def of(cls, mapping: dict[str, Any]) -> "Plan":
        nodes = (
            Node(id, Task(task), ObjectId(*object), *rest) for id, task, object, *rest in mapping["nodes"]
        )
        return cls(nodes, mapping["items"], mapping["outside"])

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        dependents: dict[str, list[str]] = {id: [] for id in self.nodes}
        for node in self.nodes.values():
            for parent in node.parents:
                dependents[parent].append(node.id)
        return dependents

    @cached_property
    def priority(self) -> dict[str, tuple[int, int]]:
        """The smallest goes first: the longest chain below it, then its place in the order."""
        priority: dict[str, tuple[int, int]] = {}
        for place, id in reversed(list(enumerate(self.nodes))):
            priority[id] = (min((priority[each][0] for each in self.dependents[id]), default=0) - 1, place)
        return priority

    @cached_property
    def writes(self) -> set[str]:
        return {str(node.object) for node in self.nodes.values() if node.is_load}

    @cached_property
    def reads(self) -> set[str]:
        return {table for node in self.nodes.values() for table in node.reads}

    def conflicts_with(self, other: "Plan") -> bool:
        return bool(self.writes & (other.writes | other.reads) or self.reads & other.writes)
