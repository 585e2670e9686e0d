from itertools import combinations

from weaver.render.graph_layout import TALLEST, lay_out, with_lanes


def test_nodes_lie_right_of_their_parents_and_never_overlap():
    parents = {"root": [], **{f"a{n}": ["root"] for n in range(100)}}
    parents |= {f"b{n}": [f"a{n}", f"a{99 - n}", "root"] for n in range(10)}
    cells = lay_out(parents)
    assert all(cells[each].column < cells[node].column for node in parents for each in parents[node])
    assert all(a.column != b.column or abs(a.row - b.row) >= 1 for a, b in combinations(cells.values(), 2))
    assert all(0 <= cell.row < TALLEST for cell in cells.values())


def test_a_long_edge_gets_a_lane_through_each_column_that_it_crosses():
    routed = with_lanes({"a": [], "b": ["a"], "c": ["b", "a"], "d": ["c", "a"]})
    cells = lay_out(routed)
    assert len(cells) == 6
    assert all(cells[each].column + 1 == cells[node].column for node in routed for each in routed[node])
