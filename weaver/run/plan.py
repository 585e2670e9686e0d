"""A run's options and its frozen plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pydantic import Field

from weaver.basics.identity import ObjectId
from weaver.basics.states import Task, WorkflowKind
from weaver.catalogue.records import Codec
from weaver.config.options import RunOptions


class Options(RunOptions):
    """A workflow's options: the user's, and those that the command or the configuration adds."""

    items: list[str] = Field(default=[])  # the limit on their number is only for requests
    warehouse_concurrency: int = 4
    load: bool = True
    diagnose: bool = False  # fetch the rows that validations find
    only: list[str] | None = None  # the objects that a resumed run has left to do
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
    following: Sequence[str] = ()  # how an `auto` table follows each input

    @property
    def is_load(self) -> bool:
        return self.task == Task.LOAD


def node_id(task: Task, target: str, id: ObjectId) -> str:
    return f"{'load' if task == Task.LOAD else 'test'}:Warehouse/{target}/{id.local}"


class OutsideRead(NamedTuple):
    node: str
    name: str  # of a table that the project does not manage


@dataclass(frozen=True)
class Plan:
    order: Sequence[Node] = ()  # parents first
    items: Sequence[str] = ()
    outside: Sequence[OutsideRead] = ()
    misplaced: Sequence[str] = ()  # a warning for each item that is not where the configuration says

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.id: node for node in self.order}

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        dependents: dict[str, list[str]] = {id: [] for id in self.nodes}
        for node in self.order:
            for parent in node.parents:
                dependents[parent].append(node.id)
        return dependents

    @cached_property
    def priority(self) -> dict[str, tuple[int, int]]:
        """A sort key. Nodes with the longest chain of dependents go first; ties keep the plan's order."""
        priority: dict[str, tuple[int, int]] = {}
        for place, id in reversed(list(enumerate(self.nodes))):
            priority[id] = (min((priority[each][0] for each in self.dependents[id]), default=0) - 1, place)
        return priority

    @cached_property
    def writes(self) -> set[str]:
        return {str(node.object) for node in self.order if node.is_load}

    @cached_property
    def reads(self) -> set[str]:
        return {table for node in self.order for table in node.reads}

    def conflicts_with(self, other: "Plan") -> bool:
        return bool(self.writes & (other.writes | other.reads) or self.reads & other.writes)


class LoadInDoubt(NamedTuple):
    workflow: str
    node: str


class Start(NamedTuple):
    """The details of the event that starts a workflow."""

    in_doubt: Sequence[LoadInDoubt] = ()
    plan: str | None = None  # encoded, for a run that waited for a Build and so was planned only now


OPTIONS, PLAN, START = Codec("options", Options), Codec("plan", Plan), Codec("start", Start)
