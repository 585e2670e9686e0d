"""Where a graph's nodes go on a page: in columns, with each to the right of what it waits for."""

import math
from collections.abc import Mapping, Sequence
from statistics import mean
from typing import NamedTuple

Parents = Mapping[str, Sequence[str]]  # a node is listed after its parents
TALLEST = 36  # nodes in a column; a larger layer takes several columns


class Cell(NamedTuple):
    column: int
    row: float


def _depths(parents: Parents) -> dict[str, int]:
    depths: dict[str, int] = {}
    for node, above in parents.items():
        depths[node] = max((depths[each] + 1 for each in above), default=0)
    return depths


def with_lanes(parents: Parents) -> Parents:
    """Adds a blank node in each layer that an edge crosses, so that the edge passes behind no box."""
    depths = _depths(parents)
    routed: dict[str, Sequence[str]] = {}
    for node, above in parents.items():
        ends = []
        for parent in above:
            end = parent
            for depth in range(depths[parent] + 1, depths[node]):
                lane = f"{parent}\n{depth}"
                routed[lane], end = [end], lane
            ends.append(end)
        routed[node] = ends
    return routed


def lay_out(parents: Parents) -> dict[str, Cell]:
    layers: dict[int, list[str]] = {}
    for node, depth in _depths(parents).items():
        layers.setdefault(depth, []).append(node)

    height = min(max(map(len, layers.values()), default=0), TALLEST)
    cells: dict[str, Cell] = {}
    column = 0
    for _, layer in sorted(layers.items()):
        # Beside their parents, so that few edges cross.
        layer.sort(key=lambda node: mean([cells[each].row for each in parents[node]] or [0]))
        columns = math.ceil(len(layer) / TALLEST)
        for offset in range(columns):
            nodes = layer[offset::columns]
            top = (height - len(nodes)) / 2
            cells |= {node: Cell(column + offset, top + row) for row, node in enumerate(nodes)}
        column += columns
    return cells
