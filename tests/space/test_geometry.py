import numpy as np
import pytest
from pyproj import Geod

from veilgrid.core.errors import VeilgridError
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.partition import Partition
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.tree import Tree


def random_tree(rng, side):
    return Tree(quadtree.ancestors(side**2 + rng.integers(side**2, size=rng.integers(0, 12))))


def test_cells_have_equal_areas_even_across_many_latitudes():
    grid = Grid(10, -20, 10.016, 70, 16)
    sphere = Geod(a=6371007.181, f=0)
    for row in (0, 7, 15):
        west, south, east, north = grid.to_rectangles([0, row, 1, row + 1])[0]
        area, _ = sphere.polygon_area_perimeter([west, east, east, west], [south, south, north, north])
        assert area / 1e6 == pytest.approx(grid.cell_km2, rel=1e-4)


def test_an_area_may_cross_the_antimeridian():
    grid = Grid(170, -10, -170, 10, 16)
    x, y = grid.project([170, 180, -175, 160], [0, 0, 0, 0])
    assert x == pytest.approx([0, 8, 12, -8])
    assert y == pytest.approx([8] * 4)
    assert grid.to_boxes([175, -10, -175, 0])[0] == pytest.approx([4, 0, 12, 8])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, 0, 0, 1), "longitudes"),
        ((0, 1, 1, 0), "latitudes"),
        ((0, 0, 1, float("nan")), "latitudes"),
        ((0, 0, 1, 1, 100), "cells a side"),
    ],
)
def test_an_impossible_grid_is_refused(arguments, cause):
    with pytest.raises(VeilgridError, match=cause):
        Grid(*arguments)


@pytest.mark.parametrize("seed", range(10))
def test_a_trees_leaves_tile_the_grid_and_sum_like_slices(seed):
    rng = np.random.default_rng(seed)
    tree, raster = random_tree(rng, 32), rng.integers(9, size=(32, 32))
    leaves = tree.nodes[tree.leaf]
    partition = Partition.from_nodes(leaves, 32)
    sliced = [raster[y0:y1, x0:x1].sum() for x0, y0, x1, y1 in partition.boxes]
    assert partition.cells.sum() == 32 * 32
    assert quadtree.node_sums(raster)[leaves].tolist() == sliced == partition.totals(raster).tolist()
    assert np.array_equal(quadtree.paint(leaves, np.arange(len(leaves)), 32), partition.labels)

    values = np.where(tree.leaf, quadtree.node_sums(raster)[tree.nodes], 0)
    tree.sum_upwards(values)
    assert np.array_equal(values, quadtree.node_sums(raster)[tree.nodes])


def test_range_sums_weigh_partial_cells_by_area():
    rng = np.random.default_rng(0)
    raster = rng.normal(size=(16, 16))
    boxes = np.vstack([np.sort(rng.uniform(0, 16, (200, 2, 2)), axis=1).reshape(-1, 4), [0, 0, 16, 16]])
    cells = np.arange(16)

    def overlap(low, high):
        return (np.minimum(cells + 1, high) - np.maximum(cells, low)).clip(0)

    expected = [overlap(y0, y1) @ raster @ overlap(x0, x1) for x0, y0, x1, y1 in boxes]
    assert SummedArea(raster).sums(boxes) == pytest.approx(expected)
