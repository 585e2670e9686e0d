"""Walking a graph."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Vertex = TypeVar("Vertex")


def reach(start: Iterable[Vertex], step: Callable[[Vertex], Iterable[Vertex]]) -> list[Vertex]:
    """The start and everything that repeated steps lead to, the nearest first."""
    reached = list(dict.fromkeys(start))
    seen = set(reached)
    for each in reached:
        new = [other for other in dict.fromkeys(step(each)) if other not in seen]
        reached += new
        seen.update(new)
    return reached
