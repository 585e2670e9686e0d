"""Where a graph's nodes go on a page: in columns, with each to the right of what it waits for."""

from collections.abc import Mapping, Sequence
from statistics import mean
from typing import NamedTuple

TALLEST = 36  # nodes in a column; a larger layer takes several columns


class Cell(NamedTuple):
    column: int
    row: float


def lay_out(parents: Mapping[str, Sequence[str]]) -> dict[str, Cell]:
    """`parents` lists each node after its own."""
    depth: dict[str, int] = {}
    layers: dict[int, list[str]] = {}
    for node, above in parents.items():
        depth[node] = max((depth[each] + 1 for each in above), default=0)
        layers.setdefault(depth[node], []).append(node)

    height = min(max(map(len, layers.values()), default=0), TALLEST)
    cells: dict[str, Cell] = {}
    column = 0
    for _, layer in sorted(layers.items()):
        # Beside their parents, so that few edges cross.
        layer.sort(key=lambda node: mean([cells[each].row for each in parents[node]] or [0]))
        columns = -(-len(layer) // TALLEST)
        for offset in range(columns):
            nodes = layer[offset::columns]
            top = (height - len(nodes)) / 2
            cells |= {node: Cell(column + offset, top + row) for row, node in enumerate(nodes)}
        column += columns
    return cells
