"""Following a column through every table above it, to the columns that come from no other."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic

from weaver.basics.graphs import Vertex, reach

Step = Callable[[Vertex], Sequence[Vertex]]


class Origins(Generic[Vertex]):
    """It remembers its answers, so a long chain is walked once if producers are asked about first."""

    def __init__(self, sources: Step[Vertex]) -> None:
        self._sources = sources
        self._known: dict[Vertex, frozenset[Vertex]] = {}

    def of(self, sources: Iterable[Vertex]) -> frozenset[Vertex]:
        return _union([self._of(each) for each in sources])

    def _of(self, column: Vertex) -> frozenset[Vertex]:
        known = self._known
        if column not in known:
            reached = reach([column], lambda each: () if each in known else self._sources(each))
            ends = [each for each in reached if each in known or not self._sources(each)]
            known[column] = _union([known.get(each, frozenset([each])) for each in ends])
        return known[column]


def _union(sets: Sequence[frozenset[Vertex]]) -> frozenset[Vertex]:
    """A column that is only passed on shares its source's set."""
    return sets[0] if len(sets) == 1 else frozenset().union(*sets)
